//! Strings, binaries, patterns and digests.

mod aes;
mod case;
pub mod collation;
pub(crate) mod concat;
mod digest;
mod edit;
mod encoding;
mod find;
mod format_number;
pub mod hash;
mod like;
mod mask;
mod measure;
mod number_picture;
mod output;
mod pad;
mod printf;
pub mod regex;
mod sentences;
mod substring;
mod trim;
mod url;

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result};

use crate::{Call, Function, Inputs, Typed};

const FILES: &[fn() -> Vec<Function>] = &[
    aes::functions,
    case::functions,
    collation::functions,
    concat::functions,
    digest::functions,
    edit::functions,
    encoding::functions,
    find::functions,
    format_number::functions,
    hash::functions,
    like::functions,
    mask::functions,
    measure::functions,
    number_picture::functions,
    pad::functions,
    printf::functions,
    regex::functions,
    sentences::functions,
    substring::functions,
    trim::functions,
    url::functions,
];

pub(crate) fn functions() -> Vec<Function> {
    FILES.iter().flat_map(|file| file()).collect()
}

/// As [`Function::simple`], but resolved by [`resolve`].
fn row<const N: usize>(
    name: &'static str,
    parameters: [DataType; N],
    returns: DataType,
    kernel: impl Fn(&Inputs<'_>) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Function {
    Function::scalar(name, N..=N, move |call| resolve(call, &parameters, &returns)).kernel(kernel)
}

/// Casts the arguments to `parameters`, of which the last serves any further ones, and runs the row's kernel.
/// A string keeps its collation, and a string in the result takes that of the first.
fn resolve(mut call: Call<'_>, parameters: &[DataType], returns: &DataType) -> Result<Typed> {
    for (index, to) in parameters.iter().chain(parameters.last().into_iter().cycle()).take(call.args.len()).enumerate()
    {
        if *to == DataType::String { expect_text(&mut call, index)? } else { call.expect_at(index, to)? }
    }
    let text = call.args.iter().map(|arg| &arg.data_type).find(|data_type| data_type.is_string());
    let returns = returns.map_leaves(&|leaf| text.filter(|_| leaf.is_string()).unwrap_or(leaf).clone());
    call.run_labelled(returns)
}

/// Strings to a string, where Spark casts no argument.
fn resolve_text(call: Call<'_>) -> Result<Typed> {
    call.refuse_cast(0..call.args.len(), &DataType::String)?;
    resolve(call, &[DataType::String], &DataType::String)
}

fn expect_text(call: &mut Call<'_>, index: usize) -> Result<()> {
    match call.args[index].data_type {
        DataType::CollatedString(_) => Ok(()),
        _ => call.expect_at(index, &DataType::String),
    }
}

/// BINARY if there are such arguments and all of them are, and otherwise STRING.
fn string_or_binary<'a>(args: impl IntoIterator<Item = &'a Typed>) -> DataType {
    let mut binary = args.into_iter().map(|arg| arg.data_type == DataType::Binary).peekable();
    if binary.peek().is_some() && binary.all(|binary| binary) { DataType::Binary } else { DataType::String }
}

fn is_binary(inputs: &Inputs<'_>, index: usize) -> bool {
    inputs.options.types[index] == DataType::Binary
}

/// The number of characters.
#[inline]
fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The byte at which the character after the first `count` starts, or the end.
#[inline]
fn offset(text: &str, count: usize) -> usize {
    match text.as_bytes().get(..count) {
        None => text.len(),
        Some(start) if start.is_ascii() => count,
        Some(_) => text.char_indices().nth(count).map_or(text.len(), |(offset, _)| offset),
    }
}

/// As [`offset`], counting as Java does: a character beyond U+FFFF is two.
fn utf16_offset(text: &str, units: usize) -> usize {
    let mut seen = 0;
    let mut reached = text.char_indices().skip_while(|(_, c)| {
        let before = seen;
        seen += c.len_utf16();
        before < units
    });
    reached.next().map_or(text.len(), |(offset, _)| offset)
}
