//! The shuffle of a window, a hint or DISTRIBUTE BY. Like Spark's, it takes in all its rows before it gives any, and
//! may then merge and split partitions by their size. The partitions that this leaves over are empty.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::row::{OwnedRow, RowConverter, Rows, SortField};
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use firesteel_common::Settings;
use firesteel_common::settings::execution as keys;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parking_lot::Mutex;

use super::shared::materialize;
use super::store::{Store, read_all, take_all};
use super::{Batches, Exec, Once, Operator, Run, each_partition, evaluate_all};

/// How many keys are sampled for each range partition. The sample ends with up to twice as many.
const SAMPLES_PER_PARTITION: usize = 200;

pub struct Exchange {
    pub routing: Routing,
    /// `None` where the user gave the number of partitions, or adaptive execution is off.
    pub sizing: Option<Sizing>,
}

pub enum Routing {
    RoundRobin,
    Hash(Vec<PhysicalExprRef>),
    Range(Vec<PhysicalSortExpr>),
}

/// Spark's adaptive settings.
#[derive(Clone, Copy)]
pub struct Sizing {
    merges: bool,
    splits: bool,
    advisory_bytes: usize,
    min_bytes: usize,
    min_partitions: usize,
}

/// A run of buckets, or one of several equal shares of one bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Piece {
    buckets: Range<usize>,
    share: usize,
    shares: usize,
}

pub struct Shuffled {
    stores: Mutex<Vec<Store>>,
    pieces: Vec<Piece>,
}

impl Sizing {
    /// REBALANCE aims at the advisory size whatever the parallelism, and splits large partitions to get there.
    pub fn new(settings: &Settings, threads: usize, rebalance: bool) -> Option<Self> {
        let advisory = settings.get(&keys::ADVISORY_PARTITION_SIZE);
        let advisory_bytes =
            advisory.unwrap_or_else(|| settings.get(&keys::OLD_ADVISORY_PARTITION_SIZE)).0.max(1) as usize;
        let parallelism = match settings.get(&keys::PARALLELISM_FIRST) {
            true => settings.get(&keys::DEFAULT_PARALLELISM).map_or(threads, usize::from),
            false => 1,
        };
        settings.get(&keys::ADAPTIVE).then(|| Self {
            merges: settings.get(&keys::COALESCE_PARTITIONS),
            splits: rebalance,
            advisory_bytes,
            min_bytes: settings.get(&keys::MIN_PARTITION_SIZE).0 as usize,
            min_partitions: settings.get(&keys::MIN_PARTITIONS).map_or(parallelism, usize::from),
        })
    }

    fn pieces(&self, sizes: &[usize]) -> Vec<Piece> {
        let even_share = sizes.iter().sum::<usize>().div_ceil(self.min_partitions);
        let target = even_share.min(self.advisory_bytes).max(self.min_bytes);
        let mut runs: Vec<(Range<usize>, usize)> = Vec::new();
        for (bucket, &size) in sizes.iter().enumerate().filter(|(_, size)| **size > 0) {
            match runs.last_mut() {
                Some((run, bytes)) if self.merges && (*bytes + size <= target || *bytes < self.min_bytes) => {
                    (run.end, *bytes) = (bucket + 1, *bytes + size);
                }
                _ => runs.push((bucket..bucket + 1, size)),
            }
        }
        if let [.., (before, bytes), (last, last_bytes)] = runs.as_mut_slice()
            && self.merges
            && *last_bytes < self.min_bytes
        {
            (before.end, *bytes) = (last.end, *bytes + *last_bytes);
            runs.pop();
        }
        let split = |(buckets, bytes): (Range<usize>, usize)| {
            let shares = if self.splits { (bytes / self.advisory_bytes).max(1) } else { 1 };
            (0..shares).map(move |share| Piece { buckets: buckets.clone(), share, shares })
        };
        runs.into_iter().flat_map(split).collect()
    }
}

impl Exchange {
    async fn shuffle(self: Arc<Self>, input: Exec, buckets: usize, context: Arc<TaskContext>) -> Result<Shuffled> {
        let new_store = || Store::new("a shuffle", input.schema(), buckets, &context);
        let stores = match &self.routing {
            Routing::Range(order) => {
                let all = materialize("a shuffle", input.clone(), context.clone()).await?;
                vec![by_range(&all, RangeKeys::new(order, &input)?, new_store(), buckets).await?]
            }
            _ => {
                let route = |partition, batches| Arc::clone(&self).route(partition, batches, new_store(), buckets);
                each_partition(&input, &context, route).await?
            }
        };
        let sizes = (0..buckets).map(|bucket| stores.iter().map(|store| store.bytes(bucket)).sum()).collect_vec();
        let whole = |bucket| Piece { buckets: bucket..bucket + 1, share: 0, shares: 1 };
        let pieces = self.sizing.map_or_else(|| (0..buckets).map(whole).collect(), |sizing| sizing.pieces(&sizes));
        Ok(Shuffled { stores: stores.into(), pieces })
    }

