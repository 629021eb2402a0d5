//! Floats and doubles as Java 17 writes them. Its digits are mostly, but not always, the shortest that identify one.

use std::fmt::Write;

use bigdecimal::num_bigint::BigUint;
use num_traits::{Float, ToPrimitive};

/// As Java's `Double.toString`: `1.0`, `1.0E7`, `1.0E-4`, `Infinity`.
pub fn write_double(value: f64, out: &mut String) {
    write(value, value.abs(), out);
}

/// As Java's `Float.toString`.
pub fn write_float(value: f32, out: &mut String) {
    write(value, value.abs().into(), out);
}

pub(crate) fn double_text(value: f64) -> String {
    let mut text = String::new();
    write_double(value, &mut text);
    text
}

#[inline]
fn write<F: Float + ryu::Float>(value: F, magnitude: f64, out: &mut String) {
    if (1e-3..1e7).contains(&magnitude) || magnitude == 0.0 || magnitude.is_nan() {
        return out.push_str(ryu::Buffer::new().format(value));
    }
    out.push_str(if value.is_sign_negative() { "-" } else { "" });
    if magnitude.is_infinite() {
        return out.push_str("Infinity");
    }
    let (mantissa, exponent) = match value.integer_decode() {
        (mantissa, exponent, _) if value.is_normal() => (mantissa, i32::from(exponent)),
        (doubled, exponent, _) => (doubled >> 1, i32::from(exponent) + 1),
    };
    let (digits, scale) = if magnitude >= i64::MAX as f64 || !value.is_normal() {
        by_long_division(mantissa, exponent)
    } else if magnitude as i64 as f64 == magnitude {
        whole(magnitude as u64, exponent)
    } else if mantissa.is_power_of_two() {
        by_long_division(mantissa, exponent)
    } else {
        shortest(ryu::Buffer::new().format_finite(value.abs()))
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits);
    let (first, rest) = digits.trim_end_matches('0').split_at(1);
    let _ = write!(out, "{first}.{}E{}", if rest.is_empty() { "0" } else { rest }, scale + digits.len() as i32 - 1);
}

/// A number, and the power of ten that it is multiplied by.
type Digits = (u64, i32);

fn shortest(text: &str) -> Digits {
    let (mantissa, exponent) = text.split_once('e').map_or((text, 0), |(m, e)| (m, e.parse::<i32>().unwrap_or(0)));
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    (digits, exponent - mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32))
}

/// A whole number keeps every digit that is worth more than a quarter of the gap, `2^exponent`, to the next float.
fn whole(value: u64, exponent: i32) -> Digits {
    let dropped = (1_u64 << (exponent - 2).max(0)).ilog10();
    let unit = 10_u64.pow(dropped);
    ((value + unit / 2) / unit, dropped as i32)
}

/// At least two digits of `mantissa * 2^exponent`, up to where they are strictly nearer to it than to its neighbours.
/// Java takes both neighbours of a power of two to be as near as the lower one.
fn by_long_division(mantissa: u64, exponent: i32) -> Digits {
    // It can be one too high, and the first digit is then 0.
    let top_bit = mantissa.ilog2() as i32;
    let fraction = mantissa as f64 / 2_f64.powi(top_bit);
    let estimate = (fraction - 1.5) * 0.289_529_654 + 0.176_091_259;
    let mut scale = (estimate + f64::from(exponent + top_bit) * std::f64::consts::LOG10_2).floor() as i32;

    let factor = |twos: i32, tens: i32| BigUint::from(10_u8).pow(tens.max(0) as u32) << twos.max(0);
    let (up, divisor) = (factor(exponent - 2, -scale), factor(2 - exponent, scale));
    let (mut rest, mut margin) = (&up * (mantissa << 2), up * if mantissa.is_power_of_two() { 1_u8 } else { 2 });
    let (mut digits, first) = (0_u64, scale);
    loop {
        digits = digits * 10 + (&rest / &divisor).to_u64().unwrap_or(0);
        rest %= &divisor;
        let (can_round_down, can_round_up) = (rest < margin, &rest + &margin > divisor);
        if scale < first && (can_round_down || can_round_up) {
            let nearer_up = (rest << 1_u8).cmp(&divisor).then((digits % 2).cmp(&0)).is_gt();
            return (digits + u64::from(can_round_up && (nearer_up || !can_round_down)), scale);
        }
        (rest, margin, scale) = (rest * 10_u8, margin * 10_u8, scale - 1);
    }
}
