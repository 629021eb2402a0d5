//! Dates, timestamps and intervals.

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}