    async fn route(
        self: Arc<Self>,
        mut next: usize,
        mut batches: SendableRecordBatchStream,
        mut store: Store,
        buckets: usize,
    ) -> Result<Store> {
        while let Some(batch) = batches.try_next().await? {
            match &self.routing {
                Routing::Hash(keys) => store.scatter_by_hash(&batch, &evaluate_all(keys, &batch)?, 0)?,
                _ => store.scatter(&batch, (next..next + batch.num_rows()).map(|row| row % buckets))?,
            }
            next += batch.num_rows();
        }
        Ok(store)
    }
}

struct RangeKeys {
    exprs: Vec<PhysicalExprRef>,
    converter: RowConverter,
}

impl RangeKeys {
    fn new(order: &[PhysicalSortExpr], input: &Exec) -> Result<Self> {
        let field =
            |key: &PhysicalSortExpr| Ok(SortField::new_with_options(key.expr.data_type(&input.schema())?, key.options));
        let converter = RowConverter::new(order.iter().map(field).collect::<Result<_>>()?)?;
        Ok(Self { exprs: order.iter().map(|key| key.expr.clone()).collect(), converter })
    }

    /// The keys of every `step`th row from `first`.
    fn of(&self, batch: &RecordBatch, first: usize, step: usize) -> Result<Rows> {
        let rows = UInt32Array::from_iter_values((first as u32..batch.num_rows() as u32).step_by(step));
        Ok(self.converter.convert_columns(&take_arrays(&evaluate_all(&self.exprs, batch)?, &rows, None)?)?)
    }
}

async fn by_range(all: &[Store], keys: RangeKeys, mut store: Store, buckets: usize) -> Result<Store> {
    let (mut sample, mut step, mut seen) = (Vec::<OwnedRow>::new(), 1, 0_usize);
    let mut batches = read_all(all, 0);
    while let Some(batch) = batches.try_next().await? {
        sample.extend(keys.of(&batch, seen.next_multiple_of(step) - seen, step)?.iter().map(|key| key.owned()));
        seen += batch.num_rows();
        while sample.len() > 2 * SAMPLES_PER_PARTITION * buckets {
            (sample, step) = (sample.into_iter().step_by(2).collect(), step * 2);
        }
    }
    sample.sort_unstable();
    let last_of = |bucket: usize| sample.get((bucket * sample.len()).div_ceil(buckets).checked_sub(1)?);
    let bounds = (1..buckets).filter_map(last_of).dedup().collect_vec();
    let mut batches = read_all(all, 0);
    while let Some(batch) = batches.try_next().await? {
        let keys = keys.of(&batch, 0, 1)?;
        store.scatter(&batch, keys.iter().map(|key| bounds.partition_point(|bound| bound.row() < key)))?;
    }
    Ok(store)
}

impl Operator for Exchange {
    type State = Once<Shuffled>;

    const NAME: &str = "Exchange";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let batches = async_try_stream(move |mut output| async move {
            let shuffled =
                run.state.get(run.operator.shuffle(run.inputs[0].clone(), run.partitions, run.context)).await?;
            for Piece { buckets, share, shares } in shuffled.pieces.iter().skip(run.partition).step_by(run.partitions) {
                for bucket in buckets.clone() {
                    let mut batches = match shares {
                        1 => take_all(&mut shuffled.stores.lock(), bucket),
                        _ => read_all(&shuffled.stores.lock(), bucket),
                    };
                    while let Some(batch) = batches.try_next().await? {
                        let [start, end] = [*share, share + 1].map(|share| batch.num_rows() * share / shares);
                        output.emit(batch.slice(start, end - start)).await;
                    }
                }
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.routing {
            Routing::RoundRobin => f.write_str("round robin")?,
            Routing::Hash(keys) => write!(f, "hash of {}", keys.iter().format(", "))?,
            Routing::Range(keys) => write!(f, "ranges of {}", keys.iter().format(", "))?,
        }
        f.write_str(if self.sizing.is_some() { ", adaptive" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZING: Sizing =
        Sizing { merges: true, splits: false, advisory_bytes: 100, min_bytes: 10, min_partitions: 1 };

    fn runs(sizing: Sizing, sizes: &[usize]) -> Vec<(usize, usize)> {
        sizing.pieces(sizes).into_iter().map(|piece| (piece.buckets.start, piece.buckets.end)).collect()
    }

    #[test]
    fn merges_neighbours_up_to_the_advisory_size() {
        assert_eq!(runs(SIZING, &[60, 0, 30, 50, 300, 5]), [(0, 3), (3, 4), (4, 6)]);
    }

    #[test]
    fn keeps_the_parallelism_unless_partitions_would_be_tiny() {
        let parallel = Sizing { min_partitions: 4, ..SIZING };
        assert_eq!(runs(parallel, &[10; 8]).len(), 4);
        assert_eq!(runs(parallel, &[1; 8]).len(), 1);
    }

    #[test]
    fn rebalance_splits_a_large_partition() {
        assert_eq!(runs(Sizing { splits: true, ..SIZING }, &[300, 50]), [(0, 1), (0, 1), (0, 1), (1, 2)]);
    }
}
