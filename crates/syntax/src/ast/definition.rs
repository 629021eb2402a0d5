//! Statements that define or change databases, tables, views and functions.

use firesteel_common::{DataType, Field};

use super::{Expr, Name, Pairs, PartitionSpec, Query, Sourced};

#[derive(Clone, Debug, PartialEq)]
pub struct CreateDatabase {
    pub name: Name,
    pub if_not_exists: bool,
    pub comment: Option<String>,
    pub location: Option<String>,
    pub properties: Pairs,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AlterDatabase {
    SetProperties(Pairs),
    UnsetProperties(Vec<String>),
    SetLocation(String),
    SetComment(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    pub field: Field,
    pub default: Option<Sourced<Expr>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTable {
    pub name: Name,
    pub existing: Existing,
    pub external: bool,
    pub columns: Vec<ColumnDefinition>,
    pub clauses: TableClauses,
    pub query: Option<Query>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateTableLike {
    pub name: Name,
    pub if_not_exists: bool,
    pub source: Name,
    pub clauses: TableClauses,
}

/// What CREATE does about something of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Fail,
    /// IF NOT EXISTS.
    Keep,
    /// OR REPLACE.
    Replace,
    /// REPLACE TABLE, which needs the table to exist.
    MustReplace,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableClauses {
    pub format: FormatClauses,
    /// `PARTITIONED BY (a, b)`. At most one of this and `partition_columns` is filled.
    pub partition_names: Vec<String>,
    /// `PARTITIONED BY (a INT)`.
    pub partition_columns: Vec<ColumnDefinition>,
    pub buckets: Option<Buckets>,
    pub location: Option<String>,
    pub comment: Option<String>,
    /// DEFAULT COLLATION, by its normalized name.
    pub collation: Option<String>,
    pub properties: Pairs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FormatClauses {
    pub using: Option<String>,
    /// The name after STORED AS, or the class after INPUTFORMAT.
    pub stored_as: Option<String>,
    /// The class after ROW FORMAT SERDE.
    pub serde: Option<String>,
    /// Whether there is a ROW FORMAT DELIMITED clause.
    pub delimited: bool,
    /// OPTIONS, SERDEPROPERTIES, and the delimiters under Hive's keys, such as `field.delim`.
    pub options: Pairs,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buckets {
    pub count: u32,
    pub columns: Vec<String>,
    pub sorted_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AlterTable {
    Rename(Name),
    SetProperties(Pairs),
    UnsetProperties {
        keys: Vec<String>,
        if_exists: bool,
    },
    /// COMMENT ON TABLE.
    SetComment(Option<String>),
    SetCollation(String),
    AddColumns(Vec<ColumnDefinition>),
    ReplaceColumns(Vec<ColumnDefinition>),
    DropColumns {
        columns: Vec<Name>,
        if_exists: bool,
    },
    RenameColumn {
        column: Name,
        to: String,
    },
    AlterColumns(Vec<(Name, AlterColumn)>),
    /// Hive's `CHANGE COLUMN old new type`.
    ChangeColumn {
        column: Name,
        to: ColumnDefinition,
    },
    SetSerde {
        partition: PartitionSpec,
        serde: Option<String>,
        properties: Pairs,
    },
    SetLocation {
        partition: PartitionSpec,
        location: String,
    },
    /// Each with its location, if it has one.
    AddPartitions {
        partitions: Vec<(PartitionSpec, Option<String>)>,
        if_not_exists: bool,
    },
    DropPartitions {
        partitions: Vec<PartitionSpec>,
        if_exists: bool,
        purge: bool,
    },
    RenamePartition {
        from: PartitionSpec,
        to: PartitionSpec,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum AlterColumn {
    Type(DataType),
    Comment(String),
    Nullable(bool),
    /// SET DEFAULT or DROP DEFAULT.
    Default(Option<Sourced<Expr>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateView {
    pub name: Name,
    pub lifetime: Lifetime,
    pub existing: Existing,
    pub body: ViewBody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Permanent,
    Temporary,
    GlobalTemporary,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ViewBody {
    Query(Box<ViewQuery>),
    /// `CREATE TEMPORARY VIEW v USING csv OPTIONS (path '...')`.
    Files {
        columns: Vec<ColumnDefinition>,
        format: FormatClauses,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct ViewQuery {
    /// Names and comments.
    pub columns: Vec<(String, Option<String>)>,
    pub comment: Option<String>,
    pub collation: Option<String>,
    pub schema_mode: Option<SchemaMode>,
    pub properties: Pairs,
    pub query: Sourced<Query>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaMode {
    Binding,
    Compensation,
    TypeEvolution,
    Evolution,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CreateFunction {
    pub name: Name,
    pub temporary: bool,
    pub existing: Existing,
    pub parameters: Vec<ColumnDefinition>,
    pub returns: Returns,
    pub comment: Option<String>,
    pub deterministic: Option<bool>,
    /// `Some(false)` for CONTAINS SQL, `Some(true)` for READS SQL DATA.
    pub reads_data: Option<bool>,
    pub body: Sourced<FunctionBody>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Returns {
    /// `None` leaves the type to the body.
    Scalar(Option<DataType>),
    /// No columns leaves them to the body.
    Table(Vec<Field>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum FunctionBody {
    Expr(Expr),
    Query(Box<Query>),
}
