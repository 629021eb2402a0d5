//! Writes Parquet files with the physical types and the footer that Spark gives its own.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array, new_empty_array};
use arrow::datatypes::{DataType as Arrow, Field as ArrowField, Float32Type, Float64Type, Schema, SchemaRef};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use firesteel_common::settings::files::ParquetTimestamps;
use firesteel_common::{DataType, Error, Field, Result, SPARK_VERSION, VERSION};
use firesteel_functions::cast::stray_bytes;
use itertools::Itertools;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, TypePtr};

use super::footer::SPARK_SCHEMA_KEY;
use super::stored;
use crate::format::compression::unknown_codec;
use crate::format::{Assembler, Block, Encoder, spark_schema};

/// How many of a row group's first values decide whether a column gets a dictionary.
const SAMPLE_ROWS: usize = 16_384;

/// A codec, and what it adds to a file's name.
pub fn compression(name: &str) -> Result<(Compression, &'static str)> {
    Ok(match name.to_ascii_lowercase().as_str() {
        "none" | "uncompressed" => (Compression::UNCOMPRESSED, ""),
        "snappy" => (Compression::SNAPPY, ".snappy"),
        "gzip" => (Compression::GZIP(Default::default()), ".gz"),
        "brotli" => (Compression::BROTLI(Default::default()), ".br"),
        // The library frames the deprecated LZ4 codec in pieces that are too large for Hadoop's reader.
        "lz4" | "lz4_raw" => (Compression::LZ4_RAW, ".lz4raw"),
        "zstd" => (Compression::ZSTD(parquet::basic::ZstdLevel::try_new(3)?), ".zstd"),
        _ => return Err(unknown_codec(name, "none, snappy, gzip, brotli, lz4, lz4_raw, zstd")),
    })
}

/// How a table's files are to be written.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub compression: (Compression, &'static str),
    pub timestamps: ParquetTimestamps,
    pub legacy: bool,
}

pub struct ParquetEncoder {
    fields: Vec<Field>,
    /// The columns in the types that [`stored::array`] gives them.
    schema: SchemaRef,
    /// What the library encodes by, and what the footer says. They differ in INT96 only.
    encoded_schema: TypePtr,
    file_schema: TypePtr,
    style: Style,
}

impl ParquetEncoder {
    pub fn new(fields: &[Field], style: Style) -> Result<Self> {
        let stored_field = |field: &Field| {
            let array =
                stored::array(&new_empty_array(&field.data_type.to_arrow()), &field.data_type, style.timestamps)?;
            Ok::<_, Error>(ArrowField::new(&field.name, array.data_type().clone(), true))
        };
        let schema = Arc::new(Schema::new(fields.iter().map(stored_field).collect::<Result<Vec<_>>>()?));
        let converter = ArrowSchemaConverter::new().with_coerce_types(true).schema_root("spark_schema");
        let standard = converter.convert(&schema)?.root_schema_ptr();
        let encoded_schema = if style.legacy { stored::legacy(&standard)? } else { standard };
        let file_schema = stored::with_int96(&encoded_schema)?;
        Ok(Self { fields: fields.to_vec(), schema, encoded_schema, file_schema, style })
    }
}

impl Encoder for ParquetEncoder {
    fn extension(&self) -> String {
        format!("{}.parquet", self.style.compression.1)
    }

    fn keeps_stray_bytes(&self) -> bool {
        true
    }

    fn encode(&self, batches: &[RecordBatch]) -> Result<Block> {
        let mut properties =
            WriterProperties::builder().set_compression(self.style.compression.0).set_write_batch_size(4096);
        for (index, field) in self.fields.iter().enumerate() {
            if !gains_from_dictionary(batches.iter().map(|batch| batch.column(index)))? {
                properties = properties.set_column_dictionary_enabled(ColumnPath::new(vec![field.name.clone()]), false);
            }
        }
        let unused_file =
            SerializedFileWriter::new(io::sink(), Arc::clone(&self.encoded_schema), properties.build().into())?;
        let factory = ArrowRowGroupWriterFactory::new(&unused_file, Arc::clone(&self.schema));
        let mut writers = factory.create_column_writers(0)?.into_iter();
        let mut chunks = Vec::new();
        // A column at a time, so that its dictionary stays in the processor's cache.
        for (index, field) in self.fields.iter().enumerate() {
            let (mut leaf_writers, mut any_nan) = (Vec::new(), false);
            for batch in batches {
                let array = stored::array(batch.column(index), &field.data_type, self.style.timestamps)?;
                any_nan = any_nan || (field.data_type.contains(&DataType::is_floating) && has_nan(&array));
                let leaves = match array.as_string_view_opt().filter(|strings| stray_bytes::are_in(strings)) {
                    Some(strings) => {
                        let bytes = self.schema.field(index).clone().with_data_type(Arrow::Binary);
                        compute_leaves(&bytes, &stray_bytes::restored(strings))?
                    }
                    None => compute_leaves(self.schema.field(index), &array)?,
                };
                leaf_writers.extend(writers.by_ref().take(leaves.len() - leaf_writers.len()));
                leaf_writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
            }
            for writer in leaf_writers {
                let mut chunk = writer.close()?;
                if any_nan {
                    drop_bounds(chunk.close_mut())?;
                }
                chunks.push(chunk);
            }
        }
        Ok(Block::new(chunks.iter().map(|chunk| chunk.close().bytes_written as usize).sum(), chunks))
    }

