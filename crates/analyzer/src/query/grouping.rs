//! The Aggregate node of a block, and the rewriting of what follows it in terms of the grouping keys.
//!
//! `SELECT a + 1, sum(b) ... GROUP BY ROLLUP(a + 1)` becomes
//!
//!     Aggregate by key, set: sum(b)
//!       Expand (b, a + 1 AS key, 0 AS set), (b, NULL AS key, 1 AS set)

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, lit};
use firesteel_common::{DataType, Error, Result, bail, error};
use firesteel_functions::{Typed, external};
use indexmap::IndexMap;
use itertools::Itertools;

use super::Block;
use super::select::SelectList;
use crate::analyzer::Analyzer;
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::Names;
use crate::slot::{Slot, SlotId, outer_slot, slots_read, subquery_of};

/// Positions in [`Keys`].
pub(super) type KeySet = BTreeSet<usize>;

/// The distinct expressions that rows are grouped by.
#[derive(Default)]
pub(super) struct Keys(IndexMap<Expr, Typed>);

impl Keys {
    pub fn add(&mut self, key: Typed) -> usize {
        let known = commuted(&key.expr).and_then(|swapped| self.0.get_index_of(&swapped));
        known.unwrap_or_else(|| self.0.insert_full(key.expr.clone(), key).0)
    }
}

struct Key {
    written: Typed,
    /// With grouping sets, the column of Expand that holds the key or NULL.
    expanded: Option<Arc<Slot>>,
    /// What the Aggregate node groups by.
    grouped_by: (Expr, Arc<Slot>),
}

/// Grouping sets, and the columns of Expand that tell them apart.
struct Sets {
    sets: Vec<KeySet>,
    /// Spark's `grouping_id()`: a bit for each key, set where the key is not in the set.
    id: Attribute,
    /// The position of the set, if one comes twice.
    position: Option<Attribute>,
}

pub(super) struct Grouping {
    keys: Vec<Key>,
    sets: Option<Sets>,
    /// The value of each key after grouping.
    replacements: HashMap<Expr, Expr>,
    /// The columns of FROM, which are gone after grouping.
    input: HashMap<SlotId, Attribute>,
    /// Whether the keys come from GROUP BY ALL.
    inferred: bool,
}

/// Why an expression cannot be computed after grouping.
pub(super) enum Ungrouped {
    Column(Box<Attribute>),
    Other(Error),
}

impl From<Error> for Ungrouped {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Ungrouped {
    pub fn into_error(self, describe: impl FnOnce(&Attribute) -> Error) -> Error {
        match self {
            Self::Column(column) => describe(&column),
            Self::Other(error) => error,
        }
    }
}

impl Grouping {
    pub fn new(
        analyzer: &Analyzer<'_>,
        keys: Keys,
        sets: Option<Vec<KeySet>>,
        input: &Names<'_>,
        block: &Block<'_>,
    ) -> Result<Self> {
        if sets.is_some() && keys.0.len() > 64 {
            bail!("GROUPING_SIZE_LIMIT_EXCEEDED", "Grouping sets can have at most 64 expressions between them.");
        }
        let sets = sets.map(|sets| Sets {
            id: analyzer.attribute("grouping_id", &DataType::Long, false),
            position: (!sets.iter().all_unique()).then(|| analyzer.attribute("grouping_set", &DataType::Long, false)),
            sets,
        });
        let input = input.columns.iter().chain(input.hidden).map(|column| (column.slot.id, column.clone())).collect();
        let mut grouping = Self { keys: Vec::new(), sets, replacements: HashMap::new(), input, inferred: false };
        for key in keys.0.into_values() {
            grouping.add_key(analyzer, key, block)?;
        }
        Ok(grouping)
    }

    pub fn inferred(self) -> Self {
        Self { inferred: true, ..self }
    }

    fn add_key(&mut self, analyzer: &Analyzer<'_>, written: Typed, block: &Block<'_>) -> Result<()> {
        block.key_columns.borrow_mut().extend(analyzer.as_slot(&written.expr).map(|slot| slot.id));
        let expanded = self.sets.as_ref().map(|_| analyzer.attribute(&written.label, &written.data_type, true));
        let value = expanded.as_ref().map_or_else(|| written.clone(), Attribute::typed);
        let key = analyzer.grouping_key(value.clone())?;
        let slot = analyzer.as_slot(&key.expr).unwrap_or_else(|| analyzer.attribute_for(&value.label, &key).slot);
        // Where the key is not the value itself, as under a collation, any value of the group stands for it.
        let result = match key.data_type == value.data_type {
            true => slot.column(),
            false => analyzer.collect_aggregates(block, analyzer.context.call("first", vec![value])?)?.expr,
        };
        if let Some(swapped) = commuted(&written.expr) {
            self.replacements.entry(swapped).or_insert_with(|| result.clone());
        }
        self.replacements.insert(written.expr.clone(), result);
        self.keys.push(Key { written, expanded: expanded.map(|column| column.slot), grouped_by: (key.expr, slot) });
        Ok(())
    }

