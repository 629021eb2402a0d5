//! What a file's footer says about each of its blocks. Scans skip blocks by it, and estimate sizes from it.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Accumulator;

pub struct Summary {
    /// The number of rows in each block.
    pub rows: UInt64Array,
    /// One for each column that was asked for.
    pub columns: Vec<Bounds>,
}

/// One entry for each block, in the type of the table's column. NULL or `None` means unknown.
#[derive(Clone, Default)]
pub struct Bounds {
    pub min: Option<ArrayRef>,
    /// Never given for floats: writers leave out NaN, which is greater than every number.
    pub max: Option<ArrayRef>,
    pub nulls: Option<UInt64Array>,
}

/// The least or the greatest value in `arrays`, by the accumulator that `new` makes. `None` if there is none.
pub fn extreme<'a, A: Accumulator>(
    arrays: impl IntoIterator<Item = &'a ArrayRef>,
    new: fn(&Arrow) -> datafusion::error::Result<A>,
) -> Option<ScalarValue> {
    let mut arrays = arrays.into_iter().peekable();
    let mut accumulator = new(arrays.peek()?.data_type()).ok()?;
    arrays.try_for_each(|array| accumulator.update_batch(&[Arc::clone(array)])).ok()?;
    accumulator.evaluate().ok().filter(|value| !value.is_null())
}
