//! One window partition that is too large to work out in one piece. Its rows are in a store, and are read once for each
//! call and once more for the output.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullArray, RecordBatch, UInt64Array};
use arrow::compute::{concat, concat_batches};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{TaskContext, async_try_stream};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::window::{StandardWindowExpr, WindowExpr};
use datafusion::physical_plan::windows::BoundedWindowAggExec;
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::{Call, OnePass, Ranking, Window, continues, order_keys, rank_each, whole_partition_aggregate};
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
            taken.extend((length > 0).then(|| piece.slice(0, length)));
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
        return Ok(stream::repeat(repeated(&accumulator.evaluate()?)?).map(Ok).boxed());
    }
    match &call.one_pass {
        Some(OnePass::Rank(ranking)) => return Ok(ranks(*ranking, Arc::clone(&call.expr), batches)),
        Some(OnePass::Shift { value, rows, default }) => {
            let data_type = value.data_type(schema)?;
            let filler =
                default.as_ref().map_or_else(|| ScalarValue::try_new_null(&data_type), |it| it.cast_to(&data_type))?;
            let value = Arc::clone(value);
            let values =
                batches.map(move |batch| batch.and_then(|batch| value.evaluate(&batch)?.into_array(batch.num_rows())));
            return shifted(values.boxed(), *rows, &filler);
        }
        None => {}
    }
    let narrow = narrowed(schema, call);
    // DataFusion's operator never lets go of the buffers behind the strings that it has seen.
    let is_flat = |field: &Arc<Field>| !field.data_type().is_nested() && *field.data_type() != DataType::Utf8View;
    if call.expr.uses_bounded_memory() && narrow.fields().iter().all(is_flat) {
        let rows = exec(Replay(Arc::clone(partition)), Vec::new(), narrow, 1);
        let sliding = BoundedWindowAggExec::try_new(vec![call.expr.clone()], rows, InputOrderMode::Sorted, false)?;
        let last = schema.fields().len();
        return Ok(sliding.execute(0, context.clone())?.map_ok(move |batch| batch.column(last).clone()).boxed());
    }
    // It needs all the rows at once, but only the columns that it reads.
    let result_bytes = if call.expr.as_any().is::<StandardWindowExpr>() { size_of::<u64>() } else { RESULT_BYTES };
    let mut held = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        let batch = narrowed_batch(&batch, &narrow)?;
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

fn repeated(value: &ScalarValue) -> Result<ArrayRef> {
    value.to_array_of_size(((16 << 20) / value.size()).clamp(1, BATCH_ROWS))
}

fn ranks(ranking: Ranking, call: Arc<dyn WindowExpr>, batches: Batches) -> Pieces {
    let (mut rows_before, mut last_rank, mut before) = (0, 0, None);
    let rank = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let is_tied =
            before.as_ref().map_or(Ok(false), |before| continues(&order_keys(call.as_ref()), before, &batch))?;
        let within = rank_each(ranking, call.as_ref(), &batch, std::slice::from_ref(&(0..batch.num_rows())))?;
        let ranks: UInt64Array = within.as_primitive::<UInt64Type>().unary(|within| match ranking {
            Ranking::DenseRank => last_rank + within - u64::from(is_tied),
            Ranking::Rank if is_tied && within == 1 => last_rank,
            Ranking::Rank | Ranking::RowNumber => rows_before + within,
        });
        rows_before += batch.num_rows() as u64;
        (last_rank, before) = (ranks.value(ranks.len() - 1), Some(batch));
        Ok(Arc::new(ranks) as ArrayRef)
    };
    batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).map(rank).boxed()
}

/// `values` from row `by` on, with `filler` before their start and past their end.
fn shifted(values: Pieces, by: isize, filler: &ScalarValue) -> Result<Pieces> {
    let (filler, mut to_skip, to_fill) = (repeated(filler)?, by.max(0).unsigned_abs(), by.min(0).unsigned_abs());
    let past_end = stream::repeat(Arc::clone(&filler)).map(Ok);
    let before_start =
        (0..to_fill).step_by(filler.len()).map(move |done| Ok(filler.slice(0, filler.len().min(to_fill - done))));
    let skip = move |values: ArrayRef| {
        let skipped = to_skip.min(values.len());
        to_skip -= skipped;
        values.slice(skipped, values.len() - skipped)
    };
    Ok(stream::iter(before_start).chain(values.map_ok(skip)).chain(past_end).boxed())
}

fn narrowed_batch(batch: &RecordBatch, narrow: &SchemaRef) -> Result<RecordBatch> {
    let column = |(field, column): (&Arc<Field>, &ArrayRef)| match field.data_type() {
        DataType::Null => Arc::new(NullArray::new(column.len())) as ArrayRef,
        _ => column.clone(),
    };
    batch_of(narrow, narrow.fields().iter().zip(batch.columns()).map(column).collect(), batch.num_rows())
}

/// `schema`, with the NULL type for each column that the call does not read.
fn narrowed(schema: &Schema, call: &Call) -> SchemaRef {
    let keys = order_keys(call.expr.as_ref());
    let exprs = call.expr.expressions().into_iter().chain(keys).chain(call.filter.clone());
    let read = exprs.flat_map(|expr| collect_columns(&expr)).map(|column| column.index()).collect_vec();
    let field = |(index, field): (usize, &Arc<Field>)| match read.contains(&index) {
        true => field.clone(),
        false => Arc::new(Field::new(field.name(), DataType::Null, true)),
    };
    Arc::new(Schema::new(schema.fields().iter().enumerate().map(field).collect_vec()))
}

/// A store, narrowed, as the input of one of DataFusion's operators.
struct Replay(Arc<Store>);

impl Operator for Replay {
    type State = ();

    const NAME: &str = "Replay";

    fn execute(run: Run<Self>) -> Result<Batches> {
        Ok(run.operator.0.read(0).map(move |batch| narrowed_batch(&batch?, &run.schema)).boxed())
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one partition of a window")
    }
}
