//! The operators of pipe syntax: `FROM t |> WHERE ... |> AGGREGATE ...`.

use firesteel_common::settings::sql;
use firesteel_common::{Result, bail, error};
use firesteel_syntax::ast::{self, ExprKind, Literal, PipeOperator};

use super::Block;
use super::group_by::at_position;
use super::grouping::{Grouping, Keys};
use super::select::{SelectList, column_name};
use crate::analyzer::Analyzer;
use crate::expression::unresolved_column;
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Names, Scope};

impl Analyzer<'_> {
    pub(super) fn pipe(&self, input: Relation, operator: &PipeOperator, env: Env<'_>) -> Result<Relation> {
        match operator {
            PipeOperator::Select(select) => {
                self.select_from(input, select, &ast::Organization::default(), Clause::PipeSelect, env)
            }
            PipeOperator::Extend(items) => self.extend(input, items, env),
            PipeOperator::Set(assignments) => {
                assignments.iter().try_fold(input, |input, (name, value)| self.set(input, name, value, env))
            }
            PipeOperator::Drop(names) => names.iter().try_fold(input, |mut input, name| {
                let dropped = input.columns.remove(self.position_of(name, &input)?);
                Ok(input.hiding(dropped))
            }),
            PipeOperator::As(alias) => Ok(input.qualified([alias.clone()])),
            PipeOperator::Where(condition) => {
                let condition = self.condition(condition, &input.names(), env)?;
                Ok(input.map_plan(|plan| node::filter(plan, condition)))
            }
            PipeOperator::Step(step) => self.step(input, step, &[], env),
            PipeOperator::Sample(sample) => self.sample(input, sample, env),
            PipeOperator::SetOperation { operator, all, right } => {
                self.set_operation(*operator, *all, vec![input, self.body(right, env)?])
            }
            PipeOperator::Organization(organization) => self.organize(input, organization, env),
            PipeOperator::Aggregate { aggregates, group_by } => self.pipe_aggregate(input, aggregates, group_by, env),
        }
    }

    fn extend(&self, input: Relation, items: &[ast::SelectItem], env: Env<'_>) -> Result<Relation> {
        let Relation { plan, mut columns, hidden } = input;
        let block = Block::default();
        let names = Names::new(&columns, &hidden);
        let mut list =
            self.select_list(items, Scope::new(env, Clause::PipeSelect, &names).collecting(&block), &block)?;
        if list.has_star {
            bail!("INVALID_USAGE_OF_STAR_OR_REGEX", "EXTEND cannot take `*`. It keeps every column anyway.");
        }
        // Hidden columns go through the projection too, and first, so that they keep their slots.
        let width = hidden.len();
        columns.append(&mut list.items);
        list.items = hidden.into_iter().chain(columns).collect();
        let mut relation = self.finish_select_list(plan, list, &block, &[])?;
        relation.hidden = relation.columns.drain(..width).collect();
        Ok(relation)
    }

    fn set(&self, input: Relation, name: &str, value: &ast::Expr, env: Env<'_>) -> Result<Relation> {
        let position = self.position_of(&ast::Name::single(name, value.offset), &input)?;
        let item = ast::SelectItem { expr: value.clone(), aliases: vec![name.to_owned()] };
        let mut relation = self.extend(input, &[item], env)?;
        let replaced = relation.columns.swap_remove(position);
        Ok(relation.hiding(replaced))
    }

    fn position_of(&self, name: &ast::Name, input: &Relation) -> Result<usize> {
        let found = self.find_column(&name.parts, &input.names())?.filter(|found| found.fields.is_empty());
        let position = |found: &Attribute| input.columns.iter().position(|column| column.slot.id == found.slot.id);
        found.and_then(|found| position(found.attribute)).ok_or_else(|| unresolved_column(name, &input.columns))
    }

    /// The result has the keys first, then the aggregates.
    fn pipe_aggregate(
        &self,
        input: Relation,
        aggregates: &[ast::SelectItem],
        group_by: &[ast::SelectItem],
        env: Env<'_>,
    ) -> Result<Relation> {
        let (block, names) = (Block::new(Default::default(), true), Names::new(&input.columns, &input.hidden));
        let scope = Scope::new(env, Clause::Select, &names).collecting(&block);
        let (mut keys, mut items) = (Keys::default(), Vec::new());
        for item in group_by {
            let key = self.pipe_key(item, scope.in_clause(Clause::GroupBy), &block)?;
            keys.add(block.definition(&key));
            items.push(key);
        }
        let mut list = self.select_list(aggregates, scope, &block)?;
        for item in &list.items {
            let uses = block.uses(&item.slot.column())?;
            if !uses.aggregate || uses.window {
                bail!(
                    "PIPE_OPERATOR_AGGREGATE_EXPRESSION_CONTAINS_NO_AGGREGATE_FUNCTION",
                    "\"{}\" is not an aggregate. Move it to GROUP BY, or to a later EXTEND.",
                    item.name
                );
            }
        }
        items.append(&mut list.items);
        let mut list = SelectList { items, ..list };
        let grouping = Grouping::new(self, keys, None, &names, &block)?;
        grouping.rewrite_select_list(self, &mut list, &block)?;
        let plan = grouping.aggregate(self, input.plan, &block)?;
        self.finish_select_list(plan, list, &block, &[])
    }

    /// Here an ordinal is a position among the columns of the input.
    fn pipe_key(&self, item: &ast::SelectItem, scope: Scope<'_>, block: &Block<'_>) -> Result<Attribute> {
        let column = match &item.expr.kind {
            ExprKind::Literal(Literal::Int(position)) if self.context.settings.get(&sql::GROUP_BY_ORDINAL) => {
                let column = at_position(scope.input.columns, *position).ok_or_else(|| {
                    error!("GROUP_BY_POS_OUT_OF_RANGE", "The input of AGGREGATE has no column at position {position}.")
                })?;
                Some(column.clone())
            }
            ExprKind::Column(name) => self.name(name, scope)?.attribute,
            _ => None,
        };
        match (column, item.aliases.first()) {
            (Some(column), None) => Ok(column),
            (Some(column), Some(alias)) => self.item(block, alias, column.typed()),
            (None, alias) => {
                let value = self.expression(&item.expr, scope)?;
                self.item(block, &alias.cloned().unwrap_or_else(|| column_name(&item.expr, &value)), value)
            }
        }
    }
}
