//! The selected rows of one column of one row group, in the type of the table's column.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt32Array, new_null_array};
use arrow::datatypes::{DataType as Arrow, Decimal128Type, Int32Type, Int64Type};
use firesteel_common::{DataType, Result};

use super::chunk::Chunk;
use crate::format::calendar::Calendar;
use crate::format::conform::{conform, convert};
use crate::format::{Selection, Values};

/// A dictionary of decimals gets their final, wider type if its entries are used this many times on average. If not,
/// only the values that are looked up do.
const USES_TO_WIDEN: usize = 8;

/// A column of the file, and the type that it is read as.
#[derive(Clone)]
pub struct Wanted {
    pub position: usize,
    pub stored: Arrow,
    pub data_type: DataType,
    pub calendar: Calendar,
}

pub struct ColumnReader {
    chunk: Chunk,
    wanted: Wanted,
    group_rows: usize,
    /// The rows decoded last. They get their final type only once they are selected.
    piece: Values,
    piece_start: usize,
    /// The chunk's dictionary as it was decoded, and in the final type.
    dictionary: Option<(ArrayRef, ArrayRef)>,
}

impl ColumnReader {
    pub fn new(chunk: Chunk, wanted: Wanted, group_rows: usize) -> Self {
        let piece = Values::Plain(new_null_array(&Arrow::Null, 0));
        Self { chunk, wanted, group_rows, piece, piece_start: 0, dictionary: None }
    }

    /// The selected rows of `window`, which lies after any that was read before.
    pub fn read(&mut self, window: Range<usize>, selection: Option<&Selection>) -> Result<Values> {
        let mut pieces = Vec::new();
        let Some(selection) = selection else {
            let mut row = window.start;
            while row < window.end {
                let end = self.move_to(row)?.min(window.end);
                pieces.push(self.piece.slice(row - self.piece_start, end - row));
                row = end;
            }
            return self.finish(Values::concat(&pieces)?);
        };
        let mut rest = &selection.rows().values()[..];
        while let Some(&first) = rest.first() {
            let end = self.move_to(window.start + first as usize)?;
            let rows;
            (rows, rest) = rest.split_at(rest.partition_point(|&row| window.start + (row as usize) < end));
            let shift = window.start.wrapping_sub(self.piece_start) as u32;
            let rows = UInt32Array::from_iter_values(rows.iter().map(|row| row.wrapping_add(shift)));
            pieces.push(self.piece.take(&rows)?);
        }
        self.finish(Values::concat(&pieces)?)
    }

    /// Makes the piece the one that holds `row`, and says where it ends.
    fn move_to(&mut self, row: usize) -> Result<usize> {
        if self.piece_start + self.piece.row_count() <= row {
            (self.piece_start, self.piece) = self.chunk.piece_with(row)?;
        }
        Ok(self.piece_start + self.piece.row_count())
    }

    fn finish(&mut self, values: Values) -> Result<Values> {
        let is_decimal = matches!(self.wanted.stored, Arrow::Decimal128(..));
        match values {
            Values::Coded { dictionary, keys }
                if !is_decimal || dictionary.len() * USES_TO_WIDEN <= self.group_rows =>
            {
                let finished = match &self.dictionary {
                    Some((known, finished)) if Arc::ptr_eq(known, &dictionary) => Arc::clone(finished),
                    _ => Arc::clone(&self.dictionary.insert((dictionary.clone(), self.wanted.finish(&dictionary)?)).1),
                };
                Ok(Values::Coded { dictionary: finished, keys })
            }
            other => Ok(Values::Plain(self.wanted.finish(&other.to_array()?)?)),
        }
    }
}

impl Wanted {
    /// Whether the column is byte arrays that need not be text.
    pub fn is_bytes(&self) -> bool {
        self.data_type == DataType::Binary
    }

    /// From what a chunk decoded, through the column's type in the file, to its type in the table.
    fn finish(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let decimals = match (array.data_type(), &self.stored) {
            (Arrow::Int32, Arrow::Decimal128(..)) => array.as_primitive::<Int32Type>().unary(i128::from),
            (Arrow::Int64, Arrow::Decimal128(..)) => array.as_primitive::<Int64Type>().unary(i128::from),
            (Arrow::Decimal128(..), _) => array.as_primitive::<Decimal128Type>().clone(),
            (Arrow::Int32 | Arrow::Int64, stored) => return self.conform(&convert(array, stored)?),
            _ => return self.conform(array),
        };
        self.conform(&(Arc::new(decimals.with_data_type(self.stored.clone())) as ArrayRef))
    }

    fn conform(&self, array: &ArrayRef) -> Result<ArrayRef> {
        conform(array, &self.data_type, &self.calendar)
    }
}
