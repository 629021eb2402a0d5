//! SET and SET TIME ZONE.

use datafusion::common::ScalarValue;
use firesteel_common::settings::{Zone, sql};
use firesteel_common::{Result, error};
use firesteel_plan::command::{Command, Show};
use firesteel_syntax::ast;

use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub(super) fn setting(&self, set: &ast::Set) -> Result<Command> {
        let zone_key = sql::TIME_ZONE.row.key.to_owned();
        Ok(match set {
            ast::Set::List => Command::Show(Show::Settings),
            ast::Set::ListAll => Command::Show(Show::AllSettings),
            ast::Set::Get(key) => Command::Show(Show::Setting(key.clone())),
            ast::Set::Put(key, value) => Command::Set { key: key.clone(), value: value.clone() },
            ast::Set::TimeZone(None) => Command::ResetAndShow(zone_key),
            ast::Set::TimeZone(Some(zone)) => Command::Set { key: zone_key, value: self.zone_name(zone)? },
        })
    }

    fn zone_name(&self, zone: &ast::Expr) -> Result<String> {
        let offset = match self.standalone(zone)?.constant()? {
            Some(ScalarValue::Utf8View(Some(name))) => return Ok(name),
            Some(ScalarValue::DurationMicrosecond(Some(micros))) if micros % 1_000_000 == 0 => {
                i32::try_from(micros / 1_000_000).ok().and_then(Zone::from_offset)
            }
            _ => None,
        };
        offset.map(|zone| zone.to_string()).ok_or_else(|| {
            error!(
                "INVALID_INTERVAL_FORMAT.TIMEZONE_INTERVAL_OUT_OF_RANGE",
                "A time zone's offset is a whole number of seconds, from -18 to +18 hours."
            )
        })
    }
}
