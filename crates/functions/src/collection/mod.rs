//! Arrays, maps and structs, the functions that take lambdas, and generators.

mod construct;
mod edit;
mod extract;
mod generator;
mod higher_order;
pub(crate) mod keys;
mod lambda;
pub(crate) mod lists;
mod map;
mod operands;
mod search;
mod sequence;
mod set;
mod sort;

pub(crate) use construct::struct_of;
pub use edit::{concat, reverse};
pub use extract::{field, field_at, subscript};

use crate::Function;

pub(crate) fn functions() -> Vec<Function> {
    let files = [
        construct::functions,
        edit::functions,
        extract::functions,
        generator::functions,
        higher_order::functions,
        map::functions,
        search::functions,
        sequence::functions,
        set::functions,
        sort::functions,
    ];
    files.into_iter().flat_map(|rows| rows()).collect()
}
