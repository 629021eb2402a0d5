//! `round`, `bround`, `ceil` and `floor`.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use bigdecimal::{BigDecimal, RoundingMode};
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, MAX_DECIMAL_PRECISION, Result, bail, error};

use crate::decimal::{self, pow10};
use crate::kernel::{Options, with_integer};
use crate::{Call, Fails, Function, Inputs, Mode, Typed};

/// No double has a digit further than this from the point.
const FURTHEST_PLACE: i32 = 400;

pub(super) fn functions() -> Vec<Function> {
    let row = |name, mode: RoundingMode, resolve: fn(Call<'_>) -> Result<Typed>, help| {
        Function::scalar(name, 1..=2, resolve)
            .kernel(move |inputs| compute(inputs, mode))
            .fails(Fails::If(can_overflow))
            .doc("expr[, scale]", help)
    };
    vec![
        row("round", RoundingMode::HalfUp, nearest, "Rounds to `scale` fractional digits, a half away from zero."),
        row(
            "bround",
            RoundingMode::HalfEven,
            nearest,
            "Rounds to `scale` fractional digits, a half to the even digit.",
        ),
        row("ceil", RoundingMode::Ceiling, directed, "Rounds up, to `scale` fractional digits.").aliases(&["ceiling"]),
        row("floor", RoundingMode::Floor, directed, "Rounds down, to `scale` fractional digits."),
    ]
}

fn can_overflow(options: &Options) -> bool {
    let tight = matches!(options.returns, DataType::Decimal(MAX_DECIMAL_PRECISION, 0));
    options.mode == Mode::Ansi && (tight || options.types[0].is_integral())
}

fn nearest(mut call: Call<'_>) -> Result<Typed> {
    if call.args.len() == 1 {
        call.args.push(Typed::int(0));
    }
    if !call.args[0].data_type.is_numeric() {
        call.expect_at(0, &DataType::Double)?;
    }
    call.expect_at(1, &DataType::Int)?;
    let Some(scale) = call.args[1].constant()? else {
        bail!("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "The scale of \"{}\" must be a constant.", call.label());
    };
    to_scale(call, if let ScalarValue::Int32(Some(scale)) = scale { scale } else { 0 })
}

fn to_scale(call: Call<'_>, scale: i32) -> Result<Typed> {
    let returns = match call.args[0].data_type {
        DataType::Decimal(precision, from) => {
            // Rounding may carry into one more whole digit.
            let (whole, kept) = (i32::from(precision - from) + 1, scale.clamp(0, from.into()));
            decimal::bounded_type(whole.max(1_i32.saturating_sub(scale)).saturating_add(kept), kept)
        }
        ref other => other.clone(),
    };
    let label = call.label();
    Ok(call.run(returns)?.with_label(label))
}

fn directed(mut call: Call<'_>) -> Result<Typed> {
    let from = call.args[0].data_type.clone();
    if let Some(scale) = call.args.get(1) {
        let Some(ScalarValue::Int32(Some(scale))) = scale.constant()? else {
            bail!("NON_FOLDABLE_ARGUMENT", "The scale of \"{}\" must be a constant INT.", call.label());
        };
        let as_decimal = decimal::type_for(&from).map(|(precision, scale)| DataType::Decimal(precision, scale));
        call.expect_at(0, &as_decimal.unwrap_or(decimal::DEFAULT_TYPE))?;
        return to_scale(call, scale);
    }
    let label = if call.name == "ceiling" { call.label() } else { call.label_as(&call.name.to_uppercase()) };
    let result = match from {
        DataType::Decimal(_, 0) => call.args.remove(0),
        DataType::Decimal(..) => {
            call.args.push(Typed::int(0));
            to_scale(call, 0)?
        }
        _ if from.is_integral() => call.expect(&[DataType::Long])?.args.remove(0),
        _ => call.expect(&[DataType::Double])?.run(DataType::Long)?,
    };
    Ok(Typed { label, name: None, ..result })
}

