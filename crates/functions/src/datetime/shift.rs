//! Moves dates and timestamps by days, months, intervals and named units.

use arrow::array::ArrayRef;
use arrow::datatypes::IntervalMonthDayNano;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result, error};

use super::arithmetic::fold;
use super::calendar::{self, MICROS_PER_DAY};
use super::interval::Parts;
use super::zone::Local;
use super::{clock, or_fail, out_of_range};
use crate::cast::cast;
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
    ]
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
    call.run(DataType::Date).map(fold)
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
        (_, DataType::DayTimeInterval(..)) => inputs.map(|(start, micros): (i64, i64)| {
            let moved = add_days(start, micros / MICROS_PER_DAY * sign, zone);
            checked(moved.and_then(|moved| moved.checked_add(micros % MICROS_PER_DAY * sign)))
        }),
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

/// Keeps the time on the zone's clock, as [`add_days`] does.
fn add_months(start: i64, months: i64, zone: Zone) -> Option<i64> {
    let local = Local::of(start, zone);
    Local { days: calendar::add_months(local.days, months), ..local }.instant_like(start, zone)
}

fn add_days(start: i64, days: i64, zone: Zone) -> Option<i64> {
    let local = Local::of(start, zone);
    Local { days: local.days + days, ..local }.instant_like(start, zone)
}
