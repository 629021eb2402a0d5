//! Removes what is no longer needed: the staged files of dead writers, and replaced files and trash once they expire.
//!
//! Whatever cannot be removed is left for the next sweep.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use firesteel_catalog::Table;
use firesteel_common::Result;

use super::lock::Access;
use super::{CONTROL, Warehouse, entries, local_path, retired, root_of};

pub(super) fn staging_folder(root: &Path) -> PathBuf {
    root.join(CONTROL).join("staging")
}

impl Warehouse {
    /// Sweeps every table. Each commit sweeps its own table as well.
    pub fn sweep(&self) -> Result<()> {
        self.empty_expired_trash()?;
        self.remove_expired(&retired::forwards_folder(&self.root));
        for database in self.catalog.databases()? {
            // A CREATE TABLE that died left a folder, but no table.
            let mut roots: Vec<_> = entries(&local_path(&database.location)?)?.iter().map(fs::DirEntry::path).collect();
            for table in self.catalog.tables(&database.name)?.iter().filter(|table| table.storage().is_some()) {
                roots.extend(self.folders_of(table)?);
            }
            roots.sort();
            roots.dedup();
            for root in roots.iter().filter(|root| root.join(CONTROL).exists()) {
                let _lock = self.lock_table(root, Access::Write)?;
                self.sweep_folder(root);
            }
        }
        Ok(())
    }

    /// The caller holds the folder's lock, so no writer is just starting.
    pub(super) fn sweep_folder(&self, root: &Path) {
        for staged in entries(&staging_folder(root)).unwrap_or_default().iter().map(fs::DirEntry::path) {
            if File::open(&staged).is_ok_and(|owner| owner.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(staged);
            }
        }
        self.remove_expired(&retired::retired_folder(root));
    }

    fn folders_of(&self, table: &Table) -> Result<Vec<PathBuf>> {
        let elsewhere = self.current_partitions(table)?.into_iter().filter_map(|partition| partition.location);
        elsewhere.map(|location| local_path(&location)).chain([root_of(table)]).collect()
    }

    fn remove_expired(&self, folder: &Path) {
        let cutoff = chrono::Utc::now().timestamp().saturating_sub_unsigned(self.keep_replaced.as_secs());
        for entry in entries(folder).unwrap_or_default() {
            // A rename sets the change time, so this is when the file was replaced.
            if entry.metadata().is_ok_and(|metadata| metadata.ctime() <= cutoff) {
                let _ = fs::remove_file(entry.path());
            }
        }
        let _ = fs::remove_dir(folder);
    }
}

/// Removes `folder` and its parents under `root`, as far as they are empty.
pub(super) fn remove_empty_folders(root: &Path, folder: &Path) {
    let inside = folder.ancestors().take_while(|folder| *folder != root && folder.starts_with(root));
    let _ = inside.into_iter().try_for_each(fs::remove_dir);
}
