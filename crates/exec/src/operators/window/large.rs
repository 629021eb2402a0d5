//! One window partition that is too large to work out in one piece. Its rows are in a store, and are read once for each
//! call and once more for the output.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use arrow::compute::{concat, concat_batches};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::window::StandardWindowExpr;
use datafusion::physical_plan::windows::BoundedWindowAggExec;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::{Call, Window, whole_partition_aggregate};
use crate::operators::store::{Store, size_of_batch};
use crate::operators::{BATCH_ROWS, Batches, Operator, Run, batch_of, evaluate_all, exec};

/// What an aggregate, which is evaluated a row at a time, holds for each result.
const RESULT_BYTES: usize = 80;

type Pieces = BoxStream<'static, Result<ArrayRef>>;

/// A call's results, in the order of the rows.
struct Results {
    pieces: Pieces,
    rest: Option<ArrayRef>,
}

impl Results {
    async fn take(&mut self, mut rows: usize) -> Result<ArrayRef> {
        let mut taken = Vec::new();
        while rows > 0 {
            let piece = match self.rest.take() {
                Some(rest) => rest,
                None => {
                    self.pieces.try_next().await?.ok_or_else(|| internal_datafusion_err!("a window ended early"))?
                }
            };
            let length = piece.len().min(rows);
            self.rest = (length < piece.len()).then(|| piece.slice(length, piece.len() - length));
            taken.push(piece.slice(0, length));
            rows -= length;
        }
        Ok(concat(&taken.iter().map(AsRef::as_ref).collect_vec())?)
    }
}

/// The rows of `partition`, with the window's columns.
pub fn evaluate(partition: Store, run: &Run<Window>) -> Batches {
    let (partition, window, context) = (Arc::new(partition), run.operator.clone(), run.context.clone());
    let (input, schema) = (run.inputs[0].schema(), run.schema.clone());
    let batches = async_try_stream(move |mut output| async move {
        let mut results = Vec::new();
        for call in &window.calls {
            results.push(Results { pieces: pieces(call, &partition, &input, &context).await?, rest: None });
        }
        let mut batches = partition.read(0);
        while let Some(batch) = batches.try_next().await? {
            let mut columns = batch.columns().to_vec();
            for results in &mut results {
                columns.push(results.take(batch.num_rows()).await?);
            }
            output.emit(batch_of(&schema, columns, batch.num_rows())?).await;
        }
        Ok(())
    });
    batches.boxed()
}

async fn pieces(call: &Call, partition: &Arc<Store>, schema: &SchemaRef, context: &Arc<TaskContext>) -> Result<Pieces> {
    let reservation = MemoryConsumer::new("one partition of a window").register(context.memory_pool());
    let mut batches = partition.read(0);
    if let Some(aggregate) = whole_partition_aggregate(call) {
        let mut accumulator = aggregate.create_accumulator()?;
        while let Some(batch) = batches.try_next().await? {
            accumulator.update_batch(&evaluate_all(&aggregate.expressions(), &batch)?)?;
            reservation.try_resize(accumulator.size())?;
        }
        let value = accumulator.evaluate()?;
        let rows = ((16 << 20) / value.size()).clamp(1, BATCH_ROWS);
        return Ok(stream::repeat(value.to_array_of_size(rows)?).map(Ok).boxed());
    }
    if call.expr.uses_bounded_memory() {
        let rows = exec(Replay(Arc::clone(partition)), Vec::new(), schema.clone(), 1);
        let sliding = BoundedWindowAggExec::try_new(vec![call.expr.clone()], rows, InputOrderMode::Sorted, false)?;
        let last = schema.fields().len();
        return Ok(sliding.execute(0, context.clone())?.map_ok(move |batch| batch.column(last).clone()).boxed());
    }
    // It needs all the rows at once, but only the columns that it reads.
    let narrow = narrowed(schema, call);
    let result_bytes = if call.expr.as_any().is::<StandardWindowExpr>() { size_of::<u64>() } else { RESULT_BYTES };
    let mut held = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        let column = |(field, column): (&Arc<Field>, &ArrayRef)| match field.data_type() {
            DataType::Null => Arc::new(NullArray::new(column.len())) as ArrayRef,
            _ => column.clone(),
        };
        let batch =
            batch_of(&narrow, narrow.fields().iter().zip(batch.columns()).map(column).collect(), batch.num_rows())?;
        reservation.try_grow(2 * size_of_batch(&batch) + result_bytes * batch.num_rows())?;
        held.push(batch);
    }
    let rows = concat_batches(&narrow, &std::mem::take(&mut held))?;
    let results = call.expr.evaluate(&rows)?;
    reservation.resize(results.get_array_memory_size());
    let keep_reserved = move |results| {
        let _ = &reservation;
        Ok(results)
    };
    Ok(stream::iter([results]).map(keep_reserved).boxed())
}

/// `schema`, with the NULL type for each column that the call does not read.
fn narrowed(schema: &Schema, call: &Call) -> SchemaRef {
    let keys = call.expr.order_by().iter().map(|key| key.expr.clone());
    let exprs = call.expr.expressions().into_iter().chain(keys).chain(call.filter.clone());
    let read = exprs.flat_map(|expr| collect_columns(&expr)).map(|column| column.index()).collect_vec();
    let field = |(index, field): (usize, &Arc<Field>)| match read.contains(&index) {
        true => field.clone(),
        false => Arc::new(Field::new(field.name(), DataType::Null, true)),
    };
    Arc::new(Schema::new(schema.fields().iter().enumerate().map(field).collect_vec()))
}

/// A store as the input of one of DataFusion's operators.
struct Replay(Arc<Store>);

impl Operator for Replay {
    type State = ();

    const NAME: &str = "Replay";

    fn execute(run: Run<Self>) -> Result<Batches> {
        Ok(run.operator.0.read(0))
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one partition of a window")
    }
}