fn compute(inputs: &Inputs<'_>, mode: RoundingMode) -> Result<ArrayRef> {
    let Options { types, returns, .. } = inputs.options;
    match (&types[..], returns) {
        ([_], _) if mode == RoundingMode::Ceiling => inputs.map(|(value,): (f64,)| Ok(Some(value.ceil() as i64))),
        ([_], _) => inputs.map(|(value,): (f64,)| Ok(Some(value.floor() as i64))),
        (_, DataType::Double) => inputs.map(|(value, scale): (f64, i32)| Ok(Some(round_double(value, scale, mode)))),
        (_, DataType::Float) => {
            inputs.map(|(value, scale): (f32, i32)| Ok(Some(round_double(value.into(), scale, mode) as f32)))
        }
        ([DataType::Decimal(_, from), _], DataType::Decimal(precision, _)) => {
            inputs.map(|(value, scale): (i128, i32)| {
                match round_unscaled(value, *from, scale, mode).filter(|rounded| decimal::fits(*rounded, *precision)) {
                    None => inputs.fail(|| decimal::out_of_range(decimal::to_text(value, *from), returns)),
                    rounded => Ok(rounded),
                }
            })
        }
        _ => with_integer!(returns, T => inputs.map(|(value, scale): (T, i32)| {
            let rounded = round_unscaled(value.into(), 0, scale, mode).unwrap_or_default();
            match T::try_from(rounded) {
                Err(_) if inputs.options.mode != Mode::Legacy => inputs.fail(|| {
                    error!("ARITHMETIC_OVERFLOW", "{rounded} does not fit {}. Cast to a wider type first.", returns.sql())
                }),
                _ => Ok(Some(rounded as T)),
            }
        })),
    }
}

/// `value` of scale `from`, rounded to `scale` digits. The result's scale is `scale`, held between 0 and `from`.
#[inline]
pub(crate) fn round_unscaled(value: i128, from: u8, scale: i32, mode: RoundingMode) -> Option<i128> {
    let dropped = i32::from(from).saturating_sub(scale);
    let (quotient, remainder, against_half) = match u8::try_from(dropped) {
        _ if dropped <= 0 => return Some(value),
        Ok(dropped @ ..=MAX_DECIMAL_PRECISION) => {
            let (quotient, remainder) = decimal::divide(value, pow10(dropped));
            (quotient, remainder, remainder.abs().cmp(&(pow10(dropped) / 2)))
        }
        _ => (0, value, Ordering::Less),
    };
    let away = match mode {
        RoundingMode::Ceiling => remainder > 0,
        RoundingMode::Floor => remainder < 0,
        RoundingMode::HalfEven if against_half.is_eq() => quotient % 2 != 0,
        _ => against_half.is_ge(),
    };
    match quotient + if away { remainder.signum() } else { 0 } {
        rounded if rounded == 0 || scale >= 0 => Some(rounded),
        rounded => rounded.checked_mul(10_i128.checked_pow(scale.unsigned_abs())?),
    }
}

/// `value` times ten to the power of `scale`, to the nearest whole number, unless that is too near a tie to tell.
///
/// Spark rounds the shortest decimal form of a double, not its binary value. Away from a tie the two agree.
#[inline]
pub(crate) fn clear_rounding(value: f64, scale: i32) -> Option<f64> {
    let factor = pow10(u8::try_from(scale).ok().filter(|scale| *scale <= 18)?);
    let scaled = value * factor as i64 as f64;
    let nearest = (scaled + 0.5_f64.copysign(scaled)) as i64 as f64;
    (scaled.abs() < 1e13 && (scaled - nearest).abs() < 0.495).then_some(nearest)
}

#[inline]
fn round_double(value: f64, scale: i32, mode: RoundingMode) -> f64 {
    match clear_rounding(value, scale) {
        Some(scaled) => scaled / pow10(scale as u8) as i64 as f64,
        None if value.is_finite() => round_digits(value, scale, mode).unwrap_or(value),
        None => value,
    }
}

fn round_digits(value: f64, scale: i32, mode: RoundingMode) -> Option<f64> {
    let digits: BigDecimal = crate::cast::text::double_text(value).parse().ok()?;
    let scale = i64::from(scale.max(-FURTHEST_PLACE)).min(digits.fractional_digit_count());
    let (unscaled, scale) = digits.with_scale_round(scale, mode).into_bigint_and_scale();
    format!("{unscaled}e{}", -scale).parse().ok()
}
