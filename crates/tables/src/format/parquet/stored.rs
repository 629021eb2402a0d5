//! The physical types that Spark gives its columns, in the standard layout and in those that old Hive and Impala need.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, TimestampMicrosecondArray};
use arrow::datatypes::{
    DataType as Arrow, Int32Type, IntervalYearMonthType, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
};
use firesteel_common::settings::files::ParquetTimestamps;
use firesteel_common::{DataType, Result};
use parquet::basic::{ConvertedType, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescPtr, Type, TypePtr};

use crate::format::calendar::MICROS_PER_DAY;
use crate::format::conform::{convert, map_leaves, structure};

const INT96_BYTES: i32 = 12;
pub const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;

/// `array` in the types that the library writes as Spark would.
pub fn array(array: &ArrayRef, data_type: &DataType, timestamps: ParquetTimestamps) -> Result<ArrayRef> {
    map_leaves(array, data_type, &|leaf, data_type| match (data_type, timestamps) {
        (DataType::Timestamp, ParquetTimestamps::Int96) => int96_bytes(leaf.as_primitive()),
        (DataType::Timestamp, ParquetTimestamps::Millis) => {
            let micros = leaf.as_primitive::<TimestampMicrosecondType>();
            Ok(Arc::new(micros.unary::<_, TimestampMillisecondType>(|it| it.div_euclid(1000)).with_timezone("UTC")))
        }
        (DataType::YearMonthInterval(..), _) => {
            Ok(Arc::new(leaf.as_primitive::<IntervalYearMonthType>().reinterpret_cast::<Int32Type>()))
        }
        (DataType::Time(_), _) => convert(leaf, &Arrow::Time64(TimeUnit::Microsecond)),
        (DataType::Variant, _) => {
            let parts = leaf.as_struct();
            let required = |name, index| (name, Arc::clone(parts.column(index)), false);
            Ok(Arc::new(structure(vec![required("value", 1), required("metadata", 0)], parts)?))
        }
        _ => Ok(Arc::clone(leaf)),
    })
}

/// The library cannot write INT96, but arrays of twelve bytes are encoded alike. The footer then renames the type.
fn int96_bytes(instants: &TimestampMicrosecondArray) -> Result<ArrayRef> {
    let mut bytes = Vec::with_capacity(instants.len() * INT96_BYTES as usize);
    for micros in instants.values() {
        bytes.extend((micros.rem_euclid(MICROS_PER_DAY) * 1000).to_le_bytes());
        bytes.extend(((micros.div_euclid(MICROS_PER_DAY) + JULIAN_DAY_OF_EPOCH) as i32).to_le_bytes());
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_new(INT96_BYTES, bytes.into(), instants.nulls().cloned())?))
}

/// `schema` with INT96 in the place of what [`int96_bytes`] makes.
pub fn with_int96(schema: &TypePtr) -> Result<TypePtr> {
    let info = schema.get_basic_info();
    match schema.as_ref() {
        Type::GroupType { fields, .. } => regroup(schema, schema.name(), fields.iter().map(with_int96)),
        Type::PrimitiveType { type_length: INT96_BYTES, .. } if info.logical_type_ref().is_none() => Ok(Arc::new(
            Type::primitive_type_builder(info.name(), Physical::INT96).with_repetition(info.repetition()).build()?,
        )),
        Type::PrimitiveType { .. } => Ok(Arc::clone(schema)),
    }
}

/// Makes an encoded chunk that of the INT96 `column`. That type has no order, so the chunk loses its bounds.
pub fn rename_to_int96(chunk: &mut ColumnCloseResult, column: ColumnDescPtr) -> Result<()> {
    let old = &chunk.metadata;
    chunk.metadata = ColumnChunkMetaData::builder(column)
        .set_compression(old.compression())
        .set_encodings_mask(*old.encodings_mask())
        .set_num_values(old.num_values())
        .set_total_compressed_size(old.compressed_size())
        .set_total_uncompressed_size(old.uncompressed_size())
        .set_data_page_offset(old.data_page_offset())
        .set_dictionary_page_offset(old.dictionary_page_offset())
        .build()?;
    chunk.column_index = None;
    Ok(())
}

/// `schema` as Spark 1.4 had it: every decimal is an array of bytes, and a list is a `bag` of `array`.
pub fn legacy(schema: &TypePtr) -> Result<TypePtr> {
    legacy_named(schema, schema.name())
}

fn legacy_named(node: &TypePtr, name: &str) -> Result<TypePtr> {
    let info = node.get_basic_info();
    match (node.as_ref(), info.converted_type()) {
        (Type::GroupType { fields, .. }, ConvertedType::LIST) => {
            let bag =
                |list: &TypePtr| regroup(list, "bag", list.get_fields().iter().map(|it| legacy_named(it, "array")));
            regroup(node, name, fields.iter().map(bag))
        }
        (Type::GroupType { fields, .. }, _) => regroup(node, name, fields.iter().map(legacy)),
        (&Type::PrimitiveType { physical_type, type_length, scale, precision, .. }, converted) => {
            let (physical, length) = match converted {
                ConvertedType::DECIMAL => (Physical::FIXED_LEN_BYTE_ARRAY, decimal_bytes(precision)),
                _ => (physical_type, type_length),
            };
            let leaf = Type::primitive_type_builder(name, physical)
                .with_repetition(info.repetition())
                .with_logical_type(info.logical_type_ref().cloned())
                .with_converted_type(converted)
                .with_length(length)
                .with_precision(precision)
                .with_scale(scale);
            Ok(Arc::new(leaf.build()?))
        }
    }
}

/// The fewest bytes that hold so many digits and a sign.
fn decimal_bytes(precision: i32) -> i32 {
    (10_u128.pow(precision.cast_unsigned()).ilog2() + 2).div_ceil(8).cast_signed()
}

fn regroup(group: &Type, name: &str, fields: impl Iterator<Item = Result<TypePtr>>) -> Result<TypePtr> {
    let info = group.get_basic_info();
    let builder = Type::group_type_builder(name)
        .with_logical_type(info.logical_type_ref().cloned())
        .with_fields(fields.collect::<Result<_>>()?);
    Ok(Arc::new(if info.has_repetition() { builder.with_repetition(info.repetition()) } else { builder }.build()?))
}
