//! A table's files at one moment. Nothing is cached, so no listing is stale.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use firesteel_catalog::{Partition, PartitionValues, Table};
use firesteel_common::{Result, bail, error, same_name};
use object_store::ObjectMeta;

use super::lock::Access;
use super::{During, Warehouse, conflict, entries, if_present, layout, local_path, location, root_of, storage};

/// Folders deeper than this under a table are taken for a loop of links.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct DataFile {
    /// Its `e_tag` changes whenever the file does.
    pub meta: ObjectMeta,
    pub partition: Arc<PartitionValues>,
}

/// The partitions that the names of folders spell.
#[derive(Debug, Default)]
pub struct Discovered {
    /// The partition columns, outermost first. None if there are no partition folders.
    pub columns: Vec<String>,
    /// Each with its location. Without partition folders, there is one for each file or folder that was named.
    pub partitions: Vec<Partition>,
}

impl Warehouse {
    /// The files of the partitions that `keep` picks, between two commits. Empty files are left out.
    ///
    /// A table with an empty id is not in the catalog, and its partitions come from its folders. For any other, this
    /// fails with CONCURRENT_WRITE_CONFLICT if `table` is no longer its definition.
    pub fn list(&self, table: &Table, keep: &dyn Fn(&[Partition]) -> Result<Vec<bool>>) -> Result<Vec<DataFile>> {
        let _lock = self.lock_table(&root_of(table)?, Access::Read)?;
        let mut partitions = match table.id.is_empty() {
            true if is_recursive(table) => self.matches(&storage(table)?.location)?.into_iter().map(at).collect(),
            true => self.discover(&storage(table)?.location)?.partitions,
            false => self.current_partitions(self.current(table)?.as_ref())?,
        };
        if table.split_columns().1.is_empty() {
            partitions.iter_mut().for_each(|partition| partition.values.clear());
        } else {
            let mut kept = keep(&partitions)?.into_iter();
            partitions.retain(|_| kept.next().unwrap_or(true));
        }
        let mut files = Vec::new();
        for partition in partitions {
            let found = files_in(&layout::partition_path(table, &partition)?, is_recursive(table))?;
            let partition = Arc::new(partition.values);
            for (path, metadata) in found.into_iter().filter(|(_, metadata)| metadata.len() > 0) {
                files
                    .push(DataFile { meta: object_meta(object_path(&path)?, &metadata), partition: partition.clone() });
            }
        }
        Ok(files)
    }

    /// The partition folders under a file, a folder or a glob pattern. Fails with PATH_NOT_FOUND if there is nothing.
    pub fn discover(&self, location: &str) -> Result<Discovered> {
        let mut found = Discovered::default();
        for path in self.matches(location)? {
            let folders = partition_folders(&path, usize::MAX)?;
            let partitioned = folders.iter().any(|(_, spec)| !spec.is_empty());
            for (folder, spec) in folders {
                if partitioned && files_in(&folder, false)?.is_empty() {
                    continue;
                }
                let (columns, values): (Vec<_>, _) = spec.into_iter().unzip();
                if found.partitions.is_empty() {
                    found.columns = columns;
                } else if !same_names(&found.columns, &columns) {
                    bail!(
                        "CONFLICTING_PARTITION_COLUMN_NAMES",
                        "{} has the partition columns {columns:?}, but other folders have {:?}. Read them separately.",
                        folder.display(),
                        found.columns
                    );
                }
                found.partitions.push(Partition { values, ..at(folder) });
            }
        }
        Ok(found)
    }

    /// The path that `location` names, or else those that it matches as a glob pattern.
    pub(super) fn matches(&self, location: &str) -> Result<Vec<PathBuf>> {
        let path = local_path(location)?;
        if path.exists() {
            return Ok(vec![path]);
        }
        let mut paths = Vec::new();
        for path in glob::glob(&path.to_string_lossy()).into_iter().flatten().flatten() {
            if !path.file_name().is_some_and(|name| layout::is_hidden(&name.to_string_lossy())) {
                paths.extend(self.check_path(&path).ok());
            }
        }
        if paths.is_empty() {
            bail!("PATH_NOT_FOUND", "There is nothing at {location}. Check the path.");
        }
        Ok(paths)
    }

    /// The catalog's definition of `table`, if files written or read under `table` still fit it.
    pub(super) fn current(&self, table: &Table) -> Result<Arc<Table>> {
        let types = |table: &Table| -> Vec<_> { table.split_columns().0.iter().map(|c| c.field.clone()).collect() };
        let fits =
            |now: &Arc<Table>| now.id == table.id && now.body == table.body && types(now).starts_with(&types(table));
        self.catalog.table(&table.name)?.filter(fits).ok_or_else(|| conflict(table, "changed or dropped"))
    }

