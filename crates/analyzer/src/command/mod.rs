//! Statements other than queries and INSERT: syntax tree to typed command.

mod alter;
mod constant;
mod dynamic;
mod function;
mod partition;
mod session;
mod show;
pub(crate) mod storage;
mod table;
mod variable;
mod view;

use std::sync::Arc;

pub(crate) use constant::has_subquery;
use firesteel_catalog::{Body, Column, Database, Table, database_not_found};
use firesteel_common::{CATALOG, Result, TableName, bail, same_name};
use firesteel_plan::Statement;
use firesteel_plan::command::{Command, DatabaseChange};
use firesteel_syntax::ast;

use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub fn command(&self, command: &ast::Command) -> Result<Statement> {
        use ast::Command as Written;
        Ok(Statement::Command(match command {
            Written::Set(set) => self.setting(set)?,
            Written::Reset(key) => Command::Reset(key.clone()),
            Written::Use(name) if name.qualifier().is_empty() && same_name(name.last(), CATALOG) => Command::Nothing,
            Written::Use(name) => Command::Use(database_name(name)?),
            Written::SetCatalog(name) if same_name(name, CATALOG) => Command::Nothing,
            Written::SetCatalog(name) => bail!("CATALOG_NOT_FOUND", "There is no catalog `{name}`. Use {CATALOG}."),
            Written::Show(show) => Command::Show(self.show(show)?),
            Written::Describe(describe) => Command::Show(self.describe(describe)?),

            Written::CreateDatabase(create) => self.create_database(create)?,
            Written::AlterDatabase { name, change } => {
                Command::AlterDatabase { name: database_name(name)?, change: database_change(change)? }
            }
            Written::DropDatabase { name, if_exists, cascade } => {
                Command::DropDatabase { name: database_name(name)?, if_exists: *if_exists, cascade: *cascade }
            }

            Written::CreateTable(create) => return self.create_table(create),
            Written::CreateTableLike(create) => self.create_table_like(create)?,
            Written::AlterTable { name, view, change } => self.alter_table(name, *view, change)?,
            Written::DropTable { name, if_exists, purge } => self.drop(name, false, *if_exists, *purge)?,
            Written::UndropTable(name) => Command::Undrop(self.table_name(name)?),
            Written::Truncate { table, partition } => self.truncate(table, partition)?,
            Written::Repair { table, add, drop } => self.repair(table, *add, *drop)?,
            Written::Analyze { table, partition, scope } => self.analyze_table(table, partition, scope)?,
            Written::AnalyzeTables { database, no_scan } => {
                Command::AnalyzeDatabase { name: self.database_or_current(database.as_ref())?, count_rows: !no_scan }
            }
            Written::Load { path, local, overwrite, table, partition } => {
                self.load(table, partition, path, *overwrite, *local)?
            }
            Written::Optimize { table, filter } => self.optimize(table, filter.as_ref())?,

            // Nothing is kept that could go stale, so there is nothing to refresh or to uncache.
            Written::RefreshTable(name) | Written::Uncache { name, if_exists: false } => {
                self.table(name).map(|_| Command::Nothing)?
            }
            Written::RefreshPath(_) | Written::Uncache { .. } | Written::ClearCache => Command::Nothing,
            Written::Cache { name, query } => self.cache(name, query.as_deref())?,

            Written::CreateView(create) => self.create_view(create)?,
            Written::AlterViewQuery { name, query } => self.alter_view_query(name, query)?,
            Written::AlterViewSchemaMode { name, mode } => self.alter_view_schema_mode(name, *mode)?,
            Written::DropView { name, if_exists } => self.drop(name, true, *if_exists, false)?,

            Written::CreateFunction(create) => self.create_function(create)?,
            Written::DropFunction { name, if_exists, temporary } => self.drop_function(name, *if_exists, *temporary)?,
            Written::RefreshFunction(name) => self.describe_function(name, false).map(|_| Command::Nothing)?,

            Written::Declare(declare) => self.declare(declare)?,
            Written::DropVariable { name, if_exists } => self.drop_variable(name, *if_exists)?,
            Written::SetVariables(assignments) => self.set_variables(assignments)?,
            Written::SetVariablesFromQuery { names, query } => self.set_from_query(names, query)?,
            Written::ExecuteImmediate { text, into, using } => return self.execute_immediate(text, into, using),
            // The engine runs a script, and brings its statements here one by one.
            Written::Script(_) => bail!("SQL_SCRIPT_IN_EXECUTE_IMMEDIATE", "Run the script as a statement of its own."),
        }))
    }

    fn database_or_current(&self, name: Option<&ast::Name>) -> Result<String> {
        name.map_or_else(|| Ok(self.database.clone()), database_name)
    }

    fn create_database(&self, create: &ast::CreateDatabase) -> Result<Command> {
        let database = Database {
            name: database_name(&create.name)?,
            location: storage::location(create.location.as_ref())?,
            comment: create.comment.clone().unwrap_or_default(),
            owner: self.session.user.clone(),
            properties: storage::database_properties(&create.properties)?,
        };
        Ok(Command::CreateDatabase { database, if_not_exists: create.if_not_exists })
    }

    /// A table or view of this session's user, with no comment or properties yet.
    fn new_table(&self, name: TableName, columns: Vec<Column>, body: Body) -> Table {
        Table {
            id: String::new(),
            name,
            columns,
            body,
            comment: None,
            owner: self.session.user.clone(),
            created_at: self.context.now / 1_000_000,
            properties: Default::default(),
            statistics: None,
        }
    }

    /// The table of this name, for a `command` that does not apply to views.
    fn base_table(&self, name: &ast::Name, command: &str) -> Result<Arc<Table>> {
        let table = self.table(name)?.table;
        if table.is_view() {
            bail!("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "{command} needs a table, and {name} is a view.");
        }
        Ok(table)
    }

    fn drop(&self, name: &ast::Name, view: bool, if_exists: bool, purge: bool) -> Result<Command> {
        let found = if if_exists { self.find_table(name)? } else { Some(self.table(name)?) };
        let Some(table) = found.map(|found| found.table) else { return Ok(Command::Nothing) };
        if table.is_view() != view && !table.is_temporary() {
            let kind = if view { "TABLE" } else { "VIEW" };
            bail!("WRONG_COMMAND_FOR_OBJECT_TYPE", "{} is a {kind}. Use DROP {kind}.", table.name);
        }
        Ok(Command::Drop { table, if_exists, purge })
    }
}

fn database_name(name: &ast::Name) -> Result<String> {
    match name.qualifier() {
        [] => Ok(name.last().to_lowercase()),
        [catalog] if same_name(catalog, CATALOG) => Ok(name.last().to_lowercase()),
        _ => Err(database_not_found(&name.parts.join(".")).at(name.offset)),
    }
}

fn database_change(change: &ast::AlterDatabase) -> Result<DatabaseChange> {
    Ok(match change {
        ast::AlterDatabase::SetProperties(pairs) => DatabaseChange::SetProperties(storage::database_properties(pairs)?),
        ast::AlterDatabase::UnsetProperties(keys) => DatabaseChange::UnsetProperties(keys.clone()),
        ast::AlterDatabase::SetLocation(location) => DatabaseChange::SetLocation(location.clone()),
        ast::AlterDatabase::SetComment(comment) => DatabaseChange::SetComment(comment.clone()),
    })
}
