//! Picks the files that OPTIMIZE merges.

use std::collections::HashSet;
use std::path::PathBuf;

use datafusion::logical_expr::TableScan;
use firesteel_common::{DataType, Error, Field, Result, same_name};
use itertools::Itertools;

use super::FileTable;
use super::pin::file_scan;
use crate::format::InputFile;
use crate::warehouse::file_path;
use crate::write::target_file_bytes;

/// Finds the small files that the one scan in `pinned` reads, and from then on limits scans of its table to them.
///
/// A file is small under three quarters of the target size. One that is alone in its partition stays as it is.
pub fn limit_to_small_files(pinned: &[TableScan]) -> Result<Vec<PathBuf>> {
    let Some((table, _)) = pinned.iter().find_map(file_scan) else { return Ok(Vec::new()) };
    let listing = table.pinned.lock().take().ok_or_else(|| Error::internal("The table's files are not pinned."))?;
    let small_bytes = target_file_bytes(&table.settings) / 4 * 3;
    let small = listing.files.iter().filter(|(file, _)| file.size < small_bytes);
    let by_partition = small.map(|(file, partition)| (partition, &file.location)).into_group_map();
    let chosen: HashSet<_> = by_partition.into_values().filter(|files| files.len() > 1).flatten().cloned().collect();
    for (file, _) in listing.files.iter().filter(|(file, _)| chosen.contains(&file.location)) {
        check_nothing_is_lost(&table, InputFile::new(&table.warehouse, file.clone()))?;
    }
    Ok(table.only_files.get_or_init(|| chosen).iter().map(file_path).collect())
}

/// The rows are written again through the table's columns, so the file may have no others.
fn check_nothing_is_lost(table: &FileTable, file: InputFile) -> Result<()> {
    let (format, path) = (table.format()?, file.path());
    let stored = match file.reading(|| format.infer(vec![file.clone()])) {
        Err(error) if error.class() == "UNABLE_TO_INFER_SCHEMA" => return Ok(()),
        stored => stored?,
    };
    let declared = table.table.columns.iter().map(|column| column.field.clone()).collect_vec();
    let is_by_position =
        format.name().eq_ignore_ascii_case("csv") || stored.iter().all(|it| it.name.starts_with("_col"));
    let lost = if is_by_position { stored.get(table.data_fields().len()) } else { undeclared(&stored, &declared) };
    lost.map_or(Ok(()), |field| {
        let name = &field.name;
        Err(Error::unsupported(format_args!("OPTIMIZE of {path}, which would lose `{name}`. Declare it in the table")))
    })
}

/// A field of `stored`, at any depth, that `declared` lacks.
fn undeclared<'a>(stored: &'a [Field], declared: &[Field]) -> Option<&'a Field> {
    fn within<'a>(stored: &'a DataType, declared: &DataType) -> Option<&'a Field> {
        match (stored, declared) {
            (DataType::Struct(stored), DataType::Struct(declared)) => undeclared(stored, declared),
            (DataType::Array(stored), DataType::Array(declared))
            | (DataType::Map(_, stored), DataType::Map(_, declared)) => within(stored, declared),
            _ => None,
        }
    }
    stored.iter().find_map(|field| match declared.iter().find(|other| same_name(&other.name, &field.name)) {
        Some(other) => within(&field.data_type, &other.data_type),
        None => Some(field),
    })
}
