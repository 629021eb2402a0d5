//! Files for spilled rows and stalled results, under one quota.
//!
//! They have no name, so the operating system removes each when it is closed, even after a crash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::buffer::MutableBuffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use datafusion::execution::TaskContext;
use datafusion::execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use firesteel_common::settings::execution;
use firesteel_common::{Error, Result, Settings, bail, error};
use firesteel_functions::external;
use futures::{Stream, StreamExt};

/// How much of a spill file is read at a time. A merge reads many files at once.
const READ_BYTES: u64 = 128 << 10;

pub struct Scratch {
    folders: Vec<PathBuf>,
    files_made: AtomicUsize,
    quota: u64,
    used: AtomicU64,
}

/// A file that one writer appends to.
pub struct ScratchFile {
    scratch: Arc<Scratch>,
    file: File,
    length: AtomicU64,
}

/// One batch in a scratch file. The file goes with the last of its batches.
#[derive(Clone)]
pub struct Spilled {
    file: Arc<ScratchFile>,
    offset: u64,
    length: usize,
}

impl Scratch {
    /// Where the operators of a running plan spill.
    pub fn file_for(context: &TaskContext) -> Result<Arc<ScratchFile>> {
        let scratch = context.session_config().get_extension::<Self>();
        scratch.ok_or_else(|| Error::internal("the plan has no scratch space"))?.create()
    }

    pub(super) fn new(settings: &Settings) -> Self {
        let mut folders: Vec<_> = settings.get(&execution::LOCAL_DIRS).into_iter().map(PathBuf::from).collect();
        if folders.is_empty() {
            folders.push(std::env::temp_dir());
        }
        let quota = settings.get(&execution::SCRATCH_QUOTA).0;
        Self { folders, files_made: AtomicUsize::new(0), quota, used: AtomicU64::new(0) }
    }

    pub(super) fn create(self: &Arc<Self>) -> Result<Arc<ScratchFile>> {
        let folder = &self.folders[self.files_made.fetch_add(1, Ordering::Relaxed) % self.folders.len()];
        let file = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(|cause| {
            error!("IO_ERROR", "Cannot spill to {}: {cause}. Set spark.local.dir to another folder.", folder.display())
        })?;
        Ok(Arc::new(ScratchFile { scratch: Arc::clone(self), file, length: AtomicU64::new(0) }))
    }
}

impl ScratchFile {
    pub fn bytes(&self) -> u64 {
        self.length.load(Ordering::Relaxed)
    }

    /// Views are written with the whole of their buffers, so `batch` should be [compact](super::compact).
    pub fn write(self: &Arc<Self>, batch: &RecordBatch) -> Result<Spilled> {
        let mut writer =
            StreamWriter::try_new(Vec::with_capacity(super::size_of_batch(batch) + 4096), batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = writer.into_inner()?;
        Ok(Spilled { file: Arc::clone(self), offset: self.append(&bytes)?, length: bytes.len() })
    }

    /// Gives the offset at which the bytes start.
    fn append(&self, bytes: &[u8]) -> Result<u64> {
        let length = bytes.len() as u64;
        let offset = self.length.fetch_add(length, Ordering::Relaxed);
        if self.scratch.used.fetch_add(length, Ordering::Relaxed) + length > self.scratch.quota {
            bail!("LIMIT_EXCEEDED", "Spilled data has filled firesteel.spill.quota. Raise it, or --driver-memory.");
        }
        self.file
            .write_all_at(bytes, offset)
            .map_err(|cause| error!("IO_ERROR", "Cannot spill: {cause}. Give spark.local.dir more room."))?;
        Ok(offset)
    }
}

impl Spilled {
    pub fn read(&self) -> Result<RecordBatch> {
        // Aligned as Arrow needs, so that the batch points into these bytes.
        let mut bytes = MutableBuffer::from_len_zeroed(self.length);
        self.file.file.read_exact_at(&mut bytes, self.offset)?;
        let batch = StreamDecoder::new().decode(&mut bytes.into())?;
        batch.ok_or_else(|| Error::internal("a spilled batch is missing"))
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        self.scratch.used.fetch_sub(*self.length.get_mut(), Ordering::Relaxed);
    }
}

/// Gives DataFusion's operators their spill files.
pub(super) struct Factory(pub Arc<Scratch>);

struct Spill(Arc<ScratchFile>);

impl TempFileFactory for Factory {
    fn create_temp_file(&self, _: &str) -> datafusion::error::Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Spill(self.0.create().map_err(external)?)))
    }
}

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        Some(self.0.bytes())
    }

    /// A repartition reads a file that is still being written, so the end is looked up anew for each piece.
    fn read_stream(
        &self,
    ) -> datafusion::error::Result<Pin<Box<dyn Stream<Item = datafusion::error::Result<Bytes>> + Send>>> {
        let (spill, mut offset) = (Arc::clone(&self.0), 0);
        let pieces = std::iter::from_fn(move || {
            let mut piece = vec![0; READ_BYTES as usize];
            let length = match spill.file.read_at(&mut piece, offset) {
                Ok(0) => return None,
                Ok(length) => length,
                Err(cause) => return Some(Err(cause.into())),
            };
            offset += length as u64;
            piece.truncate(length);
            Some(Ok(piece.into()))
        });
        Ok(futures::stream::iter(pieces).boxed())
    }

    fn open_writer(&self) -> datafusion::error::Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Spill(Arc::clone(&self.0))))
    }
}

impl Write for Spill {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.append(bytes).map(|_| bytes.len()).map_err(|error| io::Error::other(error.boxed()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Spill {
    fn finish(&mut self) -> datafusion::error::Result<()> {
        Ok(())
    }
}
