//! A recursive common table expression.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

/// The rows of `seed`, then those of `step` run on the rows of the level before, until a level has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Recursive {
    /// `step` reads the level before by scanning a `CteWorkTable` of this name.
    pub name: String,
    pub seed: Arc<LogicalPlan>,
    /// It has the types of `seed`, by position.
    pub step: Arc<LogicalPlan>,
    /// MAX RECURSION LEVEL. `None` leaves it to the settings.
    pub max_levels: Option<usize>,
}

impl From<Recursive> for LogicalPlan {
    fn from(node: Recursive) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl UserDefinedLogicalNodeCore for Recursive {
    fn name(&self) -> &str {
        "Recursive"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.seed, &self.step]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.seed.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recursive: {}", self.name)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let step = Arc::new(inputs.swap_remove(1));
        Ok(Self { seed: Arc::new(inputs.swap_remove(0)), step, ..self.clone() })
    }
}
