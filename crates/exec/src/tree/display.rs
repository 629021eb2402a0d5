//! A plan as text, one node a line.

use std::fmt;

use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::{Col, Columns, JoinKind, Node, Op, Plan, Renames, Side};

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.trees().flat_map(Node::descendants).flat_map(|node| node.op.defined()).copied();
        let all: Renames = shown.map(|column| (column, column)).collect();
        let columns = self.columns.for_display(all.keys().copied().sorted());
        let write_tree = |f: &mut fmt::Formatter<'_>, root: &Node, depth: usize| -> fmt::Result {
            let mut pending = vec![(root, depth)];
            while let Some((node, depth)) = pending.pop() {
                let mut op = node.op.clone();
                op.rename(&all, &columns).map_err(|_| fmt::Error)?;
                writeln!(f, "{}{}", "  ".repeat(depth), describe(&op, &columns).trim_end_matches([':', ' ']))?;
                pending.extend(node.inputs.iter().rev().map(|input| (input, depth + 1)));
            }
            Ok(())
        };
        write_tree(f, &self.root, 0)?;
        for (id, tree) in self.shared.iter().enumerate() {
            if let Some(tree) = tree {
                writeln!(f, "Shared {id}:")?;
                write_tree(f, tree, 1)?;
            }
        }
        Ok(())
    }
}

fn describe(op: &Op, columns: &Columns) -> String {
    let added = op.defined().into_iter().map(|column| columns.name(*column)).join(", ");
    let values = |values: &[(Col, Expr)]| {
        values.iter().map(|(column, expr)| format!("{} = {expr}", columns.name(*column))).join(", ")
    };
    let names = |keys: &[Col]| keys.iter().map(|key| columns.name(*key)).join(", ");
    let all = |conditions: &[Expr]| conditions.iter().join(" AND ");
    match op {
        Op::Scan(scan) if scan.filters.is_empty() => format!("Scan {}: {added}", scan.name),
        Op::Scan(scan) => format!("Scan {}: {added} WHERE {}", scan.name, all(&scan.filters)),
        Op::Values { rows, .. } => format!("Values, {} rows: {added}", rows.len()),
        Op::Reuse { id, .. } => format!("Reuse {id}: {added}"),
        Op::Compute(computed) => format!("Compute: {}", values(computed)),
        Op::Filter(conditions) => format!("Filter: {}", all(conditions)),
        Op::Join(join) => {
            let held = if join.build == Side::Left { "first" } else { "second" };
            match &join.kind {
                JoinKind::Mark(_) => format!("Mark join for {added}, holds the {held}: {}", all(&join.on)),
                kind => format!("{kind:?} join, holds the {held}: {}", all(&join.on)),
            }
        }
        Op::Aggregate { keys, calls } => format!("Aggregate by [{}]: {}", names(keys), values(calls)),
        Op::Partial { keys, calls, .. } => format!("Partial aggregate by [{}]: {}", names(keys), values(calls)),
        Op::Merge { keys, .. } => format!("Merge by [{}]: {added}", names(keys)),
        Op::Window(calls) => format!("Window: {}", values(calls)),
        Op::Top(top) => {
            format!("Top {} by [{}]: {}", top.rank, top.partition_by.iter().join(", "), top.order_by.iter().join(", "))
        }
        Op::Sort(keys) => format!("Sort: {}", keys.iter().join(", ")),
        Op::Limit { skip, fetch: Some(fetch) } => format!("Limit {fetch}, offset {skip}"),
        Op::Limit { skip, fetch: None } => format!("Offset {skip}"),
        Op::Union { .. } => format!("Union: {added}"),
        Op::Generate { elements, .. } => format!("Generate: {added} FROM {elements}"),
        Op::Expand { projections, .. } => format!("Expand, {} ways: {added}", projections.len()),
        Op::Exchange(_) => format!("Exchange: {}", op.exprs().into_iter().join(", ")),
        Op::Hint(strategy) => format!("Hint: {strategy:?}"),
        Op::Recursive { name, .. } => format!("Recursive {name}: {added}"),
        Op::Level { name, .. } => format!("Last level of {name}: {added}"),
    }
}
