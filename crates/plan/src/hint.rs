//! A join hint, such as `/*+ BROADCAST(t) */`, on the relation that it names.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

/// It applies to the nearest join above it, and changes no row.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Hint {
    pub input: Arc<LogicalPlan>,
    pub strategy: JoinStrategy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum JoinStrategy {
    /// BROADCAST, BROADCASTJOIN and MAPJOIN.
    Broadcast,
    /// MERGE, SHUFFLE_MERGE and MERGEJOIN.
    Merge,
    /// SHUFFLE_HASH.
    ShuffleHash,
    /// SHUFFLE_REPLICATE_NL.
    NestedLoop,
}

impl From<Hint> for LogicalPlan {
    fn from(node: Hint) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl UserDefinedLogicalNodeCore for Hint {
    fn name(&self) -> &str {
        "Hint"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hint: {:?}", self.strategy)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { input: Arc::new(inputs.swap_remove(0)), strategy: self.strategy })
    }
}
