//! Arrow batches straight to the bytes of a FetchResults reply, with no Thrift objects in between.

mod ipc;
mod short_text;
mod size;
mod values;

use arrow::array::{ArrayRef, BooleanBufferBuilder, RecordBatch};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Field, Result};
use firesteel_thrift::hive::{Status, protocol};
use firesteel_thrift::{
    Field as _, Kind, Message, Reader, write_bytes, write_field_header, write_list_header, write_stop,
};
pub use size::encoded_size;
use values::write_values;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Rows,
    Columns,
    /// One binary value, which holds an Arrow batch.
    Arrow,
}

impl Shape {
    /// Hive's own shape for a version of the protocol.
    pub fn of(client_protocol: i32) -> Self {
        if client_protocol >= protocol::V6 { Self::Columns } else { Self::Rows }
    }
}

/// How one result is written for one client.
pub struct Layout {
    types: Vec<DataType>,
    zone: Zone,
    shape: Shape,
}

/// The rows of one reply.
pub struct Rows {
    /// The position of the first in the result.
    pub start: u64,
    pub batches: Vec<RecordBatch>,
    /// By [`encoded_size`].
    pub size: usize,
    /// There are fewer than were asked for, because more would be too large.
    pub cut_short: bool,
}

impl Rows {
    pub fn count(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn column(&self, index: usize) -> impl Iterator<Item = &ArrayRef> {
        self.batches.iter().map(move |batch| batch.column(index))
    }
}

impl Layout {
    pub fn new(columns: &[Field], zone: Zone, shape: Shape) -> Self {
        let types = columns.iter().map(|column| column.data_type.clone()).collect();
        Self { types, zone, shape }
    }

    /// The body of the reply: a TFetchResultsResp that holds a TRowSet.
    pub fn encode(&self, rows: &Rows) -> Result<Vec<u8>> {
        self.check_types(rows)?;
        let mut out = Vec::with_capacity(rows.size + 64 * (1 + self.types.len()));
        write_field_header(Message::RESULT_FIELD, Kind::Struct, &mut out);
        Status::default().write_field(1, &mut out);
        // Spark never sets hasMoreRows, so clients read until a reply is empty.
        rows.cut_short.write_field(2, &mut out);
        write_field_header(3, Kind::Struct, &mut out);
        rows.start.cast_signed().write_field(1, &mut out);
        write_field_header(2, Kind::List, &mut out);
        if self.shape != Shape::Rows {
            write_list_header(Kind::Struct, 0, &mut out);
            write_field_header(3, Kind::List, &mut out);
        }
        match self.shape {
            Shape::Rows => self.write_rows(rows, &mut out)?,
            Shape::Columns => self.write_columns(rows, &mut out)?,
            Shape::Arrow => self.write_arrow(rows, &mut out)?,
        }
        write_stops(3, &mut out);
        Ok(out)
    }

    fn check_types(&self, rows: &Rows) -> Result<()> {
        for (index, data_type) in self.types.iter().enumerate() {
            let expected = data_type.to_arrow();
            if let Some(array) = rows.column(index).find(|array| !array.data_type().equals_datatype(&expected)) {
                return Err(Error::internal(format!("A {data_type} column arrived as {}.", array.data_type())));
            }
        }
        Ok(())
    }

    /// A list of TColumn: each is a union that holds the values, and a bitmap of the nulls.
    fn write_columns(&self, rows: &Rows, out: &mut Vec<u8>) -> Result<()> {
        write_list_header(Kind::Struct, self.types.len(), out);
        for (index, data_type) in self.types.iter().enumerate() {
            start_column(data_type, rows.count(), out);
            rows.column(index).try_for_each(|array| write_values(array, data_type, self.zone, out))?;
            end_column(&null_bitmap(rows, index), out);
        }
        Ok(())
    }

    /// A list of one TColumn with one value, or of none at the end of the result.
    fn write_arrow(&self, rows: &Rows, out: &mut Vec<u8>) -> Result<()> {
        write_list_header(Kind::Struct, rows.count().min(1), out);
        if rows.count() > 0 {
            start_column(&DataType::Binary, 1, out);
            ipc::write_batch(rows, &self.types, self.zone, out)?;
            end_column(&[], out);
        }
        Ok(())
    }

    /// A list of TRow, for clients before V6: the values are written by column and then dealt out.
    fn write_rows(&self, rows: &Rows, out: &mut Vec<u8>) -> Result<()> {
        let mut columns = Vec::new();
        for (index, data_type) in self.types.iter().enumerate() {
            let mut values = Vec::new();
            rows.column(index).try_for_each(|array| write_values(array, data_type, self.zone, &mut values))?;
            columns.push((variant(data_type), values, null_bitmap(rows, index)));
        }
        let mut readers: Vec<_> = columns.iter().map(|(_, values, _)| Reader(values)).collect();
        write_list_header(Kind::Struct, rows.count(), out);
        for row in 0..rows.count() {
            write_field_header(1, Kind::List, out);
            write_list_header(Kind::Struct, columns.len(), out);
            for (&((variant, kind), _, ref nulls), reader) in columns.iter().zip(&mut readers) {
                let value = reader.encoded(kind)?;
                // TColumnValue has no variant for binary.
                write_field_header(variant.min(STRING_VARIANT), Kind::Struct, out);
                if nulls.get(row / 8).is_none_or(|byte| byte >> (row % 8) & 1 == 0) {
                    write_field_header(1, kind, out);
                    out.extend_from_slice(value);
                }
                write_stops(2, out);
            }
            write_stop(out);
        }
        Ok(())
    }
}

fn start_column(data_type: &DataType, values: usize, out: &mut Vec<u8>) {
    let (variant, kind) = variant(data_type);
    write_field_header(variant, Kind::Struct, out);
    write_field_header(1, Kind::List, out);
    write_list_header(kind, values, out);
}

fn end_column(nulls: &[u8], out: &mut Vec<u8>) {
    write_field_header(2, Kind::String, out);
    write_bytes(nulls, out);
    write_stops(2, out);
}

fn write_stops(structs: usize, out: &mut Vec<u8>) {
    (0..structs).for_each(|_| write_stop(out));
}

const STRING_VARIANT: i16 = 7;

/// The field of TColumn that carries a type, and the kind of its values.
fn variant(data_type: &DataType) -> (i16, Kind) {
    match data_type {
        DataType::Boolean => (1, Kind::Bool),
        DataType::Byte => (2, Kind::Byte),
        DataType::Short => (3, Kind::I16),
        DataType::Int => (4, Kind::I32),
        DataType::Long => (5, Kind::I64),
        DataType::Float | DataType::Double => (6, Kind::Double),
        DataType::Binary => (8, Kind::String),
        _ => (STRING_VARIANT, Kind::String),
    }
}

/// A set bit for each null. Empty where there is none.
fn null_bitmap(rows: &Rows, index: usize) -> Vec<u8> {
    if rows.column(index).all(|array| array.logical_null_count() == 0) {
        return Vec::new();
    }
    let mut bitmap = BooleanBufferBuilder::new(rows.count());
    for array in rows.column(index) {
        match array.logical_nulls() {
            Some(validity) => bitmap.append_buffer(&!validity.inner()),
            None => bitmap.append_n(array.len(), false),
        }
    }
    bitmap.as_slice().to_vec()
}
