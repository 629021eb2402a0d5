//! The rest of a result whose client has stalled, kept on disk.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use firesteel_common::{Error, Result};
use firesteel_exec::sharing::ScratchFile;

/// One batch in a scratch file. The file goes with the last of its batches.
#[derive(Clone)]
pub(super) struct Spooled {
    file: Arc<ScratchFile>,
    offset: u64,
    length: usize,
}

impl Spooled {
    pub fn write(file: &Arc<ScratchFile>, batch: &RecordBatch) -> Result<Self> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = writer.into_inner()?;
        Ok(Self { file: Arc::clone(file), offset: file.append(&bytes)?, length: bytes.len() })
    }

    pub fn read(&self) -> Result<RecordBatch> {
        let bytes = self.file.read(self.offset, self.length)?;
        let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
        Ok(batch.ok_or_else(|| Error::internal("a spooled batch is missing"))??)
    }
}
