//! `sum` and `avg`. An average is a sum divided by a count, so that a query that has both computes the sum once.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, Decimal128Type};
use firesteel_common::{DataType, Error, MAX_DECIMAL_PRECISION, Result, error};
use num_traits::AsPrimitive;

use super::count::count;
use super::fold::{Fold, State, build, open};
use super::udaf::row;
use crate::kernel::{Column, Output};
use crate::{Call, Fails, Function, Inputs, Mode, Typed, cast, decimal};

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("sum", 1..=1, |call| resolve_sum(call.context.mode, call)).doc("expr", "The sum of the values."),
        row("try_sum", 1..=1, |call| resolve_sum(Mode::Try, call)).doc("expr", "As `sum`, but NULL on overflow."),
        row("avg", 1..=1, |call| resolve_avg(call.context.mode, call))
            .aliases(&["mean"])
            .doc("expr", "The mean of the values."),
        row("try_avg", 1..=1, |call| resolve_avg(Mode::Try, call)).doc("expr", "As `avg`, but NULL on overflow."),
        Function::internal("quotient", quotient).fails(Fails::InAnsiMode),
    ]
}

impl Call<'_> {
    /// Checks that an argument is a number or an interval of one kind. A string or a NULL becomes a DOUBLE.
    pub(super) fn expect_quantity(&mut self, index: usize) -> Result<()> {
        match &self.args[index].data_type {
            DataType::YearMonthInterval(..) | DataType::DayTimeInterval(..) => Ok(()),
            number if number.is_numeric() => Ok(()),
            text if text.is_string() || *text == DataType::Null => self.expect_at(index, &DataType::Double),
            _ => Err(self.wrong_type(index, "a number or an interval")),
        }
    }
}

/// The call's argument. A TIMESTAMP counts as its seconds.
fn addend(call: &mut Call<'_>) -> Result<Typed> {
    if call.args[0].data_type == DataType::Timestamp {
        call.cast_at(0, &DataType::Double)?;
    }
    call.expect_quantity(0)?;
    Ok(call.args[0].clone())
}

fn resolve_sum(mode: Mode, mut call: Call<'_>) -> Result<Typed> {
    let value = addend(&mut call)?;
    sum(&call, value, mode)
}

fn sum(call: &Call<'_>, value: Typed, mode: Mode) -> Result<Typed> {
    fn exact<N: Addend>(call: &Call<'_>, value: Typed, returns: DataType, mode: Mode) -> Typed {
        // A sum of sums would take an overflow's NULL for "no rows", so that kind goes by another name.
        let name = if mode == Mode::Try { "try_sum" } else { "sum" };
        call.accumulate(name, Sum::<N> { returns: returns.clone(), mode, addend: PhantomData }, &[value], returns)
    }
    Ok(match value.data_type.clone() {
        DataType::Decimal(precision, scale) => {
            let widened = precision + 10;
            let mode = if mode == Mode::Legacy && widened > MAX_DECIMAL_PRECISION { Mode::Try } else { mode };
            exact::<i128>(call, value, DataType::Decimal(widened.min(MAX_DECIMAL_PRECISION), scale), mode)
        }
        months @ DataType::YearMonthInterval(..) => exact::<i32>(call, value, months, mode),
        micros @ DataType::DayTimeInterval(..) => exact::<i64>(call, value, micros, mode),
        integral if integral.is_integral() => {
            exact::<i64>(call, cast::cast(value, &DataType::Long, call.context)?, DataType::Long, mode)
        }
        _ => call.accumulate("sum", FloatSum, &[cast::cast(value, &DataType::Double, call.context)?], DataType::Double),
    })
}

fn resolve_avg(mode: Mode, mut call: Call<'_>) -> Result<Typed> {
    let value = addend(&mut call)?;
    average(&call, value, mode)
}

