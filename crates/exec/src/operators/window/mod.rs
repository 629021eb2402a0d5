//! Window functions over sorted input. It holds only the window partition that is not complete yet.

mod large;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array, UInt64Array, make_comparator};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{SortOptions, concat, concat_batches, is_null, take};
use arrow::datatypes::SchemaRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::async_try_stream;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, WindowExpr};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::store::{Store, size_of_batch};
use super::{Batches, Operator, Run, batch_of, evaluate_all, slices};

/// A partition with more rows is worked out a batch at a time, so that it can be paused.
const MAX_ROWS_AT_ONCE: usize = 100_000;

/// Its columns are the input's, then one for each call.
pub struct Window {
    pub partition_by: Vec<PhysicalExprRef>,
    pub calls: Vec<Call>,
}

pub struct Call {
    pub expr: Arc<dyn WindowExpr>,
    pub filter: Option<PhysicalExprRef>,
    pub one_pass: Option<OnePass>,
}

/// The functions that are worked out for all partitions of a batch in one pass.
pub enum OnePass {
    Rank(Ranking),
    /// `lead` and `lag`: the value this many rows on.
    Shift {
        value: PhysicalExprRef,
        rows: isize,
        default: Option<ScalarValue>,
    },
}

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
            columns.push(match (&call.one_pass, whole_partition_aggregate(call)) {
                (Some(OnePass::Rank(ranking)), _) => rank_each(*ranking, call.expr.as_ref(), &batch, &partitions)?,
                (Some(OnePass::Shift { value, rows, default }), _) => {
                    let values = value.evaluate(&batch)?.into_array(batch.num_rows())?;
                    shift_each(&values, *rows, default.as_ref(), &partitions)?
                }
                (_, Some(aggregate)) if aggregate.groups_accumulator_supported() => {
                    aggregate_each(aggregate, &batch, &partitions)?
                }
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

/// Whether the first row of `next` has the same `keys` as the last of `before`.
fn continues(keys: &[PhysicalExprRef], before: &RecordBatch, next: &RecordBatch) -> Result<bool> {
    let last = evaluate_all(keys, &before.slice(before.num_rows() - 1, 1))?;
    for (last, first) in last.iter().zip(evaluate_all(keys, &next.slice(0, 1))?) {
        if make_comparator(last, &first, SortOptions::default())?(0, 0).is_ne() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn order_keys(call: &dyn WindowExpr) -> Vec<PhysicalExprRef> {
    call.order_by().iter().map(|key| key.expr.clone()).collect()
}

fn rank_each(
    ranking: Ranking,
    call: &dyn WindowExpr,
    batch: &RecordBatch,
    partitions: &[Range<usize>],
) -> Result<ArrayRef> {
    let order = evaluate_all(&order_keys(call), batch)?;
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

fn shift_each(
    values: &ArrayRef,
    by: isize,
    default: Option<&ScalarValue>,
    partitions: &[Range<usize>],
) -> Result<ArrayRef> {
    let source = |row: usize, rows: &Range<usize>| row.checked_add_signed(by).filter(|it| rows.contains(it));
    let sources = partitions.iter().flat_map(|rows| rows.clone().map(|row| source(row, rows).map(|it| it as u32)));
    let sources = UInt32Array::from_iter(sources);
    let shifted = take(values, &sources, None)?;
    Ok(match default {
        Some(default) => zip(&is_null(&sources)?, &default.cast_to(values.data_type())?.to_scalar()?, &shifted)?,
        None => shifted,
    })
}

/// An aggregate whose frame is the whole partition is a GROUP BY, which takes many small partitions at once.
fn whole_partition_aggregate(call: &Call) -> Option<&AggregateFunctionExpr> {
    let plain = call.expr.as_any().downcast_ref::<PlainAggregateWindowExpr>()?;
    let frame = call.expr.get_window_frame();
    let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    let aggregate = plain.get_aggregate_expr();
    (is_whole && call.filter.is_none()).then_some(aggregate)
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

/// The rows of the partition that is not complete yet.
struct Open {
    held: Vec<RecordBatch>,
    rows: usize,
    reservation: MemoryReservation,
    /// Once they are too many to hold.
    large: Option<Store>,
}

impl Open {
    fn push(&mut self, batch: RecordBatch, run: &Run<Window>) -> Result<()> {
        let calls = &run.operator.calls;
        // The rows are copied once, and each call adds a column.
        let bytes = 2 * size_of_batch(&batch) + 16 * calls.len() * batch.num_rows();
        self.rows += batch.num_rows();
        self.held.push(batch);
        let is_slow = self.rows > MAX_ROWS_AT_ONCE && calls.iter().any(|call| call.one_pass.is_none());
        if self.large.is_some() || is_slow || self.reservation.try_grow(bytes).is_err() {
            let store = || Store::new("a window", run.inputs[0].schema(), 1, &run.context);
            let large = self.large.get_or_insert_with(store);
            self.reservation.free();
            self.held.drain(..).try_for_each(|batch| large.push(0, &batch))?;
        }
        Ok(())
    }

    /// Ends it. `whole` is its last rows, if it has more, and then any number of whole partitions.
    fn close(&mut self, mut whole: RecordBatch, continues: bool, run: &Run<Window>) -> Result<Batches> {
        let mut first = stream::empty().boxed();
        if let Some(mut large) = self.large.take() {
            if continues {
                let rows = run.operator.partitions(&whole)?[0].end;
                large.push(0, &whole.slice(0, rows))?;
                whole = whole.slice(rows, whole.num_rows() - rows);
            }
            first = large::evaluate(large, run);
        }
        self.held.extend((whole.num_rows() > 0).then_some(whole));
        self.rows = 0;
        let rest = run.operator.evaluate(std::mem::take(&mut self.held), &run.schema)?;
        Ok(first.chain(stream::iter(slices(rest).map(Ok))).boxed())
    }
}

impl Operator for Window {
    type State = ();

    const NAME: &str = "Window";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let mut input = run.input(0)?;
        let reservation = MemoryConsumer::new("a window").with_can_spill(true).register(run.context.memory_pool());
        let batches = async_try_stream(move |mut output| async move {
            let mut open = Open { held: Vec::new(), rows: 0, reservation, large: None };
            let mut before: Option<RecordBatch> = None;
            while let Some(batch) = input.try_next().await? {
                let Some(last) = run.operator.partitions(&batch)?.pop().filter(|it| !it.is_empty()) else { continue };
                let continues =
                    before.map_or(Ok(true), |before| continues(&run.operator.partition_by, &before, &batch))?;
                if last.start > 0 || !continues {
                    let mut closed = open.close(batch.slice(0, last.start), continues, &run)?;
                    while let Some(batch) = closed.try_next().await? {
                        output.emit(batch).await;
                    }
                    open.reservation.free();
                }
                open.push(batch.slice(last.start, last.len()), &run)?;
                before = Some(batch);
            }
            drop(input);
            let mut closed = open.close(RecordBatch::new_empty(run.inputs[0].schema()), false, &run)?;
            while let Some(batch) = closed.try_next().await? {
                output.emit(batch).await;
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
