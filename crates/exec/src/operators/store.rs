//! Batches that an operator keeps for later: in memory while the query's share allows, and otherwise on disk.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_arrays};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use firesteel_functions::external;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::{BATCH_ROWS, Batches, batch_of};
use crate::sharing::{Scratch, ScratchFile, Spilled};
pub use crate::sharing::{compact, size_of_batch};

/// What a store may hold beyond the pool's say, so that it does not spill a few rows at a time.
const MIN_SPILL_BYTES: usize = 1 << 20;

/// What a column of a batch costs besides its values.
const COLUMN_BYTES: usize = 256;

/// Rows in numbered buckets.
pub struct Store {
    buckets: Vec<Bucket>,
    reservation: MemoryReservation,
    /// The size of the batches in memory.
    held: usize,
    /// Past this size it spills even if the pool has room.
    max_held: usize,
    schema: SchemaRef,
    context: Arc<TaskContext>,
    file: Option<Arc<ScratchFile>>,
}

#[derive(Default)]
struct Bucket {
    spilled: Vec<Spilled>,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl Store {
    pub fn new(name: &str, schema: SchemaRef, buckets: usize, context: &Arc<TaskContext>) -> Self {
        Self {
            buckets: std::iter::repeat_with(Bucket::default).take(buckets).collect(),
            reservation: MemoryConsumer::new(name).with_can_spill(true).register(context.memory_pool()),
            held: 0,
            max_held: usize::MAX,
            schema,
            context: Arc::clone(context),
            file: None,
        }
    }

    /// For an operator that is short of memory already.
    pub fn on_disk(self) -> Self {
        Self { max_held: 4 * MIN_SPILL_BYTES, ..self }
    }

    pub fn push(&mut self, bucket: usize, batch: &RecordBatch) -> Result<()> {
        let batch = compact(batch)?;
        self.buckets[bucket].bytes += size_of_batch(&batch);
        self.held += cost_of(&batch);
        self.buckets[bucket].batches.push(batch);
        if self.held > self.max_held || self.reservation.try_resize(self.held).is_err() && self.held > MIN_SPILL_BYTES {
            self.spill()?;
        }
        Ok(())
    }

    /// Puts each row in the bucket that `targets` gives it.
    pub fn scatter(&mut self, batch: &RecordBatch, targets: impl Iterator<Item = usize>) -> Result<()> {
        let mut rows = vec![Vec::new(); self.buckets.len()];
        targets.zip(0..).for_each(|(bucket, row)| rows[bucket].push(row));
        for (bucket, rows) in rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let rows = UInt32Array::from(rows);
            self.push(bucket, &batch_of(batch.schema_ref(), take_arrays(batch.columns(), &rows, None)?, rows.len())?)?;
        }
        Ok(())
    }

    /// Puts rows with equal keys in one bucket. Another `seed` divides them another way.
    pub fn scatter_by_hash(&mut self, batch: &RecordBatch, keys: &[ArrayRef], seed: u64) -> Result<()> {
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(keys, &QualityRandomState::with_seed(seed), &mut hashes)?;
        let buckets = self.buckets.len() as u64;
        self.scatter(batch, hashes.into_iter().map(|hash| (hash % buckets) as usize))
    }

    /// Moves all that is in memory to disk.
    pub fn spill(&mut self) -> Result<()> {
        for bucket in self.buckets.iter_mut().filter(|bucket| !bucket.batches.is_empty()) {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(Scratch::file_for(&self.context).map_err(external)?),
            };
            let rows: usize = bucket.batches.iter().map(RecordBatch::num_rows).sum();
            let bytes: usize = bucket.batches.iter().map(size_of_batch).sum();
            let pieces = rows.div_ceil(BATCH_ROWS).max(bytes.div_ceil(MIN_SPILL_BYTES)).max(1);
            let together = (bucket.batches.len() / pieces).max(1);
            for batches in &std::mem::take(&mut bucket.batches).into_iter().chunks(together) {
                let batch = concat_batches(&self.schema, &batches.collect_vec())?;
                bucket.spilled.push(file.write(&compact(&batch)?).map_err(external)?);
            }
        }
        self.held = 0;
        self.reservation.free();
        Ok(())
    }

    pub fn bytes(&self, bucket: usize) -> usize {
        self.buckets[bucket].bytes
    }

    /// Reads a bucket for the last time.
    pub fn take(&mut self, bucket: usize) -> Batches {
        let rows = self.read(bucket);
        self.held -= std::mem::take(&mut self.buckets[bucket]).batches.iter().map(cost_of).sum::<usize>();
        self.reservation.resize(self.held.min(self.reservation.size()));
        rows
    }

    /// The bucket's rows, in the order in which they came. They can be read any number of times.
    pub fn read(&self, bucket: usize) -> Batches {
        let Bucket { spilled, batches, .. } = &self.buckets[bucket];
        read_spilled(spilled.clone()).chain(stream::iter(batches.clone()).map(Ok)).boxed()
    }
}

fn cost_of(batch: &RecordBatch) -> usize {
    size_of_batch(batch) + COLUMN_BYTES * batch.num_columns()
}

/// Each batch is a point where the task can be paused or cancelled.
pub fn read_spilled(batches: Vec<Spilled>) -> Batches {
    let read = async |batch: Spilled| {
        tokio::task::coop::consume_budget().await;
        batch.read().map_err(external)
    };
    stream::iter(batches).then(read).boxed()
}

/// One bucket of several stores.
pub fn read_all(stores: &[Store], bucket: usize) -> Batches {
    stream::iter(stores.iter().map(|store| store.read(bucket)).collect::<Vec<_>>()).flatten().boxed()
}

/// The same, for the last time.
pub fn take_all(stores: &mut [Store], bucket: usize) -> Batches {
    stream::iter(stores.iter_mut().map(|store| store.take(bucket)).collect::<Vec<_>>()).flatten().boxed()
}
