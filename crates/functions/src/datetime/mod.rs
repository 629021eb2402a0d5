//! Dates, timestamps and intervals.

pub mod arithmetic;
pub mod calendar;
mod convert;
mod current;
mod difference;
mod extract;
mod formatting;
pub mod interval;
mod interval_math;
pub mod literal;
mod make;
pub mod pattern;
pub(crate) mod shift;
pub mod text;
mod trunc;
pub mod zone;

use firesteel_common::settings::{Zone, sql};
use firesteel_common::{DataType, Error, Result, error};

use crate::{Call, Context, Function, Inputs, Mode};

pub(crate) fn functions() -> Vec<Function> {
    [
        convert::functions,
        current::functions,
        difference::functions,
        extract::functions,
        formatting::functions,
        interval_math::functions,
        make::functions,
        shift::functions,
        trunc::functions,
    ]
    .iter()
    .flat_map(|file| file())
    .collect()
}

/// The type that the word TIMESTAMP stands for in this session.
pub fn default_timestamp_type(context: &Context) -> DataType {
    match context.settings.get(&sql::TIMESTAMP_TYPE) {
        sql::TimestampType::Ltz => DataType::Timestamp,
        sql::TimestampType::Ntz => DataType::TimestampNtz,
    }
}

/// In Spark 4.1 a TIME can be a literal or an argument, but not a column.
pub fn time_is_unsupported() -> Error {
    error!("UNSUPPORTED_TIME_TYPE", "The data type TIME is not supported. Use TIMESTAMP_NTZ or a day-time interval.")
}

/// The zone whose clock shows a value of this type: a TIMESTAMP_NTZ is its own reading.
fn clock_of(data_type: &DataType, session: Zone) -> Zone {
    if *data_type == DataType::TimestampNtz { Zone::UTC } else { session }
}

/// [`clock_of`] a kernel's argument.
fn clock(inputs: &Inputs<'_>, index: usize) -> Zone {
    clock_of(&inputs.options.types[index], inputs.options.zone)
}

/// A missing value is an error even with ANSI mode off. Only the `try_` functions turn it into NULL.
#[inline]
fn or_fail<T>(inputs: &Inputs<'_>, value: Option<T>, error: impl FnOnce() -> Error) -> Result<Option<T>> {
    if value.is_none() && inputs.options.mode != Mode::Try { Err(error()) } else { Ok(value) }
}

/// Casts an argument to TIMESTAMP, unless it is a TIMESTAMP_NTZ. Gives its type.
fn expect_timestamp(call: &mut Call<'_>, index: usize) -> Result<DataType> {
    if !matches!(call.args[index].data_type, DataType::Timestamp | DataType::TimestampNtz) {
        call.expect_at(index, &default_timestamp_type(call.context))?;
    }
    Ok(call.args[index].data_type.clone())
}

fn zone_by_id(id: &str) -> Result<Zone> {
    Zone::from_id(id).ok_or_else(|| {
        error!("INVALID_TIMEZONE", "'{id}' is not a time zone. Give a region such as Asia/Shanghai, or an offset.")
    })
}

fn out_of_range() -> Error {
    error!("ARITHMETIC_OVERFLOW", "The result is outside the range of its date, timestamp or interval type.")
}
