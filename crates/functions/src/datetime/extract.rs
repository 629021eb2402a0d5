//! One field of a date, a timestamp or an interval.

use arrow::array::ArrayRef;
use arrow::datatypes::IntervalMonthDayNano;
use firesteel_common::{DataType, IntervalUnit, Result, bail, error};

use super::calendar::{
    Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, MONTH_NAMES, WEEKDAY_NAMES, weekday, year_start,
};
use super::interval::{Parts, unit_size};
use super::zone::Local;
use super::{clock, expect_timestamp};
use crate::kernel::map_numbers;
use crate::{Call, Fails, Function, Inputs, Kind, Typed};

const SECONDS: DataType = DataType::Decimal(8, 6);

/// The words for a field, the row that gives it for a date or timestamp, and its unit if intervals have it.
const FIELDS: &[(&[&str], &str, Option<IntervalUnit>)] = &[
    (&["YEAR", "Y", "YEARS", "YR", "YRS"], "year", Some(IntervalUnit::Year)),
    (&["YEAROFWEEK"], "year_of_week", None),
    (&["QUARTER", "QTR"], "quarter", None),
    (&["MONTH", "MON", "MONS", "MONTHS"], "month", Some(IntervalUnit::Month)),
    (&["WEEK", "W", "WEEKS"], "weekofyear", None),
    (&["DAY", "D", "DAYS"], "day", Some(IntervalUnit::Day)),
    (&["DAYOFWEEK", "DOW"], "dayofweek", None),
    (&["DAYOFWEEK_ISO", "DOW_ISO"], "iso_weekday", None),
    (&["DOY"], "dayofyear", None),
    (&["HOUR", "H", "HOURS", "HR", "HRS"], "hour", Some(IntervalUnit::Hour)),
    (&["MINUTE", "M", "MIN", "MINS", "MINUTES"], "minute", Some(IntervalUnit::Minute)),
    (&["SECOND", "S", "SEC", "SECONDS", "SECS"], "fractional_second", Some(IntervalUnit::Second)),
];

pub(super) fn functions() -> Vec<Function> {
    let internal = |row: Function| Function { kind: Kind::Internal, ..row };
    let rows = [
        of_date("year", |days| Date::of(days).year).doc("date", "The year."),
        of_date("quarter", |days| Date::of(days).quarter()).doc("date", "The quarter of the year, from 1 to 4."),
        of_date("month", |days| Date::of(days).month).doc("date", "The month, from 1 to 12."),
        of_date("day", |days| Date::of(days).day).aliases(&["dayofmonth"]).doc("date", "The day of the month."),
        of_date("dayofyear", day_of_year).doc("date", "The day of the year, from 1."),
        of_date("dayofweek", |days| weekday(days + 1) + 1).doc("date", "1 for Sunday to 7 for Saturday."),
        of_date("weekday", weekday).doc("date", "0 for Monday to 6 for Sunday."),
        of_date("weekofyear", |days| (day_of_year(thursday(days)) + 6) / 7).doc("date", "The ISO 8601 week number."),
        internal(of_date("year_of_week", |days| Date::of(thursday(days)).year)),
        internal(of_date("iso_weekday", |days| weekday(days) + 1)),
        name_of_date("dayname", |days| WEEKDAY_NAMES[weekday(days) as usize]).doc("date", "The weekday, as `Mon`."),
        name_of_date("monthname", |days| MONTH_NAMES[Date::of(days).month as usize - 1])
            .doc("date", "The month, as `Jan`."),
        of_time("hour", DataType::Int, |micros| (micros / MICROS_PER_HOUR) as i32).doc("timestamp", "The hour."),
        of_time("minute", DataType::Int, |micros| (micros / MICROS_PER_MINUTE % 60) as i32)
            .doc("timestamp", "The minute."),
        of_time("second", DataType::Int, |micros| (micros / MICROS_PER_SECOND % 60) as i32)
            .doc("timestamp", "The whole second."),
        internal(of_time("fractional_second", SECONDS, |micros| i128::from(micros % MICROS_PER_MINUTE))),
        Function::scalar("extract", 2..=2, resolve_extract)
            .aliases(&["date_part", "datepart"])
            .kernel(interval_field)
            .doc("field FROM source", "A field, such as YEAR, DOW or SECOND, of a date, timestamp or interval."),
    ];
    rows.into_iter().map(|row| row.fails(Fails::Never)).collect()
}

fn day_of_year(days: i64) -> i64 {
    days - year_start(Date::of(days).year) + 1
}

/// An ISO week belongs to the year of its Thursday.
fn thursday(days: i64) -> i64 {
    days - weekday(days) + 3
}

fn of_date(name: &'static str, field: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Function {
    Function::simple(name, [DataType::Date], DataType::Int, move |inputs| {
        let each = |days: i32| Some(field(days.into()) as i32);
        map_numbers(&inputs.array(0)?, DataType::Int.to_arrow(), each, &|_| Ok(None))
    })
}

