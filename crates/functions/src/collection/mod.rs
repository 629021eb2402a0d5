//! Arrays, maps and structs, with their lambdas and generators.

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}