    fn begin_file(&self) -> Result<Box<dyn Assembler>> {
        let footer = vec![
            KeyValue::new(spark_schema::VERSION_KEY.to_owned(), SPARK_VERSION.to_owned()),
            KeyValue::new(SPARK_SCHEMA_KEY.to_owned(), spark_schema::to_json(&self.fields)),
        ];
        // Java's reader ignores the statistics of strings unless it can parse this.
        let created_by = format!("firesteel version {VERSION} (build parquet-rs)");
        let properties = WriterProperties::builder().set_created_by(created_by).set_key_value_metadata(Some(footer));
        let file = SerializedFileWriter::new(Vec::new(), Arc::clone(&self.file_schema), properties.build().into())?;
        Ok(Box::new(ParquetFile(file)))
    }
}

fn has_nan(array: &ArrayRef) -> bool {
    match array.data_type() {
        Arrow::Float32 => array.as_primitive::<Float32Type>().values().iter().any(|value| value.is_nan()),
        Arrow::Float64 => array.as_primitive::<Float64Type>().values().iter().any(|value| value.is_nan()),
        _ => array.to_data().child_data().iter().any(|child| has_nan(&make_array(child.clone()))),
    }
}

/// The library leaves NaN out of a chunk's bounds, and Spark would then skip the chunk for `x > 1e300`.
fn drop_bounds(chunk: &mut ColumnCloseResult) -> Result<()> {
    chunk.metadata = chunk.metadata.clone().into_builder().clear_statistics().build()?;
    chunk.column_index = None;
    Ok(())
}

/// Whether keys and a dictionary would be smaller than the values. The library alone gives up only at a dictionary of
/// a megabyte, and keeps what it has encoded by then.
fn gains_from_dictionary<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> Result<bool> {
    let mut hashes = Vec::new();
    let (mut values, mut bytes) = (0, 0);
    for array in arrays {
        let start = hashes.len();
        if array.data_type().is_nested() || start == SAMPLE_ROWS {
            break;
        }
        let sample = array.slice(0, array.len().min(SAMPLE_ROWS - start));
        hashes.resize(start + sample.len(), 0);
        create_hashes([&sample], &RandomState::default(), &mut hashes[start..])?;
        let present = sample.len() - sample.logical_null_count();
        values += present;
        bytes += match sample.data_type() {
            Arrow::Utf8View => {
                sample.as_string_view().lengths().map(|length| length as usize).sum::<usize>() + 4 * present
            }
            Arrow::Int64 | Arrow::Float64 | Arrow::Decimal128(10..=18, _) | Arrow::Timestamp(..) => 8 * present,
            Arrow::Binary | Arrow::Decimal128(19.., _) => 16 * present,
            _ => 4 * present,
        };
    }
    hashes.sort_unstable();
    let distinct = hashes.iter().dedup().count();
    let key_bits = distinct.next_power_of_two().ilog2() as usize;
    Ok(values == 0 || bytes * distinct / values + values * key_bits / 8 < bytes)
}

struct ParquetFile(SerializedFileWriter<Vec<u8>>);

impl Assembler for ParquetFile {
    fn append(&mut self, block: Block) -> Result<Vec<u8>> {
        self.0.inner_mut().reserve(block.bytes as usize + 1024);
        let columns = self.0.schema_descr().columns().to_vec();
        let mut group = self.0.next_row_group()?;
        for (mut chunk, column) in block.into_content::<Vec<ArrowColumnChunk>>()?.into_iter().zip(columns) {
            if column.physical_type() == Physical::INT96 {
                stored::rename_to_int96(chunk.close_mut(), column)?;
            }
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        self.0.flush()?;
        Ok(std::mem::take(self.0.inner_mut()))
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        Ok(self.0.into_inner()?)
    }
}
