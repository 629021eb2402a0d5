//! Dates and timestamps as text, in the forms that CAST reads and writes.

use firesteel_common::settings::Zone;

use super::calendar::{Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use super::zone::Local;

/// The text of 00 to 99.
const PAIRS: &str = "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748\
                     49505152535455565758596061626364656667686970717273747576777879808182838485868788899091929394959697\
                     9899";

/// Reads `[+-]yyyy[-m[-d[( |T)anything]]]`.
pub fn parse_date(text: &str) -> Option<i32> {
    let mut cursor = Cursor(trim(text));
    let (date, complete) = cursor.date(7)?;
    let ends = cursor.0.is_empty() || complete && cursor.0.starts_with([' ', 'T']);
    date.days().try_into().ok().filter(|_| ends)
}

/// Reads a date, a time of today, or both. `zone` applies unless the text ends with one.
pub fn parse_timestamp(text: &str, zone: Zone) -> Option<i64> {
    let written = Written::parse(text)?;
    let zone = written.zone.unwrap_or(zone);
    let days = written.days.unwrap_or_else(|| Local::of(chrono::Utc::now().timestamp_micros(), zone).days);
    Local { days, micros: written.micros }.instant(zone)
}

/// Reads a date with an optional time. A zone in the text is checked and ignored.
pub fn parse_timestamp_ntz(text: &str) -> Option<i64> {
    let written = Written::parse(text)?;
    Local { days: written.days?, micros: written.micros }.instant(Zone::UTC)
}

/// Reads `h:m[:s[.fraction]] [AM|PM]`, as nanoseconds since midnight.
pub fn parse_time(text: &str) -> Option<i64> {
    let upper = trim(text).to_ascii_uppercase();
    let clock = upper.strip_suffix("AM").or_else(|| upper.strip_suffix("PM"));
    let Written { days: None, micros, zone: None } = Written::parse(clock.unwrap_or(&upper))? else { return None };
    let half_day = 12 * MICROS_PER_HOUR;
    match clock {
        None => Some(micros * 1000),
        Some(_) => (1..=12)
            .contains(&(micros / MICROS_PER_HOUR))
            .then(|| (micros % half_day + if upper.ends_with("PM") { half_day } else { 0 }) * 1000),
    }
}

/// Whether the text is a timestamp that names its zone.
pub fn has_zone(text: &str) -> bool {
    Written::parse(text).is_some_and(|written| written.zone.is_some())
}

/// Drops ASCII white space and control characters from both ends.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ' || c == '\x7f')
}

/// The parts of a timestamp's text.
struct Written {
    days: Option<i64>,
    micros: i64,
    zone: Option<Zone>,
}

impl Written {
    fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(trim(text));
        let only_time = text.starts_with('T') && cursor.eat(b'T') || cursor.0.bytes().take(3).any(|byte| byte == b':');
        let mut days = None;
        if !only_time {
            let (date, complete) = cursor.date(6)?;
            days = Some(date.days());
            if cursor.0.is_empty() {
                return Some(Self { days, micros: 0, zone: None });
            }
            (complete && (cursor.eat(b' ') || cursor.eat(b'T'))).then_some(())?;
        }
        let (micros, complete) = cursor.time()?;
        let zone = match cursor.0 {
            "" => None,
            id if complete => Some(Zone::from_id(trim(id))?),
            _ => return None,
        };
        Some(Self { days, micros, zone })
    }
}

