//! Literals.

use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result};
use firesteel_functions::datetime::literal::{range_interval, typed_literal, units_interval};
use firesteel_functions::{Typed, cast};
use firesteel_syntax::ast::Literal;

use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub(super) fn literal(&self, literal: &Literal) -> Result<Typed> {
        let (value, data_type) = match literal {
            Literal::Null => return Typed::null(DataType::Null),
            Literal::Boolean(value) => return Ok(Typed::boolean(*value)),
            Literal::Int(value) => return Ok(Typed::int(*value)),
            Literal::Long(value) => return Ok(Typed::long(*value)),
            Literal::String(text) => return Ok(self.string_literal(text)),
            Literal::Typed { kind, text } => return typed_literal(kind, text, &self.context),
            Literal::IntervalUnits(amounts) => return units_interval(amounts),
            Literal::IntervalRange { text, from, to } => {
                return range_interval(text, false, &from.to_string(), &to.to_string());
            }
            Literal::Byte(value) => (ScalarValue::from(*value), DataType::Byte),
            Literal::Short(value) => (ScalarValue::from(*value), DataType::Short),
            Literal::Float(value) => (ScalarValue::from(*value), DataType::Float),
            Literal::Double(value) => (ScalarValue::from(*value), DataType::Double),
            Literal::Binary(bytes) => (ScalarValue::Binary(Some(bytes.clone())), DataType::Binary),
            Literal::Decimal { unscaled, precision, scale } => (
                ScalarValue::Decimal128(Some(*unscaled), *precision, scale.cast_signed()),
                DataType::Decimal(*precision, *scale),
            ),
        };
        let label = cast::literal_label(&value, &data_type, &self.context)?;
        Ok(Typed::literal(value, data_type).with_label(label))
    }

    fn string_literal(&self, text: &str) -> Typed {
        let mut literal = Typed::string(text);
        if let Some(collation) = &self.collation {
            literal.data_type = DataType::CollatedString(collation.clone());
            literal.label = format!("'{text}' collate {collation}");
        }
        literal
    }
}
