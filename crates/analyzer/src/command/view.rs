//! Making and changing views, and CACHE TABLE.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::Expr;
use firesteel_catalog::{Body, COLLATION, GLOBAL_TEMP, Properties, SchemaMode, Table, View, table_exists};
use firesteel_common::settings::{self, sql};
use firesteel_common::{Error, Field, Result, TableName, bail, quote_identifier};
use firesteel_plan::command::Command;
use firesteel_syntax::ast::{self, Existing, Lifetime};
use itertools::Itertools;

use super::storage::{storage_of, table_properties};
use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub(super) fn create_view(&self, create: &ast::CreateView) -> Result<Command> {
        let name = match create.lifetime {
            Lifetime::Permanent => self.table_name(&create.name)?,
            Lifetime::Temporary => TableName::new("", create.name.last()),
            Lifetime::GlobalTemporary => TableName::new(GLOBAL_TEMP, create.name.last()),
        };
        let (if_not_exists, replace) = (create.existing == Existing::Keep, create.existing == Existing::Replace);
        if create.lifetime == Lifetime::Permanent && !if_not_exists {
            match self.catalog_table(&name)? {
                Some(old) if !old.is_view() => {
                    bail!("EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", "{name} is a table. Drop it first.")
                }
                Some(_) if !replace => return Err(table_exists(&name)),
                _ => {}
            }
        }
        let table = match &create.body {
            ast::ViewBody::Query(view) => self.new_view(name, view, replace)?,
            ast::ViewBody::Files { columns, format } => {
                let storage = storage_of(format, None)?;
                if !storage.external && !columns.is_empty() {
                    return Ok(Command::Create {
                        table: Box::new(self.empty_view(name, columns)?),
                        if_not_exists,
                        replace,
                    });
                }
                let columns = columns.iter().map(|column| self.column(column, None)).collect::<Result<_>>()?;
                self.new_table(name, columns, Body::Files(storage))
            }
        };
        Ok(Command::Create { table: Box::new(table), if_not_exists, replace })
    }

    /// A view of files that has no path, and so no rows.
    fn empty_view(&self, name: TableName, columns: &[ast::ColumnDefinition]) -> Result<Table> {
        let null =
            |field: &Field| format!("CAST(NULL AS {}) AS {}", field.data_type.sql(), quote_identifier(&field.name));
        let text = format!("SELECT {} LIMIT 0", columns.iter().map(|column| null(&column.field)).join(", "));
        let node = firesteel_syntax::parse_query(&text, &self.context.settings)?;
        self.new_view(name, &bare_view(&ast::Sourced { node, text }), false)
    }

    fn new_view(&self, name: TableName, written: &ast::ViewQuery, replaces: bool) -> Result<Table> {
        let mut view = View {
            text: written.query.text.clone(),
            database: self.database.clone(),
            settings: self.settings_to_keep(),
            query_columns: Vec::new(),
            schema_mode: SchemaMode::Binding,
        };
        let mut table = self.new_table(name, Vec::new(), Body::View(view.clone()));
        table.properties = table_properties(&written.properties)?;
        table.properties.extend(written.collation.clone().map(|name| (COLLATION.to_owned(), name)));
        table.comment.clone_from(&written.comment);
        let mut fields = self.view_query(&table, &written.query.node, replaces)?;
        view.query_columns = fields.iter().map(|field| field.name.clone()).collect();
        name_columns(&mut fields, &written.columns, &table.name)?;
        self.check_distinct(fields.iter().map(|field| &field.name))?;
        if !table.is_temporary() {
            view.schema_mode = match written.schema_mode.map_or(SchemaMode::Compensation, schema_mode) {
                SchemaMode::Evolution if !written.columns.is_empty() => SchemaMode::TypeEvolution,
                mode => mode,
            };
        }
        Ok(Table { columns: fields.into_iter().map(Into::into).collect(), body: Body::View(view), ..table })
    }

    /// Resolves the query as if the view that it replaces were being read, so that a way back to it shows as a cycle.
    fn view_query(&self, view: &Table, query: &ast::Query, replaces: bool) -> Result<Vec<Field>> {
        let mut analyzer = self.nested(&self.database, &self.context.settings);
        analyzer.collation =
            view.properties.get(COLLATION).filter(|name| *name != "UTF8_BINARY").map(|name| name.as_str().into());
        let old = match view.name.database.as_str() {
            "" => self.session.temporary_views.get(&view.name.table).cloned(),
            _ => self.catalog_table(&view.name)?,
        };
        self.pass.open_views.borrow_mut().extend(old.filter(|_| replaces));
        let rows = analyzer.outermost(query)?;
        if view.is_temporary() {
            return Ok(rows.fields());
        }
        analyzer.check_nothing_temporary(&view.name)?;
        Ok(rows.into_query()?.columns)
    }

    pub(super) fn check_nothing_temporary(&self, lasting: &TableName) -> Result<()> {
        let view = self.tables_read().into_iter().find(|(table, _)| table.is_temporary());
        match view
            .map(|(view, _)| format!("view `{}`", view.name.table))
            .or_else(|| self.uses.borrow().temporary.clone())
        {
            Some(it) => {
                bail!("INVALID_TEMP_OBJ_REFERENCE", "{lasting} would outlive the temporary {it}. Make both alike.")
            }
            None => Ok(()),
        }
    }

    /// The settings that a stored text is always read under: those that give it its meaning.
    pub(super) fn settings_to_keep(&self) -> Properties {
        let current = &self.context.settings;
        let always = [sql::ANSI.row.key, sql::TIME_ZONE.row.key];
        let kept = current.iter().map(|(key, _)| key).filter(|key| settings::changes_meaning(key)).chain(always);
        kept.filter_map(|key| Some((key.to_owned(), current.text(key)?.to_owned()))).collect()
    }

    pub(super) fn existing_view(&self, name: &ast::Name) -> Result<Arc<Table>> {
        let view = self.table(name)?.table;
        if !view.is_view() {
            bail!("EXPECT_VIEW_NOT_TABLE.USE_ALTER_TABLE", "{name} is a table. Use ALTER TABLE.");
        }
        Ok(view)
    }

    pub(super) fn alter_view_query(&self, name: &ast::Name, query: &ast::Sourced<ast::Query>) -> Result<Command> {
        let from = self.existing_view(name)?;
        let collation = from.properties.get(COLLATION).cloned();
        let new = self.new_view(from.name.clone(), &ast::ViewQuery { collation, ..bare_view(query) }, true)?;
        let mut to = Table { columns: new.columns, body: new.body, ..Table::clone(&from) };
        if let (Body::View(old), Body::View(new)) = (&from.body, &mut to.body) {
            new.schema_mode = old.schema_mode;
        }
        Ok(Command::Redefine { from, to: Box::new(to) })
    }

    pub(super) fn alter_view_schema_mode(&self, name: &ast::Name, mode: ast::SchemaMode) -> Result<Command> {
        let from = self.existing_view(name)?;
        let mut to = Table::clone(&from);
        match &mut to.body {
            Body::View(view) if !from.is_temporary() => view.schema_mode = schema_mode(mode),
            _ => bail!("UNSUPPORTED_FEATURE.TEMPORARY_VIEW_WITH_SCHEMA_BINDING_MODE", "A temporary view has no mode."),
        }
        Ok(Command::Redefine { from, to: Box::new(to) })
    }

    /// No copy is made: the table is read anew each time. That is only the same thing if it gives the same rows.
    pub(super) fn cache(&self, name: &ast::Name, query: Option<&ast::Sourced<ast::Query>>) -> Result<Command> {
        let rows = self.query(&query.map_or_else(|| ast::Query::table(name, None), |query| query.node.clone()))?;
        let stop_if_volatile =
            |expr: &Expr| Ok(if expr.is_volatile() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
        if rows.plan.apply_with_subqueries(|node| node.apply_expressions(stop_if_volatile))? == TreeNodeRecursion::Stop
        {
            return Err(Error::unsupported("CACHE TABLE of random values. Keep them with CREATE TABLE ... AS SELECT"));
        }
        let Some(query) = query else { return Ok(Command::Nothing) };
        if name.parts.len() > 1 {
            bail!("TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "CACHE TABLE ... AS makes a temporary view. Shorten {name}.");
        }
        let table = self.new_view(TableName::new("", name.last()), &bare_view(query), false)?;
        Ok(Command::Create { table: Box::new(table), if_not_exists: false, replace: false })
    }
}

fn bare_view(query: &ast::Sourced<ast::Query>) -> ast::ViewQuery {
    let (columns, properties) = (Vec::new(), Vec::new());
    ast::ViewQuery { columns, comment: None, collation: None, schema_mode: None, properties, query: query.clone() }
}

fn name_columns(fields: &mut [Field], names: &[(String, Option<String>)], view: &TableName) -> Result<()> {
    if !names.is_empty() && names.len() != fields.len() {
        let class = match names.len() < fields.len() {
            true => "CREATE_VIEW_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS",
            false => "CREATE_VIEW_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
        };
        let (view, named, given) = (&view.table, names.len(), fields.len());
        return Err(Error::new(class, format!("The view `{view}` names {named} columns, and its query has {given}.")));
    }
    for (field, (name, comment)) in fields.iter_mut().zip(names) {
        (field.name, field.comment) = (name.clone(), comment.clone());
    }
    Ok(())
}

fn schema_mode(mode: ast::SchemaMode) -> SchemaMode {
    match mode {
        ast::SchemaMode::Binding => SchemaMode::Binding,
        ast::SchemaMode::Compensation => SchemaMode::Compensation,
        ast::SchemaMode::TypeEvolution => SchemaMode::TypeEvolution,
        ast::SchemaMode::Evolution => SchemaMode::Evolution,
    }
}
