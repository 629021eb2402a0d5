//! Builds dates, timestamps and intervals from their fields.

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use firesteel_common::DataType::{self, Int, Timestamp, TimestampNtz};
use firesteel_common::settings::Zone;
use firesteel_common::{Error, Result, bail, error};

use super::calendar::{Date, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE};
use super::interval::Parts;
use super::interval_math::overflow;
use super::zone::Local;
use super::{clock_of, default_timestamp_type, or_fail, out_of_range, zone_by_id};
use crate::kernel::Compiled;
use crate::{Call, Context, Fails, Function, Inputs, Mode, Typed};

/// Seconds of these types are read as microseconds.
const CLOCK_SECONDS: DataType = DataType::Decimal(16, 6);
const INTERVAL_SECONDS: DataType = DataType::Decimal(18, 6);

pub(super) fn functions() -> Vec<Function> {
    let zoned = "year, month, day, hour, min, sec[, zone]";
    let local = "year, month, day, hour, min, sec";
    let calendar = "[years[, months[, weeks[, days[, hours[, mins[, secs]]]]]]]";
    vec![
        Function::simple("make_date", [Int, Int, Int], DataType::Date, make_date)
            .fails(Fails::InAnsiMode)
            .doc("year, month, day", "The date with these fields."),
        timestamp_row("make_timestamp", default_timestamp_type).doc(zoned, "The timestamp with these fields."),
        timestamp_row("make_timestamp_ltz", |_| Timestamp).doc(zoned, "The TIMESTAMP_LTZ with these fields."),
        timestamp_row("make_timestamp_ntz", |_| TimestampNtz).doc(local, "The TIMESTAMP_NTZ with these fields."),
        timestamp_row("try_make_timestamp", default_timestamp_type)
            .doc(zoned, "As `make_timestamp`, but NULL for invalid fields."),
        timestamp_row("try_make_timestamp_ltz", |_| Timestamp)
            .doc(zoned, "As `make_timestamp_ltz`, but NULL for invalid fields."),
        timestamp_row("try_make_timestamp_ntz", |_| TimestampNtz)
            .doc(local, "As `make_timestamp_ntz`, but NULL for invalid fields."),
        Function::internal("timestamp_of_fields", timestamp_of_fields).fails(Fails::InAnsiMode),
        Function::internal("timestamp_of_date_and_time", timestamp_of_date_and_time),
        Function::scalar("make_interval", 0..=7, |call| resolve_interval(call, DataType::CalendarInterval))
            .kernel(make_interval)
            .fails(Fails::InAnsiMode)
            .doc(calendar, "The calendar interval with these fields."),
        Function::scalar("try_make_interval", 1..=7, |call| {
            let context = call.context.with_mode(Mode::Try);
            resolve_interval(Call { context: &context, ..call }, DataType::CalendarInterval)
        })
        .kernel(make_interval)
        .fails(Fails::Never)
        .doc(calendar, "As `make_interval`, but NULL on overflow."),
        Function::scalar("make_dt_interval", 0..=4, |call| resolve_interval(call, DataType::DAY_TO_SECOND))
            .kernel(|inputs| {
                inputs.map(|(days, hours, minutes, micros): (i32, i32, i32, i128)| {
                    let total = i128::from(days) * i128::from(MICROS_PER_DAY) + time_micros(hours, minutes, micros);
                    or_fail(inputs, i64::try_from(total).ok(), overflow)
                })
            })
            .doc("[days[, hours[, mins[, secs]]]]", "The day-time interval with these fields."),
        Function::scalar("make_ym_interval", 0..=2, |call| {
            call.with_defaults(&[Typed::int(0), Typed::int(0)]).expect(&[Int])?.run_labelled(DataType::YEAR_TO_MONTH)
        })
        .kernel(|inputs| inputs.map(|(years, months)| or_fail(inputs, times_plus(years, 12, months), overflow)))
        .doc("[years[, months]]", "The year-month interval with these fields."),
    ]
}

fn times_plus(count: i32, size: i32, rest: i32) -> Option<i32> {
    count.checked_mul(size)?.checked_add(rest)
}

fn time_micros(hours: i32, minutes: i32, micros: i128) -> i128 {
    i128::from(hours) * i128::from(MICROS_PER_HOUR) + i128::from(minutes) * i128::from(MICROS_PER_MINUTE) + micros
}

fn out_of_bounds(fields: std::fmt::Arguments<'_>) -> Error {
    error!("DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION", "There is no {fields}. With ANSI mode off this gives NULL.")
}

fn days_of(year: i32, month: i32, day: i32) -> Result<i64> {
    let date = Date::new(year.into(), month.into(), day.into());
    date.map(Date::days).ok_or_else(|| out_of_bounds(format_args!("date {year}-{month}-{day}")))
}

fn make_date(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map(|(year, month, day)| {
        let days = days_of(year, month, day).and_then(|days| i32::try_from(days).map_err(|_| out_of_range()));
        days.map(Some).or_else(|error| inputs.fail(|| error))
    })
}

