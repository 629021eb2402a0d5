//! `sequence`: an array that runs from one integer, date or timestamp to another.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType as Arrow, IntervalMonthDayNano};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Result, bail, error};

use super::lists::{Shape, check_generated};
use super::operands::element_type;
use crate::datetime::calendar::MICROS_PER_DAY;
use crate::datetime::interval::Parts;
use crate::datetime::shift::add_parts;
use crate::datetime::zone::{date_of, start_of_day};
use crate::kernel::{Column, Row};
use crate::{Call, Function, Inputs, Typed, coercion};

pub(super) fn functions() -> Vec<Function> {
    vec![Function::scalar("sequence", 2..=3, resolve).kernel(sequence).doc(
        "start, stop[, step]",
        "The integers, dates or timestamps from `start` to `stop`; the step is 1, or 1 day, towards `stop`.",
    )]
}

fn resolve(mut call: Call<'_>) -> Result<Typed> {
    let is_interval = |arg: &Typed| {
        use DataType::{CalendarInterval, DayTimeInterval, YearMonthInterval};
        matches!(arg.data_type, CalendarInterval | DayTimeInterval(..) | YearMonthInterval(..))
    };
    let by_interval = call.args.get(2).is_some_and(is_interval);
    let alike = if by_interval { 2 } else { call.args.len() };
    let element = match coercion::wider_type(call.args[..alike].iter().map(|arg| &arg.data_type), call.context) {
        Some(integral) if integral.is_integral() && !by_interval => integral,
        Some(time @ (DataType::Date | DataType::Timestamp | DataType::TimestampNtz)) if alike == 2 => time,
        _ => bail!(
            "DATATYPE_MISMATCH.SEQUENCE_WRONG_INPUT_TYPES",
            "Cannot resolve \"{}\": it takes integers, or else two dates or timestamps and an interval.",
            call.label()
        ),
    };
    for index in 0..alike {
        call.cast_at(index, if element.is_integral() { &DataType::Long } else { &element })?;
    }
    call.run(DataType::array(element))
}

fn sequence(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let element = element_type(&inputs.options.returns);
    let zone = if element == DataType::TimestampNtz { Zone::UTC } else { inputs.options.zone };
    let bounds = match element {
        DataType::Date => rows(inputs, |(start, stop): (i32, i32)| (start.into(), stop.into()))?,
        _ => rows(inputs, |bounds: (i64, i64)| bounds)?,
    };
    let steps = steps(inputs, &bounds, element.is_integral())?;
    let rows = bounds.into_iter().zip(steps).map(|(bounds, step)| bounds.zip(step));
    let (shape, values) = Shape::fill(rows, |((start, stop), step), values| match (&element, step) {
        (DataType::Date, Parts { months: 0, days, micros: 0 }) => count_up(start, stop, days.into(), values),
        (DataType::Date, Parts { months: 0, days: 0, .. }) => {
            Err(bad_step("A sequence of dates must step by a day or more."))
        }
        (DataType::Date, _) => walk_dates(start, stop, step, zone, values),
        (_, Parts { months: 0, days: 0, micros }) => count_up(start, stop, micros, values),
        _ => walk(start, stop, step, zone, values),
    })?;
    let values: ArrayRef = Arc::new(Int64Array::from(values));
    let values = if element == DataType::Date { cast(&values, &Arrow::Int32)? } else { values };
    shape.list(cast(&values, &element.to_arrow())?)
}

fn rows<'a, R: Row<'a>, T>(inputs: &'a Inputs<'_>, read: impl Fn(R) -> T) -> Result<Vec<Option<T>>> {
    let mut rows = Vec::with_capacity(inputs.rows);
    R::each(inputs, |row| {
        rows.push(row.map(&read));
        Ok(())
    })?;
    Ok(rows)
}

