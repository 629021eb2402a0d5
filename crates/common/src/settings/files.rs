//! Settings of tables and their files.

use super::Seconds;

choice!(PartitionOverwrite: Static = "STATIC", Dynamic = "DYNAMIC");

settings! {
    WAREHOUSE: String = "spark.sql.warehouse.dir", "spark-warehouse", Server,
        "The folder that holds managed tables.";
    ALLOWED: Vec<String> = "firesteel.files.allowed", "", Server,
        "Folders outside the warehouse that statements may name, separated by commas.";
    KEEP_REPLACED: Seconds = "firesteel.files.keepReplaced", "6h", Server,
        "How long files that a write has replaced stay for the statements that are reading them.";
    KEEP_DROPPED: Seconds = "firesteel.files.keepDropped", "7d", Server,
        "How long a dropped table stays in the trash, for UNDROP TABLE.";
    PARTITION_OVERWRITE: PartitionOverwrite = "spark.sql.sources.partitionOverwriteMode", "STATIC", Session,
        "STATIC: INSERT OVERWRITE replaces every partition that it names. DYNAMIC: only those that get rows.";
}
