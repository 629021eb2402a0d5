//! Splits an aggregate in two, and moves the partial half below a step that is dear for each row.
//!
//! - Below the `Expand` of grouping sets, so that ROLLUP repeats the finest groups and not the rows.
//! - Below a join that only brings in strings to group by, so that those are fetched and hashed once for each group.

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;

use super::estimate::Estimator;
use crate::lower::state_types;
use crate::scalar;
use crate::tree::{Col, ColSet, Columns, Join, JoinKind, Node, Op};

const MIN_ROWS: f64 = 50_000.0;

/// How many rows there must be for each partial group.
const MIN_REDUCTION: f64 = 3.0;

pub fn apply(mut node: Node, estimator: &Estimator, columns: &mut Columns) -> Result<Node> {
    let is_volatile = node.op.is_volatile();
    let Op::Aggregate { keys, calls } = &mut node.op else { return Ok(node) };
    if is_volatile || keys.is_empty() {
        return Ok(node);
    }
    let mut arguments = ColSet::new();
    calls.iter().for_each(|(_, call)| scalar::add_reads(call, &mut arguments));
    // What the steps between the halves read, along with the keys.
    let mut carried: ColSet = keys.iter().copied().collect();
    let mut step = &mut node.inputs[0];
    loop {
        if step.op.is_volatile() || step.op.defined().into_iter().any(|column| arguments.contains(column)) {
            return Ok(node);
        }
        step.op.add_reads(&mut carried);
        match step.op {
            Op::Compute(_) => step = &mut step.inputs[0],
            _ => break,
        }
    }
    let keys_within = |input: &Node| carried.intersection(&input.columns()).copied().collect::<Vec<_>>();
    let side = match &step.op {
        Op::Expand { .. } => Some(0),
        Op::Join(Join { kind: JoinKind::Inner, rows, .. }) if calls.iter().all(|(_, call)| is_plain(call)) => (0..2)
            .find(|side| {
                let (input, rows) = (&step.inputs[*side], rows[*side]);
                let partial_keys = keys_within(input);
                arguments.is_subset(&input.columns())
                    && rows >= MIN_ROWS
                    && strings(&partial_keys, columns) < strings(keys, columns)
                    && partial_keys.iter().all(|key| columns.has_exact_equality(*key))
                    && estimator.groups(&partial_keys, rows) * MIN_REDUCTION <= rows
            }),
        _ => None,
    };
    let Some(input) = side.map(|side| &mut step.inputs[side]).filter(|input| !keys_within(input).is_empty()) else {
        return Ok(node);
    };
    let mut states = Vec::new();
    for (_, call) in calls.iter() {
        states.extend(state_types(call, columns)?.into_iter().map(|data_type| columns.add("state", data_type)));
    }
    let partial = Op::Partial { keys: keys_within(input), calls: calls.clone(), states: states.clone() };
    *input = input.take().under(partial);
    node.op = Op::Merge { keys: std::mem::take(keys), calls: std::mem::take(calls), states };
    Ok(node)
}

/// A call that can fail must not see the rows that the join drops.
fn is_plain(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(it) if !it.params.distinct && it.params.order_by.is_empty())
        && !scalar::can_fail(call)
}

fn strings(keys: &[Col], columns: &Columns) -> usize {
    keys.iter().filter(|key| *columns.data_type(**key) == DataType::Utf8View).count()
}
