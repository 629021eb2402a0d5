//! Batches that an operator keeps for later: in memory while the query's share allows, and otherwise on disk.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SpillFile, TaskContext};
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Batches, batch_of};

/// What a store may hold beyond the pool's say, so that its files are not tiny.
const MIN_FILE_BYTES: usize = 1 << 20;

/// Rows in numbered buckets.
pub struct Store {
    buckets: Vec<Bucket>,
    reservation: MemoryReservation,
    /// The size of the batches in memory.
    held: usize,
    /// Past this size it spills even if the pool has room.
    max_held: usize,
    spills: SpillManager,
}

#[derive(Default)]
struct Bucket {
    files: Vec<Arc<dyn SpillFile>>,
    batches: Vec<RecordBatch>,
    bytes: usize,
}

impl Store {
    pub fn new(name: &str, schema: SchemaRef, buckets: usize, context: &TaskContext) -> Self {
        let metrics = SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0);
        Self {
            buckets: std::iter::repeat_with(Bucket::default).take(buckets).collect(),
            reservation: MemoryConsumer::new(name).with_can_spill(true).register(context.memory_pool()),
            held: 0,
            max_held: usize::MAX,
            spills: SpillManager::new(context.runtime_env(), metrics, schema),
        }
    }

    /// For an operator that is short of memory already.
    pub fn on_disk(self) -> Self {
        Self { max_held: 4 * MIN_FILE_BYTES, ..self }
    }

    pub fn push(&mut self, bucket: usize, batch: &RecordBatch) -> Result<()> {
        let batch = compact(batch)?;
        let bytes = size_of_batch(&batch);
        self.buckets[bucket].bytes += bytes;
        self.buckets[bucket].batches.push(batch);
        self.held += bytes;
        if self.held > self.max_held || self.reservation.try_resize(self.held).is_err() && self.held > MIN_FILE_BYTES {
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
            let batches = std::mem::take(&mut bucket.batches);
            bucket
                .files
                .extend(self.spills.spill_record_batch_and_finish(&batches, self.reservation.consumer().name())?);
        }
        self.held = 0;
        self.reservation.free();
        Ok(())
    }

    pub fn bytes(&self, bucket: usize) -> usize {
        self.buckets[bucket].bytes
    }

    /// The bucket's rows, in the order in which they came. They can be read any number of times.
    pub fn read(&self, bucket: usize) -> Batches {
        let (Bucket { files, batches, .. }, spills) = (&self.buckets[bucket], self.spills.clone());
        let spilled = stream::iter(files.clone()).map(move |file| spills.read_spill_as_stream_unbuffered(file, None));
        spilled.try_flatten().chain(stream::iter(batches.clone()).map(Ok)).boxed()
    }
}

/// One bucket of several stores.
pub fn read_all(stores: &[Store], bucket: usize) -> Batches {
    stream::iter(stores.iter().map(|store| store.read(bucket)).collect::<Vec<_>>()).flatten().boxed()
}

/// Copies strings out of buffers that they use little of, such as a file's pages, so that keeping them keeps no more.
pub fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let compact = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(strings)
            if strings.get_buffer_memory_size() > 2 * (strings.total_buffer_bytes_used() + 16 * strings.len()) =>
        {
            Arc::new(strings.gc()) as ArrayRef
        }
        _ => Arc::clone(column),
    };
    batch_of(batch.schema_ref(), batch.columns().iter().map(compact).collect(), batch.num_rows())
}

/// The bytes of its own rows. A slice of a large array does not count the rest, which other slices will.
pub fn size_of_batch(batch: &RecordBatch) -> usize {
    let size = |column: &ArrayRef| match column.data_type().primitive_width() {
        Some(width) => width * column.len(),
        None => column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size()),
    };
    let strings = |column: &ArrayRef| Some(16 * column.len() + column.as_string_view_opt()?.total_buffer_bytes_used());
    batch.columns().iter().map(|column| strings(column).unwrap_or_else(|| size(column))).sum()
}
