//! Splits an aggregate in two, and moves the partial half below steps that are dear for each row.
//!
//! - Below the `Expand` of grouping sets, so that it repeats the finest groups and not the rows.
//! - Below joins that only bring in what to group by, so that this is fetched and hashed once for each group.

use arrow::datatypes::DataType;
use datafusion::common::Result;
use itertools::Itertools;

use super::estimate::Estimator;
use crate::lower::state_types;
use crate::scalar;
use crate::tree::{Col, ColSet, Columns, Join, JoinKind, Node, Op};

const MIN_ROWS: f64 = 50_000.0;

/// What a row costs in a join, where a number among the keys of an aggregate costs 1.
const JOIN_COST: f64 = 1.0;
const STRING_KEY_COST: f64 = 4.0;

/// What a partial group costs, besides its keys and joins: it is stored, written out and merged.
const GROUP_COST: f64 = 8.0;

/// The estimates are rough, so the split must promise to cost less than this share.
const MAX_COST_SHARE: f64 = 0.75;

/// Where the partial half goes.
struct Cut {
    /// Which input to take at each step down.
    path: Vec<usize>,
    keys: Vec<Col>,
}

pub fn apply(mut node: Node, estimator: &Estimator, columns: &mut Columns) -> Result<Node> {
    let Some(Cut { path, keys: partial_keys }) = best_cut(&node, estimator, columns) else { return Ok(node) };
    let Op::Aggregate { keys, calls } = node.op else { return Ok(node) };
    let mut states = Vec::new();
    for (_, call) in &calls {
        states.extend(state_types(call, columns)?.into_iter().map(|data_type| columns.add("state", data_type)));
    }
    let input = path.into_iter().fold(&mut node.inputs[0], |step, side| &mut step.inputs[side]);
    *input = input.take().under(Op::Partial { keys: partial_keys, calls: calls.clone(), states: states.clone() });
    node.op = Op::Merge { keys, calls, states };
    Ok(node)
}

fn best_cut(node: &Node, estimator: &Estimator, columns: &Columns) -> Option<Cut> {
    let Op::Aggregate { keys, calls } = &node.op else { return None };
    if node.op.is_volatile() || keys.is_empty() || calls.iter().any(|(_, call)| scalar::plain_call(call).is_none()) {
        return None;
    }
    let mut arguments = ColSet::new();
    calls.iter().for_each(|(_, call)| scalar::add_reads(call, &mut arguments));
    // A call that can fail must not see the rows that a join drops.
    let passes_joins = calls.iter().all(|(_, call)| !scalar::can_fail(call));
    let (mut step, mut path) = (&node.inputs[0], Vec::new());
    let all_rows = estimator.rows(step);
    // What the steps between the halves read, along with the keys.
    let mut carried: ColSet = keys.iter().copied().collect();
    let (mut row_cost, mut best, mut best_share) = (key_cost(keys, columns), None, MAX_COST_SHARE);
    while !step.op.is_volatile() && step.op.defined().into_iter().all(|column| !arguments.contains(column)) {
        let (side, rows) = match &step.op {
            Op::Compute(_) | Op::Expand { .. } => (Some(0), 0.0),
            Op::Join(Join { kind: JoinKind::Inner, rows, .. }) if passes_joins => {
                let sides = (0..2).filter(|side| arguments.is_subset(&step.inputs[*side].columns()));
                let side = sides.max_by(|a, b| rows[*a].total_cmp(&rows[*b]));
                // The joins above shrink the input through their key filters.
                (side, side.map_or(0.0, |side| rows[side].min(all_rows)))
            }
            Op::Join(Join { kind: JoinKind::Semi, rows, .. }) if passes_joins => (Some(0), rows[0].min(all_rows)),
            _ => (None, 0.0),
        };
        let Some(side) = side else { break };
        step.op.add_reads(&mut carried);
        path.push(side);
        let keys = carried.intersection(&step.inputs[side].columns()).copied().collect_vec();
        match step.op {
            Op::Expand { .. } => return (!keys.is_empty() && best.is_none()).then_some(Cut { path, keys }).or(best),
            Op::Join(_) => row_cost += JOIN_COST,
            _ => {}
        }
        if rows >= MIN_ROWS && !keys.is_empty() && keys.iter().all(|key| columns.has_exact_equality(*key)) {
            let groups = estimator.groups(&keys, rows) / rows;
            let share = (key_cost(&keys, columns) + groups * (GROUP_COST + row_cost)) / row_cost;
            if share < best_share {
                (best, best_share) = (Some(Cut { path: path.clone(), keys }), share);
            }
        }
        step = &step.inputs[side];
    }
    best
}

fn key_cost(keys: &[Col], columns: &Columns) -> f64 {
    keys.iter().map(|key| if *columns.data_type(*key) == DataType::Utf8View { STRING_KEY_COST } else { 1.0 }).sum()
}
