//! The kernels that add, negate, multiply and divide intervals. They fail on overflow with ANSI mode off too.

use arrow::array::ArrayRef;
use arrow::datatypes::{IntervalMonthDayNano, i256};
use firesteel_common::{DataType, Error, Result, error};

use super::calendar::MICROS_PER_DAY;
use super::interval::Parts;
use super::or_fail;
use crate::kernel::{Column, Output};
use crate::{Fails, Function, Inputs, Mode};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::internal("interval_add", |inputs| combine(inputs, |left, right| left + right)),
        Function::internal("interval_subtract", |inputs| combine(inputs, |left, right| left - right)),
        Function::internal("interval_negate", |inputs| change(inputs, |value| -value)),
        Function::internal("interval_abs", |inputs| {
            change(inputs, i128::abs).map_err(|cause| match cause.class() == overflow().class() {
                true => Error::new("ARITHMETIC_OVERFLOW", cause.message()),
                false => cause,
            })
        }),
        Function::internal("multiply_interval", |inputs| scale(inputs, Scaling::Multiply)),
        Function::internal("divide_interval", |inputs| scale(inputs, Scaling::Divide)),
        Function::internal("interval_quotient", |inputs| match inputs.options.types[0] {
            DataType::YearMonthInterval(..) => quotient::<i32>(inputs),
            _ => quotient::<i64>(inputs),
        })
        .fails(Fails::InAnsiMode),
    ]
}

/// The months of a year-month interval, or the microseconds of a day-time interval.
trait Length: for<'a> Column<'a> + Output + Copy + Into<i128> + TryFrom<i128> {}
impl Length for i32 {}
impl Length for i64 {}

pub(super) fn overflow() -> Error {
    error!(
        "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION",
        "The interval is out of range. The try_ functions give NULL instead."
    )
}

fn divided_by_zero() -> Error {
    error!("INTERVAL_DIVIDED_BY_ZERO", "An interval was divided by zero. try_divide gives NULL instead.")
}

fn narrow<T: Length>(inputs: &Inputs<'_>, exact: Option<i128>) -> Result<Option<T>> {
    or_fail(inputs, exact.and_then(|exact| T::try_from(exact).ok()), overflow)
}

fn combine(inputs: &Inputs<'_>, op: impl Fn(i128, i128) -> i128) -> Result<ArrayRef> {
    match inputs.options.returns {
        DataType::YearMonthInterval(..) => {
            inputs.map(|(a, b): (i32, i32)| narrow::<i32>(inputs, Some(op(a.into(), b.into()))))
        }
        DataType::DayTimeInterval(..) => {
            inputs.map(|(a, b): (i64, i64)| narrow::<i64>(inputs, Some(op(a.into(), b.into()))))
        }
        _ => inputs.map(|(a, b): (IntervalMonthDayNano, IntervalMonthDayNano)| {
            let (a, b) = (widen(a), widen(b));
            calendar(inputs, [0, 1, 2].map(|part| op(a[part], b[part])))
        }),
    }
}

fn change(inputs: &Inputs<'_>, op: impl Fn(i128) -> i128) -> Result<ArrayRef> {
    match inputs.options.returns {
        DataType::YearMonthInterval(..) => inputs.map(|(a,): (i32,)| narrow::<i32>(inputs, Some(op(a.into())))),
        DataType::DayTimeInterval(..) => inputs.map(|(a,): (i64,)| narrow::<i64>(inputs, Some(op(a.into())))),
        _ => inputs.map(|(a,): (IntervalMonthDayNano,)| calendar(inputs, widen(a).map(&op))),
    }
}

fn widen(interval: IntervalMonthDayNano) -> [i128; 3] {
    let Parts { months, days, micros } = interval.into();
    [months.into(), days.into(), micros.into()]
}

