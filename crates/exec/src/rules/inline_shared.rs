//! Inlines a shared subplan that is used once, or that is no dearer to run again than to keep.

use datafusion::common::Result;

use crate::tree::{Node, Op, Plan};

pub fn apply(plan: &mut Plan) -> Result<()> {
    if plan.shared.is_empty() {
        return Ok(());
    }
    // Readers come before what they read, so that a subplan's uses are all known when its turn comes.
    for id in (0..plan.shared.len()).rev() {
        if plan.shared[id].is_none() {
            continue;
        }
        let is_use = |node: &&Node| matches!(node.op, Op::Reuse { id: read, .. } if read == id);
        let uses = plan.trees().flat_map(Node::descendants).filter(is_use).count();
        let Some(definition) = plan.shared[id].take_if(|definition| uses < 2 || is_cheap(definition)) else { continue };
        plan.rewrite(|tree, columns| {
            tree.rewrite_up(&mut |node| match &node.op {
                Op::Reuse { id: read, columns: pairs } if *read == id => {
                    definition.copy(&mut pairs.iter().copied().collect(), columns)
                }
                _ => Ok(node),
            })
        })?;
    }
    Ok(())
}

/// Each copy of such a subplan gains more from its own filters than all would from sharing.
fn is_cheap(definition: &Node) -> bool {
    /// Bounds the growth of a chain of CTEs in which each reads the one before twice.
    const MAX_NODES: usize = 64;
    let streams = |node: &Node| {
        matches!(
            node.op,
            Op::Scan(_) | Op::Values { .. } | Op::Compute(_) | Op::Filter(_) | Op::Union { .. } | Op::Hint(_)
        )
    };
    definition.descendants().count() <= MAX_NODES
        && definition.descendants().all(|node| streams(node) && !node.op.is_volatile())
}
