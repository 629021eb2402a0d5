//! Spark's keywords. None is reserved unless `spark.sql.ansi.enforceReservedKeywords` is on.

use firesteel_common::Settings;
use firesteel_common::settings::sql::{ANSI, ENFORCE_RESERVED_KEYWORDS};

/// One a line, in order. A `!` follows those that the SQL standard reserves.
const KEYWORDS: &str = include_str!("keywords.txt");

/// Each keyword, and whether it is reserved under `settings`.
pub fn keywords(settings: &Settings) -> impl Iterator<Item = (&'static str, bool)> + use<> {
    let enforced = enforces_reserved(settings);
    KEYWORDS.lines().map(move |line| (line.trim_end_matches('!'), enforced && line.ends_with('!')))
}

pub(crate) fn enforces_reserved(settings: &Settings) -> bool {
    settings.get(&ENFORCE_RESERVED_KEYWORDS) && settings.get(&ANSI)
}

pub(crate) fn is_reserved(word: &str) -> bool {
    KEYWORDS.lines().any(|line| line.strip_suffix('!') == Some(word))
}
