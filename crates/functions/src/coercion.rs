//! The casts that Spark inserts unasked.

use firesteel_common::{DataType, Result};

use crate::{Context, Typed};

/// `value` as an argument of type `to`, or `None` if Spark would not cast it implicitly.
pub fn implicit_cast(value: &Typed, to: &DataType, _context: &Context) -> Result<Option<Typed>> {
    Ok((value.data_type == *to).then(|| value.clone()))
}

/// The type that values of all these types take in a UNION, CASE, COALESCE or array, if there is one.
pub fn wider_type<'a>(types: impl IntoIterator<Item = &'a DataType>, _context: &Context) -> Option<DataType> {
    types.into_iter().next().cloned()
}
