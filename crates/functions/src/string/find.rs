//! Looks for one string in another, and cuts a string where it finds one.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Datum, Scalar};
use arrow::compute::kernels::comparison;
use arrow::error::ArrowError;
use firesteel_common::DataType::{Boolean, Int, String as Text};
use firesteel_common::{Result, bail};

use super::collation::Search;
use super::output::map_parts;
use super::{length, offset, resolve, row, string_or_binary};
use crate::{Fails, Function, Inputs, Typed};

type Comparison = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

pub(super) fn functions() -> Vec<Function> {
    vec![
        test("contains", comparison::contains, |search, text, part| search.find(text, part, 0).is_some())
            .doc("left, right", "Whether `right` is in `left`."),
        test("startswith", comparison::starts_with, |search, text, part| search.prefix(text, part).is_some())
            .doc("left, right", "Whether `left` starts with `right`."),
        test("endswith", comparison::ends_with, |search, text, part| search.suffix(text, part).is_some())
            .doc("left, right", "Whether `left` ends with `right`."),
        row("instr", [Text, Text], Int, |inputs| {
            let search = Search::of(inputs)?;
            inputs.map(|(text, part)| Ok(Some(position(&search, text, part, 1))))
        })
        .fails(Fails::Never)
        .doc("str, substr", "The position of the first `substr`, from 1, or 0."),
        Function::scalar("locate", 2..=3, |call| {
            resolve(call.with_defaults(&[Typed::int(1)]), &[Text, Text, Int], &Int)
        })
        .aliases(&["position"])
        .kernel(locate)
        .fails(Fails::Never)
        .doc("substr, str[, pos]", "The position of the first `substr` at or after `pos`, from 1, or 0."),
        row("find_in_set", [Text, Text], Int, |inputs| {
            let search = Search::of(inputs)?;
            inputs.map(|(item, list): (&str, &str)| {
                Ok(Some(list.split(',').position(|other| search.equals(item, other)).map_or(0, |at| at as i32 + 1)))
            })
        })
        .fails(Fails::Never)
        .doc("str, list", "The position of the string in a comma-separated list, from 1, or 0."),
        row("substring_index", [Text, Text, Int], Text, |inputs| {
            let search = Search::of(inputs)?;
            map_parts(inputs, |(text, delimiter, count)| Ok(Some(up_to_delimiter(&search, text, delimiter, count))))
        })
        .fails(Fails::Never)
        .doc("str, delim, count", "What is before the `count`th delimiter, or after it if counting back from -1."),
        row("split_part", [Text, Text, Int], Text, split_part)
            .doc("str, delimiter, n", "The `n`th part, from 1 or back from -1, or an empty string."),
    ]
}

/// Runs one of Arrow's comparisons on the first two arguments.
pub(super) fn compare(inputs: &Inputs<'_>, comparison: Comparison) -> Result<ArrayRef> {
    let left = inputs.array(0)?;
    Ok(Arc::new(match inputs.constant(1) {
        Some(right) => comparison(&left, &Scalar::new(right.to_array()?))?,
        None => comparison(&left, &inputs.array(1)?)?,
    }))
}

fn test(name: &'static str, exact: Comparison, collated: fn(&Search, &str, &str) -> bool) -> Function {
    let row = Function::scalar(name, 2..=2, |call| {
        let kind = string_or_binary(&call.args);
        resolve(call, &[kind], &Boolean)
    });
    let row = row.kernel(move |inputs| match Search::of(inputs)? {
        search if search.is_exact() => compare(inputs, exact),
        search => inputs.map(|(text, part)| Ok(Some(collated(&search, text, search.significant(part))))),
    });
    row.fails(Fails::Never)
}

fn position(search: &Search, text: &str, part: &str, from: i32) -> i32 {
    match usize::try_from(i64::from(from) - 1) {
        Err(_) => 0,
        Ok(_) if part.is_empty() => 1,
        Ok(skipped) => {
            let found = search.find(text, search.significant(part), offset(text, skipped));
            found.map_or(0, |found| length(&text[..found.start]) as i32 + 1)
        }
    }
}

fn locate(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let search = Search::of(inputs)?;
    inputs.map(|(part, text, from): (Option<&str>, Option<&str>, Option<i32>)| {
        Ok(from.map_or(Some(0), |from| Some(position(&search, text?, part?, from))))
    })
}

/// Delimiters may overlap here, as in Spark.
fn up_to_delimiter<'a>(search: &Search, text: &'a str, delimiter: &str, count: i32) -> &'a str {
    let delimiter = search.significant(delimiter);
    if count == 0 || delimiter.is_empty() {
        return "";
    }
    let next = |found: &std::ops::Range<usize>| search.find(text, delimiter, text.ceil_char_boundary(found.start + 1));
    let mut all = std::iter::successors(search.find(text, delimiter, 0), next);
    let skipped = count.unsigned_abs() as usize - 1;
    match count > 0 {
        true => all.nth(skipped).map_or(text, |found| &text[..found.start]),
        false if skipped == 0 => all.last().map_or(text, |found| &text[found.end..]),
        false => all.collect::<Vec<_>>().iter().nth_back(skipped).map_or(text, |found| &text[found.end..]),
    }
}

fn split_part(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let search = Search::of(inputs)?;
    map_parts(inputs, |(text, delimiter, number): (&str, &str, i32)| {
        let parts = || search.split(text, search.significant(delimiter));
        let index = match number {
            0 => bail!("INVALID_INDEX_OF_ZERO", "`split_part` has no part 0. The first is 1, and the last is -1."),
            1.. => Some(number as usize - 1),
            _ => parts().count().checked_sub(number.unsigned_abs() as usize),
        };
        Ok(Some(index.and_then(|index| parts().nth(index)).unwrap_or_default()))
    })
}
