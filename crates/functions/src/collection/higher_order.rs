//! Functions that run a lambda over the elements of an array or the entries of a map.
//!
//! There are four kernels: transform, filter, exists and aggregate. The rest resolve to them over an array of structs.

use std::iter::repeat_n;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, new_null_array};
use arrow::compute::interleave;
use firesteel_common::{DataType, Error, Field, Result, bail, error};

use super::construct::struct_of;
use super::extract::field_at;
use super::lambda::{Application, Body, Lambdas, apply, variable};
use super::lists::{Lists, Shape, gather, pick};
use super::map::{as_map, checked_map, entries};
use super::operands::element_type;
use crate::{Function, Modifier, Typed, cast, coercion};

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("transform", 1, 2..=2, |lambdas| {
            let body = element_and_index(lambdas)?;
            transformed(lambdas.argument(0), body)
        })
        .doc("array, (x[, i]) -> expr", "The lambda's result for each element; `i` counts from 0."),
        row("filter", 1, 2..=2, |lambdas| {
            let body = element_and_index(lambdas)?;
            filtered(lambdas, lambdas.argument(0), body)
        })
        .doc("array, (x[, i]) -> condition", "The elements that meet the condition; `i` counts from 0."),
        row("exists", 1, 2..=2, |lambdas| resolve_exists(lambdas, false))
            .doc("array, x -> condition", "Whether some element meets the condition."),
        row("forall", 1, 2..=2, |lambdas| resolve_exists(lambdas, true))
            .doc("array, x -> condition", "Whether every element meets the condition."),
        row("aggregate", 2, 3..=4, resolve_aggregate).aliases(&["reduce"]).doc(
            "array, start, (state, x) -> expr[, state -> expr]",
            "Folds the elements into a state, from `start`, and gives that to the last lambda.",
        ),
        row("zip_with", 2, 3..=3, resolve_zip_with)
            .doc("array1, array2, (a, b) -> expr", "The lambda's result for each pair; NULLs pad the shorter array."),
        row("map_filter", 1, 2..=2, |lambdas| {
            let (entries, body) = map_entries(lambdas)?;
            as_map(filtered(lambdas, entries, body)?, lambdas.context())
        })
        .doc("map, (key, value) -> condition", "The entries that meet the condition."),
        row("transform_keys", 1, 2..=2, |lambdas| {
            let (entries, body) = map_entries(lambdas)?;
            let value = field_at(body.variables[0].clone(), 1, lambdas.context())?;
            let entry = struct_of([("key", body.value), ("value", value)], lambdas.context())?;
            checked_map(transformed(entries, Body { value: entry, ..body })?, lambdas.context())
        })
        .doc("map, (key, value) -> expr", "The map with each key replaced by the lambda's result."),
        row("transform_values", 1, 2..=2, |lambdas| {
            let (entries, body) = map_entries(lambdas)?;
            with_new_values(lambdas, entries, body)
        })
        .doc("map, (key, value) -> expr", "The map with each value replaced by the lambda's result."),
        row("map_zip_with", 2, 3..=3, resolve_map_zip_with)
            .doc("map1, map2, (key, a, b) -> expr", "A map from each key of either map to the lambda's result."),
    ]
}

