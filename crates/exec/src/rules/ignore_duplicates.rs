//! Simplifies joins whose repeated rows change nothing: those under DISTINCT, `min` and `max`, EXISTS and IN.
//!
//! There, an inner join of which only one side is read becomes a semi join, and a left join whose right side is not
//! read goes. So does a left join to the keys of a GROUP BY, anywhere, and a DISTINCT over rows that are distinct.

use datafusion::logical_expr::Expr;
use recursive::recursive;

use super::prune_columns;
use crate::scalar::Equality;
use crate::tree::{Col, ColSet, Join, JoinKind, Node, Op, Plan, Side};

pub fn apply(plan: &mut Plan) {
    let mut visitor = Visitor { shared: vec![(ColSet::new(), true); plan.shared.len()], dropped_join: false };
    visitor.visit(&mut plan.root, &mut plan.outputs.iter().map(|(column, _)| *column).collect(), false);
    for (id, definition) in plan.shared.iter_mut().enumerate().rev() {
        if let Some(definition) = definition {
            let (mut read, is_set) = std::mem::take(&mut visitor.shared[id]);
            visitor.visit(definition, &mut read, is_set);
        }
    }
    if visitor.dropped_join {
        prune_columns::apply(plan);
    }
}

struct Visitor {
    /// For each shared subplan, the columns that are read, and whether every reader ignores duplicates.
    shared: Vec<(ColSet, bool)>,
    dropped_join: bool,
}

impl Visitor {
    /// `read` holds what the nodes above read. `is_set` says that they ignore duplicates.
    #[recursive]
    fn visit(&mut self, node: &mut Node, read: &mut ColSet, is_set: bool) {
        let is_volatile = node.op.is_volatile();
        if !is_volatile && let Some(simpler) = simplify(node, read, is_set) {
            self.dropped_join |= matches!(node.op, Op::Join(_));
            *node = simpler;
            return self.visit(node, read, is_set);
        }
        node.op.add_reads(read);
        let (first, others) = match &node.op {
            _ if is_volatile => (false, false),
            Op::Reuse { id, columns } => {
                self.shared[*id].0.extend(columns.iter().map(|(there, _)| there));
                self.shared[*id].1 &= is_set;
                return;
            }
            Op::Aggregate { calls, .. } => (calls.iter().all(|(_, call)| ignores_duplicates(call)), false),
            Op::Join(Join { kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), .. }) => (is_set, true),
            Op::Join(Join { kind: JoinKind::Single, .. }) => (is_set, false),
            Op::Join(_) | Op::Compute(_) | Op::Filter(_) | Op::Union { .. } | Op::Generate { .. } | Op::Hint(_) => {
                (is_set, is_set)
            }
            _ => (false, false),
        };
        for (position, input) in node.inputs.iter_mut().enumerate() {
            self.visit(input, read, if position == 0 { first } else { others });
        }
    }
}

/// May change `node` in place, or give what replaces it.
fn simplify(node: &mut Node, read: &ColSet, is_set: bool) -> Option<Node> {
    let is_unread = |input: &Node| input.columns().is_disjoint(read);
    match &mut node.op {
        Op::Aggregate { keys, calls } if calls.is_empty() => {
            let is_distinct = unique_keys(&node.inputs[0]).is_some_and(|it| it == keys.iter().copied().collect());
            is_distinct.then(|| node.take_input())
        }
        Op::Join(Join { kind: JoinKind::Left, on, .. }) if is_unread(&node.inputs[1]) => {
            (is_set || matches_once(on, &node.inputs)).then(|| node.take_input())
        }
        Op::Join(join) if is_set && join.kind == JoinKind::Inner => {
            if !is_unread(&node.inputs[1]) {
                if !is_unread(&node.inputs[0]) {
                    return None;
                }
                node.inputs.reverse();
                join.rows.reverse();
                join.build = if join.build == Side::Left { Side::Right } else { Side::Left };
            }
            (join.kind, join.output) = (JoinKind::Semi, join.output.min(join.rows[0]));
            None
        }
        _ => None,
    }
}

fn ignores_duplicates(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(it) if it.params.distinct || matches!(it.func.name(), "min" | "max"))
}

/// Whether no left row has two matches.
fn matches_once(on: &[Expr], inputs: &[Node]) -> bool {
    let left = inputs[0].columns();
    let keys = on.iter().filter_map(|condition| Equality::between(condition, &left));
    unique_keys(&inputs[1]).is_some_and(|unique| unique.is_subset(&keys.filter_map(|it| Col::of(it.right)).collect()))
}

/// Columns in which no two rows agree.
fn unique_keys(mut node: &Node) -> Option<ColSet> {
    loop {
        match &node.op {
            Op::Aggregate { keys, .. } => return Some(keys.iter().copied().collect()),
            Op::Compute(_) | Op::Filter(_) | Op::Hint(_) => {}
            Op::Join(join) if !join.kind.shows_right() => {}
            _ => return None,
        }
        node = &node.inputs[0];
    }
}
