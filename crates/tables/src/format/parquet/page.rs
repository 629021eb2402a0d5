//! Decodes the pages of a column that is not nested, in the two encodings that nearly all files use.
//!
//! Unlike the library's reader, this keeps dictionary keys as keys, so a filter can test the dictionary alone and only
//! the rows that pass are ever looked up. Functions here give `None` for a damaged page.

use firesteel_functions::cast::stray_bytes;
use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray, StringViewArray, UInt32Array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
};
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

use super::stored::JULIAN_DAY_OF_EPOCH;
use super::{hybrid, vector};
use crate::format::calendar::MICROS_PER_DAY;

/// A string of at most this length lies within its view.
const INLINE_BYTES: usize = 12;

/// A data page, with its definition levels decoded.
pub struct DataPage {
    pub rows: usize,
    pub nulls: Option<NullBuffer>,
    pub encoding: Encoding,
    /// The values that are not NULL.
    pub data: Bytes,
}

impl DataPage {
    pub fn new(page: Page, optional: bool) -> Option<Self> {
        let (rows, encoding) = (page.num_values() as usize, page.encoding());
        let levels = match &page {
            Page::DataPage { .. } if !optional => 0..0,
            Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
                4..4 + u32::from_le_bytes(*buf.first_chunk()?) as usize
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                *rep_levels_byte_len as usize..*rep_levels_byte_len as usize + *def_levels_byte_len as usize
            }
            _ => return None,
        };
        let level_bytes = page.buffer().get(levels.clone())?;
        let nulls = if optional { Some(NullBuffer::new(hybrid::bits(level_bytes, rows)?)) } else { None };
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        Some(Self { rows, nulls, encoding, data: page.buffer().slice(levels.end..) })
    }

    pub fn value_count(&self) -> usize {
        self.rows - self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// The page's keys, all of which are checked to be less than `entries`.
    pub fn keys(self, entries: usize) -> Option<UInt32Array> {
        let (&width, runs) = self.data.split_first()?;
        let keys = hybrid::integers(runs, width.into(), self.value_count())?;
        if vector::greatest(&keys) as usize >= entries {
            return None;
        }
        let keys = match &self.nulls {
            Some(nulls) => vector::spread(keys, nulls.inner()),
            None => keys,
        };
        Some(UInt32Array::new(keys.into(), self.nulls))
    }

    /// The values of a page in the PLAIN encoding. Byte arrays are read as strings, those of a fixed length as
    /// decimals, and INT96 as microseconds.
    pub fn plain(self, column: &ColumnDescriptor) -> Option<ArrayRef> {
        match column.physical_type() {
            Physical::INT32 => self.fixed::<Int32Type>(),
            Physical::INT64 => self.fixed::<Int64Type>(),
            Physical::FLOAT => self.fixed::<Float32Type>(),
            Physical::DOUBLE => self.fixed::<Float64Type>(),
            Physical::BYTE_ARRAY => self.strings(),
            Physical::INT96 => self.converted::<Int64Type>(12, micros_of_int96),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                let width = usize::try_from(column.type_length()).ok().filter(|width| (1..=16).contains(width))?;
                self.converted::<Decimal128Type>(width, big_endian)
            }
            Physical::BOOLEAN => None,
        }
    }

    fn converted<T: ArrowPrimitiveType>(self, width: usize, convert: impl Fn(&[u8]) -> T::Native) -> Option<ArrayRef> {
        let values = self.data.get(..self.value_count() * width)?.chunks_exact(width).map(convert).collect();
        Some(Arc::new(PrimitiveArray::<T>::new(spread(values, self.nulls.as_ref()), self.nulls)))
    }

    fn fixed<T: ArrowPrimitiveType>(self) -> Option<ArrayRef> {
        let bytes = self.data.get(..self.value_count() * size_of::<T::Native>())?;
        let values = match bytes.as_ptr().cast::<T::Native>().is_aligned() && !bytes.is_empty() {
            true => Buffer::from(self.data.slice_ref(bytes)),
            false => Buffer::from(bytes),
        };
        Some(Arc::new(PrimitiveArray::<T>::new(spread(values.into(), self.nulls.as_ref()), self.nulls)))
    }

    fn strings(self) -> Option<ArrayRef> {
        let count = self.value_count();
        // Each value has a length of four bytes, so a damaged count cannot ask for more memory than the page has.
        self.data.get(..count * 4)?;
        u32::try_from(self.data.len()).ok()?;
        let page_is_ascii = self.data.is_ascii();
        let mut views = Vec::with_capacity(count);
        let (mut rest, mut longest) = (&self.data[..], 0);
        for _ in 0..count {
            let (start, text) = (self.data.len() - rest.len(), next_value(&mut rest)?);
            if !page_is_ascii && !text.is_ascii() && simdutf8::basic::from_utf8(text).is_err() {
                return self.strings_with_stray_bytes();
            }
            longest = longest.max(text.len());
            views.push(view(&self.data, start, text.len()));
        }
        let views = spread(views.into(), self.nulls.as_ref());
        // Kernels take a quicker way with an array that has no buffer.
        let buffers = if longest > INLINE_BYTES { vec![Buffer::from(self.data)] } else { Vec::new() };
        // SAFETY: `view` made each view from a slice of the one buffer at its own offset, each slice is valid
        // UTF-8, and `spread` gives one view for each of `nulls`, with empty views between. The checked constructor
        // would validate every string a second time.
        #[expect(unsafe_code)]
        let array = unsafe { StringViewArray::new_unchecked(views, buffers, self.nulls) };
        Some(Arc::new(array))
    }

    /// Spark lets a string hold any bytes.
    fn strings_with_stray_bytes(&self) -> Option<ArrayRef> {
        let mut rest = &self.data[..];
        let strings = (0..self.rows).map(|row| match self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            true => Some(None),
            false => next_value(&mut rest).map(|text| Some(stray_bytes::to_text(text))),
        });
        Some(Arc::new(strings.collect::<Option<StringViewArray>>()?))
    }
}

