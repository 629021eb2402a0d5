//! The facts on a table that DESCRIBE EXTENDED and SHOW TABLE EXTENDED list, in Spark's words and order. Tools parse them.

use std::fmt;

use chrono::{DateTime, Utc};
use firesteel_catalog::{
    Body, COLLATION, PROVIDER, Partition, Properties, SchemaMode, Statistics, Storage, Table, View,
};
use firesteel_common::{CATALOG, DataType, Field, Result, SPARK_VERSION, quote_identifier};
use firesteel_tables::warehouse::layout;
use itertools::Itertools;

use super::report::redacted;

pub(super) type Details = Vec<(&'static str, Fact)>;

/// A value that reads one way as text and another as JSON.
pub(super) enum Fact {
    Text(String),
    Number(u32),
    Names(Vec<String>),
    Pairs(Vec<(String, String)>),
    Time(DateTime<Utc>),
    Size(Statistics),
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => write!(f, "{number}"),
            Self::Names(names) => write!(f, "[{}]", names.iter().map(|name| quote_identifier(name)).join(", ")),
            Self::Pairs(pairs) => {
                write!(f, "[{}]", pairs.iter().map(|(key, value)| format!("{key}={value}")).join(", "))
            }
            Self::Time(time) => write!(f, "{}", time.format("%a %b %d %H:%M:%S UTC %Y")),
            Self::Size(Statistics { bytes, rows: None }) => write!(f, "{bytes} bytes"),
            Self::Size(Statistics { bytes, rows: Some(rows) }) => write!(f, "{bytes} bytes, {rows} rows"),
        }
    }
}

fn text(value: impl Into<String>) -> Fact {
    Fact::Text(value.into())
}

fn pairs(properties: Properties) -> Option<Fact> {
    (!properties.is_empty()).then(|| Fact::Pairs(properties.into_iter().collect()))
}

pub(super) fn without_secrets<'a>(properties: impl IntoIterator<Item = (&'a String, &'a String)>) -> Properties {
    properties.into_iter().map(|(key, value)| (key.clone(), redacted(key, value))).collect()
}

/// The properties that a user set.
pub(super) fn properties(table: &Table) -> Properties {
    let is_ours = |key: &str| key == PROVIDER || key == COLLATION || key.starts_with("spark.sql.");
    without_secrets(table.properties.iter().filter(|(key, _)| !is_ours(key)))
}

/// As USING spelt it.
pub(super) fn provider<'a>(table: &'a Table, storage: &Storage) -> &'a str {
    table.properties.get(PROVIDER).map_or(if storage.hive { "hive" } else { storage.format.provider() }, String::as_str)
}

pub(super) fn schema_mode(view: &View) -> &'static str {
    match view.schema_mode {
        SchemaMode::Binding => "BINDING",
        SchemaMode::Compensation => "COMPENSATION",
        SchemaMode::TypeEvolution => "TYPE EVOLUTION",
        SchemaMode::Evolution => "EVOLUTION",
    }
}

pub(super) fn of_table(table: &Table) -> Details {
    let mut details = Details::new();
    details.extend((!table.is_temporary()).then(|| ("Catalog", text(CATALOG))));
    details.extend((!table.name.database.is_empty()).then(|| ("Database", text(&table.name.database))));
    details.extend([
        ("Table", text(&table.name.table)),
        ("Owner", text(&table.owner)),
        ("Created Time", Fact::Time(DateTime::from_timestamp(table.created_at, 0).unwrap_or_default())),
        ("Last Access", text("UNKNOWN")),
        ("Created By", text(format!("Spark {SPARK_VERSION}"))),
    ]);
    let storage = table.storage().filter(|_| !table.is_view());
    details
        .push(("Type", text(storage.map_or("VIEW", |storage| if storage.external { "EXTERNAL" } else { "MANAGED" }))));
    details.extend(storage.map(|storage| ("Provider", text(provider(table, storage)))));
    details.extend(storage.into_iter().flat_map(of_buckets));
    details.extend(table.comment.as_ref().map(|comment| ("Comment", text(comment))));
    details.extend(table.properties.get(COLLATION).map(|collation| ("Collation", text(collation))));
    if let Body::View(view) = &table.body {
        details.extend([
            ("View Text", text(&view.text)),
            ("View Original Text", text(&view.text)),
            ("View Schema Mode", text(schema_mode(view))),
            ("View Catalog and Namespace", text(format!("{CATALOG}.{}", view.database))),
            ("View Query Output Columns", Fact::Names(view.query_columns.clone())),
        ]);
    }
    details.extend(pairs(properties(table)).map(|properties| ("Table Properties", properties)));
    details.extend(table.statistics.map(|statistics| ("Statistics", Fact::Size(statistics))));
    details.extend(storage.into_iter().flat_map(|storage| of_files(storage, &storage.location)));
    let tracks_partitions = storage.is_some_and(|storage| storage.hive || storage.partition_columns > 0);
    details.extend(tracks_partitions.then(|| ("Partition Provider", text("Catalog"))));
    details
}

