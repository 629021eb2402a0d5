//! Lengths, character codes, and measures of likeness.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use firesteel_common::DataType::{self, Boolean, Int, Long};
use firesteel_common::Result;

use super::{is_binary, length, resolve, row, string_or_binary};
use crate::cast::stray_bytes;
use crate::kernel::check_cancelled;
use crate::{Fails, Function, Inputs};

/// `levenshtein` does not look for a cancellation within this many steps.
const QUICK_COMPARISONS: usize = 10_000;

/// The Soundex digit of each letter. `0` separates equal digits, and `7` (H and W) does not.
const SOUNDEX: &[u8; 26] = b"01230127022455012623017202";

pub(super) fn functions() -> Vec<Function> {
    let text = || [DataType::String];
    let rows = [
        size("length", |inputs| match is_binary(inputs, 0) {
            true => byte_length(inputs, 1),
            false => inputs.map(|(text,): (&str,)| Ok(Some(length(text) as i32))),
        })
        .aliases(&["len", "char_length", "character_length"])
        .doc("str", "The number of characters in a string, or of bytes in a binary."),
        size("octet_length", |inputs| byte_length(inputs, 1)).doc("str", "The number of bytes."),
        size("bit_length", |inputs| byte_length(inputs, 8)).doc("str", "The number of bits."),
        row("ascii", text(), Int, |inputs| {
            inputs.map(|(text,): (&str,)| Ok(Some(text.chars().next().map_or(0, |first| first as i32))))
        })
        .doc("str", "The code point of the first character, or 0."),
        row("chr", [Long], DataType::String, |inputs| {
            inputs.map_text(|(code,): (i64,), out| {
                out.extend((code >= 0).then_some(char::from(code as u8)));
                Ok(Some(()))
            })
        })
        .aliases(&["char"])
        .doc("n", "The character with the code `n % 256`, or an empty string if `n` is negative."),
        Function::scalar("levenshtein", 2..=3, |call| resolve(call, &[DataType::String, DataType::String, Int], &Int))
            .kernel(levenshtein)
            .doc("str1, str2[, threshold]", "The edit distance, or -1 if it is above the threshold."),
        Function::scalar("soundex", 1..=1, super::resolve_text)
            .kernel(|inputs| {
                inputs.map_text(|(text,): (&str,), out| {
                    write_soundex(text, out);
                    Ok(Some(()))
                })
            })
            .doc("str", "The Soundex code, or the string itself if it does not start with a letter."),
        row("luhn_check", text(), Boolean, |inputs| inputs.map(|(digits,): (&str,)| Ok(Some(passes_luhn(digits)))))
            .doc("str", "Whether the digits pass the Luhn check, as card numbers do."),
    ];
    rows.into_iter().map(|row| row.fails(Fails::Never)).collect()
}

fn size(name: &'static str, kernel: fn(&Inputs<'_>) -> Result<ArrayRef>) -> Function {
    let row = Function::scalar(name, 1..=1, |call| {
        let kind = string_or_binary(&call.args);
        resolve(call, &[kind], &Int)
    });
    row.kernel(kernel)
}

fn byte_length(inputs: &Inputs<'_>, per_byte: i32) -> Result<ArrayRef> {
    let values = inputs.array(0)?;
    let values = if stray_bytes::are_in(&values) { stray_bytes::restored(values.as_string_view()) } else { values };
    let bytes = arrow::compute::kernels::length::length(&values)?;
    let bytes = bytes.as_primitive::<Int32Type>();
    Ok(Arc::new(bytes.unary::<_, Int32Type>(|count| count.wrapping_mul(per_byte))))
}

fn levenshtein(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (mut letters, mut costs) = (Vec::new(), Vec::new());
    let mut distance = |left: &str, right: &str| -> Result<i32> {
        letters.clear();
        letters.extend(right.chars());
        costs.clear();
        costs.extend(1..=letters.len() as i32);
        let mut last = letters.len() as i32;
        for (done, letter) in (0..).zip(left.chars()) {
            if left.len() * right.len() > QUICK_COMPARISONS {
                check_cancelled()?;
            }
            let mut diagonal = done;
            last = done + 1;
            for (other, cost) in letters.iter().zip(&mut costs) {
                last = (diagonal + i32::from(letter != *other)).min(last + 1).min(*cost + 1);
                diagonal = std::mem::replace(cost, last);
            }
        }
        Ok(last)
    };
    match inputs.count() {
        2 => inputs.map(|(left, right)| distance(left, right).map(Some)),
        _ => inputs.map(|(left, right, threshold): (&str, &str, i32)| {
            Ok(Some(Some(distance(left, right)?).filter(|distance| *distance <= threshold).unwrap_or(-1)))
        }),
    }
}

fn write_soundex(text: &str, out: &mut String) {
    let code = |byte: u8| SOUNDEX.get(usize::from(byte.to_ascii_uppercase().wrapping_sub(b'A'))).copied();
    let Some((first, mut last)) = text.bytes().next().and_then(|first| Some((first, code(first)?))) else {
        return out.push_str(text);
    };
    out.push(first.to_ascii_uppercase().into());
    for digit in text.bytes().skip(1).map(|byte| code(byte).unwrap_or(b'0')).filter(|digit| *digit != b'7') {
        if digit != b'0' && digit != last {
            out.push(digit.into());
        }
        last = digit;
    }
    out.push_str("000");
    out.truncate(4);
}

fn passes_luhn(digits: &str) -> bool {
    let weighted = digits.chars().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| {
        let product = u64::from(digit.to_digit(10)?) * weight;
        Some(product / 10 + product % 10)
    });
    !digits.is_empty() && weighted.sum::<Option<u64>>().is_some_and(|sum| sum % 10 == 0)
}