fn name_of_date(name: &'static str, full: fn(i64) -> &'static str) -> Function {
    Function::simple(name, [DataType::Date], DataType::String, move |inputs| {
        inputs.map(|(days,): (i32,)| Ok(Some(&full(days.into())[..3])))
    })
}

/// `field` takes the microseconds since midnight.
fn of_time<T: crate::kernel::Output>(
    name: &'static str,
    returns: DataType,
    field: impl Fn(i64) -> T + Send + Sync + 'static,
) -> Function {
    let resolve = move |mut call: Call<'_>| {
        if !matches!(call.args[0].data_type, DataType::Time(_)) {
            expect_timestamp(&mut call, 0)?;
        }
        call.run(returns.clone())
    };
    Function::scalar(name, 1..=1, resolve).kernel(move |inputs| {
        let zone = clock(inputs, 0);
        match inputs.options.types[0] {
            DataType::Time(_) => inputs.map(|(nanos,): (i64,)| Ok(Some(field(nanos / 1000)))),
            _ => inputs.map(|(instant,): (i64,)| Ok(Some(field(Local::of(instant, zone).micros)))),
        }
    })
}

fn resolve_extract(mut call: Call<'_>) -> Result<Typed> {
    let (field, source) = (call.args[0].clone(), call.args[1].clone());
    let label = match call.name {
        "date_part" => call.label(),
        name => format!("{name}({} FROM {})", field.label, source.label),
    };
    let Some(constant) = field.constant()? else {
        bail!("NON_FOLDABLE_ARGUMENT", "The field of `{}` must be a constant string.", call.name);
    };
    if constant.is_null() {
        return Ok(Typed::null(DataType::Double)?.with_label(label));
    }
    let word = constant.to_string().to_ascii_uppercase();
    let invalid = || error!("INVALID_EXTRACT_FIELD", "A value of type {} has no field {word}.", source.data_type.sql());
    let (_, row, unit) = FIELDS.iter().find(|(words, ..)| words.contains(&word.as_str())).ok_or_else(invalid)?;
    let units = match source.data_type {
        DataType::YearMonthInterval(first, last) | DataType::DayTimeInterval(first, last) => first..=last,
        DataType::CalendarInterval => IntervalUnit::Year..=IntervalUnit::Second,
        DataType::Time(_) if *unit < Some(IntervalUnit::Hour) => return Err(invalid()),
        _ => return Ok(call.context.call(row, vec![source])?.with_label(label)),
    };
    let unit = unit.filter(|unit| units.contains(unit)).ok_or_else(invalid)?;
    call.args = vec![source, Typed::int(unit as i32)];
    let returns = match unit {
        IntervalUnit::Year | IntervalUnit::Day => DataType::Int,
        IntervalUnit::Second => SECONDS,
        _ => DataType::Byte,
    };
    Ok(call.run(returns)?.with_label(label))
}

/// The arguments are an interval and the position of a unit.
fn interval_field(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    match inputs.options.returns {
        DataType::Int => interval_field_as(inputs, |field| field as i32),
        DataType::Byte => interval_field_as(inputs, |field| field as i8),
        _ => interval_field_as(inputs, i128::from),
    }
}

fn interval_field_as<T: crate::kernel::Output>(inputs: &Inputs<'_>, narrow: impl Fn(i64) -> T) -> Result<ArrayRef> {
    let field = |length: i64, unit: IntervalUnit| match unit {
        IntervalUnit::Year | IntervalUnit::Day => length / unit_size(unit),
        IntervalUnit::Month => length % 12,
        IntervalUnit::Hour => length / MICROS_PER_HOUR % 24,
        IntervalUnit::Minute => length / MICROS_PER_MINUTE % 60,
        IntervalUnit::Second => length % MICROS_PER_MINUTE,
    };
    let unit = |position: i32| super::interval::UNITS[position as usize];
    match inputs.options.types[0] {
        DataType::YearMonthInterval(..) => {
            inputs.map(|(months, at): (i32, i32)| Ok(Some(narrow(field(months.into(), unit(at))))))
        }
        DataType::DayTimeInterval(..) => inputs.map(|(micros, at)| Ok(Some(narrow(field(micros, unit(at)))))),
        _ => inputs.map(|(interval, at): (IntervalMonthDayNano, i32)| {
            let Parts { months, days, micros } = interval.into();
            Ok(Some(narrow(match unit(at) {
                unit @ (IntervalUnit::Year | IntervalUnit::Month) => field(months.into(), unit),
                IntervalUnit::Day => i64::from(days) + field(micros, IntervalUnit::Day),
                unit => field(micros, unit),
            })))
        }),
    }
}
