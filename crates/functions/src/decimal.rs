//! Decimal values and types by Spark's rules. A value is its unscaled `i128`.

use arrow::datatypes::i256;
use firesteel_common::{DataType, Error, MAX_DECIMAL_PRECISION, error};

use crate::cast::text::write_decimal;

const MAX: i32 = MAX_DECIMAL_PRECISION as i32;

/// The fractional digits that arithmetic keeps even when whole digits do not fit.
pub(crate) const MINIMUM_SCALE: i32 = 6;

/// What a string becomes where any decimal will do.
pub const DEFAULT_TYPE: DataType = DataType::Decimal(38, 18);

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Ten to the power of `digits`, which is at most 38.
#[inline]
pub fn pow10(digits: u8) -> i128 {
    POWERS[usize::from(digits)]
}

#[inline]
pub fn fits(value: i128, precision: u8) -> bool {
    value.unsigned_abs() < pow10(precision).unsigned_abs()
}

/// The quotient and the remainder. The divisor is not zero, and neither operand is `i128::MIN`.
#[inline]
pub fn divide(value: i128, divisor: i128) -> (i128, i128) {
    // The processor divides 64-bit numbers itself, several times faster.
    match (i64::try_from(value), i64::try_from(divisor)) {
        (Ok(value), Ok(divisor)) if value != i64::MIN => ((value / divisor).into(), (value % divisor).into()),
        _ => (value / divisor, value % divisor),
    }
}

/// The quotient, with a half rounded away from zero. The divisor is not zero.
#[inline]
pub fn divide_half_up(value: i128, divisor: i128) -> i128 {
    let (quotient, remainder) = divide(value, divisor);
    let away = if (value < 0) == (divisor < 0) { 1 } else { -1 };
    if remainder.unsigned_abs() * 2 >= divisor.unsigned_abs() { quotient + away } else { quotient }
}

/// As [`divide_half_up`], for what may not fit 128 bits until it is divided.
pub fn divide_wide_half_up(value: i256, divisor: i256) -> Option<i128> {
    let (quotient, remainder) = (value.checked_div(divisor)?, value.checked_rem(divisor)?.wrapping_abs());
    let away = if value.is_negative() == divisor.is_negative() { i256::ONE } else { i256::MINUS_ONE };
    let rounds_away = remainder >= divisor.wrapping_abs().wrapping_sub(remainder);
    if rounds_away { quotient.checked_add(away)? } else { quotient }.to_i128()
}

/// `value` times ten to the power of `digits`, in 256 bits.
pub fn shift_wide(value: i128, digits: u8) -> Option<i256> {
    i256::from_i128(10).checked_pow(digits.into())?.checked_mul(i256::from_i128(value))
}

/// `value` of scale `from` as a DECIMAL(`precision`, `scale`), rounded half up. `None` if it does not fit.
#[inline]
pub fn rescale(value: i128, from: u8, precision: u8, scale: u8) -> Option<i128> {
    if scale >= from {
        let added = scale - from;
        fits(value, precision.saturating_sub(added)).then(|| value * pow10(added))
    } else {
        Some(divide_half_up(value, pow10(from - scale))).filter(|rounded| fits(*rounded, precision))
    }
}

/// The nearest double.
#[inline]
pub fn to_f64(value: i128, scale: u8) -> f64 {
    // A quotient of two exact doubles is correctly rounded.
    if value.unsigned_abs() < 1 << 53 && scale <= 18 {
        value as i64 as f64 / pow10(scale) as i64 as f64
    } else {
        through_text(value, scale)
    }
}

/// The nearest float.
#[inline]
pub fn to_f32(value: i128, scale: u8) -> f32 {
    if value.unsigned_abs() < 1 << 24 && scale <= 10 {
        value as i32 as f32 / pow10(scale) as i64 as f32
    } else {
        through_text(value, scale)
    }
}

fn through_text<F: std::str::FromStr + Default>(value: i128, scale: u8) -> F {
    format!("{value}e-{scale}").parse().unwrap_or_default()
}

/// The precision and scale that Spark gives a numeric type when it meets a decimal.
pub fn type_for(data_type: &DataType) -> Option<(u8, u8)> {
    Some(match data_type {
        DataType::Byte => (3, 0),
        DataType::Short => (5, 0),
        DataType::Int => (10, 0),
        DataType::Long => (20, 0),
        DataType::Float => (14, 7),
        DataType::Double => (30, 15),
        DataType::Decimal(precision, scale) => (*precision, *scale),
        _ => return None,
    })
}

/// The type with precision and scale each cut to 38.
pub fn bounded_type(precision: i32, scale: i32) -> DataType {
    DataType::Decimal(precision.clamp(1, MAX) as u8, scale.clamp(0, MAX) as u8)
}

/// The type of an arithmetic result: past 38 digits, fractional digits give way, down to six.
pub fn adjusted_type(precision: i32, scale: i32) -> DataType {
    bounded_type(precision, (scale - (precision - MAX).max(0)).max(scale.min(MINIMUM_SCALE)))
}

/// The type that holds values of both. Past 38 digits, fractional digits give way.
pub(crate) fn wider_type((p1, s1): (u8, u8), (p2, s2): (u8, u8)) -> DataType {
    let whole = i32::from((p1 - s1).max(p2 - s2));
    let scale = i32::from(s1.max(s2)).min(MAX - whole);
    bounded_type(whole + scale, scale)
}

/// Whether every value of `from`, a decimal or integral type, is also one of the decimal type `to`.
pub(crate) fn holds(to: &DataType, from: &DataType) -> bool {
    match (to, type_for(from)) {
        (DataType::Decimal(p1, s1), Some((p2, s2))) => !from.is_floating() && *s1 >= s2 && p1 - s1 >= p2 - s2,
        _ => false,
    }
}

pub fn out_of_range(value: impl std::fmt::Display, to: &DataType) -> Error {
    error!(
        "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
        "{value} does not fit {}. Use a wider type, or set spark.sql.ansi.enabled=false to get NULL.",
        to.sql()
    )
}

pub(crate) fn to_text(value: i128, scale: u8) -> String {
    let mut text = String::new();
    write_decimal(value, scale, &mut text);
    text
}
