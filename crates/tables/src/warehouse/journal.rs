//! The journal, which makes a list of renames and one catalog change all or nothing.
//!
//! The steps: write the journal, rename, change the catalog, remove the journal. The commit takes effect with the
//! catalog change or, where there is none, with the removal. A commit that stops before then is undone by renaming
//! back, which needs no free space and no write to the catalog.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use firesteel_catalog::{Catalog, PartitionValues};
use firesteel_common::{Result, TableName, bail, error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{CONCURRENT_SYNCS, CONTROL, During, if_present};

/// The version of the journal and of the trash's records.
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Journal {
    /// From and to. No target exists beforehand, and no path is both a source and a target.
    pub moves: Vec<(PathBuf, PathBuf)>,
    pub proof: Option<Proof>,
}

/// A fact about the catalog that is false before the commit's change and true after it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Proof {
    Table { name: TableName, id: String, exists: bool },
    Partition { table: TableName, values: PartitionValues, exists: bool },
}

impl Proof {
    fn holds(&self, catalog: &dyn Catalog) -> Result<bool> {
        Ok(match self {
            Self::Table { name, id, exists } => catalog.table(name)?.is_some_and(|table| table.id == *id) == *exists,
            Self::Partition { table, values, exists } => {
                catalog.table(table)?.is_some()
                    && catalog.partitions(table)?.iter().any(|partition| partition.values == *values) == *exists
            }
        })
    }
}

pub(super) fn path_in(root: &Path) -> PathBuf {
    root.join(CONTROL).join("journal")
}

impl Journal {
    /// The caller holds the lock that guards `path`.
    pub fn commit(
        &self,
        path: &Path,
        catalog: &dyn Catalog,
        change_catalog: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if self.moves.is_empty() {
            return change_catalog();
        }
        let outcome = (|| {
            write_record(path, self)?;
            rename_all(self.moves.iter().map(|(from, to)| (from, to)))?;
            change_catalog()?;
            remove_durably(path)
        })();
        let Err(error) = outcome else { return Ok(()) };
        // A step can fail after it took effect, so the outcome is whatever recovery would find.
        if self.took_effect(catalog)? {
            return Ok(());
        }
        self.undo().and_then(|()| remove_durably(path)).and(Err(error))
    }

    fn took_effect(&self, catalog: &dyn Catalog) -> Result<bool> {
        self.proof.as_ref().map_or(Ok(false), |proof| proof.holds(catalog))
    }

    fn undo(&self) -> Result<()> {
        let mut done = Vec::new();
        for (from, to) in self.moves.iter().rev() {
            if if_present(fs::symlink_metadata(to)).during("check", to)?.is_some() {
                remove_if_only_control(from);
                done.push((to, from));
            }
        }
        rename_all(done.into_iter())
    }
}

/// Settles the commit whose journal is at `path`, if there is one.
pub(super) fn recover(path: &Path, catalog: &dyn Catalog) -> Result<()> {
    let Some(journal) = read_record::<Journal>(path)? else { return Ok(()) };
    let took_effect = journal.took_effect(catalog)?;
    if !took_effect {
        journal.undo()?;
    }
    let outcome = if took_effect { "finished" } else { "undid" };
    tracing::warn!("{outcome} a commit that was cut short: {}", path.display());
    remove_durably(path)
}

/// Clears away a folder that holds nothing but staged files, so that a table's folder can take its name.
pub(super) fn remove_if_only_control(folder: &Path) {
    if super::entries(folder).is_ok_and(|entries| entries.iter().all(|entry| entry.file_name() == CONTROL)) {
        // If it stays, the rename that follows fails and says why.
        let _ = fs::remove_dir_all(folder);
    }
}

fn rename_all<'a>(moves: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>) -> Result<()> {
    let mut changed = BTreeSet::new();
    for (from, to) in moves {
        if let Some(parent) = to.parent().filter(|parent| !changed.contains(parent)) {
            let existing = parent.ancestors().position(Path::exists).unwrap_or_default();
            fs::create_dir_all(parent).during("make the folder", parent)?;
            changed.extend(parent.ancestors().take(existing + 1));
        }
        fs::rename(from, to).during(&format!("move {} to", from.display()), to)?;
        changed.extend(from.parent().filter(|parent| !parent.iter().any(|name| name == CONTROL)));
    }
    sync_all(&Vec::from_iter(changed))
}

fn sync_all(folders: &[&Path]) -> Result<()> {
    let in_turn = |folders: &[&Path]| folders.iter().try_for_each(|folder| sync(folder));
    if folders.len() <= CONCURRENT_SYNCS {
        return in_turn(folders);
    }
    std::thread::scope(|scope| {
        let parts = folders.chunks(folders.len().div_ceil(CONCURRENT_SYNCS));
        let threads: Vec<_> = parts.map(|part| scope.spawn(move || in_turn(part))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).during("sync", path)
}

fn remove_durably(path: &Path) -> Result<()> {
    match if_present(fs::remove_file(path)).during("remove", path)? {
        Some(()) => path.parent().map_or(Ok(()), sync),
        None => Ok(()),
    }
}

#[derive(Serialize, Deserialize)]
struct Record<T> {
    version: u32,
    #[serde(flatten)]
    body: T,
}

/// Writes a versioned JSON file that appears whole or not at all.
pub(super) fn write_record(path: &Path, body: &impl Serialize) -> Result<()> {
    let draft = path.with_extension("draft");
    let json = serde_json::to_vec(&Record { version: FORMAT_VERSION, body })?;
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
        let mut file = File::create(&draft)?;
        file.write_all(&json)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    });
    written.during("write", path)?;
    path.parent().map_or(Ok(()), sync)
}

pub(super) fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(json) = if_present(fs::read(path)).during("read", path)? else { return Ok(None) };
    let damaged = |cause| error!("IO_ERROR", "{} is damaged: {cause}. Restore it from a backup.", path.display());
    let record: Record<serde_json::Value> = serde_json::from_slice(&json).map_err(damaged)?;
    if record.version > FORMAT_VERSION {
        bail!("STORED_FORMAT_TOO_NEW", "A newer Firesteel wrote {}. Upgrade this server.", path.display());
    }
    serde_json::from_value(record.body).map(Some).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> Result<Option<Journal>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), json).unwrap();
        read_record(file.path())
    }

    #[test]
    fn format_1_opens() {
        let stored = r#"{"version":1,"moves":[["/t/a","/t/b"]],
            "proof":{"partition":{"table":{"database":"d","table":"t"},"values":["1",null],"exists":true}}}"#;
        let values = vec![Some("1".to_owned()), None];
        let proof = Proof::Partition { table: TableName::new("d", "t"), values, exists: true };
        assert_eq!(read(stored), Ok(Some(Journal { moves: vec![("/t/a".into(), "/t/b".into())], proof: Some(proof) })));
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert_eq!(read(r#"{"version":2,"steps":[]}"#).unwrap_err().class(), "STORED_FORMAT_TOO_NEW");
    }
}
