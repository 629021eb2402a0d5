//! The files of one key, filled one after the other.
//!
//! A file is open only while bytes go into it, so the number of partitions is not bound by the limit on open files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use firesteel_common::{Error, Result, error};

use super::{Job, Key, WrittenFile};
use crate::format::{Assembler, Block};
use crate::warehouse::{layout, storage};

/// A file of this size goes to the disk while the next one is encoded.
const EARLY_SYNC_BYTES: u64 = 32 << 20;

pub struct Series {
    job: Arc<Job>,
    key: Arc<Key>,
    current: Option<(Box<dyn Assembler>, WrittenFile)>,
    closed: Vec<WrittenFile>,
    /// For each of `closed`, its sync, if that has begun.
    syncs: Vec<Option<SpawnedTask<Result<()>>>>,
}

impl Series {
    pub fn new(job: Arc<Job>, key: Arc<Key>) -> Self {
        Self { job, key, current: None, closed: Vec::new(), syncs: Vec::new() }
    }

    /// Writes one file with no rows.
    pub async fn write_empty(job: Arc<Job>) -> Result<Vec<WrittenFile>> {
        let bucket = storage(&job.spec.table)?.buckets.as_ref().map(|_| 0);
        let mut series = Self::new(job, Arc::new(Key { bucket, ..Key::default() }));
        series.current = Some(series.create_file()?);
        series.close_file()?;
        series.sync().await
    }

    /// Starts a new file first, if that leaves the current one nearer to the target size.
    pub fn append(&mut self, block: Block, rows: usize) -> Result<()> {
        if self.current.as_ref().is_some_and(|(_, file)| file.bytes + block.bytes / 2 > self.job.max_file_bytes) {
            self.close_file()?;
        }
        let (mut assembler, mut file) = self.current.take().map_or_else(|| self.create_file(), Ok)?;
        self.write(&mut file, &assembler.append(block)?)?;
        file.rows += rows as u64;
        self.current = Some((assembler, file));
        Ok(())
    }

    pub fn close_file(&mut self) -> Result<()> {
        if let Some((assembler, mut file)) = self.current.take() {
            self.write(&mut file, &assembler.finish()?)?;
            let path = self.job.spec.folder.join(&file.path);
            self.syncs.push((file.bytes >= EARLY_SYNC_BYTES).then(|| SpawnedTask::spawn_blocking(move || sync(&path))));
            self.closed.push(file);
        }
        Ok(())
    }

    /// Gives the closed files once they are on the disk.
    pub async fn sync(self) -> Result<Vec<WrittenFile>> {
        let mut rest = Vec::new();
        for (file, begun) in self.closed.iter().zip(self.syncs) {
            match begun {
                Some(sync) => sync.join_unwind().await??,
                None => rest.push(self.job.spec.folder.join(&file.path)),
            }
        }
        SpawnedTask::spawn_blocking(move || rest.iter().try_for_each(|path| sync(path))).join_unwind().await??;
        Ok(self.closed)
    }

    /// Named as Spark names its files. Spark reads the bucket from the name.
    fn create_file(&self) -> Result<(Box<dyn Assembler>, WrittenFile)> {
        let Job { spec, id, encoder, .. } = self.job.as_ref();
        let Key { input, partition, bucket } = self.key.as_ref();
        let bucket = bucket.map_or_else(|| "-".to_owned(), |bucket| format!("_{bucket:05}."));
        let name = format!("part-{input:05}-{id}{bucket}c{:03}{}", self.closed.len(), encoder.extension());
        let folder = PathBuf::from(layout::partition_folder(&layout::partition_names(&spec.table), partition));
        let whole_folder = spec.folder.join(&folder);
        fs::create_dir_all(&whole_folder).map_err(|cause| unwritable(&whole_folder, &cause))?;
        let file = WrittenFile { partition: partition.clone(), path: folder.join(name), rows: 0, bytes: 0 };
        Ok((encoder.begin_file()?, file))
    }

    fn write(&self, file: &mut WrittenFile, bytes: &[u8]) -> Result<()> {
        let path = self.job.spec.folder.join(&file.path);
        // Were a half-written file removed meanwhile, making it anew would hide the loss.
        let opened = OpenOptions::new().append(true).create(file.bytes == 0).open(&path);
        opened.and_then(|mut opened| opened.write_all(bytes)).map_err(|cause| unwritable(&path, &cause))?;
        file.bytes += bytes.len() as u64;
        Ok(())
    }
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(|cause| unwritable(path, &cause))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    error!("IO_ERROR", "Cannot write {}: {cause}.", path.display())
}
