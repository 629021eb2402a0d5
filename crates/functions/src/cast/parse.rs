//! Reads booleans and numbers from text, as Spark's casts do.

use std::str::FromStr;
use std::sync::LazyLock;

use firesteel_common::MAX_DECIMAL_PRECISION;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::decimal;

/// Java's `trim`.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn trim_controls(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ' || c == '\x7f')
}

/// Whether there is a minus sign, and what follows the sign.
fn split_sign(text: &str) -> (bool, &str) {
    match text.as_bytes().first() {
        Some(sign @ (b'-' | b'+')) => (*sign == b'-', &text[1..]),
        _ => (false, text),
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn boolean(text: &str) -> Option<bool> {
    let text = trim_controls(text);
    let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    among(["true", "t", "yes", "y", "1"])
        .then_some(true)
        .or_else(|| among(["false", "f", "no", "n", "0"]).then_some(false))
}

/// With `cut_fraction`, `1.9` is 1.
#[inline]
pub fn integer<T: FromStr + Default>(text: &str, cut_fraction: bool) -> Option<T> {
    text.parse().ok().or_else(|| {
        let text = trim_controls(text);
        match text.split_once('.') {
            Some((_, fraction)) if !cut_fraction || !is_digits(fraction) => None,
            Some(("" | "+" | "-", _)) => Some(T::default()),
            Some((whole, _)) => whole.parse().ok(),
            None => text.parse().ok(),
        }
    })
}

/// What Java's `parseDouble` reads, and `inf`, `infinity` and `nan` in any case.
#[inline]
pub fn float<F: FromStr + num_traits::Float>(text: &str) -> Option<F> {
    match text.parse::<F>() {
        Ok(value) if !value.is_nan() => Some(value),
        _ => unusual_float(trim(text)),
    }
}

fn unusual_float<F: FromStr + num_traits::Float>(text: &str) -> Option<F> {
    let (negative, unsigned) = split_sign(text);
    if unsigned == "NaN" || text.eq_ignore_ascii_case("nan") {
        return Some(F::nan());
    }
    let number = unsigned
        .strip_suffix(['d', 'D', 'f', 'F'])
        .filter(|rest| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.'));
    let number = number.unwrap_or(unsigned);
    let magnitude = match number.strip_prefix("0x").or_else(|| number.strip_prefix("0X")) {
        Some(digits) => F::from(hexadecimal_float(digits)?)?,
        None if number.starts_with(['+', '-']) => return None,
        None => number.parse().ok().filter(|value: &F| !value.is_nan())?,
    };
    Some(if negative { -magnitude } else { magnitude })
}

/// `1.8p1` is 3.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !digits.contains('+'))?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(i32::try_from(fraction.len() * 4).ok()?)?;
    Some(libm::scalbn(mantissa as f64, exponent))
}

#[derive(Debug, PartialEq, Eq)]
pub enum BadDecimal {
    Malformed,
    /// No decimal type holds its whole part.
    TooManyDigits,
    DoesNotFit,
}

/// The unscaled value as a DECIMAL(`precision`, `scale`), rounded half up.
pub fn decimal(text: &str, precision: u8, scale: u8) -> Result<i128, BadDecimal> {
    ascii_decimal(text, precision, scale).or_else(|problem| match text.is_ascii() {
        true => Err(problem),
        false => ascii_decimal(&text.chars().map(ascii_digit).collect::<String>(), precision, scale),
    })
}

/// Java reads the digits of any script up to U+FFFF, such as `１`. Unicode has each script's in a run from 0 to 9.
fn ascii_digit(character: char) -> char {
    static DIGITS: LazyLock<Option<Hir>> = LazyLock::new(|| regex_syntax::parse(r"[\d&&\x00-\x{FFFF}]").ok());
    let Some(HirKind::Class(Class::Unicode(digits))) = DIGITS.as_ref().map(Hir::kind) else { return character };
    let run = digits.ranges().iter().find(|run| (run.start()..=run.end()).contains(&character));
    run.and_then(|run| char::from_digit((u32::from(character) - u32::from(run.start())) % 10, 10)).unwrap_or(character)
}

fn ascii_decimal(text: &str, precision: u8, scale: u8) -> Result<i128, BadDecimal> {
    let (negative, text) = split_sign(trim(text));
    let leading_digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = text.split_at(leading_digits(text));
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), |rest| rest.split_at(leading_digits(rest)));
    let exponent = match rest.strip_prefix(['e', 'E']) {
        _ if whole.is_empty() && fraction.is_empty() => return Err(BadDecimal::Malformed),
        Some(exponent) => exponent.parse::<i32>().map_err(|_| BadDecimal::Malformed)?,
        None if rest.is_empty() => 0,
        None => return Err(BadDecimal::Malformed),
    };

    // How many of the digits, from the first, stand before the last place that is kept.
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let too_large = |digits_before_point: i64| match digits_before_point > MAX_DECIMAL_PRECISION.into() {
        true => BadDecimal::TooManyDigits,
        false => BadDecimal::DoesNotFit,
    };
    let digits = || whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0');
    let zeros = digits().take_while(|digit| *digit == 0).count();
    let count = whole.len() + fraction.len();
    if zeros == count || kept < 0 {
        return Ok(0);
    }
    if kept - zeros as i64 > precision.into() {
        return Err(too_large(kept - zeros as i64 - i64::from(scale)));
    }
    let kept = kept as usize;
    let mut digits = digits();
    let value = digits.by_ref().take(kept).fold(0, |value, digit| value * 10 + i128::from(digit));
    let value = value * decimal::pow10(kept.saturating_sub(count) as u8) + i128::from(digits.next() >= Some(5));
    match decimal::fits(value, precision) {
        true => Ok(if negative { -value } else { value }),
        false => Err(BadDecimal::DoesNotFit),
    }
}
