//! Keeps each key's rows until they fill a block or the input ends, and then has them encoded and appended.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::runtime::{JoinSet, SpawnedTask};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use firesteel_common::{Result, bail};
use firesteel_functions::cast::stray_bytes;
use itertools::Itertools;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::compact::Piece;
use super::series::Series;
use super::spill::{Segment, Spill};
use super::{Job, Key, WrittenFile};
use crate::format::Block;
use crate::warehouse::CONCURRENT_SYNCS;

/// Readers skip and share blocks, so narrow rows do not make one endless.
const MAX_BLOCK_ROWS: usize = 1 << 20;
/// This much is kept even when the pool has nothing left, or each piece would go to disk by itself.
const MIN_WAITING_BYTES: usize = 4 << 20;

pub enum Message {
    Rows(Arc<Key>, Piece),
    /// This input partition has no more rows.
    End(usize),
}

pub struct Gatherer {
    job: Arc<Job>,
    queues: HashMap<Arc<Key>, Queue, foldhash::fast::RandomState>,
    /// For the batches of all queues.
    memory: MemoryReservation,
    spill: Spill,
    encoders: Arc<Semaphore>,
    syncs: Arc<Semaphore>,
    tasks: JoinSet<Result<Vec<WrittenFile>>>,
    written: Vec<WrittenFile>,
}

#[derive(Default)]
struct Queue {
    waiting: Waiting,
    /// How many rows the current file has or is about to get.
    file_rows: usize,
    /// Gives the key's files once the last block that was sent off is in them. That keeps blocks in order.
    series: Option<oneshot::Receiver<Series>>,
}

/// The rows of a block to be. Those on disk come first.
#[derive(Default)]
struct Waiting {
    segments: Vec<Segment>,
    batches: Vec<RecordBatch>,
    rows: usize,
    /// Of segments and batches, by their size in memory.
    bytes: usize,
    batch_bytes: usize,
}

/// What follows a block.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    More,
    NewFile,
    Nothing,
}

impl Gatherer {
    pub fn new(job: Arc<Job>) -> Self {
        Self {
            queues: HashMap::default(),
            memory: MemoryConsumer::new("Write").with_can_spill(true).register(job.context.memory_pool()),
            spill: Spill::new(job.spec.folder.clone()),
            encoders: Arc::new(Semaphore::new(job.threads)),
            syncs: Arc::new(Semaphore::new(CONCURRENT_SYNCS)),
            tasks: JoinSet::new(),
            written: Vec::new(),
            job,
        }
    }

