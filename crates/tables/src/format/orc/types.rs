//! ORC's list of types, in which a column's number is its place in a walk of the tree, and Spark's types for them.

use arrow::datatypes::{DataType as Arrow, Field as ArrowField};
use firesteel_common::{DataType, Field, MAX_DECIMAL_PRECISION};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{StringPair, Type};

use crate::format::spark_schema::named_type;

/// Spark names here the types that it stores as plain integers.
const SPARK_TYPE_KEY: &str = "spark.sql.catalyst.type";

/// Nanoseconds since the epoch. No timestamp type holds both ORC's range and its precision.
pub const NANOSECONDS: Arrow = Arrow::Decimal128(38, 9);

/// Appends `data_type` and the types inside it, and gives its number.
pub fn push_type(types: &mut Vec<Type>, data_type: &DataType) -> u32 {
    let number = types.len();
    types.push(Type::default());
    let mut node = Type::default();
    let kind = match data_type {
        DataType::Boolean => Kind::Boolean,
        DataType::Byte => Kind::Byte,
        DataType::Short => Kind::Short,
        DataType::Int | DataType::YearMonthInterval(..) => Kind::Int,
        DataType::Long | DataType::DayTimeInterval(..) | DataType::TimestampNtz | DataType::Time(_) => Kind::Long,
        DataType::Float => Kind::Float,
        DataType::Double => Kind::Double,
        DataType::Date => Kind::Date,
        DataType::Timestamp => Kind::Timestamp,
        DataType::Decimal(precision, scale) => {
            (node.precision, node.scale) = (Some((*precision).into()), Some((*scale).into()));
            Kind::Decimal
        }
        DataType::Array(element) => {
            node.subtypes = vec![push_type(types, element)];
            Kind::List
        }
        DataType::Map(key, value) => {
            node.subtypes = vec![push_type(types, key), push_type(types, value)];
            Kind::Map
        }
        DataType::Struct(fields) => {
            node.field_names = fields.iter().map(|field| field.name.clone()).collect();
            node.subtypes = fields.iter().map(|field| push_type(types, &field.data_type)).collect();
            Kind::Struct
        }
        string if string.is_string() => Kind::String,
        _ => Kind::Binary,
    };
    if matches!(kind, Kind::Int | Kind::Long) && !data_type.is_integral() {
        node.attributes = vec![StringPair { key: Some(SPARK_TYPE_KEY.to_owned()), value: Some(data_type.to_string()) }];
    }
    node.set_kind(kind);
    types[number] = node;
    number as u32
}

/// Spark's type for the column with this number, and the type that the library decodes it into.
/// `None` for a union, which Spark cannot read either.
pub fn column_type(types: &[Type], number: u32) -> Option<(DataType, Arrow)> {
    let node = types.get(number as usize)?;
    let child = |index: usize| column_type(types, *node.subtypes.get(index)?);
    let plain = |data_type: DataType| (data_type.clone(), data_type.to_arrow());
    let marked = node.attributes.iter().find(|pair| pair.key() == SPARK_TYPE_KEY).and_then(|it| named_type(it.value()));
    Some(match (node.kind(), marked) {
        (Kind::Int, Some(marked @ DataType::YearMonthInterval(..))) => (marked, Arrow::Int32),
        (Kind::Long, Some(marked @ (DataType::DayTimeInterval(..) | DataType::TimestampNtz | DataType::Time(_)))) => {
            (marked, Arrow::Int64)
        }
        (Kind::Boolean, _) => plain(DataType::Boolean),
        (Kind::Byte, _) => plain(DataType::Byte),
        (Kind::Short, _) => plain(DataType::Short),
        (Kind::Int, _) => plain(DataType::Int),
        (Kind::Long, _) => plain(DataType::Long),
        (Kind::Float, _) => plain(DataType::Float),
        (Kind::Double, _) => plain(DataType::Double),
        (Kind::Binary, _) => plain(DataType::Binary),
        (Kind::Date, _) => plain(DataType::Date),
        (Kind::TimestampInstant, _) => plain(DataType::Timestamp),
        (Kind::Timestamp, _) => (DataType::Timestamp, NANOSECONDS),
        (Kind::String | Kind::Varchar | Kind::Char, _) => (DataType::String, Arrow::Utf8),
        (Kind::Decimal, _) => {
            let (precision, scale) = (node.precision().try_into().ok()?, node.scale().try_into().ok()?);
            let valid = (1..=MAX_DECIMAL_PRECISION).contains(&precision) && scale <= precision;
            valid.then(|| plain(DataType::Decimal(precision, scale)))?
        }
        (Kind::List, _) => {
            child(0).map(|(element, decoded)| (DataType::array(element), Arrow::new_list(decoded, true)))?
        }
        (Kind::Map, _) => {
            let (key, value) = (child(0)?, child(1)?);
            let (keys, values) = (ArrowField::new("key", key.1, false), ArrowField::new("value", value.1, true));
            let decoded = ArrowField::new_map("", "entries", keys, values, false, true);
            (DataType::map(key.0, value.0), decoded.data_type().clone())
        }
        (Kind::Struct, _) => {
            let field = |(index, name): (usize, &String)| {
                child(index)
                    .map(|(data_type, decoded)| (Field::new(name, data_type), ArrowField::new(name, decoded, true)))
            };
            let (fields, decoded): (Vec<_>, Vec<_>) =
                node.field_names.iter().enumerate().map(field).collect::<Option<_>>()?;
            (DataType::structure(fields), Arrow::Struct(decoded.into()))
        }
        (Kind::Union, _) => return None,
    })
}
