//! Rows that wait on disk for more of their partition.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, SeekFrom, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use datafusion::execution::TaskContext;
use datafusion::execution::spill_file::{SpillFile, SpillWriter};
use firesteel_common::{Error, Result};

use super::compact::Piece;

/// A temporary file with the rows of many partitions. It is deleted with the last of its segments.
pub struct Spill {
    file: Arc<dyn SpillFile>,
    writer: BufWriter<Box<dyn SpillWriter>>,
    length: u64,
}

/// Can be read once its [`Spill`] is finished.
pub struct Segment {
    file: Arc<dyn SpillFile>,
    offset: u64,
}

impl Spill {
    pub fn create(context: &TaskContext) -> Result<Self> {
        let file = context.runtime_env().disk_manager.create_tmp_file("rows that wait to be written")?;
        Ok(Self { writer: BufWriter::with_capacity(1 << 20, file.open_writer()?), file, length: 0 })
    }

    pub fn write(&mut self, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<Segment> {
        let mut stream = StreamWriter::try_new(Vec::new(), schema)?;
        stream.write(&Piece::new(&concat_batches(schema, batches)?)?.batch)?;
        let bytes = stream.into_inner()?;
        self.writer.write_all(&bytes)?;
        let offset = self.length;
        self.length += bytes.len() as u64;
        Ok(Segment { file: Arc::clone(&self.file), offset })
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.flush()?;
        Ok(self.writer.get_mut().finish()?)
    }
}

impl Segment {
    pub fn read(&self) -> Result<RecordBatch> {
        let lost = || Error::internal("Rows that waited on disk are gone.");
        let mut file = File::open(self.file.path().ok_or_else(lost)?)?;
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(StreamReader::try_new(BufReader::new(file), None)?.next().ok_or_else(lost)??)
    }
}
