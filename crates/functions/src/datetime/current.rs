//! The time at which the statement began, and the session's zone.

use datafusion::common::ScalarValue;
use firesteel_common::DataType;
use firesteel_common::settings::{Zone, sql};

use super::literal::timestamp;
use super::time_is_unsupported;
use super::zone::{date_of, to_local};
use crate::{Context, Function, Typed};

const TIME_FUNCTIONS: [(&str, std::ops::RangeInclusive<usize>, &str); 6] = [
    ("current_time", 0..=1, "[precision]"),
    ("make_time", 3..=3, "hour, minute, second"),
    ("time_diff", 3..=3, "unit, start, end"),
    ("time_trunc", 2..=2, "unit, time"),
    ("to_time", 1..=2, "str[, pattern]"),
    ("try_to_time", 1..=2, "str[, pattern]"),
];

pub(super) fn functions() -> Vec<Function> {
    let mut rows = vec![
        Function::scalar("current_date", 0..=0, |call| {
            let today = ScalarValue::Date32(Some(date_of(call.context.now, call.context.zone)));
            Ok(Typed::literal(today, DataType::Date).with_label("current_date()"))
        })
        .aliases(&["curdate"])
        .doc("", "The date on which the statement began."),
        Function::scalar("current_timestamp", 0..=0, |call| {
            let now = timestamp(call.context.now, &DataType::Timestamp);
            Ok(Typed::literal(now, DataType::Timestamp).with_label(call.label()))
        })
        .aliases(&["now"])
        .doc("", "The instant at which the statement began."),
        Function::scalar("localtimestamp", 0..=0, |call| {
            let now = timestamp(to_local(call.context.now, call.context.zone), &DataType::TimestampNtz);
            Ok(Typed::literal(now, DataType::TimestampNtz).with_label(call.label()))
        })
        .doc("", "The TIMESTAMP_NTZ at which the statement began, in the session's zone."),
        Function::scalar("current_timezone", 0..=0, |call| {
            Ok(Typed::string(zone_id(call.context)).with_label(call.label()))
        })
        .doc("", "The session's time zone."),
    ];
    rows.extend(TIME_FUNCTIONS.map(|(name, arity, usage)| {
        Function::scalar(name, arity, |_| Err(time_is_unsupported()))
            .doc(usage, "Refused, as in Spark 4.1: the TIME type is turned off.")
    }));
    rows
}

/// Java keeps the prefix of an offset such as `GMT+8`.
fn zone_id(context: &Context) -> String {
    let written = context.settings.text(sql::TIME_ZONE.row.key).unwrap_or_default();
    match (context.zone, ["UTC", "GMT", "UT"].into_iter().find(|prefix| written.starts_with(prefix))) {
        (Zone::Offset(offset), Some(prefix)) if offset.local_minus_utc() == 0 => prefix.to_owned(),
        (Zone::Offset(offset), Some(prefix)) => format!("{prefix}{offset}"),
        (zone, _) => zone.to_string(),
    }
}
