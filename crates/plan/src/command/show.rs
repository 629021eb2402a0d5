//! Commands that only report: SHOW, DESCRIBE, and SET without a value.

use std::sync::Arc;

use firesteel_catalog::{Function, PartitionValues, Table};
use firesteel_common::Field;

use super::PartitionFilter;

/// A `pattern` is as LIKE gave it: `*` matches anything, and `|` separates choices.
#[derive(Clone, Debug)]
pub enum Show {
    /// The settings that were set.
    Settings,
    AllSettings,
    Setting(String),
    Catalogs {
        pattern: Option<String>,
    },
    CurrentDatabase,
    Databases {
        pattern: Option<String>,
    },
    Database {
        name: String,
        extended: bool,
    },
    Tables {
        database: String,
        pattern: Option<String>,
        only_views: bool,
    },
    /// SHOW TABLE EXTENDED.
    TableDetails {
        database: String,
        pattern: String,
    },
    PartitionDetails {
        table: Arc<Table>,
        partition: PartitionValues,
    },
    Properties {
        table: Arc<Table>,
        key: Option<String>,
    },
    Columns(Arc<Table>),
    Partitions {
        table: Arc<Table>,
        filter: PartitionFilter,
    },
    CreateTable(Arc<Table>),
    Table {
        table: Arc<Table>,
        partition: Option<PartitionValues>,
        extended: bool,
        json: bool,
    },
    Column {
        table: Arc<Table>,
        position: usize,
        written: String,
        extended: bool,
    },
    Query(Vec<Field>),
    Functions {
        database: String,
        pattern: Option<String>,
        user: bool,
        system: bool,
    },
    BuiltInFunction(String),
    Function {
        function: Arc<Function>,
        extended: bool,
    },
}