pub(super) fn average(call: &Call<'_>, value: Typed, mode: Mode) -> Result<Typed> {
    let returns = match value.data_type {
        DataType::Decimal(precision, scale) => {
            DataType::Decimal((precision + 4).min(MAX_DECIMAL_PRECISION), (scale + 4).min(MAX_DECIMAL_PRECISION))
        }
        DataType::YearMonthInterval(..) => DataType::YEAR_TO_MONTH,
        DataType::DayTimeInterval(..) => DataType::DAY_TO_SECOND,
        _ => DataType::Double,
    };
    let rows = count(call, std::slice::from_ref(&value));
    // Spark adds integers up as doubles. For the narrower ones an exact sum gives the same, and cannot overflow.
    let value = match value.data_type {
        DataType::Long => cast::cast(value, &DataType::Double, call.context)?,
        _ => value,
    };
    let total = sum(call, value, mode)?;
    let can_overflow = matches!(returns, DataType::Decimal(MAX_DECIMAL_PRECISION, _));
    call.context.with_mode(if can_overflow { mode } else { Mode::Try }).run("quotient", vec![total, rows], returns)
}

/// The widest result for which Spark divides a decimal sum as a double, which can decide the last digit.
const DOUBLE_DIGITS: u8 = 15;

/// A sum divided by a count, which is above 0 unless the sum is NULL.
fn quotient(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let options = inputs.options;
    match (&options.types[0], &options.returns) {
        (DataType::Long, _) => inputs.map(|(sum, count): (i64, i64)| Ok(Some(sum as f64 / count as f64))),
        (&DataType::Decimal(_, scale), DataType::Decimal(..=DOUBLE_DIGITS, _)) => {
            let (sums, counts) = (inputs.array(0)?, open::<i64>(&inputs.array(1)?)?);
            let (sums, unit) = (sums.as_primitive::<Decimal128Type>(), 10_f64.powi(scale.into()));
            let means = sums.values().iter().zip(&counts).map(|(&sum, &count)| sum as f64 / count.max(1) as f64 / unit);
            let means: ArrayRef = Arc::new(Float64Array::new(means.collect(), sums.nulls().cloned()));
            cast::cast_array(&means, &DataType::Double, &options.returns, Mode::Try, options.zone)
        }
        (&DataType::Decimal(_, scale), &DataType::Decimal(precision, result_scale)) => {
            let (factor, limit) = (10_i128.pow((result_scale - scale).into()), 10_u128.pow(precision.into()));
            inputs.map(|(sum, count): (i128, i64)| {
                let mean = match sum.checked_mul(factor) {
                    Some(scaled) => Some(divide_half_up(scaled, count)),
                    None => divide_wide(sum, factor, count),
                };
                match mean.filter(|mean| mean.unsigned_abs() < limit) {
                    None => inputs.fail(|| overflow(&options.returns)),
                    mean => Ok(mean),
                }
            })
        }
        (DataType::YearMonthInterval(..), _) => {
            inputs.map(|(sum, count): (i32, i64)| Ok(Some(divide_half_up(sum.into(), count) as i32)))
        }
        (DataType::DayTimeInterval(..), _) => {
            inputs.map(|(sum, count): (i64, i64)| Ok(Some(divide_half_up(sum.into(), count) as i64)))
        }
        _ => inputs.map(|(sum, count): (f64, i64)| Ok(Some(sum / count as f64))),
    }
}

fn divide_half_up(dividend: i128, count: i64) -> i128 {
    decimal::divide_half_up(dividend, count.into())
}

/// `sum * factor / count`, where the product does not fit 128 bits.
fn divide_wide(sum: i128, factor: i128, count: i64) -> Option<i128> {
    let whole = (sum / i128::from(count)).checked_mul(factor)?;
    whole.checked_add(divide_half_up(sum % i128::from(count) * factor, count))
}

fn overflow(returns: &DataType) -> Error {
    let cure = "Use `try_sum` or `try_avg` to get NULL instead.";
    match returns {
        DataType::Decimal(..) => {
            error!("NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION", "The result does not fit {}. {cure}", returns.sql())
        }
        DataType::Long => error!("ARITHMETIC_OVERFLOW", "The sum does not fit BIGINT. {cure}"),
        _ => error!("INTERVAL_ARITHMETIC_OVERFLOW.WITH_SUGGESTION", "The sum does not fit {}. {cure}", returns.sql()),
    }
}

/// An exact sum. The two lowest values, which are beyond any decimal, mean "no rows" and "overflowed".
#[derive(Clone, Copy, PartialEq, Eq)]
struct Total(i128);

