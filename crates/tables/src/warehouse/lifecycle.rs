//! Making, replacing and renaming tables and databases, with their folders.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use firesteel_catalog::{Body, Database, Table};
use firesteel_common::{Error, Result, TableName, bail, error};

use super::commit::{StagedFile, Transaction, paths_in};
use super::journal::{self, Journal, Proof};
use super::listing::in_default_place;
use super::lock::Access;
use super::{During, Warehouse, conflict, layout, local_path, retired, root_of, storage, unique_id};

impl Warehouse {
    /// An empty `location` gets the default.
    pub fn create_database(&self, mut database: Database) -> Result<()> {
        layout::table_folder(&TableName::new("default", &database.name))?;
        if database.location.is_empty() {
            database.location = self.database_location(&database.name);
        }
        self.catalog.create_database(&database)?;
        let folder = local_path(&database.location)?;
        fs::create_dir_all(&folder).during("make the folder", &folder)
    }

    /// With `cascade`, its managed tables go to the trash. Its folder is removed only if nothing else is in it.
    pub fn drop_database(&self, database: &Database, cascade: bool) -> Result<()> {
        if cascade {
            self.catalog.tables(&database.name)?.iter().try_for_each(|table| self.drop_table(table, false))?;
        }
        self.catalog.drop_database(&database.name)?;
        let _ = fs::remove_dir(local_path(&database.location)?);
        Ok(())
    }

    /// Makes a table with no rows of its own, or a view. An empty `id` or `location` is filled in.
    pub fn create_table(self: &Arc<Self>, table: Table, replace: bool) -> Result<()> {
        match table.storage() {
            // Its folder may be read-only, so nothing is staged there.
            Some(storage) if storage.external => {
                let (table, root) = (self.completed(table.clone())?, local_path(&storage.location)?);
                if !root.exists() {
                    fs::create_dir_all(&root).during("make the folder", &root)?;
                }
                self.register(&table, replace)
            }
            Some(_) => self.begin_create(table, replace)?.create(&[], replace),
            None => self.register(&self.completed(table)?, replace),
        }
    }

    /// Begins CREATE TABLE AS SELECT. [`Transaction::create`] ends it.
    pub fn begin_create(self: &Arc<Self>, table: Table, replace: bool) -> Result<Transaction> {
        let mut transaction = Transaction::stage(self, Arc::new(self.completed(table)?))?;
        let _lock = self.lock_table(&transaction.root, Access::Read)?;
        transaction.seen.insert(Vec::new(), transaction.files_to_replace(replace)?);
        Ok(transaction)
    }

    /// Begins INSERT OVERWRITE DIRECTORY. `table` has no id, and [`Transaction::replace_folder`] ends it.
    pub fn begin_folder(self: &Arc<Self>, table: Table) -> Result<Transaction> {
        let folder = root_of(&table)?;
        for database in self.catalog.databases()? {
            if local_path(&database.location)?.starts_with(&folder) {
                bail!(
                    "PATH_NOT_ALLOWED",
                    "Overwriting {} would delete the tables of `{}`. Name a folder of its own.",
                    folder.display(),
                    database.name
                );
            }
        }
        Transaction::stage(self, Arc::new(table))
    }

    /// Renames a table or a view. A managed table's folder moves with it.
    pub fn rename_table(&self, table: &Table, to: &TableName) -> Result<()> {
        let location = self.table_location(to)?;
        let _warehouse = self.lock_warehouse()?;
        let _lock = self.lock_to_move(table)?;
        if self.catalog.table(to)?.is_some() {
            return Err(already_exists(to));
        }
        let moved = table.storage().is_some_and(|storage| !storage.external);
        let rename = || {
            self.catalog.alter_table(&table.name, &mut |table| {
                table.name = to.clone();
                if let (true, Body::Files(storage)) = (moved, &mut table.body) {
                    storage.location.clone_from(&location);
                }
                Ok(())
            })
        };
        if !moved {
            return rename();
        }
        let proof = Proof::Table { name: to.clone(), id: table.id.clone(), exists: true };
        self.move_folder(&root_of(table)?, &local_path(&location)?, proof, rename)
    }

    /// Locks a table's folder, for a caller that holds the warehouse's lock, and checks that it is still the table's.
    pub(super) fn lock_to_move(&self, table: &Table) -> Result<Option<super::lock::Lock>> {
        let lock = match table.storage() {
            Some(_) => self.lock_folder(&root_of(table)?, Access::Write)?,
            None => None,
        };
        self.current(table)?;
        Ok(lock)
    }

