//! SELECT: resolves its clauses, then stacks their nodes in the order in which they apply.

use datafusion::logical_expr::{Expr, LogicalPlan};
use firesteel_common::{DataType, Result, bail, error};
use firesteel_functions::Typed;
use firesteel_syntax::ast::{self, ExprKind};

use super::Block;
use super::generator::Generator;
use super::grouping::Grouping;
use crate::analyzer::Analyzer;
use crate::expression::{Reference, unresolved_column};
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Names, Scope};
use crate::slot::slots_read;

/// A select list whose values are not yet in the plan.
#[derive(Default)]
pub(super) struct SelectList {
    pub items: Vec<Attribute>,
    pub generators: Vec<Generator>,
    pub has_star: bool,
}

impl Analyzer<'_> {
    pub(super) fn select(
        &self,
        select: &ast::Select,
        organization: &ast::Organization,
        env: Env<'_>,
    ) -> Result<Relation> {
        let listed = || env.outer.map_or(0, |outer| outer.labels.borrow().len());
        let start = listed();
        let mut input = match &select.from {
            Some(from) => self.from(from, &select.hints, env)?,
            None => Relation::one_row(),
        };
        let after_from = listed();
        if let Some(filter) = &select.filter {
            let condition = self.condition(filter, &input.names(), env)?;
            input = input.map_plan(|plan| node::filter(plan, condition));
        }
        let after_where = listed();
        let relation = self.select_from(input, select, organization, Clause::Select, env)?;
        if let Some(outer) = env.outer {
            // Spark lists outer references from the top of the plan down: the select list, WHERE, then FROM.
            let mut labels = outer.labels.borrow_mut();
            labels[start..after_where].rotate_left(after_from - start);
            labels[start..].rotate_left(after_where - start);
        }
        Ok(relation)
    }

    /// The clauses after FROM and WHERE.
    pub(super) fn select_from(
        &self,
        mut input: Relation,
        select: &ast::Select,
        organization: &ast::Organization,
        clause: Clause,
        env: Env<'_>,
    ) -> Result<Relation> {
        if select.group_by.as_ref().is_some_and(super::group_by::has_sets) {
            input.columns.iter_mut().chain(&mut input.hidden).for_each(|column| column.nullable = true);
        }
        let (Relation { mut plan, columns, hidden }, time_window) = self.add_time_window(input, select, env)?;
        let mut block = Block::new([&select.windows, &organization.windows], select.group_by.is_some());
        block.time_window = time_window;
        let names = Names::new(&columns, &hidden);
        let scope = Scope::new(env, clause, &names).collecting(&block);

        let mut list = self.select_list(&select.items, scope, &block)?;
        let items = list.items.clone();
        let output = Names::new(&items, &[]);
        let scope = Scope { output: Some(&output), ..scope };
        let grouping = self.group_by(select, &list, scope.in_clause(Clause::GroupBy), &block)?;
        let having = match (&select.having, &grouping) {
            (Some(having), Some(grouping)) => Some(self.having(having, grouping, scope)?),
            _ => None,
        };
        // After DISTINCT, ORDER BY sees only the select list.
        let mut order = (!select.distinct).then(|| self.order(organization, &items, scope)).transpose()?;

        let keeps_rows = grouping.is_none() && !select.distinct;
        let hinted = if keeps_rows { self.hinted_columns(&select.hints, &names) } else { Vec::new() };

        match grouping {
            Some(grouping) => {
                for key in order.iter_mut().flat_map(|order| order.keys_mut()) {
                    *key = grouping.rewrite(self, std::mem::take(key)).map_err(|ungrouped| {
                        let unresolved = |column: &Attribute| {
                            unresolved_column(&ast::Name::single(&column.name, select.offset), &items)
                        };
                        ungrouped.into_error(unresolved)
                    })?;
                }
                grouping.rewrite_select_list(self, &mut list, &block)?;
                plan = grouping.aggregate(self, plan, &block)?;
            }
            None if block.has_aggregates() => bail!(
                "UNSUPPORTED_EXPR_FOR_OPERATOR",
                "ORDER BY can only have an aggregate if the query has GROUP BY or selects an aggregate."
            ),
            None => {}
        }
        if let Some(condition) = having {
            if block.uses(&condition)?.window {
                bail!(
                    "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                    "HAVING comes before window functions, so it cannot use one. Filter in an outer query."
                );
            }
            plan = node::filter(block.supply(plan, slots_read(&condition)?)?, condition);
        }

        let mut kept = order.as_mut().map(|order| order.slots_read()).transpose()?.unwrap_or_default();
        kept.extend(hinted.iter().map(|column| column.slot.id));
        let mut relation = self.finish_select_list(plan, list, &block, &kept)?;
        if select.distinct {
            relation = self.distinct(relation)?;
        }
        relation = self.apply_hints(relation, &select.hints, &hinted, env)?;
        match order {
            Some(order) => self.limit(relation.map_plan(|plan| order.apply(plan)), organization, env),
            None => self.organize(relation, organization, env),
        }
    }

    pub(super) fn select_list(
        &self,
        items: &[ast::SelectItem],
        scope: Scope<'_>,
        block: &Block<'_>,
    ) -> Result<SelectList> {
        let mut list = SelectList::default();
        let mut aliases = Vec::new();
        for item in items {
            let scope = Scope { lateral: &aliases, ..scope };
            let first = list.items.len();
            self.select_item(item, scope, block, &mut list).map_err(|error| error.at(item.expr.offset))?;
            // A field that is selected by its dotted name counts as an alias.
            let is_dotted = matches!(&item.expr.kind, ExprKind::Column(name) if name.parts.len() > 1);
            let is_field = |column: &Attribute| is_dotted && column.qualifier.is_empty();
            if !item.aliases.is_empty() || list.items.get(first).is_some_and(is_field) {
                aliases.extend_from_slice(&list.items[first..]);
            }
        }
        Ok(list)
    }

    fn select_item(
        &self,
        item: &ast::SelectItem,
        scope: Scope<'_>,
        block: &Block<'_>,
        list: &mut SelectList,
    ) -> Result<()> {
        if let ExprKind::Call(call) = &item.expr.kind
            && let Some(generator) = self.generator(call, scope)?
        {
            let generator = generator.aliased(&item.aliases, "UDTF_ALIAS_NUMBER_MISMATCH")?;
            for column in &generator.columns {
                block.mark(&column.slot, super::block::Uses { item: true, ..Default::default() });
            }
            list.items.extend_from_slice(&generator.columns);
            list.generators.push(generator);
            return Ok(());
        }
        if item.aliases.is_empty()
            && let Some(columns) = self.expansion(&item.expr, scope)?
        {
            list.has_star = true;
            for column in columns {
                list.items.push(self.referring_item(block, column)?);
            }
            return Ok(());
        }
        let column = match (&item.expr.kind, item.aliases.as_slice()) {
            (ExprKind::Column(name), []) => self.referring_item(block, self.name(name, scope)?)?,
            (_, []) => {
                let value = self.expression(&item.expr, scope)?;
                self.item(block, &column_name(&item.expr, &value), value)?
            }
            (ExprKind::Column(name), [alias]) => {
                let Reference { value, attribute } = self.name(name, scope)?;
                Attribute { comment: attribute.and_then(|column| column.comment), ..self.item(block, alias, value)? }
            }
            (_, [alias]) => self.item(block, alias, self.expression(&item.expr, scope)?)?,
            _ => bail!("MULTI_ALIAS_WITHOUT_GENERATOR", "Only a generator, such as explode, can have several aliases."),
        };
        list.items.push(column);
        Ok(())
    }

    /// A select item that is just a name. A column keeps its qualifier.
    fn referring_item(&self, block: &Block<'_>, Reference { value, attribute }: Reference) -> Result<Attribute> {
        match attribute {
            Some(attribute) => Ok(attribute),
            None => self.item(block, &value.name.clone().unwrap_or_else(|| value.label.clone()), value),
        }
    }

    /// Adds the generators, window functions and select items to `plan`.
    pub(super) fn finish_select_list(
        &self,
        mut plan: LogicalPlan,
        list: SelectList,
        block: &Block<'_>,
        also: &[crate::slot::SlotId],
    ) -> Result<Relation> {
        for generator in list.generators {
            plan = block.supply(plan, slots_read(&generator.elements)?)?;
            plan = generator.over(plan)?;
        }
        block.project(self, plan, list.items, also)
    }

    /// A name is first taken as a column of FROM. If the grouping rules that out, it is taken as a select item.
    fn having(&self, having: &ast::Expr, grouping: &Grouping, scope: Scope<'_>) -> Result<Expr> {
        let attempt = |keys_only| {
            let condition = self.expression(having, scope.in_clause(Clause::Having { keys_only }))?;
            let condition = self.coerce(condition, &DataType::Boolean).map_err(|error| error.at(having.offset))?;
            Ok::<_, firesteel_common::Error>(grouping.rewrite(self, condition.expr))
        };
        let rewritten = match attempt(false) {
            Ok(Ok(condition)) => return Ok(condition),
            _ => attempt(true)?,
        };
        rewritten.map_err(|ungrouped| {
            ungrouped.into_error(|column| {
                error!(
                    "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                    "HAVING cannot use `{}`, which is neither grouped by nor selected. Aggregate it, or use WHERE.",
                    column.name
                )
                .at(having.offset)
            })
        })
    }
}

