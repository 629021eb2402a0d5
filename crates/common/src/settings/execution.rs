//! Settings of planning, memory and CPU.

use std::num::NonZeroUsize;

use super::Bytes;

settings! {
    DRIVER_MEMORY: Option<Bytes<20>> = "spark.driver.memory", "", Server,
        "The memory that queries share. The default follows the machine or its cgroup.";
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
