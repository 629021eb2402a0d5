//! `width_bucket`.

use firesteel_common::DataType::{self, DayTimeInterval, Double, Long, YearMonthInterval};
use firesteel_common::Result;

use crate::{Call, Fails, Function, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("width_bucket", 4..=4, resolve)
            .kernel(|inputs| match inputs.options.types[0] {
                YearMonthInterval(..) => inputs
                    .map(|(value, min, max, n): (i32, i32, i32, i64)| Ok(bucket([value, min, max].map(f64::from), n))),
                DayTimeInterval(..) => inputs.map(|(value, min, max, n): (i64, i64, i64, i64)| {
                    Ok(bucket([value, min, max].map(|v| v as f64), n))
                }),
                _ => inputs.map(|(value, min, max, n)| Ok(bucket([value, min, max], n))),
            })
            .fails(Fails::Never)
            .doc("value, min, max, buckets", "Which of equal buckets from `min` to `max` holds the value, from 1."),
    ]
}

fn resolve(call: Call<'_>) -> Result<Typed> {
    let measure = match call.args[0].data_type {
        YearMonthInterval(..) => DataType::YEAR_TO_MONTH,
        DayTimeInterval(..) => DataType::DAY_TO_SECOND,
        _ => Double,
    };
    call.expect(&[measure.clone(), measure.clone(), measure, Long])?.run(Long)
}

fn bucket([value, first, last]: [f64; 3], count: i64) -> Option<i64> {
    if !(1..i64::MAX).contains(&count) || value.is_nan() || first == last || !first.is_finite() || !last.is_finite() {
        return None;
    }
    // Buckets that run downwards are the mirror image.
    let [value, first, last] = if first < last { [value, first, last] } else { [-value, -first, -last] };
    Some(match value {
        _ if value < first => 0,
        _ if value >= last => count + 1,
        _ => ((count as f64 * (value - first) / (last - first)) as i64).wrapping_add(1),
    })
}