    pub async fn receive(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Rows(key, piece) => self.add(&key, piece).await,
            Message::End(input) if self.job.separate_inputs => self.finish_keys(|key| key.input == input).await,
            Message::End(_) => Ok(()),
        }
    }

    pub async fn finish(mut self) -> Result<Vec<WrittenFile>> {
        self.finish_keys(|_| true).await?;
        while let Some(ended) = self.tasks.join_next().await {
            self.written.extend(ended??);
        }
        Ok(self.written)
    }

    async fn add(&mut self, key: &Arc<Key>, Piece { mut batch, bytes }: Piece) -> Result<()> {
        if self.memory.size() + bytes > self.job.waiting_bytes || self.memory.try_grow(bytes).is_err() {
            self.make_room().await?;
            self.memory.grow(bytes);
        }
        let mut unassigned = bytes;
        while batch.num_rows() > 0 {
            let queue = self.queues.entry(Arc::clone(key)).or_default();
            let rows = batch.num_rows().min(self.job.max_file_rows - queue.file_rows);
            let share = unassigned * rows / batch.num_rows();
            unassigned -= share;
            queue.file_rows += rows;
            queue.waiting.push(batch.slice(0, rows), share);
            batch = batch.slice(rows, batch.num_rows() - rows);
            if queue.file_rows == self.job.max_file_rows {
                queue.file_rows = 0;
                self.send_off(key, Then::NewFile).await?;
            } else if queue.waiting.bytes >= self.job.block_bytes || queue.waiting.rows >= MAX_BLOCK_ROWS {
                self.send_off(key, Then::More).await?;
            }
        }
        Ok(())
    }

    /// Frees half of the memory, from the longest queues: as blocks if they make fair ones, or else to disk.
    async fn make_room(&mut self) -> Result<()> {
        if self.memory.size() < MIN_WAITING_BYTES {
            return Ok(());
        }
        let goal = self.memory.size() / 2;
        let longest = self.queues.iter().sorted_by_key(|(_, queue)| Reverse(queue.waiting.batch_bytes));
        for key in longest.map(|(key, _)| Arc::clone(key)).collect_vec() {
            let Some(Queue { waiting, .. }) = self.queues.get_mut(&key).filter(|_| self.memory.size() > goal) else {
                break;
            };
            if waiting.bytes >= self.job.block_bytes / 4 {
                self.send_off(&key, Then::More).await?;
                continue;
            }
            waiting.segments.push(self.spill.write(&self.job.schema, &std::mem::take(&mut waiting.batches))?);
            self.memory.shrink(std::mem::take(&mut waiting.batch_bytes));
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    async fn finish_keys(&mut self, ended: impl Fn(&Key) -> bool) -> Result<()> {
        for key in self.queues.keys().filter(|key| ended(key)).cloned().collect_vec() {
            self.send_off(&key, Then::Nothing).await?;
            self.queues.remove(&key);
        }
        Ok(())
    }

    /// Starts a task that puts the key's waiting rows into its files. It waits until a thread is free for that.
    async fn send_off(&mut self, key: &Arc<Key>, then: Then) -> Result<()> {
        let permit = Arc::clone(&self.encoders).acquire_owned().await?;
        while let Some(ended) = self.tasks.try_join_next() {
            self.written.extend(ended??);
        }
        let queue = self.queues.entry(Arc::clone(key)).or_default();
        let waiting = std::mem::take(&mut queue.waiting);
        let memory = self.memory.split(waiting.batch_bytes);
        memory.grow(waiting.bytes - waiting.batch_bytes);
        let (next, receiver) = oneshot::channel();
        let task = BlockTask {
            job: Arc::clone(&self.job),
            key: Arc::clone(key),
            syncs: Arc::clone(&self.syncs),
            previous: queue.series.replace(receiver),
            next,
            then,
        };
        self.tasks.spawn(task.run(waiting, memory, permit));
        Ok(())
    }
}

impl Waiting {
    fn push(&mut self, batch: RecordBatch, bytes: usize) {
        self.rows += batch.num_rows();
        self.bytes += bytes;
        self.batch_bytes += bytes;
        self.batches.push(batch);
    }

    fn encode(self, job: &Job) -> Result<Option<Block>> {
        let mut batches: Vec<_> = self.segments.iter().map(Segment::read).try_collect()?;
        batches.extend(self.batches);
        batches.iter().try_for_each(|batch| refuse_stray_bytes(batch, job))?;
        (self.rows > 0).then(|| job.encoder.encode(&batches)).transpose()
    }
}

fn refuse_stray_bytes(batch: &RecordBatch, job: &Job) -> Result<()> {
    for (values, column) in batch.columns().iter().zip(&job.spec.table.columns) {
        let is_kept = job.encoder.keeps_stray_bytes() && column.field.data_type.is_string();
        if !is_kept && stray_bytes::are_in(values) {
            bail!(
                "INVALID_UTF8_STRING",
                "A string in `{}` has bytes that are not UTF-8, which only a STRING column in Parquet keeps. Cast it to \
                 BINARY, or replace them with make_valid_utf8.",
                column.field.name
            );
        }
    }
    Ok(())
}

struct BlockTask {
    job: Arc<Job>,
    key: Arc<Key>,
    syncs: Arc<Semaphore>,
    previous: Option<oneshot::Receiver<Series>>,
    next: oneshot::Sender<Series>,
    then: Then,
}

impl BlockTask {
    /// Gives the key's files if this was its last block.
    async fn run(
        self,
        waiting: Waiting,
        memory: MemoryReservation,
        permit: OwnedSemaphorePermit,
    ) -> Result<Vec<WrittenFile>> {
        let (job, rows) = (Arc::clone(&self.job), waiting.rows);
        let encoding = SpawnedTask::spawn_blocking(move || (waiting.encode(&job), memory));
        let (block, memory) = encoding.join_unwind().await?;
        let mut series = match self.previous {
            None => Series::new(self.job, self.key),
            Some(previous) => match previous.await {
                Ok(series) => series,
                // The task before this one failed, and reports why.
                Err(_) => return Ok(Vec::new()),
            },
        };
        if let Some(block) = block? {
            series.append(block, rows)?;
        }
        if self.then != Then::More {
            series.close_file()?;
        }
        drop((memory, permit));
        if self.then != Then::Nothing {
            let _ = self.next.send(series);
            return Ok(Vec::new());
        }
        let _turn = self.syncs.acquire().await?;
        series.sync().await
    }
}
