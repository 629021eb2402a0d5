//! Functions that measure an array or look for something in it.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int32Array, Int64Array};
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Result};

use super::keys::Keys;
use super::lists::{Lists, NULL, both, pick};
use crate::coercion::{tightest_type, wider_type_without_strings};
use crate::{Call, Fails, Function, Inputs, Mode, Typed};

pub(super) fn functions() -> Vec<Function> {
    let element = |mut call: Call<'_>| {
        let element = call.array_or_null_at(0)?;
        call.check_orderable(&element)?;
        call.run(element)
    };
    vec![
        Function::scalar("size", 1..=1, resolve_size)
            .aliases(&["cardinality"])
            .kernel(size)
            .fails(Fails::Never)
            .doc("array | map", "The number of elements. That of NULL is NULL in ANSI mode, and otherwise -1."),
        Function::scalar("array_size", 1..=1, |call| match call.args[0].data_type {
            DataType::Null => Typed::null(DataType::Int).map(|null| null.with_label("")),
            _ => call.array_at(0).and_then(|_| call.run_as("size", DataType::Int)),
        })
        .doc("array", "The number of elements."),
        Function::scalar("array_contains", 2..=2, |mut call| {
            call.match_sought(wider_type_without_strings)?;
            call.run(DataType::Boolean)
        })
        .kernel(array_contains)
        .fails(Fails::Never)
        .doc("array, value", "Whether an element equals `value`; NULL if none does and one is NULL."),
        Function::scalar("array_position", 2..=2, |mut call| {
            if let (Ok(element), DataType::Null) = (call.array_at(0), &call.args[1].data_type) {
                call.cast_at(1, &element)?;
            }
            call.match_sought(tightest_type)?;
            call.run(DataType::Long)
        })
        .kernel(array_position)
        .fails(Fails::Never)
        .doc("array, value", "The index, from 1, of the first element that equals `value`, or 0."),
        Function::scalar("array_min", 1..=1, element)
            .kernel(|inputs| extreme(inputs, Ordering::Less))
            .fails(Fails::Never)
            .doc("array", "The least element that is not NULL."),
        Function::scalar("array_max", 1..=1, element)
            .kernel(|inputs| extreme(inputs, Ordering::Greater))
            .fails(Fails::Never)
            .doc("array", "The greatest element that is not NULL."),
    ]
}

fn resolve_size(mut call: Call<'_>) -> Result<Typed> {
    match call.args[0].data_type {
        DataType::Null => call.cast_at(0, &DataType::array(DataType::Null))?,
        DataType::Array(_) | DataType::Map(..) => {}
        _ => return Err(call.wrong_type(0, "an ARRAY or a MAP")),
    }
    let context = call.context;
    let size = call.run(DataType::Int)?;
    if context.mode == Mode::Legacy && context.settings.get(&sql::LEGACY_SIZE_OF_NULL) {
        return Ok(context.call("coalesce", vec![size, Typed::int(-1)])?.with_label(""));
    }
    Ok(size)
}

fn size(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    Ok(Arc::new(Lists::argument(inputs, 0)?.ranges().map(|row| Some(row?.len() as i32)).collect::<Int32Array>()))
}

/// Gives `answer` each array, and where the second argument is in it. A row is NULL if either argument is.
fn search<T, A: FromIterator<Option<T>>>(
    inputs: &Inputs<'_>,
    answer: impl Fn(&Keys, Range<usize>, Option<usize>) -> Option<T>,
) -> Result<A> {
    let [arrays, wanted] = Lists::pooled(Lists::argument(inputs, 0)?, Lists::singles(inputs, 1)?)?;
    let keys = Keys::new(&arrays.values, &inputs.options.types[1])?;
    let rows = both(arrays.ranges(), wanted.ranges()).map(|row| {
        let (range, wanted) = row.filter(|(_, wanted)| !keys.is_null(wanted.start))?;
        answer(&keys, range.clone(), keys.find(range, wanted.start))
    });
    Ok(rows.collect())
}

fn array_contains(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    Ok(Arc::new(search::<_, BooleanArray>(inputs, |keys, mut range, found| {
        (found.is_some() || !range.any(|position| keys.is_null(position))).then_some(found.is_some())
    })?))
}

fn array_position(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    Ok(Arc::new(search::<_, Int64Array>(inputs, |_, range, found| {
        Some(found.map_or(0, |position| (position - range.start + 1) as i64))
    })?))
}

fn extreme(inputs: &Inputs<'_>, better: Ordering) -> Result<ArrayRef> {
    let arrays = Lists::argument(inputs, 0)?;
    let keys = Keys::new(&arrays.values, &inputs.options.returns)?;
    let best = |range: Range<usize>| {
        let values = range.filter(|&position| !keys.is_null(position));
        values.reduce(|best, next| if keys.compare(next, best) == better { next } else { best })
    };
    pick(&arrays.values, &arrays.ranges().map(|row| row.and_then(best).unwrap_or(NULL)).collect::<Vec<_>>())
}
