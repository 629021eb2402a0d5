//! Turns a join whose right input reads columns of its left into plain joins.
//!
//! Where the correlation is only in filters near the top, those become the join's condition. Otherwise the subquery is
//! computed once for each distinct value of the outer columns (their *domain*), which are carried up through it as
//! keys, and joined back. That is the method of Neumann and Kemper, "Unnesting Arbitrary Queries". Where equalities
//! tie each outer column to an inner value, the inner values stand in for the domain.

use arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{Expr, Operator, WindowFrame, binary_expr, lit, when};
use firesteel_common::Error;
use firesteel_functions::external;
use itertools::Itertools;
use recursive::recursive;

use super::Importer;
use crate::lower::value_over_no_rows;
use crate::scalar::{self, Equality};
use crate::tree::{Col, ColSet, Join, JoinKind, Node, Op, Renames};

/// The left input of a correlated join, and the columns of it that the right input reads.
struct Domain {
    left: Node,
    outer: ColSet,
    /// Whether the subquery reads `left`. If it does not, no outer column's stand-in is ever NULL.
    is_read: bool,
}

impl Domain {
    fn reaches(&self, node: &Node) -> bool {
        !node.outer_columns().is_disjoint(&self.outer)
    }

    /// The stand-ins, in the order of the outer columns.
    fn keys(&self, locals: &Renames) -> Vec<Col> {
        self.outer.iter().map(|column| locals[column]).collect()
    }
}

impl Importer {
    /// Joins each row of `left` to the rows that `right` has for it.
    #[recursive]
    pub(super) fn apply(&mut self, left: Node, kind: JoinKind, mut right: Node, mut on: Vec<Expr>) -> Result<Node> {
        let is_cross = kind == JoinKind::Inner && on.is_empty();
        if is_cross && right.is_unit() {
            return Ok(left);
        }
        let outer: ColSet = right.outer_columns().intersection(&left.columns()).copied().collect();
        if outer.is_empty() {
            return Ok(left.join(kind, right, on));
        }
        if is_cross && matches!(right.op, Op::Compute(_) | Op::Filter(_) | Op::Generate { .. }) {
            return Ok(self.apply(left, kind, right.take_input(), on)?.under(right.op));
        }
        let mut domain = Domain { left, outer, is_read: false };
        let (mut uncorrelated, mut hoisted) = (right.clone(), Vec::new());
        hoist_conditions(&mut uncorrelated, &domain.outer, &mut hoisted);
        if !domain.reaches(&uncorrelated) {
            hoisted.append(&mut on);
            return Ok(domain.left.join(kind, uncorrelated, hoisted));
        }
        if is_cross && matches!(&right.op, Op::Aggregate { keys, .. } if keys.is_empty()) {
            return self.apply_aggregate(domain, right);
        }
        let (right, locals) = self.per_value(right, &mut domain)?;
        Ok(self.join_back(domain, kind, right, &locals, on))
    }

    fn join_back(&self, domain: Domain, kind: JoinKind, right: Node, locals: &Renames, on: Vec<Expr>) -> Node {
        let op = if domain.is_read { Operator::IsNotDistinctFrom } else { Operator::Eq };
        let outer = domain.outer.iter().copied().collect_vec();
        let mut conditions = self.pair_up(&outer, op, &domain.keys(locals));
        conditions.extend(on);
        domain.left.join(kind, right, conditions)
    }

    fn pair_up(&self, left: &[Col], op: Operator, right: &[Col]) -> Vec<Expr> {
        let compare =
            |(left, right): (&Col, &Col)| binary_expr(self.columns.expr(*left), op, self.columns.expr(*right));
        left.iter().zip(right).map(compare).collect()
    }

    /// An aggregate with no GROUP BY has a row even for an outer row that matches nothing: `count` is 0 there.
    fn apply_aggregate(&mut self, mut domain: Domain, mut aggregate: Node) -> Result<Node> {
        let (input, locals) = self.per_value(aggregate.take_input(), &mut domain)?;
        aggregate.op.rename(&locals, &self.columns)?;
        let Op::Aggregate { mut calls, .. } = aggregate.op else { return internal_err!("expected an aggregate") };
        let present = self.columns.add("present", DataType::Boolean);
        let mut defaults = Vec::new();
        for (column, call) in &mut calls {
            let default = value_over_no_rows(call, &self.columns)?;
            if !default.is_null() {
                let result = std::mem::replace(column, self.columns.add_like(*column));
                let absent = self.columns.expr(present).is_null();
                defaults.push((result, when(absent, lit(default)).otherwise(self.columns.expr(*column))?));
            }
        }
        let keys = domain.keys(&locals).into_iter().unique().collect();
        let grouped = input.under(Op::Aggregate { keys, calls }).compute(vec![(present, lit(true))]);
        Ok(self.join_back(domain, JoinKind::Left, grouped, &locals, Vec::new()).compute(defaults))
    }

