//! An expression together with what Spark knows of it.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{ColumnarValue, Expr};
use firesteel_common::{DataType, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    /// Its Arrow type is always exactly `data_type.to_arrow()`: DataFusion's own coercion never runs.
    pub expr: Expr,
    pub data_type: DataType,
    pub nullable: bool,
    /// The name that Spark gives a column of this expression, such as `(a + 1)`. An implicit cast leaves it alone.
    pub label: String,
    /// The name of the column, alias or field that this is, if it is one. `struct(a, b)` names its fields by it.
    pub name: Option<String>,
}

impl Typed {
    /// A nullable expression with no label yet.
    pub fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type, nullable: true, label: String::new(), name: None }
    }

    pub fn literal(value: ScalarValue, data_type: DataType) -> Self {
        let (nullable, label) = (value.is_null(), value.to_string());
        Self::new(Expr::Literal(value, None), data_type).with_nullable(nullable).with_label(label)
    }

    pub fn null(data_type: DataType) -> Result<Self> {
        Ok(Self::literal(ScalarValue::try_new_null(&data_type.to_arrow())?, data_type).with_label("NULL"))
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(value.into(), DataType::Boolean)
    }

    pub fn int(value: i32) -> Self {
        Self::literal(value.into(), DataType::Int)
    }

    pub fn long(value: i64) -> Self {
        Self::literal(value.into(), DataType::Long)
    }

    pub fn string(value: impl Into<String>) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(value.into())), DataType::String)
    }

    #[must_use]
    pub fn with_label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    #[must_use]
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// Whether it has the same value on every row, and that value can be worked out now.
    pub fn is_foldable(&self) -> bool {
        let varies = self.expr.exists(|node| {
            Ok(node.is_volatile_node()
                || matches!(
                    node,
                    Expr::Column(_)
                        | Expr::OuterReferenceColumn(..)
                        | Expr::AggregateFunction(_)
                        | Expr::WindowFunction(_)
                        | Expr::ScalarSubquery(_)
                        | Expr::InSubquery(_)
                        | Expr::Exists(_)
                        | Expr::LambdaVariable(_)
                ))
        });
        matches!(varies, Ok(false))
    }

    /// The value, if it is foldable. Fails if evaluating it does.
    pub fn constant(&self) -> Result<Option<ScalarValue>> {
        match &self.expr {
            Expr::Literal(value, _) => Ok(Some(value.clone())),
            _ if self.is_foldable() => evaluate(&self.expr).map(Some),
            _ => Ok(None),
        }
    }
}

fn evaluate(expr: &Expr) -> Result<ScalarValue> {
    let physical = datafusion::physical_expr::create_physical_expr(
        expr,
        &DFSchema::empty(),
        &ExecutionProps::new(),
        &Default::default(),
    )?;
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    match physical.evaluate(&RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)?)? {
        ColumnarValue::Scalar(value) => Ok(value),
        ColumnarValue::Array(array) => Ok(ScalarValue::try_from_array(&array, 0)?),
    }
}
