//! The values of one array, as the items of a Thrift list. A null leaves a filler that clients ignore.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Result};
use firesteel_functions::cast::text::{Style, ValueWriter};
use firesteel_functions::datetime::zone::to_local;
use firesteel_thrift::{Wire, write_bytes};

use super::short_text::{write_date, write_decimal, write_first, write_timestamp};

pub fn write_values(array: &ArrayRef, data_type: &DataType, zone: Zone, out: &mut Vec<u8>) -> Result<()> {
    if !array.data_type().equals_datatype(&data_type.to_arrow()) {
        return Err(Error::internal(format!("A {data_type} column arrived as {}.", array.data_type())));
    }
    match data_type {
        DataType::Boolean => array.as_boolean().values().iter().for_each(|value| value.write(out)),
        DataType::Byte => write_fixed::<Int8Type, _>(array, i8::to_be_bytes, out),
        DataType::Short => write_fixed::<Int16Type, _>(array, i16::to_be_bytes, out),
        DataType::Int => write_fixed::<Int32Type, _>(array, i32::to_be_bytes, out),
        DataType::Long => write_fixed::<Int64Type, _>(array, i64::to_be_bytes, out),
        DataType::Float => write_fixed::<Float32Type, _>(array, |value| widen(value).to_be_bytes(), out),
        DataType::Double => write_fixed::<Float64Type, _>(array, f64::to_be_bytes, out),
        DataType::Binary => array.as_binary::<i32>().iter().for_each(|value| write_bytes(value.unwrap_or(&[]), out)),
        DataType::Null => (0..array.len()).for_each(|_| write_bytes(&[], out)),
        text if text.is_string() => write_strings(array.as_string_view(), out),
        _ => write_as_text(array, data_type, zone, out)?,
    }
    Ok(())
}

fn write_fixed<T: ArrowPrimitiveType, const N: usize>(
    array: &ArrayRef,
    to_bytes: impl Fn(T::Native) -> [u8; N],
    out: &mut Vec<u8>,
) {
    out.extend(array.as_primitive::<T>().values().iter().flat_map(|value| to_bytes(*value)));
}

/// The double that has the float's shortest decimal form: 1.1, not 1.10000002.
fn widen(value: f32) -> f64 {
    ryu::Buffer::new().format(value).parse().unwrap_or(value.into())
}

fn write_strings(array: &StringViewArray, out: &mut Vec<u8>) {
    /// A view holds a string of up to this many bytes itself, right after its length.
    const INLINE_BYTES: u32 = 12;
    for (row, view) in array.views().iter().enumerate() {
        let length = *view as u32;
        if array.is_null(row) {
            write_bytes(&[], out);
        } else if length <= INLINE_BYTES {
            // With its length turned around, such a view is the Thrift string and some padding.
            write_first(4 + length, view >> 32 << 32 | u128::from(length.swap_bytes()), out);
        } else {
            write_bytes(array.value(row).as_bytes(), out);
        }
    }
}

fn write_as_text(array: &ArrayRef, data_type: &DataType, zone: Zone, out: &mut Vec<u8>) -> Result<()> {
    let general = ValueWriter::new(array, data_type, Style::Hive, zone)?;
    let nulls = array.nulls();
    let micros = || array.as_primitive::<TimestampMicrosecondType>().values().iter().copied();
    match *data_type {
        DataType::Decimal(_, scale) => {
            let values = array.as_primitive::<Decimal128Type>().values().iter();
            write_texts(values, nulls, |value, out| write_decimal(*value, scale, out), &general, out);
        }
        DataType::Date => {
            write_texts(array.as_primitive::<Date32Type>().values().iter().copied(), nulls, write_date, &general, out);
        }
        DataType::Timestamp => {
            write_texts(micros(), nulls, |instant, out| write_timestamp(to_local(instant, zone), out), &general, out);
        }
        DataType::TimestampNtz => write_texts(micros(), nulls, write_timestamp, &general, out),
        _ => write_texts(0..array.len(), nulls, |_, _| None, &general, out),
    }
    Ok(())
}

/// Each value goes to `quick`, and where that declines, to the writer that knows every type and value.
fn write_texts<T>(
    values: impl Iterator<Item = T>,
    nulls: Option<&NullBuffer>,
    quick: impl Fn(T, &mut Vec<u8>) -> Option<()>,
    general: &ValueWriter<'_>,
    out: &mut Vec<u8>,
) {
    let mut text = String::new();
    for (row, value) in values.enumerate() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            write_bytes(&[], out);
        } else if quick(value, out).is_none() {
            text.clear();
            general.write(row, &mut text);
            write_bytes(text.as_bytes(), out);
        }
    }
}
