//! The bounds and counts that an ORC file keeps for each stripe: making them, and reading them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, StringArray, UInt64Array};
use arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use firesteel_common::{DataType, Field};
use firesteel_functions::cast::text::write_decimal;
use itertools::Itertools;
use orc_rust::proto;
use orc_rust::statistics::TypeStatistics;

use super::Orc;
use super::footer::{Footer, Found};
use crate::format::conform::{conform, convert};
use crate::format::summary::extreme;
use crate::format::{Bounds, InputFile, Summary};

/// The first version of Java's writer with no known fault in its statistics.
pub const SOUND_WRITER_VERSION: u32 = 7;
/// The first one that compares strings as UTF-8 and keeps them for the right columns.
const SOUND_STRINGS_VERSION: u32 = 1;
/// Longer strings are not kept as bounds.
const MAX_BOUND_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Statistics {
    values: u64,
    has_null: bool,
    /// The least and the greatest value, if there are any and they are known.
    range: Option<(ScalarValue, ScalarValue)>,
    trues: Option<u64>,
}

impl Statistics {
    pub fn of_rows(rows: usize) -> Self {
        Self { values: rows as u64, has_null: false, range: None, trues: None }
    }

    /// `values` has no NULL.
    pub fn of_values(values: &ArrayRef, has_null: bool) -> Self {
        let has_range = !matches!(values.data_type(), Arrow::Binary | Arrow::Timestamp(_, Some(_)));
        let bounds = || extreme([values], MinAccumulator::try_new).zip(extreme([values], MaxAccumulator::try_new));
        let range = (has_range && !values.data_type().is_nested()).then(bounds).flatten();
        let trues = values.as_boolean_opt().map(|values| values.true_count() as u64);
        Self { values: values.len() as u64, has_null, range, trues }
    }

    pub fn merge(&mut self, other: &Self) {
        self.range = match (self.range.take(), other.range.clone()) {
            (_, range) if self.values == 0 => range,
            (range, _) if other.values == 0 => range,
            (Some(a), Some(b)) => Some((if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })),
            _ => None,
        };
        self.values += other.values;
        self.has_null |= other.has_null;
        self.trues = other.trues.map(|trues| trues + self.trues.unwrap_or_default());
    }

    pub fn to_proto(&self) -> proto::ColumnStatistics {
        use ScalarValue::*;
        let mut out = proto::ColumnStatistics {
            number_of_values: Some(self.values),
            has_null: Some(self.has_null),
            bucket_statistics: self.trues.map(|trues| proto::BucketStatistics { count: vec![trues] }),
            ..Default::default()
        };
        match self.range.clone() {
            Some((Date32(minimum), Date32(maximum))) => {
                out.date_statistics = Some(proto::DateStatistics { minimum, maximum })
            }
            Some((Utf8View(minimum), Utf8View(maximum))) => {
                let fit = minimum.iter().chain(&maximum).all(|bound| bound.len() <= MAX_BOUND_BYTES);
                out.string_statistics = fit.then(|| proto::StringStatistics { minimum, maximum, ..Default::default() });
            }
            Some((Decimal128(minimum, _, scale), Decimal128(maximum, ..))) => {
                let [minimum, maximum] = [minimum, maximum].map(|bound| bound.map(|bound| decimal_text(bound, scale)));
                out.decimal_statistics = Some(proto::DecimalStatistics { minimum, maximum, sum: None });
            }
            Some((min, max)) => {
                let doubles = double(&min).zip(double(&max));
                let integers = integer(&min).zip(integer(&max));
                out.double_statistics = doubles.map(|(min, max)| proto::DoubleStatistics {
                    minimum: Some(min),
                    maximum: Some(max),
                    sum: None,
                });
                out.int_statistics = integers.map(|(min, max)| proto::IntegerStatistics {
                    minimum: Some(min),
                    maximum: Some(max),
                    sum: None,
                });
            }
            None => {}
        }
        out
    }
}

