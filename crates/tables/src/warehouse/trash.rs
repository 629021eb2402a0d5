//! DROP TABLE and UNDROP TABLE. A managed table's folder waits in the trash until it expires.

use std::fs;
use std::path::PathBuf;

use firesteel_catalog::{Body, Partition, Table};
use firesteel_common::{Result, TableName, bail};
use serde::{Deserialize, Serialize};

use super::journal::{Proof, read_record, write_record};
use super::lifecycle::already_exists;
use super::{CONTROL, During, Warehouse, entries, if_present, local_path, root_of, unique_id};

/// The stored record of a dropped table. It counts only while `folder` exists.
#[derive(Serialize, Deserialize)]
pub(super) struct Dropped {
    table: Table,
    partitions: Vec<Partition>,
    folder: PathBuf,
    /// Microseconds since the epoch.
    dropped_at: i64,
}

impl Warehouse {
    /// Drops a table or a view. An external table's files stay. With `purge`, a managed table's go at once.
    pub fn drop_table(&self, table: &Table, purge: bool) -> Result<()> {
        let trashed = {
            let _warehouse = self.lock_warehouse()?;
            let _lock = self.lock_to_move(table)?;
            let table = self.current(table)?;
            let drop = || self.catalog.drop_table(&table.name);
            if table.storage().is_none_or(|storage| storage.external) {
                return drop();
            }
            self.move_to_trash(&table, self.catalog.partitions(&table.name)?, drop)?
        };
        if purge { erase(trashed) } else { Ok(()) }
    }

    /// Brings back the table of this name that was dropped last.
    pub fn undrop_table(&self, name: &TableName) -> Result<()> {
        let location = self.table_location(name)?;
        let _warehouse = self.lock_warehouse()?;
        if self.catalog.table(name)?.is_some() {
            return Err(already_exists(name));
        }
        let candidates = self.trash()?.into_iter().filter(|(_, dropped)| {
            dropped.table.name == *name && dropped.folder.exists() && !self.has_expired(dropped)
        });
        let Some((record, mut dropped)) = candidates.max_by_key(|(_, dropped)| dropped.dropped_at) else {
            bail!(
                "TABLE_OR_VIEW_NOT_FOUND",
                "{name} is not in the trash, which keeps managed tables for firesteel.files.keepDropped unless purged."
            );
        };
        if let Body::Files(storage) = &mut dropped.table.body {
            storage.location.clone_from(&location);
        }
        let proof = Proof::Table { name: name.clone(), id: dropped.table.id.clone(), exists: true };
        self.move_folder(&dropped.folder, &local_path(&location)?, proof, || {
            self.catalog.create_table(&dropped.table, &dropped.partitions)
        })?;
        // Without its folder the record is void, and it expires in any case.
        let _ = fs::remove_file(record);
        Ok(())
    }

    /// The caller holds the warehouse's lock.
    pub(super) fn move_to_trash(
        &self,
        table: &Table,
        partitions: Vec<Partition>,
        change_catalog: impl FnOnce() -> Result<()>,
    ) -> Result<(PathBuf, Dropped)> {
        let (root, id) = (root_of(table)?, unique_id());
        // A rename cannot leave the file system, so a table outside the warehouse stays in its database's folder.
        let home = root.parent().filter(|_| !root.starts_with(&self.root)).unwrap_or(&self.root);
        let folder = home.join(CONTROL).join("trash").join(&id);
        let record = self.records_folder().join(format!("{id}.json"));
        let dropped =
            Dropped { table: table.clone(), partitions, folder, dropped_at: chrono::Utc::now().timestamp_micros() };
        write_record(&record, &dropped)?;
        let proof = Proof::Table { name: table.name.clone(), id: table.id.clone(), exists: false };
        self.move_folder(&root, &dropped.folder, proof, change_catalog)?;
        Ok((record, dropped))
    }

    pub(super) fn empty_expired_trash(&self) -> Result<()> {
        let mut trash = self.lock_warehouse().and_then(|_warehouse| self.trash())?;
        trash.retain(|(_, dropped)| self.has_expired(dropped));
        trash.into_iter().try_for_each(erase)
    }

    fn has_expired(&self, dropped: &Dropped) -> bool {
        let age = chrono::Utc::now().timestamp_micros() - dropped.dropped_at;
        u128::try_from(age).is_ok_and(|age| age >= self.keep_dropped.as_micros())
    }

    fn records_folder(&self) -> PathBuf {
        self.root.join(CONTROL).join("dropped")
    }

    fn trash(&self) -> Result<Vec<(PathBuf, Dropped)>> {
        let mut trash = Vec::new();
        for path in entries(&self.records_folder())?.iter().map(fs::DirEntry::path) {
            if path.extension().is_some_and(|extension| extension == "json") {
                trash.extend(read_record(&path)?.map(|dropped| (path, dropped)));
            }
        }
        Ok(trash)
    }
}

/// The record is first marked as long expired, so that a table that is partly erased can never come back.
fn erase((record, dropped): (PathBuf, Dropped)) -> Result<()> {
    let dropped = Dropped { dropped_at: 0, partitions: Vec::new(), ..dropped };
    write_record(&record, &dropped)?;
    if_present(fs::remove_dir_all(&dropped.folder)).during("remove", &dropped.folder)?;
    if_present(fs::remove_file(&record)).during("remove", &record).map(drop)
}
