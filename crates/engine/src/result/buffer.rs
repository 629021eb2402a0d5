//! The bounded buffer between a query and its client.
//!
//! The query runs ahead of the client until the buffer is full, and then waits. Rows that were read stay for a while,
//! so that the client can go back. Rows go to disk where all results together have used up their memory, and where the
//! client stalls while its query is in the way of others.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::execution::memory_pool::MemoryReservation;
use firesteel_common::settings::execution;
use firesteel_common::{Error, Result, Settings, bail, error};
use firesteel_exec::sharing::{ScratchFile, Share, Spilled, compact};
use firesteel_functions::cast::stray_bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

/// How long a query that is in the way of others waits for its client, before it writes the rest of its rows to disk.
const PATIENCE: Duration = Duration::from_secs(5);

const FILE_BYTES: u64 = 256 << 20;

/// A batch this small stays in memory in any case.
const TINY_BYTES: usize = 16 << 10;

pub(crate) struct Buffer {
    rows: Mutex<Rows>,
    /// Each chunk in memory takes a reservation of its own from this one.
    memory: MemoryReservation,
    /// Rows or the end arrived.
    filled: Notify,
    /// The client read on.
    drained: Notify,
    ahead_limit: usize,
    rewind_limit: usize,
    stall_timeout: Option<Duration>,
}

#[derive(Default)]
struct Rows {
    chunks: VecDeque<Chunk>,
    /// The rows and bytes that have ever been added.
    total: Mark,
    /// The start of the chunk that the client's latest read began in.
    client: Mark,
    end: Option<Result<()>>,
}

#[derive(Clone, Copy, Default)]
struct Mark {
    row: u64,
    byte: usize,
}

struct Chunk {
    start: Mark,
    content: Content,
    _memory: MemoryReservation,
}

#[derive(Clone)]
enum Content {
    Memory(RecordBatch),
    Disk(Spilled),
}

impl Buffer {
    pub fn new(settings: &Settings, memory: MemoryReservation) -> Self {
        Self {
            memory,
            rows: Mutex::default(),
            filled: Notify::new(),
            drained: Notify::new(),
            ahead_limit: settings.get(&execution::RESULT_BUFFER).0 as usize,
            rewind_limit: settings.get(&execution::RESULT_REWIND).0 as usize,
            stall_timeout: settings.get(&execution::STALL_TIMEOUT).0,
        }
    }

