//! The functions that take a regular expression.

mod class;
mod engine;
mod translate;

use arrow::array::ArrayRef;
pub use engine::JavaRegex;
use engine::Match;
use firesteel_common::DataType::{self, Boolean, Int, String as Text};
use firesteel_common::{Result, bail, error};

use super::collation::ignores_case;
use super::output::{map_lists, map_parts};
use super::{resolve, row, utf16_offset};
use crate::kernel::{Compiled, Generated};
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    let with_index = |name, default, returns: DataType| {
        Function::scalar(name, 2..=3, move |call| {
            resolve(call.with_defaults(&[Typed::int(default)]), &[Text, Text, Int], &returns)
        })
    };
    vec![
        Function::scalar("rlike", 2..=2, |call| {
            let label = call.label_as(&call.name.to_ascii_uppercase());
            Ok(resolve(call, &[Text], &Boolean)?.with_label(label))
        })
        .aliases(&["regexp", "regexp_like"])
        .kernel(|inputs| {
            let mut regexes = regexes(inputs)?;
            inputs.map(|(text, pattern)| regexes.get(pattern)?.is_match(text).map(Some))
        })
        .doc("str, regexp", "Whether the Java regular expression matches somewhere in the string."),
        with_index("regexp_extract", 1, Text)
            .kernel(extract)
            .doc("str, regexp[, idx]", "A group of the first match, or an empty string."),
        with_index("regexp_extract_all", 1, DataType::array(Text))
            .kernel(extract_all)
            .doc("str, regexp[, idx]", "A group of each match."),
        with_index("regexp_instr", 0, Int)
            .kernel(position)
            .doc("str, regexp", "The position of the first match, or 0."),
        row("regexp_substr", [Text, Text], Text, |inputs| {
            let mut regexes = regexes(inputs)?;
            map_parts(inputs, |(text, pattern)| {
                let found = regexes.get(pattern)?.matches(text, 0).next().transpose()?;
                Ok(found.and_then(|found| found.group(0)).filter(|found| !found.is_empty()))
            })
        })
        .doc("str, regexp", "The first match, or NULL."),
        row("regexp_count", [Text, Text], Int, |inputs| {
            let mut regexes = regexes(inputs)?;
            inputs.map(|(text, pattern)| {
                regexes
                    .get(pattern)?
                    .matches(text, 0)
                    .try_fold(0_i32, |count, found| found.map(|_| count + 1))
                    .map(Some)
            })
        })
        .doc("str, regexp", "The number of matches."),
        Function::scalar("regexp_replace", 3..=4, resolve_replace)
            .kernel(replace)
            .doc("str, regexp, rep[, position]", "Replaces each match from `position` on. `$1` in `rep` is a group."),
        with_index("split", -1, DataType::array(Text))
            .kernel(split)
            .doc("str, regexp[, limit]", "The parts between matches; at most `limit`, if it is positive."),
    ]
}

fn regexes<'a>(inputs: &'a Inputs<'a>) -> Result<Compiled<'a, JavaRegex, impl Fn(&str) -> Result<JavaRegex>>> {
    let flags = if ignores_case(&inputs.options.types[0])? { "(?iu)" } else { "" };
    Ok(Compiled::new(inputs, move |pattern: &str| JavaRegex::new(&format!("{flags}{pattern}"))))
}

/// A group that took no part in the match is empty.
fn group<'t>(regex: &JavaRegex, found: Result<Match<'t>>, index: i32) -> Result<&'t str> {
    match usize::try_from(index) {
        Ok(index) if index <= regex.groups() => Ok(found?.group(index).unwrap_or_default()),
        _ => bail!("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", "The groups are 0 to {}, not {index}.", regex.groups()),
    }
}

fn extract(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut regexes = regexes(inputs)?;
    map_parts(inputs, |(text, pattern, index): (&str, &str, i32)| {
        let regex = regexes.get(pattern)?;
        regex.matches(text, index as usize).next().map_or(Ok(""), |found| group(regex, found, index)).map(Some)
    })
}

