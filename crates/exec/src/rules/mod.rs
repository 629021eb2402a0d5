//! The rule list. Each rule makes one pass, and none is needed for a right answer.

mod aggregate_early;
mod estimate;
mod hoist_repeats;
mod inline_shared;
mod join_graph;
mod order_joins;
mod prune_columns;
mod push_filters;
mod push_limits;
mod share_repeats;
mod split_distinct;

use datafusion::common::Result;

use crate::tree::Plan;

/// The rules that need no statistics. They settle which columns and rows each scan reads.
pub fn before_statistics(plan: &mut Plan) -> Result<()> {
    inline_shared::apply(plan)?;
    push_filters::apply(plan)?;
    plan.rewrite(|tree, _| push_limits::apply(tree))?;
    share_repeats::apply(plan)?;
    prune_columns::apply(plan);
    Ok(())
}

/// The rules that run once the scans know their files.
pub fn with_statistics(plan: &mut Plan) -> Result<()> {
    let estimator = order_joins::apply(plan);
    plan.rewrite(|tree, columns| {
        tree.rewrite_up(&mut |node| {
            let node = split_distinct::apply(node, columns)?;
            let node = aggregate_early::apply(node, &estimator, columns)?;
            hoist_repeats::apply(node, columns)
        })
    })
}
