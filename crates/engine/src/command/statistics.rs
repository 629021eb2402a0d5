//! ANALYZE TABLE. Its figures are for DESCRIBE to show: planning reads its own from the files, which are never stale.

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use firesteel_catalog::{Partition, PartitionValues, Statistics, Table};
use firesteel_common::{DataType, Error, Field, Result, quote_identifier};
use firesteel_plan::Statement;
use firesteel_plan::command::PartitionFilter;
use firesteel_tables::warehouse::layout;
use itertools::Itertools;

use crate::execution::Execution;

/// What DESCRIBE calls each figure on a column.
pub(super) const COLUMN_FIGURES: [&str; 6] =
    ["min", "max", "num_nulls", "distinct_count", "avg_col_len", "max_col_len"];

/// The table property that holds a figure on a column.
pub(super) fn figure_key(column: &str, figure: &str) -> String {
    format!("spark.sql.statistics.colStats.{column}.{figure}")
}

/// The SQL for each of `COLUMN_FIGURES`.
fn figures(field: &Field) -> [String; 6] {
    let column = quote_identifier(&field.name);
    let varies = field.data_type.is_string() || field.data_type == DataType::Binary;
    let extreme = |function| if varies { "NULL".to_owned() } else { format!("{function}({column})") };
    let width = match field.data_type {
        DataType::Decimal(..=18, _) => 8,
        _ => field.data_type.to_arrow().primitive_width().unwrap_or(1),
    };
    let length = |function| if varies { format!("ceil({function}(length({column})))") } else { width.to_string() };
    let (nulls, distinct) = (format!("count_if({column} IS NULL)"), format!("approx_count_distinct({column})"));
    [extreme("min"), extreme("max"), nulls, distinct, length("avg"), length("max")]
}

/// The text of `values` for each group of the table's rows.
async fn aggregate(table: &Table, values: &[String], execution: &Execution) -> Result<Vec<Vec<Option<String>>>> {
    let values = values.iter().map(|value| format!("CAST({value} AS STRING)")).join(", ");
    let text = format!("SELECT {values} FROM {} GROUP BY ALL", table.name);
    let Statement::Query(query) = execution.analyze(&firesteel_syntax::parse(&text, &Default::default())?).await?
    else {
        return Err(Error::internal("SELECT is not a query"));
    };
    let mut rows = Vec::new();
    for batch in execution.collect(query).await? {
        let columns = batch.columns().iter().map(|column| column.as_string_view());
        let row =
            |row| columns.clone().map(|column| column.is_valid(row).then(|| column.value(row).to_owned())).collect();
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows)
}

fn sizes(table: &Table, execution: &Execution) -> Result<HashMap<PartitionValues, u64>> {
    let files = execution.share().blocking(|| execution.warehouse().list(table, &|all| Ok(vec![true; all.len()])))?;
    Ok(files.into_iter().map(|file| (file.partition.to_vec(), file.meta.size)).into_grouping_map().sum())
}

pub(super) async fn of_table(table: &Table, count_rows: bool, columns: &[Field], execution: &Execution) -> Result<()> {
    let bytes = sizes(table, execution)?.values().sum();
    let values: Vec<_> = columns.iter().flat_map(figures).chain(["count(*)".to_owned()]).collect();
    let mut found = if count_rows { aggregate(table, &values, execution).await?.concat() } else { Vec::new() };
    let counted = found.pop().flatten().and_then(|rows| rows.parse().ok());
    let keys = columns.iter().flat_map(|field| COLUMN_FIGURES.map(|figure| figure_key(&field.name, figure)));
    let figures: Vec<_> =
        keys.zip(found.into_iter().map(|figure| figure.unwrap_or_else(|| "NULL".to_owned()))).collect();
    execution.change(|warehouse| {
        warehouse.catalog().alter_table(&table.name, &mut |table| {
            let still_true = table.statistics.filter(|old| old.bytes == bytes).and_then(|old| old.rows);
            table.statistics = Some(Statistics { bytes, rows: counted.or(still_true) });
            table.properties.extend(figures.iter().cloned());
            Ok(())
        })
    })
}

pub(super) async fn of_partitions(
    table: &Table,
    filter: &PartitionFilter,
    count_rows: bool,
    execution: &Execution,
) -> Result<()> {
    let sizes = sizes(table, execution)?;
    let mut counts = HashMap::new();
    if count_rows {
        let values: Vec<_> =
            layout::partition_names(table).into_iter().map(quote_identifier).chain(["count(*)".to_owned()]).collect();
        for mut row in aggregate(table, &values, execution).await? {
            let rows = row.pop().flatten().and_then(|rows| rows.parse().ok());
            counts.extend(rows.map(|rows| (row, rows)));
        }
    }
    let analyzed = |partition: &Partition| {
        let bytes = sizes.get(&partition.values).copied().unwrap_or(0);
        Statistics { bytes, rows: counts.get(&partition.values).copied().or((count_rows && bytes == 0).then_some(0)) }
    };
    execution.change(|warehouse| warehouse.set_partition_statistics(table, filter, &analyzed))
}

pub(super) async fn of_database(name: &str, count_rows: bool, execution: &Execution) -> Result<()> {
    for table in execution.warehouse().catalog().tables(name)?.iter().filter(|table| !table.is_view()) {
        of_table(table, count_rows, &[], execution).await?;
    }
    Ok(())
}