/// An integer step is held as microseconds.
fn steps(inputs: &Inputs<'_>, bounds: &[Option<(i64, i64)>], integral: bool) -> Result<Vec<Option<Parts>>> {
    fn column<'a, C: Column<'a>>(inputs: &'a Inputs<'_>, step: fn(C) -> Parts) -> Result<Vec<Option<Parts>>> {
        let mut nulls = None;
        let (values, mask) = inputs.open::<C>(2, &mut nulls)?;
        let valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        Ok((0..inputs.rows).map(|row| valid(row).then(|| step(C::read(&values, row & mask)))).collect())
    }
    const NONE: Parts = Parts { months: 0, days: 0, micros: 0 };
    match inputs.options.types.get(2) {
        Some(DataType::CalendarInterval) => column::<IntervalMonthDayNano>(inputs, Parts::from),
        Some(DataType::YearMonthInterval(..)) => column(inputs, |months| Parts { months, ..NONE }),
        Some(DataType::DayTimeInterval(..)) => column(inputs, |micros: i64| Parts {
            days: (micros / MICROS_PER_DAY) as i32,
            micros: micros % MICROS_PER_DAY,
            ..NONE
        }),
        Some(_) => column(inputs, |micros| Parts { micros, ..NONE }),
        None => {
            let unit =
                |sign: i32| if integral { Parts { micros: sign.into(), ..NONE } } else { Parts { days: sign, ..NONE } };
            Ok(bounds.iter().map(|row| row.map(|(start, stop)| unit(if start <= stop { 1 } else { -1 }))).collect())
        }
    }
}

fn bad_step(message: &str) -> Error {
    error!("INVALID_PARAMETER_VALUE.STEP", "{message}")
}

/// How many steps of this size fit, counting the start. Fails if they lead away from `stop`, or are too many.
fn length(start: i64, stop: i64, step: i128, so_far: usize) -> Result<usize> {
    let distance = i128::from(stop) - i128::from(start);
    if distance != 0 && distance.signum() != step.signum() {
        return Err(bad_step("The step of this `sequence` does not lead from its start to its stop."));
    }
    let length = usize::try_from(distance.checked_div(step).unwrap_or(0) + 1).unwrap_or(usize::MAX);
    check_generated(so_far.saturating_add(length))?;
    Ok(length)
}

fn count_up(start: i64, stop: i64, step: i64, values: &mut Vec<i64>) -> Result<()> {
    let length = length(start, stop, step.into(), values.len())? as i64;
    values.extend((0..length).map(|index| start.wrapping_add(index.wrapping_mul(step))));
    Ok(())
}

/// Each value is a whole number of steps from the start, so that a short month does not shift those after it.
fn walk(start: i64, stop: i64, step: Parts, zone: Zone, values: &mut Vec<i64>) -> Result<()> {
    let days = i128::from(step.months) * 28 + i128::from(step.days);
    let estimate = days * i128::from(MICROS_PER_DAY) + i128::from(step.micros);
    // Months and days vary in length, and may pull in opposite ways. This bound only makes sure that the walk ends.
    let most = 2 * length(start, stop, estimate, values.len())? as i64 + 2;
    let moments = (0..if estimate == 0 { 1 } else { most }).map_while(|steps| {
        step.micros.checked_mul(steps)?;
        add_parts(start, step, steps, zone)
    });
    values.extend(moments.take_while(|&moment| if estimate > 0 { moment <= stop } else { moment >= stop }));
    Ok(())
}

fn walk_dates(start: i64, stop: i64, step: Parts, zone: Zone, values: &mut Vec<i64>) -> Result<()> {
    let midnight = |date: i64| {
        start_of_day(date as i32, zone).ok_or_else(|| error!("DATETIME_OVERFLOW", "The date is too far from today."))
    };
    let first = values.len();
    walk(midnight(start)?, midnight(stop)?, step, zone, values)?;
    values[first..].iter_mut().for_each(|moment| *moment = date_of(*moment, zone).into());
    Ok(())
}