    /// The distinct values of the outer columns, in new columns.
    fn read_domain(&mut self, domain: &mut Domain) -> Result<(Node, Renames)> {
        if !std::mem::replace(&mut domain.is_read, true) && domain.left.can_be_shared() {
            // Both readers must see the same rows, even if they are random or cut off by a LIMIT.
            let mut renames = Renames::new();
            self.shared.push(Some(domain.left.copy(&mut renames, &mut self.columns)?));
            let columns = domain.left.columns().into_iter().map(|here| (renames[&here], here)).collect();
            domain.left = Node::leaf(Op::Reuse { id: self.shared.len() - 1, columns });
        }
        let mut locals = Renames::new();
        let rows = domain.left.copy(&mut locals, &mut self.columns)?;
        locals.retain(|column, _| domain.outer.contains(column));
        Ok((rows.under(Op::Aggregate { keys: domain.keys(&locals), calls: Vec::new() }), locals))
    }

    /// The rows of `node` for all values of the domain at once, and the columns that say which value a row is for.
    #[recursive]
    fn per_value(&mut self, mut node: Node, domain: &mut Domain) -> Result<(Node, Renames)> {
        if !domain.reaches(&node) {
            let (values, locals) = self.read_domain(domain)?;
            return Ok((if node.is_unit() { values } else { node.join(JoinKind::Inner, values, Vec::new()) }, locals));
        }
        match &node.op {
            Op::Filter(conditions) if !domain.reaches(&node.inputs[0]) => {
                if let Some(ties) = self.ties(conditions, &domain.outer) {
                    return self.substitute_ties(node, ties);
                }
            }
            Op::Aggregate { keys, .. } if keys.is_empty() => {
                let (values, locals) = self.read_domain(domain)?;
                let node = node.rewrite_up(&mut |mut node| node.op.rename(&locals, &self.columns).map(|()| node))?;
                let outer = locals.values().copied().collect();
                return Ok((self.apply_aggregate(Domain { left: values, outer, is_read: false }, node)?, locals));
            }
            Op::Join(_) => return self.join_per_value(node, domain),
            Op::Union { .. } => return self.union_per_value(node, domain),
            Op::Limit { skip, fetch } => return self.limit_per_value(*skip, *fetch, node.take_input(), domain),
            Op::Sort(_) | Op::Exchange(_) => return self.per_value(node.take_input(), domain),
            Op::Recursive { .. } => {
                return Err(external(Error::unsupported("a recursive CTE that reads columns of an outer query")));
            }
            _ => {}
        }
        let (input, locals) = self.per_value(node.take_input(), domain)?;
        let mut op = node.op;
        op.rename(&locals, &self.columns)?;
        match &mut op {
            Op::Aggregate { keys, .. } => *keys = keys.drain(..).chain(domain.keys(&locals)).unique().collect(),
            Op::Window(calls) => {
                for (_, call) in calls {
                    if let Expr::WindowFunction(call) = call {
                        call.params.partition_by.extend(self.exprs(domain.keys(&locals)));
                    }
                }
            }
            _ => {}
        }
        Ok((input.under(op), locals))
    }

    fn exprs(&self, columns: Vec<Col>) -> Vec<Expr> {
        columns.into_iter().map(|column| self.columns.expr(column)).collect()
    }

    /// For each outer column, the position of a condition that equates it with an inner value, and that value.
    fn ties(&self, conditions: &[Expr], outer: &ColSet) -> Option<Vec<(Col, usize, Expr)>> {
        let tie = |column: &Col| {
            if !self.columns.has_exact_equality(*column) {
                return None;
            }
            conditions.iter().enumerate().find_map(|(position, condition)| {
                let equality = Equality::between(condition, outer).filter(|equality| !equality.null_safe)?;
                (Col::of(equality.left) == Some(*column)).then(|| (*column, position, equality.right.clone()))
            })
        };
        outer.iter().map(tie).collect()
    }

    fn substitute_ties(&mut self, mut filter: Node, ties: Vec<(Col, usize, Expr)>) -> Result<(Node, Renames)> {
        let mut node = filter.take_input();
        let Op::Filter(conditions) = filter.op else { return internal_err!("expected a filter") };
        let (mut locals, mut computed, mut rest) = (Renames::new(), Vec::new(), Vec::new());
        let available = node.columns();
        let untied = |(position, _): &(usize, Expr)| ties.iter().all(|(_, tied, _)| tied != position);
        let outer = ties.iter().map(|(column, ..)| *column).collect();
        let conditions = conditions.into_iter().enumerate().filter(untied).map(|(_, condition)| condition);
        let (correlated, plain): (Vec<_>, Vec<_>) = conditions.partition(|it| scalar::reads_any(it, &outer));
        for (column, _, value) in ties {
            let local = Col::of(&value).filter(|local| available.contains(local)).unwrap_or_else(|| {
                let local = self.columns.add_like(column);
                computed.push((local, value));
                local
            });
            locals.insert(column, local);
            rest.push(self.columns.expr(local).is_not_null());
        }
        rest.extend(correlated);
        node = node.filter(plain).compute(computed).filter(rest);
        node.op.rename(&locals, &self.columns)?;
        Ok((node, locals))
    }

