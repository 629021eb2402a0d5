//! What starts like a query but may turn out to be an INSERT, and PARTITION clauses.

use firesteel_common::{Error, Result, bail};

use super::{Parser, first_repeat};
use crate::ast::{
    Expr, ExprKind, Insert, InsertTable, InsertTarget, PartitionSpec, QueryBody, Relation, Statement, With,
};

impl Parser<'_> {
    pub(super) fn query_or_insert(&mut self) -> Result<Statement> {
        let offset = self.offset();
        let with = self.with()?;
        let first = match self.peek(0) {
            "INSERT" => {
                let (offset, target) = (self.offset(), self.insert_target()?);
                return Ok(Statement::Insert { with, inserts: vec![Insert { target, query: self.query()?, offset }] });
            }
            "FROM" => {
                let from = self.relations_of_from()?;
                if self.sees("INSERT") {
                    return self.multi_insert(with, &from);
                }
                self.selects_after(from)?
            }
            "UPDATE" | "DELETE" | "MERGE" => bail!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "Tables of plain files have no {}. Rewrite the table or a partition with INSERT OVERWRITE.",
                self.peek(0)
            ),
            _ => self.query_primary()?,
        };
        Ok(Statement::Query(Box::new(self.rest_of_query(with, first, offset)?)))
    }

    fn multi_insert(&mut self, with: Option<With>, from: &Relation) -> Result<Statement> {
        let mut inserts = Vec::new();
        while self.sees("INSERT") {
            let (offset, target) = (self.offset(), self.insert_target()?);
            let body = QueryBody::Select(Box::new(self.select(Some(from.clone()))?));
            inserts.push(Insert { target, query: self.rest_of_query(None, body, offset)?, offset });
        }
        Ok(Statement::Insert { with, inserts })
    }

    fn insert_target(&mut self) -> Result<InsertTarget> {
        self.expect("INSERT")?;
        let overwrite = self.choose(&[("OVERWRITE", true), ("INTO", false)]);
        let overwrite = overwrite.ok_or_else(|| self.expected("INTO or OVERWRITE"))?;
        if overwrite && let Some(local) = self.choose(&[("DIRECTORY", false), ("LOCAL DIRECTORY", true)]) {
            let path = self.is_string(0).then(|| self.string()).transpose()?;
            return Ok(InsertTarget::Directory { local, path, format: self.table_clauses()?.format });
        }
        self.eat("TABLE");
        let name = self.name()?;
        let options = self.with_options()?;
        let partition = self.partition_spec()?;
        let if_not_exists = self.eat("IF NOT EXISTS");
        if if_not_exists && (!overwrite || partition.is_empty() || partition.iter().any(|(_, value)| value.is_none())) {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "IF NOT EXISTS needs INSERT OVERWRITE of one static partition.");
        }
        if self.sees("REPLACE WHERE") {
            return Err(Error::unsupported("INSERT ... REPLACE WHERE. Use INSERT OVERWRITE ... PARTITION"));
        }
        let by_name = self.eat("BY NAME");
        let columns = if by_name || self.is_query(1) { Vec::new() } else { self.identifiers_if_any()? };
        Ok(InsertTarget::Table(InsertTable { name, overwrite, options, partition, if_not_exists, by_name, columns }))
    }

    /// Empty where no PARTITION comes next.
    pub(super) fn partition_spec(&mut self) -> Result<PartitionSpec> {
        if !self.sees("PARTITION (") {
            return Ok(Vec::new());
        }
        self.skip(1);
        let spec = self.tuple(|parser| {
            let column = parser.identifier()?;
            if parser.sees("= DEFAULT") {
                bail!(
                    "REF_DEFAULT_VALUE_IS_NOT_ALLOWED_IN_PARTITION",
                    "Give the partition column `{column}` a constant."
                );
            }
            Ok((column, parser.after("=", Self::constant)?))
        })?;
        if let Some(column) = first_repeat(spec.iter().map(|(column, _)| column.to_lowercase())) {
            bail!("DUPLICATE_KEY", "The partition column `{column}` is given twice.");
        }
        Ok(spec)
    }

    fn constant(&mut self) -> Result<Expr> {
        let not_constant = self.expected("a constant");
        let expr = self.value()?;
        if matches!(expr.kind, ExprKind::Literal(_)) { Ok(expr) } else { Err(not_constant) }
    }
}