/// `values` is how many arguments come before the lambdas.
fn row(
    name: &'static str,
    values: usize,
    arity: RangeInclusive<usize>,
    resolve: fn(&mut Lambdas<'_>) -> Result<Typed>,
) -> Function {
    Function::scalar(name, arity, move |call| {
        let mut lambdas = Lambdas::new(call, values)?;
        Ok(resolve(&mut lambdas)?.with_label(lambdas.label()))
    })
    .takes(&[Modifier::Lambda])
}

fn element_and_index(lambdas: &mut Lambdas<'_>) -> Result<Body> {
    lambdas.next(&[lambdas.call.array_at(0)?, DataType::Int], 1, |variables| Ok(variables.to_vec()))
}

/// Resolves a lambda whose parameters are the `count` fields of each struct in `array`.
fn over_fields(lambdas: &mut Lambdas<'_>, array: &Typed, count: usize) -> Result<Body> {
    let context = lambdas.context();
    lambdas.next(&[element_type(&array.data_type), DataType::Int], count, |variables| {
        (0..count).map(|index| field_at(variables[0].clone(), index, context)).collect()
    })
}

fn map_entries(lambdas: &mut Lambdas<'_>) -> Result<(Typed, Body)> {
    lambdas.call.map_at(0)?;
    let entries = entries(lambdas.argument(0), lambdas.context())?;
    let body = over_fields(lambdas, &entries, 2)?;
    Ok((entries, body))
}

fn transformed(array: Typed, body: Body) -> Result<Typed> {
    let returns = DataType::array(body.value.data_type.clone());
    apply("transform", transform, vec![array], vec![body], returns)
}

/// `transform(array, x -> compute(x))`.
pub(super) fn transform_with(array: Typed, compute: impl FnOnce(Typed) -> Result<Typed>) -> Result<Typed> {
    let variables = vec![variable(&element_type(&array.data_type)), variable(&DataType::Int)];
    transformed(array, Body { value: compute(variables[0].clone())?, variables })
}

fn filtered(lambdas: &Lambdas<'_>, array: Typed, body: Body) -> Result<Typed> {
    let returns = array.data_type.clone();
    apply("filter", filter, vec![array], vec![condition(lambdas, body)?], returns)
}

/// A map from the first field of each entry to the lambda's result.
fn with_new_values(lambdas: &Lambdas<'_>, entries: Typed, body: Body) -> Result<Typed> {
    let key = field_at(body.variables[0].clone(), 0, lambdas.context())?;
    let entry = struct_of([("key", key), ("value", body.value)], lambdas.context())?;
    as_map(transformed(entries, Body { value: entry, ..body })?, lambdas.context())
}

fn condition(lambdas: &Lambdas<'_>, body: Body) -> Result<Body> {
    match body.value.data_type {
        DataType::Boolean | DataType::Null => giving(lambdas, body, &DataType::Boolean),
        _ => Err(wrong_result(lambdas, &body, &DataType::Boolean)),
    }
}

fn giving(lambdas: &Lambdas<'_>, body: Body, data_type: &DataType) -> Result<Body> {
    Ok(Body { value: cast::cast(body.value, data_type, lambdas.context())?, ..body })
}

fn wrong_result(lambdas: &Lambdas<'_>, body: &Body, expected: &DataType) -> Error {
    error!(
        "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
        "The lambda of `{}` must give {}, but it gives {}. Cast it.",
        lambdas.call.name,
        expected.sql(),
        body.value.data_type.sql()
    )
}

/// `forall(a, x -> c)` is `NOT exists(a, x -> NOT c)`.
fn resolve_exists(lambdas: &mut Lambdas<'_>, all: bool) -> Result<Typed> {
    let context = lambdas.context();
    let negated = |value| if all { context.call("not", vec![value]) } else { Ok(value) };
    let body = lambdas.next(&[lambdas.call.array_at(0)?, DataType::Int], 1, |variables| Ok(variables[..1].to_vec()))?;
    let body = condition(lambdas, body)?;
    let body = Body { value: negated(body.value)?, ..body };
    let found = apply("exists", exists, vec![lambdas.argument(0)], vec![body], DataType::Boolean)?;
    negated(found)
}

fn resolve_aggregate(lambdas: &mut Lambdas<'_>) -> Result<Typed> {
    let (element, state) = (lambdas.call.array_at(0)?, lambdas.argument(1).data_type);
    let step = lambdas.next(&[state.clone(), element], 2, |variables| Ok(variables.to_vec()))?;
    if !same_but_for_names(&step.value.data_type, &state) {
        return Err(wrong_result(lambdas, &step, &state));
    }
    let step = giving(lambdas, step, &state)?;
    let finish = lambdas.next(&[state], 1, |variables| Ok(variables.to_vec()))?;
    let returns = finish.value.data_type.clone();
    apply("aggregate", aggregate, lambdas.call.args.clone(), vec![step, finish], returns)
}

fn same_but_for_names(a: &DataType, b: &DataType) -> bool {
    match (a, b) {
        (DataType::Array(a), DataType::Array(b)) => same_but_for_names(a, b),
        (DataType::Map(a, x), DataType::Map(b, y)) => same_but_for_names(a, b) && same_but_for_names(x, y),
        (DataType::Struct(a), DataType::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same_but_for_names(&a.data_type, &b.data_type))
        }
        _ => a == b,
    }
}

fn resolve_zip_with(lambdas: &mut Lambdas<'_>) -> Result<Typed> {
    let fields = [Field::new("a", lambdas.call.array_at(0)?), Field::new("b", lambdas.call.array_at(1)?)];
    let pairs = DataType::array(DataType::structure(fields));
    let pairs = lambdas.context().run("arrays_zip", lambdas.call.args.clone(), pairs)?;
    let body = over_fields(lambdas, &pairs, 2)?;
    transformed(pairs, body)
}

fn resolve_map_zip_with(lambdas: &mut Lambdas<'_>) -> Result<Typed> {
    let call = &mut lambdas.call;
    let ((left_key, left), (right_key, right)) = (call.map_at(0)?, call.map_at(1)?);
    let keeps_keys = |key: &DataType| !cast::may_give_null(&left_key, key) && !cast::may_give_null(&right_key, key);
    let Some(key) = coercion::wider_type([&left_key, &right_key], call.context).filter(keeps_keys) else {
        bail!(
            "DATATYPE_MISMATCH.MAP_ZIP_WITH_DIFF_TYPES",
            "`map_zip_with` cannot match keys of {} to keys of {}. Cast them to one type.",
            left_key.sql(),
            right_key.sql()
        );
    };
    call.cast_at(0, &DataType::map(key.clone(), left.clone()))?;
    call.cast_at(1, &DataType::map(key.clone(), right.clone()))?;
    let fields = [Field::new("key", key), Field::new("a", left), Field::new("b", right)];
    let joined = call.context.run("map_join", call.args.clone(), DataType::array(DataType::structure(fields)))?;
    let body = over_fields(lambdas, &joined, 3)?;
    with_new_values(lambdas, joined, body)
}

