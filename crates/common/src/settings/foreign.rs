//! Keys of Spark's that have no row. Most are not needed. Some would change results or promise protection, and those
//! take only the value under which Spark behaves as Firesteel does.

use crate::{Result, bail, closest};

/// Each key, and the one value that it takes.
pub const FIXED: &[(&str, &str)] = &[
    ("spark.authenticate", "false"),
    ("spark.io.encryption.enabled", "false"),
    ("spark.sql.ansi.relationPrecedence", "false"),
    ("spark.sql.binaryOutputStyle", "UTF-8"),
    ("spark.sql.catalog.spark_catalog", "builtin"),
    ("spark.sql.catalog.spark_catalog.defaultDatabase", "default"),
    ("spark.sql.charAsVarchar", "false"),
    ("spark.sql.chunkBase64String.enabled", "true"),
    ("spark.sql.columnNameOfCorruptRecord", "_corrupt_record"),
    ("spark.sql.crossJoin.enabled", "true"),
    ("spark.sql.defaultCatalog", "spark_catalog"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.function.concatBinaryAsString", "false"),
    ("spark.sql.function.eltOutputAsString", "false"),
    ("spark.sql.globalTempDatabase", "global_temp"),
    ("spark.sql.groupByAliases", "true"),
    ("spark.sql.hive.thriftServer.singleSession", "false"),
    ("spark.sql.jsonGenerator.ignoreNullFields", "true"),
    ("spark.sql.legacy.ctePrecedencePolicy", "CORRECTED"),
    ("spark.sql.legacy.followThreeValuedLogicInArrayExists", "true"),
    ("spark.sql.legacy.histogramNumericPropagateInputType", "true"),
    ("spark.sql.legacy.literal.pickMinimumPrecision", "true"),
    ("spark.sql.legacy.timeParserPolicy", "CORRECTED"),
    ("spark.sql.legacy.viewSchemaBindingMode", "true"),
    ("spark.sql.legacy.viewSchemaCompensation", "true"),
    ("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED"),
    ("spark.sql.parquet.fieldId.read.enabled", "false"),
    ("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED"),
    ("spark.sql.parquet.int96TimestampConversion", "false"),
    ("spark.sql.preserveCharVarcharTypeInfo", "false"),
    ("spark.sql.readSideCharPadding", "true"),
];

/// The one class in `spark.sql.extensions` whose work Firesteel does by itself.
const KYUUBI_EXTENSION: &str = "org.apache.kyuubi.sql.KyuubiSparkSQLExtension";

pub(super) fn check(key: &str, value: &str) -> Result<()> {
    if key.starts_with("firesteel.") {
        let nearest = closest(key, super::rows().map(|row| row.key), 1).concat();
        bail!("SQL_CONF_NOT_FOUND", "There is no setting {key}. Did you mean {nearest}?");
    }
    if key == "spark.sql.extensions"
        && let Some(class) = value.split(',').map(str::trim).find(|class| !["", KYUUBI_EXTENSION].contains(class))
    {
        bail!("UNSUPPORTED_FEATURE", "Firesteel cannot load the extension {class}. Remove it from {key}.");
    }
    match only_value(key) {
        Some(only) if !value.trim().eq_ignore_ascii_case(only) => {
            bail!("UNSUPPORTED_FEATURE", "Firesteel does not support {key}={value}. Remove it, or set it to {only}.")
        }
        _ => Ok(()),
    }
}

/// Spark's default for the key, where no other value is taken. Its switches back to old behaviour are all off.
pub(super) fn only_value(key: &str) -> Option<&'static str> {
    match FIXED.iter().find(|(fixed, _)| *fixed == key) {
        Some((_, only)) => Some(only),
        None if key.starts_with("spark.sql.legacy.") && key.contains("RebaseMode") => Some("CORRECTED"),
        None => key.starts_with("spark.sql.legacy.").then_some("false"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_would_change_results_is_refused() {
        assert_eq!(check("spark.serializer", "org.apache.spark.serializer.KryoSerializer"), Ok(()));
        assert_eq!(check("spark.sql.legacy.allowNegativeScaleOfDecimal", "FALSE"), Ok(()));
        assert!(check("spark.sql.legacy.allowNegativeScaleOfDecimal", "true").is_err());
        assert_eq!(check("spark.sql.extensions", KYUUBI_EXTENSION), Ok(()));
        assert!(
            check("spark.sql.extensions", "org.apache.kyuubi.plugin.spark.authz.ranger.RangerSparkExtension").is_err()
        );
    }

    #[test]
    fn no_fixed_key_has_a_row() {
        let both: Vec<_> = FIXED.iter().map(|(key, _)| *key).filter(|key| super::super::row(key).is_some()).collect();
        assert_eq!(both, [""; 0]);
    }
}
