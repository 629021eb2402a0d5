//! Integers in other bases, and `factorial`.

use std::fmt::Write;

use firesteel_common::DataType::{Int, Long, String as Text};
use firesteel_common::{Result, bail};

use crate::{Fails, Function, Mode};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::simple("bin", [Long], Text, |inputs| {
            inputs.map_text(|(value,): (i64,), out| Ok(write!(out, "{value:b}").ok()))
        })
        .fails(Fails::Never)
        .doc("expr", "The 64 bits of an integer, without leading zeros."),
        Function::simple("conv", [Text, Int, Int], Text, |inputs| {
            inputs.map_text(|(number, from, to), out| convert(number, from, to, inputs.options.mode, out))
        })
        .fails(Fails::InAnsiMode)
        .doc("num, from_base, to_base", "A number in another base, from 2 to 36. A negative `to_base` keeps the sign."),
        Function::simple("factorial", [Int], Long, |inputs| {
            inputs.map(|(n,): (i32,)| Ok((0..=20).contains(&n).then(|| (1..=i64::from(n)).product::<i64>())))
        })
        .fails(Fails::Never)
        .doc("expr", "The factorial of a number from 0 to 20, and otherwise NULL."),
    ]
}

/// The number is an unsigned 64-bit one, read up to the first character that is not a digit.
fn convert(number: &str, from: i32, to: i32, mode: Mode, out: &mut String) -> Result<Option<()>> {
    let (number, radix) = (number.trim_matches(' '), to.unsigned_abs());
    if number.is_empty() || !(2..=36).contains(&from) || !(2..=36).contains(&radix) {
        return Ok(None);
    }
    let digits = number.strip_prefix('-').unwrap_or(number);
    let negative = digits.len() < number.len();
    let mut digits = digits.chars().map_while(|c| c.to_digit(from as u32));
    let value = match digits.try_fold(0_u64, |value, digit| value.checked_mul(from as u64)?.checked_add(digit.into())) {
        Some(value) => value,
        None if mode == Mode::Ansi => {
            bail!("ARITHMETIC_OVERFLOW", "{number} does not fit the 64 bits that conv takes.")
        }
        None => u64::MAX,
    };
    let high_bit = value.cast_signed() < 0;
    let mut value = match (to > 0, negative) {
        (true, true) if high_bit => u64::MAX,
        (true, true) => value.wrapping_neg(),
        (true, false) => value,
        (false, _) => value.cast_signed().unsigned_abs(),
    };
    if to < 0 && (negative || high_bit) {
        out.push('-');
    }
    let start = out.len();
    loop {
        let digit = char::from_digit((value % u64::from(radix)) as u32, radix).unwrap_or_default();
        out.insert(start, digit.to_ascii_uppercase());
        value /= u64::from(radix);
        if value == 0 {
            return Ok(Some(()));
        }
    }
}
