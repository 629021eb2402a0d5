//! SHOW: lists of databases, tables, partitions and properties.

use std::sync::Arc;

use arrow::array::BooleanArray;
use firesteel_catalog::Table;
use firesteel_common::{CATALOG, DataType, Field, Result, quote_if_needed};
use firesteel_plan::command::{PartitionFilter, Show};
use firesteel_tables::warehouse::{layout, selects};
use itertools::Itertools;

use super::report::{matcher, report, strings};
use super::{database, describe, details, function, setting, show_create};
use crate::execution::Execution;
use crate::result::Output;

pub(super) fn run(show: Show, execution: &Execution) -> Result<Output> {
    let session = &execution.session;
    match show {
        Show::Settings => setting::those_set(&execution.settings()?),
        Show::AllSettings => setting::all(&execution.settings()?),
        Show::Setting(key) => setting::one(key, &execution.settings()?),
        Show::Catalogs { pattern } => names("catalog", [CATALOG.to_owned()], pattern),
        Show::CurrentDatabase => {
            report(["catalog", "namespace"], [[CATALOG.to_owned(), quote_if_needed(&session.database())]])
        }
        Show::Databases { pattern } => {
            names("namespace", session.databases()?.into_iter().map(|found| found.name), pattern)
        }
        Show::Database { name, extended } => describe::database(&database::find(&name, execution)?, extended),
        Show::Tables { database, pattern, only_views } => {
            let mut tables = tables(&database, pattern.as_deref(), execution)?;
            tables.retain(|table| table.is_view() || !only_views);
            table_list(&tables, if only_views { "viewName" } else { "tableName" }, None)
        }
        Show::TableDetails { database, pattern } => {
            let tables = tables(&database, Some(&pattern), execution)?;
            table_list(&tables, "tableName", Some(tables.iter().map(|table| details::information(table)).collect()))
        }
        Show::PartitionDetails { table, partition } => {
            let information = details::lines(&describe::partition_details(&table, &partition, execution)?);
            table_list(&[table], "tableName", Some(vec![information]))
        }
        Show::Properties { table, key } => properties(&table, key),
        Show::Columns(table) => names("col_name", table.fields().into_iter().map(|field| field.name), None),
        Show::Partitions { table, filter } => partitions(&table, &filter, execution),
        Show::CreateTable(table) => Output::text("createtab_stmt", show_create::statement(&table)),
        Show::Table { table, partition, extended, json } => {
            let partition =
                partition.map(|values| describe::partition_details(&table, &values, execution)).transpose()?;
            if json { describe::json(&table, partition) } else { describe::table(&table, partition, extended) }
        }
        Show::Column { table, position, written, extended } => describe::column(&table, position, &written, extended),
        Show::Query(fields) => describe::fields(&fields),
        Show::Functions { database, pattern, user, system } => {
            function::list(&database, pattern.as_deref(), user, system, execution)
        }
        Show::BuiltInFunction(name) => function::describe_built_in(&name),
        Show::Function { function, extended } => function::describe(&function, extended),
    }
}

fn names(column: &str, names: impl IntoIterator<Item = String>, pattern: Option<String>) -> Result<Output> {
    let matches = matcher(pattern.as_deref());
    report([column], names.into_iter().filter(|name| matches(name)).map(|name| [name]))
}

/// As in Spark, the session's temporary views are listed with every database.
fn tables(database: &str, pattern: Option<&str>, execution: &Execution) -> Result<Vec<Arc<Table>>> {
    let matches = matcher(pattern);
    let all = execution.session.tables(database)?.into_iter().chain(execution.session.temporary_views());
    Ok(all.filter(|table| matches(&table.name.table)).collect())
}

fn table_list(tables: &[Arc<Table>], name_column: &str, information: Option<Vec<String>>) -> Result<Output> {
    let text = |name| Field::new(name, DataType::String);
    let mut columns = vec![text("namespace"), text(name_column), Field::new("isTemporary", DataType::Boolean)];
    let mut arrays = vec![
        strings(tables.iter().map(|table| Some(&table.name.database))),
        strings(tables.iter().map(|table| Some(&table.name.table))),
        Arc::new(tables.iter().map(|table| Some(table.is_temporary())).collect::<BooleanArray>()),
    ];
    if let Some(information) = information {
        columns.push(text("information"));
        arrays.push(strings(information.into_iter().map(Some)));
    }
    Output::rows(columns, arrays)
}

fn properties(table: &Table, key: Option<String>) -> Result<Output> {
    let mut properties = details::properties(table);
    if let Some(key) = key {
        let missing = || format!("Table {} does not have property: {key}", table.name.dotted());
        let value = properties.remove(&key).unwrap_or_else(missing);
        properties = [(key, value)].into();
    }
    report(["key", "value"], properties.into_iter().map(|(key, value)| [key, value]))
}

fn partitions(table: &Table, filter: &PartitionFilter, execution: &Execution) -> Result<Output> {
    let columns = layout::partition_names(table);
    let all = execution.warehouse().catalog().partitions(&table.name)?;
    let selected = all.iter().filter(|partition| selects(filter, &partition.values));
    names("partition", selected.map(|partition| layout::partition_folder(&columns, &partition.values)).sorted(), None)
}
