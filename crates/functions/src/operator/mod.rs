//! Arithmetic, comparison, logic and conditionals.

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}
