//! Date, timestamp and interval literals.

use datafusion::common::ScalarValue;
use firesteel_common::IntervalUnit::{Day, Month};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, IntervalUnit, Result, bail, error};

use super::calendar::MICROS_PER_DAY;
use super::default_timestamp_type;
use super::interval::{self, Parts, UNITS};
use super::text::{self, parse_date, parse_timestamp, parse_timestamp_ntz};
use super::zone::{Local, to_local};
use crate::{Context, Typed};

/// `DATE '2024-01-02'` and the like. `kind` is the keyword, in any case.
pub fn typed_literal(kind: &str, text: &str, context: &Context) -> Result<Typed> {
    let kind = kind.to_ascii_uppercase();
    let invalid = || error!("INVALID_TYPED_LITERAL", "'{text}' is not a valid {kind}.");
    let data_type = match kind.as_str() {
        "DATE" => DataType::Date,
        "TIMESTAMP" if !text::has_zone(text) => default_timestamp_type(context),
        "TIMESTAMP" | "TIMESTAMP_LTZ" => DataType::Timestamp,
        "TIMESTAMP_NTZ" => DataType::TimestampNtz,
        "TIME" => DataType::Time(6),
        "INTERVAL" => {
            let (parts, units) = Parts::parse(text).map_err(|_| invalid())?;
            return from_parts(text, parts, &units);
        }
        _ => bail!("UNSUPPORTED_TYPED_LITERAL", "There are no {kind} literals. Write CAST('{text}' AS {kind})."),
    };
    let value = special_value(text, &data_type, context).or_else(|| match data_type {
        DataType::Date => parse_date(text).map(|days| ScalarValue::Date32(Some(days))),
        DataType::Timestamp => parse_timestamp(text, context.zone).map(|micros| timestamp(micros, &data_type)),
        DataType::Time(_) => text::parse_time(text).map(|nanos| ScalarValue::Time64Nanosecond(Some(nanos))),
        _ => parse_timestamp_ntz(text).map(|micros| timestamp(micros, &data_type)),
    });
    Ok(labelled(value.ok_or_else(invalid)?, data_type, context.zone))
}

