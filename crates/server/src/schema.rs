//! Spark's types as HiveServer2 describes them.

use firesteel_common::{DataType, Field};
use firesteel_thrift::hive::{
    ColumnDesc, PrimitiveType, TableSchema, TypeDesc, TypeEntry, TypeId, TypeQualifier, TypeQualifiers,
};

use crate::rowset::Shape;

/// Types that Hive has no id for travel as strings.
pub fn type_id(data_type: &DataType) -> TypeId {
    match data_type {
        DataType::Null => TypeId::Void,
        DataType::Boolean => TypeId::Boolean,
        DataType::Byte => TypeId::TinyInt,
        DataType::Short => TypeId::SmallInt,
        DataType::Int => TypeId::Int,
        DataType::Long => TypeId::BigInt,
        DataType::Float => TypeId::Float,
        DataType::Double => TypeId::Double,
        DataType::Decimal(..) => TypeId::Decimal,
        DataType::Char(_) => TypeId::Char,
        DataType::Varchar(_) => TypeId::Varchar,
        DataType::Binary => TypeId::Binary,
        DataType::Date => TypeId::Date,
        DataType::Timestamp | DataType::TimestampNtz => TypeId::Timestamp,
        DataType::YearMonthInterval(..) => TypeId::IntervalYearMonth,
        DataType::DayTimeInterval(..) => TypeId::IntervalDayTime,
        DataType::Array(_) => TypeId::Array,
        DataType::Map(..) => TypeId::Map,
        DataType::Struct(_) => TypeId::Struct,
        DataType::String
        | DataType::CollatedString(_)
        | DataType::Time(_)
        | DataType::CalendarInterval
        | DataType::Variant => TypeId::String,
    }
}

pub fn describe(columns: &[Field], shape: Shape) -> TableSchema {
    let column = |(field, position): (&Field, i32)| {
        let primitive = if shape == Shape::Arrow { in_arrow(&field.data_type) } else { primitive(&field.data_type) };
        ColumnDesc {
            name: field.name.clone(),
            type_desc: TypeDesc { types: vec![TypeEntry { primitive }] },
            position,
            comment: field.comment.clone().unwrap_or_default(),
        }
    };
    TableSchema { columns: columns.iter().zip(0..).map(column).collect() }
}

/// Kyuubi's driver makes its Arrow schema from these types. It has no CHAR or VARCHAR, and shows a timestamp in the zone
/// that is named here. Timestamps are sent as local times, so that the driver has nothing left to shift.
fn in_arrow(data_type: &DataType) -> PrimitiveType {
    let mut described = primitive(if data_type.is_string() { &DataType::String } else { data_type });
    if type_id(data_type) == TypeId::Timestamp {
        let zone = TypeQualifier { number: None, text: Some("UTC".to_owned()) };
        described.qualifiers.by_name.insert("session.timeZone".to_owned(), zone);
    }
    described
}

fn primitive(data_type: &DataType) -> PrimitiveType {
    let numbers = match *data_type {
        DataType::Decimal(precision, scale) => vec![("precision", precision.into()), ("scale", scale.into())],
        DataType::Char(length) | DataType::Varchar(length) => vec![("characterMaximumLength", length.cast_signed())],
        _ => Vec::new(),
    };
    let entries =
        numbers.into_iter().map(|(name, number)| (name.to_owned(), TypeQualifier { number: Some(number), text: None }));
    PrimitiveType { type_id: type_id(data_type) as i32, qualifiers: TypeQualifiers { by_name: entries.collect() } }
}
