//! A write: files are staged in a hidden folder, and then join the table all at once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_catalog::{Partition, PartitionValues, Table};
use firesteel_common::{Result, bail};

use super::journal::{self, Journal, Proof};
use super::listing::{files_in, in_default_place, is_recursive};
use super::lock::Access;
use super::partitions::{PartitionFilter, selects};
use super::{CONTROL, During, Warehouse, conflict, layout, retired, root_of, sweep, unique_id};

/// What a write takes out of the table as it commits.
#[derive(Clone, Debug)]
pub enum Replaces {
    Nothing,
    /// Every partition that the filter selects. With an empty filter, the whole table.
    Partitions(PartitionFilter),
    /// Those of the selected partitions that the write has files for.
    WrittenPartitions(PartitionFilter),
    /// These files, whose rows the write holds again.
    Files(Vec<PathBuf>),
}

#[derive(Clone, Debug)]
pub struct StagedFile {
    pub partition: PartitionValues,
    /// Under [`Transaction::folder`]. The file keeps its name, which is unique, and must be synced.
    pub path: PathBuf,
}

/// A write in progress. Dropping it removes whatever is still staged.
pub struct Transaction {
    pub(super) warehouse: Arc<Warehouse>,
    pub(super) table: Arc<Table>,
    pub(super) root: PathBuf,
    replaces: Replaces,
    /// The files that it might replace, as they were when it began.
    pub(super) seen: BTreeMap<PartitionValues, Vec<PathBuf>>,
    folder: PathBuf,
    /// A lock on `folder`, which tells the sweeper that its writer lives.
    _owner: File,
}

/// One commit to an existing table.
#[derive(Default)]
pub(super) struct Change {
    pub remove: Vec<PathBuf>,
    /// From and to.
    pub add: Vec<(PathBuf, PathBuf)>,
    /// Partitions that exist now.
    pub drop: Vec<PartitionValues>,
    /// Partitions that do not exist yet.
    pub create: Vec<Partition>,
}

impl Warehouse {
    /// Begins a write to a table in the catalog. Call it before the write's query lists any file, so that the commit
    /// notices every change that the query missed.
    pub fn begin(self: &Arc<Self>, table: Arc<Table>, replaces: Replaces) -> Result<Transaction> {
        let mut transaction = Transaction::stage(self, table)?;
        if let Replaces::Partitions(filter) | Replaces::WrittenPartitions(filter) = &replaces {
            let table = &transaction.table;
            let _lock = self.lock_table(&transaction.root, Access::Read)?;
            for partition in self.current_partitions(self.current(table)?.as_ref())? {
                if selects(filter, &partition.values) {
                    transaction.seen.insert(partition.values.clone(), partition_files(table, &partition)?);
                }
            }
        }
        transaction.replaces = replaces;
        Ok(transaction)
    }

    /// The caller holds the table's lock.
    pub(super) fn apply(&self, table: &Table, change: Change) -> Result<()> {
        let Change { remove, add, drop, create } = change;
        let proof = |values: &PartitionValues, exists| Proof::Partition {
            table: table.name.clone(),
            values: values.clone(),
            exists,
        };
        let proof = create.first().map(|new| proof(&new.values, true)).or(drop.first().map(|old| proof(old, false)));
        let changes_catalog = proof.is_some();
        self.swap_files(&root_of(table)?, &remove, add, proof, || match changes_catalog {
            true => self.catalog.change_partitions(&table.name, &drop, &create),
            false => Ok(()),
        })
    }

    /// Retires `remove`, makes the moves in `add` and changes the catalog, all or nothing.
    pub(super) fn swap_files(
        &self,
        root: &Path,
        remove: &[PathBuf],
        add: Vec<(PathBuf, PathBuf)>,
        proof: Option<Proof>,
        change_catalog: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut moves = Vec::with_capacity(remove.len() + add.len());
        for file in remove {
            let retired = retired::retired_path(root, file);
            // Another program wrote this name twice. An undo must not take the older file for this one.
            super::if_present(fs::remove_file(&retired)).during("remove", &retired)?;
            moves.push((file.clone(), retired));
        }
        moves.extend(add);
        Journal { moves, proof }.commit(&journal::path_in(root), self.catalog(), change_catalog)?;
        let emptied: BTreeSet<_> = remove.iter().filter_map(|file| file.parent()).collect();
        emptied.into_iter().for_each(|folder| sweep::remove_empty_folders(root, folder));
        self.sweep_folder(root);
        Ok(())
    }
}

