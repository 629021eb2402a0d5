//! Converts timestamps to and from counts since the epoch, and between zones.

use arrow::array::ArrayRef;
use firesteel_common::DataType::{self, Date, Long, Timestamp, TimestampNtz};
use firesteel_common::settings::Zone;
use firesteel_common::{Result, error};

use super::calendar::MICROS_PER_SECOND;
use super::zone::{to_instant, to_local};
use super::{or_fail, out_of_range, zone_by_id};
use crate::cast::cast;
use crate::kernel::Compiled;
use crate::{Call, Fails, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        to_count("unix_seconds", MICROS_PER_SECOND).doc("timestamp", "The whole seconds since 1970-01-01 00:00 UTC."),
        to_count("unix_millis", 1000).doc("timestamp", "The whole milliseconds since 1970-01-01 00:00 UTC."),
        to_count("unix_micros", 1).doc("timestamp", "The microseconds since 1970-01-01 00:00 UTC."),
        from_count("timestamp_seconds", MICROS_PER_SECOND)
            .doc("seconds", "The timestamp this many seconds, with a fraction, after 1970-01-01 00:00 UTC."),
        from_count("timestamp_millis", 1000).doc("milliseconds", "The timestamp this long after 1970-01-01 00:00 UTC."),
        from_count("timestamp_micros", 1).doc("microseconds", "The timestamp this long after 1970-01-01 00:00 UTC."),
        Function::scalar("unix_date", 1..=1, |call| expect_exactly(call, &Date)?.run(DataType::Int))
            .kernel(same_days)
            .fails(Fails::Never)
            .doc("date", "The days since 1970-01-01."),
        Function::simple("date_from_unix_date", [DataType::Int], Date, same_days)
            .fails(Fails::Never)
            .doc("days", "The date this many days after 1970-01-01."),
        change_zone("from_utc_timestamp", to_local)
            .doc("timestamp, zone", "The timestamp whose reading in UTC is the given one's reading in `zone`."),
        change_zone("to_utc_timestamp", to_instant)
            .doc("timestamp, zone", "The timestamp whose reading in `zone` is the given one's reading in UTC."),
        Function::scalar("convert_timezone", 2..=3, |mut call| {
            if call.args.len() == 2 {
                call.args.insert(0, call.context.call("current_timezone", Vec::new())?);
            }
            call.expect(&[DataType::String, DataType::String, TimestampNtz])?.run_labelled(TimestampNtz)
        })
        .kernel(|inputs| {
            let (mut sources, mut targets) = (Compiled::new(inputs, zone_by_id), Compiled::new(inputs, zone_by_id));
            inputs.map(|(from, to, local): (&str, &str, i64)| {
                Ok(Some(to_local(to_instant(local, *sources.get(from)?), *targets.get(to)?)))
            })
        })
        .doc("[source_zone, ]target_zone, timestamp_ntz", "What the target zone's clock shows at that time."),
    ]
}

fn same_days(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map(|(days,): (i32,)| Ok(Some(days)))
}

/// These functions take no implicit cast but from NULL.
fn expect_exactly<'a>(call: Call<'a>, to: &DataType) -> Result<Call<'a>> {
    let from = &call.args[0].data_type;
    if from == to || *from == DataType::Null {
        call.expect(std::slice::from_ref(to))
    } else {
        Err(call.wrong_type(0, &to.sql()))
    }
}

fn to_count(name: &'static str, unit: i64) -> Function {
    Function::scalar(name, 1..=1, |call| expect_exactly(call, &Timestamp)?.run(Long))
        .kernel(move |inputs| inputs.map(|(micros,): (i64,)| Ok(Some(micros.div_euclid(unit)))))
        .fails(Fails::Never)
}

fn from_count(name: &'static str, unit: i64) -> Function {
    let resolve = move |mut call: Call<'_>| -> Result<Typed> {
        let count = call.args[0].clone();
        let to = match &count.data_type {
            whole if whole.is_integral() || *whole == DataType::Null => Long,
            decimal @ DataType::Decimal(..) if unit == MICROS_PER_SECOND => decimal.clone(),
            float if float.is_floating() && unit == MICROS_PER_SECOND => DataType::Double,
            _ => return Err(call.wrong_type(0, if unit == MICROS_PER_SECOND { "a number" } else { "a whole number" })),
        };
        call.args[0] = cast(count, &to, call.context)?;
        call.run(Timestamp)
    };
    Function::scalar(name, 1..=1, resolve).kernel(move |inputs| match inputs.options.types[0] {
        Long => inputs.map(|(count,): (i64,)| or_fail(inputs, count.checked_mul(unit), out_of_range)),
        DataType::Decimal(_, scale) => inputs.map(|(unscaled,): (i128,)| decimal_seconds(inputs, unscaled, scale)),
        _ => inputs.map(|(seconds,): (f64,)| Ok(seconds.is_finite().then_some((seconds * unit as f64) as i64))),
    })
}

fn decimal_seconds(inputs: &Inputs<'_>, unscaled: i128, scale: u8) -> Result<Option<i64>> {
    let factor = 10_i128.pow(scale.abs_diff(6).into());
    if scale > 6 && unscaled % factor != 0 {
        return Err(error!("ARITHMETIC_OVERFLOW", "A timestamp holds no less than a microsecond. Round the seconds."));
    }
    let micros = if scale > 6 { Some(unscaled / factor) } else { unscaled.checked_mul(factor) };
    or_fail(inputs, micros.and_then(|micros| micros.try_into().ok()), out_of_range)
}

fn change_zone(name: &'static str, change: fn(i64, Zone) -> i64) -> Function {
    Function::simple(name, [Timestamp, DataType::String], Timestamp, move |inputs| {
        let mut zones = Compiled::new(inputs, zone_by_id);
        inputs.map(|(instant, zone): (i64, &str)| Ok(Some(change(instant, *zones.get(zone)?))))
    })
}