fn extract_all(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut regexes = regexes(inputs)?;
    map_lists(inputs, |(text, pattern, index): (&str, &str, i32), list| {
        let regex = regexes.get(pattern)?;
        for found in regex.matches(text, index as usize) {
            list.append_value(group(regex, found, index)?);
        }
        Ok(())
    })
}

/// Java counts in UTF-16 units, and Spark passes that on.
fn position(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut regexes = regexes(inputs)?;
    inputs.map(|(text, pattern, _): (&str, &str, i32)| {
        let found = regexes.get(pattern)?.matches(text, 0).next().transpose()?;
        Ok(Some(found.map_or(0, |found| text[..found.range.start].encode_utf16().count() as i32 + 1)))
    })
}

fn split(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut regexes = regexes(inputs)?;
    map_lists(inputs, |(text, pattern, limit): (&str, &str, i32), list| {
        let cuts = if limit > 0 { limit as usize - 1 } else { usize::MAX };
        // An empty match cuts nothing at the start, and the empty pattern nothing at the end either.
        let is_idle = |found: &Match<'_>| found.range.end == 0 || pattern.is_empty() && found.range.end == text.len();
        let mut start = 0;
        for found in
            regexes.get(pattern)?.matches(text, 0).filter(|found| !found.as_ref().is_ok_and(is_idle)).take(cuts)
        {
            let range = found?.range;
            list.append_value(&text[start..range.start]);
            start = range.end;
        }
        list.append_value(&text[start..]);
        Ok(())
    })
}

fn resolve_replace(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[Typed::int(1)]);
    call.expect_at(3, &Int)?;
    if matches!(call.constant_at(3)?, datafusion::common::ScalarValue::Int32(Some(..=0))) {
        bail!("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "The position of `regexp_replace` must be 1 or more.");
    }
    resolve(call, &[Text, Text, Text, Int], &Text)
}

fn replace(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (mut regexes, mut generated) = (regexes(inputs)?, Generated::default());
    inputs.map_text(|(whole, pattern, replacement, position): (&str, &str, &str, i32), out| {
        let regex = regexes.get(pattern)?;
        let (kept, text) = whole.split_at(utf16_offset(whole, position as usize - 1));
        out.push_str(kept);
        let is_plain = !replacement.contains(['$', '\\']);
        let mut start = 0;
        for found in regex.matches(text, usize::from(!is_plain)).take_while(|_| position == 1 || !text.is_empty()) {
            let found = found?;
            out.push_str(&text[start..found.range.start]);
            let before = out.len();
            if is_plain {
                out.push_str(replacement);
            } else if expand(replacement, regex, &found, out).is_none() {
                return Err(error!(
                    "INVALID_REGEXP_REPLACE",
                    "'{replacement}' names a group that '{pattern}' lacks, or ends too soon. Write \\$ for a dollar."
                ));
            }
            generated.reserve((out.len() - before).saturating_sub(found.range.len()))?;
            start = found.range.end;
        }
        out.push_str(&text[start..]);
        Ok(Some(()))
    })
}

/// Appends a replacement in which `$1` and `${name}` are groups, and a backslash quotes the next character.
fn expand(mut replacement: &str, regex: &JavaRegex, found: &Match<'_>, out: &mut String) -> Option<()> {
    while let Some(at) = replacement.find(['$', '\\']) {
        out.push_str(&replacement[..at]);
        let mut rest = replacement[at + 1..].chars();
        let index = match (replacement.as_bytes()[at], rest.next()?) {
            (b'\\', quoted) => {
                out.push(quoted);
                None
            }
            (_, '{') => {
                let (name, after) = rest.as_str().split_once('}')?;
                rest = after.chars();
                Some(regex.group_named(name)?)
            }
            (_, digit) => {
                let mut index = Some(digit.to_digit(10)? as usize).filter(|index| *index <= regex.groups())?;
                let longer = |index: usize, next: char| Some(index * 10 + next.to_digit(10)? as usize);
                while let Some(next) =
                    rest.clone().next().and_then(|next| longer(index, next)).filter(|n| *n <= regex.groups())
                {
                    index = next;
                    rest.next();
                }
                Some(index)
            }
        };
        out.extend(index.and_then(|index| found.group(index)));
        replacement = rest.as_str();
    }
    out.push_str(replacement);
    Some(())
}
