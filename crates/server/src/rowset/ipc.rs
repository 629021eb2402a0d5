//! Rows as Kyuubi's driver reads them: one Arrow IPC record batch, with no schema before it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType as Arrow, TimestampMicrosecondType};
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions, write_message};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result};
use firesteel_functions::cast::text::{Style, ValueWriter};
use firesteel_functions::datetime::zone::to_local;
use firesteel_thrift::hive::TypeId;

use super::Rows;
use crate::schema::type_id;

/// Writes the batch as a Thrift binary value. There must be a row.
pub fn write_batch(rows: &Rows, types: &[DataType], zone: Zone, out: &mut Vec<u8>) -> Result<()> {
    let column = |(index, data_type): (usize, &DataType)| {
        let parts: Vec<&dyn Array> = rows.column(index).map(|array| array.as_ref()).collect();
        Ok(("", for_driver(concat(&parts)?, data_type, zone)?))
    };
    let batch = RecordBatch::try_from_iter(types.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?)?;
    let (options, mut dictionaries) = (IpcWriteOptions::default(), DictionaryTracker::new(false));
    let (_, message) =
        IpcDataGenerator::default().encode(&batch, &mut dictionaries, &options, &mut IpcWriteContext::default())?;
    let start = out.len();
    out.extend([0; 4]);
    write_message(&mut *out, message, &options)?;
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// The array in the type that the driver expects from the result's description.
fn for_driver(array: ArrayRef, data_type: &DataType, zone: Zone) -> Result<ArrayRef> {
    if data_type.is_string() {
        return Ok(cast(&array, &Arrow::Utf8)?);
    }
    if *data_type == DataType::Timestamp {
        let instants = array.as_primitive::<TimestampMicrosecondType>().iter();
        let local = instants.map(|instant| instant.map(|instant| to_local(instant, zone)));
        return Ok(Arc::new(local.collect::<TimestampMicrosecondArray>()));
    }
    if matches!(type_id(data_type), TypeId::String | TypeId::Array | TypeId::Map | TypeId::Struct) {
        let writer = ValueWriter::new(&array, data_type, Style::Hive, zone)?;
        let texts = (0..array.len()).map(|row| array.is_valid(row).then(|| writer.text(row)));
        return Ok(Arc::new(texts.collect::<StringArray>()));
    }
    Ok(array)
}
