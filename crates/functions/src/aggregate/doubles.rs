//! Numbers, dates, times and intervals as doubles and back, for aggregates that compute on doubles whatever their input.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result};

use super::fold::{build, open};
use crate::{Mode, cast};

/// What lies under a NULL is of no meaning.
pub(super) fn to_doubles(values: &ArrayRef, from: &DataType) -> Result<Vec<f64>> {
    if from.is_numeric() {
        let doubles = cast::cast_array(values, from, &DataType::Double, Mode::Legacy, Zone::UTC)?;
        return Ok(doubles.as_primitive::<Float64Type>().values().to_vec());
    }
    Ok(match values.data_type().primitive_width() {
        Some(4) => open::<i32>(values)?.iter().map(|&value| value.into()).collect(),
        _ => open::<i64>(values)?.iter().map(|&value| value as f64).collect(),
    })
}

/// A decimal is rounded. For every other type, a fraction is cut off.
pub(super) fn from_doubles(values: Float64Array, to: &DataType) -> Result<ArrayRef> {
    match to.to_arrow().primitive_width() {
        _ if to.is_numeric() => {
            cast::cast_array(&(Arc::new(values) as _), &DataType::Double, to, Mode::Legacy, Zone::UTC)
        }
        Some(4) => build(values.iter().map(|value| Ok(value.map(|value| value as i32))), to),
        _ => build(values.iter().map(|value| Ok(value.map(|value| value as i64))), to),
    }
}

/// Spark's order: NaN is the greatest, whatever its sign.
#[inline]
pub(super) fn compare(a: f64, b: f64) -> std::cmp::Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}
