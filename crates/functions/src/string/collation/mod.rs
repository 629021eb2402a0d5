//! Collations: what makes two strings equal, and which comes first.

mod precedence;
mod search;

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder};
use firesteel_common::{DataType, Error, Result, bail, collation_name};
use icu_collator::CollatorBorrowed;
use icu_collator::options::{CaseLevel, CollatorOptions, Strength};
use icu_locale_core::Locale;
pub(crate) use precedence::unify;
pub(super) use search::Search;

use crate::cast::stray_bytes;
use crate::{Call, Fails, Function, Typed};

/// The name of the collation of a value made from columns with different ones. It can be shown but not compared.
const INDETERMINATE: &str = "null";

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("collate", 2..=2, resolve_collate)
            .kernel(|inputs| inputs.array(0))
            .fails(Fails::Never)
            .doc("expr, collation", "The string, under a collation that wins over those of columns and literals."),
        Function::scalar("collation", 1..=1, |call| {
            let name = match &call.args[0].data_type {
                DataType::CollatedString(name) if &**name == INDETERMINATE => INDETERMINATE.to_owned(),
                DataType::CollatedString(name) => format!("SYSTEM.BUILTIN.{name}"),
                DataType::String | DataType::Null => "SYSTEM.BUILTIN.UTF8_BINARY".to_owned(),
                _ => return Err(call.wrong_type(0, "STRING")),
            };
            Ok(Typed::string(name).with_label(""))
        })
        .doc("expr", "The full name of the string's collation."),
    ]
}

fn resolve_collate(mut call: Call<'_>) -> Result<Typed> {
    if !call.args[0].data_type.is_string() && call.args[0].data_type != DataType::Null {
        return Err(call.wrong_type(0, "STRING"));
    }
    call.cast_at(0, &DataType::String)?;
    let written = call.constant_at(1)?.to_string();
    let returns = DataType::collated(&collation_name(written.rsplit('.').next().unwrap_or_default())?);
    Collation::of(&returns)?;
    let nullable = call.args[0].nullable;
    Ok(call.run(returns)?.with_nullable(nullable))
}

struct Collation {
    order: Order,
    /// Whether spaces at the end are ignored.
    trims: bool,
}

enum Order {
    Bytes,
    LowerCase,
    Unicode(Box<CollatorBorrowed<'static>>),
}

impl Collation {
    fn of(data_type: &DataType) -> Result<Self> {
        let DataType::CollatedString(name) = data_type else { return Ok(Self { order: Order::Bytes, trims: false }) };
        let order = match name.trim_end_matches("_RTRIM") {
            INDETERMINATE => bail!(
                "INDETERMINATE_COLLATION_IN_EXPRESSION",
                "The value comes from strings with different collations. Choose one with COLLATE."
            ),
            "UTF8_BINARY" => Order::Bytes,
            "UTF8_LCASE" => Order::LowerCase,
            other => Order::Unicode(Box::new(collator(other)?)),
        };
        Ok(Self { order, trims: name.ends_with("_RTRIM") })
    }

    fn significant<'a>(&self, text: &'a str) -> &'a str {
        if self.trims { text.trim_end_matches(' ') } else { text }
    }

    /// Appends bytes that compare as the string does.
    fn write_key(&self, text: &str, key: &mut Vec<u8>) {
        let text = self.significant(text);
        // Spark compares the bytes themselves only under UTF8_BINARY. Elsewhere a stray one counts as U+FFFD.
        let bytes = stray_bytes::to_bytes(text);
        let text = if matches!(bytes, Cow::Owned(_)) { String::from_utf8_lossy(&bytes) } else { text.into() };
        let text = text.as_ref();
        match &self.order {
            Order::Bytes => key.extend_from_slice(&bytes),
            Order::LowerCase if text.is_ascii() => key.extend(text.bytes().map(|byte| byte.to_ascii_lowercase())),
            Order::LowerCase => {
                for character in text.chars() {
                    match character.is_ascii() {
                        true => key.push((character as u8).to_ascii_lowercase()),
                        false => {
                            lower_case(character).for_each(|lower| key.extend(lower.encode_utf8(&mut [0; 4]).bytes()))
                        }
                    }
                }
            }
            Order::Unicode(collator) => {
                let Ok(()) = collator.write_sort_key_to(text, key);
            }
        }
    }
}

/// UTF8_LCASE maps each character on its own, so the final sigma is not special.
fn lower_case(character: char) -> std::char::ToLowercase {
    if character == 'ς' { 'σ' } else { character }.to_lowercase()
}

/// The collator for a name such as `UNICODE_CI` or `sr_Cyrl_SRB_AI`.
fn collator(name: &str) -> Result<CollatorBorrowed<'static>> {
    let mut options = CollatorOptions::default();
    (options.strength, options.case_level) =
        match (name.contains("_CI_") || name.ends_with("_CI"), name.ends_with("_AI")) {
            (false, false) => (Some(Strength::Tertiary), None),
            (true, false) => (Some(Strength::Secondary), None),
            (true, true) => (Some(Strength::Primary), None),
            (false, true) => (Some(Strength::Primary), Some(CaseLevel::On)),
        };
    // Of the countries, only Canada changes the order of its language.
    let tag = match name.split('_').collect::<Vec<_>>().as_slice() {
        ["UNICODE", ..] | [] => "und".to_owned(),
        ["fr", "CAN", ..] => "fr-CA".to_owned(),
        [language, script, ..] if script.len() == 4 => format!("{language}-{script}"),
        [language, ..] => (*language).to_owned(),
    };
    let collator =
        Locale::try_from_str(&tag).ok().and_then(|locale| CollatorBorrowed::try_new(locale.into(), options).ok());
    collator.ok_or_else(|| Error::unsupported(format_args!("the collation {name}")))
}

/// A BINARY array that compares as the strings do under their collation.
pub(crate) fn keys(strings: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    let collation = Collation::of(data_type)?;
    let (mut builder, mut key) = (BinaryBuilder::with_capacity(strings.len(), 0), Vec::new());
    for text in strings.as_string_view() {
        key.clear();
        builder.append_option(text.map(|text| collation.write_key(text, &mut key)).map(|()| &key));
    }
    Ok(Arc::new(builder.finish()))
}

/// Whether LIKE and regular expressions ignore case on this type. As in Spark, they work under no other collation.
pub(super) fn ignores_case(data_type: &DataType) -> Result<bool> {
    match Collation::of(data_type)? {
        Collation { order: Order::Bytes, trims: false } => Ok(false),
        Collation { order: Order::LowerCase, trims: false } => Ok(true),
        _ => bail!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "A pattern cannot match a {}. Use COLLATE UTF8_BINARY or UTF8_LCASE.",
            data_type.sql()
        ),
    }
}
