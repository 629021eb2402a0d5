//! What a batch holds on to. Slices and string views share buffers, so that can be far more than its own rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, RecordBatch, RecordBatchOptions};
use arrow::array::{MutableArrayData, make_array};
use arrow::datatypes::{ByteViewType, DataType};
use datafusion::common::Result;

const VIEW_BYTES: usize = 16;

/// Copies the columns that use little of their buffers, so that keeping the batch keeps about [`size_of_batch`].
pub fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compact_column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

/// The bytes of its own rows.
pub fn size_of_batch(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| size_of_rows(column.as_ref())).sum()
}

fn compact_column(column: &ArrayRef) -> Result<ArrayRef> {
    if column.get_buffer_memory_size() <= 2 * size_of_rows(column.as_ref()) + 1024 {
        return Ok(Arc::clone(column));
    }
    match column.data_type() {
        DataType::Utf8View | DataType::BinaryView => copy_views(Arc::clone(column)),
        // Not by `take`, which gives a slice of a list as much room as the whole list had.
        _ => {
            let data = column.to_data();
            let mut copy = MutableArrayData::new(vec![&data], false, data.len());
            copy.try_extend(0, 0, data.len())?;
            copy_views(make_array(copy.freeze()))
        }
    }
}

/// A copy of an array still shares the bytes that its views point to.
fn copy_views(column: ArrayRef) -> Result<ArrayRef> {
    Ok(match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        nested if nested.is_nested() => {
            let data = column.to_data();
            let children = data.child_data().iter().map(|child| Ok(copy_views(make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => column,
    })
}

fn size_of_rows(column: &dyn Array) -> usize {
    fn views<T: ByteViewType>(views: &GenericByteViewArray<T>) -> usize {
        // Many views can point to one value.
        let bytes = views.data_buffers().iter().map(|buffer| buffer.len()).sum();
        VIEW_BYTES * views.len() + if bytes > 0 { views.total_buffer_bytes_used().min(bytes) } else { 0 }
    }
    let elements = |offsets: &[i32], values: &dyn Array| {
        let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        size_of_val(offsets) + size_of_rows(&values.slice(first, end - first))
    };
    match column.data_type() {
        DataType::Utf8View => views(column.as_string_view()),
        DataType::BinaryView => views(column.as_binary_view()),
        DataType::List(_) => elements(column.as_list().value_offsets(), column.as_list::<i32>().values()),
        DataType::Map(..) => elements(column.as_map().value_offsets(), column.as_map().entries()),
        DataType::Struct(_) => column.as_struct().columns().iter().map(|field| size_of_rows(field.as_ref())).sum(),
        other => match other.primitive_width() {
            Some(width) => width * column.len(),
            None => column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size()),
        },
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ListBuilder, StringViewBuilder};

    use super::*;

    #[test]
    fn a_slice_of_lists_of_strings_lets_go_of_the_other_rows() {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        (0..10_000).for_each(|row| lists.append_value([Some(format!("{row:100}")), None]));
        let slice = RecordBatch::try_from_iter([("a", Arc::new(lists.finish()) as ArrayRef)]).unwrap().slice(70, 10);
        let compacted = compact(&slice).unwrap();
        assert_eq!(compacted, slice);
        assert_eq!(size_of_batch(&slice), 11 * 4 + 20 * VIEW_BYTES + 10 * 100);
        assert!(compacted.get_array_memory_size() < 3000);
    }
}
