//! Casts among numbers, booleans and timestamps, which count as seconds.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType as Arrow;
use firesteel_common::DataType::*;
use firesteel_common::Result;

use super::array::Conversion;
use super::parse;
use super::text::double_text;
use crate::datetime::calendar::MICROS_PER_SECOND;
use crate::decimal::{self, pow10};
use crate::kernel::{Number, map_numbers, map_values, open, with_integer};
use crate::{Mode, math};

impl Conversion<'_> {
    pub fn number(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let widened = |to| arrow::compute::cast(array, to);
        match self.from {
            Boolean if *self.to == Timestamp => self.map(&widened(&Arrow::Int64)?, |micros: i64| micros),
            Boolean | Byte | Short | Int | Long => self.integers(&widened(&Arrow::Int64)?),
            Float | Double => self.doubles(&widened(&Arrow::Float64)?),
            Decimal(_, scale) => self.decimals(array, *scale),
            Timestamp => self.timestamps(array),
            Time(_) if self.to.is_integral() => {
                let seconds = map_values(array, Arrow::Int64, |nanos: i64| Ok(Some(nanos / 1_000_000_000)))?;
                with_integer!(self.to, T => self.narrow::<T>(&seconds))
            }
            Time(_) => self
                .decimals(&map_values(array, Arrow::Decimal128(19, 9), |nanos: i64| Ok(Some(i128::from(nanos))))?, 9),
            _ => Err(self.unsupported()),
        }
    }

    /// `array` holds BIGINTs, whatever `from` is.
    pub fn integers(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let to = self.to.to_arrow();
        match self.to {
            Boolean => is_not_zero::<i64>(array),
            Float => self.map(array, |value: i64| value as f32),
            Double => self.map(array, |value: i64| value as f64),
            Decimal(precision, scale) => {
                map_numbers(array, to, |value: i64| decimal::rescale(value.into(), 0, *precision, *scale), &|value| {
                    self.fail(|| decimal::out_of_range(value, self.to))
                })
            }
            Timestamp => self.map(array, |seconds: i64| seconds.saturating_mul(MICROS_PER_SECOND)),
            Binary => {
                let unused = 8 - self.from.to_arrow().primitive_width().unwrap_or(8);
                map_values(array, to, |value: i64| Ok(Some(value.to_be_bytes()[unused..].to_vec())))
            }
            Long => Ok(array.clone()),
            _ if self.mode == Mode::Legacy => with_integer!(self.to, T => self.map(array, |value: i64| value as T)),
            _ => with_integer!(self.to, T => self.narrow::<T>(array)),
        }
    }

    fn narrow<T: Number + TryFrom<i64>>(&self, array: &ArrayRef) -> Result<ArrayRef> {
        map_numbers(array, self.to.to_arrow(), |value: i64| T::try_from(value).ok(), &|value| self.overflow(value))
    }

    fn doubles(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let to = self.to.to_arrow();
        let legacy = self.mode == Mode::Legacy;
        match self.to {
            Boolean => is_not_zero::<f64>(array),
            Float => self.map(array, |value: f64| value as f32),
            Double => Ok(array.clone()),
            Decimal(precision, scale) => map_values(array, to, |value: f64| {
                if !value.is_finite() {
                    return Ok(None);
                }
                let exact = || parse::decimal(&double_text(value), *precision, *scale).ok();
                let quick = math::clear_rounding(value, i32::from(*scale)).map(|scaled| i128::from(scaled as i64));
                match quick.or_else(exact).filter(|unscaled| decimal::fits(*unscaled, *precision)) {
                    None => self.fail(|| decimal::out_of_range(double_text(value), self.to)),
                    unscaled => Ok(unscaled),
                }
            }),
            Timestamp => map_values(array, to, |seconds: f64| match seconds * MICROS_PER_SECOND as f64 {
                _ if !seconds.is_finite() => self.malformed(double_text(seconds)),
                micros if legacy || micros.abs() <= i64::MAX as f64 => Ok(Some(micros as i64)),
                _ => self.overflow(double_text(seconds)),
            }),
            Long if legacy => self.map(array, |value: f64| value as i64),
            // Java reaches a narrower type through int.
            _ if legacy => with_integer!(self.to, T => self.map(array, |value: f64| value as i32 as T)),
            _ => with_integer!(self.to, T => {
                let range = T::MIN as f64..=T::MAX as f64;
                let truncate = |value: f64| range.contains(&value.trunc()).then_some(value as T);
                map_numbers(array, to, truncate, &|value| self.overflow(double_text(value)))
            }),
        }
    }

    /// `array` holds decimals of scale `from`, whatever `self.from` is.
    pub fn decimals(&self, array: &ArrayRef, from: u8) -> Result<ArrayRef> {
        let to = self.to.to_arrow();
        let whole = |value: i128| decimal::divide(value, pow10(from)).0;
        match self.to {
            Boolean => is_not_zero::<i128>(array),
            Float => self.map(array, |value| decimal::to_f32(value, from)),
            Double => self.map(array, |value| decimal::to_f64(value, from)),
            Decimal(precision, scale) => {
                map_numbers(array, to, |value| decimal::rescale(value, from, *precision, *scale), &|value| {
                    self.fail(|| decimal::out_of_range(decimal::to_text(value, from), self.to))
                })
            }
            Timestamp if from > 6 => self.map(array, |value: i128| (value / pow10(from - 6)) as i64),
            Timestamp => self.map(array, |value: i128| value.wrapping_mul(pow10(6 - from)) as i64),
            _ if self.mode == Mode::Legacy => with_integer!(self.to, T => self.map(array, |value| whole(value) as T)),
            _ => with_integer!(self.to, T => map_numbers(array, to, |value| T::try_from(whole(value)).ok(), &|value| {
                self.overflow(decimal::to_text(value, from))
            })),
        }
    }

    fn timestamps(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match self.to {
            Boolean => is_not_zero::<i64>(array),
            to if to.is_integral() => {
                let seconds =
                    map_values(array, Arrow::Int64, |micros: i64| Ok(Some(micros.div_euclid(MICROS_PER_SECOND))))?;
                with_integer!(to, T => self.narrow::<T>(&seconds))
            }
            Decimal(..) => {
                self.decimals(&map_values(array, Arrow::Decimal128(19, 6), |n: i64| Ok(Some(i128::from(n))))?, 6)
            }
            _ => {
                let seconds = |micros: i64| Ok(Some(micros as f64 / MICROS_PER_SECOND as f64));
                self.doubles(&map_values(array, Arrow::Float64, seconds)?)
            }
        }
    }

    /// A conversion that cannot fail.
    pub fn map<A: Number, O: Number>(&self, array: &ArrayRef, convert: impl Fn(A) -> O) -> Result<ArrayRef> {
        map_numbers(array, self.to.to_arrow(), |value| Some(convert(value)), &|_| Ok(None))
    }
}

fn is_not_zero<T: Number>(array: &ArrayRef) -> Result<ArrayRef> {
    let values = open::<T>(array)?;
    let bits = BooleanBuffer::collect_bool(values.len(), |row| values[row] != T::default());
    Ok(std::sync::Arc::new(BooleanArray::new(bits, array.nulls().cloned())))
}
