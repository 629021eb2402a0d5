//! Rounds dates and timestamps down to a unit.

use arrow::array::ArrayRef;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Result};

use super::calendar::{Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, weekday};
use super::zone::Local;
use super::{or_fail, out_of_range};
use crate::kernel::Compiled;
use crate::{Fails, Function, Inputs};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::simple("trunc", [DataType::Date, DataType::String], DataType::Date, truncate_dates)
            .fails(Fails::Never)
            .doc("date, unit", "The first day of the date's YEAR, QUARTER, MONTH or WEEK; NULL for another unit."),
        Function::simple("date_trunc", [DataType::String, DataType::Timestamp], DataType::Timestamp, truncate_instants)
            .doc("unit, timestamp", "The start of the timestamp's YEAR to MICROSECOND; NULL for another unit."),
    ]
}

#[derive(Clone, Copy)]
enum Level {
    Months(i64),
    Week,
    Micros(i64),
}

impl Level {
    fn named(name: &str) -> Result<Option<Self>> {
        Ok(Some(match name.to_ascii_uppercase().as_str() {
            "YEAR" | "YYYY" | "YY" => Self::Months(12),
            "QUARTER" => Self::Months(3),
            "MONTH" | "MON" | "MM" => Self::Months(1),
            "WEEK" => Self::Week,
            "DAY" | "DD" => Self::Micros(MICROS_PER_DAY),
            "HOUR" => Self::Micros(MICROS_PER_HOUR),
            "MINUTE" => Self::Micros(MICROS_PER_MINUTE),
            "SECOND" => Self::Micros(MICROS_PER_SECOND),
            "MILLISECOND" => Self::Micros(1000),
            "MICROSECOND" => Self::Micros(1),
            _ => return Ok(None),
        }))
    }

    /// `None` for a day or less.
    fn first_day(self, days: i64) -> Option<i64> {
        match self {
            Self::Months(size) => {
                let date = Date::of(days);
                Some(Date { month: date.month - (date.month - 1) % size, day: 1, ..date }.days())
            }
            Self::Week => Some(days - weekday(days)),
            Self::Micros(_) => None,
        }
    }

    fn first_instant(self, instant: i64, zone: Zone) -> Option<i64> {
        let local = Local::of(instant, zone);
        match self {
            Self::Micros(size) => {
                Local { micros: local.micros - local.micros % size, ..local }.instant_like(instant, zone)
            }
            _ => Local::midnight(self.first_day(local.days)?).instant(zone),
        }
    }
}

fn truncate_dates(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut levels = Compiled::new(inputs, Level::named);
    inputs.map(|(days, unit): (i32, &str)| {
        Ok(levels.get(unit)?.and_then(|level| level.first_day(days.into())).map(|first| first as i32))
    })
}

fn truncate_instants(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut levels = Compiled::new(inputs, Level::named);
    inputs.map(|(unit, instant): (&str, i64)| match levels.get(unit)? {
        Some(level) => or_fail(inputs, level.first_instant(instant, inputs.options.zone), out_of_range),
        None => Ok(None),
    })
}
