//! The rule list. Each rule makes one pass, and none is needed for a right answer.

mod aggregate_early;
mod aggregate_twice;
mod compute_early;
mod estimate;
mod fuse_scans;
mod hoist_repeats;
mod ignore_duplicates;
mod inline_shared;
mod join_graph;
mod order_joins;
mod order_windows;
mod prune_columns;
mod push_filters;
mod push_limits;
mod push_ranks;
mod roll_up;
mod share_repeats;

use datafusion::common::Result;
use estimate::Estimator;

use crate::tree::{Columns, JoinKind, Node, Op, Plan};

/// With the optimizer off, only this: an inner join takes the condition that is right above it, its ON.
pub fn as_written(plan: &mut Plan) -> Result<()> {
    each_node(plan, |mut node, _| {
        if !node.op.is_volatile()
            && let (Op::Filter(conditions), [Node { op: Op::Join(join), .. }]) = (&mut node.op, &mut node.inputs[..])
            && join.kind == JoinKind::Inner
            && join.on.is_empty()
        {
            join.on = std::mem::take(conditions);
            return Ok(node.take_input());
        }
        Ok(node)
    })
}

/// The rules that need no statistics. They settle which columns and rows each scan reads.
pub fn before_statistics(plan: &mut Plan) -> Result<()> {
    inline_shared::apply(plan)?;
    push_filters::apply(plan)?;
    plan.rewrite(|tree, _| push_limits::apply(tree)?.rewrite_up(&mut |node| Ok(push_ranks::apply(node))))?;
    if ops(plan).filter(|op| matches!(op, Op::Aggregate { .. })).nth(1).is_some() {
        plan.rewrite_sharing(fuse_scans::apply)?;
        share_repeats::apply(plan)?;
    }
    if ops(plan).any(|op| matches!(op, Op::Expand { .. })) {
        plan.rewrite_sharing(|tree, columns, shared| {
            tree.rewrite_up(&mut |node| roll_up::apply(node, columns, shared))
        })?;
    }
    inline_shared::apply(plan)?;
    prune_columns::apply(plan);
    each_node(plan, |node, _| Ok(order_windows::apply(node)))
}

/// The rules that run once the scans know their files.
pub fn with_statistics(plan: &mut Plan) -> Result<()> {
    if ops(plan).any(|op| matches!(op, Op::Join(_) | Op::Aggregate { .. })) {
        let mut estimator = Estimator::new(plan);
        order_joins::apply(plan, &mut estimator);
        ignore_duplicates::apply(plan);
        each_node(plan, |node, _| Ok(compute_early::apply(node, &estimator)))?;
        each_node(plan, |node, columns| aggregate_twice::apply(node, &estimator, columns))?;
        each_node(plan, |node, columns| aggregate_early::apply(node, &estimator, columns))?;
    }
    each_node(plan, hoist_repeats::apply)
}

fn ops(plan: &Plan) -> impl Iterator<Item = &Op> {
    plan.trees().flat_map(Node::descendants).map(|node| &node.op)
}

fn each_node(plan: &mut Plan, rule: impl Fn(Node, &mut Columns) -> Result<Node>) -> Result<()> {
    plan.rewrite(|tree, columns| tree.rewrite_up(&mut |node| rule(node, columns)))
}
