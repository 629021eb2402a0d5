//! Cuts a scan's files into ranges and deals them to threads. A thread that runs out takes ranges from the others.

use datafusion::common::ScalarValue;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileGroup;
use firesteel_common::Result;
use itertools::Itertools;

use super::pin::Pinned;
use crate::format::FileFormat;

/// Less than this is read sooner than a second thread can be put to work, and keeps its order.
const BYTES_PER_THREAD: u64 = 1 << 20;
/// Opening a file costs about as much as decoding this much of one.
const OPEN_COST_BYTES: u64 = 8 << 10;
/// So that threads finish at about the same time.
const RANGES_PER_THREAD: u64 = 12;
const MAX_RANGE_BYTES: u64 = 128 << 20;
/// One thread reads this many rows at once.
const SMALL_LIMIT: usize = 10_000;

/// A group for each thread, of the files in the `wanted` partitions. There is always at least one.
pub fn plan(
    pinned: &Pinned,
    wanted: &[bool],
    format: &dyn FileFormat,
    threads: usize,
    limit: Option<usize>,
) -> Result<Vec<FileGroup>> {
    let files = pinned.files.iter().filter(|(_, row)| wanted[*row]).collect_vec();
    let cost: u64 = files.iter().map(|(meta, _)| meta.size + OPEN_COST_BYTES).sum();
    let threads = match limit {
        Some(..=SMALL_LIMIT) => 1,
        _ => (cost / BYTES_PER_THREAD).clamp(1, threads.max(1) as u64),
    };
    let range_bytes = (cost / (threads * RANGES_PER_THREAD)).clamp(BYTES_PER_THREAD, MAX_RANGE_BYTES);
    let mut ranges = Vec::new();
    for (meta, row) in files {
        let values = pinned.partitions.columns().iter().map(|column| ScalarValue::try_from_array(column, *row));
        let file = PartitionedFile::new_from_meta(meta.clone()).with_partition_values(values.try_collect()?);
        let count = meta.size / range_bytes;
        if threads == 1 || count < 2 || !format.can_split(meta.location.as_ref()) {
            ranges.push(file);
            continue;
        }
        let edge = |index: u64| (u128::from(meta.size) * u128::from(index) / u128::from(count)) as i64;
        ranges.extend((0..count).map(|index| file.clone().with_range(edge(index), edge(index + 1))));
    }
    let groups = FileGroup::new(ranges).split_files(threads as usize);
    Ok(if groups.is_empty() { vec![FileGroup::default()] } else { groups })
}
