//! The rows of a byte range of a Parquet file.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use firesteel_common::{Error, Result};
use itertools::Itertools;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::column::{ColumnReader, Wanted};
use super::footer::Footer;
use crate::format::calendar::Calendar;
use crate::format::footers::CachedFooter;
use crate::format::{InputFile, ReadRequest, Rows, Values};

/// Several readers share a row group larger than this, although each then decodes its dictionaries.
const SHARED_GROUP_BYTES: u64 = 32 << 20;

/// Wide rows make a window shorter, so that it holds no more than about this.
const WINDOW_BYTES: i64 = 16 << 20;

pub struct RowGroups {
    file: InputFile,
    footer: Arc<Footer>,
    /// `None` for a column that the file lacks.
    wanted: Vec<Option<Wanted>>,
    /// The row groups to come, and the rows to read of each.
    ahead: std::vec::IntoIter<(usize, Range<usize>)>,
    group: usize,
    window: Range<usize>,
    /// Where reading stops in this row group.
    end: usize,
    max_window_rows: usize,
    /// Each is made when a row of its column is first needed.
    readers: Vec<Option<ColumnReader>>,
}

impl RowGroups {
    pub fn new(file: InputFile, request: &ReadRequest, calendar: Calendar) -> Result<Self> {
        let footer = Footer::of(&file)?;
        let calendar = footer.calendar(calendar);
        let wanted = request.columns.iter().map(|&column| {
            let field = &request.fields[column];
            let position = footer.find(&file, field)?;
            Ok::<_, Error>(position.map(|position| Wanted { position, data_type: field.data_type.clone(), calendar }))
        });
        let wanted = wanted.try_collect()?;
        let mut ahead = rows_in(footer.row_groups(), &request.range, file.size());
        ahead.retain(|(group, rows)| {
            !rows.is_empty() && request.blocks.is_none_or(|keep| keep.get(*group) != Some(&false))
        });
        Ok(Self {
            file,
            footer,
            wanted,
            ahead: ahead.into_iter(),
            group: 0,
            window: 0..0,
            end: 0,
            max_window_rows: 0,
            readers: Vec::new(),
        })
    }

    fn rows_that_fit(&self) -> usize {
        let group = &self.footer.row_groups()[self.group];
        let chunks =
            self.wanted.iter().flatten().flat_map(|wanted| &group.columns()[self.footer.leaves(wanted.position)]);
        let decoded = |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(chunk.num_values().saturating_mul(8));
        let row_bytes = chunks.map(decoded).fold(0, i64::saturating_add) / group.num_rows().max(1);
        (WINDOW_BYTES / row_bytes.max(1)).max(1) as usize
    }
}

/// Each row group, and those of its rows that belong to `range`.
///
/// The groups are laid end to end by their sizes, so the answer does not depend on offsets, which some writers get wrong.
fn rows_in(groups: &[RowGroupMetaData], range: &Range<u64>, file_size: u64) -> Vec<(usize, Range<usize>)> {
    let mut start = 0_u64;
    let rows_of = |group: &RowGroupMetaData| {
        let (rows, bytes) = (group.num_rows().max(0).cast_unsigned(), group.compressed_size().max(1).cast_unsigned());
        let rows_before = |offset: u64| match offset.saturating_sub(start).min(bytes) {
            _ if offset >= file_size => rows,
            within if bytes > SHARED_GROUP_BYTES => (u128::from(rows) * u128::from(within) / u128::from(bytes)) as u64,
            within if within > bytes / 2 => rows,
            _ => 0,
        };
        let rows = rows_before(range.start) as usize..rows_before(range.end) as usize;
        start = start.saturating_add(bytes);
        rows
    };
    groups.iter().map(rows_of).enumerate().collect()
}

impl Rows for RowGroups {
    fn advance(&mut self, rows: usize) -> Result<Option<usize>> {
        let mut start = self.window.end;
        if start == self.end {
            let Some((group, range)) = self.ahead.next() else { return Ok(None) };
            (self.group, start, self.end) = (group, range.start, range.end);
            self.max_window_rows = self.rows_that_fit();
            self.readers = self.wanted.iter().map(|_| None).collect();
        }
        self.window = start..self.end.min(start + rows.min(self.max_window_rows));
        Ok(Some(self.window.len()))
    }

    fn has(&self, column: usize) -> bool {
        self.wanted[column].is_some()
    }

    fn column(&mut self, column: usize, selection: Option<&BooleanBuffer>) -> Result<Values> {
        let reader = match (&mut self.readers[column], &self.wanted[column]) {
            (Some(reader), _) => reader,
            (slot, Some(wanted)) => slot.insert(ColumnReader::new(
                &self.file,
                &self.footer,
                self.group,
                self.window.clone(),
                wanted.clone(),
            )?),
            (_, None) => return Err(Error::internal("a column that the file lacks was read")),
        };
        reader.read(self.window.clone(), selection)
    }
}
