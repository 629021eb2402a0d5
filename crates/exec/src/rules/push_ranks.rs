//! Under a filter such as `rank() OVER (...) <= 10`, drops most rows before the window sorts them.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use crate::operators::top::MAX_RANK;
use crate::scalar;
use crate::tree::{Col, Node, Op, Top};

pub fn apply(mut node: Node) -> Node {
    if let (Op::Filter(conditions), [Node { op: Op::Window(calls), inputs }]) = (&node.op, &mut node.inputs[..])
        // Any other call may depend on the rows that come later.
        && calls.iter().all(|(_, call)| is_dense(call).is_some() && !call.is_volatile())
        && let Some(top) = conditions.iter().take_while(|it| !it.is_volatile()).find_map(|it| top(it, calls))
    {
        inputs[0] = inputs[0].take().under(Op::Top(top));
    }
    node
}

/// `None` for a call that is not a ranking.
fn is_dense(call: &Expr) -> Option<bool> {
    let Expr::WindowFunction(call) = call else { return None };
    matches!(call.fun.name(), "row_number" | "rank" | "dense_rank").then(|| call.fun.name() == "dense_rank")
}

fn top(condition: &Expr, calls: &[(Col, Expr)]) -> Option<Top> {
    let (column, rank) = upper_bound(condition).filter(|(_, rank)| (1..=MAX_RANK as i64).contains(rank))?;
    let (_, call @ Expr::WindowFunction(window)) = calls.iter().find(|(it, _)| *it == column)? else { return None };
    let (partition_by, order_by) = (window.params.partition_by.clone(), window.params.order_by.clone());
    (!order_by.is_empty()).then_some(Top { partition_by, order_by, rank: rank as usize, is_dense: is_dense(call)? })
}

/// The column, and its largest value that can pass.
fn upper_bound(condition: &Expr) -> Option<(Col, i64)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (mut value, op, bound) = match scalar::literal(right) {
        Some(bound) => (left, *op, bound),
        None => (right, op.swap()?, scalar::literal(left)?),
    };
    while let Expr::Cast(cast) = &**value {
        value = &cast.expr;
    }
    let bound = match bound {
        ScalarValue::Int32(bound) => i64::from((*bound)?),
        ScalarValue::Int64(bound) => (*bound)?,
        ScalarValue::UInt64(bound) => i64::try_from((*bound)?).ok()?,
        _ => return None,
    };
    match op {
        Operator::Eq | Operator::LtEq => Some((Col::of(value)?, bound)),
        Operator::Lt => Some((Col::of(value)?, bound.checked_sub(1)?)),
        _ => None,
    }
}
