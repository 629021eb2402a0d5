//! Aggregate functions.
//!
//! Each is a [`fold::Fold`], which keeps a small state for a group, or a [`collected::Summary`], which is given all of
//! a group's values at the end. [`udaf`] turns either into DataFusion's accumulators, with DISTINCT,
//! and [`frames`] runs either over a window.

mod bits;
mod collect;
mod collected;
mod count;
mod doubles;
mod extreme;
mod fold;
mod frames;
mod mode;
mod moments;
mod percentile;
mod sketch;
mod sum;
mod udaf;

use std::sync::Arc;

use datafusion::logical_expr::AggregateUDF;

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    let files = [
        bits::functions,
        collect::functions,
        count::functions,
        extreme::functions,
        mode::functions,
        moments::functions,
        percentile::functions,
        sketch::functions,
        sum::functions,
    ];
    files.into_iter().flat_map(|rows| rows()).collect()
}

/// The aggregate that combines results of `function` (without DISTINCT) over parts of a group into the result for the
/// whole group, if there is one. It has the same result type.
pub fn merge_function(function: &AggregateUDF) -> Option<Arc<AggregateUDF>> {
    match function.name() {
        "count" | "sum_of_counts" => Some(count::sum_of_counts()),
        "sum" | "min" | "max" | "bit_and" | "bit_or" | "bit_xor" => Some(Arc::new(function.clone())),
        _ => None,
    }
}
