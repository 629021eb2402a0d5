//! Computes once a function call that a node makes several times: `sum(p * (1 - d)), sum(p * (1 - d) * t)`.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use recursive::recursive;

use crate::scalar;
use crate::tree::{Columns, Node, Op};

/// Hashing each part of an expression is quadratic in its depth, so a node with more parts than this is left alone.
const MAX_SIZE: usize = 5_000;

#[recursive]
pub fn apply(mut node: Node, columns: &mut Columns) -> Result<Node> {
    if !matches!(node.op, Op::Compute(_) | Op::Aggregate { .. }) {
        return Ok(node);
    }
    let repeats = repeated_calls(&node.op.exprs())?;
    if repeats.is_empty() {
        return Ok(node);
    }
    let mut hoisted = Vec::new();
    for expr in node.op.exprs_mut() {
        let replace = |part: Expr| {
            if !repeats.contains(&part) {
                return Ok(Transformed::no(part));
            }
            let known = hoisted.iter().find(|(_, value)| *value == part).map(|(column, _)| *column);
            let column = known.map_or_else(|| columns.add_for("repeated", &part), Ok)?;
            if known.is_none() {
                hoisted.push((column, part));
            }
            Ok(Transformed::yes(columns.expr(column)))
        };
        *expr = std::mem::take(expr).transform_down(replace)?.data;
    }
    Ok(apply(node.take_input().compute(hoisted), columns)?.under(node.op))
}

/// Only a call that runs on every row counts, so hoisting never makes one fail on a row that would not reach it.
fn repeated_calls(exprs: &[&Expr]) -> Result<Vec<Expr>> {
    if exprs.iter().map(|expr| scalar::size(expr)).sum::<usize>() > MAX_SIZE {
        return Ok(Vec::new());
    }
    let (mut calls, mut pending) = (Vec::new(), exprs.to_vec());
    while let Some(expr) = pending.pop() {
        expr.apply(|part| {
            match part {
                Expr::ScalarFunction(_) | Expr::HigherOrderFunction(_) | Expr::Cast(_) => calls.push(part),
                Expr::Case(case) => {
                    pending.extend(case.expr.as_deref().or(case.when_then_expr.first().map(|(when, _)| &**when)));
                    return Ok(TreeNodeRecursion::Jump);
                }
                Expr::BinaryExpr(pair) if pair.op.is_logic_operator() => {
                    pending.push(&pair.left);
                    return Ok(TreeNodeRecursion::Jump);
                }
                Expr::AggregateFunction(call) if call.params.filter.is_some() => return Ok(TreeNodeRecursion::Jump),
                Expr::Lambda(_) => return Ok(TreeNodeRecursion::Jump),
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(calls.into_iter().duplicates().filter(|call| !call.is_volatile()).cloned().collect())
}
