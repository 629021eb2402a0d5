//! Names and types by Spark's rules: syntax tree to plan.
//!
//! The analyzer does no I/O. It answers with the tables that it needs; the engine fetches them and calls again.

mod environment;

pub use environment::{Analysis, Found, Lookups, Need, SessionState};