/// `INTERVAL 1 DAY -2 HOURS`, from each signed number and its unit.
pub fn units_interval(pairs: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Typed> {
    let words: Vec<_> = pairs.iter().flat_map(|(value, unit)| [value.as_ref(), unit.as_ref()]).collect();
    let text = words.join(" ");
    let (parts, units) = Parts::parse(&text)?;
    if units.len() != pairs.len() {
        bail!("INVALID_INTERVAL_FORMAT.INVALID_VALUE", "In the interval {text}, each value must be one number.");
    }
    from_parts(&text, parts, &units)
}

/// `INTERVAL '1 02:03' DAY TO MINUTE`. `negated` is a minus before the quote.
pub fn range_interval(text: &str, negated: bool, from: &str, to: &str) -> Result<Typed> {
    let unit = |word: &str| UNITS.into_iter().find(|unit| unit.to_string().eq_ignore_ascii_case(word));
    let range = unit(from).zip(unit(to)).filter(|(first, last)| first < last && (*first < Day) == (*last < Day));
    let Some((first, last)) = range else {
        bail!("INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION", "There is no interval {from} TO {to}.");
    };
    let text = match (negated, text.strip_prefix('-')) {
        (false, _) => text.to_owned(),
        (true, Some(positive)) => positive.to_owned(),
        (true, None) => format!("-{}", text.strip_prefix('+').unwrap_or(text)),
    };
    Ok(match last {
        Month => year_month(interval::parse_year_month(&text, first, last)?, first, last),
        _ => day_time(interval::parse_day_time(&text, first, last)?, first, last),
    })
}

fn from_parts(text: &str, parts: Parts, units: &[IntervalUnit]) -> Result<Typed> {
    let (Some(&first), Some(&last)) = (units.iter().min(), units.iter().max()) else {
        return Err(Error::internal("an interval has no units"));
    };
    if last < Day {
        return Ok(year_month(parts.months, first, last));
    }
    if first < Day {
        bail!(
            "INVALID_INTERVAL_FORMAT.INVALID_UNIT",
            "The interval {text} mixes years or months with shorter units. Add two intervals, or use make_interval."
        );
    }
    let micros = i128::from(parts.days) * i128::from(MICROS_PER_DAY) + i128::from(parts.micros);
    Ok(day_time(micros.try_into().map_err(|_| super::interval_math::overflow())?, first, last))
}

fn year_month(months: i32, first: IntervalUnit, last: IntervalUnit) -> Typed {
    labelled(ScalarValue::IntervalYearMonth(Some(months)), DataType::YearMonthInterval(first, last), Zone::UTC)
}

fn day_time(micros: i64, first: IntervalUnit, last: IntervalUnit) -> Typed {
    labelled(ScalarValue::DurationMicrosecond(Some(micros)), DataType::DayTimeInterval(first, last), Zone::UTC)
}

pub(super) fn timestamp(micros: i64, data_type: &DataType) -> ScalarValue {
    ScalarValue::TimestampMicrosecond(Some(micros), (*data_type == DataType::Timestamp).then(|| "UTC".into()))
}

fn labelled(value: ScalarValue, data_type: DataType, zone: Zone) -> Typed {
    let label = label(&value, &data_type, zone).unwrap_or_default();
    Typed::literal(value, data_type).with_label(label)
}

/// How Spark writes a literal date, timestamp or interval. `None` for NULL and for other types.
pub fn label(value: &ScalarValue, data_type: &DataType, zone: Zone) -> Option<String> {
    let mut out = String::new();
    let keyword = match (value, data_type) {
        (ScalarValue::Date32(Some(days)), _) => {
            text::write_date(*days, &mut out);
            "DATE"
        }
        (ScalarValue::TimestampMicrosecond(Some(micros), _), _) => {
            text::write_timestamp(*micros, super::clock_of(data_type, zone), &mut out);
            if *data_type == DataType::Timestamp { "TIMESTAMP" } else { "TIMESTAMP_NTZ" }
        }
        (ScalarValue::Time64Nanosecond(Some(nanos)), _) => {
            text::write_time(*nanos, &mut out);
            "TIME"
        }
        (ScalarValue::IntervalMonthDayNano(Some(value)), _) => {
            interval::write_calendar(*value, &mut out);
            "INTERVAL"
        }
        (ScalarValue::IntervalYearMonth(Some(months)), DataType::YearMonthInterval(first, last)) => {
            interval::write_year_month(*months, *first, *last, &mut out);
            return Some(out);
        }
        (ScalarValue::DurationMicrosecond(Some(micros)), DataType::DayTimeInterval(first, last)) => {
            interval::write_day_time(*micros, *first, *last, &mut out);
            return Some(out);
        }
        _ => return None,
    };
    Some(format!("{keyword} '{out}'"))
}

/// The date or timestamp that `epoch`, `now`, `today`, `tomorrow` or `yesterday` stands for. Only constants are read so.
pub fn special_value(text: &str, to: &DataType, context: &Context) -> Option<ScalarValue> {
    let text = text.trim();
    let (word, zone_id) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let word = word.to_ascii_lowercase();
    if !zone_id.is_empty() && (word == "now" || Zone::from_id(zone_id.trim_start()).is_none()) {
        return None;
    }
    let today = Local::of(context.now, context.zone).days;
    let days = match word.as_str() {
        "epoch" => 0,
        "now" | "today" => today,
        "tomorrow" => today + 1,
        "yesterday" => today - 1,
        _ => return None,
    };
    let micros = match (to, word.as_str()) {
        (DataType::Date, _) => return Some(ScalarValue::Date32(Some(days.try_into().ok()?))),
        (DataType::Timestamp, "epoch") => 0,
        (DataType::Timestamp, "now") => context.now,
        (DataType::Timestamp, _) => Local::midnight(days).instant(context.zone)?,
        (DataType::TimestampNtz, "now") => to_local(context.now, context.zone),
        (DataType::TimestampNtz, _) => days * MICROS_PER_DAY,
        _ => return None,
    };
    Some(timestamp(micros, to))
}
