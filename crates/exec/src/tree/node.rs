//! Building, walking and copying nodes.

use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::Sort;
use firesteel_plan::Distribution;
use recursive::recursive;

use super::{Col, ColSet, Columns, Join, JoinKind, Op, Renames, Side};
use crate::scalar;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Node>,
}

/// The body of [`Op::exprs`] and of [`Op::exprs_mut`].
macro_rules! exprs {
    ($op:ident, $iter:ident $(, $mutable:tt)?) => {
        match $op {
            Op::Scan(scan) => scan.filters.$iter().collect(),
            Op::Values { rows, .. } | Op::Expand { projections: rows, .. } => rows.$iter().flatten().collect(),
            Op::Compute(values) | Op::Aggregate { calls: values, .. } | Op::Partial { calls: values, .. } | Op::Window(values) => {
                values.$iter().map(|(_, expr)| expr).collect()
            }
            Op::Filter(conditions) => conditions.$iter().collect(),
            Op::Join(join) => join.on.$iter().collect(),
            Op::Sort(keys) => keys.$iter().map(|key| & $($mutable)? key.expr).collect(),
            Op::Top(top) => {
                top.partition_by.$iter().chain(top.order_by.$iter().map(|key| & $($mutable)? key.expr)).collect()
            }
            Op::Generate { elements, .. } => vec![elements],
            Op::Exchange(exchange) => {
                let mut keys: Vec<_> = exchange.sort_by.$iter().map(|key| & $($mutable)? key.expr).collect();
                match & $($mutable)? exchange.distribution {
                    Distribution::Hash(more) | Distribution::Rebalance(more) => keys.extend(more),
                    Distribution::Range(more) => keys.extend(more.$iter().map(|key| & $($mutable)? key.expr)),
                    Distribution::Unchanged | Distribution::Coalesce | Distribution::RoundRobin => {}
                }
                keys
            }
            Op::Reuse { .. }
            | Op::Merge { .. }
            | Op::Limit { .. }
            | Op::Union { .. }
            | Op::Hint(_)
            | Op::Recursive { .. }
            | Op::Level { .. } => Vec::new(),
        }
    };
}

/// The body of [`Op::defined`] and of [`Op::defined_mut`].
macro_rules! defined {
    ($op:ident, $iter:ident) => {
        match $op {
            Op::Scan(super::Scan { columns, .. }) => columns.$iter().map(|(column, _)| column).collect(),
            Op::Reuse { columns, .. } => columns.$iter().map(|(_, here)| here).collect(),
            Op::Compute(values)
            | Op::Aggregate { calls: values, .. }
            | Op::Merge { calls: values, .. }
            | Op::Window(values) => values.$iter().map(|(column, _)| column).collect(),
            Op::Values { columns, .. }
            | Op::Partial { states: columns, .. }
            | Op::Union { columns, .. }
            | Op::Generate { generated: columns, .. }
            | Op::Expand { columns, .. }
            | Op::Recursive { columns, .. }
            | Op::Level { columns, .. } => columns.$iter().collect(),
            Op::Join(Join { kind: JoinKind::Mark(column), .. }) => vec![column],
            Op::Filter(_)
            | Op::Join(_)
            | Op::Top(_)
            | Op::Sort(_)
            | Op::Limit { .. }
            | Op::Exchange(_)
            | Op::Hint(_) => Vec::new(),
        }
    };
}

