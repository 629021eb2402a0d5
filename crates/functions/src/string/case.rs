//! Changes the case of letters, by Unicode's full mappings.

use arrow::array::ArrayRef;
use firesteel_common::DataType::String as Text;
use firesteel_common::Result;
use icu_casemap::CaseMapper;
use unicode_segmentation::UnicodeSegmentation;

use super::collation::Search;
use super::row;
use crate::{Fails, Function, Inputs};

pub(super) fn functions() -> Vec<Function> {
    vec![
        change("upper", write_upper).aliases(&["ucase"]).doc("str", "The string in upper case."),
        change("lower", write_lower).aliases(&["lcase"]).doc("str", "The string in lower case."),
        row("initcap", [Text], Text, initcap)
            .fails(Fails::Never)
            .doc("str", "The string in lower case, with a capital first and after each space."),
    ]
}

fn change(name: &'static str, write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Function {
    let row = row(name, [Text], Text, move |inputs| {
        inputs.map_text(|(text,): (&str,), out| {
            write(text, out);
            Ok(Some(()))
        })
    });
    row.fails(Fails::Never)
}

fn initcap(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let has_unicode_words = Search::of(inputs)?.has_unicode_words();
    inputs.map_text(|(text,): (&str,), out| {
        if !has_unicode_words {
            write_title(text, out);
            return Ok(Some(()));
        }
        for word in text.split_word_bounds() {
            let (marks, rest) = word.split_at(word.find(char::is_alphanumeric).unwrap_or(word.len()));
            out.push_str(marks);
            write_title(rest, out);
        }
        Ok(Some(()))
    })
}

fn write_upper(text: &str, out: &mut String) {
    write_each(text, char::to_uppercase, out);
    out.make_ascii_uppercase();
}

fn write_lower(text: &str, out: &mut String) {
    write_each(text, char::to_lowercase, out);
    out.make_ascii_lowercase();
    // The letters around a sigma decide whether it is final.
    if !text.is_ascii() && text.contains('Σ') {
        *out = text.to_lowercase();
    }
}

/// Appends the text with `change` applied to each character beyond ASCII.
#[inline]
fn write_each<I: Iterator<Item = char>>(mut text: &str, change: impl Fn(char) -> I, out: &mut String) {
    while !text.is_ascii() {
        let (plain, rest) = text.split_at(text.bytes().take_while(u8::is_ascii).count());
        let mut rest = rest.chars();
        out.push_str(plain);
        out.extend(rest.next().into_iter().flat_map(&change));
        text = rest.as_str();
    }
    out.push_str(text);
}

fn write_title(text: &str, out: &mut String) {
    for word in text.split_inclusive(' ') {
        if word.is_ascii() {
            let start = out.len();
            out.push_str(word);
            out[start..].make_ascii_lowercase();
            out[start..=start].make_ascii_uppercase();
        } else if let Some(first) = word.chars().next() {
            write_capital(first, out);
            // The whole word decides whether a sigma is final.
            out.extend(word.to_lowercase().chars().skip(first.to_lowercase().len()));
        }
    }
}

/// A letter whose upper case is several letters, such as `ß`, becomes a capital and small ones.
fn write_capital(letter: char, out: &mut String) {
    let (capital, mut upper) = (CaseMapper::new().simple_titlecase(letter), letter.to_uppercase());
    if capital == letter && upper.len() > 1 {
        out.extend(upper.next());
        out.extend(upper.flat_map(char::to_lowercase));
    } else {
        out.push(capital);
    }
}
