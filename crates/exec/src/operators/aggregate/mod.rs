//! GROUP BY. Each thread reduces its own rows to partial results. If they are many, they are divided into buckets by
//! the hash of their keys, in a store that can spill, and each bucket is merged by itself.

mod keys;
mod partial;
mod table;
mod total;

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parking_lot::Mutex;
use table::Table;
pub use table::{Call, Grouping};

use super::store::Store;
use super::{BATCH_ROWS, Batches, Exec, Once, Operator, Run, each_partition, partitions_of, relabel, slices};

const NAME: &str = "an aggregate";

const BUCKETS: usize = 32;

/// A bucket that is still too large after this many divisions is mostly one group, and no further one would help.
const MAX_DIVISIONS: u64 = 4;

/// A table may have this size beyond the pool's say, so that it always makes progress.
const MIN_TABLE_BYTES: usize = 2 << 20;

/// A bucket with more groups is divided again, even if it would fit.
const MAX_BUCKET_GROUPS: usize = 1 << 21;

pub struct Aggregate {
    pub grouping: Arc<Grouping>,
    pub step: Step,
}

/// How far it goes. Its columns are the keys, and then the states or the results of the calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// States, where a key may have several rows.
    Partial,
    States,
    Results,
}

/// The partial results of one thread.
enum Part {
    /// With no key twice.
    Whole(RecordBatch),
    Divided(Mutex<Store>),
}

pub struct Reduced(Vec<Part>);

impl Aggregate {
    async fn reduce(self: Arc<Self>, input: Exec, context: Arc<TaskContext>) -> Result<Reduced> {
        let is_alone = partitions_of(&input) == 1;
        let part = |_, rows| Arc::clone(&self).part(rows, is_alone, Arc::clone(&context));
        let mut parts = each_partition(&input, &context, part).await?.into_iter().flatten().collect_vec();
        if parts.iter().any(|part| matches!(part, Part::Divided(_))) {
            for part in &mut parts {
                if let Part::Whole(states) = part {
                    let states = stream::iter([Ok(states.clone())]).boxed();
                    *part = Part::Divided(self.divide(states, 1, &context).await?.into());
                }
            }
        }
        Ok(Reduced(parts))
    }

    async fn part(
        self: Arc<Self>,
        rows: SendableRecordBatchStream,
        is_alone: bool,
        context: Arc<TaskContext>,
    ) -> Result<Option<Part>> {
        let mut states = partial::reduce(Arc::clone(&self.grouping), rows.boxed(), &context);
        let Some(first) = states.try_next().await? else { return Ok(None) };
        let mut seen = vec![first];
        if is_alone || seen[0].num_rows() <= BATCH_ROWS {
            match states.try_next().await? {
                Some(second) => seen.push(second),
                None => return Ok(seen.pop().map(Part::Whole)),
            }
        }
        let all = stream::iter(seen).map(Ok).chain(states).boxed();
        Ok(Some(Part::Divided(self.divide(all, 1, &context).await?.into())))
    }

    /// `divisions` counts this one, and seeds it.
    async fn divide(&self, mut states: Batches, divisions: u64, context: &Arc<TaskContext>) -> Result<Store> {
        let mut store = Store::new(NAME, self.grouping.states.clone(), BUCKETS, context);
        while let Some(batch) = states.try_next().await? {
            // Its rows may have been divided by the same keys for a join or a shuffle, which use small seeds.
            store.scatter_by_hash(&batch, &batch.columns()[..self.grouping.keys.len()], divisions << 32)?;
            tokio::task::yield_now().await;
        }
        Ok(store)
    }
}