    /// Takes in all of `batches`, as fast as the client reads. Calls `on_full` before each wait.
    pub async fn fill(
        &self,
        mut batches: BoxStream<'_, Result<RecordBatch>>,
        share: &Share,
        mut on_full: impl FnMut(),
    ) -> Result<()> {
        let (mut file, mut is_hurrying) = (None, false);
        while let Some(batch) = batches.next().await.transpose()? {
            if batch.num_rows() == 0 {
                continue;
            }
            let batch = shown(compact(&batch)?)?;
            if !is_hurrying && self.is_full() {
                on_full();
                is_hurrying = !self.wait_for_client(share).await?;
            }
            let (rows, bytes, memory) = (batch.num_rows(), batch.get_array_memory_size(), self.memory.new_empty());
            let content = if !is_hurrying && (memory.try_grow(bytes).is_ok() || bytes <= TINY_BYTES) {
                Content::Memory(batch)
            } else {
                // A file goes with the last of its rows, so new ones let the disk space of what was read go.
                let roomy = file.take().filter(|file: &Arc<ScratchFile>| file.bytes() < FILE_BYTES);
                Content::Disk(file.insert(roomy.map_or_else(|| share.scratch_file(), Ok)?).write(&batch)?)
            };
            self.rows.lock().push(content, rows, bytes, memory);
            self.filled.notify_waiters();
            // A stream that is always ready would otherwise never let a cancel in.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    /// The first outcome stands.
    pub fn end(&self, outcome: Result<()>) {
        self.rows.lock().end.get_or_insert(outcome);
        self.filled.notify_waiters();
    }

    pub fn clear(&self, reason: Error) {
        *self.rows.lock() = Rows { end: Some(Err(reason)), ..Rows::default() };
        self.filled.notify_waiters();
    }

    pub async fn read(&self, start_row: u64, max_rows: usize) -> Result<Vec<RecordBatch>> {
        let wanted = start_row..start_row.saturating_add(max_rows as u64);
        let chunks = loop {
            let filled = self.filled.notified();
            if let Some(chunks) = self.take(start_row, wanted.end)? {
                break chunks;
            }
            filled.await;
        };
        let slice = |(first_row, content): (u64, Content)| {
            let batch = match content {
                Content::Memory(batch) => batch,
                Content::Disk(spilled) => spilled.read()?,
            };
            let start = wanted.start.saturating_sub(first_row) as usize;
            let end = (wanted.end - first_row).min(batch.num_rows() as u64) as usize;
            Ok(batch.slice(start, end - start))
        };
        chunks.into_iter().map(slice).collect()
    }

    /// The chunks that hold rows `start..end`, each with its first row, or `None` if it is worth waiting for more.
    fn take(&self, start: u64, end: u64) -> Result<Option<Vec<(u64, Content)>>> {
        let mut rows = self.rows.lock();
        if rows.chunks.front().map_or(rows.total.row, |chunk| chunk.start.row) > start {
            bail!(
                "RESULT_NOT_KEPT",
                "Row {start} is no longer kept. Run the statement again, or raise firesteel.results.rewindSize."
            );
        }
        let first = rows.seek(start, self.rewind_limit);
        self.drained.notify_one();
        let limit = rows.client.byte + self.ahead_limit;
        let wanted = rows.chunks.range(first..).take_while(|chunk| chunk.start.row < end && chunk.start.byte <= limit);
        let chunks: Vec<_> = wanted.map(|chunk| (chunk.start.row, chunk.content.clone())).collect();
        match &rows.end {
            Some(Err(error)) if chunks.is_empty() && start < end => Err(error.clone()),
            None if rows.total.row < end && rows.total.byte <= limit => Ok(None),
            _ => Ok(Some(chunks)),
        }
    }

    fn is_full(&self) -> bool {
        let rows = self.rows.lock();
        rows.total.byte - rows.client.byte > self.ahead_limit
    }

    async fn room(&self) {
        while self.is_full() {
            self.drained.notified().await;
        }
    }

    /// False if the query should rather finish without it.
    async fn wait_for_client(&self, share: &Share) -> Result<bool> {
        let wait = async {
            while timeout(PATIENCE, self.room()).await.is_err() {
                if share.is_in_the_way(self.ahead_limit) {
                    return false;
                }
            }
            true
        };
        timeout(self.stall_timeout.unwrap_or(Duration::MAX), wait).await.map_err(|_| {
            let error = error!(
                "RESULT_NOT_KEPT",
                "The result was not read for firesteel.results.stallTimeout, and was given up. Run the statement again."
            );
            self.clear(error.clone());
            error
        })
    }
}

impl Rows {
    fn push(&mut self, content: Content, rows: usize, bytes: usize, memory: MemoryReservation) {
        if self.end.is_none() {
            self.chunks.push_back(Chunk { start: self.total, content, _memory: memory });
            self.total = Mark { row: self.total.row + rows as u64, byte: self.total.byte + bytes };
        }
    }

    /// Moves the client to `row`, lets go of the chunks that are too far behind it, and gives the index of its chunk.
    fn seek(&mut self, row: u64, rewind_limit: usize) -> usize {
        let index = match row < self.total.row {
            true => self.chunks.partition_point(|chunk| chunk.start.row <= row).saturating_sub(1),
            false => self.chunks.len(),
        };
        self.client = self.chunks.get(index).map_or(self.total, |chunk| chunk.start);
        let expired =
            self.chunks.partition_point(|chunk| chunk.start.byte.saturating_add(rewind_limit) < self.client.byte);
        self.chunks.drain(..expired);
        index - expired
    }
}

fn shown(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.num_columns() == 0 {
        return Ok(batch);
    }
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(stray_bytes::shown).collect::<Result<_>>()?)?)
}
