//! The functions that write and read dates and timestamps by a pattern.

use arrow::array::ArrayRef;
use firesteel_common::DataType::{self, Date, Long, Timestamp, TimestampNtz};
use firesteel_common::{Error, Result, error};

use super::calendar::MICROS_PER_SECOND;
use super::default_timestamp_type;
use super::pattern::Pattern;
use crate::cast::cast;
use crate::kernel::Compiled;
use crate::{Call, Context, Fails, Function, Inputs, Mode, Typed};

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

pub(super) fn functions() -> Vec<Function> {
    let usage = "value[, pattern]";
    vec![
        Function::simple("date_format", [Timestamp, DataType::String], DataType::String, |inputs| write(inputs, 1))
            .doc("timestamp, pattern", "The timestamp as text, by a Java datetime pattern."),
        Function::scalar("from_unixtime", 1..=2, |call| {
            let call = call.with_defaults(&[Typed::string(DEFAULT_PATTERN)]);
            call.expect(&[Long, DataType::String])?.run_labelled(DataType::String)
        })
        .kernel(|inputs| write(inputs, MICROS_PER_SECOND))
        .doc("seconds[, pattern]", "The time this many seconds after 1970-01-01 00:00 UTC, as text."),
        Function::internal("parse_timestamp", read),
        Function::internal("whole_seconds", |inputs| {
            inputs.map(|(micros,): (i64,)| Ok(Some(micros / MICROS_PER_SECOND)))
        })
        .fails(Fails::Never),
        Function::scalar("unix_timestamp", 0..=2, resolve_unix)
            .doc("[value[, pattern]]", "The seconds from 1970-01-01 00:00 UTC to a time, or to now."),
        Function::scalar("to_unix_timestamp", 1..=2, resolve_unix)
            .doc(usage, "The seconds from 1970-01-01 00:00 UTC to a time."),
        converter("to_date", |_| Date).doc(usage, "Reads a date, by a Java datetime pattern or as CAST does."),
        converter("try_to_date", |_| Date).doc(usage, "As `to_date`, but NULL for text that does not fit."),
        converter("to_timestamp", default_timestamp_type)
            .doc(usage, "Reads a timestamp, by a Java datetime pattern or as CAST does."),
        converter("try_to_timestamp", default_timestamp_type)
            .doc(usage, "As `to_timestamp`, but NULL for text that does not fit."),
        converter("to_timestamp_ltz", |_| Timestamp).doc(usage, "As `to_timestamp`, giving a TIMESTAMP_LTZ."),
        converter("to_timestamp_ntz", |_| TimestampNtz).doc(usage, "As `to_timestamp`, giving a TIMESTAMP_NTZ."),
    ]
}

fn write(inputs: &Inputs<'_>, micros_per_unit: i64) -> Result<ArrayRef> {
    let mut patterns = Compiled::new(inputs, Pattern::for_formatting);
    inputs.map_text(|(time, pattern): (i64, &str), out| {
        patterns.get(pattern)?.write(time.wrapping_mul(micros_per_unit), inputs.options.zone, out).map(Some)
    })
}

fn read(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let has_zone = inputs.options.returns == Timestamp;
    let mut patterns = Compiled::new(inputs, |pattern: &str| match Pattern::for_parsing(pattern) {
        // Spark 2 had no TIMESTAMP_NTZ to be inconsistent with.
        Err(error) if !has_zone && error.class().ends_with("PATTERN_RECOGNITION") => {
            Err(Error::new("INVALID_DATETIME_PATTERN.WITH_SUGGESTION", error.message()))
        }
        other => other,
    });
    inputs.map(|(text, pattern): (&str, &str)| {
        let compiled = patterns.get(pattern)?;
        match if has_zone {
            compiled.parse_timestamp(text, inputs.options.zone)
        } else {
            compiled.parse_timestamp_ntz(text)
        } {
            Some(micros) => Ok(Some(micros)),
            None if compiled.parse_date(text).is_some() => Err(super::out_of_range()),
            None => inputs.fail(|| {
                error!(
                    "CANNOT_PARSE_TIMESTAMP",
                    "'{text}' is not a valid time of the form '{pattern}'. try_to_timestamp gives NULL instead."
                )
            }),
        }
    })
}

fn converter(name: &'static str, target: fn(&Context) -> DataType) -> Function {
    Function::scalar(name, 1..=2, move |mut call| {
        let to = target(call.context);
        let context = call.context.with_mode(if name.starts_with("try_") { Mode::Legacy } else { call.context.mode });
        let from = &call.args[0].data_type;
        if !(matches!(from, Date | Timestamp | TimestampNtz) || from.is_numeric() && to == Timestamp) {
            call.expect_at(0, &DataType::String)?;
        }
        let label = call.label();
        let value = match call.args.len() {
            1 => call.args.remove(0),
            _ => by_pattern(call, if to == Date { &Timestamp } else { &to }, &context)?,
        };
        Ok(cast(value, &to, &context)?.with_label(label).with_nullable(true))
    })
}

fn resolve_unix(mut call: Call<'_>) -> Result<Typed> {
    let context = call.context;
    if call.args.is_empty() {
        call.args.push(context.call("current_timestamp", Vec::new())?);
    }
    call.refuse_cast([1], &DataType::String)?;
    let call = call.with_defaults(&[Typed::string(DEFAULT_PATTERN)]);
    let label = call.label();
    let to = if call.args[0].data_type == TimestampNtz { TimestampNtz } else { Timestamp };
    Ok(context.run("whole_seconds", vec![by_pattern(call, &to, context)?], Long)?.with_label(label))
}

/// Reads the first argument by the second. A value that is already a date or a timestamp needs no pattern.
fn by_pattern(mut call: Call<'_>, to: &DataType, context: &Context) -> Result<Typed> {
    call.expect_at(1, &DataType::String)?;
    match &call.args[0].data_type {
        Date | Timestamp | TimestampNtz => return cast(call.args.remove(0), to, context),
        text if text.is_string() || *text == DataType::Null => call.expect_at(0, &DataType::String)?,
        _ => return Err(call.wrong_type(0, "a string, a date or a timestamp")),
    }
    context.run("parse_timestamp", call.args, to.clone())
}
