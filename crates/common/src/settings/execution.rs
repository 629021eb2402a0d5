//! Settings of planning, memory and CPU.

use std::num::NonZeroUsize;

use super::{Bytes, Seconds, Value};

choice!(SchedulingMode: Fifo = "FIFO", Fair = "FAIR");

settings! {
    MASTER: Master = "spark.master", "local[*]", Server,
        "`local[N]` computes on N threads, and `local[*]` on one for each core.";
    DRIVER_CORES: Option<NonZeroUsize> = "spark.driver.cores", "", Server,
        "The compute threads, where `spark.master` gives no number.";
    DRIVER_MEMORY: Option<Bytes<20>> = "spark.driver.memory", "", Server,
        "The memory that queries share. The default is 60% of the machine's or its cgroup's.";
    MEMORY_OVERHEAD: Bytes<20> = "spark.driver.memoryOverhead", "384m", Server,
        "What the process may take beyond `spark.driver.memory`, for its code, stacks and allocator.";
    LOCAL_DIRS: Vec<String> = "spark.local.dir", "", Server,
        "Folders for spilled data, separated by commas. The default is the system's temporary folder.";
    SCRATCH_QUOTA: Bytes = "firesteel.spill.quota", "200g", Server,
        "The most spilled data that all statements together may have.";
    SCHEDULER_MODE: SchedulingMode = "spark.scheduler.mode", "FAIR", Server,
        "FAIR shares the threads among pools. FIFO gives them to the oldest statement.";
    ALLOCATION_FILE: Option<String> = "spark.scheduler.allocation.file", "", Server,
        "A `fairscheduler.xml` that defines pools. Without one, users share equally.";
    POOL: Option<String> = "spark.sql.thriftserver.scheduler.pool", "", Session,
        "The pool that the session's statements run in.";
    STATEMENTS_PER_USER: usize = "firesteel.limits.statementsPerUser", "100", Server,
        "How many statements one user runs at a time. More wait for their turn. 0 is no limit.";
    QUERY_TIMEOUT: Seconds = "spark.sql.thriftServer.queryTimeout", "0", Session,
        "How long a statement may run before its rows can be read. 0 is no limit.";
    RESULT_BUFFER: Bytes = "firesteel.results.bufferSize", "8m", Server,
        "How far a query runs ahead of its client.";
    RESULT_REWIND: Bytes = "firesteel.results.rewindSize", "32m", Server,
        "How much of a result is kept after it was read, for FETCH_FIRST and FETCH_PRIOR.";
    STALL_TIMEOUT: Seconds = "firesteel.results.stallTimeout", "1h", Server,
        "How long an unfinished query waits for its client to read on. 0 is no limit.";
    SHUFFLE_PARTITIONS: NonZeroUsize = "spark.sql.shuffle.partitions", "200", Session,
        "How many partitions DISTRIBUTE BY, CLUSTER BY and a hint with no number make, before small ones are merged.";
    DEFAULT_PARALLELISM: Option<NonZeroUsize> = "spark.default.parallelism", "", Session,
        "Merging leaves about this many partitions while parallelismFirst is on. The default is the number of threads.";
    ADAPTIVE: bool = "spark.sql.adaptive.enabled", "true", Session,
        "Size the partitions of DISTRIBUTE BY and of hints by the data in them.";
    ADVISORY_PARTITION_SIZE: Option<Bytes> = "spark.sql.adaptive.advisoryPartitionSizeInBytes", "", Session,
        "The size that merged and split partitions aim for. The default is 64m.";
    OLD_ADVISORY_PARTITION_SIZE: Bytes = "spark.sql.adaptive.shuffle.targetPostShuffleInputSize", "64m", Session,
        "The old name of spark.sql.adaptive.advisoryPartitionSizeInBytes.";
    COALESCE_PARTITIONS: bool = "spark.sql.adaptive.coalescePartitions.enabled", "true", Session,
        "Merge small partitions.";
    MIN_PARTITIONS: Option<NonZeroUsize> = "spark.sql.adaptive.coalescePartitions.minPartitionNum", "", Session,
        "Merging leaves about this many partitions or more. It overrides parallelismFirst.";
    MIN_PARTITION_SIZE: Bytes = "spark.sql.adaptive.coalescePartitions.minPartitionSize", "1m", Session,
        "A partition smaller than this is merged with its neighbour.";
    PARALLELISM_FIRST: bool = "spark.sql.adaptive.coalescePartitions.parallelismFirst", "true", Session,
        "Keep spark.default.parallelism partitions, even if that makes them smaller than the advisory size.";
    RECURSION_LEVEL_LIMIT: i64 = "spark.sql.cteRecursionLevelLimit", "100", Session,
        "How many levels a recursive CTE may have, or -1 for any number.";
    RECURSION_ROW_LIMIT: i64 = "spark.sql.cteRecursionRowLimit", "1000000", Session,
        "How many rows a recursive CTE may return, or -1 for any number.";
    OPTIMIZE: bool = "firesteel.optimizer.enabled", "true", Session,
        "When false, a query runs as written, with no rule that only adds speed. For finding faults in the optimizer.";
}

/// Where statements run: in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Master {
    pub threads: Option<NonZeroUsize>,
}

impl Value for Master {
    fn parse(text: &str) -> Result<Self, String> {
        let bracketed = text.trim().strip_prefix("local[").and_then(|rest| rest.strip_suffix(']'));
        // `local[N,F]` adds the number of times that Spark tries a task.
        let threads = match bracketed.and_then(|inside| inside.split(',').next()).map(str::trim) {
            Some("*") => return Ok(Self { threads: None }),
            Some(count) => count.parse().ok(),
            None => (text.trim() == "local").then_some(NonZeroUsize::MIN),
        };
        let expected = "local[N] or local[*], since Firesteel does not run on YARN, Kubernetes or a Spark cluster";
        threads.map(|threads| Self { threads: Some(threads) }).ok_or_else(|| expected.to_owned())
    }
}
