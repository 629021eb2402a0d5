//! Window functions over sorted input. It holds only the window partition that is not complete yet, and accounts for it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, UInt64Array, make_comparator};
use arrow::compute::{SortOptions, concat, concat_batches, take};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, WindowExpr};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::store::size_of_batch;
use super::{Batches, Operator, Run, batch_of, evaluate_all, slices};

/// Its columns are the input's, then one for each call.
pub struct Window {
    pub partition_by: Vec<PhysicalExprRef>,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub expr: Arc<dyn WindowExpr>,
    /// Whether it has a FILTER clause.
    pub is_filtered: bool,
    pub ranking: Option<Ranking>,
}

/// The functions that are worked out for all partitions of a batch in one pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

impl Window {
    /// The runs of rows with equal partition keys.
    fn partitions(&self, batch: &RecordBatch) -> Result<Vec<Range<usize>>> {
        let keys = evaluate_all(&self.partition_by, batch)?;
        Ok(match keys.is_empty() {
            true => std::iter::once(0..batch.num_rows()).collect(),
            false => arrow::compute::partition(&keys)?.ranges(),
        })
    }

    /// Whether the first row of `next` is in the same partition as the last of `before`.
    fn continues(&self, before: &RecordBatch, next: &RecordBatch) -> Result<bool> {
        let last = evaluate_all(&self.partition_by, &before.slice(before.num_rows() - 1, 1))?;
        for (last, first) in last.iter().zip(evaluate_all(&self.partition_by, &next.slice(0, 1))?) {
            if make_comparator(last, &first, SortOptions::default())?(0, 0).is_ne() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `held` is a number of whole partitions.
    fn evaluate(&self, held: Vec<RecordBatch>, schema: &SchemaRef) -> Result<RecordBatch> {
        let Some(input_schema) = held.first().map(RecordBatch::schema) else {
            return Ok(RecordBatch::new_empty(schema.clone()));
        };
        let batch = concat_batches(&input_schema, &held)?;
        drop(held);
        let partitions = self.partitions(&batch)?;
        let mut columns = batch.columns().to_vec();
        for call in &self.calls {
            columns.push(match (call.ranking, whole_partition_aggregate(call)) {
                (Some(ranking), _) => rank_each(ranking, call.expr.as_ref(), &batch, &partitions)?,
                (_, Some(aggregate)) => aggregate_each(aggregate, &batch, &partitions)?,
                _ => {
                    let results =
                        partitions.iter().map(|rows| call.expr.evaluate(&batch.slice(rows.start, rows.len())));
                    concat(&results.collect::<Result<Vec<_>>>()?.iter().map(AsRef::as_ref).collect_vec())?
                }
            });
        }
        batch_of(schema, columns, batch.num_rows())
    }
}

fn rank_each(
    ranking: Ranking,
    call: &dyn WindowExpr,
    batch: &RecordBatch,
    partitions: &[Range<usize>],
) -> Result<ArrayRef> {
    let order = evaluate_all(&call.order_by().iter().map(|key| key.expr.clone()).collect_vec(), batch)?;
    let mut is_new_value = vec![ranking == Ranking::RowNumber; batch.num_rows()];
    if ranking != Ranking::RowNumber && !order.is_empty() {
        arrow::compute::partition(&order)?.ranges().into_iter().for_each(|ties| is_new_value[ties.start] = true);
    }
    let mut ranks = Vec::with_capacity(batch.num_rows());
    for rows in partitions {
        let mut rank = 1;
        for (before, is_new) in (0..).zip(&is_new_value[rows.clone()]) {
            if *is_new && before > 0 {
                rank = 1 + if ranking == Ranking::DenseRank { rank } else { before };
            }
            ranks.push(rank);
        }
    }
    Ok(Arc::new(UInt64Array::from(ranks)))
}

/// An aggregate whose frame is the whole partition is a GROUP BY, which takes many small partitions at once.
fn whole_partition_aggregate(call: &Call) -> Option<&AggregateFunctionExpr> {
    let plain = call.expr.as_any().downcast_ref::<PlainAggregateWindowExpr>()?;
    let frame = call.expr.get_window_frame();
    let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    let aggregate = plain.get_aggregate_expr();
    (is_whole && !call.is_filtered && aggregate.groups_accumulator_supported()).then_some(aggregate)
}

fn aggregate_each(
    aggregate: &AggregateFunctionExpr,
    batch: &RecordBatch,
    partitions: &[Range<usize>],
) -> Result<ArrayRef> {
    let groups =
        partitions.iter().enumerate().flat_map(|(group, rows)| std::iter::repeat_n(group, rows.len())).collect_vec();
    let mut accumulator = aggregate.create_groups_accumulator()?;
    accumulator.update_batch(&evaluate_all(&aggregate.expressions(), batch)?, &groups, None, partitions.len())?;
    let groups = UInt32Array::from_iter_values(groups.into_iter().map(|group| group as u32));
    Ok(take(&accumulator.evaluate(EmitTo::All)?, &groups, None)?)
}

impl Operator for Window {
    type State = ();

    const NAME: &str = "Window";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let mut input = run.input(0)?;
        let reservation = MemoryConsumer::new("one partition of a window").register(run.context.memory_pool());
        let batches = async_try_stream(move |mut output| async move {
            let (window, mut held) = (&run.operator, Vec::new());
            while let Some(batch) = input.try_next().await? {
                let Some(last) = window.partitions(&batch)?.pop().filter(|rows| !rows.is_empty()) else { continue };
                if last.start > 0 || !held.last().map_or(Ok(true), |before| window.continues(before, &batch))? {
                    held.push(batch.slice(0, last.start));
                    for slice in slices(window.evaluate(std::mem::take(&mut held), &run.schema)?) {
                        output.emit(slice).await;
                    }
                    reservation.free();
                }
                let open = batch.slice(last.start, last.len());
                // The rows are copied once, and each call adds a column.
                reservation.try_grow(2 * size_of_batch(&open) + 16 * window.calls.len() * open.num_rows())?;
                held.push(open);
            }
            for slice in slices(window.evaluate(held, &run.schema)?) {
                output.emit(slice).await;
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} PARTITION BY {}",
            self.calls.iter().map(|call| call.expr.name()).format(", "),
            self.partition_by.iter().format(", ")
        )
    }
}