    fn join_per_value(&mut self, node: Node, domain: &mut Domain) -> Result<(Node, Renames)> {
        let Node { op: Op::Join(Join { kind, on, .. }), inputs } = node else {
            return internal_err!("expected a join");
        };
        let Some((mut left, mut right)) = inputs.into_iter().collect_tuple() else {
            return internal_err!("a join has two inputs");
        };
        if kind == JoinKind::Inner && !domain.reaches(&left) {
            std::mem::swap(&mut left, &mut right);
        }
        let (left, locals) = self.per_value(left, domain)?;
        if kind != JoinKind::Full && !domain.reaches(&right) {
            let mut join = left.join(kind, right, on);
            join.op.rename(&locals, &self.columns)?;
            return Ok((join, locals));
        }
        let (right, right_locals) = self.per_value(right, domain)?;
        let (left_keys, right_keys) = (domain.keys(&locals), domain.keys(&right_locals));
        let mut conditions = self.pair_up(&left_keys, Operator::IsNotDistinctFrom, &right_keys);
        conditions.extend(on);
        let is_full = kind == JoinKind::Full;
        let mut join = left.join(kind, right, conditions);
        join.op.rename(&locals, &self.columns)?;
        if !is_full {
            return Ok((join, locals));
        }
        let merged: Renames = domain.outer.iter().map(|column| (*column, self.columns.add_like(*column))).collect();
        let either = |(left, right): (Expr, Expr)| when(left.clone().is_null(), right).otherwise(left);
        let values: Vec<_> = self.exprs(left_keys).into_iter().zip(self.exprs(right_keys)).map(either).try_collect()?;
        Ok((join.compute(domain.keys(&merged).into_iter().zip(values).collect()), merged))
    }

    fn union_per_value(&mut self, mut node: Node, domain: &mut Domain) -> Result<(Node, Renames)> {
        let Op::Union { columns, sources } = &mut node.op else { return internal_err!("expected a union") };
        for (input, source) in node.inputs.iter_mut().zip(sources) {
            let (branch, locals) = self.per_value(input.take(), domain)?;
            *input = branch;
            source.extend(domain.keys(&locals));
        }
        let locals = domain.outer.iter().map(|column| (*column, self.columns.add_like(*column))).collect();
        columns.extend(domain.keys(&locals));
        Ok((node, locals))
    }

    /// Numbers the rows of each value, and keeps a range of the numbers.
    fn limit_per_value(
        &mut self,
        skip: usize,
        fetch: Option<usize>,
        input: Node,
        domain: &mut Domain,
    ) -> Result<(Node, Renames)> {
        let mut call = WindowFunction::new(row_number_udwf(), Vec::new());
        call.params.order_by = order_of(&input).to_vec();
        call.params.window_frame = WindowFrame::new(Some(true));
        let (input, locals) = self.per_value(input, domain)?;
        call.params.partition_by = self.exprs(domain.keys(&locals));
        let number = self.columns.add("row_number", DataType::UInt64);
        let mut window = Op::Window(vec![(number, call.into())]);
        window.rename(&locals, &self.columns)?;
        let mut range = vec![self.columns.expr(number).gt(lit(skip as u64))];
        range.extend(fetch.map(|fetch| self.columns.expr(number).lt_eq(lit(skip.saturating_add(fetch) as u64))));
        Ok((input.under(window).filter(range), locals))
    }
}

fn order_of(mut node: &Node) -> &[Sort] {
    loop {
        match &node.op {
            Op::Sort(keys) => return keys,
            Op::Compute(_) | Op::Filter(_) | Op::Limit { .. } | Op::Hint(_) => node = &node.inputs[0],
            _ => return &[],
        }
    }
}

/// Takes out the conditions on `outer` that could as well be applied on top of `node`.
#[recursive]
fn hoist_conditions(node: &mut Node, outer: &ColSet, hoisted: &mut Vec<Expr>) {
    let open_inputs = match &node.op {
        Op::Join(Join { kind: JoinKind::Inner, .. }) => 2,
        Op::Join(Join { kind: JoinKind::Full, .. }) => 0,
        Op::Join(_) | Op::Filter(_) | Op::Compute(_) | Op::Sort(_) | Op::Hint(_) | Op::Generate { .. } => 1,
        _ => 0,
    };
    node.inputs.iter_mut().take(open_inputs).for_each(|input| hoist_conditions(input, outer, hoisted));
    if let Op::Filter(conditions) | Op::Join(Join { kind: JoinKind::Inner, on: conditions, .. }) = &mut node.op {
        hoisted.extend(conditions.extract_if(.., |condition| scalar::reads_any(condition, outer)));
    }
    if matches!(&node.op, Op::Filter(conditions) if conditions.is_empty()) {
        *node = node.take_input();
    }
}
