//! The distance between two dates or timestamps.

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result};

use super::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, SECONDS_PER_DAY};
use super::shift::Unit;
use super::zone::Local;
use super::{clock, or_fail, out_of_range};
use crate::kernel::Compiled;
use crate::{Fails, Function, Inputs, Typed};
use firesteel_common::settings::Zone;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::internal("interval_between", interval_between),
        Function::simple("datediff", [DataType::Date, DataType::Date], DataType::Int, |inputs| {
            inputs.map(|(end, start): (i32, i32)| Ok(Some(end.wrapping_sub(start))))
        })
        .aliases(&["date_diff"])
        .fails(Fails::Never)
        .doc("end_date, start_date", "The number of days from `start_date` to `end_date`."),
        Function::scalar("timestampdiff", 3..=3, |call| {
            Unit::of(&call)?;
            call.expect(&[DataType::String, DataType::Timestamp])?.run(DataType::Long)
        })
        .kernel(units_between)
        .fails(Fails::Never)
        .doc("unit, start, end", "The number of whole units from `start` to `end`."),
        Function::scalar("months_between", 2..=3, |call| {
            let types = [DataType::Timestamp, DataType::Timestamp, DataType::Boolean];
            call.with_defaults(&[Typed::boolean(true)]).expect(&types)?.run_labelled(DataType::Double)
        })
        .kernel(|inputs| {
            inputs.map(|(end, start, round)| Ok(Some(months_between(end, start, round, inputs.options.zone))))
        })
        .fails(Fails::Never)
        .doc("end, start[, round_off]", "The months from `start` to `end`, with 31 days to a month in the fraction."),
    ]
}

fn units_between(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (zone, mut units) = (inputs.options.zone, Compiled::new(inputs, Unit::named));
    inputs.map(|(unit, start, end): (&str, i64, i64)| {
        let (start, end) = (Local::of(start, zone), Local::of(end, zone));
        // The last day counts only once its time has come round.
        let whole_days = end.days - start.days - i64::from(end.days > start.days && end.micros < start.micros)
            + i64::from(end.days < start.days && end.micros > start.micros);
        let position = |days| {
            let date = Date::of(days);
            date.months() * 32 + date.day
        };
        Ok(Some(match *units.get(unit)? {
            Unit::Months(size) => (position(start.days + whole_days) - position(start.days)) / 32 / size,
            Unit::Days(size) => whole_days / size,
            Unit::Micros(size) => ((end.total_micros() - start.total_micros()) / i128::from(size)) as i64,
        }))
    })
}

fn months_between(end: i64, start: i64, round: bool, zone: Zone) -> f64 {
    let [(end, end_second), (start, start_second)] = [end, start].map(|instant| {
        let days = Local::of(instant, zone).days;
        let midnight = Local::midnight(days).instant(zone).unwrap_or(instant);
        (Date::of(days), (instant - midnight) / MICROS_PER_SECOND)
    });
    let months = (end.months() - start.months()) as f64;
    if end.day == start.day || end.day == end.month_length() && start.day == start.month_length() {
        return months;
    }
    let seconds = (end.day - start.day) * SECONDS_PER_DAY + end_second - start_second;
    let months = months + seconds as f64 / (31 * SECONDS_PER_DAY) as f64;
    if round { (months * 1e8 + 0.5).floor() / 1e8 } else { months }
}

/// Timestamps are compared on the zone's clock, so a day with a change of offset still counts as 24 hours.
fn interval_between(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    if inputs.options.types[0] == DataType::Date {
        return inputs.map(|(end, start): (i32, i32)| {
            or_fail(inputs, (i64::from(end) - i64::from(start)).checked_mul(MICROS_PER_DAY), out_of_range)
        });
    }
    let zone = clock(inputs, 0);
    inputs.map(|(end, start): (i64, i64)| {
        let micros = Local::of(end, zone).total_micros() - Local::of(start, zone).total_micros();
        or_fail(inputs, i64::try_from(micros).ok(), out_of_range)
    })
}
