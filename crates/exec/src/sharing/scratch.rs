//! Files for spilled rows and stalled results, under one quota.
//!
//! They have no name, so the operating system removes each when it is closed, even after a crash.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::buffer::MutableBuffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use datafusion::execution::TaskContext;
use firesteel_common::settings::execution;
use firesteel_common::{Error, Result, Settings, bail, error};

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
