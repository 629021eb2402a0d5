//! Strings, binaries, patterns and digests.

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    Vec::new()
}
