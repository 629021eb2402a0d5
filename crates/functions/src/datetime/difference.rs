//! The distance between two dates or timestamps.

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result};

use super::calendar::MICROS_PER_DAY;
use super::zone::Local;
use super::{clock, or_fail, out_of_range};
use crate::{Fails, Function, Inputs};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::internal("interval_between", interval_between),
        Function::simple("datediff", [DataType::Date, DataType::Date], DataType::Int, |inputs| {
            inputs.map(|(end, start): (i32, i32)| Ok(Some(end.wrapping_sub(start))))
        })
        .aliases(&["date_diff"])
        .fails(Fails::Never)
        .doc("end_date, start_date", "The number of days from `start_date` to `end_date`."),
    ]
}

/// Timestamps are compared on the zone's clock, so a day with a change of offset still counts as 24 hours.
fn interval_between(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    if inputs.options.types[0] == DataType::Date {
        return inputs.map(|(end, start): (i32, i32)| {
            or_fail(inputs, (i64::from(end) - i64::from(start)).checked_mul(MICROS_PER_DAY), out_of_range)
        });
    }
    let zone = clock(inputs, 0);
    inputs.map(|(end, start): (i64, i64)| {
        let micros = Local::of(end, zone).total_micros() - Local::of(start, zone).total_micros();
        or_fail(inputs, i64::try_from(micros).ok(), out_of_range)
    })
}
