//! Converts between instants and the wall clock of a time zone, by Java's rules.

use std::sync::OnceLock;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz, TzOffset};
use firesteel_common::settings::Zone;

use super::calendar::{Date, MICROS_PER_DAY, MICROS_PER_SECOND, SECONDS_PER_DAY, is_leap, weekday, year_start};

/// The tables of transitions end with this year, while the rules behind them go on.
const LAST_LISTED_YEAR: i64 = 2099;
const END_OF_TABLES: i64 = 4_102_444_800;
/// A second in 1716, before any region's first transition.
const START_OF_TABLES: i64 = -8_000_000_000;

/// A reading of a wall clock. It has room for any instant in any zone, which microseconds in an `i64` do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Local {
    pub days: i64,
    /// Since midnight.
    pub micros: i64,
}

impl Local {
    #[inline]
    pub fn of(instant: i64, zone: Zone) -> Self {
        let utc = Self { days: instant.div_euclid(MICROS_PER_DAY), micros: instant.rem_euclid(MICROS_PER_DAY) };
        match offset_at(instant, zone) {
            0 => utc,
            offset => utc.plus_micros(offset * MICROS_PER_SECOND),
        }
    }

    pub fn midnight(days: i64) -> Self {
        Self { days, micros: 0 }
    }

    #[must_use]
    pub fn plus_micros(self, micros: i64) -> Self {
        let time = self.micros + micros.rem_euclid(MICROS_PER_DAY);
        let days = self.days + micros.div_euclid(MICROS_PER_DAY) + time / MICROS_PER_DAY;
        Self { days, micros: time % MICROS_PER_DAY }
    }

    /// A skipped reading moves forward by the gap, and a repeated one is its first instant. `None` on overflow.
    #[inline]
    pub fn instant(self, zone: Zone) -> Option<i64> {
        self.at_offset(self.offsets(zone).0)
    }

    /// As [`Local::instant`], but a repeated reading keeps the offset that `origin` has, if it can.
    pub fn instant_like(self, origin: i64, zone: Zone) -> Option<i64> {
        let (first, second) = self.offsets(zone);
        self.at_offset(if first != second && offset_at(origin, zone) == second { second } else { first })
    }

    /// Microseconds since the clock read 1970-01-01 00:00.
    #[inline]
    pub fn total_micros(self) -> i128 {
        i128::from(self.days) * i128::from(MICROS_PER_DAY) + i128::from(self.micros)
    }

    #[inline]
    fn at_offset(self, seconds: i64) -> Option<i64> {
        (self.total_micros() - i128::from(seconds * MICROS_PER_SECOND)).try_into().ok()
    }

    /// The offsets of the first and of the last instant with this reading.
    #[inline]
    fn offsets(self, zone: Zone) -> (i64, i64) {
        let region = match rules(zone) {
            Rules::Fixed(offset) => return (offset, offset),
            Rules::Listed(region) => region,
        };
        let second = self.days.saturating_mul(SECONDS_PER_DAY).saturating_add(self.micros / MICROS_PER_SECOND);
        if let Some(offset) = steady_offset(second, region) {
            return (offset, offset);
        }
        let listed = listed_time(second, region);
        let (first, last) = match region.offset_from_local_datetime(&listed) {
            LocalResult::Single(offset) => (offset, offset),
            LocalResult::Ambiguous(first, last) => (first, last),
            LocalResult::None => {
                let before = region_offset(listed.and_utc().timestamp() - SECONDS_PER_DAY, region);
                (before, before)
            }
        };
        (seconds_of(first), seconds_of(last))
    }
}

enum Rules {
    Fixed(i64),
    Listed(Tz),
}

#[inline]
fn rules(zone: Zone) -> Rules {
    match zone {
        Zone::Offset(offset) => Rules::Fixed(offset.local_minus_utc().into()),
        Zone::Region(Tz::UTC | Tz::Etc__UTC | Tz::GMT | Tz::Etc__GMT) => Rules::Fixed(0),
        Zone::Region(region) => Rules::Listed(region),
    }
}

