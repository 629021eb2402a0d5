//! CREATE TABLE: columns, formats, partitions, buckets and properties.

use firesteel_common::{Error, Field, Result, bail};

use super::{Parser, first_repeat};
use crate::ast::{
    Buckets, ColumnDefinition, Command, CreateTable, CreateTableLike, Existing, FormatClauses, Pairs, TableClauses,
};
use crate::lexer::Kind;

/// The clauses of ROW FORMAT DELIMITED, in order, and the keys under which Hive keeps them.
const DELIMITERS: [(&str, &[&str]); 6] = [
    ("FIELDS TERMINATED BY", &["field.delim", "serialization.format"]),
    ("ESCAPED BY", &["escape.delim"]),
    ("COLLECTION ITEMS TERMINATED BY", &["colelction.delim"]),
    ("MAP KEYS TERMINATED BY", &["mapkey.delim"]),
    ("LINES TERMINATED BY", &["line.delim"]),
    ("NULL DEFINED AS", &["serialization.null.format"]),
];

impl Parser<'_> {
    pub(super) fn create_table(&mut self, existing: Existing) -> Result<Command> {
        let external = self.eat("EXTERNAL");
        self.expect("TABLE")?;
        let existing = self.if_not_exists(existing)?;
        let name = self.name()?;
        if matches!(existing, Existing::Fail | Existing::Keep) && self.eat("LIKE") {
            let (source, clauses) = (self.name()?, self.table_clauses()?);
            let like = CreateTableLike { name, if_not_exists: existing == Existing::Keep, source, clauses };
            return Ok(Command::CreateTableLike(Box::new(like)));
        }
        let columns = if self.sees("(") && !self.is_query(1) { self.column_definitions()? } else { Vec::new() };
        let clauses = self.table_clauses()?;
        let query = (self.eat("AS") || !self.at_statement_end(0)).then(|| self.query()).transpose()?;
        if query.is_some() && !(columns.is_empty() && clauses.partition_columns.is_empty()) {
            bail!(
                "INVALID_STATEMENT_OR_CLAUSE",
                "A table made from a query takes the query's columns. Remove the column types."
            );
        }
        Ok(Command::CreateTable(Box::new(CreateTable { name, existing, external, columns, clauses, query })))
    }

    pub(super) fn column_definitions(&mut self) -> Result<Vec<ColumnDefinition>> {
        self.tuple(|parser| {
            if ["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE (", "CHECK ("]
                .iter()
                .any(|phrase| parser.sees(phrase))
                && !matches!(parser.peek(2), "," | ")")
            {
                return Err(no_such_feature("constraints"));
            }
            parser.column_definition()
        })
    }

    pub(super) fn column_definition(&mut self) -> Result<ColumnDefinition> {
        let column = self.typed_name()?;
        match self.peek(0) {
            "GENERATED" => Err(no_such_feature("generated columns")),
            "CONSTRAINT" | "PRIMARY" | "UNIQUE" | "CHECK" | "REFERENCES" => Err(no_such_feature("constraints")),
            _ => Ok(column),
        }
    }

    /// A name and a type, then NOT NULL, DEFAULT and COMMENT in any order.
    pub(super) fn typed_name(&mut self) -> Result<ColumnDefinition> {
        let name = self.declared_identifier()?;
        let data_type = self.data_type()?;
        let (mut not_null, mut default, mut comment) = (None, None, None);
        while self.once("NOT NULL", &mut not_null, |_| Ok(()))?
            || self.once("DEFAULT", &mut default, |parser| parser.sourced(Self::expression))?
            || self.once("COMMENT", &mut comment, Self::string)?
        {}
        Ok(ColumnDefinition { field: Field { name, data_type, nullable: not_null.is_none(), comment }, default })
    }

    pub(super) fn table_clauses(&mut self) -> Result<TableClauses> {
        let mut clauses = TableClauses::default();
        let (mut options, mut partitioned, mut row_format, mut properties) = (None, None, None, None);
        let mut serde = FormatClauses::default();
        while self.once("USING", &mut clauses.format.using, |parser| Ok(parser.name()?.parts.join(".")))?
            || self.once("OPTIONS", &mut options, Self::properties)?
            || self.once("PARTITIONED BY", &mut partitioned, Self::partitioning)?
            || self.once("CLUSTERED BY", &mut clauses.buckets, Self::buckets)?
            || self.once("ROW FORMAT", &mut row_format, |parser| parser.row_format(&mut serde))?
            || self.once("STORED AS", &mut clauses.format.stored_as, Self::file_format)?
            || self.once("LOCATION", &mut clauses.location, Self::string)?
            || self.once("COMMENT", &mut clauses.comment, Self::string)?
            || self.once("DEFAULT COLLATION", &mut clauses.collation, Self::collation)?
            || self.once("TBLPROPERTIES", &mut properties, Self::properties)?
        {}
        if let Some(clause) = ["CLUSTER BY", "SKEWED BY", "STORED BY"].into_iter().find(|clause| self.sees(clause)) {
            return Err(Error::unsupported(format_args!("CREATE TABLE ... {clause}")));
        }
        if clauses.format.using.is_some() && (row_format.is_some() || clauses.format.stored_as.is_some()) {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "Use either USING, or STORED AS and ROW FORMAT.");
        }
        serde.options.extend(options.unwrap_or_default());
        clauses.format = FormatClauses { using: clauses.format.using, stored_as: clauses.format.stored_as, ..serde };
        (clauses.partition_names, clauses.partition_columns) = partitioned.unwrap_or_default();
        clauses.properties = properties.unwrap_or_default();
        Ok(clauses)
    }

    fn partitioning(&mut self) -> Result<(Vec<String>, Vec<ColumnDefinition>)> {
        let (mut names, mut columns) = (Vec::new(), Vec::new());
        self.tuple(|parser| {
            match parser.peek(1) {
                "(" if !parser.sees("IDENTIFIER") => return Err(no_such_feature("partition transforms")),
                "," | ")" | "(" => names.push(parser.identifier()?),
                _ => columns.push(parser.column_definition()?),
            }
            Ok(())
        })?;
        if !names.is_empty() && !columns.is_empty() {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "Give a type to every column of PARTITIONED BY, or to none.");
        }
        Ok((names, columns))
    }

    fn buckets(&mut self) -> Result<Buckets> {
        let columns = self.identifiers()?;
        let ascending = |parser: &mut Self| {
            let column = parser.identifier()?;
            parser.eat("ASC");
            if parser.sees("DESC") {
                bail!("INVALID_STATEMENT_OR_CLAUSE", "Buckets are sorted in ascending order only.");
            }
            Ok(column)
        };
        let sorted_by = self.after("SORTED BY", |parser| parser.tuple(ascending))?.unwrap_or_default();
        self.expect("INTO")?;
        let count = self.unsigned()?;
        self.expect("BUCKETS")?;
        Ok(Buckets { count, columns, sorted_by })
    }

    fn row_format(&mut self, format: &mut FormatClauses) -> Result<()> {
        if self.eat("SERDE") {
            format.serde = Some(self.string()?);
            format.options = self.after("WITH SERDEPROPERTIES", Self::properties)?.unwrap_or_default();
            return Ok(());
        }
        self.expect("DELIMITED")?;
        format.delimited = true;
        for (phrase, keys) in DELIMITERS {
            let Some(value) = self.after(phrase, Self::string)? else { continue };
            if keys == ["line.delim"] && value != "\n" {
                bail!("INVALID_STATEMENT_OR_CLAUSE", "LINES TERMINATED BY takes only '\\n'.");
            }
            format.options.extend(keys.iter().map(|key| ((*key).to_owned(), value.clone())));
        }
        Ok(())
    }

    fn file_format(&mut self) -> Result<String> {
        let Some(input) = self.after("INPUTFORMAT", Self::string)? else { return self.identifier() };
        self.expect("OUTPUTFORMAT")?;
        self.string()?;
        Ok(input)
    }

    /// The `WITH (key = value)` after a table's name.
    pub(super) fn with_options(&mut self) -> Result<Pairs> {
        Ok(if self.sees("WITH (") { self.after("WITH", Self::properties)?.unwrap_or_default() } else { Vec::new() })
    }

    pub(super) fn properties(&mut self) -> Result<Pairs> {
        let pairs = self.tuple(|parser| {
            let key = parser.property_key()?;
            parser.eat("=");
            let sign = if parser.eat("-") { "-" } else { "" };
            let value = match (parser.kind(0), parser.peek(0)) {
                (Kind::Number, _) => [sign, parser.advance()].concat(),
                (_, "TRUE" | "FALSE") => parser.advance().to_lowercase(),
                (_, "," | ")") => bail!("INVALID_STATEMENT_OR_CLAUSE", "Give the key '{key}' a value."),
                _ => parser.string()?,
            };
            Ok((key, value))
        })?;
        if let Some(key) = first_repeat(pairs.iter().map(|(key, _)| key)) {
            bail!("DUPLICATE_KEY", "The key '{key}' is given twice.");
        }
        Ok(pairs)
    }

    pub(super) fn property_key(&mut self) -> Result<String> {
        if !self.is_string(0) {
            return Ok(self.name()?.parts.join("."));
        }
        // Only the first string is the key: the `=` between a key and its value may be left out.
        self.one_string()
    }
}

fn no_such_feature(feature: &str) -> Error {
    Error::new("UNSUPPORTED_FEATURE.TABLE_OPERATION", format!("Tables of plain files have no {feature}."))
}