/// The view of the string whose `length` is written at `start`. A view opens as a value in a page does.
fn view(page: &[u8], start: usize, length: usize) -> u128 {
    let opening = match page[start..].first_chunk() {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => page[start..].iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)),
    };
    match length {
        ..=INLINE_BYTES => opening & u128::MAX >> (8 * (INLINE_BYTES - length)),
        _ => u128::from(opening as u64) | (start as u128 + 4) << 96,
    }
}

fn big_endian(bytes: &[u8]) -> i128 {
    let sign = i128::from(bytes[0].cast_signed() >> 7);
    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))
}

fn micros_of_int96(bytes: &[u8]) -> i64 {
    let nanos = bytes.first_chunk().map_or(0, |nanos| i64::from_le_bytes(*nanos));
    let day = bytes.last_chunk().map_or(0, |day| i32::from_le_bytes(*day));
    (i64::from(day) - JULIAN_DAY_OF_EPOCH).wrapping_mul(MICROS_PER_DAY).wrapping_add(nanos / 1000)
}

fn next_value<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, after) = rest.split_first_chunk()?;
    let (value, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *rest = after;
    Some(value)
}

/// Moves each of `dense` to its row, leaving zeros in the rows that are NULL.
fn spread<T: ArrowNativeType>(dense: ScalarBuffer<T>, nulls: Option<&NullBuffer>) -> ScalarBuffer<T> {
    let Some(nulls) = nulls else { return dense };
    let mut values = vec![T::default(); nulls.len()];
    let mut used = 0;
    for (start, end) in nulls.valid_slices() {
        values[start..end].copy_from_slice(&dense[used..used + end - start]);
        used += end - start;
    }
    values.into()
}
