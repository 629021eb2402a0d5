//! Batches that own their memory. A slice, or a string view, may keep a far larger buffer alive.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, StringViewArray, UInt32Array, make_array};
use arrow::compute::take;
use arrow::datatypes::DataType as Arrow;
use firesteel_common::{Error, Result};

/// A batch that can wait, and how much memory it takes.
pub struct Piece {
    pub batch: RecordBatch,
    pub bytes: usize,
}

impl Piece {
    pub fn new(batch: &RecordBatch) -> Result<Self> {
        let columns: Vec<_> = batch.columns().iter().map(compact).collect::<Result<_>>()?;
        let bytes = columns.iter().map(size).sum();
        Ok(Self { batch: RecordBatch::try_new(batch.schema(), columns)?, bytes })
    }
}

fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    let is_wasteful =
        || array.to_data().get_slice_memory_size().map(|used| array.get_buffer_memory_size() > 2 * used + 512);
    match array.data_type() {
        Arrow::Utf8View => {
            let strings = array.as_string_view();
            let used = strings.total_buffer_bytes_used() + size_of::<u128>() * strings.len();
            Ok(if strings.get_buffer_memory_size() > used + used / 4 { Arc::new(strings.gc()) } else { array.clone() })
        }
        data_type if data_type.is_nested() || is_wasteful()? => {
            let copy = take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?;
            Ok(make_array(without_unused_strings(copy.to_data())?))
        }
        _ => Ok(Arc::clone(array)),
    }
}

fn without_unused_strings(data: ArrayData) -> Result<ArrayData> {
    if *data.data_type() == Arrow::Utf8View {
        return Ok(StringViewArray::from(data).gc().into_data());
    }
    if data.child_data().is_empty() {
        return Ok(data);
    }
    let children = data.child_data().iter().cloned().map(without_unused_strings).collect::<Result<_>>()?;
    data.into_builder().child_data(children).build().map_err(Error::from)
}

/// Strings that share a dictionary count in full, since that is how much there is to encode.
fn size(array: &ArrayRef) -> usize {
    let text = array.as_string_view_opt().map_or(0, StringViewArray::total_buffer_bytes_used);
    array.get_array_memory_size().max(text)
}
