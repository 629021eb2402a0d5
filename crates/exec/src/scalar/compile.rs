//! From logical expressions to ones that run.

use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::SortOptions;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr, create_physical_expr};

use super::{lazy, normalized};

/// Without options here, DataFusion builds a default set for every function call that it plans.
static PROPERTIES: LazyLock<ExecutionProps> = LazyLock::new(|| {
    let mut properties = ExecutionProps::new();
    properties.config_options = Some(Arc::default());
    properties
});

/// Compiles expressions over batches of one schema.
pub struct Compiler {
    schema: DFSchema,
    context: PhysicalPlanningContext,
}

impl Compiler {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        Ok(Self { schema: schema.try_into()?, context: PhysicalPlanningContext::default() })
    }

    pub fn properties() -> &'static ExecutionProps {
        &PROPERTIES
    }

    pub fn schema(&self) -> &SchemaRef {
        self.schema.inner()
    }

    pub fn value(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        lazy::make_lazy(create_physical_expr(expr, &self.schema, &PROPERTIES, &self.context)?)
    }

    pub fn values<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<PhysicalExprRef>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// A value to group, join or sort by.
    pub fn key(&self, expr: &Expr) -> Result<PhysicalExprRef> {
        normalized(self.value(expr)?, self.schema())
    }

    pub fn keys<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Vec<PhysicalExprRef>> {
        exprs.into_iter().map(|expr| self.key(expr)).collect()
    }

    pub fn order(&self, keys: &[Sort]) -> Result<Vec<PhysicalSortExpr>> {
        let compile =
            |key: &Sort| Ok(PhysicalSortExpr::new(self.key(&key.expr)?, SortOptions::new(!key.asc, key.nulls_first)));
        keys.iter().map(compile).collect()
    }
}

/// A batch of one row and no columns.
fn one_row() -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?)
}

/// The value of an expression that reads no column.
pub fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    if let Expr::Literal(value, _) = expr {
        return Ok(value.clone());
    }
    let row = one_row()?;
    match Compiler::new(row.schema())?.value(expr)?.evaluate(&row)? {
        ColumnarValue::Scalar(value) => Ok(value),
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0),
    }
}
