//! Commands on a table's partitions and files: ADD, DROP and RENAME PARTITION, TRUNCATE, MSCK REPAIR and LOAD DATA.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_catalog::{Partition, PartitionValues, Statistics, Table};
use firesteel_common::{Error, Result, bail, error};

use super::commit::{Change, Replaces, StagedFile, Transaction, partition_files, paths_in};
use super::listing::{in_default_place, partition_folders, same_names};
use super::lock::Access;
use super::{During, Warehouse, layout, local_path, location, root_of, storage, sweep, unique_id};

/// For each partition column, the value that it must have, if there is one. The inner `None` is NULL.
pub type PartitionFilter = Vec<Option<Option<String>>>;

pub fn selects(filter: &PartitionFilter, values: &PartitionValues) -> bool {
    filter.iter().zip(values).all(|(wanted, value)| wanted.as_ref().is_none_or(|wanted| wanted == value))
}

impl Warehouse {
    pub fn add_partitions(&self, table: &Table, mut partitions: Vec<Partition>, if_not_exists: bool) -> Result<()> {
        self.change(table, |existing| {
            let mut known: HashSet<_> = existing.into_iter().map(|partition| partition.values).collect();
            if !if_not_exists && let Some(twice) = partitions.iter().find(|new| known.contains(&new.values)) {
                return Err(already_exists(table, &twice.values));
            }
            partitions.retain(|new| known.insert(new.values.clone()));
            for partition in &partitions {
                let folder = layout::partition_path(table, partition)?;
                fs::create_dir_all(&folder).during("make the folder", &folder)?;
            }
            Ok(Change { create: partitions, ..Change::default() })
        })
    }

    /// Drops the partitions that any of `filters` selects. An external table's files stay.
    pub fn drop_partitions(&self, table: &Table, filters: &[PartitionFilter], if_exists: bool) -> Result<()> {
        let mut folders = Vec::new();
        self.change(table, |mut existing| {
            if !if_exists {
                filters.iter().try_for_each(|filter| require_some(table, filter, &existing))?;
            }
            existing.retain(|partition| filters.iter().any(|filter| selects(filter, &partition.values)));
            let mut change = Change::default();
            for partition in existing {
                if !storage(table)?.external {
                    change.remove.extend(partition_files(table, &partition)?);
                    folders.push(layout::partition_path(table, &partition)?);
                }
                change.drop.push(partition.values);
            }
            Ok(change)
        })?;
        let root = root_of(table)?;
        let _lock = self.lock_table(&root, Access::Write)?;
        folders.iter().for_each(|folder| sweep::remove_empty_folders(&root, folder));
        Ok(())
    }

    /// A managed table's files move to the new partition's folder. An external table's stay where they are.
    pub fn rename_partition(
        self: &Arc<Self>,
        table: &Table,
        from: &PartitionValues,
        to: PartitionValues,
    ) -> Result<()> {
        let moves = !storage(table)?.external;
        let staging = moves.then(|| Transaction::stage(self, Arc::new(table.clone()))).transpose()?;
        self.change(table, |existing| {
            if existing.iter().any(|partition| partition.values == to) {
                return Err(already_exists(table, &to));
            }
            let Some(old) = existing.iter().find(|partition| partition.values == *from) else {
                return Err(not_found(table, &from.iter().cloned().map(Some).collect()));
            };
            let mut new = Partition { statistics: old.statistics, ..in_default_place(to) };
            let mut change = Change { drop: vec![old.values.clone()], ..Change::default() };
            if let Some(staging) = &staging {
                // Each file gets a second name, so that running readers still find the first.
                let folder = layout::partition_path(table, &new)?;
                change.remove = partition_files(table, old)?;
                for file in &change.remove {
                    let name = unique_name(file);
                    let link = staging.folder().join(&name);
                    fs::hard_link(file, &link).during("move", file)?;
                    change.add.push((link, folder.join(name)));
                }
            } else {
                new.location = Some(location::uri(&layout::partition_path(table, old)?));
            }
            change.create.push(new);
            Ok(change)
        })
    }

    /// ALTER TABLE ... PARTITION ... SET LOCATION. No file moves.
    pub fn relocate_partition(&self, table: &Table, values: &PartitionValues, location: String) -> Result<()> {
        self.change(table, |existing| {
            require_some(table, &values.iter().cloned().map(Some).collect(), &existing)?;
            let moved = Partition { location: Some(location), ..in_default_place(values.clone()) };
            self.catalog.change_partitions(&table.name, &[], &[moved])?;
            Ok(Change::default())
        })
    }

    /// ANALYZE TABLE ... PARTITION.
    pub fn set_partition_statistics(
        &self,
        table: &Table,
        filter: &PartitionFilter,
        measure: &dyn Fn(&Partition) -> Statistics,
    ) -> Result<()> {
        self.change(table, |mut partitions| {
            if filter.iter().any(Option::is_some) {
                require_some(table, filter, &partitions)?;
            }
            partitions.retain(|partition| selects(filter, &partition.values));
            partitions.iter_mut().for_each(|partition| partition.statistics = Some(measure(partition)));
            self.catalog.change_partitions(&table.name, &[], &partitions)?;
            Ok(Change::default())
        })
    }

