//! `count(DISTINCT x) ... GROUP BY k` becomes `count(x) ... GROUP BY k` over a `GROUP BY k, x`, which runs in parallel
//! and can spill. It applies where every call is DISTINCT over the same values.

use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use crate::scalar;
use crate::tree::{Col, Columns, Node, Op};

pub fn apply(mut node: Node, columns: &mut Columns) -> Result<Node> {
    let Op::Aggregate { keys, calls } = &mut node.op else { return Ok(node) };
    let Ok(Some(values)) = calls.iter().map(|(_, call)| distinct_values(call)).all_equal_value() else {
        return Ok(node);
    };
    let mut computed = Vec::new();
    let mut inner_keys = keys.clone();
    let mut replacements = Vec::new();
    for value in values {
        let column = Col::of(&value).map_or_else(|| columns.add_for("distinct", &value), Ok)?;
        if Col::of(&value).is_none() {
            computed.push((column, value.clone()));
        }
        inner_keys.push(column);
        replacements.push((value, columns.expr(column)));
    }
    for (_, call) in calls {
        let Expr::AggregateFunction(call) = call else { continue };
        call.params.distinct = false;
        for argument in &mut call.params.args {
            if let Some((_, column)) = replacements.iter().find(|(value, _)| value == argument) {
                *argument = column.clone();
            }
        }
    }
    let inner = Op::Aggregate { keys: inner_keys.into_iter().unique().collect(), calls: Vec::new() };
    Ok(node.take_input().compute(computed).under(inner).under(node.op))
}

/// The arguments of a plain DISTINCT call, other than literals.
fn distinct_values(call: &Expr) -> Option<Vec<Expr>> {
    let Expr::AggregateFunction(call) = call else { return None };
    let params = &call.params;
    let values = params.args.iter().filter(|argument| scalar::literal(argument).is_none()).cloned().collect_vec();
    (params.distinct && params.filter.is_none() && params.order_by.is_empty() && !values.is_empty()).then_some(values)
}
