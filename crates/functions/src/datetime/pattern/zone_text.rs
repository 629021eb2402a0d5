//! The pattern letters for a zone: its id, its name or its offset.

use chrono_tz::{OffsetName, Tz};
use firesteel_common::settings::Zone;
use firesteel_common::{Error, Result};

use crate::datetime::calendar::MICROS_PER_SECOND;
use crate::datetime::text::{Cursor, write_padded};
use crate::datetime::zone::{offset_at, region_offset};

/// A short name, its full name, and the region that Java reads both as. Java has names for every region, but they come
/// from locale data that is not at hand, so writing any other name is refused.
const NAMES: &[(&str, &str, Tz)] = &[
    ("UTC", "Coordinated Universal Time", Tz::UTC),
    ("GMT", "Greenwich Mean Time", Tz::GMT),
    ("PST", "Pacific Standard Time", Tz::America__Los_Angeles),
    ("PDT", "Pacific Daylight Time", Tz::America__Los_Angeles),
    ("MST", "Mountain Standard Time", Tz::America__Denver),
    ("MDT", "Mountain Daylight Time", Tz::America__Denver),
    ("CST", "Central Standard Time", Tz::America__Chicago),
    ("CDT", "Central Daylight Time", Tz::America__Chicago),
    ("EST", "Eastern Standard Time", Tz::America__New_York),
    ("EDT", "Eastern Daylight Time", Tz::America__New_York),
    ("CET", "Central European Standard Time", Tz::Europe__Paris),
    ("CEST", "Central European Summer Time", Tz::Europe__Paris),
    ("EET", "Eastern European Standard Time", Tz::Europe__Bucharest),
    ("EEST", "Eastern European Summer Time", Tz::Europe__Bucharest),
    ("BST", "British Summer Time", Tz::Europe__London),
    ("JST", "Japan Standard Time", Tz::Asia__Tokyo),
    ("KST", "Korean Standard Time", Tz::Asia__Seoul),
    ("HKT", "Hong Kong Standard Time", Tz::Asia__Hong_Kong),
    ("CST", "China Standard Time", Tz::Asia__Shanghai),
    ("IST", "India Standard Time", Tz::Asia__Kolkata),
];

/// Instants in January and July of 2024. Java names a region by its present rules, whatever the date.
const PRESENT_SEASONS: [i64; 2] = [1_705_000_000, 1_721_000_000];

#[derive(Clone, Copy, Debug)]
pub(super) enum ZoneStyle {
    Id,
    Name {
        full: bool,
    },
    /// `GMT+8` or `GMT+08:00`.
    Gmt {
        full: bool,
    },
    /// As this many of the letter `X`: `+08`, `+0800`, `+08:00`, and the last two with optional seconds.
    Offset {
        letters: usize,
        z_for_zero: bool,
    },
}

impl ZoneStyle {
    pub fn of(letter: char, count: usize) -> Option<Self> {
        Some(match (letter, count) {
            ('V', 2) => Self::Id,
            ('z', 1..=4) => Self::Name { full: count == 4 },
            ('O', 1 | 4) | ('Z', 4) => Self::Gmt { full: count == 4 },
            ('X' | 'x', 1..=5) | ('Z', 5) => Self::Offset { letters: count, z_for_zero: letter != 'x' },
            ('Z', 1..=3) => Self::Offset { letters: 2, z_for_zero: false },
            _ => return None,
        })
    }

    pub fn is_offset(self) -> bool {
        matches!(self, Self::Gmt { .. } | Self::Offset { .. })
    }

    pub fn write(self, instant: i64, zone: Zone, out: &mut String) -> Result<()> {
        let offset = offset_at(instant, zone);
        let [minutes, seconds] = [offset / 60 % 60 != 0, offset % 60 != 0];
        match (self, zone) {
            (Self::Name { full }, Zone::Region(region)) => out.push_str(name(instant, region, full)?),
            (Self::Id | Self::Name { .. }, _) => out.push_str(&zone.to_string()),
            (Self::Gmt { full }, _) => {
                out.push_str("GMT");
                if offset != 0 {
                    let parts = if seconds { 3 } else { 1 + usize::from(full || minutes) };
                    write_offset(offset, 1 + usize::from(full), parts, ":", out);
                }
            }
            (Self::Offset { z_for_zero: true, .. }, _) if offset == 0 => out.push('Z'),
            (Self::Offset { letters, .. }, _) => {
                let parts = 1 + usize::from(letters > 1 || minutes) + usize::from(letters > 3 && seconds);
                write_offset(offset, 2, parts, if matches!(letters, 3 | 5) { ":" } else { "" }, out);
            }
        }
        Ok(())
    }

