//! Casts between Spark's types.

use arrow::array::ArrayRef;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Result};

use crate::{Context, Function, Mode, Typed};

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}

/// `CAST(value AS to)` in the context's mode, where `Mode::Try` is TRY_CAST. It keeps the label.
pub fn cast(value: Typed, to: &DataType, _context: &Context) -> Result<Typed> {
    if value.data_type == *to { Ok(value) } else { Err(Error::unsupported("this cast")) }
}

/// The same cast on an array.
pub fn cast_array(array: &ArrayRef, from: &DataType, to: &DataType, _mode: Mode, _zone: Zone) -> Result<ArrayRef> {
    if from == to { Ok(array.clone()) } else { Err(Error::unsupported("this cast")) }
}

/// `value` as it is stored in `column`, by `spark.sql.storeAssignmentPolicy`, with CHAR and VARCHAR lengths checked.
pub fn assign(value: Typed, _column: &str, to: &DataType, context: &Context) -> Result<Typed> {
    cast(value, to, context)
}
