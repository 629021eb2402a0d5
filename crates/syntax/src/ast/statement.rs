//! Statements, but for those that define things.

use firesteel_common::DataType;

use super::{
    AlterDatabase, AlterTable, Block, CreateDatabase, CreateFunction, CreateTable, CreateTableLike, CreateView, Expr,
    Name, Pairs, Query, SchemaMode, SelectItem, Sourced, With,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Query(Box<Query>),
    /// One insert, or those of `FROM t INSERT ... INSERT ...`, each with the FROM clause copied into its query.
    Insert {
        with: Option<With>,
        inserts: Vec<Insert>,
    },
    Explain {
        mode: ExplainMode,
        statement: Box<Statement>,
    },
    Command(Box<Command>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExplainMode {
    Simple,
    Extended,
    Formatted,
    Codegen,
    Cost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub target: InsertTarget,
    pub query: Query,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InsertTarget {
    Table(InsertTable),
    /// INSERT OVERWRITE [LOCAL] DIRECTORY. The path may be among the format's options instead.
    Directory {
        local: bool,
        path: Option<String>,
        format: super::FormatClauses,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct InsertTable {
    pub name: Name,
    pub overwrite: bool,
    pub options: Pairs,
    pub partition: PartitionSpec,
    /// `PARTITION (...) IF NOT EXISTS`.
    pub if_not_exists: bool,
    pub by_name: bool,
    pub columns: Vec<String>,
}

/// `PARTITION (a = 1, b)`: each column with its constant, if it has one. Empty where there is no such clause.
pub type PartitionSpec = Vec<(String, Option<Expr>)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Set(Set),
    /// One key, or all.
    Reset(Option<String>),
    Use(Name),
    SetCatalog(String),
    Show(Show),
    Describe(Describe),

    CreateDatabase(CreateDatabase),
    AlterDatabase {
        name: Name,
        change: AlterDatabase,
    },
    DropDatabase {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },

    CreateTable(Box<CreateTable>),
    CreateTableLike(Box<CreateTableLike>),
    /// `view` is set for ALTER VIEW.
    AlterTable {
        name: Name,
        view: bool,
        change: AlterTable,
    },
    DropTable {
        name: Name,
        if_exists: bool,
        purge: bool,
    },
    UndropTable(Name),
    Truncate {
        table: Name,
        partition: PartitionSpec,
    },
    /// MSCK REPAIR TABLE.
    Repair {
        table: Name,
        add: bool,
        drop: bool,
    },
    Analyze {
        table: Name,
        partition: PartitionSpec,
        scope: AnalyzeScope,
    },
    AnalyzeTables {
        database: Option<Name>,
        no_scan: bool,
    },
    Load {
        path: String,
        local: bool,
        overwrite: bool,
        table: Name,
        partition: PartitionSpec,
    },
    Optimize {
        table: Name,
        filter: Option<Expr>,
    },
    RefreshTable(Name),
    RefreshFunction(Name),
    RefreshPath(String),
    Cache {
        name: Name,
        query: Option<Box<Sourced<Query>>>,
    },
    Uncache {
        name: Name,
        if_exists: bool,
    },
    ClearCache,

    CreateView(Box<CreateView>),
    AlterViewQuery {
        name: Name,
        query: Box<Sourced<Query>>,
    },
    AlterViewSchemaMode {
        name: Name,
        mode: SchemaMode,
    },
    DropView {
        name: Name,
        if_exists: bool,
    },

    CreateFunction(Box<CreateFunction>),
    DropFunction {
        name: Name,
        if_exists: bool,
        temporary: bool,
    },

    Declare(Declare),
    DropVariable {
        name: Name,
        if_exists: bool,
    },
    SetVariables(Vec<(Name, Expr)>),
    /// `SET VAR (a, b) = (SELECT ...)`.
    SetVariablesFromQuery {
        names: Vec<Name>,
        query: Box<Query>,
    },
    ExecuteImmediate {
        text: Expr,
        into: Vec<Name>,
        using: Vec<SelectItem>,
    },
    Script(Block),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Set {
    /// A bare SET.
    List,
    /// `SET -v`.
    ListAll,
    Get(String),
    Put(String, String),
    /// A string or an interval. `None` is LOCAL.
    TimeZone(Option<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Declare {
    pub names: Vec<Name>,
    pub or_replace: bool,
    pub data_type: Option<DataType>,
    pub default: Option<Sourced<Expr>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AnalyzeScope {
    Size,
    Rows,
    Columns(Vec<String>),
    AllColumns,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Show {
    Catalogs { pattern: Option<String> },
    CurrentDatabase,
    Databases { catalog: Option<Name>, pattern: Option<String> },
    Tables { database: Option<Name>, pattern: Option<String> },
    TableExtended { database: Option<Name>, pattern: String, partition: PartitionSpec },
    Views { database: Option<Name>, pattern: Option<String> },
    Properties { table: Name, key: Option<String> },
    Columns { table: Name, database: Option<Name> },
    Partitions { table: Name, partition: PartitionSpec },
    Functions { user: bool, system: bool, database: Option<Name>, pattern: Option<String> },
    CreateTable { table: Name, as_serde: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Describe {
    Database { name: Name, extended: bool },
    Table { name: Name, extended: bool, partition: PartitionSpec, column: Option<Name>, json: bool },
    Query(Box<Query>),
    Function { name: Name, extended: bool },
}
