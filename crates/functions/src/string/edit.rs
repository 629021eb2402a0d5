//! Replaces, reverses and quotes the characters of a string.

use arrow::array::ArrayRef;
use firesteel_common::DataType::{self, String as Text};
use firesteel_common::Result;

use super::collation::Search;
use super::{resolve, row};
use crate::kernel::Generated;
use crate::{Fails, Function, Inputs, Typed, collection};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("replace", 2..=3, |call| {
            let mut call = call.with_defaults(&[Typed::string("")]);
            super::collation::unify(&mut call)?;
            resolve(call, &[Text], &Text)
        })
        .kernel(replace)
        .doc("str, search[, replace]", "The string with each `search` replaced."),
        row("translate", [Text, Text, Text], Text, translate)
            .fails(Fails::Never)
            .doc("str, from, to", "Replaces each character in `from` with the one at its place in `to`, or drops it."),
        Function::scalar("reverse", 1..=1, |mut call| match call.args[0].data_type {
            DataType::Array(_) => collection::reverse(call.args.remove(0), call.context),
            _ => resolve(call, &[Text], &Text),
        })
        .kernel(|inputs| {
            inputs.map_text(|(text,): (&str,), out| {
                out.extend(text.chars().rev());
                Ok(Some(()))
            })
        })
        .fails(Fails::Never)
        .doc("str_or_array", "The characters or elements in reverse order."),
        row("quote", [Text], Text, |inputs| {
            inputs.map(|(text,): (&str,)| Ok(Some(format!("'{}'", text.replace('\'', "\\'")))))
        })
        .fails(Fails::Never)
        .doc("str", "The string in single quotes, with a backslash before each quote in it."),
    ]
}

fn replace(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (search, mut generated) = (Search::of(inputs)?, Generated::default());
    inputs.map_text(|(text, old, new): (&str, &str, &str), out| {
        for (index, part) in search.split(text, old).enumerate() {
            if index > 0 {
                generated.reserve(new.len().saturating_sub(old.len()))?;
                out.push_str(new);
            }
            out.push_str(part);
        }
        Ok(Some(()))
    })
}

/// What becomes of each ASCII character, if `translate` has constants that change no others.
fn ascii_table(inputs: &Inputs<'_>) -> Option<[Option<char>; 128]> {
    let [from, to] = [1, 2].map(|index| inputs.constant(index)?.try_as_str()?);
    let (from, to) = (from.filter(|from| from.is_ascii())?, to?);
    Some(std::array::from_fn(|code| match from.find(char::from(code as u8)) {
        Some(index) => to.chars().nth(index).filter(|c| *c != '\0'),
        None => Some(char::from(code as u8)),
    }))
}

fn translate(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let search = Search::of(inputs)?;
    if let Some(table) = ascii_table(inputs).filter(|_| search.is_exact()) {
        return inputs.map_text(|(text,): (&str,), out| {
            out.extend(text.chars().filter_map(|c| table.get(c as usize).copied().unwrap_or(Some(c))));
            Ok(Some(()))
        });
    }
    inputs.map_text(|(mut text, from, to): (&str, &str, &str), out| {
        while let Some(first) = text.chars().next() {
            let (replacement, end) = match search.leading_member(text, from) {
                Some((index, end)) => (to.chars().nth(index).filter(|c| *c != '\0'), end),
                None => (Some(first), first.len_utf8()),
            };
            out.extend(replacement);
            text = &text[end..];
        }
        Ok(Some(()))
    })
}
