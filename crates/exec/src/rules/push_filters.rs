//! Moves each condition down as far as it can go: into a join, and if possible into a scan.
//!
//! Conditions keep their order, so one that can fail stays behind those that guard it. Nothing moves past a volatile
//! expression. On the way, an outer join whose padded rows a condition rejects becomes an inner join, and
//! one of which only the padded rows are wanted becomes an anti join.

use std::collections::{HashMap, HashSet};

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, lit};
use itertools::Itertools;
use recursive::recursive;

use crate::scalar::{self, Equality};
use crate::tree::{Col, ColSet, Columns, Join, JoinKind, Node, Op, Plan, Renames, Scan};

/// A condition that would grow by more nodes than this stays above the columns that it reads.
const MAX_GROWTH: usize = 200;

pub fn apply(plan: &mut Plan) -> Result<()> {
    let mut pusher = Pusher { columns: &mut plan.columns, wanted: vec![Vec::new(); plan.shared.len()] };
    plan.root = pusher.push(plan.root.take(), Vec::new())?;
    for (id, definition) in plan.shared.iter_mut().enumerate().rev() {
        if let Some(definition) = definition {
            let wanted = scalar::conjuncts(scalar::disjunction(std::mem::take(&mut pusher.wanted[id])));
            *definition = pusher.push(definition.take(), wanted)?;
        }
    }
    Ok(())
}

struct Pusher<'a> {
    columns: &'a mut Columns,
    /// For each shared subplan, the rows that each of its readers wants.
    wanted: Vec<Vec<Expr>>,
}

