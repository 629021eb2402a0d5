//! Locks on table folders and on the warehouse, shared by all servers on the file system.
//!
//! The operating system frees a lock when its holder dies. So a journal that is seen under a lock belongs to a commit
//! that was cut short, and whoever sees it settles it before going on. The warehouse is locked before any table.

use std::fs::{self, File};
use std::path::Path;

use firesteel_common::Result;

use super::{CONTROL, During, Warehouse, if_present, journal};

/// Held until it is dropped.
pub(super) struct Lock {
    _file: File,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// To list files. It needs no right to write, and takes no lock if the folder is missing.
    Read,
    /// To commit. It makes the folder if it is missing.
    Write,
}

impl Warehouse {
    /// For steps that move a whole table folder.
    pub(super) fn lock_warehouse(&self) -> Result<Lock> {
        let control = self.root.join(CONTROL);
        let file = File::open(&control).during("open", &control)?;
        file.lock().during("lock", &control)?;
        journal::recover(&self.warehouse_journal(), self.catalog())?;
        Ok(Lock { _file: file })
    }

    pub(super) fn lock_table(&self, root: &Path, access: Access) -> Result<Option<Lock>> {
        if let Some(lock) = self.lock_folder(root, access)?
            && !self.warehouse_journal().exists()
        {
            return Ok(Some(lock));
        }
        // The folder may be on its way to another name, or back.
        let _warehouse = self.lock_warehouse()?;
        if access == Access::Write {
            fs::create_dir_all(root).during("make the folder", root)?;
        }
        self.lock_folder(root, access)
    }

    /// For a caller that holds the warehouse's lock already.
    pub(super) fn lock_folder(&self, root: &Path, access: Access) -> Result<Option<Lock>> {
        use std::os::unix::fs::MetadataExt;
        let journal = journal::path_in(root);
        loop {
            let Some(file) = if_present(File::open(root)).during("open", root)? else { return Ok(None) };
            if access == Access::Read { file.lock_shared() } else { file.lock() }.during("lock", root)?;
            if access == Access::Read && journal.exists() {
                file.unlock().and_then(|()| file.lock()).during("lock", root)?;
            }
            // The folder may have moved while this waited for it.
            let (held, named) = (file.metadata().during("open", root)?, fs::metadata(root));
            if named.is_ok_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())) {
                journal::recover(&journal, self.catalog())?;
                return Ok(Some(Lock { _file: file }));
            }
        }
    }

    pub(super) fn warehouse_journal(&self) -> std::path::PathBuf {
        self.root.join(CONTROL).join("folder-journal")
    }
}
