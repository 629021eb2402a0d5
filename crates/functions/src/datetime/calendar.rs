//! The proleptic Gregorian calendar. Spark's dates span 11 million years, far more than any date library's.
//!
//! A *day* is a count of days since 1970-01-01.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;
pub const SECONDS_PER_DAY: i64 = 86_400;

/// 1858-11-17.
pub const MODIFIED_JULIAN_EPOCH: i64 = -40_587;

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// In the order of [`weekday`].
pub const WEEKDAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const DAYS_PER_ERA: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Years that begin in March have their leap day last.
const EPOCH_SHIFT: i64 = 719_468;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Date {
    /// `None` if the calendar has no such date.
    pub fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        let valid = year.abs() <= 999_999_999 && (1..=12).contains(&month) && day >= 1;
        (valid && day <= month_length(year, month)).then_some(Self { year, month, day })
    }

    #[inline]
    pub fn of(days: i64) -> Self {
        let shifted = days + EPOCH_SHIFT;
        let (era, day_of_era) = (shifted.div_euclid(DAYS_PER_ERA), shifted.rem_euclid(DAYS_PER_ERA) as u32);
        let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let since_march = (5 * day_of_year + 2) / 153;
        let month = if since_march < 10 { since_march + 3 } else { since_march - 9 };
        Self {
            year: era * 400 + i64::from(year_of_era) + i64::from(month <= 2),
            month: month.into(),
            day: (day_of_year - (153 * since_march + 2) / 5 + 1).into(),
        }
    }

    #[inline]
    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (era, year_of_era) = (year.div_euclid(400), year.rem_euclid(400));
        let day_of_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        era * DAYS_PER_ERA + 365 * year_of_era + year_of_era / 4 - year_of_era / 100 + day_of_year - EPOCH_SHIFT
    }

    /// Months since January of year 0.
    pub fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }

    pub fn month_length(self) -> i64 {
        month_length(self.year, self.month)
    }

    pub fn quarter(self) -> i64 {
        (self.month + 2) / 3
    }
}

pub fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

fn month_length(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(is_leap(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The day of January 1.
pub fn year_start(year: i64) -> i64 {
    Date { year, month: 1, day: 1 }.days()
}

/// 0 for Monday to 6 for Sunday.
pub fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7)
}

/// Keeps the day of the month, unless the new month is too short for it.
pub fn add_months(days: i64, months: i64) -> i64 {
    let date = Date::of(days);
    let total = date.months() + months;
    let (year, month) = (total.div_euclid(12), total.rem_euclid(12) + 1);
    Date { year, month, day: date.day.min(month_length(year, month)) }.days()
}