impl Pusher<'_> {
    /// `node`, filtered by `conditions`, none of which is volatile.
    #[recursive]
    fn push(&mut self, mut node: Node, mut conditions: Vec<Expr>) -> Result<Node> {
        if conditions.iter().any(scalar::is_never_true) {
            return Ok(Node::empty(node.columns()));
        }
        let is_volatile = node.op.is_volatile();
        let below = match &mut node.op {
            Op::Filter(own) => {
                let mut stuck = own.split_off(own.iter().position(Expr::is_volatile).unwrap_or(own.len()));
                let mut moving = std::mem::take(own).into_iter().flat_map(scalar::conjuncts).collect_vec();
                (if is_volatile { &mut stuck } else { &mut moving }).append(&mut conditions);
                return Ok(self.push(node.take_input(), moving)?.filter(stuck));
            }
            _ if is_volatile => Vec::new(),
            Op::Scan(scan) => {
                let rest = offer_to_scan(scan, conditions)?;
                return Ok(node.filter(rest));
            }
            Op::Join(_) => return self.push_into_join(node, conditions),
            Op::Union { .. } => return self.push_into_union(node, &conditions),
            Op::Reuse { id, columns } => {
                self.record_wanted(*id, columns, &conditions)?;
                Vec::new()
            }
            Op::Compute(values) => through_compute(values, &mut conditions)?,
            Op::Aggregate { keys, .. } if !keys.is_empty() => on_keys(&mut conditions, &keys.iter().copied().collect()),
            Op::Window(calls) => on_keys(&mut conditions, &partition_columns(calls)),
            Op::Generate { generated: added, .. } | Op::Expand { columns: added, .. } => {
                // The input may have rows that the node drops, so a condition that can fail stays above.
                let added = added.iter().copied().collect();
                conditions.extract_if(.., |it| !scalar::reads_any(it, &added) && !scalar::can_fail(it)).collect()
            }
            Op::Sort(_) | Op::Exchange(_) | Op::Hint(_) => std::mem::take(&mut conditions),
            Op::Aggregate { .. }
            | Op::Partial { .. }
            | Op::Merge { .. }
            | Op::Top(_)
            | Op::Limit { .. }
            | Op::Values { .. }
            | Op::Recursive { .. }
            | Op::Level { .. } => Vec::new(),
        };
        let mut below = Some(below);
        Ok(node.map_inputs(|input| self.push(input, below.take().unwrap_or_default()))?.filter(conditions))
    }

    fn record_wanted(&mut self, id: usize, pairs: &[(Col, Col)], conditions: &[Expr]) -> Result<()> {
        let renames = pairs.iter().map(|(there, here)| (*here, *there)).collect();
        let safe = conditions.iter().filter(|condition| !scalar::can_fail(condition)).cloned();
        let mut wanted = safe.tree_reduce(Expr::and).unwrap_or_else(|| lit(true));
        scalar::rename(&mut wanted, &renames, self.columns)?;
        self.wanted[id].push(wanted);
        Ok(())
    }

    fn push_into_union(&mut self, mut node: Node, conditions: &[Expr]) -> Result<Node> {
        let Op::Union { columns, sources } = &mut node.op else { return Ok(node) };
        for (input, source) in std::mem::take(&mut node.inputs).into_iter().zip(std::mem::take(sources)) {
            let renames: Renames = columns.iter().copied().zip(source.iter().copied()).collect();
            let mut conditions = conditions.to_vec();
            conditions.iter_mut().try_for_each(|condition| scalar::rename(condition, &renames, self.columns))?;
            let input = self.push(input, conditions)?;
            if !input.is_empty() {
                node.inputs.push(input);
                sources.push(source);
            }
        }
        Ok(if node.inputs.is_empty() { Node::empty(node.columns()) } else { node })
    }

    fn push_into_join(&mut self, mut node: Node, mut above: Vec<Expr>) -> Result<Node> {
        self.narrow_outer_join(&mut node, &above)?;
        let (left, right) = (node.inputs[0].columns(), node.inputs[1].columns());
        let Op::Join(Join { kind, on, .. }) = &mut node.op else { return Ok(node) };
        if *kind == JoinKind::Left
            && let Some(test) = above.iter().position(|it| means_no_match(it, on, &left))
        {
            *kind = JoinKind::Anti;
            above.remove(test);
            // The right columns are still read above, as NULLs, so the join needs others.
            let renames: Renames = right.iter().map(|column| (*column, self.columns.add_like(*column))).collect();
            node.op.rename(&renames, self.columns)?;
            node.inputs[1] = node.inputs[1].renamed(&renames, self.columns)?;
            let nulls = right.iter().map(|column| Ok((*column, self.columns.null(*column)?))).collect::<Result<_>>()?;
            return self.push(node.compute(nulls), above);
        }
        if *kind == JoinKind::Inner {
            on.append(&mut above);
        }
        if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
            node.inputs.iter_mut().try_for_each(|input| self.narrow_outer_joins_in(input, on))?;
        }
        let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
        if *kind != JoinKind::Full {
            let filters_left = matches!(kind, JoinKind::Inner | JoinKind::Semi);
            if filters_left {
                to_left = take_within(on, &left);
            }
            to_right = take_within(on, &right);
            // A condition that can fail may rely on the rows that a semi or an anti join removes.
            let is_guarded = |it: &Expr| matches!(kind, JoinKind::Semi | JoinKind::Anti) && scalar::can_fail(it);
            to_left.extend(above.extract_if(.., |it| scalar::reads_only(it, &left) && !is_guarded(it)));

            let mut for_right = carried_over(&to_left, on, &left, self.columns)?;
            for_right.extend(on.iter().filter_map(|it| scalar::implied_by_disjunction(it, &right)));
            let mut for_left: Vec<_> =
                above.iter().filter_map(|it| scalar::implied_by_disjunction(it, &left)).collect();
            if filters_left {
                for_left.extend(carried_over(&to_right, on, &right, self.columns)?);
                for_left.extend(on.iter().filter_map(|it| scalar::implied_by_disjunction(it, &left)));
            }
            add_new(&mut to_left, for_left);
            add_new(&mut to_right, for_right);
        }
        let keeps_left = !matches!(kind, JoinKind::Inner | JoinKind::Semi);
        let is_full = *kind == JoinKind::Full;
        node.inputs[0] = self.push(node.inputs[0].take(), to_left)?;
        node.inputs[1] = self.push(node.inputs[1].take(), to_right)?;
        let is_empty = !is_full && node.inputs[0].is_empty() || !keeps_left && node.inputs[1].is_empty();
        Ok(if is_empty { Node::empty(node.columns()) } else { node.filter(above) })
    }

    /// Narrows the outer joins whose rows reach a join with the conditions `on`.
    #[recursive]
    fn narrow_outer_joins_in(&self, node: &mut Node, on: &[Expr]) -> Result<()> {
        if !matches!(node.op, Op::Join(_) | Op::Compute(_) | Op::Filter(_) | Op::Hint(_)) || node.op.is_volatile() {
            return Ok(());
        }
        self.narrow_outer_join(node, on)?;
        let open_inputs = match &node.op {
            Op::Join(Join { kind: JoinKind::Inner, .. }) => 2,
            Op::Join(Join { kind: JoinKind::Full, .. }) => 0,
            _ => 1,
        };
        node.inputs.iter_mut().take(open_inputs).try_for_each(|input| self.narrow_outer_joins_in(input, on))
    }

    fn narrow_outer_join(&self, node: &mut Node, above: &[Expr]) -> Result<()> {
        let Op::Join(Join { kind: kind @ (JoinKind::Left | JoinKind::Full), .. }) = &mut node.op else { return Ok(()) };
        let rejects = |input: &Node| -> Result<bool> {
            let padded = input.columns();
            above.iter().map(|it| scalar::rejects_nulls(it, &padded, self.columns)).fold_ok(false, |a, b| a || b)
        };
        if above.is_empty() {
            return Ok(());
        }
        let needs_left = *kind == JoinKind::Left || rejects(&node.inputs[0])?;
        match (needs_left, rejects(&node.inputs[1])?) {
            (true, true) => *kind = JoinKind::Inner,
            (true, false) => *kind = JoinKind::Left,
            (false, true) => {
                *kind = JoinKind::Left;
                node.inputs.swap(0, 1);
            }
            (false, false) => {}
        }
        Ok(())
    }
}

