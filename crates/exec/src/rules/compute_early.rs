//! Moves a computed column below joins, to an input that has all it reads and far fewer rows.

use datafusion::logical_expr::Expr;
use recursive::recursive;

use super::estimate::Estimator;
use crate::scalar;
use crate::tree::{Col, ColSet, Join, JoinKind, Node, Op};

const MIN_REDUCTION: f64 = 4.0;

pub fn apply(mut node: Node, estimator: &Estimator) -> Node {
    let (Op::Compute(values), [input @ Node { op: Op::Join(_), .. }]) = (&mut node.op, &mut node.inputs[..]) else {
        return node;
    };
    let most_rows = estimator.rows(input) / MIN_REDUCTION;
    values.retain(|(column, value)| {
        let reads = scalar::reads(value);
        // It would see the rows that the joins drop.
        let stays = reads.is_empty() || scalar::can_fail(value) || value.is_volatile();
        stays || !sink(input, (*column, value), &reads, most_rows)
    });
    if values.is_empty() { node.take_input() } else { node }
}

/// Whether it found a place below `node`.
#[recursive]
fn sink(node: &mut Node, value: (Col, &Expr), reads: &ColSet, most_rows: f64) -> bool {
    let Op::Join(Join { kind, rows, .. }) = &node.op else { return false };
    let unpadded_inputs = match kind {
        JoinKind::Inner => 2,
        JoinKind::Full => 0,
        _ => 1,
    };
    let mut inputs = node.inputs.iter_mut().zip(rows).take(unpadded_inputs);
    let Some((input, rows)) = inputs.find(|(input, _)| reads.is_subset(&input.columns())) else { return false };
    if sink(input, value, reads, most_rows.min(*rows)) {
        return true;
    }
    if *rows <= most_rows {
        *input = input.take().compute(vec![(value.0, value.1.clone())]);
    }
    *rows <= most_rows
}