    /// Empties the selected partitions, which stay in the catalog.
    pub fn truncate(&self, table: &Table, filter: &PartitionFilter) -> Result<()> {
        self.change(table, |existing| {
            if !filter.is_empty() && filter.iter().all(Option::is_some) {
                require_some(table, filter, &existing)?;
            }
            let mut change = Change::default();
            for partition in existing.iter().filter(|partition| selects(filter, &partition.values)) {
                change.remove.extend(partition_files(table, partition)?);
            }
            Ok(change)
        })
    }

    /// MSCK REPAIR: adds the partitions that have a folder, and drops those that have none.
    pub fn repair(&self, table: &Table, add: bool, drop: bool) -> Result<()> {
        self.change(table, |existing| {
            let (root, names) = (root_of(table)?, layout::partition_names(table));
            let mut change = Change::default();
            let (mut values_taken, mut folders_taken) = (HashSet::new(), HashSet::new());
            for partition in existing {
                let folder = layout::partition_path(table, &partition)?;
                if drop && !folder.exists() {
                    change.drop.push(partition.values.clone());
                }
                folders_taken.insert(folder);
                values_taken.insert(partition.values);
            }
            for (folder, spec) in if add { partition_folders(&root, names.len())? } else { Vec::new() } {
                let (columns, values): (Vec<_>, PartitionValues) = spec.into_iter().unzip();
                if same_names(&columns, &names)
                    && !folders_taken.contains(&folder)
                    && values_taken.insert(values.clone())
                {
                    let mut partition = in_default_place(values);
                    if layout::partition_path(table, &partition)? != folder {
                        partition.location = Some(location::uri(&folder));
                    }
                    change.create.push(partition);
                }
            }
            Ok(change)
        })
    }

    /// LOAD DATA: copies the files at `source`, a checked location, into one partition. Unless `keep_source`, they are
    /// then deleted. `partition` is empty for a table without partitions.
    pub fn load(
        self: &Arc<Self>,
        table: Arc<Table>,
        source: &str,
        partition: PartitionValues,
        overwrite: bool,
        keep_source: bool,
    ) -> Result<()> {
        if local_path(source)?.starts_with(root_of(&table)?) {
            bail!("INVALID_LOCATION", "{source} is inside {} already. Load from another folder.", table.name);
        }
        let filter = partition.iter().cloned().map(Some).collect();
        let transaction =
            self.begin(table, if overwrite { Replaces::Partitions(filter) } else { Replaces::Nothing })?;
        let missing = |_| error!("LOAD_DATA_PATH_NOT_EXISTS", "There is nothing to load at {source}. Check the path.");
        let mut sources = Vec::new();
        for path in self.matches(source).map_err(missing)? {
            sources.extend(paths_in(&path, false)?);
        }
        let mut staged = Vec::new();
        for source in &sources {
            let path = unique_name(source);
            let copy = transaction.folder().join(&path);
            fs::copy(source, &copy).and_then(|_| fs::File::open(&copy)?.sync_all()).during("copy", source)?;
            staged.push(StagedFile { partition: partition.clone(), path });
        }
        transaction.commit(&staged, Some(partition))?;
        for source in sources.iter().filter(|_| !keep_source) {
            if let Err(cause) = fs::remove_file(source) {
                tracing::warn!("loaded {}, but cannot remove it: {cause}", source.display());
            }
        }
        Ok(())
    }

    /// Works out a change from the table's partitions and commits it, under the table's lock.
    fn change(&self, table: &Table, plan: impl FnOnce(Vec<Partition>) -> Result<Change>) -> Result<()> {
        let _lock = self.lock_table(&root_of(table)?, Access::Write)?;
        let table = self.current(table)?;
        self.apply(&table, plan(self.current_partitions(&table)?)?)
    }
}

/// A name that no file has had, so that a running reader cannot mistake it. It ends as `file`'s name does, since the
/// ending gives a file's compression and its bucket.
fn unique_name(file: &Path) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    format!("{}-{}", unique_id(), first_name(&name)).into()
}

/// What a file was called before it was loaded, or moved to another partition.
pub(crate) fn first_name(name: &str) -> &str {
    const ID_LENGTH: usize = 32;
    name.split_once('-').filter(|(id, _)| id.len() == ID_LENGTH).map_or(name, |(_, rest)| rest)
}

fn require_some(table: &Table, filter: &PartitionFilter, existing: &[Partition]) -> Result<()> {
    match existing.iter().any(|partition| selects(filter, &partition.values)) {
        true => Ok(()),
        false => Err(not_found(table, filter)),
    }
}

fn not_found(table: &Table, filter: &PartitionFilter) -> Error {
    let given = layout::partition_names(table).into_iter().zip(filter);
    let (names, values): (Vec<_>, Vec<_>) = given.filter_map(|(name, value)| Some((name, value.clone()?))).unzip();
    let partition = layout::partition_folder(&names, &values);
    error!("PARTITIONS_NOT_FOUND", "{} has no partition {partition}. SHOW PARTITIONS lists them.", table.name)
}

fn already_exists(table: &Table, values: &PartitionValues) -> Error {
    let partition = layout::partition_folder(&layout::partition_names(table), values);
    error!("PARTITIONS_ALREADY_EXIST", "{} has the partition {partition} already.", table.name)
}