/// Merges the partial results that `states` has for its keys. What does not fit is divided again.
fn merge(mut states: Batches, divisions: u64, run: Arc<Run<Aggregate>>) -> Batches {
    let batches = async_try_stream(move |mut output| async move {
        let Aggregate { grouping, step } = &*run.operator;
        let can_divide = divisions < MAX_DIVISIONS;
        let reservation = MemoryConsumer::new(NAME).with_can_spill(can_divide).register(run.context.memory_pool());
        let mut table = Table::new(grouping)?;
        while let Some(batch) = states.try_next().await? {
            table.add(&grouping.partial_rows(&batch))?;
            let bytes = table.bytes();
            match reservation.try_resize(bytes) {
                Err(error) if bytes > MIN_TABLE_BYTES && !can_divide => return Err(error),
                Err(_) if bytes > MIN_TABLE_BYTES => {}
                _ if table.len() > MAX_BUCKET_GROUPS && can_divide => {}
                _ => continue,
            }
            let all = stream::iter([table.into_states(grouping)]).chain(states).boxed();
            drop(reservation);
            let mut store = run.operator.divide(all, divisions + 1, &run.context).await?;
            for bucket in 0..BUCKETS {
                let mut merged = merge(store.take(bucket), divisions + 1, Arc::clone(&run));
                while let Some(batch) = merged.try_next().await? {
                    output.emit(batch).await;
                }
            }
            return Ok(());
        }
        if table.len() > 0 {
            let done =
                if *step == Step::Results { table.into_results(&run.schema) } else { table.into_states(grouping) };
            for slice in slices(done?) {
                output.emit(slice).await;
            }
        }
        Ok(())
    });
    batches.boxed()
}

/// One partition's share of the output.
fn finish(reduced: Arc<Reduced>, run: Arc<Run<Aggregate>>) -> Result<Batches> {
    let step = run.operator.step;
    let whole = |part: &Part| match part {
        Part::Whole(states) => Some(states.clone()),
        Part::Divided(_) => None,
    };
    Ok(match reduced.0.iter().map(whole).collect::<Option<Vec<_>>>().as_deref() {
        Some(_) if run.partition > 0 => stream::empty().boxed(),
        Some([states]) if step == Step::States => stream::iter(slices(states.clone())).map(Ok).boxed(),
        Some([states]) => {
            let finish = move |states| {
                let grouping = &run.operator.grouping;
                grouping.finish_each(grouping.partial_rows(&states), &run.schema)
            };
            stream::iter(slices(states.clone())).map(finish).boxed()
        }
        Some(states) => merge(stream::iter(states.to_vec()).map(Ok).boxed(), 0, Arc::clone(&run)),
        None => {
            let own = (run.partition..BUCKETS).step_by(run.partitions);
            let merged = move |bucket| {
                let take = |part: &Part| match part {
                    Part::Divided(store) => Some(store.lock().take(bucket)),
                    Part::Whole(_) => None,
                };
                let states = stream::iter(reduced.0.iter().filter_map(take).collect_vec()).flatten();
                merge(states.boxed(), 1, Arc::clone(&run))
            };
            stream::iter(own).flat_map(merged).boxed()
        }
    })
}

impl Operator for Aggregate {
    type State = Once<Reduced>;

    const NAME: &str = "Aggregate";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let Self { grouping, step } = &*run.operator;
        if grouping.keys.is_empty() {
            return Ok(stream::once(total::compute(run)).boxed());
        }
        if *step == Step::Partial {
            let states = partial::reduce(Arc::clone(grouping), run.input(0)?.boxed(), &run.context);
            let relabelled = states.map(move |states| relabel(&states?, &run.schema));
            return Ok(relabelled.map_ok(|states| stream::iter(slices(states)).map(Ok)).try_flatten().boxed());
        }
        let finished = async move {
            let reduce = Arc::clone(&run.operator).reduce(Arc::clone(&run.inputs[0]), Arc::clone(&run.context));
            finish(run.state.get(reduce).await?, Arc::new(run))
        };
        Ok(stream::once(finished).try_flatten().boxed())
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = |call: &Call| format!("{}({})", call.function.fun().name(), call.inputs.iter().format(", "));
        let step = if self.step == Step::Results { "" } else { "partial " };
        let Grouping { keys, calls, .. } = &*self.grouping;
        write!(f, "{step}[{}] by [{}]", calls.iter().map(call).format(", "), keys.iter().format(", "))
    }
}
