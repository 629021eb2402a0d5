//! Estimates for the optimizer, from footers: rows, bytes, bounds, NULLs and distinct values.

use std::sync::Arc;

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
use crate::format::{Bounds, FileFormat, InputFile, Summary, extreme};

/// Of more files than this, an even sample is read and the rest are taken to be like it.
const SAMPLED_FILES: usize = 64;
/// Values that a block holds this many times on average are taken to be all that there are.
const REPEATS_WHEN_COMPLETE: u64 = 4;

/// Statistics of all the table's columns. Only partition columns and `columns` have any.
pub fn of_table(
    table: &FileTable,
    files: &[(ObjectMeta, usize)],
    partitions: &RecordBatch,
    columns: &[usize],
) -> Result<Statistics> {
    let fields = table.data_fields();
    let columns = &columns[..columns.partition_point(|&column| column < fields.len())];
    let bytes = files.iter().map(|(meta, _)| meta.size as usize).sum();
    let mut statistics = Statistics::new_unknown(&table.schema).with_total_byte_size(Precision::Inexact(bytes));
    match Sample::read(table, files, &fields, columns)? {
        None => statistics.num_rows = Precision::Inexact(bytes.div_ceil(text_width(&fields))),
        Some(sample) => {
            statistics.num_rows = sample.extrapolate(sample.rows());
            for (index, &column) in columns.iter().enumerate() {
                statistics.column_statistics[column] = sample.column(index, &fields[column]);
            }
        }
    }
    let rows = UInt64Array::from_iter_values(files.iter().map(|(_, row)| *row as u64).dedup());
    for (index, values) in partitions.columns().iter().enumerate() {
        statistics.column_statistics[fields.len() + index] = of_partition_column(&take(values, &rows, None)?)?;
    }
    Ok(statistics)
}

struct Sample {
    format: Arc<dyn FileFormat>,
    first_file: Option<InputFile>,
    summaries: Vec<Summary>,
    /// How many times larger the table is, unless the sample is all of it.
    scale: Option<f64>,
}

impl Sample {
    /// `None` for a format without footers.
    fn read(
        table: &FileTable,
        files: &[(ObjectMeta, usize)],
        fields: &[Field],
        columns: &[usize],
    ) -> Result<Option<Self>> {
        let format = table.format()?;
        let chosen =
            files.iter().step_by(files.len().div_ceil(SAMPLED_FILES).max(1)).map(|(meta, _)| meta).collect_vec();
        let open = |meta: &&ObjectMeta| InputFile::new(&table.warehouse, (*meta).clone());
        let summaries = chosen.iter().map(open).map(|file| file.reading(|| format.summarize(&file, fields, columns)));
        let Some(summaries) = summaries.collect::<Result<_>>()? else { return Ok(None) };
        let all_bytes: f64 = files.iter().map(|(meta, _)| meta.size as f64).sum();
        let scale =
            (chosen.len() < files.len()).then(|| all_bytes / chosen.iter().map(|meta| meta.size as f64).sum::<f64>());
        Ok(Some(Self { format, first_file: chosen.first().map(open), summaries, scale }))
    }

    fn rows(&self) -> u64 {
        self.summaries.iter().filter_map(|summary| sum(&summary.rows)).sum()
    }

    fn extrapolate(&self, counted: u64) -> Precision<usize> {
        self.scale
            .map_or(Precision::Exact(counted as usize), |scale| Precision::Inexact((counted as f64 * scale) as usize))
    }

    fn column(&self, index: usize, field: &Field) -> ColumnStatistics {
        let bounds = self.summaries.iter().map(|summary| &summary.columns[index]).collect_vec();
        ColumnStatistics {
            min_value: estimate(extreme(bounds.iter().filter_map(|it| it.min.as_ref()), MinAccumulator::try_new)),
            max_value: estimate(extreme(bounds.iter().filter_map(|it| it.max.as_ref()), MaxAccumulator::try_new)),
            null_count: null_count(&bounds).map_or(Precision::Absent, |nulls| self.extrapolate(nulls)),
            distinct_count: self.distinct(field, &bounds).map_or(Precision::Absent, Precision::Inexact),
            ..ColumnStatistics::new_unknown()
        }
    }

    /// The first block's count, if it is likely to have met all the values. For integers, the range says more.
    fn distinct(&self, field: &Field, bounds: &[&Bounds]) -> Option<usize> {
        let first_rows = self.summaries.first()?.rows.iter().next()??;
        let is_everything = self.scale.is_none() && first_rows == self.rows();
        let wanted = field.data_type.is_string() || matches!(field.data_type, DataType::Decimal(..));
        if !wanted {
            return None;
        }
        let file = self.first_file.as_ref()?;
        let count = file.reading(|| Ok(self.format.count_distinct(file, field))).ok()??;
        if is_everything {
            return Some(count);
        }
        let first_max = ScalarValue::try_from_array(bounds.first()?.max.as_ref()?, 0).ok()?;
        let last_mins = bounds.last()?.min.as_ref()?;
        let last_min = ScalarValue::try_from_array(last_mins, last_mins.len().checked_sub(1)?).ok()?;
        let is_in_order = first_max <= last_min;
        (count as u64 * REPEATS_WHEN_COMPLETE <= first_rows && !is_in_order).then_some(count)
    }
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