impl Op {
    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(self, iter)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(self, iter_mut, mut)
    }

    /// The columns that it adds.
    pub fn defined(&self) -> Vec<&Col> {
        defined!(self, iter)
    }

    fn defined_mut(&mut self) -> Vec<&mut Col> {
        defined!(self, iter_mut)
    }

    /// Adds the columns that it reads to `found`.
    pub fn add_reads(&self, found: &mut ColSet) {
        self.exprs().into_iter().for_each(|expr| scalar::add_reads(expr, found));
        match self {
            Self::Aggregate { keys, .. } | Self::Partial { keys, .. } => found.extend(keys),
            Self::Merge { keys, states, .. } => found.extend(keys.iter().chain(states)),
            Self::Union { sources, .. } | Self::Recursive { sources, .. } => found.extend(sources.iter().flatten()),
            _ => {}
        }
    }

    pub fn is_volatile(&self) -> bool {
        self.exprs().into_iter().any(Expr::is_volatile)
    }

    pub fn can_fail(&self) -> bool {
        self.exprs().into_iter().any(scalar::can_fail)
    }

    /// The PARTITION BY and ORDER BY of a window.
    fn layout(&self) -> Option<(&[Expr], &[Sort])> {
        let Self::Window(calls) = self else { return None };
        let Expr::WindowFunction(call) = &calls.first()?.1 else { return None };
        Some((&call.params.partition_by, &call.params.order_by))
    }

    /// Whether both are windows, and this one leaves its rows in an order that serves `other`.
    pub fn sorts_for(&self, other: &Self) -> bool {
        let Some(((keys, order), (wanted_keys, wanted_order))) = self.layout().zip(other.layout()) else {
            return false;
        };
        let further = wanted_keys.iter().filter(|key| !keys.contains(key)).count();
        let Some((leading, rest)) = order.split_at_checked(further) else { return false };
        let mut given = keys.iter().chain(leading.iter().map(|key| &key.expr));
        wanted_keys.iter().all(|key| given.clone().any(|it| it == key))
            && given.all(|key| wanted_keys.contains(key))
            && rest.starts_with(wanted_order)
            && !self.is_volatile()
    }

    /// Renames both what it reads and what it adds.
    pub fn rename(&mut self, renames: &Renames, columns: &Columns) -> Result<()> {
        for expr in self.exprs_mut() {
            scalar::rename(expr, renames, columns)?;
        }
        let rename = |column: &mut Col| *column = renames.get(column).copied().unwrap_or(*column);
        self.defined_mut().into_iter().for_each(rename);
        match self {
            Self::Aggregate { keys, .. } | Self::Partial { keys, .. } => keys.iter_mut().for_each(rename),
            Self::Merge { keys, states, .. } => keys.iter_mut().chain(states).for_each(rename),
            Self::Union { sources, .. } | Self::Recursive { sources, .. } => {
                sources.iter_mut().flatten().for_each(rename);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Node {
    pub fn leaf(op: Op) -> Self {
        Self { op, inputs: Vec::new() }
    }

    /// One row with no columns.
    pub fn unit() -> Self {
        Self::leaf(Op::Values { columns: Vec::new(), rows: vec![Vec::new()] })
    }

    pub fn empty(columns: impl IntoIterator<Item = Col>) -> Self {
        Self::leaf(Op::Values { columns: columns.into_iter().collect(), rows: Vec::new() })
    }

    /// Reads shared subplan `id`. Each pair is a column's number there, and its number here.
    pub fn reuse(id: usize, columns: impl IntoIterator<Item = (Col, Col)>) -> Self {
        Self::leaf(Op::Reuse { id, columns: columns.into_iter().collect() })
    }

    /// Puts `op` on top.
    pub fn under(self, op: Op) -> Self {
        Self { op, inputs: vec![self] }
    }

    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() { self } else { self.under(Op::Filter(conditions)) }
    }

    pub fn compute(self, values: Vec<(Col, Expr)>) -> Self {
        if values.is_empty() { self } else { self.under(Op::Compute(values)) }
    }

    pub fn join(self, kind: JoinKind, right: Self, on: Vec<Expr>) -> Self {
        Self {
            op: Op::Join(Join { kind, on, build: Side::Right, rows: [0.0; 2], output: 0.0 }),
            inputs: vec![self, right],
        }
    }

    /// Moves the node out, leaving a placeholder.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::empty([]))
    }

    /// Moves the first input out, leaving a placeholder.
    pub fn take_input(&mut self) -> Self {
        self.inputs[0].take()
    }

    pub fn map_inputs(mut self, mut rule: impl FnMut(Self) -> Result<Self>) -> Result<Self> {
        for input in &mut self.inputs {
            *input = rule(input.take())?;
        }
        Ok(self)
    }

    /// Applies `rule` to every node, inputs first.
    #[recursive]
    pub fn rewrite_up(self, rule: &mut dyn FnMut(Self) -> Result<Self>) -> Result<Self> {
        let node = self.map_inputs(|input| input.rewrite_up(rule))?;
        rule(node)
    }

    pub fn is_unit(&self) -> bool {
        matches!(&self.op, Op::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.op, Op::Values { rows, .. } if rows.is_empty())
    }

    /// The node and all below it, parents first.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|node| pending.extend(node.inputs.iter().rev())))
    }

    /// The columns that a parent may read.
    pub fn columns(&self) -> ColSet {
        let (mut found, mut pending) = (ColSet::new(), vec![self]);
        while let Some(node) = pending.pop() {
            found.extend(node.op.defined());
            match &node.op {
                Op::Aggregate { keys, .. } | Op::Partial { keys, .. } | Op::Merge { keys, .. } => found.extend(keys),
                Op::Union { .. } | Op::Recursive { .. } => {}
                Op::Join(join) if !join.kind.shows_right() => pending.push(&node.inputs[0]),
                _ => pending.extend(&node.inputs),
            }
        }
        found
    }

    /// Whether the last sort of its rows serves `window`.
    pub fn is_sorted_for(&self, window: &Op) -> bool {
        let keeps_order = |node: &&Self| matches!(node.op, Op::Compute(_) | Op::Filter(_) | Op::Top(_) | Op::Window(_));
        let below = std::iter::successors(Some(self), |node| node.inputs.first()).take_while(keeps_order);
        let windows = below.map(|node| &node.op).filter(|op| matches!(op, Op::Window(_))).collect::<Vec<_>>();
        let sorter =
            windows.into_iter().rev().reduce(|sorter, next| if sorter.sorts_for(next) { sorter } else { next });
        sorter.is_some_and(|sorter| sorter.sorts_for(window))
    }

    /// The columns that it reads from enclosing queries.
    pub fn outer_columns(&self) -> ColSet {
        let mut found = ColSet::new();
        self.descendants().for_each(|node| node.op.add_reads(&mut found));
        self.descendants().flat_map(|node| node.op.defined()).for_each(|column| _ = found.remove(column));
        found
    }

    /// Whether all its uses in a statement are free to read one result.
    pub fn can_be_shared(&self) -> bool {
        self.outer_columns().is_empty() && !self.descendants().any(|node| matches!(node.op, Op::Level { .. }))
    }

    /// A copy with columns of its own. Those that `renames` does not give yet are added to it.
    pub fn copy(&self, renames: &mut Renames, columns: &mut Columns) -> Result<Self> {
        for column in self.descendants().flat_map(|node| node.op.defined()) {
            renames.entry(*column).or_insert_with(|| columns.add_like(*column));
        }
        self.renamed(renames, columns)
    }

    pub fn renamed(&self, renames: &Renames, columns: &Columns) -> Result<Self> {
        self.clone().rewrite_up(&mut |mut node| node.op.rename(renames, columns).map(|()| node))
    }
}
