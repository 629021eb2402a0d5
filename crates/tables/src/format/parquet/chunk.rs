//! One column of one row group, decoded a piece at a time, in types that do not depend on the table or the session.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType as Arrow;
use firesteel_common::{Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::footer::Footer;
use super::page::DataPage;
use super::snappy;
use crate::format::{InputFile, Values};

pub struct Chunk {
    source: Source,
    /// The row of the group that comes next.
    next_row: usize,
}

enum Source {
    Pages(Box<Pages>),
    /// Nested columns, and rare types and encodings.
    Library(ParquetRecordBatchReader),
    /// All the pieces, and which comes next.
    Decoded(Arc<Vec<Values>>, usize),
}

struct Pages {
    reader: SerializedPageReader<InputFile>,
    /// If so, `reader` is told that the pages are not compressed.
    is_snappy: bool,
    column: ColumnDescPtr,
    /// Of the whole chunk, which no page can have more than.
    rows: usize,
    dictionary: Option<ArrayRef>,
}

impl Chunk {
    /// The file's column at `position`. `window` is the first that will be read. With `as_bytes`, strings stay as they
    /// are, whether or not they are UTF-8.
    pub fn open(
        file: &InputFile,
        footer: &Footer,
        group: usize,
        position: usize,
        as_bytes: bool,
        window: Range<usize>,
    ) -> Result<Self> {
        let metadata = &footer.row_groups()[group];
        let chunk = metadata.columns().get(footer.leaves(position).start).ok_or_else(damaged)?;
        if chunk.dictionary_page_offset().unwrap_or_default().min(chunk.data_page_offset()).min(chunk.compressed_size())
            < 0
        {
            return Err(damaged());
        }
        if !as_bytes && has_simple_pages(chunk, footer.stored_type(position)) {
            let rows = metadata.num_rows() as usize;
            let is_snappy = chunk.compression() == Compression::SNAPPY;
            let codec = if is_snappy { Compression::UNCOMPRESSED } else { chunk.compression() };
            let chunk = chunk.clone().into_builder().set_compression(codec).build()?;
            let reader = SerializedPageReader::new(Arc::new(file.clone()), &chunk, rows, None)?;
            let pages = Pages { reader, is_snappy, column: chunk.column_descr_ptr(), rows, dictionary: None };
            return Ok(Self { source: Source::Pages(Box::new(pages)), next_row: 0 });
        }
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer.arrow.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::roots(footer.arrow.parquet_schema(), [position]))
            .with_batch_size(window.len())
            .with_offset(window.start);
        Ok(Self { source: Source::Library(reader.build()?), next_row: window.start })
    }

    pub fn of_pieces(pieces: Arc<Vec<Values>>) -> Self {
        Self { source: Source::Decoded(pieces, 0), next_row: 0 }
    }

    /// All of a chunk of so many `rows`, and the memory that it takes.
    pub fn into_pieces(mut self, rows: usize) -> Result<(Vec<Values>, usize)> {
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        while self.next_row < rows {
            let (_, piece) = self.piece_with(self.next_row)?;
            bytes += match &piece {
                Values::Plain(array) => array.get_array_memory_size(),
                Values::Coded { keys, .. } => keys.get_array_memory_size(),
            };
            pieces.push(piece);
        }
        if let Source::Pages(pages) = self.source {
            bytes += pages.dictionary.map_or(0, |dictionary| dictionary.get_array_memory_size());
        }
        Ok((pieces, bytes))
    }

    /// The piece that holds `row`, after its first row. It must lie past those that were given before. A page before it
    /// is not decompressed.
    pub fn piece_with(&mut self, row: usize) -> Result<(usize, Values)> {
        loop {
            let piece = match &mut self.source {
                Source::Pages(pages) => {
                    self.next_row += pages.skip(row - self.next_row)?;
                    pages.next()?
                }
                Source::Library(reader) => {
                    let batch = reader.next().ok_or_else(damaged)??;
                    Some(Values::Plain(Arc::clone(batch.columns().first().ok_or_else(damaged)?)))
                }
                Source::Decoded(pieces, next) => {
                    *next += 1;
                    Some(pieces.get(*next - 1).ok_or_else(damaged)?.clone())
                }
            };
            let Some(piece) = piece else { continue };
            let start = self.next_row;
            self.next_row += piece.row_count();
            if row < self.next_row {
                return Ok((start, piece));
            }
        }
    }
}

impl Pages {
    /// Passes over whole pages of at most so many `rows`, and says how many rows they had.
    fn skip(&mut self, rows: usize) -> Result<usize> {
        let mut skipped = 0;
        while skipped < rows
            && let Some(more) = self.reader.peek_next_page()?.and_then(|next| next.num_levels.filter(|_| !next.is_dict))
            && more <= rows - skipped
        {
            self.reader.skip_next_page()?;
            skipped += more;
        }
        Ok(skipped)
    }

    /// `None` if the page is the dictionary.
    fn next(&mut self) -> Result<Option<Values>> {
        let mut page = self.reader.get_next_page()?.ok_or_else(damaged)?;
        if self.is_snappy {
            snappy::decompress_page(&mut page).ok_or_else(damaged)?;
        }
        match page {
            Page::DictionaryPage { buf, num_values, .. } => {
                let page = DataPage { rows: num_values as usize, nulls: None, encoding: Encoding::PLAIN, data: buf };
                self.dictionary = Some(page.plain(&self.column).ok_or_else(damaged)?);
                Ok(None)
            }
            page => self.decode(page).ok_or_else(damaged).map(Some),
        }
    }

    fn decode(&self, page: Page) -> Option<Values> {
        let page = Some(page).filter(|page| page.num_values() as usize <= self.rows)?;
        let page = DataPage::new(page, self.column.max_def_level() > 0)?;
        match page.encoding {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY if page.value_count() > 0 => {
                let dictionary = self.dictionary.clone()?;
                Some(Values::Coded { keys: page.keys(dictionary.len())?, dictionary })
            }
            encoding if encoding == Encoding::PLAIN || page.value_count() == 0 => {
                page.plain(&self.column).map(Values::Plain)
            }
            _ => None,
        }
    }
}

/// Whether [`DataPage`] can decode all of `chunk`.
fn has_simple_pages(chunk: &ColumnChunkMetaData, stored: &Arrow) -> bool {
    use Encoding::*;
    let known_type = match chunk.column_type() {
        Physical::INT32 => {
            matches!(stored, Arrow::Int8 | Arrow::Int16 | Arrow::Int32 | Arrow::Date32 | Arrow::Decimal128(..))
        }
        Physical::INT64 => matches!(stored, Arrow::Int64 | Arrow::Timestamp(..) | Arrow::Decimal128(..)),
        Physical::INT96 => matches!(stored, Arrow::Timestamp(..)),
        Physical::FLOAT => matches!(stored, Arrow::Float32),
        Physical::DOUBLE => matches!(stored, Arrow::Float64),
        Physical::FIXED_LEN_BYTE_ARRAY => matches!(stored, Arrow::Decimal128(..)),
        Physical::BYTE_ARRAY => matches!(stored, Arrow::Utf8View | Arrow::Binary),
        Physical::BOOLEAN => false,
    };
    let has_run_levels = chunk.column_descr().max_def_level() == 0 || chunk.encodings_mask().is_set(RLE);
    let encodes_values_otherwise = [DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT]
        .into_iter()
        .any(|encoding| chunk.encodings_mask().is_set(encoding));
    known_type && has_run_levels && !encodes_values_otherwise
}

fn damaged() -> Error {
    Error::internal("a column's pages are damaged")
}
