//! Aggregates that estimate from a summary of bounded size, and the functions that read such summaries.

mod count_min;
mod distinct;
mod histogram;
mod hll;
mod java_random;
mod kll;
mod percentile;
mod stored;
mod theta;
mod top_k;

use crate::Function;

pub(super) fn functions() -> Vec<Function> {
    let files = [
        count_min::functions,
        distinct::functions,
        histogram::functions,
        hll::functions,
        kll::functions,
        percentile::functions,
        theta::functions,
        top_k::functions,
    ];
    files.into_iter().flat_map(|rows| rows()).collect()
}
