//! What the clauses of one SELECT leave to be computed: aggregates, window functions and select items.
//!
//! Each gets a slot as soon as it is resolved, so every expression is a scalar one over slots. Once all clauses are
//! resolved, the block adds the nodes that fill those slots.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use firesteel_common::Result;
use firesteel_functions::{Typed, external};
use firesteel_syntax::ast;
use indexmap::IndexMap;

use super::time_window::TimeWindow;
use crate::analyzer::Analyzer;
use crate::expression::Correlated;
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::Clause;
use crate::slot::{Slot, SlotId, slots_read};

type NamedWindow = (String, ast::Window);

#[derive(Default)]
pub(crate) struct Block<'a> {
    named_windows: [&'a [NamedWindow]; 2],
    pub time_window: Option<TimeWindow>,
    pub(super) aggregates: RefCell<IndexMap<Expr, Arc<Slot>>>,
    /// Each call of `grouping` or `grouping_id`, with its arguments.
    pub(super) groupings: RefCell<Vec<(Attribute, Vec<Typed>)>>,
    /// What is computed after grouping. Each reads only slots that are older than its own.
    pub(super) deferred: RefCell<BTreeMap<SlotId, Deferred>>,
    windows: RefCell<HashMap<Expr, Arc<Slot>>>,
    uses: RefCell<HashMap<SlotId, Uses>>,
    /// The columns that are grouping keys by themselves.
    pub(super) key_columns: RefCell<HashSet<SlotId>>,
    /// By fingerprint, if the block has a GROUP BY, and whether that has used each.
    subqueries: Option<RefCell<HashMap<u64, (Correlated, bool)>>>,
}

pub(super) struct Deferred {
    pub slot: Arc<Slot>,
    /// A window function, or a scalar expression.
    pub expr: Expr,
}

/// What a value is computed from, at any remove.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub aggregate: bool,
    pub window: bool,
    /// A select item or a generator's column.
    pub item: bool,
}

impl<'a> Block<'a> {
    pub fn new(named_windows: [&'a [NamedWindow]; 2], has_group_by: bool) -> Self {
        Self { named_windows, subqueries: has_group_by.then(RefCell::default), ..Self::default() }
    }

    pub fn named_windows(&self) -> impl Iterator<Item = &'a NamedWindow> {
        self.named_windows.into_iter().flatten()
    }

    pub fn is_key(&self, slot: &Slot) -> bool {
        self.key_columns.borrow().contains(&slot.id)
    }

    pub(super) fn has_aggregates(&self) -> bool {
        !self.aggregates.borrow().is_empty() || !self.groupings.borrow().is_empty()
    }

    pub(super) fn uses(&self, expr: &Expr) -> Result<Uses> {
        let known = self.uses.borrow();
        if known.is_empty() {
            return Ok(Uses::default());
        }
        Ok(slots_read(expr)?.iter().filter_map(|id| known.get(id)).fold(Uses::default(), |all, one| Uses {
            aggregate: all.aggregate || one.aggregate,
            window: all.window || one.window,
            item: all.item || one.item,
        }))
    }

    pub(super) fn mark(&self, slot: &Slot, uses: Uses) {
        self.uses.borrow_mut().insert(slot.id, uses);
    }

    /// Makes `expr` the value of `slot`.
    pub(super) fn defer(&self, slot: &Arc<Slot>, expr: Expr) -> Result<()> {
        let uses = self.uses(&expr)?;
        let is_window = matches!(expr, Expr::WindowFunction(_));
        self.mark(slot, Uses { window: uses.window || is_window, item: uses.item || !is_window, ..uses });
        self.deferred.borrow_mut().insert(slot.id, Deferred { slot: Arc::clone(slot), expr });
        Ok(())
    }

    pub fn defer_grouping(&self, result: &Attribute, args: Vec<Typed>) {
        self.mark(&result.slot, Uses { aggregate: true, ..Uses::default() });
        self.groupings.borrow_mut().push((result.clone(), args));
    }

    /// The expression that a select item was written as.
    pub fn definition(&self, item: &Attribute) -> Typed {
        match self.deferred.borrow().get(&item.slot.id) {
            Some(Deferred { expr, .. }) if !matches!(expr, Expr::WindowFunction(_)) => {
                Typed { expr: expr.clone(), ..item.typed() }
            }
            _ => item.typed(),
        }
    }

    /// Resolves a subquery. One that GROUP BY repeats is resolved once, so that its copies are equal expressions.
    pub fn subquery(
        &self,
        query: &ast::Query,
        clause: Clause,
        resolve: impl FnOnce() -> Result<Correlated>,
    ) -> Result<Correlated> {
        let Some(subqueries) = &self.subqueries else { return resolve() };
        if let Some((known, is_key)) = subqueries.borrow_mut().get_mut(&query.fingerprint) {
            *is_key |= clause == Clause::GroupBy;
            if *is_key || clause == Clause::Select {
                return Ok(known.clone());
            }
        }
        let resolved = resolve()?;
        if matches!(clause, Clause::Select | Clause::GroupBy) {
            subqueries.borrow_mut().insert(query.fingerprint, (resolved.clone(), clause == Clause::GroupBy));
        }
        Ok(resolved)
    }

