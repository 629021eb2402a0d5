//! Moves dates and timestamps by days, months, intervals and named units.

use arrow::array::ArrayRef;
use arrow::datatypes::IntervalMonthDayNano;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result, bail, error};

use super::arithmetic::fold;
use super::calendar::{
    self, Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, WEEKDAY_NAMES,
};
use super::interval::Parts;
use super::zone::Local;
use super::{clock, expect_timestamp, or_fail, out_of_range};
use crate::cast::cast;
use crate::kernel::Compiled;
use crate::{Call, Fails, Function, Inputs, Mode, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::internal("add_interval", |inputs| add_interval(inputs, 1)),
        Function::internal("subtract_interval", |inputs| add_interval(inputs, -1)),
        Function::scalar("date_add", 2..=2, resolve_days)
            .aliases(&["dateadd"])
            .kernel(|inputs| inputs.map(|(date, days): (i32, i32)| Ok(Some(date.wrapping_add(days)))))
            .fails(Fails::Never)
            .doc("start_date, num_days", "The date that is `num_days` after `start_date`."),
        Function::scalar("date_sub", 2..=2, resolve_days)
            .kernel(|inputs| inputs.map(|(date, days): (i32, i32)| Ok(Some(date.wrapping_sub(days)))))
            .fails(Fails::Never)
            .doc("start_date, num_days", "The date that is `num_days` before `start_date`."),
        Function::simple("add_months", [DataType::Date, DataType::Int], DataType::Date, |inputs| {
            add_to_date(inputs, 1)
        })
        .doc("start_date, num_months", "The date `num_months` later, or the last day of a month too short for it."),
        Function::scalar("timestampadd", 3..=3, |mut call| {
            Unit::of(&call)?;
            call.expect_at(1, &DataType::Long)?;
            let returns = expect_timestamp(&mut call, 2)?;
            call.run(returns)
        })
        .kernel(add_units)
        .doc("unit, quantity, timestamp", "The timestamp that is `quantity` units later."),
        Function::simple("last_day", [DataType::Date], DataType::Date, |inputs| {
            inputs.map(|(days,): (i32,)| {
                let date = Date::of(days.into());
                Ok(Some(days.wrapping_add((date.month_length() - date.day) as i32)))
            })
        })
        .fails(Fails::Never)
        .doc("date", "The last day of the date's month."),
        Function::simple("next_day", [DataType::Date, DataType::String], DataType::Date, next_day)
            .fails(Fails::InAnsiMode)
            .doc(
                "start_date, day_of_week",
                "The first date after `start_date` on a weekday such as 'TU' or 'Tuesday'.",
            ),
    ]
}

/// A unit of `timestampadd` and `timestampdiff`.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Months(i64),
    Days(i64),
    Micros(i64),
}

impl Unit {
    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "YEAR" => Self::Months(12),
            "QUARTER" => Self::Months(3),
            "MONTH" => Self::Months(1),
            "WEEK" => Self::Days(7),
            "DAY" | "DAYOFYEAR" => Self::Days(1),
            "HOUR" => Self::Micros(MICROS_PER_HOUR),
            "MINUTE" => Self::Micros(MICROS_PER_MINUTE),
            "SECOND" => Self::Micros(MICROS_PER_SECOND),
            "MILLISECOND" => Self::Micros(1000),
            "MICROSECOND" => Self::Micros(1),
            _ => bail!("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "{name} is not a unit. Give YEAR to MICROSECOND."),
        })
    }

    /// The unit in a call's first argument.
    pub fn of(call: &Call<'_>) -> Result<Self> {
        let constant = call.args[0].constant()?;
        Self::named(constant.as_ref().and_then(|unit| unit.try_as_str().flatten()).unwrap_or(&call.args[0].label))
    }
}

fn add_units(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (zone, mut units) = (clock(inputs, 2), Compiled::new(inputs, Unit::named));
    inputs.map(|(unit, quantity, start): (&str, i64, i64)| {
        let times = |size: i64| i32::try_from(quantity.checked_mul(size)?).ok().map(i64::from);
        let moved = match *units.get(unit)? {
            Unit::Months(size) => times(size).and_then(|months| add_months(start, months, zone)),
            Unit::Days(size) => times(size).and_then(|days| add_days(start, days, zone)),
            Unit::Micros(size) => quantity.checked_mul(size).and_then(|micros| start.checked_add(micros)),
        };
        or_fail(inputs, moved, || {
            error!("DATETIME_OVERFLOW", "Adding {quantity} {unit} leaves the range of timestamps.")
        })
    })
}

fn next_day(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut weekdays = Compiled::new(inputs, |given: &str| {
        let is_given = |name: &&str| [&name[..2], &name[..3], name].iter().any(|form| form.eq_ignore_ascii_case(given));
        Ok(WEEKDAY_NAMES.iter().position(is_given))
    });
    inputs.map(|(start, name): (i32, &str)| match *weekdays.get(name)? {
        Some(wanted) => {
            let ahead = (wanted as i64 - calendar::weekday(start.into()) - 1).rem_euclid(7) + 1;
            Ok(Some(start.wrapping_add(ahead as i32)))
        }
        None => {
            inputs.fail(|| error!("ILLEGAL_DAY_OF_WEEK", "'{name}' is not a day of the week. Write MO, MON or MONDAY."))
        }
    })
}

