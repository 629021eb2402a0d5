//! What a file's footer says about each of its blocks. Scans skip blocks by it, and estimate sizes from it.

use arrow::array::{ArrayRef, UInt64Array};

pub struct Summary {
    /// The number of rows in each block.
    pub rows: UInt64Array,
    /// One for each column that was asked for.
    pub columns: Vec<Bounds>,
}

/// One entry for each block, in the type of the table's column. NULL or `None` means unknown.
#[derive(Default)]
pub struct Bounds {
    pub min: Option<ArrayRef>,
    /// Never given for floats: writers leave out NaN, which is greater than every number.
    pub max: Option<ArrayRef>,
    pub nulls: Option<UInt64Array>,
}