fn decimal_text(value: i128, scale: i8) -> String {
    let mut text = String::new();
    write_decimal(value, scale.cast_unsigned(), &mut text);
    text
}

fn double(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Float32(value) => value.map(f64::from),
        ScalarValue::Float64(value) => *value,
        _ => None,
    }
    .filter(|value| !value.is_nan())
}

fn integer(value: &ScalarValue) -> Option<i64> {
    use ScalarValue::*;
    match value {
        Int8(value) => value.map(i64::from),
        Int16(value) => value.map(i64::from),
        Int32(value) | IntervalYearMonth(value) => value.map(i64::from),
        Int64(value) | DurationMicrosecond(value) | Time64Nanosecond(value) | TimestampMicrosecond(value, _) => *value,
        _ => None,
    }
}

pub fn summarize(format: &Orc, file: &InputFile, footer: &Footer, fields: &[Field], columns: &[usize]) -> Summary {
    let stripes = footer.metadata.stripe_metadatas();
    let bounds = |&position: &usize| {
        // A column of the wrong type fails the query only if its rows are read.
        let Ok(Some(found)) = footer.find(file, fields, position, format.by_position) else { return Bounds::default() };
        let statistics = stripes.iter().map(|stripe| stripe.column_statistics().get(found.number)).collect_vec();
        let nulls = stripes
            .iter()
            .zip(&statistics)
            .map(|(stripe, it)| stripe.number_of_rows().checked_sub((*it)?.number_of_values()));
        let typed = statistics.iter().map(|statistics| (*statistics)?.type_statistics()).collect_vec();
        let side = |upper| {
            let stored =
                convert(&read_bounds(&typed, &found, footer.writer_version, upper)?, &found.stored.to_arrow()).ok()?;
            conform(&stored, &fields[position].data_type, &footer.calendar(format.zone)).ok()
        };
        Bounds { min: side(false), max: side(true), nulls: Some(nulls.collect()) }
    };
    let rows = UInt64Array::from_iter_values(stripes.iter().map(|stripe| stripe.number_of_rows()));
    Summary { rows, columns: columns.iter().map(bounds).collect() }
}

/// One side of each stripe's bounds, in a type that casts to the column's.
fn read_bounds(stripes: &[Option<&TypeStatistics>], column: &Found, version: u32, upper: bool) -> Option<ArrayRef> {
    let integer = |statistics: &Option<&TypeStatistics>| match (*statistics)? {
        TypeStatistics::Integer { min, max, .. } => Some(if upper { *max } else { *min }),
        TypeStatistics::Date { min, max } => Some(i64::from(if upper { *max } else { *min })),
        _ => None,
    };
    let double = |statistics: &Option<&TypeStatistics>| match (*statistics)? {
        TypeStatistics::Double { min, .. } => Some(*min).filter(|min| !min.is_nan()),
        _ => None,
    };
    let text = |statistics: &Option<&TypeStatistics>| match (*statistics)? {
        TypeStatistics::String { lower_bound: min, upper_bound: max, .. }
        | TypeStatistics::Decimal { min, max, .. } => {
            // The library gives an absent bound as an empty one.
            Some(if upper { max } else { min }).filter(|bound| !bound.is_empty()).cloned()
        }
        _ => None,
    };
    let texts = || Arc::new(stripes.iter().map(text).collect::<StringArray>());
    Some(match &column.stored {
        DataType::Byte | DataType::Short | DataType::Int | DataType::Long | DataType::Date | DataType::TimestampNtz => {
            Arc::new(stripes.iter().map(integer).collect::<Int64Array>())
        }
        DataType::Float | DataType::Double if !upper => Arc::new(stripes.iter().map(double).collect::<Float64Array>()),
        DataType::String if version >= SOUND_STRINGS_VERSION => texts(),
        DataType::Decimal(..) if version >= SOUND_WRITER_VERSION => texts(),
        _ => return None,
    })
}
