//! The JSON form of a schema, which Spark keeps in the footers of its files for the types that a format cannot name.

use firesteel_common::{DataType, Field, IntervalUnit};
use serde_json::{Value, json};

/// The key under which a footer gives the version of Spark that wrote it. That decides the calendar of its dates.
pub const VERSION_KEY: &str = "org.apache.spark.version";

const UNITS: [IntervalUnit; 6] = {
    use IntervalUnit::*;
    [Year, Month, Day, Hour, Minute, Second]
};

pub fn to_json(fields: &[Field]) -> String {
    type_to_json(&DataType::structure(fields.iter().cloned())).to_string()
}

fn type_to_json(data_type: &DataType) -> Value {
    match data_type {
        DataType::Array(element) => {
            json!({"type": "array", "elementType": type_to_json(element), "containsNull": true})
        }
        DataType::Map(key, value) => {
            let (key, value) = (type_to_json(key), type_to_json(value));
            json!({"type": "map", "keyType": key, "valueType": value, "valueContainsNull": true})
        }
        DataType::Struct(fields) => {
            let field = |field: &Field| json!({"name": field.name, "type": type_to_json(&field.data_type), "nullable": true, "metadata": {}});
            json!({"type": "struct", "fields": fields.iter().map(field).collect::<Vec<_>>()})
        }
        DataType::Byte => "byte".into(),
        DataType::Short => "short".into(),
        DataType::Int => "integer".into(),
        DataType::Long => "long".into(),
        string if string.is_string() => "string".into(),
        other => other.to_string().into(),
    }
}

/// `None` if the text is not a schema, or holds a type that Firesteel lacks.
pub fn from_json(text: &str) -> Option<Vec<Field>> {
    match type_from_json(&serde_json::from_str(text).ok()?)? {
        DataType::Struct(fields) => Some(fields.to_vec()),
        _ => None,
    }
}

fn type_from_json(json: &Value) -> Option<DataType> {
    if let Some(name) = json.as_str() {
        return named_type(name);
    }
    Some(match json["type"].as_str()? {
        "array" => DataType::array(type_from_json(&json["elementType"])?),
        "map" => DataType::map(type_from_json(&json["keyType"])?, type_from_json(&json["valueType"])?),
        "udt" => type_from_json(&json["sqlType"])?,
        "struct" => {
            let field = |json: &Value| {
                let comment = json["metadata"]["comment"].as_str().map(str::to_owned);
                Some(Field { comment, ..Field::new(json["name"].as_str()?, type_from_json(&json["type"])?) })
            };
            DataType::Struct(json["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The type that is not nested and has this name in Spark's JSON or in its DDL.
pub fn named_type(name: &str) -> Option<DataType> {
    use DataType::*;
    if let Some((kind, arguments)) = name.strip_suffix(')').and_then(|name| name.split_once('(')) {
        return match (kind, arguments.split_once(',')) {
            ("decimal", Some((precision, scale))) => {
                let (precision, scale) = (precision.parse().ok()?, scale.trim().parse().ok()?);
                (scale <= precision && precision <= firesteel_common::MAX_DECIMAL_PRECISION)
                    .then_some(Decimal(precision, scale))
            }
            ("time", None) => Some(Time(arguments.parse().ok()?)),
            ("char" | "varchar", None) => Some(String),
            _ => None,
        };
    }
    if let Some(units) = name.strip_prefix("interval ") {
        let (first, last) = units.split_once(" to ").unwrap_or((units, units));
        let unit = |name| UNITS.into_iter().find(|unit| unit.to_string() == name);
        let interval = if unit(last)? <= IntervalUnit::Month { YearMonthInterval } else { DayTimeInterval };
        return Some(interval(unit(first)?, unit(last)?));
    }
    let plain =
        [Null, Boolean, Byte, Short, Int, Long, Float, Double, String, Binary, Date, Timestamp, TimestampNtz, Variant];
    plain.into_iter().find(|plain| type_to_json(plain) == name || plain.to_string() == name)
}
