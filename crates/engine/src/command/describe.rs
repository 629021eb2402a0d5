//! DESCRIBE of a database, a table, a column and a query.

use firesteel_catalog::{COLLATION, Database, PartitionValues, Table};
use firesteel_common::{CATALOG, DataType, Field, Result, error};
use firesteel_tables::warehouse::layout;
use itertools::Itertools;
use serde_json::{Value, json};

use super::details::{self, Details, Fact};
use super::report::report;
use super::statistics::{COLUMN_FIGURES, figure_key};
use crate::execution::Execution;
use crate::result::Output;

type Row = [Option<String>; 3];

const COLUMNS: [&str; 3] = ["col_name", "data_type", "comment"];

fn row(cells: [&str; 3]) -> Row {
    cells.map(|cell| Some(cell.to_owned()))
}

fn field_row(field: &Field) -> Row {
    [Some(field.name.clone()), Some(field.data_type.to_string()), field.comment.clone()]
}

fn section(title: &str, details: impl IntoIterator<Item = (&'static str, Fact)>) -> impl Iterator<Item = Row> {
    let facts = details.into_iter().map(|(name, fact)| row([name, &fact.to_string(), ""]));
    [row([""; 3]), row([title, "", ""])].into_iter().chain(facts)
}

fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Output> {
    report(["info_name", "info_value"], facts.into_iter().map(|(name, value)| [name.to_owned(), value.to_owned()]))
}

pub(super) fn database(database: &Database, extended: bool) -> Result<Output> {
    let pairs =
        details::without_secrets(&database.properties).iter().map(|(key, value)| format!("({key},{value})")).join(", ");
    let properties = if pairs.is_empty() { pairs } else { format!("({pairs})") };
    let always = [
        ("Catalog Name", CATALOG),
        ("Namespace Name", &database.name),
        ("Comment", &database.comment),
        ("Location", &database.location),
        ("Owner", &database.owner),
    ];
    facts(always.into_iter().chain(extended.then_some(("Properties", properties.as_str()))))
}

pub(super) fn fields(fields: &[Field]) -> Result<Output> {
    report(COLUMNS, fields.iter().map(field_row))
}

pub(super) fn partition_details(table: &Table, values: &PartitionValues, execution: &Execution) -> Result<Details> {
    let partitions = execution.warehouse().catalog().partitions(&table.name)?;
    let partition = partitions.iter().find(|partition| partition.values == *values).ok_or_else(|| {
        let name = layout::partition_folder(&layout::partition_names(table), values);
        error!("PARTITIONS_NOT_FOUND", "{} has no partition {name}. SHOW PARTITIONS lists them.", table.name)
    })?;
    details::of_partition(table, partition)
}

pub(super) fn table(table: &Table, partition: Option<Details>, extended: bool) -> Result<Output> {
    let mut rows: Vec<_> = table.columns.iter().map(|column| field_row(&column.field)).collect();
    if table.is_temporary() {
        return report(COLUMNS, rows);
    }
    let partition_columns = table.split_columns().1;
    if !partition_columns.is_empty() {
        rows.extend([row(["# Partition Information", "", ""]), row(["# col_name", "data_type", "comment"])]);
        rows.extend(partition_columns.iter().map(|column| field_row(&column.field)));
    }
    match partition.zip(table.storage()) {
        _ if !extended => {}
        None => rows.extend(section("# Detailed Table Information", details::of_table(table))),
        Some((partition, storage)) => {
            let names = [("Database", &table.name.database), ("Table", &table.name.table)];
            let names = names.map(|(what, name)| (what, Fact::Text(name.clone())));
            rows.extend(section("# Detailed Partition Information", names.into_iter().chain(partition)));
            let files = details::of_buckets(storage).into_iter().chain(details::of_files(storage, &storage.location));
            rows.extend(section("# Storage Information", files));
        }
    }
    let defaults = table.columns.iter().filter_map(|column| Some((&column.field, column.default.as_deref()?)));
    let defaults: Vec<_> =
        defaults.map(|(field, default)| row([&field.name, &field.data_type.to_string(), default])).collect();
    if !defaults.is_empty() {
        rows.extend(section("# Column Default Values", []).chain(defaults));
    }
    report(COLUMNS, rows)
}

pub(super) fn column(table: &Table, position: usize, written: &str, extended: bool) -> Result<Output> {
    let column = &table.columns[position].field;
    let data_type = column.data_type.to_string();
    let mut rows = vec![
        ("col_name", written),
        ("data_type", &data_type),
        ("comment", column.comment.as_deref().unwrap_or("NULL")),
    ];
    if extended {
        // A write clears the table's statistics, and these are as old as those.
        let figure = |name| table.statistics.and(table.properties.get(&figure_key(&column.name, name)));
        rows.extend(COLUMN_FIGURES.map(|name| (name, figure(name).map_or("NULL", String::as_str))));
        rows.push(("histogram", "NULL"));
        rows.extend(table.columns[position].default.as_deref().map(|default| ("default", default)));
    }
    facts(rows)
}

pub(super) fn json(table: &Table, partition: Option<Details>) -> Result<Output> {
    let columns = table.columns.iter().map(|column| {
        let mut object = field_json(&column.field);
        column.default.iter().for_each(|default| object["default"] = json!(default));
        object
    });
    let mut object = json!({
        "table_name": table.name.table,
        "catalog_name": CATALOG,
        "namespace": [table.name.database],
        "schema_name": table.name.database,
        "columns": columns.collect::<Vec<_>>(),
        "collation": table.properties.get(COLLATION).map_or("UTF8_BINARY", String::as_str),
    });
    for (name, fact) in details::of_table(table)
        .into_iter()
        .chain(details::partition_columns(table))
        .chain(partition.into_iter().flatten())
    {
        let key = match name {
            "Catalog" | "Database" | "Table" => continue,
            name => name.replace("Format", " Format").replace(' ', "_").to_lowercase(),
        };
        object[key] = match fact {
            Fact::Text(text) => json!(text),
            Fact::Number(number) => json!(number),
            Fact::Names(names) => json!(names),
            Fact::Pairs(pairs) => pairs.into_iter().collect(),
            Fact::Time(time) => json!(time.format("%Y-%m-%dT%H:%M:%SZ").to_string()),
            Fact::Size(statistics) => json!({"size_in_bytes": statistics.bytes, "num_rows": statistics.rows}),
        };
    }
    Output::text("json_metadata", object.to_string())
}

fn field_json(field: &Field) -> Value {
    let mut object = json!({"name": field.name, "type": type_json(&field.data_type), "nullable": field.nullable});
    field.comment.iter().for_each(|comment| object["comment"] = json!(comment));
    object
}

fn type_json(data_type: &DataType) -> Value {
    match data_type {
        DataType::String | DataType::Char(_) | DataType::Varchar(_) => {
            json!({"name": "string", "collation": "UTF8_BINARY"})
        }
        DataType::CollatedString(collation) => json!({"name": "string", "collation": collation}),
        DataType::Decimal(precision, scale) => json!({"name": "decimal", "precision": precision, "scale": scale}),
        DataType::Timestamp => json!({"name": "timestamp_ltz"}),
        DataType::YearMonthInterval(first, last) | DataType::DayTimeInterval(first, last) => {
            json!({"name": "interval", "start_unit": first, "end_unit": last})
        }
        DataType::Array(element) => {
            json!({"name": "array", "element_type": type_json(element), "element_nullable": true})
        }
        DataType::Map(key, value) => {
            json!({"name": "map", "key_type": type_json(key), "value_type": type_json(value), "value_nullable": true})
        }
        DataType::Struct(fields) => {
            json!({"name": "struct", "fields": fields.iter().map(field_json).collect::<Vec<_>>()})
        }
        other => json!({"name": other.to_string()}),
    }
}
