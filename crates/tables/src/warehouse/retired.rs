//! Where a file goes when a commit takes it away, and how a reader that listed it earlier finds it again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use firesteel_common::{Result, bail};
use object_store::ObjectMeta;

use super::{CONTROL, During, Warehouse, if_present, listing};

/// How many times in a row a table may be renamed under one reader.
const MAX_FORWARDS: usize = 8;

pub(super) fn retired_folder(root: &Path) -> PathBuf {
    root.join(CONTROL).join("replaced")
}

pub(super) fn forwards_folder(warehouse: &Path) -> PathBuf {
    warehouse.join(CONTROL).join("moved")
}

/// The place of `file` once it is replaced. That is beside it, if it does not lie under `root`.
pub(super) fn retired_path(root: &Path, file: &Path) -> PathBuf {
    let root = if file.starts_with(root) { root } else { file.parent().unwrap_or(root) };
    retired_folder(root).join(key(file.strip_prefix(root).unwrap_or(file)))
}

/// Notes that the table folder `from` is about to become `to`.
pub(super) fn forward(warehouse: &Path, from: &Path, to: &Path) -> Result<()> {
    let folder = forwards_folder(warehouse);
    let link = folder.join(key(from));
    let linked = fs::create_dir_all(&folder)
        .and_then(|()| if_present(fs::remove_file(&link)))
        .and_then(|_| std::os::unix::fs::symlink(to, &link));
    linked.during("write", &link)
}

impl Warehouse {
    /// Opens the very file that was listed, wherever it is now.
    pub fn open(&self, listed: &ObjectMeta) -> Result<File> {
        let path = listing::file_path(&listed.location);
        // A commit that is being undone moves files back, so the search runs twice.
        for _ in 0..2 {
            let mut place = path.clone();
            for _ in 0..MAX_FORWARDS {
                let retired = place.ancestors().skip(1).map(|root| retired_path(root, &place));
                for candidate in std::iter::once(place.clone()).chain(retired) {
                    if let Some(file) = if_present(File::open(candidate)).during("open", &path)?
                        && listed.e_tag == Some(listing::identity(&file.metadata().during("open", &path)?))
                    {
                        return Ok(file);
                    }
                }
                let Some(next) = forwarded(&self.root, &place) else { break };
                place = next;
            }
        }
        bail!(
            "FAILED_READ_FILE.FILE_NOT_EXIST",
            "{} was changed or deleted while the statement ran. Run it again; if it runs for longer than \
             firesteel.files.keepReplaced, raise that.",
            path.display()
        )
    }
}

fn forwarded(warehouse: &Path, path: &Path) -> Option<PathBuf> {
    path.ancestors().skip(1).find_map(|root| {
        let moved = fs::read_link(forwards_folder(warehouse).join(key(root))).ok()?;
        Some(moved.join(path.strip_prefix(root).ok()?))
    })
}

fn key(path: &Path) -> String {
    format!("{:032x}", twox_hash::XxHash3_128::oneshot(path.as_os_str().as_encoded_bytes()))
}
