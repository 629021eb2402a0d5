//! What JDBC says of each type, with Spark's answers.

use firesteel_common::DataType;
use firesteel_thrift::hive::TypeId;

/// The constant in `java.sql.Types`.
pub fn sql_type(id: TypeId) -> i32 {
    match id {
        TypeId::Void => 0,
        TypeId::Boolean => 16,
        TypeId::TinyInt => -6,
        TypeId::SmallInt => 5,
        TypeId::Int => 4,
        TypeId::BigInt => -5,
        TypeId::Float => 6,
        TypeId::Double => 8,
        TypeId::Decimal => 3,
        TypeId::Char => 1,
        TypeId::String | TypeId::Varchar => 12,
        TypeId::Binary => -2,
        TypeId::Date => 91,
        TypeId::Timestamp => 93,
        TypeId::IntervalYearMonth | TypeId::IntervalDayTime => 1111,
        TypeId::Map => 2000,
        TypeId::Struct => 2002,
        TypeId::Array => 2003,
    }
}

/// The most digits, for numbers only.
pub fn max_precision(id: TypeId) -> Option<i32> {
    match id {
        TypeId::TinyInt => Some(3),
        TypeId::SmallInt => Some(5),
        TypeId::Int => Some(10),
        TypeId::BigInt => Some(19),
        TypeId::Float => Some(7),
        TypeId::Double => Some(15),
        TypeId::Decimal => Some(38),
        _ => None,
    }
}

pub fn radix(id: TypeId) -> Option<i32> {
    max_precision(id).map(|_| 10)
}

/// Spark gives the size in bytes, where that is fixed.
pub fn column_size(data_type: &DataType) -> Option<i32> {
    match data_type {
        DataType::Decimal(precision, _) => Some(if *precision <= 18 { 8 } else { 16 }),
        DataType::Char(length) => i32::try_from(*length).ok(),
        DataType::Struct(fields) => {
            fields.iter().try_fold(0_i32, |size, field| size.checked_add(column_size(&field.data_type)?))
        }
        DataType::Null | DataType::Boolean => Some(1),
        other => other.to_arrow().primitive_width().map(|width| width as i32),
    }
}

pub fn decimal_digits(data_type: &DataType) -> Option<i32> {
    match data_type {
        DataType::Boolean => Some(0),
        integral if integral.is_integral() => Some(0),
        DataType::Float => Some(7),
        DataType::Double => Some(15),
        DataType::Decimal(_, scale) => Some((*scale).into()),
        DataType::Timestamp | DataType::TimestampNtz => Some(6),
        _ => None,
    }
}
