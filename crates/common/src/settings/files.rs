//! Settings of tables and their files.

use super::{Bytes, Seconds, Zone};

choice!(PartitionOverwrite: Static = "STATIC", Dynamic = "DYNAMIC");
choice!(ParquetTimestamps: Micros = "TIMESTAMP_MICROS", Millis = "TIMESTAMP_MILLIS", Int96 = "INT96");
choice!(Rebase: Corrected = "CORRECTED", Legacy = "LEGACY", Exception = "EXCEPTION");

settings! {
    DEFAULT_SOURCE: String = "spark.sql.sources.default", "parquet", Session,
        "The format of a table that is made without USING, STORED AS or ROW FORMAT.";
    HIVE_BY_DEFAULT: bool = "spark.sql.legacy.createHiveTableByDefault", "false", Session,
        "Such a table is a Hive text table instead, as in Spark 3.";
    WAREHOUSE: String = "spark.sql.warehouse.dir", "spark-warehouse", Server,
        "The folder that holds managed tables.";
    ALLOWED: Vec<String> = "firesteel.files.allowed", "", Server,
        "Folders outside the warehouse that statements may name, separated by commas.";
    KEEP_REPLACED: Seconds = "firesteel.files.keepReplaced", "6h", Server,
        "How long files that a write has replaced stay for the statements that are reading them.";
    KEEP_DROPPED: Seconds = "firesteel.files.keepDropped", "7d", Server,
        "How long a dropped table stays in the trash, for UNDROP TABLE.";
    COLUMN_CACHE: Option<Bytes> = "firesteel.cache.columns", "", Server,
        "The most memory for decoded Parquet columns that are read again. Unset is half of the query memory; 0 is none.";
    PARTITION_OVERWRITE: PartitionOverwrite = "spark.sql.sources.partitionOverwriteMode", "STATIC", Session,
        "STATIC: INSERT OVERWRITE replaces every partition that it names. DYNAMIC: only those that get rows.";
    TARGET_SIZE: Bytes = "firesteel.files.targetSize", "128m", Session,
        "The size of the files that a write makes. If only advisoryPartitionSizeInBytes is set, that counts instead.";
    MAX_RECORDS_PER_FILE: i64 = "spark.sql.files.maxRecordsPerFile", "0", Session,
        "The most rows that a write puts in one file. 0 is no limit.";
    GATHER_BEFORE_WRITE: bool = "spark.sql.optimizer.insertRepartitionBeforeWrite.enabled", "true", Session,
        "A write gathers each partition's rows into files of the target size. When false, each task writes its own.";
    GATHER_WITHOUT_SHUFFLE: bool = "spark.sql.optimizer.insertRepartitionBeforeWriteIfNoShuffle.enabled", "true", Session,
        "When false, a write gathers rows only if its query joins, aggregates or sorts.";
    INFER_PARTITION_TYPES: bool = "spark.sql.sources.partitionColumnTypeInference.enabled", "true", Session,
        "Partition columns that are found from folder names get numeric and date types. When false, they are strings.";
    PARQUET_CODEC: String = "spark.sql.parquet.compression.codec", "snappy", Session,
        "For Parquet tables without a `compression` option: none, snappy, gzip, brotli, lz4, lz4_raw or zstd.";
    PARQUET_TIMESTAMPS: ParquetTimestamps = "spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS", Session,
        "How TIMESTAMP is written: TIMESTAMP_MICROS, TIMESTAMP_MILLIS, or INT96 for Hive 2 and old Impala.";
    PARQUET_LEGACY_FORMAT: bool = "spark.sql.parquet.writeLegacyFormat", "false", Session,
        "Write decimals and lists as Spark 1.4 did, for Hive 2 and old Impala.";
    PARQUET_MERGE_SCHEMA: bool = "spark.sql.parquet.mergeSchema", "false", Session,
        "Take the columns of a Parquet folder from all its files, not from the first.";
    PARQUET_BINARY_AS_STRING: bool = "spark.sql.parquet.binaryAsString", "false", Session,
        "Infer STRING for Parquet byte arrays that have no annotation, as Impala writes them.";
    PARQUET_INFER_NTZ: bool = "spark.sql.parquet.inferTimestampNTZ.enabled", "true", Session,
        "Infer TIMESTAMP_NTZ for Parquet timestamps that are not adjusted to UTC.";
    PARQUET_DATETIME_REBASE: Rebase = "spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED", Session,
        "The calendar of old dates in files that Spark did not write: CORRECTED, LEGACY (Julian) or EXCEPTION.";
    PARQUET_INT96_REBASE: Rebase = "spark.sql.parquet.int96RebaseModeInRead", "CORRECTED", Session,
        "The same for INT96 timestamps.";
    ORC_CODEC: String = "spark.sql.orc.compression.codec", "zstd", Session,
        "For ORC tables without a `compression` option: none, snappy, zlib, lz4 or zstd.";
    ORC_MERGE_SCHEMA: bool = "spark.sql.orc.mergeSchema", "false", Session,
        "Take the columns of an ORC folder from all its files, not from the first.";
    MACHINE_ZONE: Zone = "firesteel.files.timeZone", "UTC", Server,
        "The zone of the clock times in ORC files, as the JVM's is in Spark. A server starts with the machine's.";
}
