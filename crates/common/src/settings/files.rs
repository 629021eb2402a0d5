//! Settings of tables and their files.

choice!(PartitionOverwrite: Static = "STATIC", Dynamic = "DYNAMIC");

settings! {
    WAREHOUSE: String = "spark.sql.warehouse.dir", "spark-warehouse", Server,
        "The folder that holds managed tables.";
    ALLOWED: Vec<String> = "firesteel.files.allowed", "", Server,
        "Folders outside the warehouse that statements may name, separated by commas.";
    PARTITION_OVERWRITE: PartitionOverwrite = "spark.sql.sources.partitionOverwriteMode", "STATIC", Session,
        "STATIC: INSERT OVERWRITE replaces every partition that it names. DYNAMIC: only those that get rows.";
}