    /// Adds the nodes that fill those of `wanted` that are deferred, and what they read in turn.
    pub(super) fn supply(&self, mut plan: LogicalPlan, mut wanted: Vec<SlotId>) -> Result<LogicalPlan> {
        let mut due = BTreeMap::new();
        while let Some(id) = wanted.pop() {
            if let Some(deferred) = self.deferred.borrow_mut().remove(&id) {
                let reads = slots_read(&deferred.expr)?;
                wanted.extend(&reads);
                due.insert(id, (deferred, reads));
            }
        }
        let mut stage_of: HashMap<SlotId, usize> = HashMap::new();
        let mut stages: BTreeMap<usize, Vec<Deferred>> = BTreeMap::new();
        for (id, (deferred, reads)) in due {
            let stage = reads.iter().filter_map(|read| stage_of.get(read)).max().map_or(0, |latest| latest + 1);
            stage_of.insert(id, stage);
            stages.entry(stage).or_default().push(deferred);
        }
        for stage in stages.into_values() {
            plan = compute(plan, stage)?;
        }
        Ok(plan)
    }

    /// The select list over `plan`. The slots in `also` are kept in the plan, under no name.
    pub(super) fn project(
        &self,
        analyzer: &Analyzer<'_>,
        plan: LogicalPlan,
        items: Vec<Attribute>,
        also: &[SlotId],
    ) -> Result<Relation> {
        let mut seen = HashSet::new();
        let mut wanted = Vec::new();
        for id in items.iter().map(|item| item.slot.id).chain(also.iter().copied()) {
            match self.deferred.borrow().get(&id) {
                Some(Deferred { expr, .. }) if !matches!(expr, Expr::WindowFunction(_)) && seen.insert(id) => {
                    wanted.extend(slots_read(expr)?);
                }
                _ => wanted.push(id),
            }
        }
        let plan = self.supply(plan, wanted)?;

        let value =
            |slot: &Slot| self.deferred.borrow_mut().remove(&slot.id).map_or_else(|| slot.column(), |it| it.expr);
        seen.clear();
        let (mut values, mut columns) = (Vec::new(), Vec::new());
        for item in items {
            let expr = value(&item.slot);
            let column = if seen.insert(item.slot.id) { item } else { analyzer.copy_of(&item) };
            values.push((expr, Arc::clone(&column.slot)));
            columns.push(column);
        }
        for id in also.iter().filter(|id| seen.insert(**id)) {
            let slot = analyzer.slot(*id)?;
            values.push((value(&slot), slot));
        }
        let (values, slots): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        Ok(Relation::new(node::project(plan, values.into_iter().zip(&slots))?, columns))
    }
}

/// Adds values that do not read each other.
fn compute(plan: LogicalPlan, stage: Vec<Deferred>) -> Result<LogicalPlan> {
    let (exprs, slots): (Vec<_>, Vec<_>) = stage.into_iter().map(|Deferred { expr, slot }| (expr, slot)).unzip();
    let mut scalars = Vec::new();
    let mut windows: IndexMap<_, Vec<_>> = IndexMap::new();
    for (expr, slot) in exprs.into_iter().zip(&slots) {
        match &expr {
            Expr::WindowFunction(window) => {
                let spec = (window.params.partition_by.clone(), window.params.order_by.clone());
                windows.entry(spec).or_default().push((expr, slot));
            }
            _ => scalars.push((expr, slot)),
        }
    }
    node::extend(windows.into_values().try_fold(plan, node::window)?, scalars)
}

impl Analyzer<'_> {
    /// `value` with a slot in the place of each of its aggregates.
    pub fn collect_aggregates(&self, block: &Block<'_>, value: Typed) -> Result<Typed> {
        self.replace_calls(value, |expr| matches!(expr, Expr::AggregateFunction(_)), |aggregate, label| {
            if block.uses(&aggregate).is_ok_and(|uses| uses.item || uses.aggregate || uses.window) {
                firesteel_common::bail!(
                    "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                    "The aggregate \"{label}\" reads a computed select item, not a column of FROM. Repeat its expression."
                );
            }
            if let Some(slot) = block.aggregates.borrow().get(&aggregate) {
                return Ok(Arc::clone(slot));
            }
            let slot = self.slot_for(label, &aggregate)?;
            block.mark(&slot, Uses { aggregate: true, ..Uses::default() });
            block.aggregates.borrow_mut().insert(aggregate, Arc::clone(&slot));
            Ok(slot)
        })
    }

    /// `value` with a slot in the place of each of its window functions.
    pub fn collect_windows(&self, block: &Block<'_>, value: Typed) -> Result<Typed> {
        self.replace_calls(
            value,
            |expr| matches!(expr, Expr::WindowFunction(_)),
            |window, label| {
                if let Some(slot) = block.windows.borrow().get(&window) {
                    return Ok(Arc::clone(slot));
                }
                let slot = self.slot_for(label, &window)?;
                block.windows.borrow_mut().insert(window.clone(), Arc::clone(&slot));
                block.defer(&slot, window)?;
                Ok(slot)
            },
        )
    }

    fn replace_calls(
        &self,
        value: Typed,
        is_call: impl Fn(&Expr) -> bool,
        slot_of: impl Fn(Expr, &str) -> Result<Arc<Slot>>,
    ) -> Result<Typed> {
        let replaced = value.expr.transform_up(|node| match is_call(&node) {
            true => Ok(Transformed::yes(slot_of(node, &value.label).map_err(external)?.column())),
            false => Ok(Transformed::no(node)),
        });
        Ok(Typed { expr: replaced.data()?, ..value })
    }

    /// Makes `value` a select item. A value that is already in a slot keeps that slot.
    pub(super) fn item(&self, block: &Block<'_>, name: &str, value: Typed) -> Result<Attribute> {
        let mut item = self.attribute_for(name, &value);
        match self.as_slot(&value.expr) {
            Some(slot) => item.slot = slot,
            None => block.defer(&item.slot, value.expr)?,
        }
        Ok(item)
    }
}
