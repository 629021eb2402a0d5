//! Dates of the calendar that Spark 2, Hive and ORC use: Julian before 15 October 1582.
//!
//! A date keeps its year, month and day when it moves between the calendars, so its number changes. A timestamp keeps
//! its clock time, and moves before 1900 too, because Java's old time zones have no local mean time.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Date32Type, TimestampMicrosecondType};
use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::OffsetComponents;
use firesteel_common::settings::Zone;
use firesteel_common::settings::files::Rebase;
use firesteel_common::{Result, bail};
use firesteel_functions::datetime::zone::{to_instant, to_local};

/// 15 October 1582.
const FIRST_GREGORIAN_DAY: i32 = -141_427;
/// 1 January 1900.
const FIRST_MODERN_MICROS: i64 = -2_208_988_800_000_000;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// 1 March of the year 0 in each calendar. A year that starts in March ends with its leap day.
const JULIAN_ORIGIN: i64 = -719_470;
const GREGORIAN_ORIGIN: i64 = -719_468;

/// How the dates and timestamps of one file are to be read.
#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    pub datetimes: Rebase,
    pub int96: Rebase,
    /// The zone of the writer.
    pub zone: Zone,
}

impl Calendar {
    pub fn dates(&self, array: ArrayRef) -> Result<ArrayRef> {
        let days = array.as_primitive::<Date32Type>();
        if !must_rebase(self.datetimes, || days.iter().flatten().any(|day| day < FIRST_GREGORIAN_DAY))? {
            return Ok(array);
        }
        Ok(Arc::new(days.unary::<_, Date32Type>(from_hybrid_day)))
    }

    pub fn timestamps(&self, array: ArrayRef, int96: bool) -> Result<ArrayRef> {
        let micros = array.as_primitive::<TimestampMicrosecondType>();
        let mode = if int96 { self.int96 } else { self.datetimes };
        if !must_rebase(mode, || micros.iter().flatten().any(|instant| instant < FIRST_MODERN_MICROS))? {
            return Ok(array);
        }
        let offset = standard_offset_micros(self.zone);
        let rebased = micros.unary::<_, TimestampMicrosecondType>(|instant| match instant {
            FIRST_MODERN_MICROS.. => instant,
            _ => to_instant(move_day(instant.saturating_add(offset), from_hybrid_day), self.zone),
        });
        Ok(Arc::new(rebased.with_timezone_opt(micros.timezone())))
    }
}

/// The instant at which a clock in `to` shows what one in `from` shows at `instant`, by Java's old time zones.
pub fn with_same_clock(instant: i64, from: Zone, to: Zone) -> i64 {
    match instant {
        _ if from == to => instant,
        FIRST_MODERN_MICROS.. => to_instant(to_local(instant, from), to),
        _ => instant.saturating_add(standard_offset_micros(from) - standard_offset_micros(to)),
    }
}

fn must_rebase(mode: Rebase, has_ancient: impl Fn() -> bool) -> Result<bool> {
    match mode {
        Rebase::Corrected => Ok(false),
        Rebase::Legacy => Ok(has_ancient()),
        Rebase::Exception if has_ancient() => bail!(
            "INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME",
            "A file holds a date before 1582-10-15 or a timestamp before 1900, and does not say in which calendar. Set \
             spark.sql.parquet.datetimeRebaseModeInRead and int96RebaseModeInRead to LEGACY if Spark 2 or Hive wrote \
             it, or else to CORRECTED."
        ),
        Rebase::Exception => Ok(false),
    }
}

/// The offset that Java's old time zones give to every time before 1900: today's, without daylight saving.
fn standard_offset_micros(zone: Zone) -> i64 {
    let today = DateTime::from_timestamp(1_750_000_000, 0).unwrap_or_default().naive_utc();
    let seconds = match zone {
        Zone::Offset(offset) => offset.fix().local_minus_utc().into(),
        Zone::Region(region) => region.offset_from_utc_datetime(&today).base_utc_offset().num_seconds(),
    };
    seconds * 1_000_000
}

fn move_day(micros: i64, change: fn(i32) -> i32) -> i64 {
    let day = micros.div_euclid(MICROS_PER_DAY);
    micros.saturating_add((i64::from(change(day as i32)) - day) * MICROS_PER_DAY)
}

/// A Julian leap day that the Gregorian calendar lacks becomes 1 March.
fn from_hybrid_day(day: i32) -> i32 {
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let year = (4 * (i64::from(day) - JULIAN_ORIGIN) + 3).div_euclid(1461);
    (i64::from(day) + GREGORIAN_ORIGIN - JULIAN_ORIGIN - dropped_leap_days(year)) as i32
}

fn dropped_leap_days(year: i64) -> i64 {
    year.div_euclid(100) - year.div_euclid(400)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_keeps_its_name() {
        // 0001-01-01, 1000-03-01 and 1582-10-04.
        for (hybrid, proleptic) in [(-719_164, -719_162), (-354_220, -354_226), (-141_428, -141_438), (0, 0)] {
            assert_eq!(from_hybrid_day(hybrid), proleptic);
        }
    }
}
