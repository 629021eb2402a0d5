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
#[cfg(test)]
mod reference;
mod registry;
mod session;
mod typed;
mod unbuilt;

pub use call::{Call, Lambda, Modifiers, Over};
pub use context::{Context, Mode};
use datafusion::error::DataFusionError;
pub use kernel::Inputs;
pub use modifiers::Modifier;
pub use registry::{Fails, Function, Kind, all_functions, lookup};
pub use typed::Typed;
pub use unbuilt::unbuilt;

/// The title of a family in the reference, and what lists the rows of its files.
type Family = (&'static str, fn() -> Vec<Function>);

const FAMILIES: &[Family] = &[
    ("Aggregates", aggregate::functions),
    ("Casts", cast::functions),
    ("Arrays, maps, structs and generators", collection::functions),
    ("Dates, times and intervals", datetime::functions),
    ("JSON, CSV, XML and VARIANT", document::functions),
    ("Mathematics", math::functions),
    ("Operators and conditionals", operator::functions),
    ("The session", session::functions),
    ("Strings and binary values", string::functions),
    ("Window functions", window::functions),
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
