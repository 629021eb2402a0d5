//! Tests whether a probe row and a build row whose hashes agree have the same key.

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, MAX_INLINE_VIEW_LEN, StringViewArray, make_comparator};
use arrow::compute::SortOptions;
use datafusion::common::Result;

/// NULL equals NULL here: the codes rule out the NULLs that match nothing.
pub enum KeyEquality {
    Strings(Box<[StringViewArray; 2]>),
    Other(DynComparator),
}

impl KeyEquality {
    pub fn new(probe: &ArrayRef, build: &ArrayRef) -> Result<Self> {
        Ok(match probe.as_string_view_opt().zip(build.as_string_view_opt()) {
            Some((probe, build)) => Self::Strings(Box::new([probe.clone(), build.clone()])),
            None => Self::Other(make_comparator(probe, build, SortOptions::default())?),
        })
    }

    #[inline]
    pub fn holds(&self, probe_row: usize, build_row: usize) -> bool {
        match self {
            Self::Strings(arrays) => {
                let [probe, build] = &**arrays;
                let (probe_is_null, build_is_null) = (probe.is_null(probe_row), build.is_null(build_row));
                let view = probe.views()[probe_row];
                if probe_is_null || build_is_null {
                    probe_is_null == build_is_null
                } else if view as u32 <= MAX_INLINE_VIEW_LEN {
                    view == build.views()[build_row]
                } else {
                    probe.value(probe_row) == build.value(build_row)
                }
            }
            Self::Other(compare) => compare(probe_row, build_row).is_eq(),
        }
    }
}