    /// The caller holds the warehouse's lock.
    pub(super) fn move_folder(
        &self,
        from: &Path,
        to: &Path,
        proof: Proof,
        change_catalog: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if from == to || !from.exists() {
            return change_catalog();
        }
        journal::remove_if_only_control(to);
        if to.exists() {
            return Err(location_taken(to));
        }
        retired::forward(&self.root, from, to)?;
        let journal = Journal { moves: vec![(from.to_owned(), to.to_owned())], proof: Some(proof) };
        journal.commit(&self.warehouse_journal(), self.catalog(), change_catalog)
    }

    fn completed(&self, mut table: Table) -> Result<Table> {
        let default_location = self.table_location(&table.name)?;
        if table.id.is_empty() {
            table.id = unique_id();
        }
        if let Body::Files(storage) = &mut table.body
            && storage.location.is_empty()
        {
            storage.location = default_location;
        }
        Ok(table)
    }

    /// Adds a table whose files, if it has any, are in place.
    fn register(&self, table: &Table, replace: bool) -> Result<()> {
        if !replace {
            return self.catalog.create_table(table, &[]);
        }
        let old = self.catalog.table(&table.name)?;
        self.retiring(old.as_deref(), table, || self.catalog.replace_table(table, &[]))
    }

    /// Runs `replace`, and then moves the folder of the table `old` to the trash, unless `new` has taken it over.
    fn retiring(&self, old: Option<&Table>, new: &Table, replace: impl FnOnce() -> Result<()>) -> Result<()> {
        let left_behind = old.filter(|old| {
            old.storage()
                .is_some_and(|old| !old.external && new.storage().is_none_or(|new| new.location != old.location))
        });
        let Some(old) = left_behind else { return replace() };
        let partitions = self.catalog.partitions(&old.name)?;
        replace()?;
        let _warehouse = self.lock_warehouse()?;
        self.move_to_trash(old, partitions, || Ok(())).map(drop)
    }
}

impl Transaction {
    /// Makes the table, with `files` as its rows.
    pub fn create(self, files: &[StagedFile], replace: bool) -> Result<()> {
        let (warehouse, table) = (&self.warehouse, &self.table);
        let old = warehouse.catalog.table(&table.name)?.filter(|_| replace);
        warehouse.retiring(old.as_deref(), table, || {
            let _lock = warehouse.lock_table(&self.root, Access::Write)?;
            let remove = self.files_to_replace(replace)?;
            if Some(&remove) != self.seen.get(&Vec::new()) {
                return Err(conflict(table, "wrote to"));
            }
            let written: BTreeSet<_> = files.iter().map(|file| &file.partition).filter(|p| !p.is_empty()).collect();
            let partitions: Vec<_> = written.into_iter().cloned().map(in_default_place).collect();
            let proof = Proof::Table { name: table.name.clone(), id: table.id.clone(), exists: true };
            let add = self.placements(files, &BTreeMap::new())?;
            warehouse.swap_files(&self.root, &remove, add, Some(proof), || match replace {
                true => warehouse.catalog.replace_table(table, &partitions),
                false => warehouse.catalog.create_table(table, &partitions),
            })
        })
    }

    /// Puts `files` in the place of everything in the folder.
    pub fn replace_folder(self, files: &[StagedFile]) -> Result<()> {
        let _lock = self.warehouse.lock_table(&self.root, Access::Write)?;
        let add = self.placements(files, &BTreeMap::new())?;
        self.warehouse.swap_files(&self.root, &paths_in(&self.root, true)?, add, None, || Ok(()))
    }

    /// The files in a new table's folder, which must be those of the table that it replaces.
    fn files_to_replace(&self, replace: bool) -> Result<Vec<std::path::PathBuf>> {
        let old = self.warehouse.catalog.table(&self.table.name)?;
        if old.is_some() && !replace {
            return Err(already_exists(&self.table.name));
        }
        let new = storage(&self.table)?;
        // An external table's files are replaced only by a statement that names their location.
        let old = old.as_deref().and_then(Table::storage);
        let takes_over = old.is_some_and(|old| old.location == new.location && (new.external || !old.external));
        let files = paths_in(&self.root, true)?;
        if files.is_empty() || takes_over { Ok(files) } else { Err(location_taken(&self.root)) }
    }
}

pub(super) fn already_exists(name: &TableName) -> Error {
    error!("TABLE_OR_VIEW_ALREADY_EXISTS", "{name} already exists. Drop it first, or choose another name.")
}

fn location_taken(folder: &Path) -> Error {
    error!(
        "LOCATION_ALREADY_EXISTS",
        "{} already holds files. Move them away, or choose another name.",
        folder.display()
    )
}
