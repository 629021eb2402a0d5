//! Puts a window before another whose order its own sort serves too, so that the rows are sorted once.

use crate::tree::{ColSet, Node};

pub fn apply(mut node: Node) -> Node {
    if let [below] = &mut node.inputs[..]
        && node.op.sorts_for(&below.op)
        && !below.op.sorts_for(&node.op)
        && !below.op.is_volatile()
    {
        let mut reads = ColSet::new();
        node.op.add_reads(&mut reads);
        if below.op.defined().into_iter().all(|column| !reads.contains(column)) {
            std::mem::swap(&mut node.op, &mut below.op);
        }
    }
    node
}
