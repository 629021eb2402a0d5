//! Constants: writing one as SQL that gives the same value and type again.

use datafusion::arrow::array::Array;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Error, Result, quote_string};
use firesteel_functions::{Typed, cast};

use super::dynamic::string_of;
use crate::analyzer::Analyzer;

pub(crate) fn has_subquery(expr: &Expr) -> Result<bool> {
    Ok(expr.exists(|node| Ok(matches!(node, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_))))?)
}

impl Analyzer<'_> {
    pub(super) fn constant_text(&self, value: Typed) -> Result<String> {
        let constant = value.constant()?.ok_or_else(|| Error::internal("not a constant"))?;
        self.value_text(constant, &value.data_type.without_lengths())
    }

    /// Where literals take no escapes, text with a quote or a backslash cannot be one.
    fn string_text(&self, text: &str) -> String {
        match text.contains(['\'', '\\']) && self.context.settings.get(&sql::ESCAPED_STRING_LITERALS) {
            true => format!("CAST(X'{}' AS STRING)", hex::encode_upper(text)),
            false => quote_string(text),
        }
    }

    pub(super) fn value_text(&self, value: ScalarValue, data_type: &DataType) -> Result<String> {
        let cast_of = |text: String| format!("CAST({text} AS {})", data_type.sql());
        let at = |array: &dyn Array, row, part| self.value_text(ScalarValue::try_from_array(array, row)?, part);
        let call = |function: &str, arguments: Result<Vec<String>>| {
            Ok(cast_of(format!("{function}({})", arguments?.join(", "))))
        };
        match (&value, data_type) {
            (_, DataType::Null) => Ok("NULL".to_owned()),
            _ if value.is_null() => Ok(cast_of("NULL".to_owned())),
            (ScalarValue::List(list), DataType::Array(element)) => {
                let elements = list.value(0);
                call("array", (0..elements.len()).map(|row| at(&elements, row, element)).collect())
            }
            (ScalarValue::Map(map), DataType::Map(key, item)) => {
                let entries = map.value(0);
                let entry = |row| [at(entries.column(0), row, key), at(entries.column(1), row, item)];
                call("map", (0..entries.len()).flat_map(entry).collect())
            }
            (ScalarValue::Struct(parts), DataType::Struct(fields)) => call(
                "struct",
                parts.columns().iter().zip(&**fields).map(|(part, field)| at(part, 0, &field.data_type)).collect(),
            ),
            (ScalarValue::Binary(Some(bytes)), _) => Ok(format!("X'{}'", hex::encode_upper(bytes))),
            (ScalarValue::TimestampMicrosecond(Some(micros), Some(_)), _) => Ok(format!("timestamp_micros({micros}L)")),
            (_, DataType::Variant | DataType::CalendarInterval) => Err(Error::unsupported(format_args!(
                "a {} as a parameter or as the default of a new column",
                data_type.sql()
            ))),
            _ => {
                let text = cast::cast(Typed::literal(value, data_type.clone()), &DataType::String, &self.context)?;
                let text = string_of(&text)?.unwrap_or_default();
                Ok(match data_type {
                    DataType::Boolean
                    | DataType::Int
                    | DataType::YearMonthInterval(..)
                    | DataType::DayTimeInterval(..) => text,
                    DataType::Byte => text + "Y",
                    DataType::Short => text + "S",
                    DataType::Long => text + "L",
                    DataType::Double if text.ends_with(|c: char| c.is_ascii_digit()) => text + "D",
                    DataType::String => self.string_text(&text),
                    DataType::Date => format!("DATE '{text}'"),
                    _ => cast_of(self.string_text(&text)),
                })
            }
        }
    }
}
