//! What USING, STORED AS, ROW FORMAT, OPTIONS and TBLPROPERTIES mean.

use firesteel_catalog::{Format, Properties, Storage};
use firesteel_common::{Error, Result, bail, same_name};
use firesteel_syntax::ast;

/// Storage with no partitions or buckets. It is external if `location`, or the option `path`, gives it a place.
/// Where the clauses name no format, it is Hive text.
pub(crate) fn storage_of(clauses: &ast::FormatClauses, location: Option<&String>) -> Result<Storage> {
    let mut options = Properties::from_iter(clauses.options.iter().cloned());
    let mut take = |wanted: &str| {
        let key = options.keys().find(|key| same_name(key, wanted)).cloned()?;
        options.remove(&key)
    };
    let path = take("path");
    if path.is_some() && location.is_some() {
        bail!("DUPLICATE_CLAUSES", "LOCATION and the option `path` say the same. Keep one.");
    }
    let (format, hive) = match clauses.using.as_deref() {
        Some(provider) if same_name(provider, "hive") => {
            (take("fileFormat").map_or(Ok(Format::HiveText), |name| hive_format(&name))?, true)
        }
        Some(provider) => (provider_format(provider)?, false),
        None => (stored_format(clauses)?, true),
    };
    let location = self::location(location.or(path.as_ref()))?;
    Ok(Storage { external: !location.is_empty(), location, format, hive, options, partition_columns: 0, buckets: None })
}

/// Empty where none is given, so an empty one must not be.
pub(super) fn location(given: Option<&String>) -> Result<String> {
    if given.is_some_and(String::is_empty) {
        bail!("INVALID_EMPTY_LOCATION", "The location is empty. Give the path of a folder.");
    }
    Ok(given.cloned().unwrap_or_default())
}

fn provider_format(provider: &str) -> Result<Format> {
    let name = provider.to_lowercase();
    let short = name
        .strip_prefix("org.apache.spark.sql.")
        .map_or(name.as_str(), |rest| rest.rsplit('.').next().unwrap_or(rest));
    match Format::of_provider(short) {
        Some(format) => Ok(format),
        None if matches!(short, "avro" | "xml" | "jdbc" | "delta" | "iceberg" | "hudi" | "binaryfile") => {
            Err(Error::unsupported(format_args!("USING {provider}. Use parquet, orc, csv, json or text")))
        }
        None => {
            bail!("DATA_SOURCE_NOT_FOUND", "There is no data source {provider}. Use parquet, orc, csv, json or text.")
        }
    }
}

fn stored_format(clauses: &ast::FormatClauses) -> Result<Format> {
    let of_files = clauses.stored_as.as_deref().map(hive_format).transpose()?;
    let of_rows = if clauses.delimited {
        Some(Format::HiveText)
    } else {
        clauses.serde.as_deref().map(hive_format).transpose()?
    };
    if of_files.zip(of_rows).is_some_and(|(files, rows)| files != rows) {
        bail!("INVALID_STATEMENT_OR_CLAUSE", "ROW FORMAT and STORED AS name different formats. Remove ROW FORMAT.");
    }
    Ok(of_files.or(of_rows).unwrap_or(Format::HiveText))
}

/// The format that a name after STORED AS, or one of Hive's classes, stands for.
pub(super) fn hive_format(name: &str) -> Result<Format> {
    let known = [("parquet", Format::Parquet), ("orc", Format::Orc), ("textfile", Format::HiveText)];
    let names = |(word, format): &(&str, Format)| {
        same_name(word, name) || format.hive_classes().is_some_and(|classes| classes.contains(&name))
    };
    known.into_iter().find(names).map(|(_, format)| format).ok_or_else(|| {
        Error::unsupported(format_args!("Hive's {name}. Use STORED AS PARQUET, ORC or TEXTFILE, or USING csv or json"))
    })
}

pub(super) fn table_properties(pairs: &ast::Pairs) -> Result<Properties> {
    pairs.iter().try_for_each(|(key, _)| check_table_key(key))?;
    Ok(pairs.iter().cloned().collect())
}

pub(super) fn check_table_key(key: &str) -> Result<()> {
    // Hive's `EXTERNAL` would seem to protect a table's files from DROP TABLE, and would not.
    if matches!(key, "provider" | "location" | "owner" | "external" | "EXTERNAL" | "collation")
        || key.starts_with("spark.sql.")
    {
        bail!("UNSUPPORTED_FEATURE.SET_TABLE_PROPERTY", "The property {key} is reserved. Remove it.");
    }
    Ok(())
}

pub(super) fn database_properties(pairs: &ast::Pairs) -> Result<Properties> {
    if let Some((key, _)) = pairs.iter().find(|(key, _)| matches!(key.as_str(), "location" | "owner")) {
        bail!("UNSUPPORTED_FEATURE.SET_NAMESPACE_PROPERTY", "The property {key} is reserved. Remove it.");
    }
    Ok(pairs.iter().cloned().collect())
}
