//! Scalar subqueries, EXISTS and IN.
//!
//! As in Spark, a subquery sees the columns of the query that it stands in, but not of those further out.

use std::sync::Arc;

use datafusion::common::Spans;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery, lit, when};
use firesteel_common::{DataType, Result, bail};
use firesteel_functions::{Typed, operator};
use firesteel_syntax::ast::{self, ExprKind};
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::relation::Relation;
use crate::scope::{Outer, Scope};

/// A resolved subquery, and what it takes from the query around it.
#[derive(Clone)]
pub(crate) struct Correlated {
    pub relation: Relation,
    pub references: Vec<Expr>,
    /// The references as Spark lists them in the subquery's name.
    label: String,
}

impl Correlated {
    pub fn new(relation: Relation, outer: Outer<'_>) -> Self {
        let label = outer.labels.into_inner().join(", ");
        Self { relation, references: outer.references.into_inner().into_iter().collect(), label }
    }
}

pub(crate) fn subquery_node(plan: LogicalPlan, references: Vec<Expr>) -> Subquery {
    Subquery { subquery: Arc::new(plan), outer_ref_columns: references, spans: Spans::new() }
}

impl Analyzer<'_> {
    fn subquery(&self, query: &ast::Query, scope: Scope<'_>) -> Result<Correlated> {
        if scope.lambda.is_some() {
            bail!(
                "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.HIGHER_ORDER_FUNCTION",
                "A lambda cannot hold a subquery. Compute it in the select list of an inner query."
            );
        }
        let resolve = || {
            let outer = Outer::new(scope);
            let relation = self.relation(query, outer.env())?.narrowed()?;
            Ok(Correlated::new(relation, outer))
        };
        match scope.block {
            Some(block) => block.subquery(query, scope.clause, resolve),
            None => resolve(),
        }
    }

    pub(super) fn scalar_subquery(&self, query: &ast::Query, scope: Scope<'_>) -> Result<Typed> {
        let Correlated { relation, references, label } = self.subquery(query, scope)?;
        let [column] = relation.columns.as_slice() else {
            bail!(
                "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
                "A scalar subquery must have one column, but this one has {}. Put them in a struct.",
                relation.columns.len()
            );
        };
        let subquery = Expr::ScalarSubquery(subquery_node(relation.plan, references));
        Ok(Typed::new(subquery, column.data_type.clone()).with_label(format!("scalarsubquery({label})")))
    }

    pub(super) fn exists(&self, query: &ast::Query, scope: Scope<'_>) -> Result<Typed> {
        let Correlated { relation, references, label } = self.subquery(query, scope)?;
        let exists = Expr::Exists(Exists::new(subquery_node(relation.plan, references), false));
        Ok(Typed::new(exists, DataType::Boolean).with_nullable(false).with_label(format!("exists({label})")))
    }

    pub(super) fn in_subquery(&self, value: &ast::Expr, query: &ast::Query, scope: Scope<'_>) -> Result<Typed> {
        let values = match &value.kind {
            ExprKind::Row(items) | ExprKind::Struct(items) => {
                self.arguments(items.iter().map(|item| &item.expr), scope)?
            }
            _ => vec![self.expression(value, scope)?],
        };
        let Correlated { relation, references, label } = self.subquery(query, scope)?;
        let label = format!("({} IN (listquery({label})))", values_label(&values));
        if values.len() != relation.columns.len() {
            bail!(
                "DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH",
                "Cannot resolve \"{label}\": there are {} values before IN, but the subquery has {} columns.",
                values.len(),
                relation.columns.len()
            );
        }
        let (mut left, mut right, mut nullable) = (Vec::new(), Vec::new(), false);
        for (value, column) in values.into_iter().zip(&relation.columns) {
            let Some(common) = self.comparable_type(&value.data_type, &column.data_type) else {
                bail!(
                    "DATATYPE_MISMATCH.IN_SUBQUERY_DATA_TYPE_MISMATCH",
                    "Cannot resolve \"{label}\": {} cannot be compared with {}. Cast one of them.",
                    value.data_type.sql(),
                    column.data_type.sql()
                );
            };
            nullable |= value.nullable || column.nullable;
            let key = |side| operator::sort_key(self.coerce(side, &common)?, &self.context);
            left.push(key(value)?);
            right.push(key(column.typed())?);
        }
        let plan = match right.iter().zip(&relation.columns).all(|(key, column)| column.slot.is(&key.expr)) {
            true => relation.plan,
            false => {
                let keys = right.into_iter().map(|key| (self.attribute_for(&key.label, &key), key));
                Relation::projected(relation.plan, keys.map(|(attribute, key)| (key.expr, attribute)))?.plan
            }
        };
        let left = match <[Typed; 1]>::try_from(left) {
            Ok([single]) => single,
            Err(several) => {
                self.context.call("struct", several.into_iter().map(|key| Typed { name: None, ..key }).collect())?
            }
        };
        let subquery = subquery_node(plan, references);
        let test = match left.constant() {
            // Here Spark keeps standard SQL's NULL, which for other values it turns into FALSE.
            Ok(Some(value)) if value.is_null() => {
                when(Expr::Exists(Exists::new(subquery, false)), Typed::null(DataType::Boolean)?.expr)
                    .otherwise(lit(false))?
            }
            _ => Expr::InSubquery(InSubquery::new(Box::new(left.expr), subquery, false)),
        };
        Ok(Typed::new(test, DataType::Boolean).with_nullable(nullable).with_label(label))
    }
}

fn values_label(values: &[Typed]) -> String {
    if let [single] = values {
        return single.label.clone();
    }
    let field = |value: &Typed| format!("'{}', {}", value.name.as_ref().unwrap_or(&value.label), value.label);
    format!("named_struct({})", values.iter().map(field).join(", "))
}
