//! Casts to and from intervals. As a number, an interval counts its last unit. These fail even outside ANSI mode.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType as Arrow, i256};
use firesteel_common::DataType::{self, *};
use firesteel_common::{IntervalUnit, Result};

use super::array::Conversion;
use crate::datetime::interval::{parse_calendar, parse_day_time, parse_year_month, unit_size};
use crate::kernel::{map_values, open};
use crate::{Mode, decimal};

impl Conversion<'_> {
    pub fn interval(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let (strict, to) = (self.strict(), self.to.to_arrow());
        match (self.from, self.to) {
            (_, CalendarInterval) => map_values(array, to, |text| Ok(parse_calendar(text).ok())),
            (from, YearMonthInterval(first, last)) if from.is_string() => {
                map_values(array, to, |text| self.unless_trying(parse_year_month(text, *first, *last)))
            }
            (from, DayTimeInterval(first, last)) if from.is_string() => {
                map_values(array, to, |text| self.unless_trying(parse_day_time(text, *first, *last)))
            }
            (YearMonthInterval(..), YearMonthInterval(_, last)) => {
                self.map(array, |months: i32| months - months % unit_size(*last) as i32)
            }
            (DayTimeInterval(..), DayTimeInterval(_, last)) => {
                self.map(array, |micros: i64| micros - micros % unit_size(*last))
            }
            (DayTimeInterval(_, IntervalUnit::Second), Decimal(..)) => {
                let seconds = map_values(array, Arrow::Decimal128(19, 6), |micros: i64| Ok(Some(i128::from(micros))))?;
                strict.decimals(&seconds, 6)
            }
            (YearMonthInterval(_, last), _) => strict.integers(&count_units::<i32>(array, *last)?),
            (DayTimeInterval(_, last), _) => strict.integers(&count_units::<i64>(array, *last)?),
            (_, YearMonthInterval(_, last)) => strict.times_unit::<i32>(array, *last),
            (_, DayTimeInterval(_, last)) => strict.times_unit::<i64>(array, *last),
            _ => Err(self.unsupported()),
        }
    }

    fn unless_trying<T>(&self, result: Result<T>) -> Result<Option<T>> {
        if self.mode == Mode::Try { Ok(result.ok()) } else { result.map(Some) }
    }

    fn times_unit<T: crate::kernel::Number + TryFrom<i128>>(
        &self,
        array: &ArrayRef,
        unit: IntervalUnit,
    ) -> Result<ArrayRef> {
        let (precision, scale) = decimal::type_for(self.from).ok_or_else(|| self.unsupported())?;
        let counts = self.between(self.from, &DataType::Decimal(precision, scale), array)?;
        let (size, one) = (i256::from(unit_size(unit)), i256::from_i128(decimal::pow10(scale)));
        map_values(&counts, self.to.to_arrow(), |count: i128| {
            let total = decimal::divide_wide_half_up(i256::from_i128(count).wrapping_mul(size), one);
            match total.and_then(|total| T::try_from(total).ok()) {
                None => self.overflow(decimal::to_text(count, scale)),
                total => Ok(total),
            }
        })
    }
}

fn count_units<T: crate::kernel::Number + Into<i64>>(array: &ArrayRef, unit: IntervalUnit) -> Result<ArrayRef> {
    let counts = open::<T>(array)?.iter().map(|total| (*total).into() / unit_size(unit)).collect();
    Ok(Arc::new(Int64Array::new(counts, array.nulls().cloned())))
}
