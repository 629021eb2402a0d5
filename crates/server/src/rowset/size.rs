//! About how many bytes rows take on the wire, so that a page can be bounded before it is written.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;

const LENGTH_PREFIX: usize = 4;

pub fn encoded_size(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|array| array_size(array)).sum()
}

fn array_size(array: &dyn Array) -> usize {
    let in_range = |offsets: &[i32]| {
        let (first, last) = (offsets.first().map_or(0, |at| *at as usize), offsets.last().map_or(0, |at| *at as usize));
        (first, last - first)
    };
    let content = match array.data_type() {
        // The low half of a view's first word is its length.
        DataType::Utf8View => array.as_string_view().views().iter().map(|view| *view as u32 as usize).sum(),
        DataType::Binary => in_range(array.as_binary::<i32>().value_offsets()).1,
        DataType::List(_) => {
            let (first, count) = in_range(array.as_list::<i32>().value_offsets());
            array_size(&array.as_list::<i32>().values().slice(first, count))
        }
        DataType::Map(..) => {
            let (first, count) = in_range(array.as_map().value_offsets());
            array_size(&array.as_map().entries().slice(first, count))
        }
        DataType::Struct(fields) => {
            let names: usize = fields.iter().map(|field| field.name().len()).sum();
            names * array.len() + array.as_struct().columns().iter().map(|child| array_size(child)).sum::<usize>()
        }
        DataType::Decimal128(precision, _) => array.len() * (usize::from(*precision) + 2),
        DataType::Date32 => array.len() * "2024-01-02".len(),
        temporal if temporal.is_temporal() => array.len() * "2024-01-02 03:04:05.123456".len(),
        other => array.len() * other.primitive_width().unwrap_or(1),
    };
    content + array.len() * LENGTH_PREFIX
}
