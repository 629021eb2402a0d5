//! Databases, tables, partitions and views: what is known of them, and where that is kept.

mod model;
mod sqlite;

use std::fmt::Display;
use std::sync::Arc;

use firesteel_common::{CATALOG, Error, Result, TableName, error, quote_identifier};
pub use model::*;
pub use sqlite::SqliteCatalog;

/// A store of metadata. Calls block, each is atomic, and each sees what other sessions and servers have done.
/// It never touches a table's files.
pub trait Catalog: Send + Sync {
    fn databases(&self) -> Result<Vec<Database>>;
    fn database(&self, name: &str) -> Result<Option<Database>>;
    /// Fails with SCHEMA_ALREADY_EXISTS.
    fn create_database(&self, database: &Database) -> Result<()>;
    fn alter_database(&self, database: &Database) -> Result<()>;
    /// Fails with SCHEMA_NOT_EMPTY while it holds a table or a view.
    fn drop_database(&self, name: &str) -> Result<()>;

    /// Tables and views, by name. Fails with SCHEMA_NOT_FOUND.
    fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>>;
    fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>>;
    /// Fails with TABLE_OR_VIEW_ALREADY_EXISTS or SCHEMA_NOT_FOUND.
    fn create_table(&self, table: &Table, partitions: &[Partition]) -> Result<()>;
    /// Changes the definition, the name included, and keeps the partitions. No other change comes in between.
    fn alter_table(&self, name: &TableName, change: &mut dyn FnMut(&mut Table) -> Result<()>) -> Result<()>;
    /// Puts `table` and `partitions` in the place of whatever has that name, if anything does.
    fn replace_table(&self, table: &Table, partitions: &[Partition]) -> Result<()>;
    /// Drops its partitions too.
    fn drop_table(&self, name: &TableName) -> Result<()>;

    fn partitions(&self, table: &TableName) -> Result<Vec<Partition>>;
    /// Drops the partitions with the values in `drop`, then adds or replaces those in `put`. Safe to repeat.
    fn change_partitions(&self, table: &TableName, drop: &[PartitionValues], put: &[Partition]) -> Result<()>;

    /// SQL functions, by name. They are dropped with their database.
    fn functions(&self, database: &str) -> Result<Vec<Arc<Function>>>;
    fn function(&self, name: &TableName) -> Result<Option<Arc<Function>>>;
    /// Returns false, and changes nothing, if the name is taken and `replace` is not set. Fails with SCHEMA_NOT_FOUND.
    fn create_function(&self, function: &Function, replace: bool) -> Result<bool>;
    /// Returns whether there was one.
    fn drop_function(&self, name: &TableName) -> Result<bool>;
}

pub fn database_not_found(name: &str) -> Error {
    let name = quote_identifier(name);
    error!("SCHEMA_NOT_FOUND", "The schema `{CATALOG}`.{name} cannot be found. SHOW SCHEMAS lists those that exist.")
}

pub fn table_not_found(name: impl Display) -> Error {
    error!("TABLE_OR_VIEW_NOT_FOUND", "The table or view {name} cannot be found. Check its spelling and its schema.")
}

pub fn table_exists(name: &TableName) -> Error {
    error!("TABLE_OR_VIEW_ALREADY_EXISTS", "The table or view {name} exists. Choose another name, or drop it first.")
}
