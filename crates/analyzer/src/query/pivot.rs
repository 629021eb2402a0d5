//! PIVOT: each aggregate is computed once for each value, with a FILTER on that value.

use std::collections::{HashMap, HashSet};

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Result, bail, error};
use firesteel_functions::{Typed, cast, external};
use firesteel_syntax::ast;
use itertools::Itertools;

use super::Block;
use super::grouping::{Grouping, Keys};
use super::select::SelectList;
use crate::analyzer::Analyzer;
use crate::relation::Relation;
use crate::scope::{Clause, Env, Scope};
use crate::slot::{SlotId, slots_read};

impl Analyzer<'_> {
    pub(super) fn pivot(&self, input: Relation, pivot: &ast::Pivot, env: Env<'_>) -> Result<Relation> {
        let names = input.names();
        let scope = Scope::new(env, Clause::Other, &names);
        let column = self.pivot_column(&pivot.columns, scope)?;
        let (measures, calls) = self.measures(&pivot.aggregates, scope)?;

        let read = calls.values().chain([&column.expr]).map(slots_read).flatten_ok().collect::<Result<HashSet<_>>>()?;
        let items: Vec<_> = input.columns.iter().filter(|column| !read.contains(&column.slot.id)).cloned().collect();
        let mut keys = Keys::default();
        for item in &items {
            keys.add(item.typed());
        }

        // Spark gives NULL for a value that no row has, even to a count, unless a measure is of a variable-width type.
        let is_primitive = |measure: &Typed| measure.data_type.is_numeric() || measure.data_type == DataType::Boolean;
        let null_if_absent = measures.iter().all(is_primitive);
        let (block, mut list) = (Block::default(), SelectList { items, ..SelectList::default() });
        for item in &pivot.values {
            let (value, name) =
                self.pivot_value(item, &column.data_type, scope).map_err(|it| it.at(item.expr.offset))?;
            let matches = self.context.call("<=>", vec![column.clone(), value])?.expr;
            for measure in &measures {
                let mut cell = self.filtered(measure.clone(), &calls, &matches, &block)?;
                if null_if_absent {
                    let rows = self.filtered(self.context.call("count", Vec::new())?, &calls, &matches, &block)?;
                    cell =
                        self.context.call("when", vec![self.context.call(">", vec![rows, Typed::long(0)])?, cell])?;
                }
                let name = if measures.len() == 1 { name.clone() } else { format!("{name}_{}", measure.label) };
                list.items.push(self.item(&block, &name, cell)?);
            }
        }
        let grouping = Grouping::new(self, keys, None, &names, &block)?;
        grouping.rewrite_select_list(self, &mut list, &block)?;
        let plan = grouping.aggregate(self, input.plan.clone(), &block)?;
        self.finish_select_list(plan, list, &block, &[])
    }

    fn pivot_column(&self, columns: &[ast::Name], scope: Scope<'_>) -> Result<Typed> {
        let columns = columns.iter().map(|name| Ok(self.name(name, scope)?.value)).collect::<Result<Vec<_>>>()?;
        let column = match <[Typed; 1]>::try_from(columns) {
            Ok([single]) => single,
            Err(several) => self.row(several)?,
        };
        if firesteel_functions::operator::sort_key(column.clone(), &self.context).is_err() {
            bail!(
                "INCOMPARABLE_PIVOT_COLUMN",
                "PIVOT cannot compare values of \"{}\", which is {}.",
                column.label,
                column.data_type.sql()
            );
        }
        Ok(column)
    }

    /// The measures, labelled with their aliases, and the aggregate that each slot in them stands for.
    fn measures(&self, items: &[ast::SelectItem], scope: Scope<'_>) -> Result<(Vec<Typed>, HashMap<SlotId, Expr>)> {
        let block = Block::default();
        let mut measures = Vec::new();
        for item in items {
            let measure = self.expression(&item.expr, scope.in_clause(Clause::Select).collecting(&block))?;
            let is_aggregate = |id| block.aggregates.borrow().values().any(|slot| slot.id == id);
            if !slots_read(&measure.expr)?.into_iter().all(is_aggregate) {
                let error =
                    error!("MISSING_AGGREGATION", "PIVOT needs an aggregate, but \"{}\" is not one.", measure.label);
                return Err(error.at(item.expr.offset));
            }
            measures.push(match item.aliases.first() {
                Some(alias) => measure.with_label(alias),
                None => measure,
            });
        }
        Ok((measures, block.aggregates.take().into_iter().map(|(call, slot)| (slot.id, call)).collect()))
    }

    /// A value in the type of the pivot column, and the name of its columns.
    fn pivot_value(&self, item: &ast::SelectItem, wanted: &DataType, scope: Scope<'_>) -> Result<(Typed, String)> {
        let value = self.expression(&item.expr, scope)?;
        if !value.is_foldable() {
            bail!("NON_LITERAL_PIVOT_VALUES", "The values of PIVOT must be constants, but \"{}\" is not.", value.label);
        }
        if !cast::can_cast(&value.data_type, wanted, self.context.mode) {
            bail!(
                "PIVOT_VALUE_DATA_TYPE_MISMATCH",
                "The value \"{}\" is {}, but the pivot column is {}.",
                value.label,
                value.data_type.sql(),
                wanted.sql()
            );
        }
        let name = match (item.aliases.first(), self.coerce(value.clone(), &DataType::String)?.constant()?) {
            (Some(alias), _) => alias.clone(),
            (None, Some(ScalarValue::Utf8View(Some(text)))) => text,
            (None, _) => "null".to_owned(),
        };
        Ok((self.coerce(value, wanted)?, name))
    }

    /// `measure` over just the rows that pass `condition`.
    fn filtered(
        &self,
        measure: Typed,
        calls: &HashMap<SlotId, Expr>,
        condition: &Expr,
        block: &Block<'_>,
    ) -> Result<Typed> {
        let restricted = measure.expr.transform_up(|node| {
            let call = self.as_slot(&node).and_then(|slot| calls.get(&slot.id));
            let mut node = call.cloned().unwrap_or(node);
            if let Expr::AggregateFunction(aggregate) = &mut node {
                let own = aggregate.params.filter.take().map(|own| Typed::new(*own, DataType::Boolean));
                let both = [Typed::new(condition.clone(), DataType::Boolean)].into_iter().chain(own).collect();
                aggregate.params.filter = Some(Box::new(self.combine("and", both).map_err(external)?.expr));
            }
            Ok(Transformed::yes(node))
        });
        self.collect_aggregates(block, Typed { expr: restricted.data()?, ..measure })
    }
}