    /// `expr` over the grouped rows.
    pub fn rewrite(&self, analyzer: &Analyzer<'_>, expr: Expr) -> Result<Expr, Ungrouped> {
        if let Some(key) = self.replacements.get(&expr) {
            return Ok(key.clone());
        }
        let mut ungrouped = None;
        let rewritten = expr.transform_down(|mut node| {
            // Functions rely on their constant arguments staying constant.
            if let Some(key) = self.replacements.get(&node).filter(|_| !is_constant(&node)) {
                return Ok(Transformed::new(key.clone(), true, TreeNodeRecursion::Jump));
            }
            let read = match subquery_of(&mut node) {
                Some(subquery) => self.rewrite_subquery(analyzer, subquery).map_err(external)?,
                None => analyzer.as_slot(&node).map(|slot| slot.id),
            };
            ungrouped = ungrouped.or(read.and_then(|id| self.input.get(&id)));
            Ok(Transformed::no(node))
        });
        let rewritten = rewritten.data().map_err(Error::from)?;
        ungrouped.map_or(Ok(rewritten), |column| Err(Ungrouped::Column(Box::new(column.clone()))))
    }

    /// Points a subquery's outer references at the keys. Returns a column of FROM that it reads and that is no key.
    fn rewrite_subquery(
        &self,
        analyzer: &Analyzer<'_>,
        subquery: &mut datafusion::logical_expr::Subquery,
    ) -> Result<Option<SlotId>> {
        let mut moved = HashMap::new();
        for reference in &mut subquery.outer_ref_columns {
            let Some(column) = outer_slot(reference).and_then(|id| self.input.get(&id)) else { continue };
            match self.replacements.get(&column.slot.column()) {
                None => return Ok(Some(column.slot.id)),
                Some(key) if column.slot.is(key) => {}
                Some(key @ Expr::Column(_)) => {
                    *reference = analyzer.seen_from_subquery(key.clone())?;
                    moved.insert(column.slot.id, reference.clone());
                }
                Some(_) => return Err(Error::unsupported("a subquery that reads a grouping key of this type")),
            }
        }
        if !moved.is_empty() {
            let redirect = |expr: Expr| {
                expr.transform_up(|node| {
                    Ok(match outer_slot(&node).and_then(|id| moved.get(&id)) {
                        Some(key) => Transformed::yes(key.clone()),
                        None => Transformed::no(node),
                    })
                })
            };
            let plan = LogicalPlan::clone(&subquery.subquery);
            subquery.subquery =
                Arc::new(plan.transform_up_with_subqueries(|node| node.map_expressions(redirect))?.data);
        }
        Ok(None)
    }

    /// Rewrites the select items, and the window functions and generators among them.
    pub fn rewrite_select_list(&self, analyzer: &Analyzer<'_>, list: &mut SelectList, block: &Block<'_>) -> Result<()> {
        let rewrite = |expr: Expr| {
            self.rewrite(analyzer, expr).map_err(|ungrouped| ungrouped.into_error(|column| self.not_grouped(column)))
        };
        for deferred in block.deferred.borrow_mut().values_mut() {
            deferred.expr = rewrite(std::mem::take(&mut deferred.expr))?;
        }
        for generator in &mut list.generators {
            generator.elements = rewrite(std::mem::take(&mut generator.elements))?;
        }
        for item in list.items.iter_mut().filter(|item| self.input.contains_key(&item.slot.id)) {
            let key = Typed { expr: rewrite(item.slot.column())?, ..item.typed() };
            if !item.slot.is(&key.expr) {
                item.slot = analyzer.item(block, &item.name, key)?.slot;
            }
        }
        Ok(())
    }

    fn not_grouped(&self, column: &Attribute) -> Error {
        let name = &column.name;
        match (self.inferred, self.keys.is_empty() && self.sets.is_none()) {
            (true, true) => error!(
                "UNRESOLVED_ALL_IN_GROUP_BY",
                "GROUP BY ALL finds no keys, because `{name}` is only selected beside an aggregate. List the keys."
            ),
            (false, true) => error!(
                "MISSING_GROUP_BY",
                "The query aggregates all its rows, so it cannot also select `{name}`. Add GROUP BY, or an OVER clause."
            ),
            (_, false) => error!(
                "MISSING_AGGREGATION",
                "`{name}` is neither grouped by nor aggregated. Add it to GROUP BY, or write any_value({name})."
            ),
        }
    }

    pub fn aggregate(self, analyzer: &Analyzer<'_>, mut plan: LogicalPlan, block: &Block<'_>) -> Result<LogicalPlan> {
        self.defer_grouping_functions(analyzer, block)?;
        let (aggregates, slots): (Vec<_>, Vec<_>) = block.aggregates.take().into_iter().unzip();
        let mut keys: Vec<_> = self.keys.iter().map(|key| (key.grouped_by.0.clone(), &key.grouped_by.1)).collect();
        if let Some(sets) = &self.sets {
            plan = self.expand(plan, sets, &aggregates)?;
            keys.extend(sets.columns().map(|column| (column.slot.column(), &column.slot)));
        }
        node::aggregate(plan, keys.into_iter().unique_by(|(_, slot)| slot.id), aggregates.into_iter().zip(&slots))
    }

