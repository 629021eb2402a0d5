//! The column name that Spark gives a literal.

use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result};

use super::text::{Style, ValueWriter};
use crate::{Context, datetime};

/// `1.5`, `text`, `X'0A'`, `DATE '2024-01-02'`.
pub fn literal_label(value: &ScalarValue, data_type: &DataType, context: &Context) -> Result<String> {
    Ok(match (value, datetime::literal::label(value, data_type, context.zone)) {
        _ if value.is_null() => "NULL".to_owned(),
        (_, Some(label)) => label,
        (ScalarValue::Utf8View(Some(text)), _) => text.clone(),
        (ScalarValue::Binary(Some(bytes)), _) => format!("X'{}'", hex::encode_upper(bytes)),
        _ => ValueWriter::new(&value.to_array()?, data_type, Style::LegacyCast, context.zone)?.text(0),
    })
}
