//! What the analyzer hands to the engine: logical plans, with a few nodes of our own, and typed commands.

mod exchange;
mod expand;
mod generate;
mod hint;
mod range;
mod recursive;
mod shared;
mod write;

use datafusion::logical_expr::LogicalPlan;
pub use exchange::{Distribution, Exchange};
pub use expand::Expand;
use firesteel_common::Field;
pub use generate::Generate;
pub use hint::{Hint, JoinStrategy};
pub use range::Range;
pub use recursive::Recursive;
pub use shared::Shared;
pub use write::{Write, WriteTarget};

/// An analyzed statement.
#[derive(Clone, Debug)]
pub enum Statement {
    Query(Query),
    /// One INSERT or CTAS, or each branch of a multi-insert.
    Write(Vec<Write>),
    Explain(Box<Statement>),
    Command(command::Command),
}

/// A plan, and Spark's name and type for each of its columns. The plan's own column names are unique ids.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: LogicalPlan,
    pub columns: Vec<Field>,
}

pub mod command;