/// A calendar interval of these months, days and microseconds. With ANSI mode off, the first two wrap.
fn calendar(inputs: &Inputs<'_>, [months, days, micros]: [i128; 3]) -> Result<Option<IntervalMonthDayNano>> {
    let int = |part: i128| if inputs.options.mode == Mode::Legacy { Some(part as i32) } else { part.try_into().ok() };
    let build = || Parts { months: int(months)?, days: int(days)?, micros: micros.try_into().ok()? }.to_arrow();
    or_fail(inputs, build(), || error!("ARITHMETIC_OVERFLOW", "The calendar interval is out of range."))
}

#[derive(Clone, Copy, PartialEq)]
enum Scaling {
    Multiply,
    Divide,
}

impl Scaling {
    fn float(self, length: f64, number: f64) -> f64 {
        if self == Self::Multiply { length * number } else { length / number }
    }

    /// Scales by `unscaled / unit`, and rounds halves away from zero.
    fn exact(self, length: i128, unscaled: i128, unit: i128) -> Option<i128> {
        let (factor, divisor) = if self == Self::Multiply { (unscaled, unit) } else { (unit, unscaled) };
        if divisor == 1 {
            return length.checked_mul(factor);
        }
        let (product, divisor) = (i256::from_i128(length) * i256::from_i128(factor), i256::from_i128(divisor));
        let half: i256 = divisor.wrapping_abs() >> 1_u8;
        (if product.is_negative() { product - half } else { product + half }).checked_div(divisor)?.to_i128()
    }
}

fn scale(inputs: &Inputs<'_>, scaling: Scaling) -> Result<ArrayRef> {
    match inputs.options.returns {
        DataType::YearMonthInterval(..) => scale_length::<i32>(inputs, scaling),
        DataType::DayTimeInterval(..) => scale_length::<i64>(inputs, scaling),
        _ => scale_calendar(inputs, scaling),
    }
}

fn scale_length<T: Length>(inputs: &Inputs<'_>, scaling: Scaling) -> Result<ArrayRef> {
    let finish = |by_zero: bool, scaled: Option<i128>| match by_zero && scaling == Scaling::Divide {
        true => or_fail(inputs, None, divided_by_zero),
        false => narrow::<T>(inputs, scaled),
    };
    match inputs.options.types[1] {
        DataType::Long => {
            inputs.map(|(length, by): (T, i64)| finish(by == 0, scaling.exact(length.into(), by.into(), 1)))
        }
        DataType::Decimal(_, scale) => {
            let unit = 10_i128.pow(scale.into());
            inputs.map(|(length, by): (T, i128)| finish(by == 0, scaling.exact(length.into(), by, unit)))
        }
        _ => inputs.map(|(length, by): (T, f64)| {
            let scaled = scaling.float(Into::<i128>::into(length) as f64, by).round();
            finish(by == 0.0, scaled.is_finite().then_some(scaled as i128))
        }),
    }
}

/// A fraction of a month is dropped, and a fraction of a day becomes hours.
fn scale_calendar(inputs: &Inputs<'_>, scaling: Scaling) -> Result<ArrayRef> {
    inputs.map(|(interval, by): (IntervalMonthDayNano, f64)| {
        if by == 0.0 && scaling == Scaling::Divide {
            return inputs.fail(divided_by_zero);
        }
        let [months, days, micros] = widen(interval).map(|part| scaling.float(part as f64, by));
        let whole = |part: f64| if inputs.options.mode == Mode::Legacy { (part as i32).into() } else { part as i128 };
        let micros = micros + MICROS_PER_DAY as f64 * (days - whole(days) as f64);
        calendar(inputs, [whole(months), whole(days), (micros + 0.5).floor() as i128])
    })
}

fn quotient<T: Length>(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map(|(dividend, divisor): (T, T)| match Into::<i128>::into(dividend).checked_div(divisor.into()) {
        Some(quotient) => Ok(Some(quotient as i64)),
        None => inputs.fail(|| error!("DIVIDE_BY_ZERO", "Division by zero. try_divide gives NULL instead.")),
    })
}
