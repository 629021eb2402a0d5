//! Functions that treat arrays as sets. Elements keep the order in which they first appear.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use firesteel_common::{DataType, Result, bail};

use super::keys::KeySet;
use super::lists::{Lists, both, gather};
use super::operands::element_type;
use crate::coercion::tightest_type;
use crate::operator::normalize_floats;
use crate::{Call, Fails, Function, Inputs};

type Combine = fn(&mut KeySet, Range<usize>, Range<usize>, &mut Vec<usize>);

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("array_distinct", 1..=1, |mut call| {
            let array = DataType::array(call.array_or_null_at(0)?);
            call.check_orderable(&array)?;
            call.run(array)
        })
        .kernel(array_distinct)
        .fails(Fails::Never)
        .doc("array", "The array without repeated elements."),
        combining("array_union", |set, left, right, picks| {
            set.clear();
            picks.extend(left.chain(right).filter(|&position| set.insert(position)));
        })
        .doc("array1, array2", "The distinct elements that are in either array."),
        combining("array_intersect", |set, left, right, picks| {
            set.reset_to(right);
            picks.extend(left.filter(|&position| set.remove(position)));
        })
        .doc("array1, array2", "The distinct elements that are in both arrays."),
        combining("array_except", |set, left, right, picks| {
            set.reset_to(right);
            picks.extend(left.filter(|&position| set.insert(position)));
        })
        .doc("array1, array2", "The distinct elements of `array1` that are not in `array2`."),
        Function::scalar("arrays_overlap", 2..=2, |mut call| {
            match_arrays(&mut call)?;
            call.run(DataType::Boolean)
        })
        .kernel(arrays_overlap)
        .fails(Fails::Never)
        .doc("array1, array2", "Whether the arrays share an element; NULL if only a NULL element could be shared."),
    ]
}

fn combining(name: &'static str, combine: Combine) -> Function {
    Function::scalar(name, 2..=2, |mut call| {
        let array = match_arrays(&mut call)?;
        call.run(array)
    })
    .kernel(move |inputs| {
        let [left, right] = Lists::pooled(Lists::argument(inputs, 0)?, Lists::argument(inputs, 1)?)?;
        let mut set = KeySet::new(&left.values, &element_type(&inputs.options.returns))?;
        let rows = both(left.ranges(), right.ranges());
        let values = normalize_floats(&left.values)?;
        gather(&values, rows, |(left, right), picks| combine(&mut set, left, right, picks))
    })
    .fails(Fails::Never)
}

/// Brings two arrays to one type.
fn match_arrays(call: &mut Call<'_>) -> Result<DataType> {
    let Some(element) =
        call.array_at(0).ok().zip(call.array_at(1).ok()).and_then(|(a, b)| tightest_type(&a, &b, call.context))
    else {
        bail!(
            "DATATYPE_MISMATCH.BINARY_ARRAY_DIFF_TYPES",
            "Cannot resolve \"{}\": it needs two arrays of one type, but has {} and {}. Cast them.",
            call.label(),
            call.args[0].data_type.sql(),
            call.args[1].data_type.sql()
        );
    };
    let array = DataType::array(element);
    call.check_orderable(&array)?;
    call.cast_at(0, &array)?;
    call.cast_at(1, &array)?;
    Ok(array)
}

fn array_distinct(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (arrays, element) = (Lists::argument(inputs, 0)?, element_type(&inputs.options.returns));
    let mut set = KeySet::new(&arrays.values, &element)?;
    gather(&normalize_floats(&arrays.values)?, arrays.ranges(), |range, picks| {
        set.clear();
        picks.extend(range.filter(|&position| set.insert(position)));
    })
}

fn arrays_overlap(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let [left, right] = Lists::pooled(Lists::argument(inputs, 0)?, Lists::argument(inputs, 1)?)?;
    let mut set = KeySet::new(&left.values, &element_type(&inputs.options.types[0]))?;
    let overlaps = both(left.ranges(), right.ranges()).map(|row| {
        let (left, right) = row?;
        set.reset_to(right.clone());
        if left.clone().any(|position| !set.keys.is_null(position) && set.remove(position)) {
            return Some(true);
        }
        let certain = left.is_empty() || right.is_empty() || !left.chain(right).any(|at| set.keys.is_null(at));
        certain.then_some(false)
    });
    Ok(Arc::new(overlaps.collect::<BooleanArray>()))
}
