//! Spark's bucketing: a row's bucket is its Murmur3 hash modulo the count, and each bucket has its own files.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::ident;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalExpr, PhysicalSortExpr, create_physical_expr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use firesteel_common::{Error, Result, error, same_name};
use firesteel_functions::{Context, Typed, operator};
use itertools::Itertools;

use super::WriteSpec;
use crate::warehouse::storage;

/// For a bucketed table, `plan` in the order of SORTED BY and with the bucket as one more column.
pub fn prepare(plan: Arc<dyn ExecutionPlan>, spec: &WriteSpec) -> Result<Arc<dyn ExecutionPlan>> {
    let storage = storage(&spec.table)?;
    let Some(buckets) = &storage.buckets else { return Ok(plan) };
    if storage.hive {
        return Err(Error::unsupported("writing to a table with Hive's bucketing; create it with USING instead"));
    }
    let schema = plan.schema();
    let column = |name: &String| {
        let found = spec.table.columns.iter().zip(schema.fields()).find(|(it, _)| same_name(&it.field.name, name));
        let (column, input) = found.ok_or_else(|| {
            error!(
                "COLUMN_NOT_DEFINED_IN_TABLE",
                "{} is bucketed by `{name}`, but has no such column.", spec.table.name
            )
        })?;
        Ok::<_, Error>(Typed::new(ident(input.name()), column.field.data_type.without_lengths()))
    };
    let (logical_schema, properties) = (DFSchema::try_from(Arc::clone(&schema))?, ExecutionProps::new());
    let physical = |typed: Typed| create_physical_expr(&typed.expr, &logical_schema, &properties, &Default::default());
    let context = Context::new(&spec.settings, "", "");

    let mut order = Vec::new();
    for name in &buckets.sorted_by {
        order.push(PhysicalSortExpr::new_default(physical(operator::sort_key(column(name)?, &context)?)?));
    }
    let sorted = match LexOrdering::new(order) {
        Some(order) => Arc::new(SortExec::new(order, Arc::new(CoalescePartitionsExec::new(plan)))),
        None => plan,
    };
    let hash = context.call("hash", buckets.columns.iter().map(column).try_collect()?)?;
    let bucket = physical(context.call("pmod", vec![hash, Typed::int(buckets.count.cast_signed())])?)?;
    let kept = schema.fields().iter().enumerate().map(|(index, field)| {
        (Arc::new(Column::new(field.name(), index)) as Arc<dyn PhysicalExpr>, field.name().clone())
    });
    Ok(Arc::new(ProjectionExec::try_new(kept.chain([(bucket, "bucket".to_owned())]).collect_vec(), sorted)?))
}
