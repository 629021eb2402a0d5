//! Grouping sets and UNPIVOT: each input row gives one output row for each of several projections.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expand {
    pub input: Arc<LogicalPlan>,
    /// Each has one expression for each column of `schema`, of that column's exact type.
    pub projections: Vec<Vec<Expr>>,
    /// A column may keep the name of an input column only if every projection passes that column through.
    pub schema: DFSchemaRef,
}

impl From<Expand> for LogicalPlan {
    fn from(node: Expand) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl PartialOrd for Expand {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Expand {
    fn name(&self) -> &str {
        "Expand"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        self.projections.concat()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expand: {} projections of {}", self.projections.len(), self.schema.field_names().join(", "))
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut exprs = exprs.into_iter();
        let projections = self.projections.iter().map(|old| exprs.by_ref().take(old.len()).collect()).collect();
        Ok(Self { input: Arc::new(inputs.swap_remove(0)), projections, schema: Arc::clone(&self.schema) })
    }
}
