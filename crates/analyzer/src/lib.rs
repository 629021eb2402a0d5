//! Names and types by Spark's rules: syntax tree to plan.
//!
//! The analyzer does no I/O. It answers with the tables that it needs; the engine fetches them and calls again.
//!
//! Names exist only here. Each column of a plan is a numbered slot, and what SQL calls it is kept beside the plan, in
//! the attributes of a relation.

mod analyzer;
mod command;
mod environment;
mod expression;
mod insert;
mod lookup;
mod mentions;
mod node;
mod query;
mod relation;
mod scope;
mod slot;

pub use analyzer::{analyze, existing_defaults, parse};
pub use environment::{Analysis, Found, Lookups, Need, SessionState};
