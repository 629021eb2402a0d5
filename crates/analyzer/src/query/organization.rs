//! The clauses that end a query: ORDER BY, DISTRIBUTE BY, SORT BY, LIMIT and OFFSET.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan};
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Result, bail, error};
use firesteel_plan::{Distribution, Exchange};
use firesteel_syntax::ast::{self, ExprKind, Literal};
use itertools::Itertools;

use super::group_by::{at_position, is_all};
use crate::analyzer::Analyzer;
use crate::expression::SortValue;
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Scope};
use crate::slot::{SlotId, slots_read};

/// ORDER BY, or else DISTRIBUTE BY and SORT BY.
pub(super) struct Order {
    order_by: Vec<Sort>,
    distribute_by: Vec<Expr>,
    sort_by: Vec<Sort>,
}

impl Order {
    pub fn keys_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.order_by.iter_mut().chain(&mut self.sort_by).map(|key| &mut key.expr).chain(&mut self.distribute_by)
    }

    pub fn slots_read(&mut self) -> Result<Vec<SlotId>> {
        self.keys_mut().map(|key| slots_read(key)).flatten_ok().collect()
    }

    pub fn apply(self, plan: LogicalPlan) -> LogicalPlan {
        let Self { order_by, distribute_by, sort_by } = self;
        if !order_by.is_empty() {
            return node::sort(plan, order_by);
        }
        let distribution = match (distribute_by.is_empty(), sort_by.is_empty()) {
            (true, true) => return plan,
            (true, false) => Distribution::Unchanged,
            (false, _) => Distribution::Hash(distribute_by),
        };
        Exchange { input: Arc::new(plan), distribution, partitions: None, sort_by }.into()
    }
}

impl Analyzer<'_> {
    /// Applies the clauses to a relation of which they see only the columns.
    pub(super) fn organize(
        &self,
        relation: Relation,
        organization: &ast::Organization,
        env: Env<'_>,
    ) -> Result<Relation> {
        let order = self.order(organization, &relation.columns, Scope::new(env, Clause::OrderBy, &relation.names()))?;
        self.limit(relation.map_plan(|plan| order.apply(plan)), organization, env)
    }

    /// `selected` is what ordinals and ALL refer to.
    pub(super) fn order(
        &self,
        organization: &ast::Organization,
        selected: &[Attribute],
        scope: Scope<'_>,
    ) -> Result<Order> {
        let scope = scope.in_clause(Clause::OrderBy);
        let distribute_by = self.expressions(&organization.distribute_by, scope)?.into_iter();
        Ok(Order {
            order_by: self.sort_keys(&organization.order_by, selected, scope)?,
            distribute_by: distribute_by.map(|key| Ok(self.grouping_key(key)?.expr)).collect::<Result<_>>()?,
            sort_by: self.sort_keys(&organization.sort_by, selected, scope)?,
        })
    }

    fn sort_keys(&self, items: &[ast::SortItem], selected: &[Attribute], scope: Scope<'_>) -> Result<Vec<Sort>> {
        if let [only] = items
            && is_all(self, &only.expr, scope)
        {
            return selected.iter().map(|column| self.sort_key(SortValue::new(column.typed(), only))).collect();
        }
        let key = |item: &ast::SortItem| {
            let value = match item.expr.kind {
                ExprKind::Literal(Literal::Int(position)) if self.context.settings.get(&sql::ORDER_BY_ORDINAL) => {
                    at_position(selected, position).map(Attribute::typed).ok_or_else(|| {
                        error!(
                            "ORDER_BY_POS_OUT_OF_RANGE",
                            "ORDER BY position {position} is not in the select list, which has {} items.",
                            selected.len()
                        )
                    })?
                }
                // A select item may hide a column of FROM that has the field or element that is asked for.
                _ => self.expression(&item.expr, scope).or_else(|error| match error.class() {
                    "INVALID_EXTRACT_BASE_FIELD_TYPE" | "FIELD_NOT_FOUND" if scope.output.is_some() => {
                        self.expression(&item.expr, Scope { output: None, ..scope }).map_err(|_| error)
                    }
                    _ => Err(error),
                })?,
            };
            self.sort_key(SortValue::new(value, item))
        };
        items.iter().map(|item| key(item).map_err(|error| error.at(item.expr.offset))).collect()
    }

    pub(super) fn limit(&self, relation: Relation, organization: &ast::Organization, env: Env<'_>) -> Result<Relation> {
        let count = |expr: &Option<ast::Expr>| expr.as_ref().map(|it| self.row_count(it, &relation, env)).transpose();
        Ok(match (count(&organization.offset)?, count(&organization.limit)?) {
            // LIMIT ALL matters only to a recursive CTE, whose limit on rows it lifts.
            (None, None) if !(organization.limit_all && self.pass.has_recursion.get()) => relation,
            (Some(skip), Some(fetch)) if skip + fetch > i64::from(i32::MAX) => bail!(
                "SUM_OF_LIMIT_AND_OFFSET_EXCEEDS_MAX_INT",
                "LIMIT and OFFSET add up to more than {}. Leave LIMIT out.",
                i32::MAX
            ),
            (skip, fetch) => relation.map_plan(|plan| node::limit(plan, skip, fetch)),
        })
    }

    /// The number in LIMIT, OFFSET or TABLESAMPLE.
    pub(super) fn row_count(&self, expr: &ast::Expr, input: &Relation, env: Env<'_>) -> Result<i64> {
        let count = || {
            let count = self.expression(expr, Scope::new(env, Clause::Other, &input.names()))?;
            let label = &count.label;
            if !count.is_foldable() {
                bail!("INVALID_LIMIT_LIKE_EXPRESSION.IS_UNFOLDABLE", "The row count \"{label}\" must be a constant.");
            }
            if count.data_type != DataType::Int {
                let found = count.data_type.sql();
                bail!("INVALID_LIMIT_LIKE_EXPRESSION.DATA_TYPE", "The row count \"{label}\" must be INT, not {found}.");
            }
            match count.constant()? {
                Some(ScalarValue::Int32(Some(count @ 0..))) => Ok(i64::from(count)),
                Some(ScalarValue::Int32(Some(_))) => {
                    bail!(
                        "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE",
                        "The row count \"{label}\" must not be negative."
                    )
                }
                _ => bail!("INVALID_LIMIT_LIKE_EXPRESSION.IS_NULL", "The row count \"{label}\" must not be NULL."),
            }
        };
        count().map_err(|error: firesteel_common::Error| error.at(expr.offset))
    }
}
