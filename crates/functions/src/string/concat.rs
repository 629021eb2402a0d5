//! Joins strings or binaries, or picks one of them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use arrow::buffer::NullBuffer;
use firesteel_common::DataType::{self, Array as List, Binary};
use firesteel_common::{Result, error};

use super::{expect_text, resolve, string_or_binary};
use crate::collection::lists::Lists;
use crate::kernel::{Column, Generated, Output, check_value_size};
use crate::{Call, Fails, Function, Inputs, Typed, collection};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("concat", 0..=usize::MAX, resolve_concat)
            .kernel(concat)
            .fails(Fails::Never)
            .doc("value, ...", "The strings, binaries or arrays, joined. NULL if any is."),
        Function::scalar("concat_ws", 1..=usize::MAX, resolve_concat_ws)
            .kernel(concat_ws)
            .fails(Fails::Never)
            .doc("sep, str_or_array, ...", "The strings that are not NULL, with `sep` between them."),
        Function::scalar("elt", 2..=usize::MAX, |call| {
            let kind = string_or_binary(&call.args[1..]);
            resolve(call, &[DataType::Int, kind.clone()], &kind)
        })
        .kernel(|inputs| if inputs.options.returns == Binary { elt::<&[u8]>(inputs) } else { elt::<&str>(inputs) })
        .fails(Fails::InAnsiMode)
        .doc("n, value, ...", "The `n`th of the strings or binaries."),
    ]
}

fn resolve_concat(call: Call<'_>) -> Result<Typed> {
    if call.args.iter().any(|arg| matches!(arg.data_type, List(_))) {
        return collection::concat(call.args, call.context);
    }
    let (kind, nullable) = (string_or_binary(&call.args), call.args.iter().any(|arg| arg.nullable));
    Ok(resolve(call, std::slice::from_ref(&kind), &kind)?.with_nullable(nullable))
}

/// The arguments from `first` on, each with the mask that turns a row into an index.
fn open_all<'a, C: Column<'a>>(
    inputs: &'a Inputs<'_>,
    first: usize,
    nulls: &mut Option<NullBuffer>,
) -> Result<Vec<(C::Values, usize)>> {
    (first..inputs.count()).map(|index| inputs.open::<C>(index, nulls)).collect()
}

fn concat(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut nulls = None;
    if inputs.options.returns == Binary {
        let parts = open_all::<&[u8]>(inputs, 0, &mut nulls)?;
        let values = |row: usize| parts.iter().map(move |(part, mask)| part.value(row & mask));
        let mut generated = Generated::default();
        (0..inputs.rows).try_for_each(|row| generated.reserve(values(row).map(<[u8]>::len).sum()))?;
        let join = |row: usize| values(row).flatten().copied().collect::<Vec<_>>();
        let rows =
            (0..inputs.rows).map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| join(row)));
        return Ok(Arc::new(rows.collect::<arrow::array::BinaryArray>()));
    }
    let parts = open_all::<&str>(inputs, 0, &mut nulls)?;
    each_text(inputs.rows, nulls, |row, out| {
        parts.iter().try_for_each(|(part, mask)| append(out, part.value(row & mask)))
    })
}

#[inline]
pub(crate) fn append(out: &mut String, part: &str) -> Result<()> {
    check_value_size(out.len() + part.len())?;
    out.push_str(part);
    Ok(())
}

pub(crate) fn each_text(
    rows: usize,
    nulls: Option<NullBuffer>,
    mut write: impl FnMut(usize, &mut String) -> Result<()>,
) -> Result<ArrayRef> {
    let (mut builder, mut text) = (StringViewBuilder::with_capacity(rows), String::new());
    for row in 0..rows {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            text.clear();
            write(row, &mut text)?;
            builder.append_value(&text);
        } else {
            builder.append_null();
        }
    }
    Ok(Arc::new(builder.finish()))
}

fn resolve_concat_ws(mut call: Call<'_>) -> Result<Typed> {
    for index in 0..call.args.len() {
        match &call.args[index].data_type {
            List(element) if index > 0 && element.is_string() => {}
            List(_) if index > 0 => call.expect_at(index, &DataType::array(DataType::String))?,
            _ => expect_text(&mut call, index)?,
        }
    }
    let (returns, nullable) = (call.args[0].data_type.clone(), call.args[0].nullable);
    Ok(call.run(returns)?.with_nullable(nullable))
}

fn concat_ws(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut nulls = None;
    let (separators, mask) = inputs.open::<&str>(0, &mut nulls)?;
    let as_lists = |index| match inputs.options.types[index] {
        List(_) => Lists::argument(inputs, index),
        _ => Lists::singles(inputs, index),
    };
    let lists = (1..inputs.count()).map(as_lists).collect::<Result<Vec<_>>>()?;
    let lists: Vec<_> = lists.iter().map(|list| (list, list.values.as_string_view())).collect();
    each_text(inputs.rows, nulls, |row, out| {
        let mut separator = "";
        for (list, texts) in &lists {
            for index in list.range(row).unwrap_or_default().filter(|index| texts.is_valid(*index)) {
                out.push_str(separator);
                append(out, texts.value(index))?;
                separator = separators.value(row & mask);
            }
        }
        Ok(())
    })
}

fn elt<'a, T: Column<'a> + Output>(inputs: &'a Inputs<'_>) -> Result<ArrayRef> {
    let choices = open_all::<Option<T>>(inputs, 1, &mut None)?;
    let mut rows = 0..inputs.rows;
    inputs.map(|(number,): (Option<i32>,)| {
        let (Some(row), Some(number)) = (rows.next(), number) else { return Ok(None) };
        match usize::try_from(i64::from(number) - 1).ok().and_then(|index| choices.get(index)) {
            Some((values, mask)) => Ok(Option::<T>::read(values, row & mask)),
            None => {
                inputs.fail(|| error!("INVALID_ARRAY_INDEX", "`elt` has no value {number}: it has {}.", choices.len()))
            }
        }
    })
}
