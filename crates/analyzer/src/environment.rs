//! What the analyzer is given: the session's state, and the tables that it asked for.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::logical_expr::TableSource;
use firesteel_catalog::{Format, Function, Properties, Table};
use firesteel_common::{Settings, TableName};
use firesteel_plan::Statement;
use firesteel_plan::command::{Frame, Variables};

/// What a session's statements change and later ones see. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct SessionState {
    pub user: String,
    pub database: String,
    pub settings: Settings,
    /// By lower-case name. Each has a view's body, or files where it was made with USING.
    pub temporary_views: Arc<HashMap<String, Arc<Table>>>,
    pub temporary_functions: Arc<HashMap<String, Arc<Function>>>,
    pub variables: Arc<Variables>,
    /// The blocks of the script that the statement is part of, outermost first.
    pub frames: Arc<Vec<Frame>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// A table or view in the catalog, or a global temporary view.
    Table(TableName),
    Function(TableName),
    /// The names in a database, to suggest one for a name that is misspelt.
    TableNames(String),
    /// The session's temporary view of this name, which was made with USING and needs a source to scan.
    TemporaryFiles(String),
    /// ``parquet.`/path` ``: its columns and partitions come from the files.
    Files {
        format: Format,
        path: String,
        options: Properties,
    },
}

#[derive(Clone)]
pub struct Found {
    pub table: Arc<Table>,
    /// What a scan reads, with a field for each column of the table. A view has none.
    pub source: Option<Arc<dyn TableSource>>,
}

/// The answer to each need so far. `None` means that there is no such thing.
#[derive(Default)]
pub struct Lookups {
    pub tables: HashMap<Need, Option<Found>>,
    pub functions: HashMap<TableName, Option<Arc<Function>>>,
    /// By database. One that does not exist has none.
    pub table_names: HashMap<String, Vec<String>>,
}

pub enum Analysis {
    Done(Box<Statement>),
    Needs(Vec<Need>),
}
