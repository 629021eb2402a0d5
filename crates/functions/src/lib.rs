//! Spark's casts, operators and functions over Arrow arrays.
//!
//! A function is one [`Function`] row in its family's file. The row *resolves* a [`Call`] to a [`Typed`] expression,
//! which is native DataFusion where that agrees with Spark, and otherwise runs the row's *kernel* over [`Inputs`].

mod call;
pub mod cast;
pub mod coercion;
mod context;
pub mod decimal;
pub mod kernel;
mod modifiers;
mod registry;
mod session;
mod typed;

pub use call::{Call, Lambda, Modifiers, Over};
pub use context::{Context, Mode};
use datafusion::error::DataFusionError;
pub use kernel::Inputs;
pub use modifiers::Modifier;
pub use registry::{Fails, Function, Kind, all_functions, lookup};
pub use typed::Typed;

/// Each family lists the rows of its files.
const FAMILIES: &[fn() -> Vec<Function>] = &[
    aggregate::functions,
    cast::functions,
    collection::functions,
    datetime::functions,
    document::functions,
    math::functions,
    operator::functions,
    session::functions,
    string::functions,
    window::functions,
];

pub mod aggregate;
pub mod collection;
pub mod datetime;
pub mod document;
pub mod math;
pub mod operator;
pub mod string;
pub mod window;

/// Carries one of our errors through DataFusion. On the other side, `?` finds it again.
pub fn external(error: firesteel_common::Error) -> DataFusionError {
    DataFusionError::External(error.boxed())
}
