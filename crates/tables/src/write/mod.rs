//! Writing a query's rows into files of a good size, on all threads and in bounded memory.
//!
//! A task for each input partition *clusters* its rows by the files that they belong in. One *gatherer* keeps them,
//! in memory or on disk, until there are enough for a block. Blocks are encoded in parallel, and appended in order to
//! the *series* of files that they belong in.

mod buckets;
mod cluster;
mod compact;
mod gather;
mod series;
mod spill;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::runtime::JoinSet;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use firesteel_catalog::{PartitionValues, Table};
use firesteel_common::settings::execution::{ADVISORY_PARTITION_SIZE, OLD_ADVISORY_PARTITION_SIZE};
use firesteel_common::settings::files;
use firesteel_common::{Field, Result, Settings};
use itertools::Itertools;

use crate::format::{self, Encoder, Options};
use crate::warehouse::storage;

/// However little memory there is, a row group or a stripe may have this many rows, by their size in memory.
const MIN_BLOCK_BYTES: usize = 4 << 20;
/// The most that a write keeps waiting in memory, however large the pool is.
const MAX_WAITING_BYTES: usize = 1 << 30;

pub struct WriteSpec {
    pub table: Arc<Table>,
    pub settings: Settings,
    /// Where the files go.
    pub folder: PathBuf,
    /// Whether the user chose how rows are spread, with a hint or DISTRIBUTE BY. If so, each input partition writes
    /// its own files, whatever their size.
    pub user_distributed: bool,
}

#[derive(Clone, Debug)]
pub struct WrittenFile {
    pub partition: PartitionValues,
    /// Under the write's folder, in Hive's layout.
    pub path: PathBuf,
    pub rows: u64,
    pub bytes: u64,
}

/// What is fixed for the length of a write.
struct Job {
    spec: WriteSpec,
    context: Arc<TaskContext>,
    /// Of the columns that files hold.
    schema: SchemaRef,
    encoder: Arc<dyn Encoder>,
    /// Makes the names of files unique, and sorts them after those of earlier writes.
    id: String,
    /// Whether each input partition writes its own files.
    separate_inputs: bool,
    max_file_bytes: u64,
    max_file_rows: usize,
    threads: usize,
    block_bytes: usize,
    waiting_bytes: usize,
}

/// Rows with the same key share their files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Key {
    /// The input partition, or 0 where they share files.
    input: usize,
    partition: PartitionValues,
    bucket: Option<i32>,
}

/// Runs `plan`, whose columns are the table's, and writes its rows. The files are synced.
pub async fn write_files(
    plan: Arc<dyn ExecutionPlan>,
    context: Arc<TaskContext>,
    spec: WriteSpec,
) -> Result<Vec<WrittenFile>> {
    let separate_inputs = spec.user_distributed || !may_gather(&plan, &spec.settings)?;
    let job = Arc::new(Job::new(spec, context, separate_inputs)?);
    let plan = buckets::prepare(plan, &job.spec)?;
    let (sender, mut receiver) = tokio::sync::mpsc::channel(job.threads);
    let mut inputs = JoinSet::new();
    for input in 0..plan.output_partitioning().partition_count() {
        let rows = plan.execute(input, Arc::clone(&job.context))?;
        inputs.spawn(cluster::run(Arc::clone(&job), input, rows, sender.clone()));
    }
    drop(sender);
    let mut gatherer = gather::Gatherer::new(Arc::clone(&job));
    loop {
        tokio::select! {
            Some(message) = receiver.recv() => gatherer.receive(message).await?,
            Some(ended) = inputs.join_next() => ended??,
            else => break,
        }
    }
    let mut written = gatherer.finish().await?;
    // Whoever reads an external folder by its path needs a file to take the columns from.
    if written.is_empty() && storage(&job.spec.table)?.external && job.spec.table.split_columns().1.is_empty() {
        written = series::Series::write_empty(job).await?;
    }
    written.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(written)
}

/// Kyuubi's two switches for putting a shuffle before a write.
fn may_gather(plan: &Arc<dyn ExecutionPlan>, settings: &Settings) -> Result<bool> {
    let shuffles = |node: &Arc<dyn ExecutionPlan>| {
        Ok(node.pipeline_behavior() != EmissionType::Incremental || node.name().contains("Join"))
    };
    Ok(settings.get(&files::GATHER_BEFORE_WRITE)
        && (settings.get(&files::GATHER_WITHOUT_SHUFFLE) || plan.exists(shuffles)?))
}

impl Job {
    fn new(spec: WriteSpec, context: Arc<TaskContext>, separate_inputs: bool) -> Result<Self> {
        let (storage, settings) = (storage(&spec.table)?, &spec.settings);
        let format = format::of_table(&spec.table, settings)?;
        let fields = spec.table.split_columns().0.iter().map(|column| column.field.clone()).collect_vec();
        format.check(&fields)?;

        let max_file_bytes = if separate_inputs { u64::MAX } else { target_file_bytes(settings) };
        let max_file_rows = Options::new(&storage.options).get("maxRecordsPerFile")?;
        let max_file_rows: i64 = max_file_rows.unwrap_or_else(|| settings.get(&files::MAX_RECORDS_PER_FILE));
        let threads = context.session_config().target_partitions().max(1);
        // The rest of the pool is for the blocks being encoded, and for the query.
        let waiting_bytes = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => MAX_WAITING_BYTES.min(limit / 4),
            MemoryLimit::Infinite | MemoryLimit::Unknown => MAX_WAITING_BYTES,
        };
        let encoder = format.encoder(&fields)?;
        let block_bytes = (waiting_bytes / threads).max(MIN_BLOCK_BYTES).min(encoder.block_bytes());
        Ok(Self {
            schema: Arc::new(Schema::new(fields.iter().map(Field::to_arrow).collect_vec())),
            encoder,
            id: ordered_id(),
            separate_inputs,
            max_file_bytes,
            max_file_rows: usize::try_from(max_file_rows).ok().filter(|rows| *rows > 0).unwrap_or(usize::MAX),
            threads,
            block_bytes: block_bytes.min((max_file_bytes / 2) as usize),
            waiting_bytes,
            spec,
            context,
        })
    }
}

/// Spark's advisory size of a partition is what its users set to size files, so it counts if it is set.
pub(crate) fn target_file_bytes(settings: &Settings) -> u64 {
    let old_advisory =
        || settings.is_set(&OLD_ADVISORY_PARTITION_SIZE).then(|| settings.get(&OLD_ADVISORY_PARTITION_SIZE));
    let advisory = settings.get(&ADVISORY_PARTITION_SIZE).or_else(old_advisory);
    advisory.filter(|_| !settings.is_set(&files::TARGET_SIZE)).unwrap_or_else(|| settings.get(&files::TARGET_SIZE)).0
}

/// A UUID of version 7.
fn ordered_id() -> String {
    let random = std::array::from_fn(|_| rand::random());
    let millis = chrono::Utc::now().timestamp_millis().cast_unsigned();
    uuid::Builder::from_unix_timestamp_millis(millis, &random).into_uuid().to_string()
}
