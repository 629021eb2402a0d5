//! What an operation handle stands for: a statement or a metadata listing, with the client's place in its rows and log.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use arrow::array::RecordBatch;
use firesteel_common::settings::Zone;
use firesteel_common::{Field, Result};
use firesteel_engine::{Operation, State};
use firesteel_thrift::hive::HandleId;
use tokio::sync::Mutex;

use crate::cursor::Cursor;
use crate::handles::{ClientSession, LastUse, new_id};
use crate::metadata::Listing;
use crate::rowset::{Layout, Shape};

/// How long a stopping server waits for a client's next call: while rows are unread, and after the last.
const PAUSE_WHILE_READING: Duration = Duration::from_secs(5);
const PAUSE_AFTER_READING: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub enum Source {
    Statement(Arc<Operation>),
    Listing(Arc<Listing>),
}

impl Source {
    pub fn state(&self) -> State {
        match self {
            Self::Statement(statement) => statement.state(),
            Self::Listing(_) => State::Finished,
        }
    }

    pub async fn wait(&self) -> State {
        match self {
            Self::Statement(statement) => statement.wait().await,
            Self::Listing(_) => State::Finished,
        }
    }

    pub fn columns(&self) -> Vec<Field> {
        match self {
            Self::Statement(statement) => statement.columns(),
            Self::Listing(listing) => listing.columns.clone(),
        }
    }

    pub async fn read(&self, start: u64, max_rows: usize) -> Result<Vec<RecordBatch>> {
        match self {
            Self::Statement(statement) => statement.read(start, max_rows).await,
            Self::Listing(listing) => {
                let count = listing.rows.num_rows().saturating_sub(start as usize).min(max_rows);
                Ok(Vec::from_iter((count > 0).then(|| listing.rows.slice(start as usize, count))))
            }
        }
    }

    pub fn statement(&self) -> Option<&Operation> {
        match self {
            Self::Statement(statement) => Some(statement),
            Self::Listing(_) => None,
        }
    }
}

pub struct ClientOperation {
    pub id: HandleId,
    pub owner: Arc<ClientSession>,
    pub source: Source,
    pub shape: Shape,
    pub last_use: LastUse,
    /// Made by the first fetch, when the columns are known.
    cursor: Arc<Mutex<Option<Cursor>>>,
    read_to_end: AtomicBool,
    log_lines_sent: AtomicUsize,
}

impl ClientOperation {
    pub fn new(owner: Arc<ClientSession>, source: Source, shape: Shape) -> Self {
        Self {
            id: new_id(),
            owner,
            source,
            shape,
            last_use: LastUse::now(),
            cursor: Arc::default(),
            read_to_end: AtomicBool::new(false),
            log_lines_sent: AtomicUsize::new(0),
        }
    }

    pub fn touch(&self) {
        self.last_use.touch();
        self.owner.last_use.touch();
    }

    /// Whether the statement runs, or a fetch waits for its rows.
    pub fn is_running(&self) -> bool {
        self.source.state() == State::Running || self.cursor.try_lock().is_err()
    }

    /// Whether the client is likely to come back for more. Many leave an operation open when they are done with it.
    pub fn is_in_use(&self) -> bool {
        let done = self.read_to_end.load(Ordering::Relaxed) || self.source.state() != State::Finished;
        self.last_use.idle() < if done { PAUSE_AFTER_READING } else { PAUSE_WHILE_READING }
    }

    pub fn close(&self) {
        self.source.statement().inspect(|statement| statement.close());
    }

    /// The body of the reply to a fetch. The state must be `Finished`.
    pub async fn fetch(&self, direction: i32, max_rows: usize, max_page_bytes: usize) -> Result<Vec<u8>> {
        let mut guard = self.cursor.clone().lock_owned().await;
        let cursor = guard.get_or_insert_with(|| {
            let zone = self.source.statement().map_or(Zone::UTC, Operation::zone);
            let layout = Layout::new(&self.source.columns(), zone, self.shape);
            Cursor::new(self.source.clone(), layout, max_page_bytes)
        });
        let page = cursor.fetch(direction, max_rows).await?;
        self.read_to_end.store(page.is_last, Ordering::Relaxed);
        if !page.is_last {
            // The next fetch waits for the lock, and so for this.
            tokio::spawn(async move {
                if let Some(cursor) = guard.as_mut() {
                    cursor.prepare(max_rows).await;
                }
            });
        }
        Ok(page.bytes)
    }

    pub fn log(&self) -> Vec<String> {
        self.source.statement().map(Operation::log).unwrap_or_default()
    }

    /// Up to `max_lines` lines of the log, from its start or from where the last call ended.
    pub fn fetch_log(&self, from_start: bool, max_lines: usize) -> Vec<String> {
        let start = if from_start { 0 } else { self.log_lines_sent.load(Ordering::Relaxed) };
        let lines: Vec<_> = self.log().into_iter().skip(start).take(max_lines).collect();
        self.log_lines_sent.store(start + lines.len(), Ordering::Relaxed);
        lines
    }
}
