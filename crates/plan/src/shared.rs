//! One use of a common table expression that a statement uses several times.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

/// Nodes with the same `id` have the same `input`. The optimizer computes it once, or inlines it where that is cheaper.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Shared {
    pub id: usize,
    pub input: Arc<LogicalPlan>,
}

impl From<Shared> for LogicalPlan {
    fn from(node: Shared) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl UserDefinedLogicalNodeCore for Shared {
    fn name(&self) -> &str {
        "Shared"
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
        write!(f, "Shared: {}", self.id)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { id: self.id, input: Arc::new(inputs.swap_remove(0)) })
    }
}
