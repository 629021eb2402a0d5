//! Functions that join, cut, reverse or add to arrays.

use std::iter::repeat_n;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Int32Type;
use firesteel_common::{DataType, Result, bail};

use super::extract::{index_of_zero, position_from_one};
use super::keys::Keys;
use super::lists::{Lists, NULL, both, check_generated, gather, try_gather};
use super::operands::common_type;
use crate::coercion::tightest_type;
use crate::string::concat::{append, each_text};
use crate::{Call, Context, Fails, Function, Inputs, Typed, cast};

pub(super) fn functions() -> Vec<Function> {
    let add = |mut call: Call<'_>| {
        let element = call.match_element(1, tightest_type)?;
        call.run(DataType::array(element))
    };
    vec![
        Function::internal("array_concat", array_concat).fails(Fails::Never),
        Function::internal("array_reverse", array_reverse).fails(Fails::Never),
        Function::scalar("array_append", 2..=2, add)
            .kernel(|inputs| join(inputs, vec![Lists::argument(inputs, 0)?, Lists::singles(inputs, 1)?]))
            .fails(Fails::Never)
            .doc("array, element", "The array with `element` added at the end."),
        Function::scalar("array_prepend", 2..=2, add)
            .kernel(|inputs| join(inputs, vec![Lists::singles(inputs, 1)?, Lists::argument(inputs, 0)?]))
            .fails(Fails::Never)
            .doc("array, element", "The array with `element` added at the start."),
        Function::scalar("array_insert", 3..=3, resolve_array_insert)
            .kernel(array_insert)
            .doc("array, pos, element", "The array with `element` at `pos`, padded with NULLs if that is past an end."),
        Function::scalar("array_compact", 1..=1, |mut call| {
            let element = call.array_or_null_at(0)?;
            call.run(DataType::array(element))
        })
        .kernel(array_compact)
        .fails(Fails::Never)
        .doc("array", "The array without its NULLs."),
        Function::scalar("array_remove", 2..=2, |mut call| {
            let element = call.match_element(1, tightest_type)?;
            call.check_orderable(&element)?;
            call.run(DataType::array(element))
        })
        .kernel(array_remove)
        .fails(Fails::Never)
        .doc("array, element", "The array without the elements that equal `element`."),
        Function::scalar("slice", 3..=3, |call| {
            let is_null = call.args[0].data_type == DataType::Null;
            let array = DataType::array(if is_null { DataType::Null } else { call.array_at(0)? });
            call.expect(&[array.clone(), DataType::Int])?.run(array)
        })
        .kernel(slice)
        .doc("array, start, length", "Up to `length` elements from `start`, counted from 1 or back from -1."),
        Function::scalar("flatten", 1..=1, |call| match call.array_at(0) {
            Ok(inner @ DataType::Array(_)) => call.run(inner),
            _ => Err(call.wrong_type(0, "an ARRAY of arrays")),
        })
        .kernel(flatten)
        .fails(Fails::Never)
        .doc("arrays", "The elements of an array of arrays, as one array."),
        Function::scalar("array_join", 2..=3, resolve_array_join).kernel(array_join).fails(Fails::Never).doc(
            "array, delimiter[, null_text]",
            "The elements as one string. NULLs are left out, or become `null_text`.",
        ),
    ]
}

/// `concat` of arrays.
pub fn concat(arrays: Vec<Typed>, context: &Context) -> Result<Typed> {
    let returns = common_type("concat", arrays.iter(), context)?;
    if !matches!(returns, DataType::Array(_)) || arrays.iter().any(|array| array.data_type == DataType::Null) {
        bail!("DATATYPE_MISMATCH.DATA_DIFF_TYPES", "`concat` can join an array only to other arrays.");
    }
    let arrays = arrays.into_iter().map(|array| cast::cast(array, &returns, context)).collect::<Result<_>>()?;
    context.run("array_concat", arrays, returns)
}

/// `reverse` of an array.
pub fn reverse(array: Typed, context: &Context) -> Result<Typed> {
    let returns = array.data_type.clone();
    context.run("array_reverse", vec![array], returns)
}

fn array_concat(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    join(inputs, (0..inputs.count()).map(|index| Lists::argument(inputs, index)).collect::<Result<_>>()?)
}

fn join(inputs: &Inputs<'_>, mut parts: Vec<Lists>) -> Result<ArrayRef> {
    let pool = Lists::pool(&mut parts)?;
    let rows = (0..inputs.rows).map(|row| parts.iter().all(|part| part.range(row).is_some()).then_some(row));
    gather(&pool, rows, |row, picks| {
        parts.iter().filter_map(|part| part.range(row)).for_each(|range| picks.extend(range))
    })
}

fn array_reverse(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let arrays = Lists::argument(inputs, 0)?;
    gather(&arrays.values, arrays.ranges(), |range, picks| picks.extend(range.rev()))
}

