//! Intervals as text: `1-2`, `INTERVAL '1 02:03' DAY TO MINUTE` and `1 years 2 days`.

use arrow::datatypes::IntervalMonthDayNano;
use firesteel_common::IntervalUnit::{self, Day, Hour, Minute, Month, Second, Year};
use firesteel_common::{Error, Result, bail, error};

use super::calendar::{MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::text::{Cursor, fraction_micros, trim, write_fraction, write_padded};

pub(super) const UNITS: [IntervalUnit; 6] = [Year, Month, Day, Hour, Minute, Second];

/// One `unit` in the measure of its interval type: months or microseconds.
pub fn unit_size(unit: IntervalUnit) -> i64 {
    match unit {
        Year => 12,
        Month => 1,
        Day => MICROS_PER_DAY,
        Hour => MICROS_PER_HOUR,
        Minute => MICROS_PER_MINUTE,
        Second => MICROS_PER_SECOND,
    }
}

fn units(first: IntervalUnit, last: IntervalUnit) -> impl Iterator<Item = IntervalUnit> {
    UNITS.into_iter().filter(move |unit| (first..=last).contains(unit))
}

/// What stands before a unit that is not the first, and how many of it make the unit before.
fn separator_and_limit(unit: IntervalUnit) -> (u8, i64) {
    match unit {
        Year | Month => (b'-', 12),
        Day | Hour => (b' ', 24),
        Minute | Second => (b':', 60),
    }
}

/// `DAY` or `DAY TO SECOND`.
fn qualifier(first: IntervalUnit, last: IntervalUnit) -> String {
    if first == last { first.to_string() } else { format!("{first} to {last}") }.to_uppercase()
}

/// Reads the months in `[+-]y-m`, or in the same as a literal: `INTERVAL '1-2' YEAR TO MONTH`.
pub fn parse_year_month(text: &str, first: IntervalUnit, last: IntervalUnit) -> Result<i32> {
    parse_fields(text, first, last)?.try_into().map_err(|_| out_of_range(text))
}

/// Reads the microseconds in `[+-]d h:m:s.n`, or in the same as a literal, with only the units `first` to `last`.
pub fn parse_day_time(text: &str, first: IntervalUnit, last: IntervalUnit) -> Result<i64> {
    parse_fields(text, first, last)?.try_into().map_err(|_| out_of_range(text))
}

fn out_of_range(text: &str) -> Error {
    error!("INVALID_INTERVAL_FORMAT.INTERVAL_PARSING", "A field of the interval '{text}' is out of range.")
}

fn parse_fields(text: &str, first: IntervalUnit, last: IntervalUnit) -> Result<i128> {
    let malformed = || {
        let mut example = String::new();
        write_fields(units(first, last).map(unit_size).sum(), first, last, &mut example);
        let class = match first {
            Year | Month => "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING",
            _ => "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING_WITH_NOTICE",
        };
        Error::new(class, format!("'{text}' is not an INTERVAL {}. Write it like '{example}'.", qualifier(first, last)))
    };
    let (outer_sign, fields) = unwrap_literal(trim(text), first, last).ok_or_else(malformed)?;
    let mut cursor = Cursor(fields);
    let sign = outer_sign * cursor.sign();
    let mut total = 0;
    for unit in units(first, last) {
        let (separator, limit) = separator_and_limit(unit);
        let count = match unit == first {
            true => cursor.number(1, 18),
            false => cursor.eat(separator).then(|| cursor.number(1, if unit == Month { 18 } else { 2 })).flatten(),
        };
        let count = count.ok_or_else(malformed)?;
        if unit != first && count >= limit {
            return Err(out_of_range(text));
        }
        total += i128::from(count) * i128::from(unit_size(unit));
    }
    if last == Second && cursor.eat(b'.') {
        let digits = Some(cursor.digits()).filter(|digits| (1..=9).contains(&digits.len()));
        total += i128::from(fraction_micros(digits.ok_or_else(malformed)?));
    }
    if cursor.0.is_empty() { Ok(total * i128::from(sign)) } else { Err(malformed()) }
}

/// The sign and the quoted text of `INTERVAL -'text' UNIT TO UNIT`. Other text is returned as it is.
fn unwrap_literal(text: &str, first: IntervalUnit, last: IntervalUnit) -> Option<(i64, &str)> {
    let Some((before, rest)) = text.split_once('\'') else { return Some((1, text)) };
    let (fields, after) = rest.split_once('\'')?;
    let (keyword, sign) = before.split_once(char::is_whitespace)?;
    let mut sign_text = Cursor(sign.trim_start());
    let sign = sign_text.sign();
    let written = after.split_whitespace().collect::<Vec<_>>().join(" ");
    let fits = after.starts_with(char::is_whitespace) && written.eq_ignore_ascii_case(&qualifier(first, last));
    (fits && keyword.eq_ignore_ascii_case("interval") && sign_text.0.is_empty()).then_some((sign, fields))
}

/// Appends `INTERVAL '1-2' YEAR TO MONTH`.
pub fn write_year_month(months: i32, first: IntervalUnit, last: IntervalUnit, out: &mut String) {
    write_day_time(months.into(), first, last, out);
}

/// Appends `INTERVAL '1 02:03:04.5' DAY TO SECOND`.
pub fn write_day_time(micros: i64, first: IntervalUnit, last: IntervalUnit, out: &mut String) {
    out.push_str("INTERVAL '");
    write_fields(micros, first, last, out);
    if last == Second {
        write_fraction((micros % MICROS_PER_SECOND).abs(), out);
    }
    out.push_str("' ");
    out.push_str(&qualifier(first, last));
}

/// Appends `1-2`.
pub fn write_hive_year_month(months: i32, out: &mut String) {
    write_fields(months.into(), Year, Month, out);
}

/// Appends `1 02:03:04.500000000`.
pub fn write_hive_day_time(micros: i64, out: &mut String) {
    write_fields(micros, Day, Second, out);
    out.push('.');
    write_padded((micros % MICROS_PER_SECOND).unsigned_abs() * 1000, 9, out);
}

fn write_fields(value: i64, first: IntervalUnit, last: IntervalUnit, out: &mut String) {
    if value < 0 {
        out.push('-');
    }
    let mut rest = value.unsigned_abs();
    for unit in units(first, last) {
        if unit != first {
            out.push(separator_and_limit(unit).0.into());
        }
        let size = unit_size(unit).unsigned_abs();
        write_padded(rest / size, if unit > Day { 2 } else { 1 }, out);
        rest %= size;
    }
}

/// The three independent parts of a calendar interval.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parts {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Parts {
    /// `None` past 292 years of hours, minutes and seconds: Arrow holds those as nanoseconds.
    pub fn to_arrow(self) -> Option<IntervalMonthDayNano> {
        Some(IntervalMonthDayNano::new(self.months, self.days, self.micros.checked_mul(1000)?))
    }

    /// Reads `[interval] 1 year -2 days 3.5 seconds`. Also gives the unit that each pair counts towards.
    pub fn parse(text: &str) -> Result<(Self, Vec<IntervalUnit>)> {
        let lower = trim(text).to_ascii_lowercase();
        let mut words = lower.split(|c| c <= ' ').filter(|word| !word.is_empty()).peekable();
        words.next_if_eq(&"interval");
        if words.peek().is_none() {
            bail!("INVALID_INTERVAL_FORMAT.INPUT_IS_EMPTY", "The interval '{text}' is empty. Write it like '2 days'.");
        }
        let (mut parts, mut units) = (Self::default(), Vec::new());
        while let Some(word) = words.next() {
            let mut number = Cursor(word);
            let sign = number.sign();
            if number.0.is_empty() {
                number.0 = words.next().unwrap_or_default();
            }
            let (whole, fraction) = (number.digits(), number.eat(b'.').then(|| number.digits()));
            let no_digits = whole.is_empty() && fraction.is_none_or(str::is_empty);
            if no_digits || !number.0.is_empty() || fraction.is_some_and(|digits| digits.len() > 9) {
                bail!("INVALID_INTERVAL_FORMAT.INVALID_VALUE", "'{word}' in the interval '{text}' is not a number.");
            }
            let name = words.next().unwrap_or_default();
            let Some((unit, size)) = named_unit(name) else {
                bail!("INVALID_INTERVAL_FORMAT.INVALID_UNIT", "The interval '{text}' needs a unit after {word}.");
            };
            if fraction.is_some() && size != MICROS_PER_SECOND {
                bail!("INVALID_INTERVAL_FORMAT.INVALID_FRACTION", "In '{text}', only seconds can have a fraction.");
            }
            let count = if whole.is_empty() { Some(0) } else { whole.parse::<i64>().ok() };
            let amount = count.map(|count| i128::from(count) * i128::from(size));
            let fraction = i128::from(fraction.map_or(0, fraction_micros));
            let sum = amount.and_then(|amount| parts.plus(unit, (amount + fraction) * i128::from(sign)));
            parts = sum.ok_or_else(|| too_long(text))?;
            units.push(unit);
        }
        Ok((parts, units))
    }

    fn plus(self, unit: IntervalUnit, amount: i128) -> Option<Self> {
        Some(match unit {
            Year | Month => Self { months: self.months.checked_add(amount.try_into().ok()?)?, ..self },
            Day => Self { days: self.days.checked_add(amount.try_into().ok()?)?, ..self },
            _ => Self { micros: self.micros.checked_add(amount.try_into().ok()?)?, ..self },
        })
    }
}