/// The elements of all the arrays, and the lambda's result for each.
fn each_element(application: &Application<'_>) -> Result<(Shape, ArrayRef, ArrayRef)> {
    let (shape, elements) = application.lists()?.dense()?;
    let mut indexes = Vec::with_capacity(elements.len());
    shape.offsets.lengths().for_each(|length| indexes.extend(0..length as i32));
    let rows = || shape.offsets.lengths().enumerate().flat_map(|(row, length)| repeat_n(row, length)).collect();
    let results = application.call(0, &[Arc::clone(&elements), Arc::new(Int32Array::from(indexes))], rows)?;
    Ok((shape, elements, results))
}

fn transform(application: &Application<'_>) -> Result<ArrayRef> {
    let (shape, _, results) = each_element(application)?;
    shape.list(results)
}

fn filter(application: &Application<'_>) -> Result<ArrayRef> {
    let (shape, elements, results) = each_element(application)?;
    let (arrays, results) = (Lists::new(&shape.list(elements)?, application.rows)?, results.as_boolean());
    let kept = |&position: &usize| results.value(position) && results.is_valid(position);
    gather(&arrays.values, arrays.ranges(), |range, picks| picks.extend(range.filter(kept)))
}

fn exists(application: &Application<'_>) -> Result<ArrayRef> {
    // Spark stops at the first match, so an error on a later element does not count. Only then is the slow way needed.
    let Ok((shape, _, results)) = each_element(application) else { return exists_in_steps(application) };
    let arrays = Lists::new(&shape.list(results)?, application.rows)?;
    let results = arrays.values.as_boolean();
    let any = |range: Range<usize>| {
        range.map(|at| results.is_valid(at).then(|| results.value(at))).reduce(or).unwrap_or(Some(false))
    };
    Ok(Arc::new(arrays.ranges().map(|row| row.and_then(any)).collect::<BooleanArray>()))
}

fn or(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

fn exists_in_steps(application: &Application<'_>) -> Result<ArrayRef> {
    let arrays = application.lists()?;
    let mut found: Vec<_> = arrays.ranges().map(|row| row.map(|_| false)).collect();
    let mut rows: Vec<_> = (0..application.rows).collect();
    for index in 0.. {
        rows.retain(|&row| found[row] != Some(true) && arrays.range(row).is_some_and(|range| range.len() > index));
        if rows.is_empty() {
            break;
        }
        let indexes = Arc::new(Int32Array::from_value(index as i32, rows.len()));
        let results = application.call(0, &[elements_at(&arrays, &rows, index)?, indexes], || rows.clone())?;
        rows.iter().zip(results.as_boolean()).for_each(|(&row, result)| found[row] = or(found[row], result));
    }
    Ok(Arc::new(BooleanArray::from(found)))
}

/// The element at `index` of each of these rows, which all have one.
fn elements_at(arrays: &Lists, rows: &[usize], index: usize) -> Result<ArrayRef> {
    let positions: Vec<_> = rows.iter().filter_map(|&row| Some(arrays.range(row)?.start + index)).collect();
    pick(&arrays.values, &positions)
}

/// Folds the first element of every array, then the second, and so on. With the rows ordered by the length of their
/// arrays, those that are still going are always a prefix of the states.
fn aggregate(application: &Application<'_>) -> Result<ArrayRef> {
    let arrays = application.lists()?;
    let length = |row: usize| arrays.range(row).map_or(0, |range| range.len());
    let mut rows: Vec<_> = (0..application.rows).filter(|&row| arrays.range(row).is_some()).collect();
    rows.sort_by_key(|&row| std::cmp::Reverse(length(row)));
    let mut states = pick(&application.value(1)?, &rows)?;
    let mut finished = Vec::new();
    let mut places = vec![(0, 0); application.rows];
    for index in 0.. {
        let done = rows.split_off(rows.partition_point(|&row| length(row) > index));
        if !done.is_empty() || finished.is_empty() {
            let results = application.call(1, &[states.slice(rows.len(), done.len())], || done.clone())?;
            if finished.is_empty() {
                finished.push(new_null_array(results.data_type(), 1));
            }
            done.iter().enumerate().for_each(|(position, &row)| places[row] = (finished.len(), position));
            finished.push(results);
        }
        if rows.is_empty() {
            break;
        }
        let variables = [states.slice(0, rows.len()), elements_at(&arrays, &rows, index)?];
        states = application.call(0, &variables, || rows.clone())?;
    }
    Ok(interleave(&finished.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?)
}
