//! Decimal arithmetic: the type of each result, and kernels that use no wider integers than the values need.

use arrow::array::ArrayRef;
use arrow::datatypes::i256;
use firesteel_common::settings::sql;
use firesteel_common::{DataType, MAX_DECIMAL_PRECISION, Result};

use super::arithmetic::Op;
use crate::decimal::{self, MINIMUM_SCALE, divide_half_up, divide_wide_half_up, pow10, shift_wide};
use crate::{Context, Inputs};

/// A precision and a scale.
type Digits = (u8, u8);

/// The precision and scale that a result would have if there were no limit.
fn exact_type(op: Op, (p1, s1): Digits, (p2, s2): Digits) -> (i32, i32) {
    let [p1, s1, p2, s2] = [p1, s1, p2, s2].map(i32::from);
    let (whole, scale) = match op {
        Op::Add | Op::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Op::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Op::Divide => (p1 - s1 + s2, MINIMUM_SCALE.max(s1 + p2 + 1)),
        Op::Quotient => (p1 - s1 + s2, 0),
        Op::Remainder | Op::PositiveRemainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    (whole + scale, scale)
}

pub(super) fn result_type(op: Op, a: Digits, b: Digits, context: &Context) -> DataType {
    let (precision, scale) = exact_type(op, a, b);
    match op {
        Op::Quotient => DataType::Long,
        _ if context.settings.get(&sql::DECIMAL_PRECISION_LOSS) => decimal::adjusted_type(precision, scale),
        Op::Divide => {
            // Whole and fractional digits each give up half of the excess.
            let max = i32::from(MAX_DECIMAL_PRECISION);
            let (whole, scale) = ((precision - scale).min(max), scale.min(max));
            let excess = whole + scale - max;
            decimal::bounded_type(whole + scale, if excess > 0 { scale - excess / 2 - 1 } else { scale })
        }
        _ => decimal::bounded_type(precision, scale),
    }
}

pub(super) fn cannot_overflow(op: Op, a: Digits, b: Digits, returns: &DataType) -> bool {
    let (precision, scale) = exact_type(op, a, b);
    match returns {
        // A negative dividend can leave a remainder as long as the divisor.
        _ if op == Op::PositiveRemainder => false,
        DataType::Decimal(p, s) => i32::from(p - s) >= precision - scale,
        _ => precision <= MAX_DECIMAL_PRECISION.into(),
    }
}

/// The most digits that always fit 64 bits.
const LONG_DIGITS: u8 = 18;

/// The product of two values that fit 64 bits. It is one instruction, and leaves room to add two results.
#[inline]
fn long_product(x: i128, y: i128) -> i128 {
    i128::from(x as i64) * i128::from(y as i64)
}

/// `value * factor`, if both fit 64 bits.
#[inline]
fn small_product(value: i128, factor: i128) -> Option<i128> {
    let is_long = |x: i128| i128::from(x as i64) == x;
    (is_long(value) & is_long(factor)).then_some(long_product(value, factor))
}

/// `x * up_a + y * up_b`, for a result whose type proves that it cannot overflow.
fn exact_sum(up_a: i128, up_b: i128, precision: u8, inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let never = &|_: i128, _: i128| Ok(None);
    match (up_a, up_b) {
        (1, 1) => inputs.zip_numbers(|x: i128, y: i128| Some(x.wrapping_add(y)), never),
        (1, -1) => inputs.zip_numbers(|x: i128, y: i128| Some(x.wrapping_sub(y)), never),
        _ if precision <= LONG_DIGITS => {
            let times = |value: i128, factor: i128| (value as i64).wrapping_mul(factor as i64);
            inputs.zip_numbers(|x, y| Some(i128::from(times(x, up_a).wrapping_add(times(y, up_b)))), never)
        }
        _ => {
            inputs.zip_numbers(|x: i128, y: i128| Some(x.wrapping_mul(up_a).wrapping_add(y.wrapping_mul(up_b))), never)
        }
    }
}

pub(super) fn compute(op: Op, a: Digits, b: Digits, inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (precision, scale) = decimal::type_for(&inputs.options.returns).unwrap_or_default();
    let wide = Wide { op, scales: [a.1, b.1], scale };
    let settle = |x: i128, y: i128, precision: u8| match wide.compute(x, y) {
        _ if op.divides() && y == 0 => inputs.fail(|| op.by_zero()),
        Some(result) if decimal::fits(result, precision) => Ok(Some(result)),
        _ => inputs.fail(|| {
            let operation = format!("{} {} {}", decimal::to_text(x, a.1), op.name(), decimal::to_text(y, b.1));
            decimal::out_of_range(operation, &inputs.options.returns)
        }),
    };
    let unusual = &|x, y| settle(x, y, precision);
    let limit = pow10(precision).unsigned_abs();
    let fitting = |result: i128| (result.unsigned_abs() < limit).then_some(result);

    let common = a.1.max(b.1);
    let (up_a, up_b) = (pow10(common - a.1), pow10(common - b.1));
    let aligned = |x, y| Some((small_product(x, up_a)?, small_product(y, up_b)?));
    let divided = |x: i128, y: i128| aligned(x, y).filter(|_| y != 0).map(|(x, y)| decimal::divide(x, y));
    let (exact_precision, exact_scale) = exact_type(op, a, b);
    let exact = exact_precision == i32::from(precision) && exact_scale == i32::from(scale);
    let dropped = u8::try_from(exact_scale - i32::from(scale)).ok().filter(|digits| *digits <= MAX_DECIMAL_PRECISION);
    let divisor = dropped.map(pow10);
    let rounded = |result: i128| fitting(if divisor? == 1 { result } else { divide_half_up(result, divisor?) });
    match op {
        Op::Add if exact => exact_sum(up_a, up_b, precision, inputs),
        Op::Subtract if exact => exact_sum(up_a, -up_b, precision, inputs),
        Op::Multiply if exact && a.0.max(b.0) <= LONG_DIGITS => {
            inputs.zip_numbers(|x, y| Some(long_product(x, y)), unusual)
        }
        Op::Multiply if exact => inputs.zip_numbers(|x: i128, y: i128| Some(x.wrapping_mul(y)), unusual),
        // No product of two 64-bit values has more than 38 digits.
        Op::Multiply if dropped == Some(0) && precision == MAX_DECIMAL_PRECISION => inputs
            .zip_numbers(small_product, &|x, y| {
                x.checked_mul(y).and_then(fitting).map_or_else(|| unusual(x, y), |product| Ok(Some(product)))
            }),
        Op::Add if dropped == Some(0) && a.1 == b.1 => {
            inputs.zip_numbers(|x: i128, y: i128| fitting(x.saturating_add(y)), unusual)
        }
        Op::Subtract if dropped == Some(0) && a.1 == b.1 => {
            inputs.zip_numbers(|x: i128, y: i128| fitting(x.saturating_sub(y)), unusual)
        }
        Op::Add => inputs.zip_numbers(|x, y| aligned(x, y).and_then(|(x, y)| rounded(x + y)), unusual),
        Op::Subtract => inputs.zip_numbers(|x, y| aligned(x, y).and_then(|(x, y)| rounded(x - y)), unusual),
        Op::Multiply => inputs.zip_numbers(|x, y| rounded(small_product(x, y).or_else(|| x.checked_mul(y))?), unusual),
        Op::Divide => {
            let factor = (scale + b.1).checked_sub(a.1).and_then(|digits| 10_i128.checked_pow(digits.into()));
            let dividend = |x: i128| small_product(x, factor?).or_else(|| x.checked_mul(factor?));
            inputs
                .zip_numbers(|x, y: i128| fitting(divide_half_up(dividend(x)?, Some(y).filter(|y| *y != 0)?)), unusual)
        }
        Op::Remainder => inputs.zip_numbers(|x, y| rounded(divided(x, y)?.1), unusual),
        Op::PositiveRemainder => inputs.zip_numbers(|x, y| rounded(divided(x, y).filter(|_| x >= 0)?.1), unusual),
        // As in Spark, a quotient past BIGINT wraps in any mode.
        Op::Quotient => inputs.zip_numbers(|x, y| Some(divided(x, y)?.0 as i64), &|x, y| {
            Ok(settle(x, y, MAX_DECIMAL_PRECISION)?.map(|quotient| quotient as i64))
        }),
    }
}

/// An operation in 256 bits, which is enough for any operands whose result fits a decimal.
struct Wide {
    op: Op,
    scales: [u8; 2],
    scale: u8,
}

impl Wide {
    fn compute(&self, x: i128, y: i128) -> Option<i128> {
        let [s1, s2] = self.scales;
        let common = s1.max(s2);
        let (a, b) = (shift_wide(x, common - s1)?, shift_wide(y, common - s2)?);
        let (exact, scale) = match self.op {
            Op::Add => (a.checked_add(b)?, common),
            Op::Subtract => (a.checked_sub(b)?, common),
            Op::Multiply => (i256::from_i128(x).checked_mul(i256::from_i128(y))?, s1 + s2),
            Op::Divide => {
                let up = self.scale + s2;
                return divide_wide_half_up(
                    shift_wide(x, up.saturating_sub(s1))?,
                    shift_wide(y, s1.saturating_sub(up))?,
                );
            }
            Op::Quotient => return a.checked_div(b)?.to_i128(),
            Op::Remainder => (a.checked_rem(b)?, common),
            Op::PositiveRemainder => match a.checked_rem(b)? {
                rest if rest.is_negative() => (rest.checked_add(b)?.checked_rem(b)?, common),
                rest => (rest, common),
            },
        };
        divide_wide_half_up(exact, shift_wide(1, scale.checked_sub(self.scale)?)?)
    }
}
