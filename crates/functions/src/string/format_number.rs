//! `format_number`: rounds half to even and groups digits, as Java's `DecimalFormat` does in the US locale.

use arrow::array::ArrayRef;
use bigdecimal::{BigDecimal, RoundingMode};
use firesteel_common::DataType::{self, Double, Int, Long};
use firesteel_common::{Error, Result, error};

use crate::cast::text::{double_text, write_decimal};
use crate::kernel::{Column, Compiled, Generated};
use crate::math::round_unscaled;
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("format_number", 2..=2, resolve)
            .kernel(|inputs| match inputs.options.types[0] {
                Long => format_all(inputs, |whole: i64| Number::Exact(whole.into(), 0)),
                DataType::Decimal(_, scale) => format_all(inputs, |unscaled: i128| Number::Exact(unscaled, scale)),
                _ => format_all(inputs, Number::Float),
            })
            .doc(
                "expr, digits_or_pattern",
                "The number as `1,234.50`, with this many decimals or by a `#,##0.00` pattern.",
            ),
    ]
}

fn resolve(mut call: Call<'_>) -> Result<Typed> {
    match &call.args[0].data_type {
        DataType::Decimal(..) => {}
        whole if whole.is_integral() => call.expect_at(0, &Long)?,
        text if text.is_string() => return Err(call.wrong_type(0, "a number")),
        _ => call.expect_at(0, &Double)?,
    }
    let second = if call.args[1].data_type.is_string() { DataType::String } else { Int };
    call.expect_at(1, &second)?;
    call.run(DataType::String)
}

fn format_all<'a, T: Column<'a>>(inputs: &'a Inputs<'a>, number: impl Fn(T) -> Number) -> Result<ArrayRef> {
    let (mut digits, mut generated) = (String::new(), Generated::default());
    if inputs.options.types[1] == Int {
        let mut layout = Layout::default();
        return inputs.map_text(|(value, decimals): (T, i32), out| {
            let Ok(decimals) = usize::try_from(decimals) else { return Ok(None) };
            generated.reserve(decimals)?;
            (layout.least_decimals, layout.most_decimals) = (decimals, decimals);
            layout.write(number(value), &mut digits, out);
            Ok(Some(()))
        });
    }
    let mut layouts = Compiled::new(inputs, Layout::parse);
    inputs.map_text(|(value, pattern): (T, &str), out| {
        layouts.get(pattern)?.write(number(value), &mut digits, out);
        Ok(Some(()))
    })
}

enum Number {
    /// An unscaled value and its scale.
    Exact(i128, u8),
    Float(f64),
}

/// The text before and after the digits.
type Affixes = [String; 2];

struct Layout {
    positive: Affixes,
    /// `None` for a minus before the positive form.
    negative: Option<Affixes>,
    least_whole: usize,
    /// 0 for no grouping.
    group: usize,
    least_decimals: usize,
    most_decimals: usize,
    always_point: bool,
    multiplier: u16,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            positive: Affixes::default(),
            negative: None,
            least_whole: 1,
            group: 3,
            least_decimals: 0,
            most_decimals: 0,
            always_point: false,
            multiplier: 1,
        }
    }
}

impl Layout {
    fn parse(pattern: &str) -> Result<Self> {
        if pattern.is_empty() {
            return Ok(Self::default());
        }
        let invalid = || error!("INVALID_FORMAT.UNEXPECTED_TOKEN", "'{pattern}' is not a pattern such as '#,##0.00'.");
        let (first, second) = pattern.split_once(';').unwrap_or((pattern, ""));
        let (positive, digits) = split_affixes(first)?;
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        let places = whole.replace(',', "");
        let (zeros, least_decimals) = (places.trim_start_matches('#'), decimals.trim_end_matches('#'));
        if zeros.contains('#') || least_decimals.contains(['#', ',', '.']) || whole.ends_with(',') {
            return Err(invalid());
        }
        // With a point and no zero at all, Java requires the digit next to the point.
        let implied = digits.contains('.') && !digits.contains('0');
        let negative = Some(split_affixes(second)?.0).filter(|negative| !second.is_empty() && *negative != positive);
        Ok(Self {
            least_whole: zeros.len().max((implied && !places.is_empty()).into()),
            group: whole.rsplit_once(',').map_or(0, |(_, last)| last.len()),
            least_decimals: least_decimals.len().max((implied && places.is_empty() && !decimals.is_empty()).into()),
            most_decimals: decimals.len(),
            always_point: digits.contains('.') && (places.is_empty() || decimals.is_empty()),
            multiplier: if first.contains('%') {
                100
            } else if first.contains('‰') {
                1000
            } else {
                1
            },
            positive,
            negative,
        })
    }