pub(super) fn of_buckets(storage: &Storage) -> Details {
    storage
        .buckets
        .iter()
        .flat_map(|buckets| {
            [
                ("Num Buckets", Fact::Number(buckets.count)),
                ("Bucket Columns", Fact::Names(buckets.columns.clone())),
                ("Sort Columns", Fact::Names(buckets.sorted_by.clone())),
            ]
        })
        .collect()
}

pub(super) fn of_files(storage: &Storage, location: &str) -> Details {
    let mut details = vec![("Location", text(location))];
    let classes = storage.format.hive_classes().into_iter().flatten().map(text);
    details.extend(["Serde Library", "InputFormat", "OutputFormat"].into_iter().zip(classes));
    details.extend(pairs(without_secrets(&storage.options)).map(|options| ("Storage Properties", options)));
    details
}

pub(super) fn of_partition(table: &Table, partition: &Partition) -> Result<Details> {
    let values = partition.values.iter().map(|value| value.as_deref().unwrap_or(layout::DEFAULT_PARTITION).to_owned());
    let values = layout::partition_names(table).into_iter().map(str::to_owned).zip(values).collect();
    let location = format!("file:{}", layout::partition_path(table, partition)?.display());
    let mut details = vec![("Partition Values", Fact::Pairs(values))];
    details.extend(table.storage().into_iter().flat_map(|storage| of_files(storage, &location)));
    details.extend(partition.statistics.map(|statistics| ("Partition Statistics", Fact::Size(statistics))));
    Ok(details)
}

pub(super) fn partition_columns(table: &Table) -> Option<(&'static str, Fact)> {
    let names: Vec<_> = layout::partition_names(table).into_iter().map(str::to_owned).collect();
    (!names.is_empty()).then_some(("Partition Columns", Fact::Names(names)))
}

pub(super) fn lines(details: &Details) -> String {
    details.iter().map(|(name, fact)| format!("{name}: {fact}\n")).join("")
}

/// The `information` of SHOW TABLE EXTENDED.
pub(super) fn information(table: &Table) -> String {
    let mut details = of_table(table);
    details.extend(partition_columns(table));
    let mut tree = "root\n".to_owned();
    table.columns.iter().for_each(|column| write_field(&column.field, " |", &mut tree));
    details.push(("Schema", text(tree)));
    lines(&details)
}

fn write_field(field: &Field, margin: &str, tree: &mut String) {
    write_branch(&field.name, &field.data_type, &format!(" (nullable = {})", field.nullable), margin, tree);
}

fn write_branch(name: &str, data_type: &DataType, note: &str, margin: &str, tree: &mut String) {
    let type_name = match data_type {
        DataType::Byte => "byte",
        DataType::Short => "short",
        DataType::Int => "integer",
        DataType::Long => "long",
        DataType::Char(_) | DataType::Varchar(_) => "string",
        DataType::Array(_) => "array",
        DataType::Map(..) => "map",
        DataType::Struct(_) => "struct",
        other => &other.to_string(),
    };
    *tree += &format!("{margin}-- {name}: {type_name}{note}\n");
    let margin = &format!("{margin}    |");
    match data_type {
        DataType::Array(element) => write_branch("element", element, " (containsNull = true)", margin, tree),
        DataType::Map(key, value) => {
            write_branch("key", key, "", margin, tree);
            write_branch("value", value, " (valueContainsNull = true)", margin, tree);
        }
        DataType::Struct(fields) => fields.iter().for_each(|field| write_field(field, margin, tree)),
        _ => {}
    }
}
