//! Removes spaces, or other characters, from the ends of a string.

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result};

use super::collation::Search;
use super::output::map_parts;
use super::resolve;
use crate::{Call, Fails, Function, Inputs, Typed};

#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Both,
    Leading,
    Trailing,
}

pub(super) fn functions() -> Vec<Function> {
    let row = |name, ends| {
        Function::scalar(name, 1..=2, move |call| resolve_trim(call, ends))
            .kernel(move |inputs| trim(inputs, ends))
            .fails(Fails::Never)
    };
    vec![
        row("trim", Ends::Both).doc("[chars, ]str", "The string without spaces, or any of `chars`, at either end."),
        row("btrim", Ends::Both).doc("str[, chars]", "The string without spaces, or any of `chars`, at either end."),
        row("ltrim", Ends::Leading).doc("[chars, ]str", "The string without leading spaces, or any of `chars`."),
        row("rtrim", Ends::Trailing).doc("[chars, ]str", "The string without trailing spaces, or any of `chars`."),
    ]
}

fn resolve_trim(mut call: Call<'_>, ends: Ends) -> Result<Typed> {
    let mut label = call.label();
    if let [characters, text] = call.args.as_slice()
        && call.name != "btrim"
    {
        let word = match ends {
            Ends::Both => "BOTH",
            Ends::Leading => "LEADING",
            Ends::Trailing => "TRAILING",
        };
        label = format!("TRIM({word} {} FROM {})", characters.label, text.label);
        call.args.swap(0, 1);
    }
    Ok(resolve(call, &[DataType::String], &DataType::String)?.with_label(label))
}

fn trim(inputs: &Inputs<'_>, ends: Ends) -> Result<ArrayRef> {
    if inputs.count() == 1 {
        return map_parts(inputs, |(text,): (&str,)| Ok(Some(without(text, ends, |c| c == ' '))));
    }
    let search = Search::of(inputs)?;
    if search.is_exact() {
        return map_parts(inputs, |(text, set): (&str, &str)| Ok(Some(without(text, ends, |c| set.contains(c)))));
    }
    inputs.map_text(|(text, set): (&str, &str), out| {
        // Under an RTRIM collation, the spaces at the end do not shield what is before them.
        let body = if set.contains(' ') || ends == Ends::Leading { text } else { search.significant(text) };
        let mut rest = body;
        while let Some((_, end)) = search.leading_member(rest, set).filter(|_| ends != Ends::Trailing) {
            rest = &rest[end..];
        }
        while let Some(start) = search.trailing_member(rest, set).filter(|_| ends != Ends::Leading) {
            rest = &rest[..start];
        }
        out.extend([rest, &text[body.len()..]]);
        Ok(Some(()))
    })
}

#[inline]
fn without(text: &str, ends: Ends, drop: impl Fn(char) -> bool) -> &str {
    match ends {
        Ends::Both => text.trim_matches(drop),
        Ends::Leading => text.trim_start_matches(drop),
        Ends::Trailing => text.trim_end_matches(drop),
    }
}
