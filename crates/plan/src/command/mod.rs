//! Statements that are neither queries nor writes. Names are resolved, and databases are named in lower case.

mod show;
mod variable;

use std::sync::Arc;

use firesteel_catalog::{Database, Function, Partition, PartitionValues, Properties, Table};
use firesteel_common::{Field, TableName};
pub use show::Show;
pub use variable::{Frame, Variable, VariableName, Variables};

use crate::Query;

/// For each partition column, the value that it must have, if there is one. The inner `None` is NULL.
pub type PartitionFilter = Vec<Option<Option<String>>>;

/// Locations are as the statement wrote them. The engine checks them, and fills in an empty one.
#[derive(Clone, Debug)]
pub enum Command {
    /// What is left when IF EXISTS or IF NOT EXISTS applies, or when there is nothing to do here, as for REFRESH.
    Nothing,
    Set {
        key: String,
        value: String,
    },
    /// One key, or all.
    Reset(Option<String>),
    /// SET TIME ZONE LOCAL.
    ResetAndShow(String),
    Use(String),
    Show(Show),

    CreateDatabase {
        database: Database,
        if_not_exists: bool,
    },
    AlterDatabase {
        name: String,
        change: DatabaseChange,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
        cascade: bool,
    },

    /// A table or a view. A temporary view has an empty database, or `global_temp`. With no columns, the files give them.
    Create {
        table: Box<Table>,
        if_not_exists: bool,
        replace: bool,
    },
    /// Puts a changed definition in the place of `from`, unless another statement has changed that meanwhile.
    Redefine {
        from: Arc<Table>,
        to: Box<Table>,
    },
    Rename {
        table: Arc<Table>,
        to: TableName,
    },
    Drop {
        table: Arc<Table>,
        if_exists: bool,
        purge: bool,
    },
    Undrop(TableName),
    Maintain {
        table: Arc<Table>,
        task: Maintenance,
    },

    /// A temporary function has an empty database.
    CreateFunction {
        function: Arc<Function>,
        if_not_exists: bool,
        replace: bool,
    },
    DropFunction {
        name: TableName,
        if_exists: bool,
    },
    /// `value` has one row and one column.
    Declare {
        names: Vec<VariableName>,
        default: Option<String>,
        value: Query,
    },
    /// `values` has a column for each target.
    Assign {
        targets: Vec<VariableName>,
        values: Query,
    },
    DropVariable(String),

    /// ANALYZE TABLES.
    AnalyzeDatabase {
        name: String,
        count_rows: bool,
    },
}

#[derive(Clone, Debug)]
pub enum DatabaseChange {
    SetProperties(Properties),
    UnsetProperties(Vec<String>),
    SetLocation(String),
    SetComment(String),
}

/// Work on a table's partitions and files.
#[derive(Clone, Debug)]
pub enum Maintenance {
    AddPartitions {
        partitions: Vec<Partition>,
        if_not_exists: bool,
    },
    DropPartitions {
        filters: Vec<PartitionFilter>,
        if_exists: bool,
    },
    RenamePartition {
        from: PartitionValues,
        to: PartitionValues,
    },
    RelocatePartition {
        partition: PartitionValues,
        location: String,
    },
    Truncate(PartitionFilter),
    Repair {
        add: bool,
        drop: bool,
    },
    Load {
        path: String,
        partition: PartitionValues,
        overwrite: bool,
        keep_source: bool,
    },
    /// `columns` are those to gather statistics on.
    Analyze {
        partitions: Option<PartitionFilter>,
        count_rows: bool,
        columns: Vec<Field>,
    },
    /// OPTIMIZE. The query reads every row of the chosen partitions.
    Optimize(Query),
}
