//! Spark's data types, their names, and the one Arrow type that holds each.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_schema::{DataType as Arrow, Field as ArrowField, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::name::quote_if_needed;

pub const MAX_DECIMAL_PRECISION: u8 = 38;

/// The serialized form is part of the catalog's stored format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataType {
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// Precision and scale.
    Decimal(u8, u8),
    String,
    /// A string under a collation other than UTF8_BINARY, by its normalized name.
    CollatedString(Arc<str>),
    /// Only columns have this type and `Varchar`. Expressions over them are `String`.
    Char(u32),
    Varchar(u32),
    Binary,
    Date,
    /// The number of fractional digits.
    Time(u8),
    Timestamp,
    TimestampNtz,
    /// First and last unit.
    YearMonthInterval(IntervalUnit, IntervalUnit),
    DayTimeInterval(IntervalUnit, IntervalUnit),
    CalendarInterval,
    Array(Arc<DataType>),
    Map(Arc<DataType>, Arc<DataType>),
    Struct(Arc<[Field]>),
    Variant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntervalUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// A column of a result, or a field of a struct. Equality looks at the name and the type only.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

impl Field {
    /// A nullable field.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, nullable: true, comment: None }
    }

    /// Always nullable, so that equal Spark types have equal Arrow types.
    pub fn to_arrow(&self) -> ArrowField {
        ArrowField::new(&self.name, self.data_type.to_arrow(), true)
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.data_type == other.data_type
    }
}

impl Hash for Field {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.data_type).hash(state);
    }
}

impl DataType {
    pub const YEAR_TO_MONTH: Self = Self::YearMonthInterval(IntervalUnit::Year, IntervalUnit::Month);
    pub const DAY_TO_SECOND: Self = Self::DayTimeInterval(IntervalUnit::Day, IntervalUnit::Second);

    pub fn array(element: Self) -> Self {
        Self::Array(Arc::new(element))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    pub fn structure(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::Struct(fields.into_iter().collect())
    }

    pub fn is_integral(&self) -> bool {
        matches!(self, Self::Byte | Self::Short | Self::Int | Self::Long)
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_floating() || matches!(self, Self::Decimal(..))
    }

    pub fn is_string(&self) -> bool {
        matches!(self, Self::String | Self::CollatedString(_) | Self::Char(_) | Self::Varchar(_))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// Whether this type, or one inside it, passes `test`.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element) => element.contains(test),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.data_type.contains(test)),
                _ => false,
            }
    }

    /// This type with `change` applied to each type in it that is not nested.
    pub fn map_leaves(&self, change: &impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::Array(element) => Self::array(element.map_leaves(change)),
            Self::Map(key, value) => Self::map(key.map_leaves(change), value.map_leaves(change)),
            Self::Struct(fields) => Self::structure(
                fields.iter().map(|field| Field { data_type: field.data_type.map_leaves(change), ..field.clone() }),
            ),
            leaf => change(leaf),
        }
    }

    /// The type that expressions see: CHAR and VARCHAR become STRING.
    pub fn without_lengths(&self) -> Self {
        self.map_leaves(&|leaf| match leaf {
            Self::Char(_) | Self::Varchar(_) => Self::String,
            other => other.clone(),
        })
    }

    /// The Arrow type of every array that holds this type. There is no way back: Spark's types come from the analyzer.
    pub fn to_arrow(&self) -> Arrow {
        match self {
            Self::Null => Arrow::Null,
            Self::Boolean => Arrow::Boolean,
            Self::Byte => Arrow::Int8,
            Self::Short => Arrow::Int16,
            Self::Int => Arrow::Int32,
            Self::Long => Arrow::Int64,
            Self::Float => Arrow::Float32,
            Self::Double => Arrow::Float64,
            Self::Decimal(precision, scale) => Arrow::Decimal128(*precision, scale.cast_signed()),
            Self::String | Self::CollatedString(_) | Self::Char(_) | Self::Varchar(_) => Arrow::Utf8View,
            Self::Binary => Arrow::Binary,
            Self::Date => Arrow::Date32,
            Self::Time(_) => Arrow::Time64(TimeUnit::Nanosecond),
            Self::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
            Self::YearMonthInterval(..) => Arrow::Interval(arrow_schema::IntervalUnit::YearMonth),
            Self::DayTimeInterval(..) => Arrow::Duration(TimeUnit::Microsecond),
            Self::CalendarInterval => Arrow::Interval(arrow_schema::IntervalUnit::MonthDayNano),
            Self::Array(element) => Arrow::new_list(element.to_arrow(), true),
            Self::Map(key, value) => {
                let entry =
                    [ArrowField::new("key", key.to_arrow(), false), ArrowField::new("value", value.to_arrow(), true)];
                let entries = ArrowField::new("entries", Arrow::Struct(entry.into_iter().collect()), false);
                Arrow::Map(Arc::new(entries), false)
            }
            Self::Struct(fields) => Arrow::Struct(fields.iter().map(Field::to_arrow).collect()),
            Self::Variant => Arrow::Struct(
                ["metadata", "value"].into_iter().map(|name| ArrowField::new(name, Arrow::Binary, true)).collect(),
            ),
        }
    }

    /// The name in DDL and in error messages: `ARRAY<STRUCT<a: INT>>`.
    pub fn sql(&self) -> String {
        match self {
            Self::CollatedString(collation) => format!("STRING COLLATE {collation}"),
            Self::Array(element) => format!("ARRAY<{}>", element.sql()),
            Self::Map(key, value) => format!("MAP<{}, {}>", key.sql(), value.sql()),
            Self::Struct(fields) => {
                let field = |field: &Field| format!("{}: {}", quote_if_needed(&field.name), field.data_type.sql());
                format!("STRUCT<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
            leaf => leaf.to_string().to_uppercase(),
        }
    }
}

/// The name that DESCRIBE and `typeof` give: `array<struct<a:int>>`.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("void"),
            Self::Boolean => f.write_str("boolean"),
            Self::Byte => f.write_str("tinyint"),
            Self::Short => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::Long => f.write_str("bigint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::String => f.write_str("string"),
            Self::CollatedString(collation) => write!(f, "string collate {collation}"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Time(digits) => write!(f, "time({digits})"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::TimestampNtz => f.write_str("timestamp_ntz"),
            Self::YearMonthInterval(first, last) | Self::DayTimeInterval(first, last) => match first == last {
                true => write!(f, "interval {first}"),
                false => write!(f, "interval {first} to {last}"),
            },
            Self::CalendarInterval => f.write_str("interval"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(|field| format!("{}:{}", field.name, field.data_type)).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
            Self::Variant => f.write_str("variant"),
        }
    }
}

impl fmt::Display for IntervalUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Second => "second",
        })
    }
}
