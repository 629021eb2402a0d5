//! What the binary operators share: their labels, their type errors, and a look at literal operands.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Error, Result, error};

use crate::{Call, Context, Typed, coercion};

pub(super) fn infix(left: &Typed, symbol: &str, right: &Typed) -> String {
    format!("({} {symbol} {})", left.label, right.label)
}

/// `(a + b)` if the call was written with a symbol, and otherwise `name(a, b)`.
pub(super) fn label(call: &Call<'_>) -> String {
    match &call.args[..] {
        [left, right] if call.name == "div" || !call.name.starts_with(char::is_alphabetic) => {
            infix(left, call.name, right)
        }
        _ => call.label(),
    }
}

pub(super) fn pair(args: Vec<Typed>) -> Result<[Typed; 2]> {
    args.try_into().map_err(|_| Error::internal("a binary operator needs two operands"))
}

/// The type that two operands of an arithmetic or bitwise operator meet in. A string becomes a number.
pub(super) fn common_type(left: &DataType, right: &DataType, context: &Context) -> Option<DataType> {
    if context.ansi_coercion() {
        return coercion::wider_type([left, right], context);
    }
    let numeric = |operand: &'_ DataType| if operand.is_string() { DataType::Double } else { operand.clone() };
    coercion::wider_type([&numeric(left), &numeric(right)], context)
}

pub(super) fn different_types(label: &str, left: &DataType, right: &DataType) -> Error {
    error!(
        "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES",
        "Cannot resolve \"{label}\": its operands are {} and {}. Cast one of them.",
        left.sql(),
        right.sql()
    )
}

pub(super) fn wrong_type(label: &str, expected: &str, found: &DataType) -> Error {
    error!(
        "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE",
        "Cannot resolve \"{label}\": its operands must be {expected}, not {}. Cast them.",
        found.sql()
    )
}

/// The narrowest decimal type of an integer literal, which is what Spark gives it beside a decimal.
/// The label tells a literal that was written from a cast that was folded into one.
pub(super) fn literal_decimal_type(operand: &Typed) -> Option<(u8, u8)> {
    let value = match operand.expr {
        Expr::Literal(ScalarValue::Int16(Some(value)), _) => i64::from(value),
        Expr::Literal(ScalarValue::Int32(Some(value)), _) => i64::from(value),
        Expr::Literal(ScalarValue::Int64(Some(value)), _) => value,
        _ => return None,
    };
    let digits = value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
    (operand.label.parse() == Ok(value)).then_some((digits as u8, 0))
}

/// The precision and scale of both operands, if one is a decimal and neither is floating.
pub(super) fn decimal_types(left: &Typed, right: &Typed) -> Option<[(u8, u8); 2]> {
    let beside = |operand: &Typed, other: &Typed| match (&operand.data_type, &other.data_type) {
        (DataType::Decimal(precision, scale), _) | (DataType::Null, DataType::Decimal(precision, scale)) => {
            Some((*precision, *scale))
        }
        (integral, DataType::Decimal(..)) if integral.is_integral() => {
            literal_decimal_type(operand).or_else(|| crate::decimal::type_for(integral))
        }
        _ => None,
    };
    Some([beside(left, right)?, beside(right, left)?])
}
