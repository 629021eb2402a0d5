//! Commands on a table's partitions and files. The warehouse carries them out.

use std::sync::Arc;

use firesteel_catalog::Table;
use firesteel_common::Result;
use firesteel_plan::command::Maintenance;

use super::{optimize, statistics};
use crate::execution::Execution;

pub(super) async fn run(table: Arc<Table>, task: Maintenance, execution: &Execution) -> Result<()> {
    let root = table.storage().map_or("", |storage| &storage.location);
    let place = |location: &str| execution.warehouse().check_location_under(root, location);
    match task {
        Maintenance::AddPartitions { mut partitions, if_not_exists } => {
            for location in partitions.iter_mut().filter_map(|partition| partition.location.as_mut()) {
                *location = place(location)?;
            }
            execution.change(|warehouse| warehouse.add_partitions(&table, partitions, if_not_exists))
        }
        Maintenance::DropPartitions { filters, if_exists } => {
            execution.change(|warehouse| warehouse.drop_partitions(&table, &filters, if_exists))
        }
        Maintenance::RenamePartition { from, to } => {
            execution.change(|warehouse| warehouse.rename_partition(&table, &from, to))
        }
        Maintenance::RelocatePartition { partition, location } => {
            execution.change(|warehouse| warehouse.relocate_partition(&table, &partition, place(&location)?))
        }
        Maintenance::Truncate(filter) => execution.change(|warehouse| warehouse.truncate(&table, &filter)),
        Maintenance::Repair { add, drop } => execution.change(|warehouse| warehouse.repair(&table, add, drop)),
        Maintenance::Load { path, partition, overwrite, keep_source } => execution.change(|warehouse| {
            warehouse.load(Arc::clone(&table), &warehouse.check_location(&path)?, partition, overwrite, keep_source)
        }),
        Maintenance::Analyze { partitions: Some(filter), count_rows, .. } => {
            statistics::of_partitions(&table, &filter, count_rows, execution).await
        }
        Maintenance::Analyze { count_rows, columns, .. } => {
            statistics::of_table(&table, count_rows, &columns, execution).await
        }
        Maintenance::Optimize(selection) => optimize::run(table, selection, execution).await,
    }
}
