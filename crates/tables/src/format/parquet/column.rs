//! One column of one row group, read a page at a time. A page that holds no wanted row is not decompressed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType as Arrow, Decimal128Type, Int32Type, Int64Type};
use firesteel_common::{DataType, Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::footer::Footer;
use super::page::DataPage;
use crate::format::calendar::Calendar;
use crate::format::conform::{conform, convert};
use crate::format::{InputFile, Values};

/// A column of the file, and the type that it is read as.
#[derive(Clone)]
pub struct Wanted {
    pub position: usize,
    pub data_type: DataType,
    pub calendar: Calendar,
}

pub struct ColumnReader {
    source: Source,
    stored: Arrow,
    wanted: Wanted,
    /// The rows decoded last. Plain values get their final type only once they are selected.
    piece: Values,
    /// The row of the group after those in `piece`.
    piece_end: usize,
}

enum Source {
    Pages(Box<Pages>),
    /// Nested columns, and rare types and encodings.
    Library(ParquetRecordBatchReader),
}

struct Pages {
    reader: SerializedPageReader<InputFile>,
    physical: Physical,
    optional: bool,
    /// Of the whole chunk, which no page can have more than.
    rows: usize,
    /// In the final type.
    dictionary: Option<ArrayRef>,
}

impl ColumnReader {
    /// `window` is the first that will be read.
    pub fn new(file: &InputFile, footer: &Footer, group: usize, window: Range<usize>, wanted: Wanted) -> Result<Self> {
        let stored = footer.arrow.schema().field(wanted.position).data_type().clone();
        let metadata = &footer.row_groups()[group];
        let chunk = metadata.columns().get(footer.leaves(wanted.position).start).ok_or_else(damaged)?;
        if chunk.dictionary_page_offset().unwrap_or_default().min(chunk.data_page_offset()).min(chunk.compressed_size())
            < 0
        {
            return Err(damaged());
        }
        let (source, piece_end) = if has_simple_pages(chunk, &stored, &wanted.data_type) {
            let pages = Pages {
                reader: SerializedPageReader::new(Arc::new(file.clone()), chunk, metadata.num_rows() as usize, None)?,
                physical: chunk.column_type(),
                optional: chunk.column_descr().max_def_level() > 0,
                rows: metadata.num_rows() as usize,
                dictionary: None,
            };
            (Source::Pages(Box::new(pages)), 0)
        } else {
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer.arrow.clone())
                .with_row_groups(vec![group])
                .with_projection(ProjectionMask::roots(footer.arrow.parquet_schema(), [wanted.position]))
                .with_batch_size(window.len())
                .with_offset(window.start);
            (Source::Library(reader.build()?), window.start)
        };
        Ok(Self { source, stored, wanted, piece: Values::Plain(new_null_array(&Arrow::Null, 0)), piece_end })
    }

    /// The selected rows of `window`, which lies after any that was read before.
    pub fn read(&mut self, window: Range<usize>, selection: Option<&BooleanBuffer>) -> Result<Values> {
        let selected = |rows: Range<usize>| selection.map(|all| all.slice(rows.start - window.start, rows.len()));
        let mut pieces = Vec::new();
        let mut row = window.start;
        while row < window.end {
            match selected(row..window.end).map_or(Some(0), |rest| rest.set_indices().next()) {
                Some(unselected) => row += unselected,
                None => break,
            }
            while self.piece_end <= row {
                self.next_piece(row)?;
            }
            let end = self.piece_end.min(window.end);
            let piece = self.piece.slice(self.piece.row_count() - (self.piece_end - row), end - row);
            pieces.push(match piece.select(selected(row..end).as_ref())? {
                Values::Plain(array) => Values::Plain(finish(&array, &self.stored, &self.wanted)?),
                coded => coded,
            });
            row = end;
        }
        Values::concat(&pieces)
    }

    /// Moves on by a page or a batch, without decoding it if it ends before `row`.
    fn next_piece(&mut self, row: usize) -> Result<()> {
        let pages = match &mut self.source {
            Source::Pages(pages) => pages,
            Source::Library(reader) => {
                let batch = reader.next().ok_or_else(damaged)??;
                self.piece_end += batch.num_rows();
                self.piece = Values::Plain(Arc::clone(batch.columns().first().ok_or_else(damaged)?));
                return Ok(());
            }
        };
        if row > self.piece_end
            && let Some(rows) =
                pages.reader.peek_next_page()?.and_then(|next| next.num_levels.filter(|_| !next.is_dict))
            && self.piece_end + rows <= row
        {
            self.piece_end += rows;
            return Ok(pages.reader.skip_next_page()?);
        }
        match pages.reader.get_next_page()?.ok_or_else(damaged)? {
            Page::DictionaryPage { buf, num_values, .. } => {
                let page = DataPage { rows: num_values as usize, nulls: None, encoding: Encoding::PLAIN, data: buf };
                let entries = page.plain(pages.physical).ok_or_else(damaged)?;
                pages.dictionary = Some(finish(&entries, &self.stored, &self.wanted)?);
            }
            page => {
                self.piece = pages.decode(page).ok_or_else(damaged)?;
                self.piece_end += self.piece.row_count();
            }
        }
        Ok(())
    }
}

