//! Hides the letters and digits of a string.

use std::sync::LazyLock;

use arrow::array::ArrayRef;
use firesteel_common::DataType::{self, String as Text};
use firesteel_common::{Result, bail};
use regex::RegexSet;

use super::resolve;
use crate::{Call, Fails, Function, Inputs, Typed};

const PARAMETERS: &[&str] = &["str", "upperChar", "lowerChar", "digitChar", "otherChar"];

/// Java's general categories, which are narrower than Rust's `is_uppercase` and the like.
static CATEGORIES: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new([r"\p{Lu}", r"\p{Ll}", r"\p{Nd}"]).expect("the patterns are valid"));

pub(super) fn functions() -> Vec<Function> {
    vec![Function::scalar("mask", 1..=5, resolve_mask).parameters(PARAMETERS).kernel(mask).fails(Fails::Never).doc(
        "str[, upperChar[, lowerChar[, digitChar[, otherChar]]]]",
        "Replaces capitals with X, small letters with x and digits with n, or as given. NULL keeps a kind.",
    )]
}

fn resolve_mask(call: Call<'_>) -> Result<Typed> {
    let mut call =
        call.with_defaults(&[Typed::string("X"), Typed::string("x"), Typed::string("n"), Typed::null(Text)?]);
    for (name, value) in std::mem::take(&mut call.named) {
        call.args[PARAMETERS.iter().position(|parameter| *parameter == name).unwrap_or(0)] = value;
    }
    for (index, arg) in call.args.iter().enumerate() {
        if !arg.data_type.is_string() && arg.data_type != DataType::Null {
            return Err(call.wrong_type(index, "STRING"));
        }
        if index > 0 && call.constant_at(index)?.try_as_str().flatten().is_some_and(|text| text.chars().count() != 1) {
            bail!("DATATYPE_MISMATCH.INPUT_SIZE_NOT_ONE", "The {} of `mask` must be one character.", PARAMETERS[index]);
        }
    }
    resolve(call, &[Text], &Text)
}

fn mask(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let replacement = |index| inputs.constant(index).and_then(|value| value.try_as_str()??.chars().next());
    let replacements = [1, 2, 3, 4].map(replacement);
    inputs.map_text(|(text,): (&str,), out| {
        for character in text.chars() {
            match replacements[category(character)] {
                Some(mask) => out.extend(std::iter::repeat_n(mask, character.len_utf16())),
                None => out.push(character),
            }
        }
        Ok(Some(()))
    })
}

fn category(character: char) -> usize {
    match character {
        'A'..='Z' => 0,
        'a'..='z' => 1,
        '0'..='9' => 2,
        // Spark sees a character beyond U+FFFF as two that are no letters.
        '\0'..='\x7f' | '\u{10000}'.. => 3,
        _ => CATEGORIES.matches(character.encode_utf8(&mut [0; 4])).iter().next().unwrap_or(3),
    }
}
