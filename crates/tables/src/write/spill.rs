//! Rows that wait on disk for more of their partition.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use firesteel_common::{Error, Result, error};

use super::compact::Piece;

/// A file's room comes free with the last of its segments, so a long write moves on to new ones.
const FILE_BYTES: u64 = 256 << 20;

/// Writes files that have no name, and so are gone once closed, even after a crash.
pub struct Spill {
    /// The write's own folder, whose disk must have room for the rows in any case.
    folder: PathBuf,
    /// The file being filled, and its length.
    current: Option<(Arc<File>, u64)>,
}

pub struct Segment {
    file: Arc<File>,
    range: Range<u64>,
}

impl Spill {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, current: None }
    }

    pub fn write(&mut self, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<Segment> {
        let mut stream = StreamWriter::try_new(Vec::new(), schema)?;
        stream.write(&Piece::new(&concat_batches(schema, batches)?)?.batch)?;
        let appended = self.append(&stream.into_inner()?);
        appended.map_err(|cause| error!("IO_ERROR", "Cannot keep waiting rows in {}: {cause}.", self.folder.display()))
    }

    fn append(&mut self, bytes: &[u8]) -> std::io::Result<Segment> {
        let (file, start) = match self.current.take().filter(|(_, length)| *length < FILE_BYTES) {
            Some(current) => current,
            None => (Arc::new(tempfile::tempfile_in(&self.folder)?), 0),
        };
        file.as_ref().write_all(bytes)?;
        let end = start + bytes.len() as u64;
        self.current = Some((Arc::clone(&file), end));
        Ok(Segment { file, range: start..end })
    }
}

impl Segment {
    pub fn read(&self) -> Result<RecordBatch> {
        let mut bytes = vec![0; (self.range.end - self.range.start) as usize];
        self.file.read_exact_at(&mut bytes, self.range.start)?;
        let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
        Ok(batch.ok_or_else(|| Error::internal("Rows that waited on disk are gone."))??)
    }
}
