//! The rows of a byte range of a Parquet file.

use std::ops::Range;
use std::sync::Arc;

use firesteel_common::{Error, Result};
use itertools::Itertools;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::chunk::Chunk;
use super::column::{ColumnReader, Wanted};
use super::footer::Footer;
use crate::cache::ChunkKey;
use crate::format::calendar::Calendar;
use crate::format::footers::CachedFooter;
use crate::format::{InputFile, ReadRequest, Rows, Scan, Selection, Values};

/// A row group is cut into parts of about this size, so that each thread gets two, although each part decodes the
/// dictionaries again.
const PART_BYTES: Range<u64> = 2 << 20..32 << 20;

/// Wide rows make a window shorter, so that it holds no more than about this.
const WINDOW_BYTES: u64 = 4 << 20;
/// But not so short that each of very many columns costs more to visit than to decode.
const MIN_WINDOW_COLUMN_BYTES: u64 = 8 << 10;

/// A scan that only passes over its rows has them kept if its files are at most this large, as a dimension's are.
const PASSING_SCAN_BYTES: u64 = 16 << 20;
/// A chunk is decoded at once to be kept, so a larger one never is.
const MAX_KEPT_CHUNK_BYTES: u64 = 64 << 20;
/// The rows in each piece of a nested column that is kept.
const KEPT_PIECE_ROWS: usize = 8192;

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
    scan: Scan,
    /// Whether the scan's columns are few enough to be worth keeping.
    may_keep: bool,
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
            Ok::<_, Error>(position.map(|position| {
                let stored = footer.stored_type(position).clone();
                Wanted { position, stored, data_type: field.data_type.clone(), calendar }
            }))
        });
        let wanted = wanted.try_collect()?;
        let part_bytes = (request.scan.bytes / (2 * request.scan.threads)).clamp(PART_BYTES.start, PART_BYTES.end);
        let mut ahead = rows_in(footer.row_groups(), &request.range, file.size(), part_bytes);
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
            scan: request.scan,
            may_keep: false,
            readers: Vec::new(),
        })
    }

    fn start_group(&mut self) {
        let group = &self.footer.row_groups()[self.group];
        let bytes = self.wanted.iter().flatten().map(|wanted| self.decoded_bytes(wanted)).fold(0, u64::saturating_add);
        let row_bytes = (bytes / group.num_rows().max(1).cast_unsigned()).max(1);
        let window_bytes = WINDOW_BYTES.max(MIN_WINDOW_COLUMN_BYTES * self.wanted.len() as u64);
        self.max_window_rows = (window_bytes / row_bytes).max(1) as usize;
        let scan_bytes = self.scan.bytes as f64 * bytes as f64 / group.compressed_size().max(1) as f64;
        self.may_keep = scan_bytes * 2.0 < self.file.caches().column_capacity() as f64
            && (!self.scan.is_passing || self.scan.bytes <= PASSING_SCAN_BYTES);
        self.readers = self.wanted.iter().map(|_| None).collect();
    }

    /// About how large the column is in this row group, with dictionary keys unpacked but not looked up.
    fn decoded_bytes(&self, wanted: &Wanted) -> u64 {
        let chunks = &self.footer.row_groups()[self.group].columns()[self.footer.leaves(wanted.position)];
        let decoded = |chunk: &ColumnChunkMetaData| chunk.uncompressed_size().max(chunk.num_values().saturating_mul(6));
        chunks.iter().map(|chunk| decoded(chunk).max(0).cast_unsigned()).fold(0, u64::saturating_add)
    }

    /// From the cache if it is there. It is put there the second time that a scan which may keep it needs it.
    fn chunk(&self, wanted: &Wanted) -> Result<Chunk> {
        let Self { file, footer, group, .. } = self;
        let open = |window| Chunk::open(file, footer, *group, wanted.position, wanted.is_bytes(), window);
        if wanted.is_bytes() || file.caches().column_capacity() == 0 {
            return open(self.window.clone());
        }
        let key = ChunkKey { footer: footer.number, block: *group, column: wanted.position };
        if let Some(pieces) = file.caches().chunk(key) {
            return Ok(Chunk::of_pieces(pieces));
        }
        let is_hot = self.may_keep && footer.is_read_again(wanted.position, self.scan.number);
        if !is_hot || self.decoded_bytes(wanted) > MAX_KEPT_CHUNK_BYTES {
            return open(self.window.clone());
        }
        let (pieces, bytes) = open(0..KEPT_PIECE_ROWS)?.into_pieces(self.group_rows())?;
        let pieces = Arc::new(pieces);
        file.caches().keep_chunk(key, pieces.clone(), bytes);
        Ok(Chunk::of_pieces(pieces))
    }

    fn group_rows(&self) -> usize {
        self.footer.row_groups()[self.group].num_rows().max(0) as usize
    }
}

/// Each row group, and those of its rows that belong to `range`.
///
/// The groups are laid end to end by their sizes, so the answer does not depend on offsets, which some writers get wrong.
fn rows_in(
    groups: &[RowGroupMetaData],
    range: &Range<u64>,
    file_size: u64,
    part_bytes: u64,
) -> Vec<(usize, Range<usize>)> {
    let mut start = 0_u64;
    let rows_of = |group: &RowGroupMetaData| {
        let (rows, bytes) = (group.num_rows().max(0).cast_unsigned(), group.compressed_size().max(1).cast_unsigned());
        let parts = u128::from((bytes / part_bytes).max(1));
        let rows_before = |offset: u64| {
            let within = if offset >= file_size { bytes } else { offset.saturating_sub(start).min(bytes) };
            let parts_before = (u128::from(within) * parts + u128::from(bytes / 2)) / u128::from(bytes);
            u128::from(rows) * parts_before / parts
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
            self.start_group();
        }
        self.window = start..self.end.min(start + rows.min(self.max_window_rows));
        Ok(Some(self.window.len()))
    }

    fn has(&self, column: usize) -> bool {
        self.wanted[column].is_some()
    }

    fn column(&mut self, column: usize, selection: Option<&Selection>) -> Result<Values> {
        let reader = match (&mut self.readers[column], &self.wanted[column]) {
            (Some(reader), _) => reader,
            (None, Some(wanted)) => {
                let reader = ColumnReader::new(self.chunk(wanted)?, wanted.clone(), self.group_rows());
                self.readers[column].insert(reader)
            }
            (None, None) => return Err(Error::internal("a column that the file lacks was read")),
        };
        reader.read(self.window.clone(), selection)
    }
}
