//! A statement as its client sees it: a state, a log, and rows to read.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::physical_plan::ExecutionPlan;
use firesteel_common::settings::{Zone, execution, sql};
use firesteel_common::{Error, Field, Result, error};
use firesteel_exec::sharing::Stop;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::execution::{Execution, with_overlay};
use crate::result::Buffer;
use crate::{Progress, Session};

/// The log of one statement stops growing at this many lines.
const MAX_LOG_LINES: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Settings for this statement alone.
    pub overlay: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Also while it waits for its turn.
    Running,
    /// A write has committed. A query's rows can be read: all of them, or as many as its buffer holds.
    Finished,
    Failed(Error),
    Cancelled,
    TimedOut,
}

impl State {
    /// Why the statement has no result.
    pub fn error(self) -> Option<Error> {
        match self {
            Self::Running | Self::Finished => None,
            Self::Failed(error) => Some(error),
            Self::Cancelled => Some(cancelled()),
            Self::TimedOut => Some(error!("QUERY_TIMEOUT", "The statement ran for longer than its timeout.")),
        }
    }
}

/// Dropping it stops the statement and frees its rows.
pub struct Operation(Arc<Record>);

/// What the client and the running statement share.
pub(crate) struct Record {
    state: watch::Sender<State>,
    /// Whether the statement has begun to change something. From then on, only it can say how it ended.
    changing: Mutex<bool>,
    cancel: CancellationToken,
    /// Why it was cancelled.
    pub stop: Stop,
    pub buffer: Buffer,
    pub columns: Mutex<Vec<Field>>,
    pub zone: Mutex<Zone>,
    pub plan: Mutex<Option<Weak<dyn ExecutionPlan>>>,
    log: Mutex<Vec<String>>,
}

impl Operation {
    pub(crate) fn start(session: &Arc<Session>, sql: String, options: Options) -> Arc<Self> {
        let engine = &session.engine;
        // `Execution::new` reports a bad overlay.
        let settings =
            with_overlay(session, &options.overlay).map_or_else(|_| session.settings(), |state| state.settings);
        let record = Arc::new(Record {
            state: watch::Sender::new(State::Running),
            changing: Mutex::new(false),
            cancel: CancellationToken::new(),
            stop: Stop::default(),
            buffer: Buffer::new(&settings, engine.resources.result_memory()),
            columns: Mutex::default(),
            zone: Mutex::new(settings.get(&sql::TIME_ZONE)),
            plan: Mutex::default(),
            log: Mutex::default(),
        });
        let timeout = [options.timeout, settings.get(&execution::QUERY_TIMEOUT).0].into_iter().flatten().min();
        let execution = match engine.statements.is_closed() {
            true => Err(error!("SERVER_STOPPING", "The server is stopping. Connect again once it is back.")),
            false => Execution::new(session, &record, options.overlay),
        };
        match execution {
            Ok(execution) => {
                let share = execution.share().clone();
                share.spawn(engine.statements.track_future(Arc::clone(&record).supervise(execution, sql, timeout)));
            }
            Err(error) => record.fail(error),
        }
        Arc::new(Self(record))
    }

    pub fn state(&self) -> State {
        self.0.state.borrow().clone()
    }

    /// Waits until the state is no longer `Running`.
    pub async fn wait(&self) -> State {
        let _ = self.0.state.subscribe().wait_for(|state| *state != State::Running).await;
        self.state()
    }

    /// Stops the statement, unless it has begun to commit. Rows that were not yet computed give an error when read.
    pub fn cancel(&self) {
        self.0.interrupt(cancelled());
    }

    /// Stops the statement and frees its rows, even while others still hold it.
    pub fn close(&self) {
        self.cancel();
        self.0.buffer.clear(cancelled());
    }

    /// The result's columns, once the state is `Finished`.
    pub fn columns(&self) -> Vec<Field> {
        self.0.columns.lock().clone()
    }

    /// The zone in which the result's timestamps are shown.
    pub fn zone(&self) -> Zone {
        *self.0.zone.lock()
    }

    pub fn log(&self) -> Vec<String> {
        self.0.log.lock().clone()
    }

    pub fn progress(&self) -> Progress {
        let plan = self.0.plan.lock().as_ref().and_then(Weak::upgrade);
        plan.map_or_else(Progress::default, |plan| Progress::of(&plan))
    }

    /// Up to `max_rows` rows from `start_row` on, and none past the end. It waits for them to be computed, and gives
    /// fewer only at the end, before an error, or where they would be larger than the buffer.
    pub async fn read(&self, start_row: u64, max_rows: usize) -> Result<Vec<RecordBatch>> {
        self.0.buffer.read(start_row, max_rows).await
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        self.close();
    }
}

impl Record {
    async fn supervise(self: Arc<Self>, execution: Execution, sql: String, timeout: Option<Duration>) {
        // The timer is a task of its own, because this one may be inside a slow function when the time is up.
        let _timer = timeout.map(|timeout| AbortOnDropHandle::new(tokio::spawn(Arc::clone(&self).time_out(timeout))));
        let outcome = tokio::select! {
            biased;
            () = self.cancel.cancelled() => Err(cancelled()),
            outcome = AssertUnwindSafe(execution.run_to_buffer(&sql)).catch_unwind() => outcome.unwrap_or_else(panicked),
        };
        // Its memory and files are free before the client hears that it has ended.
        drop(execution);
        match outcome {
            Ok(()) => {
                self.buffer.end(Ok(()));
                self.settle(State::Finished);
            }
            // This also stops its other tasks, if they are inside a slow function.
            Err(error) => self.fail(self.stop.get_or_init(|| error).clone()),
        }
    }

    /// The time that a client takes to read a result does not count.
    async fn time_out(self: Arc<Self>, timeout: Duration) {
        tokio::time::sleep(timeout).await;
        if *self.state.borrow() == State::Running {
            self.interrupt(error!("QUERY_TIMEOUT", "The statement ran for longer than its timeout of {timeout:?}."));
        }
    }

    fn interrupt(&self, reason: Error) {
        let changing = self.changing.lock();
        let reason = self.stop.get_or_init(|| reason);
        self.cancel.cancel();
        if !*changing {
            self.fail(reason.clone());
        }
    }

    fn fail(&self, error: Error) {
        self.buffer.end(Err(error.clone()));
        self.settle(match error.class() {
            "QUERY_CANCELLED" => State::Cancelled,
            "QUERY_TIMEOUT" => State::TimedOut,
            _ => State::Failed(error),
        });
    }

    /// The first state after `Running` is final.
    pub fn settle(&self, outcome: State) {
        self.state.send_if_modified(|state| {
            let running = *state == State::Running;
            if running {
                *state = outcome;
            }
            running
        });
    }

    /// Fails if the statement was cancelled. Otherwise a cancel can no longer hide the change that follows.
    pub fn begin_change(&self) -> Result<()> {
        let mut changing = self.changing.lock();
        *changing = true;
        if self.cancel.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    pub fn log(&self, line: String) {
        let mut log = self.log.lock();
        if log.len() < MAX_LOG_LINES {
            log.push(line);
        }
    }
}

fn cancelled() -> Error {
    error!("QUERY_CANCELLED", "The statement was cancelled.")
}

fn panicked(payload: Box<dyn std::any::Any + Send>) -> Result<()> {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Err(Error::internal(format!("Firesteel failed on this statement: {}.", message.unwrap_or("a panic"))))
}
