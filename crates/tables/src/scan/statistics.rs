//! Estimates for the optimizer, from footers: rows, bytes, bounds and NULLs.

use arrow::array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::{sum, take};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use firesteel_common::{DataType, Field, Result};
use itertools::Itertools;
use object_store::ObjectMeta;

use super::FileTable;
use super::pin::Pinned;
use crate::format::{Bounds, InputFile, Summary, extreme};

/// Of more files than this, an even sample is read and the rest are taken to be like it.
const SAMPLED_FILES: usize = 64;

/// Statistics of all the table's columns. Only partition columns and `columns` have any.
pub fn of_table(
    table: &FileTable,
    files: &[(ObjectMeta, usize)],
    partitions: &RecordBatch,
    columns: &[usize],
) -> Result<Statistics> {
    let (format, fields) = (table.format()?, table.data_fields());
    let columns = &columns[..columns.partition_point(|&column| column < fields.len())];
    let sample = files.iter().step_by(files.len().div_ceil(SAMPLED_FILES).max(1)).map(|(meta, _)| meta).collect_vec();
    let summarize = |meta: &&ObjectMeta| {
        let file = InputFile::new(&table.warehouse, (*meta).clone());
        format.summarize(&file, &fields, columns).map_err(|error| file.blame(error))
    };
    let bytes: u64 = files.iter().map(|(meta, _)| meta.size).sum();
    let mut statistics = Statistics::new_unknown(&table.schema);
    statistics.total_byte_size = Precision::Inexact(bytes as usize);
    match sample.iter().map(summarize).collect::<Result<Option<Vec<Summary>>>>()? {
        None => statistics.num_rows = Precision::Inexact((bytes as usize).div_ceil(text_width(&fields))),
        Some(summaries) => {
            let sampled_bytes: u64 = sample.iter().map(|meta| meta.size).sum();
            let whole = |counted: u64| match sample.len() == files.len() {
                true => Precision::Exact(counted as usize),
                false => Precision::Inexact((counted as f64 * bytes as f64 / sampled_bytes as f64) as usize),
            };
            statistics.num_rows = whole(summaries.iter().filter_map(|summary| sum(&summary.rows)).sum());
            for (index, &column) in columns.iter().enumerate() {
                let bounds = summaries.iter().map(|summary| &summary.columns[index]).collect_vec();
                let nulls = null_count(&bounds).map_or(Precision::Absent, whole);
                statistics.column_statistics[column] = ColumnStatistics {
                    min_value: estimate(extreme(
                        bounds.iter().filter_map(|bounds| bounds.min.as_ref()),
                        MinAccumulator::try_new,
                    )),
                    max_value: estimate(extreme(
                        bounds.iter().filter_map(|bounds| bounds.max.as_ref()),
                        MaxAccumulator::try_new,
                    )),
                    null_count: nulls,
                    ..ColumnStatistics::new_unknown()
                };
            }
        }
    }
    let rows = UInt64Array::from_iter_values(files.iter().map(|(_, row)| *row as u64).dedup());
    for (index, values) in partitions.columns().iter().enumerate() {
        statistics.column_statistics[fields.len() + index] = of_partition_column(&take(values, &rows, None)?)?;
    }
    Ok(statistics)
}

/// Statistics of `columns` in the `wanted` partitions.
pub fn of_scan(pinned: &Pinned, wanted: &[bool], columns: &[usize]) -> Statistics {
    let whole = &pinned.statistics;
    let column_statistics = columns.iter().map(|&column| whole.column_statistics[column].clone()).collect();
    let statistics = Statistics { column_statistics, num_rows: whole.num_rows, total_byte_size: whole.total_byte_size };
    if pinned.files.iter().all(|(_, row)| wanted[*row]) {
        return statistics;
    }
    let bytes = |only_wanted: bool| -> f64 {
        pinned.files.iter().filter(|(_, row)| wanted[*row] || !only_wanted).map(|(meta, _)| meta.size as f64).sum()
    };
    let share = bytes(true) / bytes(false);
    Statistics {
        num_rows: whole.num_rows.with_estimated_selectivity(share).to_inexact(),
        total_byte_size: whole.total_byte_size.with_estimated_selectivity(share),
        ..statistics.to_inexact()
    }
}

fn of_partition_column(values: &ArrayRef) -> Result<ColumnStatistics> {
    let converter = arrow::row::RowConverter::new(vec![arrow::row::SortField::new(values.data_type().clone())])?;
    let distinct = converter.convert_columns(std::slice::from_ref(values))?.iter().unique().count();
    Ok(ColumnStatistics {
        min_value: estimate(extreme([values], MinAccumulator::try_new)),
        max_value: estimate(extreme([values], MaxAccumulator::try_new)),
        distinct_count: Precision::Inexact(distinct),
        ..ColumnStatistics::new_unknown()
    })
}

fn null_count(bounds: &[&Bounds]) -> Option<u64> {
    let of_file = |bounds: &&Bounds| {
        bounds.nulls.as_ref().filter(|nulls| nulls.null_count() == 0).map(|nulls| sum(nulls).unwrap_or_default())
    };
    bounds.iter().map(of_file).sum()
}

/// Never exact, since the optimizer would answer `min` and `max` from it, and a writer may have shortened a bound.
fn estimate(bound: Option<ScalarValue>) -> Precision<ScalarValue> {
    bound.map_or(Precision::Absent, Precision::Inexact)
}

/// A guess at the length of a line of text.
fn text_width(fields: &[Field]) -> usize {
    let width = |field: &Field| match &field.data_type {
        DataType::Timestamp | DataType::TimestampNtz => 24,
        nested if nested.is_nested() => 48,
        string if string.is_string() => 16,
        _ => 8,
    };
    fields.iter().map(width).sum::<usize>().max(1)
}