impl From<IntervalMonthDayNano> for Parts {
    fn from(interval: IntervalMonthDayNano) -> Self {
        Self { months: interval.months, days: interval.days, micros: interval.nanoseconds / 1000 }
    }
}

fn too_long(text: &str) -> Error {
    error!("INVALID_INTERVAL_FORMAT.ARITHMETIC_EXCEPTION", "The interval '{text}' is too long.")
}

/// The unit that a word counts towards, and its size in months, days or microseconds.
fn named_unit(word: &str) -> Option<(IntervalUnit, i64)> {
    Some(match word.strip_suffix('s').unwrap_or(word) {
        "year" => (Year, 12),
        "month" => (Month, 1),
        "week" => (Day, 7),
        "day" => (Day, 1),
        "hour" => (Hour, MICROS_PER_HOUR),
        "minute" => (Minute, MICROS_PER_MINUTE),
        "second" => (Second, MICROS_PER_SECOND),
        "millisecond" => (Second, 1000),
        "microsecond" => (Second, 1),
        _ => return None,
    })
}

/// Reads a calendar interval: `1 year -2 days 3.5 seconds`.
pub fn parse_calendar(text: &str) -> Result<IntervalMonthDayNano> {
    Parts::parse(text)?.0.to_arrow().ok_or_else(|| too_long(text))
}

/// Appends `1 years -2 days 3.5 seconds`.
pub fn write_calendar(interval: IntervalMonthDayNano, out: &mut String) {
    let Parts { months, days, micros } = interval.into();
    let start = out.len();
    let whole = [
        (i64::from(months / 12), " years "),
        (i64::from(months % 12), " months "),
        (i64::from(days), " days "),
        (micros / MICROS_PER_HOUR, " hours "),
        (micros / MICROS_PER_MINUTE % 60, " minutes "),
    ];
    for (count, unit) in whole.into_iter().filter(|(count, _)| *count != 0) {
        out.push_str(itoa::Buffer::new().format(count));
        out.push_str(unit);
    }
    let rest = micros % MICROS_PER_MINUTE;
    if rest == 0 && out.len() > start {
        out.pop();
        return;
    }
    if rest < 0 {
        out.push('-');
    }
    write_padded((rest / MICROS_PER_SECOND).unsigned_abs(), 1, out);
    write_fraction((rest % MICROS_PER_SECOND).abs(), out);
    out.push_str(" seconds");
}
