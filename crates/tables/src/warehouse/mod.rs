//! Where tables keep their files, and every step that changes files and catalog together. All calls block.
//!
//! Each table folder has a hidden control folder with its staged files, its journal and its replaced files. The
//! warehouse's own control folder also holds the catalog and the trash. docs/commits.md describes the protocol.

mod commit;
mod journal;
pub mod layout;
mod lifecycle;
mod listing;
mod location;
mod lock;
mod partitions;
mod retired;
mod sweep;
mod trash;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

pub use commit::{Replaces, StagedFile, Transaction};
use firesteel_catalog::{Catalog, Database, Storage, Table};
use firesteel_common::settings::files;
use firesteel_common::{Error, Result, Settings, TableName, error};
pub(crate) use listing::file_path;
pub use listing::{DataFile, Discovered};
pub use location::local_path;
pub(crate) use partitions::first_name;
pub use partitions::{PartitionFilter, selects};

use crate::cache::Caches;

/// A name that Spark, Hive and Trino skip, and that no table can have.
const CONTROL: &str = ".firesteel";

/// A disk serves this many syncs in about the time of one.
pub(crate) const CONCURRENT_SYNCS: usize = 16;

pub struct Warehouse {
    root: PathBuf,
    /// The root, and the folders of `firesteel.files.allowed`, with links resolved.
    allowed: Vec<PathBuf>,
    catalog: Arc<dyn Catalog>,
    keep_replaced: Duration,
    keep_dropped: Duration,
    pub(crate) caches: Caches,
}

impl Warehouse {
    /// Makes the folder and the database `default` if they are missing. `open_catalog` is given the catalog's file.
    pub fn start(settings: &Settings, open_catalog: impl FnOnce(&Path) -> Result<Arc<dyn Catalog>>) -> Result<Self> {
        let root = location::resolve(&local_path(&settings.get(&files::WAREHOUSE))?)?;
        fs::create_dir_all(root.join(CONTROL)).map_err(|cause| {
            let root = root.display();
            error!(
                "IO_ERROR",
                "Cannot make the warehouse {root}: {cause}. Set spark.sql.warehouse.dir to another folder."
            )
        })?;
        let allowed = settings.get(&files::ALLOWED).into_iter().map(|folder| location::resolve(&local_path(&folder)?));
        let warehouse = Self {
            allowed: allowed.chain([Ok(root.clone())]).collect::<Result<_>>()?,
            catalog: open_catalog(&root.join(CONTROL).join("catalog.db"))?,
            keep_replaced: settings.get(&files::KEEP_REPLACED).0.unwrap_or_default(),
            keep_dropped: settings.get(&files::KEEP_DROPPED).0.unwrap_or_default(),
            caches: Caches::new(settings),
            root,
        };
        warehouse.ensure_default_database()?;
        Ok(warehouse)
    }

    pub fn catalog(&self) -> &dyn Catalog {
        self.catalog.as_ref()
    }

    /// Tells the caches how many bytes they may hold. Until the first call, which gives the whole budget, that is none.
    pub fn fit_caches(&self, room: usize) {
        self.caches.fit(room);
    }

    /// Where a database goes when CREATE DATABASE gives no LOCATION.
    pub fn database_location(&self, name: &str) -> String {
        location::uri(&self.root.join(format!("{name}.db")))
    }

    /// Where a managed table goes.
    pub fn table_location(&self, name: &TableName) -> Result<String> {
        let Some(database) = self.catalog.database(&name.database)? else {
            return Err(error!("SCHEMA_NOT_FOUND", "There is no schema `{}`. Create it first.", name.database));
        };
        Ok(location::uri(&local_path(&database.location)?.join(layout::table_folder(name)?)))
    }

    fn ensure_default_database(&self) -> Result<()> {
        if self.catalog.database("default")?.is_some() {
            return Ok(());
        }
        let created = self.catalog.create_database(&Database {
            name: "default".to_owned(),
            location: location::uri(&self.root),
            comment: "Default Hive database".to_owned(),
            owner: "public".to_owned(),
            properties: Default::default(),
        });
        // Another server may have started at the same moment.
        created.or_else(|error| if error.class() == "SCHEMA_ALREADY_EXISTS" { Ok(()) } else { Err(error) })
    }
}

pub(crate) fn storage(table: &Table) -> Result<&Storage> {
    table
        .storage()
        .ok_or_else(|| error!("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "{} is a view, not a table.", table.name))
}

fn root_of(table: &Table) -> Result<PathBuf> {
    local_path(&storage(table)?.location)
}

/// Another statement got there first. Nothing was changed, so running this one again is safe.
fn conflict(table: &Table, what: &str) -> Error {
    error!(
        "CONCURRENT_WRITE_CONFLICT",
        "Another statement {what} {} meanwhile. Nothing was changed; run this one again.", table.name
    )
}

/// Gives an I/O error the action and the path, which the operating system leaves out.
trait During<T> {
    fn during(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| error!("IO_ERROR", "Cannot {action} {}: {cause}.", path.display()))
    }
}

/// `None` in place of the error that says there is no such path.
fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

/// The entries of a folder. A missing one has none.
fn entries(folder: &Path) -> Result<Vec<fs::DirEntry>> {
    let listing = if_present(fs::read_dir(folder)).during("list", folder)?;
    listing.into_iter().flatten().collect::<io::Result<_>>().during("list", folder)
}

fn unique_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
