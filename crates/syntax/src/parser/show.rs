//! SHOW and DESCRIBE.

use firesteel_common::{Result, bail};

use super::Parser;
use super::statement::DATABASE;
use crate::ast::{Describe, Name, Show};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn show(&mut self) -> Result<Show> {
        Ok(if self.eat("CATALOGS") {
            Show::Catalogs { pattern: self.pattern()? }
        } else if self.eat_any(&["CURRENT DATABASE", "CURRENT SCHEMA", "CURRENT NAMESPACE"]) {
            Show::CurrentDatabase
        } else if self.eat_any(&["DATABASES", "SCHEMAS", "NAMESPACES"]) {
            Show::Databases { catalog: self.in_database()?, pattern: self.pattern()? }
        } else if self.eat("TABLES") {
            Show::Tables { database: self.in_database()?, pattern: self.pattern()? }
        } else if self.eat("VIEWS") {
            Show::Views { database: self.in_database()?, pattern: self.pattern()? }
        } else if self.eat("TABLE EXTENDED") {
            let database = self.in_database()?;
            self.expect("LIKE")?;
            Show::TableExtended { database, pattern: self.string()?, partition: self.partition_spec()? }
        } else if self.eat("TBLPROPERTIES") {
            let table = self.name()?;
            Show::Properties { table, key: self.sees("(").then(|| self.parenthesized(Self::property_key)).transpose()? }
        } else if self.eat_any(&["COLUMNS FROM", "COLUMNS IN"]) {
            Show::Columns { table: self.name()?, database: self.in_database()? }
        } else if self.eat("PARTITIONS") {
            Show::Partitions { table: self.name()?, partition: self.partition_spec()? }
        } else if self.eat("CREATE TABLE") {
            Show::CreateTable { table: self.name()?, as_serde: self.eat("AS SERDE") }
        } else {
            self.show_functions()?
        })
    }

    fn show_functions(&mut self) -> Result<Show> {
        let scopes = [("USER", (true, false)), ("SYSTEM", (false, true)), ("ALL", (true, true))];
        let (user, system) = self.choose(&scopes).unwrap_or((true, true));
        if !self.eat("FUNCTIONS") {
            return Err(self.expected("DATABASES, TABLES, VIEWS, COLUMNS, PARTITIONS, FUNCTIONS or CREATE TABLE"));
        }
        let mut database = self.in_database()?;
        self.eat("LIKE");
        if !self.is_identifier(0) {
            return Ok(Show::Functions { user, system, database, pattern: self.pattern()? });
        }
        let mut name = self.name()?;
        let pattern = name.parts.pop();
        if !name.parts.is_empty() {
            database = Some(name);
        }
        Ok(Show::Functions { user, system, database, pattern })
    }

    pub(super) fn in_database(&mut self) -> Result<Option<Name>> {
        self.eat_any(&["FROM", "IN"]).then(|| self.name()).transpose()
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        (self.eat("LIKE") || self.is_string(0)).then(|| self.string()).transpose()
    }

    /// Eats one of `words`, unless it is the name of what is described.
    fn modifier(&mut self, words: &[&str]) -> bool {
        !self.at_statement_end(1) && self.peek(1) != "." && self.eat_any(words)
    }

    pub(super) fn describe(&mut self) -> Result<Describe> {
        if self.modifier(&["FUNCTION"]) {
            let extended = self.modifier(&["EXTENDED"]);
            let offset = self.offset();
            let name = match self.kind(0) {
                Kind::Symbol => Name::single(self.rest_of_text(), offset),
                _ if self.is_string(0) => Name::single(self.string()?, offset),
                _ => self.name()?,
            };
            return Ok(Describe::Function { name, extended });
        }
        if self.modifier(&DATABASE) {
            return Ok(Describe::Database { extended: self.modifier(&["EXTENDED"]), name: self.name()? });
        }
        if self.modifier(&["QUERY"]) || (self.is_query(0) && !self.sees("TABLE")) {
            return Ok(Describe::Query(Box::new(self.query()?)));
        }
        self.modifier(&["TABLE"]);
        let extended = self.modifier(&["EXTENDED", "FORMATTED"]);
        let (name, partition) = (self.name()?, self.partition_spec()?);
        let column = (self.is_identifier(0) && !self.sees("AS JSON")).then(|| self.name()).transpose()?;
        let json = self.eat("AS JSON");
        if let Some((column, _)) = partition.iter().find(|(_, value)| value.is_none()) {
            bail!("INVALID_SQL_SYNTAX.EMPTY_PARTITION_VALUE", "Give the partition column `{column}` a value.");
        }
        match (&column, json) {
            (_, true) if !extended => bail!("DESCRIBE_JSON_NOT_EXTENDED", "Write DESCRIBE EXTENDED {name} AS JSON."),
            (Some(_), true) => bail!("UNSUPPORTED_FEATURE.DESC_TABLE_COLUMN_JSON", "A column has no JSON description."),
            (Some(_), _) if !partition.is_empty() => {
                bail!("UNSUPPORTED_FEATURE.DESC_TABLE_COLUMN_PARTITION", "Describe a column or a partition, not both.")
            }
            _ => Ok(Describe::Table { name, extended, partition, column, json }),
        }
    }
}