/// The text that is still to be read.
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn eat(&mut self, ascii: u8) -> bool {
        let found = self.0.as_bytes().first() == Some(&ascii);
        if found {
            self.0 = &self.0[1..];
        }
        found
    }

    /// Skips `word`, in any ASCII case, if the text starts with it.
    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let rest = self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
        rest.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// -1 after a minus, and 1 after a plus or nothing.
    pub fn sign(&mut self) -> i64 {
        if !self.eat(b'+') && self.eat(b'-') { -1 } else { 1 }
    }

    #[inline]
    pub fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    /// A number of `least` to `most` digits, where `most` is at most 18.
    #[inline]
    pub fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let digits = self.digits();
        (least..=most).contains(&digits.len()).then(|| value_of(digits.bytes()))
    }

    /// The date, and whether its day was written.
    fn date(&mut self, year_digits: usize) -> Option<(Date, bool)> {
        let year = self.sign() * self.number(4, year_digits)?;
        let month = if self.eat(b'-') { self.number(1, 2)? } else { 1 };
        let complete = self.eat(b'-');
        let day = if complete { self.number(1, 2)? } else { 1 };
        Some((Date::new(year, month, day)?, complete))
    }

    /// The microseconds since midnight, and whether seconds were written.
    fn time(&mut self) -> Option<(i64, bool)> {
        let hour = self.number(1, 2)?;
        let minute = if self.eat(b':') { self.number(1, 2)? } else { 0 };
        let complete = self.eat(b':');
        let second = if complete { self.number(1, 2)? } else { 0 };
        let fraction = if complete && self.eat(b'.') { fraction_micros(self.digits()) } else { 0 };
        let micros = hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + second * MICROS_PER_SECOND + fraction;
        (hour < 24 && minute < 60 && second < 60).then_some((micros, complete))
    }
}

#[inline]
pub(super) fn value_of(digits: impl Iterator<Item = u8>) -> i64 {
    digits.fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}

/// The microseconds in the digits after a decimal point. Finer digits are dropped.
pub(super) fn fraction_micros(digits: &str) -> i64 {
    value_of(digits.bytes().chain(std::iter::repeat(b'0')).take(6))
}

/// Appends `yyyy-MM-dd`.
pub fn write_date(days: i32, out: &mut String) {
    write_day(days.into(), out);
}

/// Appends `yyyy-MM-dd HH:mm:ss[.fraction]`. A TIMESTAMP_NTZ takes [`Zone::UTC`].
pub fn write_timestamp(instant: i64, zone: Zone, out: &mut String) {
    let Local { days, micros } = Local::of(instant, zone);
    write_day(days, out);
    out.push(' ');
    write_time(micros * 1000, out);
}

/// Appends `HH:mm:ss[.fraction]` for a time of day.
#[inline]
pub fn write_time(nanos: i64, out: &mut String) {
    let (micros, second) = (nanos / 1000, nanos / 1_000_000_000);
    write_pair(second / 3600, out);
    for part in [second / 60 % 60, second % 60] {
        out.push(':');
        write_pair(part, out);
    }
    write_fraction(micros % MICROS_PER_SECOND, out);
}

#[inline]
fn write_day(days: i64, out: &mut String) {
    let Date { year, month, day } = Date::of(days);
    if (0..10_000).contains(&year) {
        write_pair(year / 100, out);
        write_pair(year % 100, out);
    } else {
        out.push(if year < 0 { '-' } else { '+' });
        write_padded(year.unsigned_abs(), 4, out);
    }
    for part in [month, day] {
        out.push('-');
        write_pair(part, out);
    }
}

#[inline]
fn write_pair(below_100: i64, out: &mut String) {
    let start = below_100 as usize * 2;
    out.push_str(&PAIRS[start..start + 2]);
}

/// Appends a number with zeros in front, up to `width` digits.
#[inline]
pub(super) fn write_padded(number: u64, width: usize, out: &mut String) {
    if width == 2 && number < 100 {
        return write_pair(number as i64, out);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// Appends a point and up to six digits, unless they would all be zero.
#[inline]
pub(super) fn write_fraction(micros: i64, out: &mut String) {
    if micros != 0 {
        out.push('.');
        for part in [micros / 10_000, micros / 100 % 100, micros % 100] {
            write_pair(part, out);
        }
        out.truncate(out.trim_end_matches('0').len());
    }
}