fn resolve_array_insert(mut call: Call<'_>) -> Result<Typed> {
    let element = call.match_element(2, tightest_type)?;
    if !matches!(call.args[1].data_type, DataType::Byte | DataType::Short | DataType::Int) {
        return Err(call.wrong_type(1, "INT"));
    }
    call.cast_at(1, &DataType::Int)?;
    call.run(DataType::array(element))
}

fn array_insert(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let [arrays, elements] = Lists::pooled(Lists::argument(inputs, 0)?, Lists::singles(inputs, 2)?)?;
    let indexes = inputs.array(1)?;
    let rows = both(both(arrays.ranges(), elements.ranges()), indexes.as_primitive::<Int32Type>());
    try_gather(&arrays.values, rows, |((range, element), index), picks| {
        let distance = (index.unsigned_abs() as usize).checked_sub(1).ok_or_else(index_of_zero)?;
        check_generated(picks.len() + distance)?;
        let (passed, padding) = (distance.min(range.len()), repeat_n(NULL, distance.saturating_sub(range.len())));
        let split = if index > 0 { range.start + passed } else { range.end - passed };
        picks.extend(range.start..split);
        match index > 0 {
            true => picks.extend(padding.chain(element)),
            false => picks.extend(element.chain(padding)),
        }
        picks.extend(split..range.end);
        Ok(())
    })
}

fn array_compact(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let arrays = Lists::argument(inputs, 0)?;
    let nulls = arrays.values.logical_nulls();
    let valid = |position: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*position));
    gather(&arrays.values, arrays.ranges(), |range, picks| picks.extend(range.filter(valid)))
}

fn array_remove(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let [arrays, unwanted] = Lists::pooled(Lists::argument(inputs, 0)?, Lists::singles(inputs, 1)?)?;
    let keys = Keys::new(&arrays.values, &inputs.options.types[1])?;
    let rows = both(arrays.ranges(), unwanted.ranges()).map(|row| row.filter(|(_, value)| !keys.is_null(value.start)));
    gather(&arrays.values, rows, |(range, value), picks| {
        picks.extend(range.filter(|&position| !keys.equal(position, value.start)));
    })
}

fn slice(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (arrays, starts, lengths) = (Lists::argument(inputs, 0)?, inputs.array(1)?, inputs.array(2)?);
    let rows = both(both(arrays.ranges(), starts.as_primitive::<Int32Type>()), lengths.as_primitive::<Int32Type>());
    try_gather(&arrays.values, rows, |((range, start), length), picks| {
        let Ok(first) = position_from_one(range.clone(), start) else {
            bail!("INVALID_PARAMETER_VALUE.START", "`slice` cannot start at 0. The first element has the index 1.");
        };
        let Ok(length) = usize::try_from(length) else {
            bail!("INVALID_PARAMETER_VALUE.LENGTH", "The length of a `slice` must be 0 or more, but it is {length}.");
        };
        picks.extend((first.unwrap_or(range.end)..range.end).take(length));
        Ok(())
    })
}

fn flatten(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let outer = Lists::argument(inputs, 0)?;
    let inner = Lists::new(&outer.values, outer.values.len())?;
    let rows = outer.ranges().map(|row| row.filter(|range| range.clone().all(|part| inner.range(part).is_some())));
    gather(&inner.values, rows, |range, picks| {
        range.filter_map(|part| inner.range(part)).for_each(|part| picks.extend(part));
    })
}

fn resolve_array_join(call: Call<'_>) -> Result<Typed> {
    call.refuse_cast(1..3, &DataType::String)?;
    let text = call.array_at(0).ok().filter(DataType::is_string).unwrap_or(DataType::String);
    call.expect(&[DataType::array(text.clone()), text.clone()])?.run(text)
}

fn array_join(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let arrays = Lists::argument(inputs, 0)?;
    let elements = arrays.values.as_string_view();
    let mut nulls = None;
    let (delimiters, delimiter_mask) = inputs.open::<&str>(1, &mut nulls)?;
    let null_texts = (inputs.count() > 2).then(|| inputs.open::<&str>(2, &mut nulls)).transpose()?;
    let nulls = NullBuffer::union(nulls.as_ref(), Some(&arrays.ranges().map(|row| row.is_some()).collect()));
    each_text(inputs.rows, nulls, |row, out| {
        let null_text = null_texts.map(|(texts, mask)| texts.value(row & mask));
        let positions = arrays.range(row).unwrap_or_default();
        let parts = positions.filter_map(|at| if elements.is_valid(at) { Some(elements.value(at)) } else { null_text });
        itertools::intersperse(parts, delimiters.value(row & delimiter_mask)).try_for_each(|part| append(out, part))
    })
}
