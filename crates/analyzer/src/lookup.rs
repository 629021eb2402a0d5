//! Finding the table or view that a name stands for.

use std::sync::Arc;

use firesteel_catalog::{Format, Properties, Table, table_not_found};
use firesteel_common::{CATALOG, Error, Result, TableName, closest, error, quote_identifier, same_name};
use firesteel_syntax::ast;
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::{Found, Need};

impl Analyzer<'_> {
    /// The engine's answer. Until there is one, this notes the need and fails, which ends the pass.
    pub fn need(&self, need: Need) -> Result<Option<Found>> {
        self.lookups.tables.get(&need).cloned().ok_or_else(|| self.pending(need))
    }

    pub fn pending(&self, need: Need) -> Error {
        self.pass.needs.borrow_mut().insert(need);
        Error::internal("a name has not been looked up yet")
    }

    pub fn table_name(&self, name: &ast::Name) -> Result<TableName> {
        match name.parts.as_slice() {
            [table] => Ok(TableName::new(&self.database, table)),
            [database, table] => Ok(TableName::new(database, table)),
            [catalog, database, table] if same_name(catalog, CATALOG) => Ok(TableName::new(database, table)),
            _ => Err(error!(
                "REQUIRES_SINGLE_PART_NAMESPACE",
                "{name} has too many parts. Write table, database.table or {CATALOG}.database.table."
            )
            .at(name.offset)),
        }
    }

    pub fn temporary_view(&self, name: &ast::Name) -> Option<Arc<Table>> {
        match name.parts.as_slice() {
            [view] if self.sees_temporary => self.session.temporary_views.get(&view.to_lowercase()).cloned(),
            _ => None,
        }
    }

    /// A temporary view, or else a table or view in the catalog.
    pub fn find_table(&self, name: &ast::Name) -> Result<Option<Found>> {
        match self.temporary_view(name) {
            Some(table) if table.storage().is_some() => self.need(Need::TemporaryFiles(name.last().to_lowercase())),
            Some(table) => Ok(Some(Found { table, source: None })),
            None => self.need(Need::Table(self.table_name(name)?)),
        }
    }

    pub fn table(&self, name: &ast::Name) -> Result<Found> {
        self.find_table(name)?.ok_or_else(|| self.not_found(name))
    }

    fn not_found(&self, name: &ast::Name) -> Error {
        let missing = table_not_found(name);
        let Ok(TableName { database, table }) = self.table_name(name) else { return missing.at(name.offset) };
        let Some(known) = self.lookups.table_names.get(&database) else {
            return self.pending(Need::TableNames(database));
        };
        let temporary = self.session.temporary_views.keys().filter(|_| self.sees_temporary && name.parts.len() == 1);
        let nearest = closest(&table, known.iter().chain(temporary).map(String::as_str), 3);
        let hint = match nearest.into_iter().map(quote_identifier).join(", ") {
            names if names.is_empty() => names,
            names => format!(" Did you mean one of these? [{names}]."),
        };
        Error::new(missing.class(), missing.message().to_owned() + &hint).at(name.offset)
    }

    /// The tables and views that the queries resolved so far name, and whether each is temporary.
    pub fn tables_read(&self) -> Vec<(Arc<Table>, bool)> {
        self.read.borrow().clone()
    }

    /// What FROM reads under this name: a table, a view, or files as in ``parquet.`/path` ``.
    pub fn readable(&self, name: &ast::Name, options: &ast::Pairs) -> Result<Found> {
        let files = files_named(name, options);
        let is_path = files.is_some() && name.last().contains('/');
        match (if is_path { None } else { self.find_table(name)? }, files) {
            (Some(found), _) => Ok(found),
            (None, Some(files)) => self.need(files)?.ok_or_else(|| {
                error!("PATH_NOT_FOUND", "Path does not exist: {}. Check its spelling.", name.last()).at(name.offset)
            }),
            (None, None) => Err(self.not_found(name)),
        }
    }
}

fn files_named(name: &ast::Name, options: &ast::Pairs) -> Option<Need> {
    let [format, path] = name.parts.as_slice() else { return None };
    let format = Format::of_provider(format)?;
    Some(Need::Files { format, path: path.clone(), options: Properties::from_iter(options.iter().cloned()) })
}
