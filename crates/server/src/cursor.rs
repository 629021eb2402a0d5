//! A client's place in a result. While the client reads one page, the next is read and encoded.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_common::{Result, bail};
use firesteel_thrift::hive::orientation;

use crate::operation::Source;
use crate::rowset::{Layout, Rows, encoded_size};

/// A page up to this size takes less time to encode than to hand to another thread.
const INLINE_PAGE_BYTES: usize = 32 << 10;

/// The most rows to take from the engine at a time, which bounds what is held beyond a full page.
const READ_ROWS: usize = 8192;

pub struct Cursor {
    source: Source,
    layout: Arc<Layout>,
    max_page_bytes: usize,
    /// The rows of the last page that was sent.
    sent: std::ops::Range<u64>,
    /// Rows that were read and not yet sent, from `sent.end` on. The engine need not keep them.
    ahead: VecDeque<RecordBatch>,
    prepared: Option<Page>,
}

pub struct Page {
    /// The body of the reply.
    pub bytes: Vec<u8>,
    /// No rows follow.
    pub is_last: bool,
    rows: usize,
    max_rows: usize,
}

impl Cursor {
    pub fn new(source: Source, layout: Layout, max_page_bytes: usize) -> Self {
        Self { source, layout: Arc::new(layout), max_page_bytes, sent: 0..0, ahead: VecDeque::new(), prepared: None }
    }

    pub async fn fetch(&mut self, direction: i32, max_rows: usize) -> Result<Page> {
        let start = match direction {
            orientation::NEXT => self.sent.end,
            orientation::FIRST => 0,
            orientation::PRIOR => self.sent.start.saturating_sub(max_rows as u64),
            _ => bail!("UNSUPPORTED_FEATURE", "A fetch goes to the NEXT, the PRIOR or the FIRST rows, as in Spark."),
        };
        if start != self.sent.end {
            // A rewind that is refused leaves the cursor where it was.
            self.ahead = self.source.read(start, max_rows.clamp(1, READ_ROWS)).await?.into();
            self.prepared = None;
            self.sent = start..start;
        }
        let page = match self.prepared.take().filter(|page| page.max_rows == max_rows) {
            Some(page) => page,
            None => self.next_page(max_rows).await?,
        };
        self.advance(page.rows);
        Ok(page)
    }

    /// Gets ready for a fetch of the next `max_rows`. A failure is left for that fetch to meet again.
    pub async fn prepare(&mut self, max_rows: usize) {
        self.prepared = self.next_page(max_rows).await.ok();
    }

    async fn next_page(&mut self, max_rows: usize) -> Result<Page> {
        let rows = self.next_rows(max_rows).await?;
        let (count, cut_short) = (rows.count(), rows.cut_short);
        let bytes = if rows.size <= INLINE_PAGE_BYTES {
            self.layout.encode(&rows)?
        } else {
            let layout = self.layout.clone();
            tokio::task::spawn_blocking(move || layout.encode(&rows)).await??
        };
        Ok(Page { bytes, is_last: count < max_rows && !cut_short, rows: count, max_rows })
    }

    async fn next_rows(&mut self, max_rows: usize) -> Result<Rows> {
        let mut rows = Rows { start: self.sent.end, batches: Vec::new(), size: 0, cut_short: false };
        let mut count = 0;
        while count < max_rows && !rows.cut_short {
            let index = rows.batches.len();
            if index == self.ahead.len() {
                self.ahead.extend(self.source.read(rows.start + count as u64, READ_ROWS.min(max_rows - count)).await?);
            }
            let Some(batch) = self.ahead.get(index) else { break };
            let wanted = batch.num_rows().min(max_rows - count);
            let room = self.max_page_bytes.saturating_sub(rows.size);
            let (part, size) = first_rows_within(batch.slice(0, wanted), room, usize::from(count == 0));
            count += part.num_rows();
            rows.cut_short = part.num_rows() < wanted;
            rows.size += size;
            rows.batches.push(part);
        }
        Ok(rows)
    }

    fn advance(&mut self, mut rows: usize) {
        self.sent = self.sent.end..self.sent.end + rows as u64;
        while let Some(batch) = self.ahead.pop_front() {
            if batch.num_rows() > rows {
                return self.ahead.push_front(batch.slice(rows, batch.num_rows() - rows));
            }
            rows -= batch.num_rows();
        }
    }
}

/// Halves `batch` until it fits in `room` or is down to `min_rows`. Gives its size too.
fn first_rows_within(mut batch: RecordBatch, room: usize, min_rows: usize) -> (RecordBatch, usize) {
    loop {
        let size = encoded_size(&batch);
        if size <= room || batch.num_rows() <= min_rows {
            return (batch, size);
        }
        batch = batch.slice(0, batch.num_rows() / 2);
    }
}
