//! Decodes the pages of a column that is not nested, in the two encodings that nearly all files use.
//!
//! Unlike the library's reader, this keeps dictionary keys as keys, so a filter can test the dictionary alone and only
//! the rows that pass are ever looked up. Functions here give `None` for a damaged page.

use std::sync::Arc;

use arrow::array::{ArrayRef, PrimitiveArray, StringViewArray, UInt32Array, make_view};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, ArrowPrimitiveType, Float32Type, Float64Type, Int32Type, Int64Type};
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;

use super::hybrid;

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
        let limit = u32::try_from(entries).ok()?;
        let in_range = keys.iter().fold(true, |so_far, &key| so_far & (key < limit));
        in_range.then(|| UInt32Array::new(spread(keys.into(), self.nulls.as_ref()), self.nulls))
    }

    /// The values of a page in the PLAIN encoding. Byte arrays are read as strings.
    pub fn plain(self, physical: Physical) -> Option<ArrayRef> {
        match physical {
            Physical::INT32 => self.fixed::<Int32Type>(),
            Physical::INT64 => self.fixed::<Int64Type>(),
            Physical::FLOAT => self.fixed::<Float32Type>(),
            Physical::DOUBLE => self.fixed::<Float64Type>(),
            Physical::BYTE_ARRAY => self.strings(),
            _ => None,
        }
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
        let page_is_ascii = self.data.is_ascii();
        let mut views = Vec::with_capacity(count);
        let mut rest = &self.data[..];
        for _ in 0..count {
            let text = next_value(&mut rest)?;
            if !page_is_ascii && simdutf8::basic::from_utf8(text).is_err() {
                return self.repaired_strings();
            }
            views.push(make_view(text, 0, u32::try_from(self.data.len() - rest.len() - text.len()).ok()?));
        }
        let views = spread(views.into(), self.nulls.as_ref());
        // SAFETY: `make_view` made each view from a slice of the one buffer at its own offset, each slice is valid
        // UTF-8, and `spread` gives one view for each of `nulls`, with empty views between. The checked constructor
        // would validate every string a second time.
        #[expect(unsafe_code)]
        let array = unsafe { StringViewArray::new_unchecked(views, vec![Buffer::from(self.data)], self.nulls) };
        Some(Arc::new(array))
    }

    /// Spark lets a string hold any bytes, and shows those that are not UTF-8 as U+FFFD.
    fn repaired_strings(&self) -> Option<ArrayRef> {
        let mut rest = &self.data[..];
        let strings = (0..self.rows).map(|row| match self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            true => Some(None),
            false => next_value(&mut rest).map(|text| Some(String::from_utf8_lossy(text))),
        });
        Some(Arc::new(strings.collect::<Option<StringViewArray>>()?))
    }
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
