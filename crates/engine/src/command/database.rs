//! Making, changing and dropping databases.

use firesteel_catalog::{Database, GLOBAL_TEMP, database_not_found};
use firesteel_common::{Result, bail};
use firesteel_plan::command::DatabaseChange;

use super::unless;
use crate::execution::Execution;

pub(super) fn find(name: &str, execution: &Execution) -> Result<Database> {
    execution.warehouse().catalog().database(name)?.ok_or_else(|| database_not_found(name))
}

pub(super) fn create(mut database: Database, if_not_exists: bool, execution: &Execution) -> Result<()> {
    if database.name == GLOBAL_TEMP {
        bail!("SCHEMA_ALREADY_EXISTS", "{GLOBAL_TEMP} holds the global temporary views. Choose another name.");
    }
    if !database.location.is_empty() {
        database.location = place(&database.location, "default", execution)?;
    }
    unless(if_not_exists, "SCHEMA_ALREADY_EXISTS", execution.change(|warehouse| warehouse.create_database(database)))
}

/// The checked URI of `location`. A relative one starts at the folder of `database`.
pub(super) fn place(location: &str, database: &str, execution: &Execution) -> Result<String> {
    execution.warehouse().check_location_under(&find(database, execution)?.location, location)
}

pub(super) fn alter(name: &str, change: DatabaseChange, execution: &Execution) -> Result<()> {
    let mut database = find(name, execution)?;
    match change {
        DatabaseChange::SetProperties(properties) => database.properties.extend(properties),
        DatabaseChange::UnsetProperties(keys) => database.properties.retain(|key, _| !keys.contains(key)),
        DatabaseChange::SetLocation(location) => database.location = place(&location, "default", execution)?,
        DatabaseChange::SetComment(comment) => database.comment = comment,
    }
    execution.change(|warehouse| warehouse.catalog().alter_database(&database))
}

pub(super) fn drop(name: &str, cascade: bool, execution: &Execution) -> Result<()> {
    if name == "default" {
        bail!("UNSUPPORTED_FEATURE.DROP_DATABASE", "The database `default` cannot be dropped. Drop its tables.");
    }
    let database = find(name, execution)?;
    execution.change(|warehouse| warehouse.drop_database(&database, cascade))
}
