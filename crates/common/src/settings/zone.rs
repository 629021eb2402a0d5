//! Time zone ids, as Java reads them.

use std::fmt;

use chrono::FixedOffset;
use chrono_tz::Tz;

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Zone {
    Offset(FixedOffset),
    Region(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Region(Tz::UTC);

    /// Reads a region (`Asia/Shanghai`) or an offset (`+08:00`, `UTC+8`).
    pub fn from_id(id: &str) -> Option<Self> {
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| id.strip_prefix(prefix)).unwrap_or(id);
        match offset {
            "Z" => Some(Self::UTC),
            _ if offset.starts_with(['+', '-']) => offset.parse().ok().map(Self::Offset),
            _ => id.parse().ok().map(Self::Region),
        }
    }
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
            Self::Offset(offset) => offset.fmt(f),
            Self::Region(region) => region.fmt(f),
        }
    }
}
