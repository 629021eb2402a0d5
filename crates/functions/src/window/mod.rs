//! Functions that only work over a window.

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}