    /// `digits` is room to work in.
    fn write(&self, number: Number, digits: &mut String, out: &mut String) {
        digits.clear();
        let negative = match number {
            Number::Float(value) if value.is_nan() => return out.push_str("NaN"),
            Number::Float(value) => {
                self.round_float(value.abs() * f64::from(self.multiplier), digits);
                value.is_sign_negative()
            }
            Number::Exact(unscaled, scale) => {
                self.round_exact(unscaled.abs(), scale, digits);
                unscaled < 0
            }
        };
        let [prefix, suffix] = self.negative.as_ref().filter(|_| negative).unwrap_or(&self.positive);
        out.extend([if negative && self.negative.is_none() { "-" } else { "" }, prefix]);
        if digits.is_empty() {
            out.push('∞')
        } else {
            self.write_digits(digits, out)
        }
        out.push_str(suffix);
    }

    /// The digits that a cast gives, or if those are too many, the exact value rounded. An infinity has none.
    fn round_float(&self, value: f64, digits: &mut String) {
        let decimals = self.most_decimals.min(u8::MAX.into()) as u8;
        if let Some(unscaled) = scaled_half_even(value, decimals) {
            write_decimal(unscaled.into(), decimals, digits);
        } else if let Ok(cast) = double_text(value).parse::<BigDecimal>() {
            *digits = match cast.fractional_digit_count() > self.most_decimals as i64 {
                true => format!("{value:.0$}", self.most_decimals),
                false => cast.to_plain_string(),
            };
        }
    }

    fn round_exact(&self, unscaled: i128, scale: u8, digits: &mut String) {
        let decimals = self.most_decimals.min(scale.into()) as u8;
        match round_unscaled(unscaled, scale, decimals.into(), RoundingMode::HalfEven) {
            Some(rounded) if self.multiplier == 1 => write_decimal(rounded, decimals, digits),
            _ => {
                let scaled = BigDecimal::new(unscaled.into(), scale.into()) * BigDecimal::from(self.multiplier);
                *digits = scaled.with_scale_round(decimals.into(), RoundingMode::HalfEven).to_plain_string();
            }
        }
    }

    fn write_digits(&self, digits: &str, out: &mut String) {
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        let (whole, decimals) = (whole.trim_start_matches('0'), decimals.trim_end_matches('0'));
        let has_decimals = !decimals.is_empty() || self.least_decimals > 0;
        let width = self.least_whole.max((!has_decimals).into());
        match whole.len() < width {
            true => write_grouped(&format!("{whole:0>width$}"), self.group, out),
            false => write_grouped(whole, self.group, out),
        }
        out.extend([if has_decimals || self.always_point { "." } else { "" }, decimals]);
        out.extend(std::iter::repeat_n('0', self.least_decimals.saturating_sub(decimals.len())));
    }
}

/// The exact `value` times ten to the power of `decimals`, rounded, if that has few digits.
fn scaled_half_even(value: f64, decimals: u8) -> Option<i64> {
    let factor = 10_i64.checked_pow(decimals.into())? as f64;
    let scaled = Some(value * factor).filter(|scaled| *scaled < 1e13)?;
    let below = scaled as i64;
    let past_half = (scaled - below as f64 - 0.5) + value.mul_add(factor, -scaled);
    Some(below + i64::from(past_half > 0.0 || past_half == 0.0 && below % 2 == 1))
}

/// Appends digits with a comma before each `group` of them from the right, unless that is 0.
pub(super) fn write_grouped(digits: &str, group: usize, out: &mut String) {
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(group) {
            out.push(',');
        }
        out.push(digit);
    }
}

fn split_affixes(pattern: &str) -> Result<(Affixes, &str)> {
    let is_digit = |c| matches!(c, '#' | '0' | ',' | '.');
    let (prefix, rest) = pattern.split_at(pattern.find(is_digit).unwrap_or(pattern.len()));
    let (digits, suffix) = rest.split_at(rest.find(|c| !is_digit(c)).unwrap_or(rest.len()));
    if digits.is_empty() != pattern.is_empty()
        || pattern.contains(['\'', '¤'])
        || suffix.starts_with('E')
        || suffix.contains(is_digit)
    {
        return Err(Error::unsupported(format_args!("the format_number pattern '{pattern}'")));
    }
    Ok(([prefix.to_owned(), suffix.to_owned()], digits))
}