fn timestamp_row(name: &'static str, target: fn(&Context) -> DataType) -> Function {
    let plain = name.trim_start_matches("try_");
    let (least, most) = match plain {
        "make_timestamp" => (1, 7),
        "make_timestamp_ltz" => (2, 7),
        _ => (2, 6),
    };
    Function::scalar(name, least..=most, move |call| {
        let returns = if call.args.len() == 3 { Timestamp } else { target(call.context) };
        let context = call.context.with_mode(if name == plain { call.context.mode } else { Mode::Try });
        let (kernel, types) = match call.args.len() {
            6.. => ("timestamp_of_fields", vec![Int, Int, Int, Int, Int, CLOCK_SECONDS, DataType::String]),
            count if count <= most - 4 => {
                ("timestamp_of_date_and_time", vec![DataType::Date, DataType::Time(6), DataType::String])
            }
            count => bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{name}` cannot take {count} arguments."),
        };
        let differs = |(arg, to): (&Typed, &DataType)| ![to, &DataType::Null].contains(&&arg.data_type);
        if let Some(index) = call.args.iter().zip(&types).take(2).position(differs).filter(|_| call.args.len() < 6) {
            return Err(call.wrong_type(index, &types[index].sql()));
        }
        let label = timestamp_label(&call);
        let mut args = call.expect(&types)?.args;
        if args.len() == 1 {
            args.push(Typed::literal(ScalarValue::Time64Nanosecond(Some(0)), DataType::Time(6)));
        }
        if args.len() < types.len() {
            args.push(Typed::string(context.zone.to_string()));
        }
        Ok(context.run(kernel, args, returns)?.with_label(label))
    })
}

/// Some forms show the function that Spark rewrites them to.
fn timestamp_label(call: &Call<'_>) -> String {
    match (call.name, call.args.len()) {
        ("make_timestamp_ltz" | "try_make_timestamp_ltz", ..6) => call.label_as("make_timestamp"),
        ("try_make_timestamp_ntz", ..6) => format!("{}({})", call.name, call.label_as("make_timestamp_ntz")),
        ("try_make_timestamp", 7) => Call::new(call.function, call.name, call.args[..6].to_vec(), call.context).label(),
        _ => call.label(),
    }
}

fn timestamp_of_fields(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut zones = Compiled::new(inputs, zone_by_id);
    inputs.map(|(year, month, day, hour, minute, micros, zone): (i32, i32, i32, i32, i32, i128, &str)| {
        let zone: Zone = clock_of(&inputs.options.returns, *zones.get(zone)?);
        let build = || {
            // A leap second is the start of the next minute.
            if (60_000_001..61_000_000).contains(&micros) {
                bail!("INVALID_FRACTION_OF_SECOND", "The second 60 cannot have a fraction.");
            }
            if !((0..24).contains(&hour) && (0..60).contains(&minute) && (0..=60_000_000).contains(&micros)) {
                return Err(out_of_bounds(format_args!("time {hour}:{minute}:{}", micros / 1_000_000)));
            }
            let local =
                Local::midnight(days_of(year, month, day)?).plus_micros(time_micros(hour, minute, micros) as i64);
            local.instant(zone).ok_or_else(out_of_range)
        };
        build().map(Some).or_else(|error| inputs.fail(|| error))
    })
}

fn timestamp_of_date_and_time(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut zones = Compiled::new(inputs, zone_by_id);
    inputs.map(|(days, nanos, zone): (i32, i64, &str)| match zones.get(zone) {
        Ok(zone) => {
            let local = Local { days: days.into(), micros: nanos / 1000 };
            or_fail(inputs, local.instant(clock_of(&inputs.options.returns, *zone)), out_of_range)
        }
        Err(error) => or_fail(inputs, None, || error),
    })
}

/// Every field but the last, the seconds, is an INT. All default to zero.
fn resolve_interval(call: Call<'_>, returns: DataType) -> Result<Typed> {
    let mut defaults = vec![Typed::int(0); call.function.arity.end() - 1];
    defaults.push(Typed::literal(ScalarValue::Decimal128(Some(0), 18, 6), INTERVAL_SECONDS).with_label("0.000000"));
    let types: Vec<_> = defaults.iter().map(|default| default.data_type.clone()).collect();
    call.with_defaults(&defaults).expect(&types)?.run_labelled(returns)
}

fn make_interval(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map(|(years, months, weeks, days, hours, minutes, micros)| {
        let build = || {
            let micros = time_micros(hours, minutes, micros).try_into().ok()?;
            Some(Parts { months: times_plus(years, 12, months)?, days: times_plus(weeks, 7, days)?, micros })
        };
        match build() {
            Some(parts) => parts.to_arrow().map(Some).ok_or_else(|| {
                Error::unsupported("a calendar interval with more than 292 years of hours, minutes and seconds")
            }),
            None => {
                inputs.fail(|| error!("ARITHMETIC_OVERFLOW", "The interval is out of range. Use try_make_interval."))
            }
        }
    })
}
