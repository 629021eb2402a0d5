//! Moves a LIMIT below computed columns, and copies it into unions, left joins and scans. Drops sorts that nothing sees.

use datafusion::common::Result;
use recursive::recursive;

use crate::tree::{Join, JoinKind, Node, Op};

pub fn apply(tree: Node) -> Result<Node> {
    tree.rewrite_up(&mut |mut node| match node.op {
        Op::Limit { skip, fetch } => Ok(limit(node.take_input(), skip, fetch)),
        Op::Join(_) | Op::Sort(_) => node.map_inputs(|input| Ok(unsorted(input))),
        _ => Ok(node),
    })
}

#[recursive]
fn limit(mut node: Node, skip: usize, fetch: Option<usize>) -> Node {
    if fetch == Some(0) {
        return Node::empty(node.columns());
    }
    if matches!(node.op, Op::Compute(_)) && (skip == 0 || !node.op.is_volatile()) {
        return limit(node.take_input(), skip, fetch).under(node.op);
    }
    if let Some(enough) = fetch.map(|fetch| fetch.saturating_add(skip)) {
        let limited_inputs = match &mut node.op {
            Op::Scan(scan) => {
                scan.limit = Some(enough);
                0
            }
            Op::Union { sources, .. } => sources.len(),
            Op::Join(Join { kind: JoinKind::Left, .. }) => 1,
            _ => 0,
        };
        node.inputs.iter_mut().take(limited_inputs).for_each(|input| *input = limit(input.take(), 0, Some(enough)));
    }
    node.under(Op::Limit { skip, fetch })
}

#[recursive]
fn unsorted(mut node: Node) -> Node {
    match node.op {
        Op::Sort(_) => node.take_input(),
        Op::Compute(_) | Op::Filter(_) if !node.op.is_volatile() => unsorted(node.take_input()).under(node.op),
        _ => node,
    }
}