    /// A table without partition columns has one partition, with no values.
    pub(super) fn current_partitions(&self, table: &Table) -> Result<Vec<Partition>> {
        match table.split_columns().1.is_empty() {
            true => Ok(vec![in_default_place(Vec::new())]),
            false => self.catalog.partitions(&table.name),
        }
    }
}

pub(super) fn in_default_place(values: PartitionValues) -> Partition {
    Partition { values, location: None, statistics: None }
}

fn at(path: PathBuf) -> Partition {
    Partition { location: Some(location::uri(&path)), ..in_default_place(Vec::new()) }
}

pub(super) fn same_names(a: &[impl AsRef<str>], b: &[impl AsRef<str>]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_name(a.as_ref(), b.as_ref()))
}

pub(super) fn is_recursive(table: &Table) -> bool {
    let mut options = table.storage().into_iter().flat_map(|storage| &storage.options);
    options.any(|(key, value)| same_name(key, "recursiveFileLookup") && same_name(value, "true"))
}

/// The files that readers see at `path`, which may itself be one, in order of name.
pub(super) fn files_in(path: &Path, recursive: bool) -> Result<Vec<(PathBuf, Metadata)>> {
    let mut files = Vec::new();
    let mut folders = vec![(path.to_owned(), 0)];
    while let Some((folder, depth)) = folders.pop() {
        check_depth(&folder, depth)?;
        for entry in visible(&folder)? {
            let path = entry.path();
            // An entry answers without a walk along the whole path, but does not follow a link.
            let metadata = entry.metadata().and_then(|it| if it.is_symlink() { fs::metadata(&path) } else { Ok(it) });
            match if_present(metadata).during("read", &path)? {
                Some(metadata) if metadata.is_file() => files.push((path, metadata)),
                Some(_) if recursive => folders.push((path, depth + 1)),
                _ => {}
            }
        }
    }
    if files.is_empty() {
        let itself = if_present(fs::metadata(path)).during("read", path)?.filter(Metadata::is_file);
        files.extend(itself.map(|metadata| (path.to_owned(), metadata)));
    }
    files.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    Ok(files)
}

type Spec = Vec<(String, Option<String>)>;

/// The innermost `column=value` folders under `root`, at most `levels` deep, or else `root` itself.
pub(super) fn partition_folders(root: &Path, levels: usize) -> Result<Vec<(PathBuf, Spec)>> {
    let mut leaves = Vec::new();
    let mut pending = vec![(root.to_owned(), Spec::new())];
    while let Some((folder, spec)) = pending.pop() {
        check_depth(&folder, spec.len())?;
        let before = pending.len();
        for entry in if spec.len() < levels { visible(&folder)? } else { Vec::new() } {
            if let Some(level) = layout::parse_folder(&entry.file_name().to_string_lossy())
                && entry.path().is_dir()
            {
                pending.push((entry.path(), spec.iter().cloned().chain([level]).collect()));
            }
        }
        if pending.len() == before {
            leaves.push((folder, spec));
        }
    }
    leaves.sort();
    Ok(leaves)
}

fn visible(folder: &Path) -> Result<Vec<fs::DirEntry>> {
    let mut entries = entries(folder)?;
    entries.retain(|entry| !layout::is_hidden(&entry.file_name().to_string_lossy()));
    Ok(entries)
}

fn check_depth(folder: &Path, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(
            "LIMIT_EXCEEDED",
            "{} is more than {MAX_DEPTH} folders deep. Look for a loop of links.",
            folder.display()
        );
    }
    Ok(())
}

fn object_path(path: &Path) -> Result<object_store::path::Path> {
    let parsed = path.to_str().and_then(|text| object_store::path::Path::parse(text).ok());
    parsed
        .ok_or_else(|| error!("FAILED_READ_FILE.NO_HINT", "The name {path:?} is not printable UTF-8. Rename the file."))
}

pub(crate) fn file_path(location: &object_store::path::Path) -> PathBuf {
    Path::new("/").join(location.as_ref())
}

fn object_meta(location: object_store::path::Path, metadata: &Metadata) -> ObjectMeta {
    let modified = chrono::DateTime::from_timestamp(metadata.mtime(), metadata.mtime_nsec() as u32);
    ObjectMeta {
        location,
        last_modified: modified.unwrap_or_default(),
        size: metadata.len(),
        e_tag: Some(identity(metadata)),
        version: None,
    }
}

/// It stays through a rename, and changes with the content.
pub(super) fn identity(metadata: &Metadata) -> String {
    format!("{:x}-{:x}.{:x}-{:x}", metadata.ino(), metadata.mtime(), metadata.mtime_nsec(), metadata.len())
}