/// Spark's name for an item without an alias. A field is named as such, and a cast column keeps the column's name.
pub(super) fn column_name(expr: &ast::Expr, value: &Typed) -> String {
    let cast_operand = match &expr.kind {
        ExprKind::Column(_) => return value.name.clone().unwrap_or_else(|| value.label.clone()),
        ExprKind::Field { base, name } if matches!(base.kind, ExprKind::Column(_)) => return name.clone(),
        ExprKind::VariantPath { name: Some(name), .. } => return name.clone(),
        ExprKind::Cast { value, .. } => match &value.kind {
            ExprKind::VariantPath { name: Some(name), .. } => return name.clone(),
            _ => Some(&**value),
        },
        ExprKind::Call(call) => call.arguments.first().filter(|_| value.label.starts_with("CAST(")),
        _ => None,
    };
    if let Some(ast::Expr { kind: ExprKind::Column(name), .. }) = cast_operand {
        let operand = value.label.trim_start_matches("TRY_").trim_start_matches("CAST(");
        let is_column = operand.strip_prefix(name.last()).is_some_and(|rest| rest.starts_with(" AS "));
        if is_column || operand.starts_with("outer(") || operand.starts_with("lateralAliasReference(") {
            return name.last().to_owned();
        }
    }
    value.label.clone()
}
