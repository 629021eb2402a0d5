//! Making, changing and dropping tables and views, temporary ones included.

use std::collections::HashMap;
use std::sync::Arc;

use firesteel_catalog::{Body, Table};
use firesteel_common::{Result, TableName, bail};
use firesteel_tables::{format, scan};

use super::database::place;
use super::unless;
use crate::execution::Execution;

type Views = HashMap<String, Arc<Table>>;

/// Changes the session's temporary views, or the global ones: whichever `name` belongs among.
fn change_views<T>(name: &TableName, execution: &Execution, change: impl FnOnce(&mut Views) -> T) -> T {
    match name.database.is_empty() {
        true => change(Arc::make_mut(&mut execution.session.state.write().temporary_views)),
        false => change(&mut execution.session.engine.global_views.write()),
    }
}

fn add_view(views: &mut Views, view: Table, replace: bool) -> Result<()> {
    let name = view.name.table.clone();
    if !replace && views.contains_key(&name) {
        bail!("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "The temporary view `{name}` exists. Add OR REPLACE, or drop it.");
    }
    views.insert(name, Arc::new(view));
    Ok(())
}

pub(super) async fn create(mut table: Table, if_not_exists: bool, replace: bool, execution: &Execution) -> Result<()> {
    if if_not_exists && execution.warehouse().catalog().table(&table.name)?.is_some() {
        return Ok(());
    }
    let from_files = table.columns.is_empty();
    complete_storage(&mut table, execution).await?;
    if table.is_temporary() {
        return change_views(&table.name.clone(), execution, |views| add_view(views, table, replace));
    }
    let (name, finds_partitions) = (table.name.clone(), from_files && !table.split_columns().1.is_empty());
    let created = execution.change(|warehouse| {
        warehouse.create_table(table, replace)?;
        match finds_partitions {
            true => warehouse.catalog().table(&name)?.map_or(Ok(()), |table| warehouse.repair(&table, true, false)),
            false => Ok(()),
        }
    });
    unless(if_not_exists, "TABLE_OR_VIEW_ALREADY_EXISTS", created)
}

/// Checks the location and the format, and reads the columns from the files where the statement gives none.
async fn complete_storage(table: &mut Table, execution: &Execution) -> Result<()> {
    let temporary = table.is_temporary();
    let Body::Files(storage) = &mut table.body else { return Ok(()) };
    if temporary {
        storage.location = execution.warehouse().check_location(&storage.location)?;
    } else if storage.external {
        storage.location = place(&storage.location, &table.name.database, execution)?;
    }
    if table.columns.is_empty() {
        let settings = execution.settings()?;
        let infer =
            || scan::infer(execution.warehouse(), storage.format, &storage.location, &storage.options, &settings);
        let found = execution.share().blocking(infer)?;
        storage.partition_columns = found.split_columns().1.len();
        table.columns = found.columns;
    }
    format::check(storage, &table.columns)
}

pub(super) fn redefine(from: &Table, mut to: Table, execution: &Execution) -> Result<()> {
    if from.is_temporary() {
        return change_views(&from.name, execution, |views| add_view(views, to, true));
    }
    if let (Some(old), Body::Files(new)) = (from.storage(), &mut to.body) {
        if new.location != old.location {
            new.location = place(&new.location, &from.name.database, execution)?;
            // The files there were not written for this table, so DROP TABLE must leave them.
            new.external = true;
        }
        format::check(new, &to.columns)?;
    }
    execution.change(|warehouse| {
        warehouse.catalog().alter_table(&from.name, &mut |current| {
            let statistics = current.statistics;
            if *current != (Table { statistics, ..from.clone() }) {
                bail!(
                    "CONCURRENT_WRITE_CONFLICT",
                    "Another statement changed {} meanwhile. Run this one again.",
                    from.name
                );
            }
            *current = Table { statistics, ..to.clone() };
            Ok(())
        })
    })
}

pub(super) fn rename(table: &Table, to: TableName, execution: &Execution) -> Result<()> {
    if !table.is_temporary() {
        return execution.change(|warehouse| warehouse.rename_table(table, &to));
    }
    change_views(&table.name, execution, |views| {
        add_view(views, Table { name: to, ..table.clone() }, false)?;
        views.remove(&table.name.table);
        Ok(())
    })
}

pub(super) fn drop(table: &Table, purge: bool, execution: &Execution) -> Result<()> {
    if !table.is_temporary() {
        return execution.change(|warehouse| warehouse.drop_table(table, purge));
    }
    change_views(&table.name, execution, |views| views.remove(&table.name.table));
    Ok(())
}
