//! From the types that a columnar file holds to the types of the table, by Spark's rules for reading.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType as Arrow, Field as ArrowField, Fields, Int32Type, IntervalUnit, IntervalYearMonthType, TimeUnit,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use firesteel_common::{DataType, Error, Field, MAX_DECIMAL_PRECISION, Result, error, same_name};
use itertools::Itertools;
use parquet_variant_compute::{VariantArray, unshred_variant};

use super::InputFile;
use super::calendar::Calendar;

/// The zone that marks a Parquet INT96 column, which has its own rule for old calendars.
pub const INT96_ZONE: &str = "+00:00";

/// Spark's type for a column that a file holds as `stored`, if it has one.
pub fn infer_type(stored: &Arrow) -> Option<DataType> {
    Some(match stored {
        Arrow::Null => DataType::Null,
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::Byte,
        Arrow::Int16 | Arrow::UInt8 => DataType::Short,
        Arrow::Int32 | Arrow::UInt16 => DataType::Int,
        Arrow::Int64 | Arrow::UInt32 => DataType::Long,
        Arrow::UInt64 => DataType::Decimal(20, 0),
        Arrow::Float16 | Arrow::Float32 => DataType::Float,
        Arrow::Float64 => DataType::Double,
        Arrow::Decimal128(precision, scale) | Arrow::Decimal256(precision, scale) => {
            (*precision <= MAX_DECIMAL_PRECISION).then_some(DataType::Decimal(*precision, (*scale).try_into().ok()?))?
        }
        Arrow::Utf8 | Arrow::Utf8View => DataType::String,
        Arrow::Binary | Arrow::FixedSizeBinary(_) => DataType::Binary,
        Arrow::Date32 => DataType::Date,
        Arrow::Time32(_) | Arrow::Time64(_) => DataType::Time(6),
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Timestamp(_, None) => DataType::TimestampNtz,
        Arrow::Interval(IntervalUnit::YearMonth) => DataType::YEAR_TO_MONTH,
        Arrow::Duration(TimeUnit::Microsecond) => DataType::DAY_TO_SECOND,
        Arrow::List(element) => DataType::array(infer_type(element.data_type())?),
        Arrow::Map(..) => {
            let (key, value) = map_entry(stored)?;
            DataType::map(infer_type(key)?, infer_type(value)?)
        }
        Arrow::Struct(fields) => {
            let field = |field: &Arc<ArrowField>| Some(Field::new(field.name(), infer_type(field.data_type())?));
            DataType::Struct(fields.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// Whether a column that a file holds as `stored` can be read as `wanted`: as itself, or as a wider type.
pub fn can_read(stored: &Arrow, wanted: &DataType) -> bool {
    use DataType::*;
    match (stored, wanted) {
        (Arrow::Null, _) => true,
        (Arrow::List(stored), Array(wanted)) => can_read(stored.data_type(), wanted),
        (Arrow::Map(..), Map(key, value)) => {
            map_entry(stored).is_some_and(|stored| can_read(stored.0, key) && can_read(stored.1, value))
        }
        (Arrow::Struct(stored), Struct(wanted)) => wanted.iter().all(|field| {
            position(stored, &field.name).is_none_or(|index| can_read(stored[index].data_type(), &field.data_type))
        }),
        (Arrow::Struct(stored), Variant) => stored.find("metadata").is_some(),
        _ => match (infer_type(stored), wanted) {
            // Parquet holds all of these in 32 bits. A value that does not fit a narrower type is an error.
            (Some(Byte | Short | Int), Byte | Short | Int | Long | Double) => true,
            (Some(Int), Date) | (Some(Date), Int | TimestampNtz) | (Some(Float), Double) | (Some(Time(_)), Time(_)) => {
                true
            }
            (Some(Byte | Short | Int), Decimal(precision, scale)) => precision - scale >= 10,
            (Some(Long), Decimal(precision, scale)) => precision - scale >= 20,
            (Some(Int | YearMonthInterval(..)), YearMonthInterval(..)) => true,
            (Some(Long | DayTimeInterval(..)), DayTimeInterval(..)) => true,
            (Some(Decimal(old_precision, old_scale)), Decimal(precision, scale)) => {
                *scale >= old_scale && precision - scale >= old_precision.saturating_sub(old_scale)
            }
            (Some(String | Binary), wanted) => wanted.is_string() || *wanted == Binary,
            (Some(Timestamp | TimestampNtz), Timestamp | TimestampNtz) => true,
            (stored, wanted) => stored.as_ref() == Some(wanted),
        },
    }
}

pub fn mismatch(class: &'static str, file: &InputFile, stored: &Arrow, wanted: &Field) -> Error {
    let stored = infer_type(stored).map_or_else(|| stored.to_string(), |stored| stored.sql());
    let (path, name, wanted) = (file.path(), &wanted.name, wanted.data_type.sql());
    let message = format!(
        "{path} holds the column `{name}` as {stored}, which cannot be read as {wanted}. Declare the column with the \
         file's type, or rewrite the file."
    );
    Error::new(class, message)
}

/// The columns of a file, as Spark's fields.
pub fn infer_fields(file: &InputFile, stored: &Fields) -> Result<Vec<Field>> {
    let field = |field: &Arc<ArrowField>| {
        let (name, stored) = (field.name(), field.data_type());
        infer_type(stored).map(|data_type| Field::new(name, data_type)).ok_or_else(|| {
            error!(
                "UNSUPPORTED_DATATYPE",
                "{} holds the column `{name}` as {stored}, which has no SQL type. Declare the table without it.",
                file.path()
            )
        })
    };
    stored.iter().map(field).collect()
}

/// `array` in the Arrow type of `wanted`, given that [`can_read`] allows it.
pub fn conform(array: &ArrayRef, wanted: &DataType, calendar: &Calendar) -> Result<ArrayRef> {
    map_leaves(array, wanted, &|leaf, wanted| conform_leaf(leaf, wanted, calendar))
}

fn conform_leaf(array: &ArrayRef, wanted: &DataType, calendar: &Calendar) -> Result<ArrayRef> {
    match (array.data_type(), wanted) {
        (Arrow::Date32, DataType::Date | DataType::TimestampNtz) => {
            convert(&calendar.dates(Arc::clone(array))?, &wanted.to_arrow())
        }
        (Arrow::Timestamp(_, zone), DataType::Timestamp) => {
            let micros = to_micros(array)?.with_timezone("UTC");
            calendar.timestamps(Arc::new(micros), zone.as_deref() == Some(INT96_ZONE))
        }
        (Arrow::Timestamp(..), _) => Ok(Arc::new(to_micros(array)?.with_timezone_opt(None::<String>))),
        (Arrow::Int32, DataType::YearMonthInterval(..)) => {
            Ok(Arc::new(array.as_primitive::<Int32Type>().reinterpret_cast::<IntervalYearMonthType>()))
        }
        (Arrow::Struct(_), DataType::Variant) => whole_variants(array.as_struct()),
        (Arrow::FixedSizeBinary(_), _) => convert(&convert(array, &Arrow::Binary)?, &wanted.to_arrow()),
        _ => convert(array, &wanted.to_arrow()),
    }
}

/// Arrow's cast, failing where a value does not fit.
pub fn convert(array: &ArrayRef, to: &Arrow) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn to_micros(array: &ArrayRef) -> Result<arrow::array::TimestampMicrosecondArray> {
    Ok(match array.data_type() {
        Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
            array.as_primitive::<TimestampNanosecondType>().unary(|nanos| nanos.div_euclid(1000))
        }
        Arrow::Timestamp(_, zone) => {
            let micros = convert(array, &Arrow::Timestamp(TimeUnit::Microsecond, zone.clone()))?;
            micros.as_primitive::<TimestampMicrosecondType>().clone()
        }
        other => return Err(Error::internal(format!("{other} is not a timestamp"))),
    })
}

/// Puts shredded variants together again.
fn whole_variants(stored: &StructArray) -> Result<ArrayRef> {
    let variants = unshred_variant(&VariantArray::try_new(stored)?)?;
    let parts = [("metadata", variants.metadata_column()), ("value", variants.value_column())];
    let parts = parts.into_iter().map(|(name, part)| Ok::<_, Error>((name, convert(part, &Arrow::Binary)?, true)));
    Ok(Arc::new(structure(parts.try_collect()?, stored)?))
}

/// Rebuilds `array` in the shape of `wanted`, with `change` applied to each array in it that is not nested.
/// Fields are found without regard to case, and those that are missing are NULL.
pub fn map_leaves(
    array: &ArrayRef,
    wanted: &DataType,
    change: &dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    Ok(match (array.data_type(), wanted) {
        (Arrow::List(_), DataType::Array(element)) => {
            let list = array.as_list::<i32>();
            let values = map_leaves(list.values(), element, change)?;
            let field = ArrowField::new_list_field(values.data_type().clone(), true);
            Arc::new(ListArray::try_new(field.into(), list.offsets().clone(), values, list.nulls().cloned())?)
        }
        (Arrow::Map(..), DataType::Map(key, value)) => {
            let map = array.as_map();
            let (keys, values) = (map_leaves(map.keys(), key, change)?, map_leaves(map.values(), value, change)?);
            let entries = structure(vec![("key", keys, false), ("value", values, true)], map.entries())?;
            let field = ArrowField::new("entries", entries.data_type().clone(), false);
            Arc::new(MapArray::try_new(field.into(), map.offsets().clone(), entries, map.nulls().cloned(), false)?)
        }
        (Arrow::Struct(stored), DataType::Struct(fields)) => {
            let children = fields.iter().map(|field| {
                let child = match position(stored, &field.name) {
                    Some(index) => map_leaves(array.as_struct().column(index), &field.data_type, change)?,
                    None => new_null_array(&field.data_type.to_arrow(), array.len()),
                };
                Ok::<_, Error>((field.name.as_str(), child, true))
            });
            Arc::new(structure(children.try_collect()?, array.as_struct())?)
        }
        _ => change(array, wanted)?,
    })
}

/// A struct with the length and the NULLs of `like`. Each child comes with its name and whether it may be NULL.
pub fn structure(children: Vec<(&str, ArrayRef, bool)>, like: &StructArray) -> Result<StructArray> {
    let field =
        |(name, child, nullable): &(&str, ArrayRef, bool)| ArrowField::new(*name, child.data_type().clone(), *nullable);
    let fields = children.iter().map(field).collect();
    let arrays = children.into_iter().map(|(_, child, _)| child).collect();
    Ok(StructArray::try_new_with_length(fields, arrays, like.nulls().cloned(), like.len())?)
}

fn position(fields: &Fields, name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(|field| same_name(field.name(), name)))
}

fn map_entry(map: &Arrow) -> Option<(&Arrow, &Arrow)> {
    let Arrow::Map(entries, _) = map else { return None };
    let Arrow::Struct(entry) = entries.data_type() else { return None };
    Some((entry.first()?.data_type(), entry.get(1)?.data_type()))
}

/// The columns of a file, by name.
pub struct ColumnNames(std::collections::HashMap<String, Option<usize>>);

impl ColumnNames {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut positions = std::collections::HashMap::new();
        for (index, name) in names.enumerate() {
            positions.entry(name.to_lowercase()).and_modify(|position| *position = None).or_insert(Some(index));
        }
        Self(positions)
    }

    /// The position of the column that has `name` in any case. It is an error if two do.
    pub fn find(&self, file: &InputFile, name: &str) -> Result<Option<usize>> {
        let ambiguous = || file.unreadable(format_args!("two of its columns are named `{name}` apart from case"));
        self.0.get(&name.to_lowercase()).map(|position| position.ok_or_else(ambiguous)).transpose()
    }
}

/// The columns that any of `schemas` has, in the order first seen, with the fields of structs merged likewise.
pub fn merge_schemas(schemas: impl Iterator<Item = Result<Vec<Field>>>) -> Result<Vec<Field>> {
    let mut merged = Vec::new();
    for schema in schemas {
        merged = merge_fields(merged, &schema?)?;
    }
    Ok(merged)
}

fn merge_fields(mut merged: Vec<Field>, more: &[Field]) -> Result<Vec<Field>> {
    for field in more {
        let Some(known) = merged.iter_mut().find(|known| same_name(&known.name, &field.name)) else {
            merged.push(field.clone());
            continue;
        };
        known.data_type = merge_types(&known.data_type, &field.data_type).ok_or_else(|| {
            error!(
                "CANNOT_MERGE_SCHEMAS",
                "The column `{}` is {} in one file and {} in another. Declare the table's columns.",
                field.name,
                known.data_type.sql(),
                field.data_type.sql()
            )
        })?;
    }
    Ok(merged)
}

fn merge_types(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        (Array(a), Array(b)) => DataType::array(merge_types(a, b)?),
        (Map(a_key, a), Map(b_key, b)) => DataType::map(merge_types(a_key, b_key)?, merge_types(a, b)?),
        (Struct(a), Struct(b)) => DataType::structure(merge_fields(a.to_vec(), b).ok()?),
        (Decimal(a, scale), Decimal(b, b_scale)) if scale == b_scale => Decimal(*a.max(b), *scale),
        (Null, other) | (other, Null) => other.clone(),
        _ => (a == b).then(|| a.clone())?,
    })
}
