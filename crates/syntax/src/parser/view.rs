//! CREATE VIEW.

use firesteel_common::{Result, bail};

use super::Parser;
use crate::ast::{Command, CreateView, Existing, Lifetime, Name, SchemaMode, ViewBody, ViewQuery};

impl Parser<'_> {
    pub(super) fn create_view(&mut self, existing: Existing, lifetime: Lifetime) -> Result<Command> {
        let existing = self.if_not_exists(existing)?;
        let name = self.name()?;
        let temporary = lifetime != Lifetime::Permanent;
        if temporary && existing == Existing::Keep {
            bail!("INVALID_SQL_SYNTAX", "A temporary view takes OR REPLACE, not IF NOT EXISTS.");
        }
        let body = match temporary && self.sees_using() {
            true => self.view_of_files()?,
            false => ViewBody::Query(Box::new(self.view_query(temporary)?)),
        };
        checked_view(name, lifetime, existing, body)
    }

    /// Spark's old spelling of a temporary view of files.
    pub(super) fn create_temporary_table(&mut self, existing: Existing) -> Result<Command> {
        self.expect("TABLE")?;
        let name = self.name()?;
        if !self.sees_using() {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "There are no temporary tables. Use CREATE TEMPORARY VIEW.");
        }
        checked_view(name, Lifetime::Temporary, existing, self.view_of_files()?)
    }

    fn sees_using(&self) -> bool {
        self.peek(if self.sees("(") { self.past_parentheses(0) } else { 0 }) == "USING"
    }

    fn view_of_files(&mut self) -> Result<ViewBody> {
        let columns = if self.sees("(") { self.column_definitions()? } else { Vec::new() };
        let mut clauses = self.table_clauses()?;
        clauses.format.options.extend(clauses.location.map(|location| ("path".to_owned(), location)));
        Ok(ViewBody::Files { columns, format: clauses.format })
    }

    fn view_query(&mut self, temporary: bool) -> Result<ViewQuery> {
        let column = |parser: &mut Self| Ok((parser.declared_identifier()?, parser.after("COMMENT", Self::string)?));
        let columns = if self.sees("(") { self.tuple(column)? } else { Vec::new() };
        let (mut comment, mut collation, mut schema_mode, mut properties) = (None, None, None, None);
        while self.once("COMMENT", &mut comment, Self::string)?
            || self.once("DEFAULT COLLATION", &mut collation, Self::collation)?
            || self.once("WITH SCHEMA", &mut schema_mode, Self::schema_mode)?
            || self.once("TBLPROPERTIES", &mut properties, Self::properties)?
        {}
        if temporary && (schema_mode.is_some() || properties.is_some()) {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "A temporary view takes neither WITH SCHEMA nor TBLPROPERTIES.");
        }
        self.expect("AS")?;
        let properties = properties.unwrap_or_default();
        Ok(ViewQuery { columns, comment, collation, schema_mode, properties, query: self.sourced(Self::query)? })
    }

    pub(super) fn schema_mode(&mut self) -> Result<SchemaMode> {
        let mode = self.choose(&[
            ("BINDING", SchemaMode::Binding),
            ("COMPENSATION", SchemaMode::Compensation),
            ("TYPE EVOLUTION", SchemaMode::TypeEvolution),
            ("EVOLUTION", SchemaMode::Evolution),
        ]);
        mode.ok_or_else(|| self.expected("BINDING, COMPENSATION, TYPE EVOLUTION or EVOLUTION"))
    }
}

fn checked_view(name: Name, lifetime: Lifetime, existing: Existing, body: ViewBody) -> Result<Command> {
    if lifetime != Lifetime::Permanent && name.parts.len() > 1 {
        bail!("TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "A temporary view is in no database. Shorten {name} to one part.");
    }
    Ok(Command::CreateView(Box::new(CreateView { name, lifetime, existing, body })))
}