impl Transaction {
    pub(super) fn stage(warehouse: &Arc<Warehouse>, table: Arc<Table>) -> Result<Self> {
        let root = root_of(&table)?;
        if root.is_file() {
            bail!("INVALID_LOCATION", "{} is one file, so rows cannot be added. Use a folder.", root.display());
        }
        let folder = sweep::staging_folder(&root).join(unique_id());
        let _lock = warehouse.lock_table(&root, Access::Write)?;
        let owner = fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).during("write to", &root)?;
        owner.lock().during("lock", &folder)?;
        let (warehouse, seen) = (Arc::clone(warehouse), BTreeMap::new());
        Ok(Self { warehouse, table, root, replaces: Replaces::Nothing, seen, folder, _owner: owner })
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Where to write the files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Puts `files` in the table. The partition `named` exists afterwards even if it got no file.
    ///
    /// Appends never conflict. A write that replaces rows fails if another has changed those rows since it began.
    pub fn commit(self, files: &[StagedFile], named: Option<PartitionValues>) -> Result<()> {
        let _lock = self.warehouse.lock_table(&self.root, Access::Write)?;
        let table = self.warehouse.current(&self.table)?;
        let existing: BTreeMap<_, _> =
            self.warehouse.current_partitions(&table)?.into_iter().map(|old| (old.values.clone(), old)).collect();
        let written: BTreeSet<_> = files.iter().map(|file| &file.partition).chain(&named).collect();
        let new = written.iter().filter(|values| !existing.contains_key(**values));
        let mut change = Change {
            add: self.placements(files, &existing)?,
            create: new.map(|values| in_default_place((*values).clone())).collect(),
            ..Change::default()
        };
        let replaced = |values: &PartitionValues| match &self.replaces {
            Replaces::Partitions(filter) => selects(filter, values),
            Replaces::WrittenPartitions(_) => values.is_empty() || written.contains(values),
            Replaces::Nothing | Replaces::Files(_) => false,
        };
        for partition in existing.values().filter(|partition| replaced(&partition.values)) {
            let now = partition_files(&table, partition)?;
            if now != self.seen.get(&partition.values).map_or(&[][..], Vec::as_slice) {
                return Err(conflict(&table, "wrote to"));
            }
            change.remove.extend(now);
            if !partition.values.is_empty() && !written.contains(&partition.values) {
                change.drop.push(partition.values.clone());
            }
        }
        // A folder that the catalog did not know may hold files already.
        for partition in change.create.iter().filter(|partition| replaced(&partition.values)) {
            change.remove.extend(partition_files(&table, partition)?);
        }
        if let Replaces::Files(merged) = &self.replaces {
            if !merged.iter().all(|file| file.exists()) || !change.create.is_empty() {
                return Err(conflict(&table, "replaced files of"));
            }
            change.remove.clone_from(merged);
        }
        self.warehouse.apply(&table, change)
    }

    /// The move that puts each file in its partition's folder.
    pub(super) fn placements(
        &self,
        files: &[StagedFile],
        existing: &BTreeMap<PartitionValues, Partition>,
    ) -> Result<Vec<(PathBuf, PathBuf)>> {
        let place = |file: &StagedFile| {
            let new = in_default_place(file.partition.clone());
            let folder = layout::partition_path(&self.table, existing.get(&file.partition).unwrap_or(&new))?;
            Ok((self.folder.join(&file.path), folder.join(file.path.file_name().unwrap_or_default())))
        };
        files.iter().map(place).collect()
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // What cannot be removed now is swept later.
        let _ = fs::remove_dir_all(&self.folder);
        let Ok(Some(_lock)) = self.warehouse.lock_folder(&self.root, Access::Write) else { return };
        let _ = fs::remove_dir(sweep::staging_folder(&self.root));
        let _ = fs::remove_dir(self.root.join(CONTROL));
        if !self.table.id.is_empty() && matches!(self.warehouse.catalog.table(&self.table.name), Ok(None)) {
            // The folder of a table that was not made, or that was dropped meanwhile.
            let _ = fs::remove_dir(&self.root);
        }
    }
}

pub(super) fn partition_files(table: &Table, partition: &Partition) -> Result<Vec<PathBuf>> {
    paths_in(&layout::partition_path(table, partition)?, is_recursive(table))
}

pub(super) fn paths_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    Ok(files_in(folder, recursive)?.into_iter().map(|(path, _)| path).collect())
}
