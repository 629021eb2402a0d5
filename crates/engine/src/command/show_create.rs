//! SHOW CREATE TABLE: the statement that makes the same table or view.

use firesteel_catalog::{Body, COLLATION, Column, Properties, Storage, Table, View};
use firesteel_common::{CATALOG, quote_if_needed, quote_string};
use itertools::Itertools;

use super::details;

pub(super) fn statement(table: &Table) -> String {
    let name = [&table.name.database, &table.name.table].map(|part| quote_if_needed(part)).join(".");
    let clauses = match &table.body {
        Body::View(view) => view_clauses(&name, table, view),
        Body::Files(storage) => table_clauses(&name, table, storage),
    };
    clauses.into_iter().map(|clause| clause + "\n").collect()
}

fn indented(items: impl Iterator<Item = String>) -> String {
    format!("(\n  {})", items.format(",\n  "))
}

fn pairs(keyword: &str, pairs: &Properties) -> Option<String> {
    let items = pairs.iter().map(|(key, value)| format!("{} = {}", quote_string(key), quote_string(value)));
    (!pairs.is_empty()).then(|| format!("{keyword} {}", indented(items)))
}

fn comment(text: Option<&String>) -> Option<String> {
    text.map(|text| format!("COMMENT {}", quote_string(text)))
}

fn names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| quote_if_needed(name)).join(", ")
}

fn definition(column: &Column) -> String {
    let field = &column.field;
    let default = column.default.as_ref().map(|default| format!("DEFAULT {default}"));
    [quote_if_needed(&field.name), field.data_type.sql()]
        .into_iter()
        .chain(default)
        .chain(comment(field.comment.as_ref()))
        .join(" ")
}

fn description(table: &Table) -> impl Iterator<Item = String> {
    let collation = table.properties.get(COLLATION).map(|name| format!("DEFAULT COLLATION {name}"));
    comment(table.comment.as_ref()).into_iter().chain(collation)
}

fn view_clauses(name: &str, table: &Table, view: &View) -> Vec<String> {
    let column = |column: &Column| {
        [quote_if_needed(&column.field.name)].into_iter().chain(comment(column.field.comment.as_ref())).join(" ")
    };
    let mut clauses = vec![format!("CREATE VIEW {name} {}", indented(table.columns.iter().map(column)))];
    clauses.extend(description(table));
    clauses.extend(pairs("TBLPROPERTIES", &details::properties(table)));
    clauses.extend([format!("WITH SCHEMA {}", details::schema_mode(view)), format!("AS {}", view.text)]);
    clauses
}

/// A Hive table is always shown with its SerDe. Spark shows a text one as `USING text`, which makes another table.
fn table_clauses(name: &str, table: &Table, storage: &Storage) -> Vec<String> {
    let (in_files, partitions) = table.split_columns();
    let options = details::without_secrets(&storage.options);
    let classes = storage.format.hive_classes().filter(|_| storage.hive);
    let mut clauses = Vec::new();
    let partitioning = if classes.is_some() {
        let external = if storage.external { "EXTERNAL " } else { "" };
        clauses.push(format!("CREATE {external}TABLE {name} {}", indented(in_files.iter().map(definition))));
        partitions.iter().map(definition).join(", ")
    } else {
        clauses.push(format!("CREATE TABLE {CATALOG}.{name} {}", indented(table.columns.iter().map(definition))));
        clauses.push(format!("USING {}", details::provider(table, storage)));
        clauses.extend(pairs("OPTIONS", &options));
        names(partitions.iter().map(|column| &column.field.name))
    };
    clauses.extend((!partitions.is_empty()).then(|| format!("PARTITIONED BY ({partitioning})")));
    if let Some(buckets) = &storage.buckets {
        clauses.push(format!("CLUSTERED BY ({})", names(&buckets.columns)));
        clauses.extend((!buckets.sorted_by.is_empty()).then(|| format!("SORTED BY ({})", names(&buckets.sorted_by))));
        clauses.push(format!("INTO {} BUCKETS", buckets.count));
    }
    if let Some([serde, input, output]) = classes {
        clauses.push(format!("ROW FORMAT SERDE '{serde}'"));
        clauses.extend(pairs("WITH SERDEPROPERTIES", &options));
        clauses.push(format!("STORED AS\n  INPUTFORMAT '{input}'\n  OUTPUTFORMAT '{output}'"));
    }
    clauses.extend(description(table));
    clauses.extend(storage.external.then(|| format!("LOCATION {}", quote_string(&storage.location))));
    clauses.extend(pairs("TBLPROPERTIES", &details::properties(table)));
    clauses
}
