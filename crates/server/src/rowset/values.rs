//! The values of one array, as the items of a Thrift list. A null leaves a filler that clients ignore.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result};
use firesteel_functions::cast::text::{Style, ValueWriter, write_float};
use firesteel_functions::datetime::zone::to_local;
use firesteel_thrift::{Wire, write_bytes};

use super::short_text::{SLOT_BYTES, Slot, finish, put, write_date, write_decimal, write_timestamp};

pub fn write_values(array: &ArrayRef, data_type: &DataType, zone: Zone, out: &mut Vec<u8>) -> Result<()> {
    match data_type {
        DataType::Boolean => array.as_boolean().values().iter().for_each(|value| value.write(out)),
        DataType::Byte => write_fixed::<Int8Type, _>(array, i8::to_be_bytes, out),
        DataType::Short => write_fixed::<Int16Type, _>(array, i16::to_be_bytes, out),
        DataType::Int => write_fixed::<Int32Type, _>(array, i32::to_be_bytes, out),
        DataType::Long => write_fixed::<Int64Type, _>(array, i64::to_be_bytes, out),
        DataType::Float => write_floats(array, out),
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

/// Each float goes as the double that has its digits: 1.1, not 1.10000002.
fn write_floats(array: &ArrayRef, out: &mut Vec<u8>) {
    let mut text = String::new();
    for &value in array.as_primitive::<Float32Type>().values() {
        text.clear();
        write_float(value, &mut text);
        text.parse().unwrap_or(f64::from(value)).write(out);
    }
}

fn write_strings(array: &StringViewArray, out: &mut Vec<u8>) {
    /// A view holds a string of up to this many bytes itself, right after its length.
    const INLINE_BYTES: u32 = 12;
    let inline = |view: &u128, slot: &mut Slot| {
        let length = *view as u32;
        put(slot, 0, view.to_le_bytes());
        (length <= INLINE_BYTES).then(|| finish(slot, 4 + length as usize))
    };
    let long = |row: usize, out: &mut Vec<u8>| write_bytes(array.value(row).as_bytes(), out);
    write_texts(array.views().iter(), array.nulls(), inline, long, out);
}

fn write_as_text(array: &ArrayRef, data_type: &DataType, zone: Zone, out: &mut Vec<u8>) -> Result<()> {
    let (writer, mut text) = (ValueWriter::new(array, data_type, Style::Hive, zone)?, String::new());
    let general = |row: usize, out: &mut Vec<u8>| {
        text.clear();
        writer.write(row, &mut text);
        write_bytes(text.as_bytes(), out);
    };
    let nulls = array.nulls();
    let micros = || array.as_primitive::<TimestampMicrosecondType>().values().iter().copied();
    match *data_type {
        DataType::Decimal(_, scale) => {
            let values = array.as_primitive::<Decimal128Type>().values().iter();
            write_texts(values, nulls, |value, slot| write_decimal(*value, scale, slot), general, out);
        }
        DataType::Date => {
            write_texts(array.as_primitive::<Date32Type>().values().iter().copied(), nulls, write_date, general, out);
        }
        DataType::Timestamp => {
            write_texts(micros(), nulls, |instant, slot| write_timestamp(to_local(instant, zone), slot), general, out);
        }
        DataType::TimestampNtz => write_texts(micros(), nulls, write_timestamp, general, out),
        _ => write_texts(0..array.len(), nulls, |_, _| None, general, out),
    }
    Ok(())
}

/// Each value goes to `quick`, and where that declines, its row goes to `general`.
fn write_texts<T>(
    values: impl Iterator<Item = T>,
    nulls: Option<&NullBuffer>,
    quick: impl Fn(T, &mut Slot) -> Option<usize>,
    mut general: impl FnMut(usize, &mut Vec<u8>),
    out: &mut Vec<u8>,
) {
    // Short values gather on the stack, where a write needs no check of capacity and finds its memory in the cache.
    const GATHERED_BYTES: usize = 2048;
    let (mut gathered, mut end) = ([0_u8; GATHERED_BYTES + SLOT_BYTES], 0_usize);
    for (row, value) in values.enumerate() {
        if end > GATHERED_BYTES {
            out.extend_from_slice(&gathered[..std::mem::take(&mut end)]);
        }
        let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
        let slot = gathered[end..].first_chunk_mut();
        match slot.and_then(|slot: &mut Slot| if is_null { Some(finish(slot, 4)) } else { quick(value, slot) }) {
            Some(length) => end += length,
            None => {
                if end > 0 {
                    out.extend_from_slice(&gathered[..std::mem::take(&mut end)]);
                }
                general(row, out);
            }
        }
    }
    out.extend_from_slice(&gathered[..end]);
}