/// How many seconds the zone's clock is ahead of UTC at this instant.
#[inline]
pub fn offset_at(instant: i64, zone: Zone) -> i64 {
    match rules(zone) {
        Rules::Fixed(offset) => offset,
        Rules::Listed(region) => {
            let second = instant.div_euclid(MICROS_PER_SECOND);
            steady_offset(second, region).unwrap_or_else(|| seconds_of(region_offset(second, region)))
        }
    }
}

/// The region's offset in a week from 1970 on, unless it changes within a day of that week. So `second` may be an
/// instant or a reading of the clock.
#[inline]
fn steady_offset(second: i64, region: Tz) -> Option<i64> {
    type Weeks = OnceLock<Vec<Option<i32>>>;
    static REGIONS: [Weeks; TZ_VARIANTS.len()] = [const { Weeks::new() }; TZ_VARIANTS.len()];
    let weeks = REGIONS.get(region as usize)?.get_or_init(|| {
        let on_day = |day: i64| region_offset(day * SECONDS_PER_DAY, region).fix().local_minus_utc();
        let days: Vec<_> = (-1..END_OF_TABLES / SECONDS_PER_DAY).map(on_day).collect();
        days.windows(10).step_by(7).map(|days| days.iter().all(|day| *day == days[0]).then_some(days[0])).collect()
    });
    weeks.get(usize::try_from(second).ok()? / (7 * SECONDS_PER_DAY as usize))?.map(i64::from)
}

pub(super) fn region_offset(second: i64, region: Tz) -> TzOffset {
    region.offset_from_utc_datetime(&listed_time(second, region))
}

fn seconds_of(offset: TzOffset) -> i64 {
    offset.fix().local_minus_utc().into()
}

/// A time that the tables cover, at which the region's rules give what they give at `second`.
fn listed_time(second: i64, region: Tz) -> NaiveDateTime {
    let listed = if second < END_OF_TABLES { second.max(START_OF_TABLES) } else { in_like_year(second, region) };
    DateTime::from_timestamp(listed, 0).unwrap_or_default().naive_utc()
}

/// Yearly rules name weekdays, so they act alike in years with the same calendar.
fn in_like_year(second: i64, region: Tz) -> i64 {
    let [july, december] = [180, 10].map(|days| END_OF_TABLES - days * SECONDS_PER_DAY);
    if region_offset(july, region).fix() == region_offset(december, region).fix() {
        return december;
    }
    let calendar = |year| (is_leap(year), weekday(year_start(year)));
    let year = Date::of(second / SECONDS_PER_DAY).year;
    let like = (LAST_LISTED_YEAR - 27..=LAST_LISTED_YEAR).find(|listed| calendar(*listed) == calendar(year));
    second - (year_start(year) - year_start(like.unwrap_or(LAST_LISTED_YEAR))) * SECONDS_PER_DAY
}

/// The TIMESTAMP_NTZ that the zone's clock shows at an instant. It saturates in the last hours of the range.
pub fn to_local(instant: i64, zone: Zone) -> i64 {
    instant.saturating_add(offset_at(instant, zone) * MICROS_PER_SECOND)
}

/// The instant at which the zone's clock shows a TIMESTAMP_NTZ. It saturates in the last hours of the range.
pub fn to_instant(local: i64, zone: Zone) -> i64 {
    local.saturating_sub(Local::of(local, Zone::UTC).offsets(zone).0 * MICROS_PER_SECOND)
}

/// The date in the zone at an instant.
#[inline]
pub fn date_of(instant: i64, zone: Zone) -> i32 {
    // Instants span 2^28 days.
    Local::of(instant, zone).days as i32
}

/// The first instant of a date, or `None` if that is out of range.
pub fn start_of_day(date: i32, zone: Zone) -> Option<i64> {
    Local::midnight(date.into()).instant(zone)
}
