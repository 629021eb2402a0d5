//! Functions that put the elements of an array in order, or out of it.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result, bail};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use super::keys::Keys;
use super::lambda::{Application, Lambdas, VARIABLE, apply};
use super::lists::{Lists, both, gather, pick};
use super::operands::element_type;
use crate::{Call, Fails, Function, Inputs, Modifier, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("sort_array", 1..=2, resolve_sort_array)
            .kernel(sort_array)
            .fails(Fails::Never)
            .doc("array[, ascending]", "The array in order, with NULLs first when ascending and last when descending."),
        Function::scalar("array_sort", 1..=2, resolve_array_sort)
            .takes(&[Modifier::Lambda])
            .kernel(array_sort)
            .fails(Fails::Never)
            .doc("array[, (a, b) -> order]", "The array in ascending order with NULLs last, or in the lambda's order."),
        Function::scalar("shuffle", 1..=1, |mut call| {
            let array = DataType::array(call.array_or_null_at(0)?);
            call.run(array)
        })
        .kernel(shuffle)
        .fails(Fails::Never)
        .volatile()
        .doc("array", "The array in a random order."),
    ]
}

fn resolve_sort_array(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[Typed::boolean(true)]);
    let array = DataType::array(call.array_or_null_at(0)?);
    call.check_orderable(&array)?;
    if call.args[1].data_type != DataType::Boolean || !call.args[1].is_foldable() {
        return Err(call.wrong_type(1, "a constant BOOLEAN"));
    }
    call.run_labelled(array)
}

fn sort_array(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    match inputs.constant(1) {
        Some(ScalarValue::Boolean(Some(true))) => sorted(inputs, Keys::compare),
        Some(ScalarValue::Boolean(Some(false))) => sorted(inputs, |keys, a, b| keys.compare(b, a)),
        _ => Ok(arrow::array::new_null_array(&inputs.options.returns.to_arrow(), inputs.rows)),
    }
}

fn array_sort(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    sorted(inputs, |keys, a, b| keys.is_null(a).cmp(&keys.is_null(b)).then_with(|| keys.compare(a, b)))
}

fn sorted(inputs: &Inputs<'_>, compare: impl Fn(&Keys, usize, usize) -> Ordering) -> Result<ArrayRef> {
    let arrays = Lists::argument(inputs, 0)?;
    let keys = Keys::new(&arrays.values, &element_type(&inputs.options.returns))?;
    rearranged(&arrays, |positions| positions.sort_by(|&a, &b| compare(&keys, a, b)))
}

fn shuffle(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut random = SmallRng::from_rng(&mut rand::rng());
    rearranged(&Lists::argument(inputs, 0)?, |positions| positions.shuffle(&mut random))
}

fn rearranged(arrays: &Lists, mut rearrange: impl FnMut(&mut [usize])) -> Result<ArrayRef> {
    gather(&arrays.values, arrays.ranges(), |range, picks| {
        let start = picks.len();
        picks.extend(range);
        rearrange(&mut picks[start..]);
    })
}

fn resolve_array_sort(call: Call<'_>) -> Result<Typed> {
    let element = call.array_at(0)?;
    let array = DataType::array(element.clone());
    if call.args.len() + call.lambdas.len() == 1 {
        call.check_orderable(&element)?;
        let label = format!("array_sort({}, {})", call.args[0].label, DEFAULT_ORDER.replace('x', VARIABLE));
        return Ok(call.run(array)?.with_label(label));
    }
    let mut lambdas = Lambdas::new(call, 1)?;
    let order = lambdas.next(&[element.clone(), element], 2, |variables| Ok(variables.to_vec()))?;
    if order.value.data_type != DataType::Int {
        bail!(
            "DATATYPE_MISMATCH.UNEXPECTED_RETURN_TYPE",
            "The lambda of `array_sort` must give an INT, but it gives {}. Cast it.",
            order.value.data_type.sql()
        );
    }
    Ok(apply("array_sort", sort_by_lambda, vec![lambdas.argument(0)], vec![order], array)?.with_label(lambdas.label()))
}

/// How Spark shows the lambda that `array_sort` has by default. Each `x` stands for a variable.
const DEFAULT_ORDER: &str = "lambdafunction((IF(((x IS NULL) AND (x IS NULL)), 0, (IF((x IS NULL), 1, \
    (IF((x IS NULL), -1, (IF((x < x), -1, (IF((x > x), 1, 0)))))))))), x, x)";

/// Two neighbouring sorted runs that are being merged.
struct Merge {
    row: usize,
    left: Range<usize>,
    right: Range<usize>,
    output: usize,
}

/// A merge sort of all the arrays in step, so that the lambda compares one pair from every merge at a time.
fn sort_by_lambda(application: &Application<'_>) -> Result<ArrayRef> {
    let (shape, values) = application.lists()?.dense()?;
    let mut order: Vec<usize> = (0..values.len()).collect();
    let mut width = 1;
    while shape.offsets.lengths().any(|length| length > width) {
        let mut merges = Vec::new();
        for (row, bounds) in shape.offsets.windows(2).enumerate() {
            let end = bounds[1] as usize;
            let starts = (bounds[0] as usize..end.saturating_sub(width)).step_by(2 * width);
            merges.extend(starts.map(|start| Merge {
                row,
                left: start..start + width,
                right: start + width..end.min(start + 2 * width),
                output: start,
            }));
        }
        order = merge_runs(application, &values, &order, merges)?;
        width *= 2;
    }
    shape.list(pick(&values, &order)?)
}

fn merge_runs(
    application: &Application<'_>,
    values: &ArrayRef,
    order: &[usize],
    mut merges: Vec<Merge>,
) -> Result<Vec<usize>> {
    let mut merged = order.to_vec();
    while !merges.is_empty() {
        let heads =
            |side: fn(&Merge) -> usize| pick(values, &merges.iter().map(|m| order[side(m)]).collect::<Vec<_>>());
        let pairs = [heads(|merge| merge.right.start)?, heads(|merge| merge.left.start)?];
        let signs = application.call(0, &pairs, || merges.iter().map(|merge| merge.row).collect())?;
        for step in both(merges.iter_mut().map(Some), signs.as_primitive::<Int32Type>()) {
            let Some((merge, sign)) = step else {
                bail!("COMPARATOR_RETURNS_NULL", "The lambda of `array_sort` gave NULL. Make it give -1, 0 or 1.");
            };
            let taken = if sign < 0 { &mut merge.right } else { &mut merge.left };
            merged[merge.output] = order[taken.start];
            taken.start += 1;
            merge.output += 1;
            if taken.start == taken.end {
                let rest = if sign < 0 { merge.left.clone() } else { merge.right.clone() };
                merged[merge.output..][..rest.len()].copy_from_slice(&order[rest]);
            }
        }
        merges.retain(|merge| !merge.left.is_empty() && !merge.right.is_empty());
    }
    Ok(merged)
}
