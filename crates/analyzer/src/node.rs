//! Builds DataFusion's plan nodes from slots, in time linear in their size.
//!
//! `LogicalPlanBuilder` searches the input's schema for every column, to find what a slot already knows.

use std::sync::Arc;

use datafusion::arrow::datatypes::{FieldRef, Fields, Schema};
use datafusion::common::{DFSchema, DFSchemaRef, NullEquality};
use datafusion::logical_expr::expr::Sort as SortKey;
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, Filter, Join, JoinConstraint, JoinType, Limit, LogicalPlan, Projection, Sort,
    Values, Window, lit,
};
use firesteel_common::Result;
use firesteel_plan::Expand;

use crate::slot::Slot;

/// An expression and the slot that it fills.
pub(crate) type Filling<'a> = (Expr, &'a Arc<Slot>);

pub(crate) fn schema<'a>(fields: impl IntoIterator<Item = &'a FieldRef>) -> Result<DFSchemaRef> {
    let fields: Fields = fields.into_iter().cloned().collect();
    Ok(Arc::new(DFSchema::try_from(Arc::new(Schema::new(fields)))?))
}

fn split<'a>(values: impl IntoIterator<Item = Filling<'a>>) -> (Vec<Expr>, Vec<&'a FieldRef>) {
    values.into_iter().map(|(value, slot)| (slot.fill(value), &slot.field)).unzip()
}

pub(crate) fn one_row() -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema: Arc::new(DFSchema::empty()) })
}

pub(crate) fn values<'a>(rows: Vec<Vec<Expr>>, slots: impl IntoIterator<Item = &'a Arc<Slot>>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Values(Values { schema: schema(slots.into_iter().map(|slot| &slot.field))?, values: rows }))
}

pub(crate) fn project<'a>(input: LogicalPlan, values: impl IntoIterator<Item = Filling<'a>>) -> Result<LogicalPlan> {
    let (values, fields) = split(values);
    Ok(LogicalPlan::Projection(Projection::try_new_with_schema(values, Arc::new(input), schema(fields)?)?))
}

/// The input's columns, and then `values`.
pub(crate) fn extend<'a>(input: LogicalPlan, values: impl IntoIterator<Item = Filling<'a>>) -> Result<LogicalPlan> {
    let (values, fields) = split(values);
    if values.is_empty() {
        return Ok(input);
    }
    let schema = schema(input.schema().fields().iter().chain(fields))?;
    let values = input.schema().columns().into_iter().map(Expr::Column).chain(values).collect();
    Ok(LogicalPlan::Projection(Projection::try_new_with_schema(values, Arc::new(input), schema)?))
}

pub(crate) fn filter(input: LogicalPlan, condition: Expr) -> LogicalPlan {
    LogicalPlan::Filter(Filter::new(condition, Arc::new(input)))
}

pub(crate) fn sort(input: LogicalPlan, keys: Vec<SortKey>) -> LogicalPlan {
    LogicalPlan::Sort(Sort { expr: keys, input: Arc::new(input), fetch: None })
}

pub(crate) fn limit(input: LogicalPlan, skip: Option<i64>, fetch: Option<i64>) -> LogicalPlan {
    let literal = |count: i64| Box::new(lit(count));
    LogicalPlan::Limit(Limit { skip: skip.map(literal), fetch: fetch.map(literal), input: Arc::new(input) })
}

pub(crate) fn aggregate<'a>(
    input: LogicalPlan,
    keys: impl IntoIterator<Item = Filling<'a>>,
    aggregates: impl IntoIterator<Item = Filling<'a>>,
) -> Result<LogicalPlan> {
    let ((keys, key_fields), (aggregates, fields)) = (split(keys), split(aggregates));
    if keys.is_empty() && aggregates.is_empty() {
        return Ok(one_row());
    }
    let schema = schema(key_fields.into_iter().chain(fields))?;
    Ok(LogicalPlan::Aggregate(Aggregate::try_new_with_schema(Arc::new(input), keys, aggregates, schema)?))
}

/// The input's columns, and then window functions that have the same PARTITION BY and ORDER BY.
pub(crate) fn window<'a>(input: LogicalPlan, functions: impl IntoIterator<Item = Filling<'a>>) -> Result<LogicalPlan> {
    let (functions, fields) = split(functions);
    let schema = schema(input.schema().fields().iter().chain(fields))?;
    Ok(LogicalPlan::Window(Window::try_new_with_schema(functions, Arc::new(input), schema)?))
}

/// One row for each input row and each of `projections`, which fill `slots`.
pub(crate) fn expand<'a>(
    input: LogicalPlan,
    projections: Vec<Vec<Expr>>,
    slots: impl IntoIterator<Item = &'a Arc<Slot>>,
) -> Result<LogicalPlan> {
    let schema = schema(slots.into_iter().map(|slot| &slot.field))?;
    Ok(Expand { input: Arc::new(input), projections, schema }.into())
}

pub(crate) fn join(left: LogicalPlan, right: LogicalPlan, kind: JoinType, on: Option<Expr>) -> Result<LogicalPlan> {
    let schema = match kind {
        JoinType::LeftSemi | JoinType::LeftAnti => Arc::clone(left.schema()),
        _ => schema(left.schema().fields().iter().chain(right.schema().fields()))?,
    };
    Ok(LogicalPlan::Join(Join {
        left: Arc::new(left),
        right: Arc::new(right),
        on: Vec::new(),
        filter: on,
        join_type: kind,
        join_constraint: JoinConstraint::On,
        schema,
        null_equality: NullEquality::NullEqualsNothing,
        null_aware: false,
    }))
}
