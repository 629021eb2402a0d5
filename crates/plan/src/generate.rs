//! `explode` and its kin: each input row is repeated once for each element of an array of structs.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::Fields;
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

/// Its columns are the input's, then one for each field of the elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Generate {
    pub input: Arc<LogicalPlan>,
    /// An array of structs. A NULL element gives a row of NULLs.
    pub elements: Expr,
    pub generated: Fields,
    /// Whether a NULL or empty array gives a row of NULLs instead of no row.
    pub outer: bool,
    schema: DFSchemaRef,
}

impl Generate {
    pub fn new(input: LogicalPlan, elements: Expr, generated: Fields, outer: bool) -> Result<Self> {
        let schema = input.schema().join(&DFSchema::from_unqualified_fields(generated.clone(), Default::default())?)?;
        Ok(Self { input: Arc::new(input), elements, generated, outer, schema: Arc::new(schema) })
    }
}

impl From<Generate> for LogicalPlan {
    fn from(node: Generate) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl PartialOrd for Generate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Generate {
    fn name(&self) -> &str {
        "Generate"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        vec![self.elements.clone()]
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        self.generated.iter().map(|field| field.name().clone()).collect()
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        let width = self.input.schema().fields().len();
        Some(vec![output_columns.iter().copied().filter(|column| *column < width).collect()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Generate: {}, outer={}", self.elements, self.outer)
    }

    fn with_exprs_and_inputs(&self, mut exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::new(inputs.swap_remove(0), exprs.swap_remove(0), self.generated.clone(), self.outer)
    }
}
