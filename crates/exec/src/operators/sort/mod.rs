//! Sorts each partition. Rows with equal keys keep their order. What does not fit in memory goes to disk in sorted runs,
//! which are then merged.

mod held;
mod keys;
mod merge;

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use firesteel_functions::external;
use futures::{StreamExt, TryStreamExt};
use held::Held;
use itertools::Itertools;
pub use merge::Merge;

use super::store::{compact, read_spilled};
use super::{Batches, Operator, Run};
use crate::sharing::{Scratch, ScratchFile, Spilled};

/// What a sort may hold beyond the pool's say, so that its runs are not tiny.
const MIN_RUN_BYTES: usize = 4 << 20;

/// The size of a batch on disk. A merge holds about two of each run.
const RUN_BATCH_BYTES: usize = 256 << 10;

/// The size of a batch that comes straight from memory.
const OUTPUT_BATCH_BYTES: usize = 2 << 20;

const MAX_MERGED_RUNS: usize = 128;

pub struct Sort {
    pub order: LexOrdering,
}

/// The sorted runs on disk, oldest first.
struct Runs {
    runs: Vec<Vec<Spilled>>,
    file: Arc<ScratchFile>,
    /// The rows of a batch of [`RUN_BATCH_BYTES`].
    batch_rows: usize,
    /// How many runs fit in the memory that the first one had.
    merged_at_once: usize,
}

impl Runs {
    fn new(first: &Held, run: &Run<Sort>) -> Result<Self> {
        Ok(Self {
            runs: Vec::new(),
            file: Scratch::file_for(&run.context).map_err(external)?,
            batch_rows: first.rows_in(RUN_BATCH_BYTES),
            merged_at_once: (first.bytes() / (4 * RUN_BATCH_BYTES)).clamp(2, MAX_MERGED_RUNS),
        })
    }

    async fn add(&mut self, sorted: Batches) -> Result<()> {
        let file = &self.file;
        let written = sorted.map(|batch| file.write(&compact(&batch?)?).map_err(external)).try_collect().await?;
        self.runs.push(written);
        Ok(())
    }

    async fn merged(mut self, run: &Run<Sort>) -> Result<Batches> {
        while self.runs.len() > self.merged_at_once {
            // A file of its own lets the disk space of the last pass go.
            self.file = Scratch::file_for(&run.context).map_err(external)?;
            let mut runs = std::mem::take(&mut self.runs).into_iter();
            while runs.len() > 0 {
                let merged = merge(runs.by_ref().take(self.merged_at_once).collect(), self.batch_rows, run)?;
                self.add(merged).await?;
            }
        }
        merge(self.runs, (4 * self.batch_rows).min(super::BATCH_ROWS), run)
    }
}

fn merge(runs: Vec<Vec<Spilled>>, batch_rows: usize, run: &Run<Sort>) -> Result<Batches> {
    let stream = |batches| Box::pin(RecordBatchStreamAdapter::new(run.schema.clone(), read_spilled(batches))) as _;
    merge::merge(runs.into_iter().map(stream).collect(), &run.operator.order, &run.schema, batch_rows)
}

impl Operator for Sort {
    type State = ();

    const NAME: &str = "Sort";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let mut input = run.input(0)?;
        let reservation = MemoryConsumer::new("a sort").with_can_spill(true).register(run.context.memory_pool());
        let batches = async_try_stream(move |mut output| async move {
            let empty = || Held::new(&run.operator.order, &run.schema);
            let (mut held, mut runs) = (empty()?, None);
            while let Some(batch) = input.try_next().await? {
                held.push(&batch)?;
                if reservation.try_resize(held.bytes()).is_err() && held.bytes() > MIN_RUN_BYTES || held.is_full() {
                    let runs = match &mut runs {
                        Some(runs) => runs,
                        none => none.insert(Runs::new(&held, &run)?),
                    };
                    runs.add(std::mem::replace(&mut held, empty()?).sorted(RUN_BATCH_BYTES).await?).await?;
                    reservation.free();
                }
            }
            drop(input);
            let mut sorted = match runs {
                None => held.sorted(OUTPUT_BATCH_BYTES).await?,
                Some(mut runs) => {
                    runs.add(held.sorted(RUN_BATCH_BYTES).await?).await?;
                    reservation.resize(2 * RUN_BATCH_BYTES * runs.runs.len().min(runs.merged_at_once));
                    runs.merged(&run).await?
                }
            };
            while let Some(batch) = sorted.try_next().await? {
                // Its strings are spread over all the input's buffers, which whoever keeps the batch would keep too.
                output.emit(compact(&batch)?).await;
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.order.iter().format(", "))
    }
}
