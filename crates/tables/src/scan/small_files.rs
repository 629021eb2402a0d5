//! Picks the files that OPTIMIZE merges.

use std::collections::HashSet;
use std::path::PathBuf;

use datafusion::logical_expr::TableScan;
use firesteel_common::{Error, Result};
use itertools::Itertools;

use super::pin::file_scan;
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
    Ok(table.only_files.get_or_init(|| chosen).iter().map(file_path).collect())
}