    fn expand(&self, plan: LogicalPlan, sets: &Sets, aggregates: &[Expr]) -> Result<LogicalPlan> {
        let read: Vec<_> = aggregates.iter().map(slots_read).flatten_ok().collect::<Result<_>>()?;
        let passed: Vec<_> = read.iter().unique().filter_map(|id| Some(&self.input.get(id)?.slot)).collect();
        let mut projections = Vec::with_capacity(sets.sets.len());
        for (position, set) in sets.sets.iter().enumerate() {
            let mut values: Vec<_> = passed.iter().map(|slot| slot.column()).collect();
            let mut id = 0i64;
            for (index, Key { written, .. }) in self.keys.iter().enumerate() {
                let present = set.contains(&index);
                values.push(if present { written.expr.clone() } else { Typed::null(written.data_type.clone())?.expr });
                id = id << 1 | i64::from(!present);
            }
            values.push(lit(id));
            values.extend(sets.position.as_ref().map(|_| lit(position as i64)));
            projections.push(values);
        }
        let keys = self.keys.iter().filter_map(|key| key.expanded.as_ref());
        node::expand(plan, projections, passed.into_iter().chain(keys).chain(sets.columns().map(|column| &column.slot)))
    }

    fn defer_grouping_functions(&self, analyzer: &Analyzer<'_>, block: &Block<'_>) -> Result<()> {
        for (result, args) in block.groupings.take() {
            let Some(sets) = &self.sets else {
                bail!("UNSUPPORTED_GROUPING_EXPRESSION", "{}() needs GROUPING SETS, CUBE or ROLLUP.", result.name);
            };
            let keys = || self.keys.iter().map(|key| &key.written);
            let listed = keys().map(|key| &key.label).join(", ");
            let value = match (&result.data_type, args.as_slice()) {
                (DataType::Byte, [arg]) => {
                    let Some(from_end) = keys().rev().position(|key| key.expr == arg.expr) else {
                        bail!("GROUPING_COLUMN_MISMATCH", "grouping({}) must name one of: {listed}.", arg.label);
                    };
                    let shifted = analyzer.context.call(">>", vec![sets.id.typed(), Typed::int(from_end as i32)])?;
                    analyzer.coerce(analyzer.context.call("&", vec![shifted, Typed::long(1)])?, &DataType::Byte)?
                }
                (_, args) if args.is_empty() || args.iter().map(|arg| &arg.expr).eq(keys().map(|key| &key.expr)) => {
                    sets.id.typed()
                }
                _ => bail!("GROUPING_ID_COLUMN_MISMATCH", "grouping_id takes no arguments, or exactly: {listed}."),
            };
            block.defer(&result.slot, value.expr)?;
        }
        Ok(())
    }
}

impl Sets {
    fn columns(&self) -> impl Iterator<Item = &Attribute> {
        std::iter::once(&self.id).chain(&self.position)
    }
}

fn is_constant(expr: &Expr) -> bool {
    !expr.is_volatile() && slots_read(expr).is_ok_and(|slots| slots.is_empty())
}

/// `b + a` for `a + b`, and likewise for the other operators whose operands may swap.
fn commuted(expr: &Expr) -> Option<Expr> {
    let mut swapped = expr.clone();
    match &mut swapped {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            *op = if matches!(op, Operator::Plus | Operator::Multiply) { *op } else { op.swap()? };
            std::mem::swap(left, right);
        }
        Expr::ScalarFunction(call) if matches!(call.name(), "+" | "*") => call.args.reverse(),
        _ => return None,
    }
    Some(swapped)
}

impl Analyzer<'_> {
    /// One row for each distinct combination of the visible columns.
    pub(super) fn distinct(&self, relation: Relation) -> Result<Relation> {
        check_comparable(&relation.columns)?;
        if relation.columns.is_empty() {
            return Ok(relation.map_plan(|plan| node::limit(plan, None, Some(1))));
        }
        let (block, mut keys) = (Block::default(), Keys::default());
        for column in &relation.columns {
            keys.add(column.typed());
        }
        let grouping = Grouping::new(self, keys, None, &relation.names(), &block)?;
        let mut list = SelectList { items: relation.columns, ..SelectList::default() };
        grouping.rewrite_select_list(self, &mut list, &block)?;
        let plan = grouping.aggregate(self, relation.plan, &block)?;
        self.finish_select_list(plan, list, &block, &[])
    }
}

/// DISTINCT and the set operations compare whole rows.
pub(super) fn check_comparable(columns: &[Attribute]) -> Result<()> {
    for Attribute { name, data_type, .. } in columns {
        if data_type.contains(&|inner| matches!(inner, DataType::Map(..))) {
            bail!(
                "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE",
                "Rows cannot be compared, because `{name}` holds a MAP. Select map_entries({name}) instead."
            );
        }
        if data_type.contains(&|inner| *inner == DataType::Variant) {
            bail!(
                "UNSUPPORTED_FEATURE.SET_OPERATION_ON_VARIANT_TYPE",
                "Rows cannot be compared, because `{name}` holds a VARIANT. Select to_json({name}) instead."
            );
        }
    }
    Ok(())
}