impl Total {
    const OVERFLOWED: Self = Self(i128::MIN + 1);

    /// Adds a value of at most 38 digits, which cannot overflow a total that is under 2^125.
    #[inline]
    fn add_row(&mut self, value: i128) {
        if ((self.0 >> 64) as i64).wrapping_add(1 << 61).cast_unsigned() < 1 << 62 {
            self.0 = self.0.wrapping_add(value);
        } else {
            std::hint::cold_path();
            self.add(value);
        }
    }

    #[inline]
    fn add(&mut self, value: i128) {
        let (sum, wrapped) = self.0.overflowing_add(value);
        *self = match self.0 {
            i128::MIN => Self(value),
            total if wrapped || total.min(sum) <= Self::OVERFLOWED.0 => Self::OVERFLOWED,
            _ => Self(sum),
        };
    }
}

impl State for Total {
    const EMPTY: Self = Self(i128::MIN);
    const COPY: Option<fn(&Self) -> Self> = Some(Self::clone);

    fn save(totals: &[Self]) -> Result<ArrayRef> {
        Ok(Arc::new(Decimal128Array::from_iter_values(totals.iter().map(|total| total.0))))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        let saved = saved.as_primitive::<Decimal128Type>();
        |row| Self(saved.value(row))
    }
}

/// How both the values and their sum are stored.
trait Addend:
    ArrowNativeType + for<'a> Column<'a, Values = ScalarBuffer<Self>> + Output + Into<i128> + TryFrom<i128>
{
    fn wrapping(total: i128) -> Self;
}

impl<N> Addend for N
where
    N: ArrowNativeType + for<'a> Column<'a, Values = ScalarBuffer<N>> + Output + Into<i128> + TryFrom<i128>,
    i128: AsPrimitive<N>,
{
    fn wrapping(total: i128) -> Self {
        total.as_()
    }
}

/// Only the final sum must fit its type, so the order of the rows cannot decide whether there is an overflow.
#[derive(Clone, Debug)]
struct Sum<N> {
    returns: DataType,
    mode: Mode,
    addend: PhantomData<N>,
}

impl<N: Addend> Fold for Sum<N> {
    type State = Total;
    const ANY_ORDER: bool = true;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Total, usize) -> Result<()>> {
        let values = open::<N>(&values[0])?;
        Ok(move |total: &mut Total, row: usize| {
            total.add_row(values[row].into());
            Ok(())
        })
    }

    fn merge(&self, total: &mut Total, other: Total) -> Result<()> {
        match other {
            Total::EMPTY => {}
            Total::OVERFLOWED => *total = other,
            Total(value) => total.add(value),
        }
        Ok(())
    }

    fn finish(&self, totals: &[Total]) -> Result<ArrayRef> {
        let digits = if let DataType::Decimal(precision, _) = self.returns { precision } else { MAX_DECIMAL_PRECISION };
        let limit = 10_u128.pow(digits.into());
        let result = |&total: &Total| match (N::try_from(total.0), self.mode, &self.returns) {
            _ if total == Total::EMPTY => Ok(None),
            (Ok(sum), ..) if total.0.unsigned_abs() < limit => Ok(Some(sum)),
            (_, Mode::Legacy, DataType::Long) => Ok(Some(N::wrapping(total.0))),
            (_, Mode::Legacy, DataType::Decimal(..)) | (_, Mode::Try, _) => Ok(None),
            _ => Err(overflow(&self.returns)),
        };
        build(totals.iter().map(result), &self.returns)
    }
}

#[derive(Clone, Debug)]
struct FloatSum;

impl Fold for FloatSum {
    type State = Option<f64>;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Option<f64>, usize) -> Result<()>> {
        let values = open::<f64>(&values[0])?;
        Ok(move |sum: &mut Option<f64>, row: usize| self.merge(sum, Some(values[row])))
    }

    #[inline]
    fn merge(&self, sum: &mut Option<f64>, other: Option<f64>) -> Result<()> {
        if let Some(other) = other {
            *sum = Some(sum.unwrap_or(0.0) + other);
        }
        Ok(())
    }

    fn finish(&self, sums: &[Option<f64>]) -> Result<ArrayRef> {
        State::save(sums)
    }
}