impl Pages {
    fn decode(&self, page: Page) -> Option<Values> {
        let page = DataPage::new(Some(page).filter(|page| page.num_values() as usize <= self.rows)?, self.optional)?;
        match page.encoding {
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY if page.value_count() > 0 => {
                let dictionary = self.dictionary.clone()?;
                Some(Values::Coded { keys: page.keys(dictionary.len())?, dictionary })
            }
            encoding if encoding == Encoding::PLAIN || page.value_count() == 0 => {
                page.plain(self.physical).map(Values::Plain)
            }
            _ => None,
        }
    }
}

/// Whether [`DataPage`] can decode all of `chunk`.
fn has_simple_pages(chunk: &ColumnChunkMetaData, stored: &Arrow, wanted: &DataType) -> bool {
    use Encoding::*;
    let known_type = match (chunk.column_type(), stored) {
        (Physical::INT32, Arrow::Int8 | Arrow::Int16 | Arrow::Int32 | Arrow::Date32 | Arrow::Decimal128(..)) => true,
        (Physical::INT64, Arrow::Int64 | Arrow::Timestamp(..) | Arrow::Decimal128(..)) => true,
        (Physical::FLOAT, Arrow::Float32) | (Physical::DOUBLE, Arrow::Float64) => true,
        (Physical::BYTE_ARRAY, Arrow::Utf8View | Arrow::Binary) => wanted.is_string(),
        _ => false,
    };
    let has_run_levels = chunk.column_descr().max_def_level() == 0 || chunk.encodings_mask().is_set(RLE);
    let encodes_values_otherwise = [DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT]
        .into_iter()
        .any(|encoding| chunk.encodings_mask().is_set(encoding));
    known_type && has_run_levels && !encodes_values_otherwise
}

/// From what a source decoded, through the column's type in the file, to its type in the table.
fn finish(array: &ArrayRef, stored: &Arrow, wanted: &Wanted) -> Result<ArrayRef> {
    let typed: ArrayRef = match (array.data_type(), stored) {
        (Arrow::Int32, Arrow::Decimal128(..)) => Arc::new(
            array.as_primitive::<Int32Type>().unary::<_, Decimal128Type>(i128::from).with_data_type(stored.clone()),
        ),
        (Arrow::Int64, Arrow::Decimal128(..)) => Arc::new(
            array.as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from).with_data_type(stored.clone()),
        ),
        (Arrow::Int32 | Arrow::Int64, _) => convert(array, stored)?,
        _ => Arc::clone(array),
    };
    conform(&typed, &wanted.data_type, &wanted.calendar)
}

fn damaged() -> Error {
    Error::internal("a column's pages are damaged")
}
