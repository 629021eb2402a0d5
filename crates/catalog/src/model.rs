//! What the catalog holds. The serialized form of these types is the catalog's stored format.

use std::collections::BTreeMap;

use firesteel_common::{DataType, Field, TableName, same_name};
use serde::{Deserialize, Serialize};

pub type Properties = BTreeMap<String, String>;

/// The database of global temporary views. A session's own have an empty one.
pub const GLOBAL_TEMP: &str = "global_temp";

/// The table properties that hold DEFAULT COLLATION, and the name after USING as it was spelt.
pub const COLLATION: &str = "collation";
pub const PROVIDER: &str = "provider";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub name: String,
    /// A URI, such as `file:/data/sales.db`, like every location here.
    pub location: String,
    pub comment: String,
    pub owner: String,
    pub properties: Properties,
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Tells this table from an earlier one of the same name. It stays through a rename.
    pub id: String,
    pub name: TableName,
    /// Partition columns come last.
    pub columns: Vec<Column>,
    pub body: Body,
    pub comment: Option<String>,
    pub owner: String,
    /// Seconds since the epoch.
    pub created_at: i64,
    pub properties: Properties,
    pub statistics: Option<Statistics>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    #[serde(flatten)]
    pub field: Field,
    /// The SQL text of the value that an INSERT gives the column when it gives no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// The SQL text of the value of the column in files that were written before it was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub existing_default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Files(Storage),
    View(View),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub location: String,
    /// An external table's files outlive it.
    pub external: bool,
    pub format: Format,
    /// Made with STORED AS or ROW FORMAT, not with USING. Spark treats such tables differently in places.
    pub hive: bool,
    /// OPTIONS, or SERDEPROPERTIES such as `field.delim`.
    pub options: Properties,
    /// How many of the last columns are partition columns.
    pub partition_columns: usize,
    pub buckets: Option<Buckets>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Parquet,
    Orc,
    Csv,
    Json,
    /// `USING text`: one string column, one line a row.
    Lines,
    /// `STORED AS TEXTFILE`.
    HiveText,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buckets {
    pub count: u32,
    pub columns: Vec<String>,
    pub sorted_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub text: String,
    /// The current database and the settings when the view was made. The text is always read under them.
    pub database: String,
    pub settings: Properties,
    /// The query's own output names, one for each column of the view.
    pub query_columns: Vec<String>,
    pub schema_mode: SchemaMode,
}

/// What a view does when the tables under it change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SchemaMode {
    Binding,
    Compensation,
    TypeEvolution,
    Evolution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    pub bytes: u64,
    pub rows: Option<u64>,
}

/// The text of each partition column's value, without escapes. `None` is NULL, Hive's default partition.
pub type PartitionValues = Vec<Option<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub values: PartitionValues,
    /// Only where it is not the folder that Hive's layout gives it under the table.
    pub location: Option<String>,
    pub statistics: Option<Statistics>,
}

/// A function written in SQL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// A temporary function has an empty database.
    pub name: TableName,
    pub parameters: Vec<Column>,
    pub returns: Returns,
    /// An expression, or for a table function a query.
    pub text: String,
    /// The current database and the settings when the function was made, as for a view.
    pub database: String,
    pub settings: Properties,
    pub comment: Option<String>,
    pub deterministic: bool,
    pub reads_data: bool,
    pub owner: String,
    pub created_at: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Returns {
    Scalar(DataType),
    Table(Vec<Field>),
}

impl Format {
    /// The name after USING.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Orc => "orc",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Lines => "text",
            Self::HiveText => "hive",
        }
    }

    pub fn of_provider(name: &str) -> Option<Self> {
        let formats = [Self::Parquet, Self::Orc, Self::Csv, Self::Json, Self::Lines];
        formats.into_iter().find(|format| format.provider().eq_ignore_ascii_case(name))
    }

    /// The SerDe, input format and output format under which Hive knows it.
    pub fn hive_classes(self) -> Option<[&'static str; 3]> {
        match self {
            Self::Parquet => Some([
                "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
                "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
                "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
            ]),
            Self::Orc => Some([
                "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
                "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
                "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
            ]),
            Self::HiveText => Some([
                "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
                "org.apache.hadoop.mapred.TextInputFormat",
                "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
            ]),
            Self::Csv | Self::Json | Self::Lines => None,
        }
    }
}

impl Table {
    pub fn is_temporary(&self) -> bool {
        matches!(self.name.database.as_str(), "" | GLOBAL_TEMP)
    }

    /// A temporary view is one even where it has files.
    pub fn is_view(&self) -> bool {
        self.storage().is_none() || self.is_temporary()
    }

    /// Whether it is a view whose columns follow those of its query.
    pub fn evolves(&self) -> bool {
        matches!(self.body, Body::View(View { schema_mode: SchemaMode::TypeEvolution | SchemaMode::Evolution, .. }))
    }

    pub fn storage(&self) -> Option<&Storage> {
        match &self.body {
            Body::Files(storage) => Some(storage),
            Body::View(_) => None,
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }

    /// The hidden column of a table of files, after its own.
    pub fn metadata_column() -> Field {
        let fields = [
            ("file_path", DataType::String),
            ("file_name", DataType::String),
            ("file_size", DataType::Long),
            ("file_block_start", DataType::Long),
            ("file_block_length", DataType::Long),
            ("file_modification_time", DataType::Timestamp),
        ];
        Field::new("_metadata", DataType::Struct(fields.map(|(name, data_type)| Field::new(name, data_type)).into()))
    }

    /// Whether it has [`Self::metadata_column`]. A column of its own may have taken the name.
    pub fn has_metadata(&self) -> bool {
        self.storage().is_some() && !self.columns.iter().any(|column| same_name(&column.field.name, "_metadata"))
    }

    /// The columns that files hold, and the partition columns.
    pub fn split_columns(&self) -> (&[Column], &[Column]) {
        let partition_columns = self.storage().map_or(0, |storage| storage.partition_columns);
        self.columns.split_at(self.columns.len().saturating_sub(partition_columns))
    }
}

impl From<Field> for Column {
    fn from(field: Field) -> Self {
        Self { field, default: None, existing_default: None }
    }
}
