//! Fixes the files that a query reads. All scans of a table share one listing, so they see the same commit.

use std::any::Any;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Statistics;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::TableScan;
use firesteel_catalog::{Partition, PartitionValues, Table};
use firesteel_common::{Error, Result};
use itertools::Itertools;
use object_store::ObjectMeta;

use super::{Demand, FileTable, partitions, statistics};
use crate::format::Options;
use crate::warehouse::{DataFile, Warehouse, storage};

pub(super) struct Pinned {
    /// A row for each of the table's partitions. A table without partition columns has one.
    pub partitions: RecordBatch,
    /// For each of those, whether its files were listed.
    pub listed: Vec<bool>,
    /// Each file, and its row in `partitions`.
    pub files: Vec<(ObjectMeta, usize)>,
    pub statistics: Statistics,
}

/// Lists the files of every table that is scanned, in the partitions that its filters leave, and reads statistics.
/// It blocks.
pub fn pin(scans: &[TableScan]) -> Result<()> {
    let mut scans = scans.iter().filter_map(file_scan).collect_vec();
    while let Some(first) = scans.first().map(|(table, _)| Arc::clone(table)) {
        let (tables, demands): (Vec<_>, Vec<_>) = scans.extract_if(.., |(other, _)| other.table == first.table).unzip();
        let pinned = Arc::new(Pinned::list(&first, &demands)?);
        tables.iter().for_each(|table| *table.pinned.lock() = Some(Arc::clone(&pinned)));
    }
    Ok(())
}

pub(super) fn file_scan(scan: &TableScan) -> Option<(Arc<FileTable>, Demand)> {
    let provider: Arc<dyn Any + Send + Sync> = source_as_provider(&scan.source).ok()?;
    let table = provider.downcast::<FileTable>().ok()?;
    let demand = table.demand(scan.projection.as_deref(), &scan.filters);
    Some((table, demand))
}

/// The table's files in the partitions that `keep` picks, less those that its options leave out.
pub(super) fn list_files(
    warehouse: &Warehouse,
    table: &Table,
    keep: &dyn Fn(&[Partition]) -> Result<Vec<bool>>,
) -> Result<Vec<DataFile>> {
    let options = Options::new(&storage(table)?.options);
    if let Some(key) =
        ["basePath", "modifiedBefore", "modifiedAfter"].into_iter().find(|key| options.text(key).is_some())
    {
        return Err(Error::unsupported(format_args!("the option {key}")));
    }
    let mut files = warehouse.list(table, keep)?;
    if let Some(text) = options.text("pathGlobFilter") {
        let pattern = glob::Pattern::new(text).ok().filter(|_| !text.contains(['{', '^', '\\'])).ok_or_else(|| {
            Error::unsupported(format_args!("the pathGlobFilter '{text}'; it takes *, ?, [abc] and [!abc]"))
        })?;
        files.retain(|file| file.meta.location.filename().is_some_and(|name| pattern.matches(name)));
    }
    Ok(files)
}

impl Pinned {
    pub fn list(table: &FileTable, demands: &[Demand]) -> Result<Self> {
        let seen = RefCell::new(None);
        let keep = |all: &[Partition]| {
            let values = all.iter().map(|partition| &partition.values).collect_vec();
            let partitions = partitions::parse(&table.table, &values, &table.settings)?;
            let mut listed = vec![false; all.len()];
            for demand in demands {
                let wanted = partitions::matching(&partitions, &demand.partition_filters)?;
                listed.iter_mut().zip(wanted).for_each(|(listed, wanted)| *listed |= wanted);
            }
            let rows: HashMap<PartitionValues, usize> =
                listed.iter().positions(|listed| *listed).map(|row| (values[row].clone(), row)).collect();
            seen.replace(Some((partitions, listed.clone(), rows)));
            Ok(listed)
        };
        let mut found = list_files(&table.warehouse, &table.table, &keep)?;
        if let Some(only) = table.only_files.get() {
            found.retain(|file| only.contains(&file.meta.location));
        }
        let (partitions, listed, rows) = match seen.take() {
            Some(seen) => seen,
            None => (
                partitions::parse(&table.table, &[&Vec::new()], &table.settings)?,
                vec![true],
                [(Vec::new(), 0)].into(),
            ),
        };
        let files = found.into_iter().map(|file| Some((file.meta, *rows.get(file.partition.as_ref())?)));
        let files: Vec<_> = files.collect::<Option<_>>().ok_or_else(|| Error::internal("A file has no partition."))?;
        let columns = demands.iter().flat_map(|demand| &demand.columns).copied().sorted().dedup().collect_vec();
        let statistics = statistics::of_table(table, &files, &partitions, &columns)?;
        Ok(Self { partitions, listed, files, statistics })
    }
}
