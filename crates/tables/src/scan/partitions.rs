//! The values of partitions as typed columns, and which of them a query's filters leave.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StringViewArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use datafusion::logical_expr::Expr;
use firesteel_catalog::{PartitionValues, Table};
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Field, Result, Settings, error};
use firesteel_functions::Mode;
use firesteel_functions::cast::cast_array;
use itertools::Itertools;

use super::filter::passing;

/// A row for each of `partitions`.
pub fn parse(table: &Table, partitions: &[&PartitionValues], settings: &Settings) -> Result<RecordBatch> {
    let fields = table.split_columns().1.iter().map(|column| &column.field);
    let column = |(index, field): (usize, &Field)| {
        let texts = texts(partitions, index);
        if field.data_type.is_string() {
            return Ok(texts);
        }
        cast_array(&texts, &DataType::String, &field.data_type, Mode::Ansi, settings.get(&sql::TIME_ZONE)).map_err(
            |cause| {
                error!(
                    "INVALID_PARTITION_VALUE",
                    "A partition of {} has a value that does not fit `{}`. Drop that partition. {}",
                    table.name,
                    field.name,
                    cause.message()
                )
            },
        )
    };
    let columns = fields.clone().enumerate().map(column).try_collect()?;
    let schema = Schema::new(fields.map(Field::to_arrow).collect_vec());
    let rows = RecordBatchOptions::new().with_row_count(Some(partitions.len()));
    Ok(RecordBatch::try_new_with_options(Arc::new(schema), columns, &rows)?)
}

/// The text of one partition column.
pub fn texts(partitions: &[&PartitionValues], column: usize) -> ArrayRef {
    Arc::new(partitions.iter().map(|values| values.get(column)?.as_deref()).collect::<StringViewArray>())
}

/// For each row of `partitions`, whether it passes `filters`. A filter sees only the rows that passed those before it.
pub fn matching(partitions: &RecordBatch, filters: &[Expr]) -> Result<Vec<bool>> {
    let mut wanted = vec![true; partitions.num_rows()];
    let mut left = partitions.clone();
    for filter in super::physical(filters, partitions.schema_ref())? {
        if left.num_rows() == 0 {
            break;
        }
        let passed = passing(&filter, &left)?;
        wanted.iter_mut().filter(|wanted| **wanted).zip(&passed).for_each(|(wanted, passed)| *wanted = passed);
        left = filter_record_batch(&left, &BooleanArray::new(passed, None))?;
    }
    Ok(wanted)
}
