//! What the meaning of an expression depends on, besides its arguments.

use firesteel_common::settings::{Zone, sql};
use firesteel_common::{DataType, Error, Result, Settings};

/// What happens on overflow or bad input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Wrap, or give NULL.
    Legacy,
    /// Fail.
    Ansi,
    /// Give NULL wherever `Ansi` fails.
    Try,
}

/// Fixed for the length of a statement.
#[derive(Clone, Debug)]
pub struct Context {
    pub mode: Mode,
    pub zone: Zone,
    /// When the statement began, in microseconds since the epoch.
    pub now: i64,
    pub user: String,
    pub database: String,
    pub settings: Settings,
    /// Reads a type or a list of columns in DDL. This crate knows no syntax, so the analyzer supplies it.
    pub parse_schema: fn(&str, &Settings) -> Result<DataType>,
}

impl Context {
    pub fn new(settings: &Settings, user: &str, database: &str) -> Self {
        Self {
            mode: if settings.get(&sql::ANSI) { Mode::Ansi } else { Mode::Legacy },
            zone: settings.get(&sql::TIME_ZONE),
            now: chrono::Utc::now().timestamp_micros(),
            user: user.to_owned(),
            database: database.to_owned(),
            settings: settings.clone(),
            parse_schema: |_, _| Err(Error::unsupported("a schema in this place")),
        }
    }

    /// Whether the session coerces types by ANSI's rules. [`Context::with_mode`] does not change that.
    pub fn ansi_coercion(&self) -> bool {
        self.settings.get(&sql::ANSI)
    }

    #[must_use]
    pub fn with_mode(&self, mode: Mode) -> Self {
        Self { mode, ..self.clone() }
    }
}