    pub fn read(self, cursor: &mut Cursor<'_>) -> Option<Zone> {
        match self {
            Self::Id => read_id(cursor),
            Self::Name { full } => {
                let prefixed_offset = cursor.0.get(3..).is_some_and(|rest| rest.starts_with(['+', '-']));
                let mut names = NAMES.iter().filter(|_| !prefixed_offset);
                let named = names.find(|(short, long, _)| cursor.eat_word(if full { long } else { short }));
                named.map(|(.., region)| Zone::Region(*region)).or_else(|| read_id(cursor))
            }
            Self::Gmt { full } => match cursor.eat_word("GMT") {
                true if cursor.0.starts_with(['+', '-']) => {
                    read_offset(cursor, 1 + usize::from(full), 1 + usize::from(full)..=3, ":")
                }
                found => found.then_some(Zone::UTC),
            },
            Self::Offset { z_for_zero: true, .. } if cursor.eat_word("Z") => Some(Zone::UTC),
            Self::Offset { letters, .. } => {
                let parts = 1 + usize::from(letters > 1)..=2 + usize::from(letters > 3);
                read_offset(cursor, 2, parts, if matches!(letters, 3 | 5) { ":" } else { "" })
            }
        }
    }
}

fn name(instant: i64, region: Tz, full: bool) -> Result<&'static str> {
    let is_summer = |second| !chrono_tz::OffsetComponents::dst_offset(&region_offset(second, region)).is_zero();
    let summer = is_summer(instant.div_euclid(MICROS_PER_SECOND));
    let present = PRESENT_SEASONS.into_iter().find(|second| is_summer(*second) == summer);
    let named = present.and_then(|second| {
        let offset = region_offset(second, region);
        let alike = |other| offset_at(second * MICROS_PER_SECOND, Zone::Region(other));
        NAMES.iter().find(|(short, _, other)| Some(*short) == offset.abbreviation() && alike(*other) == alike(region))
    });
    named
        .map(|(short, long, _)| if full { *long } else { *short })
        .ok_or_else(|| Error::unsupported(format_args!("the pattern letter 'z' in the zone {region}: use VV or XXX")))
}

/// Appends the first `parts` of hours, minutes and seconds.
fn write_offset(offset: i64, hour_width: usize, parts: usize, separator: &str, out: &mut String) {
    out.push(if offset < 0 { '-' } else { '+' });
    let seconds = offset.unsigned_abs();
    write_padded(seconds / 3600, hour_width, out);
    for part in [seconds / 60 % 60, seconds % 60].into_iter().take(parts - 1) {
        out.push_str(separator);
        write_padded(part, 2, out);
    }
}

fn read_offset(
    cursor: &mut Cursor<'_>,
    hour_width: usize,
    parts: std::ops::RangeInclusive<usize>,
    separator: &str,
) -> Option<Zone> {
    cursor.0.starts_with(['+', '-']).then_some(())?;
    let sign = cursor.sign();
    let mut seconds = 3600 * read_part(cursor, "", hour_width)?;
    for (part, size) in (2..=*parts.end()).zip([60, 1]) {
        match read_part(cursor, separator, 2) {
            Some(value) => seconds += value * size,
            None if part > *parts.start() => break,
            None => return None,
        }
    }
    Zone::from_offset((sign * seconds).try_into().ok()?)
}

/// The separator and then a number below 60, of `least` to two digits.
fn read_part(cursor: &mut Cursor<'_>, separator: &str, least: usize) -> Option<i64> {
    let rest = cursor.0.strip_prefix(separator)?;
    let (digits, rest) = rest.split_at(rest.bytes().take(2).take_while(u8::is_ascii_digit).count());
    let value = digits.parse().ok().filter(|value| *value < 60 && digits.len() >= least)?;
    cursor.0 = rest;
    Some(value)
}

/// An offset as `+08:00`, with or without a prefix such as `UTC`, or the longest region id that the text starts with.
fn read_id(cursor: &mut Cursor<'_>) -> Option<Zone> {
    for prefix in ["", "UTC", "GMT", "UT"] {
        let mut rest = Cursor(cursor.0);
        if let Some(zone) = rest.eat_word(prefix).then(|| read_offset(&mut rest, 2, 2..=3, ":")).flatten() {
            *cursor = rest;
            return Some(zone);
        }
    }
    let starts = |region: &&Tz| Cursor(cursor.0).eat_word(region.name());
    match chrono_tz::TZ_VARIANTS.iter().filter(starts).max_by_key(|region| region.name().len()) {
        Some(region) => cursor.eat_word(region.name()).then_some(Zone::Region(*region)),
        None => (cursor.eat_word("UT") || cursor.eat_word("Z")).then_some(Zone::UTC),
    }
}
