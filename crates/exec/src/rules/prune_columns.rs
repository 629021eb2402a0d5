//! Removes the columns, calls and nodes whose values nothing reads.

use recursive::recursive;

use crate::tree::{Col, ColSet, Join, JoinKind, Node, Op, Plan};

pub fn apply(plan: &mut Plan) {
    // A column is defined in one place, and is read only above that, so one set serves the whole plan.
    let mut read = plan.outputs.iter().map(|(column, _)| *column).collect();
    let mut reused = vec![false; plan.shared.len()];
    prune(&mut plan.root, &mut read, &mut reused);
    for (id, definition) in plan.shared.iter_mut().enumerate().rev() {
        match definition {
            Some(definition) if reused[id] => prune(definition, &mut read, &mut reused),
            _ => *definition = None,
        }
    }
}

#[recursive]
fn prune(node: &mut Node, read: &mut ColSet, reused: &mut [bool]) {
    match &mut node.op {
        Op::Compute(values) | Op::Window(values) | Op::Aggregate { calls: values, .. } => {
            values.retain(|(column, _)| read.contains(column));
        }
        Op::Values { columns, rows } | Op::Expand { columns, projections: rows } => retain_read(columns, rows, read),
        Op::Union { columns, sources } => retain_read(columns, sources, read),
        Op::Reuse { id, columns } => {
            columns.retain(|(_, here)| read.contains(here));
            read.extend(columns.iter().map(|(there, _)| there));
            reused[*id] = true;
        }
        _ => {}
    }
    let replacement = match &node.op {
        Op::Compute(values) | Op::Window(values) if values.is_empty() => Some(node.take_input()),
        Op::Join(Join { kind: JoinKind::Mark(column), .. }) if !read.contains(column) => Some(node.take_input()),
        Op::Aggregate { keys, calls } if keys.is_empty() && calls.is_empty() => Some(Node::unit()),
        _ => None,
    };
    if let Some(replacement) = replacement {
        *node = replacement;
        return prune(node, read, reused);
    }
    node.op.add_reads(read);
    if let Op::Scan(scan) = &mut node.op {
        scan.columns.retain(|(column, _)| read.contains(column));
    }
    node.inputs.iter_mut().for_each(|input| prune(input, read, reused));
}

/// Keeps the columns that are read, and their places in each of `rows`.
fn retain_read<T>(columns: &mut Vec<Col>, rows: &mut [Vec<T>], read: &ColSet) {
    for row in rows {
        let mut columns = columns.iter();
        row.retain(|_| columns.next().is_some_and(|column| read.contains(column)));
    }
    columns.retain(|column| read.contains(column));
}