fn resolve_days(mut call: Call<'_>) -> Result<Typed> {
    call.expect_at(0, &DataType::Date)?;
    let days = call.args[1].clone();
    call.args[1] = match days.data_type {
        DataType::Null | DataType::Byte | DataType::Short | DataType::Int => cast(days, &DataType::Int, call.context)?,
        _ if days.data_type.is_string() && call.context.ansi_coercion() => cast(days, &DataType::Int, call.context)?,
        _ if days.data_type.is_string() && days.is_foldable() => {
            let number = cast(days, &DataType::Int, &call.context.with_mode(Mode::Ansi))?;
            let message = format!("The second argument of `{}` must be a whole number.", call.name);
            number.constant().map_err(|_| error!("SECOND_FUNCTION_ARGUMENT_NOT_INTEGER", "{message}"))?;
            number
        }
        _ => return Err(call.wrong_type(1, "INT, SMALLINT or TINYINT")),
    };
    let label = call.label_as(call.function.name);
    Ok(fold(call.run(DataType::Date)?).with_label(label))
}

fn add_interval(inputs: &Inputs<'_>, sign: i64) -> Result<ArrayRef> {
    let zone = clock(inputs, 0);
    let checked = |moved| or_fail(inputs, moved, out_of_range);
    match (&inputs.options.types[0], &inputs.options.types[1]) {
        (DataType::Date, DataType::YearMonthInterval(..)) => add_to_date(inputs, sign),
        (DataType::Date, DataType::DayTimeInterval(..)) => inputs
            .map(|(date, micros): (i32, i64)| Ok(Some(date.wrapping_add((micros / MICROS_PER_DAY * sign) as i32)))),
        (DataType::Date, _) => add_calendar_to_date(inputs, sign),
        (_, DataType::YearMonthInterval(..)) => {
            inputs.map(|(start, months): (i64, i32)| checked(add_months(start, i64::from(months) * sign, zone)))
        }
        (_, DataType::DayTimeInterval(..)) => {
            inputs.map(|(start, micros): (i64, i64)| checked(add_micros(start, micros, sign, zone)))
        }
        _ => inputs.map(|(start, by): (i64, IntervalMonthDayNano)| checked(add_parts(start, by.into(), sign, zone))),
    }
}

/// Adds the months in the second argument.
fn add_to_date(inputs: &Inputs<'_>, sign: i64) -> Result<ArrayRef> {
    inputs.map(|(date, months): (i32, i32)| {
        or_fail(inputs, i32::try_from(calendar::add_months(date.into(), i64::from(months) * sign)).ok(), out_of_range)
    })
}

fn add_calendar_to_date(inputs: &Inputs<'_>, sign: i64) -> Result<ArrayRef> {
    let zone = inputs.options.zone;
    inputs.map(|(date, interval): (i32, IntervalMonthDayNano)| {
        let parts = Parts::from(interval);
        let days = match (parts.micros, inputs.options.mode) {
            (0, _) => {
                Some(calendar::add_months(date.into(), i64::from(parts.months) * sign) + i64::from(parts.days) * sign)
            }
            (_, Mode::Legacy) => Local::midnight(date.into())
                .instant(zone)
                .and_then(|start| add_parts(start, parts, sign, zone))
                .map(|moved| Local::of(moved, zone).days),
            _ => {
                return inputs.fail(|| {
                    error!(
                        "INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION",
                        "Hours, minutes and seconds cannot be added to a date. Cast it to TIMESTAMP."
                    )
                });
            }
        };
        or_fail(inputs, days.and_then(|days| i32::try_from(days).ok()), out_of_range)
    })
}

pub(crate) fn add_parts(start: i64, parts: Parts, sign: i64, zone: Zone) -> Option<i64> {
    let moved = add_months(start, i64::from(parts.months) * sign, zone)?;
    add_days(moved, i64::from(parts.days) * sign, zone)?.checked_add(parts.micros * sign)
}

/// Whole days move the zone's clock, and the rest moves the instant.
fn add_micros(start: i64, micros: i64, sign: i64, zone: Zone) -> Option<i64> {
    add_days(start, micros / MICROS_PER_DAY * sign, zone)?.checked_add(micros % MICROS_PER_DAY * sign)
}

/// Keeps the time on the zone's clock, as [`add_days`] does.
fn add_months(start: i64, months: i64, zone: Zone) -> Option<i64> {
    let local = Local::of(start, zone);
    Local { days: calendar::add_months(local.days, months), ..local }.instant_like(start, zone)
}

fn add_days(start: i64, days: i64, zone: Zone) -> Option<i64> {
    let local = Local::of(start, zone);
    Local { days: local.days + days, ..local }.instant_like(start, zone)
}
