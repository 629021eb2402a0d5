//! Time zone ids, as Spark reads them.

use std::fmt;

use chrono::FixedOffset;
use chrono_tz::Tz;

use super::Value;

/// The three-letter ids that Java keeps for old programs.
const SHORT_IDS: &[(&str, &str)] = &[
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "-05:00"),
    ("HST", "-10:00"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "-07:00"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

const MAX_OFFSET_SECONDS: i32 = 18 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    Offset(FixedOffset),
    Region(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Region(Tz::UTC);

    /// Reads a region (`Asia/Shanghai`), a short id (`PST`) or an offset (`+08:00`, `UTC+8`). Case matters.
    pub fn from_id(id: &str) -> Option<Self> {
        let id = SHORT_IDS.iter().find(|(short, _)| *short == id).map_or(id, |(_, long)| long);
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(id);
        match id {
            "Z" | "UT" => Self::from_offset(0),
            _ if offset.starts_with(['+', '-']) => Self::from_offset(offset_seconds(offset)?),
            _ => id.parse().ok().map(Self::Region),
        }
    }

    /// The zone that is always this many seconds ahead of UTC, up to 18 hours either way.
    pub fn from_offset(seconds: i32) -> Option<Self> {
        FixedOffset::east_opt(seconds).filter(|_| seconds.abs() <= MAX_OFFSET_SECONDS).map(Self::Offset)
    }
}

/// Reads a sign and then `h`, `hh`, `hhmm`, `hhmmss`, `h:m` or `h:mm:ss`.
fn offset_seconds(offset: &str) -> Option<i32> {
    let (sign, digits) = offset.split_at_checked(1)?;
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let parts: Vec<_> = digits.split(':').collect();
    let [hours, minutes, seconds] = match (parts.as_slice(), digits.len()) {
        ([_], 1 | 2) => [digits, "0", "0"],
        ([_], 4) => [&digits[..2], &digits[2..], "0"],
        ([_], 6) => [&digits[..2], &digits[2..4], &digits[4..]],
        (&[hours, minutes], _) => [hours, minutes, "0"],
        (&[hours, minutes, seconds], _) if minutes.len() == 2 && seconds.len() == 2 => [hours, minutes, seconds],
        _ => return None,
    };
    let number = |part: &str| part.parse::<i32>().ok().filter(|number| part.len() <= 2 && *number < 60);
    let total = number(hours)? * 3600 + number(minutes)? * 60 + number(seconds)?;
    Some(if sign == "-" { -total } else { total })
}

impl Value for Zone {
    fn parse(text: &str) -> Result<Self, String> {
        Self::from_id(text.trim())
            .ok_or_else(|| "a region such as Asia/Shanghai or an offset such as +08:00".to_owned())
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) if offset.local_minus_utc() == 0 => f.write_str("Z"),
            Self::Offset(offset) => offset.fmt(f),
            Self::Region(region) => region.fmt(f),
        }
    }
}
