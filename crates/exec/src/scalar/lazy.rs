//! AND and OR that run their right operand only on the rows that the left leaves open.
//!
//! In `x <> 0 AND y / x > 1`, DataFusion's AND divides on every row.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::kernels::boolean::{and_kleene, or_kleene};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{ColumnarValue, Expr, Operator};
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr};
use datafusion::physical_expr::{HigherOrderFunctionExpr, PhysicalExpr, PhysicalExprRef, ScalarFunctionExpr};

use super::{can_fail, walk};

/// Whether DataFusion's own AND and OR could make `expr` fail on a row where Spark's do not.
pub fn needs_laziness(expr: &Expr) -> bool {
    let mut needs = false;
    walk(expr, |part| {
        needs = needs || matches!(part, Expr::BinaryExpr(pair) if pair.op.is_logic_operator() && can_fail(&pair.right));
    });
    needs
}

/// Makes lazy every AND and OR whose right operand calls a function. One that cannot fail is still worth skipping.
pub fn make_lazy(expr: PhysicalExprRef) -> Result<PhysicalExprRef> {
    let lazy = expr.transform_up(|part| match part.downcast_ref::<BinaryExpr>() {
        Some(pair) if pair.op().is_logic_operator() && calls_function(pair.right())? => {
            let rule = if *pair.op() == Operator::And { Rule::And } else { Rule::Or };
            Ok(Transformed::yes(Arc::new(Lazy { rule, operands: [pair.left().clone(), pair.right().clone()] }) as _))
        }
        _ => Ok(Transformed::no(part)),
    });
    Ok(lazy?.data)
}

/// True where all `conditions` are. Each runs only on the rows that passed those before it.
pub fn all_in_turn(mut conditions: Vec<PhysicalExprRef>) -> Result<Option<PhysicalExprRef>> {
    if conditions.len() < 2 {
        return Ok(conditions.pop());
    }
    let later = conditions.split_off(conditions.len() / 2);
    let (Some(left), Some(right)) = (all_in_turn(conditions)?, all_in_turn(later)?) else { return Ok(None) };
    Ok(Some(match calls_function(&right)? {
        true => Arc::new(Lazy { rule: Rule::Passing, operands: [left, right] }),
        false => Arc::new(BinaryExpr::new(left, Operator::And, right)),
    }))
}

fn calls_function(expr: &PhysicalExprRef) -> Result<bool> {
    expr.exists(|part| {
        Ok(part.is::<ScalarFunctionExpr>() || part.is::<HigherOrderFunctionExpr>() || part.is::<CastExpr>())
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Rule {
    And,
    Or,
    /// The AND of a filter, where NULL settles the result as FALSE does.
    Passing,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Lazy {
    rule: Rule,
    operands: [PhysicalExprRef; 2],
}

impl Lazy {
    /// The rows whose result depends on the right operand.
    fn open_rows(&self, left: &BooleanArray) -> BooleanArray {
        let open = if self.rule == Rule::Or { !left.values() } else { left.values().clone() };
        let open = match left.nulls() {
            Some(valid) if self.rule == Rule::Passing => &open & valid.inner(),
            Some(valid) => &open | &!valid.inner(),
            None => open,
        };
        BooleanArray::new(open, None)
    }
}

impl PhysicalExpr for Lazy {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let [left, right] = &self.operands;
        let left = left.evaluate(batch)?.into_array(batch.num_rows())?;
        let open = self.open_rows(left.as_boolean());
        if !open.has_true() {
            return Ok(ColumnarValue::Array(left));
        }
        let right = right.evaluate_selection(batch, &open)?.into_array(batch.num_rows())?;
        let combine = if self.rule == Rule::Or { or_kleene } else { and_kleene };
        Ok(ColumnarValue::Array(Arc::new(combine(left.as_boolean(), right.as_boolean())?)))
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        self.operands.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { rule: self.rule, operands: [children[0].clone(), children[1].clone()] }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl fmt::Display for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [left, right] = &self.operands;
        write!(f, "({left} {} {right})", if self.rule == Rule::Or { "OR" } else { "AND" })
    }
}
