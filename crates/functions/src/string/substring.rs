//! Parts of a string or a binary, by position.

use std::ops::Range;

use arrow::array::ArrayRef;
use firesteel_common::DataType::{self, Int};
use firesteel_common::Result;

use super::output::map_parts;
use super::{is_binary, length, offset, resolve, row, string_or_binary};
use crate::{Fails, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    let rows = [
        Function::scalar("substring", 2..=3, |call| {
            let kind = string_or_binary(&call.args[..1]);
            resolve(call.with_defaults(&[Typed::int(i32::MAX)]), &[kind.clone(), Int], &kind)
        })
        .aliases(&["substr"])
        .kernel(|inputs| match is_binary(inputs, 0) {
            true => inputs.map(|(bytes, position, count)| Ok(Some(binary_part(bytes, position, count)))),
            false => map_parts(inputs, |(text, position, count)| Ok(Some(text_part(text, position, count)))),
        })
        .doc("str, pos[, len]", "`len` characters or bytes from `pos`, which counts from 1, or back from -1."),
        Function::scalar("left", 2..=2, |call| {
            let kind = string_or_binary(&call.args[..1]);
            resolve(call, &[kind.clone(), Int], &kind)
        })
        .kernel(|inputs| match is_binary(inputs, 0) {
            true => inputs.map(|(bytes, count)| Ok(Some(binary_part(bytes, 1, count)))),
            false => map_parts(inputs, |(text, count)| Ok(Some(text_part(text, 1, count)))),
        })
        .doc("str, len", "The first `len` characters or bytes."),
        row("right", [DataType::String, Int], DataType::String, |inputs| {
            map_parts(inputs, |(text, count): (&str, i32)| Ok(Some(text_part(text, -count.max(0), count))))
        })
        .doc("str, len", "The last `len` characters."),
        Function::scalar("overlay", 3..=4, |call| {
            let kind = string_or_binary(&call.args[..1]);
            if string_or_binary(&call.args[1..2]) != kind {
                return Err(call.wrong_type(1, &kind.sql()));
            }
            resolve(call.with_defaults(&[Typed::int(-1)]), &[kind.clone(), kind.clone(), Int], &kind)
        })
        .kernel(overlay)
        .doc("input, replace, pos[, len]", "Puts `replace` in place of `len` characters or bytes from `pos`."),
    ];
    rows.into_iter().map(|row| row.fails(Fails::Never)).collect()
}

/// The units that SQL's position and count pick. It may reach past the end.
#[inline]
fn span(position: i32, count: i32, length: impl FnOnce() -> usize) -> Range<usize> {
    let start = match position {
        1.. => i64::from(position) - 1,
        0 => 0,
        _ => length() as i64 + i64::from(position),
    };
    start.max(0) as usize..(start + i64::from(count)).max(start).max(0) as usize
}

#[inline]
fn text_part(text: &str, position: i32, count: i32) -> &str {
    let span = span(position, count, || length(text));
    let rest = &text[offset(text, span.start)..];
    &rest[..offset(rest, span.len())]
}

fn binary_part(bytes: &[u8], position: i32, count: i32) -> &[u8] {
    let span = span(position, count, || bytes.len());
    &bytes[span.start.min(bytes.len())..span.end.min(bytes.len())]
}

fn overlay(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let resume =
        |position: i32, count: i32, own: usize| position.wrapping_add(if count < 0 { own as i32 } else { count });
    if is_binary(inputs, 0) {
        return inputs.map(|(bytes, new, position, count): (&[u8], &[u8], i32, i32)| {
            let after = binary_part(bytes, resume(position, count, new.len()), i32::MAX);
            Ok(Some([binary_part(bytes, 1, position.wrapping_sub(1)), new, after].concat()))
        });
    }
    inputs.map_text(|(text, new, position, count): (&str, &str, i32, i32), out| {
        let after = text_part(text, resume(position, count, length(new)), i32::MAX);
        out.extend([text_part(text, 1, position.wrapping_sub(1)), new, after]);
        Ok(Some(()))
    })
}
