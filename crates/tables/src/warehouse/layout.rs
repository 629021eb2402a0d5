//! Hive's folder layout: `table/day=2024-01-02/region=a%2Fb/file`.

use std::fmt::Write;
use std::path::PathBuf;

use firesteel_catalog::{Partition, Table};
use firesteel_common::{Result, TableName, bail};

use super::{local_path, root_of};

/// The folder name of a NULL or empty value.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// `a=1/b=2`: a partition's folder under its table, and its name in SHOW PARTITIONS.
pub fn partition_folder(names: &[impl AsRef<str>], values: &[Option<String>]) -> String {
    let mut folder = String::new();
    for (name, value) in names.iter().zip(values) {
        if !folder.is_empty() {
            folder.push('/');
        }
        escape(name.as_ref(), &mut folder);
        folder.push('=');
        escape(value.as_deref().filter(|value| !value.is_empty()).unwrap_or(DEFAULT_PARTITION), &mut folder);
    }
    folder
}

fn escape(text: &str, out: &mut String) {
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            let _ = write!(out, "%{:02X}", u32::from(c));
        } else {
            out.push(c);
        }
    }
}

/// The column and the value that one folder name gives, if it has the form `column=value`.
pub(super) fn parse_folder(name: &str) -> Option<(String, Option<String>)> {
    let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (column, value) = name.split_once('=').filter(|(column, _)| !column.is_empty())?;
    Some((unescape(column), (value != DEFAULT_PARTITION).then(|| unescape(value))))
}

/// Whether readers skip a file or folder of this name, such as `_SUCCESS` or `.part-0.crc`.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) || name.ends_with("._COPYING_")
}

pub(super) fn table_folder(name: &TableName) -> Result<&str> {
    if name.table.is_empty() || !name.table.chars().all(|c| c.is_alphanumeric() || c == '_') {
        bail!("INVALID_SCHEMA_OR_RELATION_NAME", "{name} is not a valid name. Use only letters, digits and `_`.");
    }
    Ok(&name.table)
}

pub fn partition_names(table: &Table) -> Vec<&str> {
    table.split_columns().1.iter().map(|column| column.field.name.as_str()).collect()
}

/// The folder that holds a partition's files.
pub fn partition_path(table: &Table, partition: &Partition) -> Result<PathBuf> {
    match &partition.location {
        Some(location) => local_path(location),
        None if partition.values.is_empty() => root_of(table),
        None => Ok(root_of(table)?.join(partition_folder(&partition_names(table), &partition.values))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_stays_one_folder_and_reads_back() {
        for value in ["../x", "a=b%c", "in store", "小程序", "12:30\n"] {
            let folder = partition_folder(&["p"], &[Some(value.to_owned())]);
            assert!(!folder.contains(['/', '\n']), "{folder}");
            assert_eq!(parse_folder(&folder), Some(("p".to_owned(), Some(value.to_owned()))));
        }
        assert_eq!(partition_folder(&["a", "b"], &[None, Some("x/y".into())]), "a=__HIVE_DEFAULT_PARTITION__/b=x%2Fy");
    }
}
