//! JSON, CSV, XML and VARIANT values.

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}