/// Whether `condition` is `IS NULL` of a right column that a match would have made equal to something.
fn means_no_match(condition: &Expr, on: &[Expr], left: &ColSet) -> bool {
    let Expr::IsNull(tested) = condition else { return false };
    let mut keys = on.iter().filter_map(|condition| Equality::between(condition, left));
    Col::of(tested).is_some() && keys.any(|key| !key.null_safe && key.right == &**tested)
}

/// Takes the conditions that read only `keys`, and adds what the others imply about those.
fn on_keys(conditions: &mut Vec<Expr>, keys: &ColSet) -> Vec<Expr> {
    let mut below = take_within(conditions, keys);
    add_new(&mut below, conditions.iter().filter_map(|it| scalar::implied_by_disjunction(it, keys)).collect());
    below
}

fn take_within(conditions: &mut Vec<Expr>, columns: &ColSet) -> Vec<Expr> {
    conditions.extract_if(.., |condition| scalar::reads_only(condition, columns)).collect()
}

fn add_new(conditions: &mut Vec<Expr>, derived: Vec<Expr>) {
    if derived.is_empty() {
        return;
    }
    let derived = derived.into_iter().flat_map(scalar::conjuncts).collect_vec();
    let mut known: HashSet<_> = conditions.iter().collect();
    let new = derived.iter().filter(|condition| known.insert(condition)).cloned().collect_vec();
    conditions.extend(new);
}

/// `a = b` in `on` and `a < 5` among the `conditions` of one side give `b < 5` for the other.
fn carried_over(conditions: &[Expr], on: &[Expr], side: &ColSet, columns: &Columns) -> Result<Vec<Expr>> {
    let equalities = on.iter().filter_map(|condition| Equality::between(condition, side));
    let pairs = equalities.filter_map(|equality| equality.columns());
    let renames: Renames = pairs.filter(|(column, _)| columns.has_exact_equality(*column)).collect();
    let keys = renames.keys().copied().collect();
    let carries =
        |it: &&Expr| scalar::reads_only(it, &keys) && !scalar::can_fail(it) && !matches!(it, Expr::IsNotNull(_));
    let mut carried = conditions.iter().filter(carries).cloned().collect_vec();
    carried.iter_mut().try_for_each(|condition| scalar::rename(condition, &renames, columns))?;
    Ok(carried)
}

/// Takes the conditions that can go below, with the computed columns spelled out.
fn through_compute(values: &[(Col, Expr)], conditions: &mut Vec<Expr>) -> Result<Vec<Expr>> {
    if conditions.is_empty() {
        return Ok(Vec::new());
    }
    let values: HashMap<_, _> = values.iter().map(|(column, value)| (*column, value)).collect();
    let mut below = Vec::new();
    for condition in std::mem::take(conditions) {
        let mut growth = 0;
        scalar::walk(&condition, |part| {
            growth += Col::of(part).and_then(|it| values.get(&it)).map_or(0, |it| scalar::size(it))
        });
        if growth > MAX_GROWTH || !conditions.is_empty() && scalar::can_fail(&condition) {
            conditions.push(condition);
        } else if growth == 0 {
            below.push(condition);
        } else {
            let spelled = scalar::substitute(condition, |column| values.get(&column).map(|value| (*value).clone()))?;
            below.extend(scalar::conjuncts(spelled));
        }
    }
    Ok(below)
}

fn partition_columns(calls: &[(Col, Expr)]) -> ColSet {
    match calls.first() {
        Some((_, Expr::WindowFunction(call))) => call.params.partition_by.iter().filter_map(Col::of).collect(),
        _ => ColSet::new(),
    }
}

/// Gives the scan the conditions that it takes, and returns those that are left to apply above it.
fn offer_to_scan(scan: &mut Scan, conditions: Vec<Expr>) -> Result<Vec<Expr>> {
    let mut rest = Vec::new();
    for condition in conditions {
        if scalar::needs_laziness(&condition) || !rest.is_empty() && scalar::can_fail(&condition) {
            rest.push(condition);
            continue;
        }
        match scan.table.supports_filters_pushdown(&[&scan.in_table_terms(&condition)?])?.as_slice() {
            [TableProviderFilterPushDown::Exact] => scan.filters.push(condition),
            [TableProviderFilterPushDown::Inexact] => {
                scan.filters.push(condition.clone());
                rest.push(condition);
            }
            _ => rest.push(condition),
        }
    }
    Ok(rest)
}
