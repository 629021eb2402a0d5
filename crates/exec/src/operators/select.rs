//! Filters rows, and computes and chooses columns.

use std::fmt;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExprRef;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::{Batches, Operator, Run, batch_of, evaluate_all, in_fitting_slices};

pub struct Select {
    pub condition: Option<PhysicalExprRef>,
    /// They are evaluated before the rows are filtered, so with a condition they are plain columns.
    pub outputs: Vec<PhysicalExprRef>,
}

impl Select {
    fn apply(&self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let output = batch_of(schema, evaluate_all(&self.outputs, batch)?, batch.num_rows())?;
        let Some(condition) = &self.condition else { return Ok(output) };
        let passes = condition.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(filter_record_batch(&output, passes.as_boolean())?)
    }
}

impl Operator for Select {
    type State = ();

    const NAME: &str = "Select";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let input = run.input(0)?;
        let apply = move |batch: &RecordBatch| run.operator.apply(batch, &run.schema);
        Ok(input.map_ok(move |batch| stream::iter(in_fitting_slices(batch, apply.clone()))).try_flatten().boxed())
    }
}

impl fmt::Display for Select {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.outputs.iter().format(", "))?;
        self.condition.iter().try_for_each(|condition| write!(f, " WHERE {condition}"))
    }
}
