//! Statements that put the rows of a query into files.

use std::sync::Arc;

use firesteel_catalog::{Storage, Table};

use crate::Query;

#[derive(Clone, Debug)]
pub struct Write {
    pub target: WriteTarget,
    /// The target's columns, in its order and types. Static partition values are among them, as constants.
    pub source: Query,
}

#[derive(Clone, Debug)]
pub enum WriteTarget {
    Insert {
        table: Arc<Table>,
        overwrite: bool,
        /// For each partition column, the text of the value that the PARTITION clause gives it, if it gives one.
        /// The inner `None` is NULL.
        static_partition: Vec<Option<Option<String>>>,
        /// `PARTITION (...) IF NOT EXISTS`.
        only_if_absent: bool,
    },
    /// CREATE TABLE AS SELECT. An empty `location` or `id` is for the engine to choose.
    Create { table: Arc<Table>, if_not_exists: bool, replace: bool },
    /// INSERT OVERWRITE DIRECTORY.
    Directory(Storage),
}
