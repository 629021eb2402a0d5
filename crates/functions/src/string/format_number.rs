//! `format_number`: rounds half to even and groups digits, as Java's `DecimalFormat` does in the US locale.

use arrow::array::ArrayRef;
use bigdecimal::{BigDecimal, RoundingMode, Signed};
use firesteel_common::DataType::{self, Double, Int, Long};
use firesteel_common::{Error, Result, error};

use crate::kernel::check_value_size;
use crate::kernel::{Column, Compiled};
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("format_number", 2..=2, resolve)
            .kernel(|inputs| match inputs.options.types[0] {
                Long => format_all(inputs, |whole: i64| Number::Exact(whole.into())),
                DataType::Decimal(_, scale) => {
                    format_all(inputs, |unscaled: i128| Number::Exact(BigDecimal::new(unscaled.into(), scale.into())))
                }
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
        _ => call.expect_at(0, &Double)?,
    }
    let second = if call.args[1].data_type.is_string() { DataType::String } else { Int };
    call.expect_at(1, &second)?;
    call.run(DataType::String)
}

fn format_all<'a, T: Column<'a>>(inputs: &'a Inputs<'a>, number: impl Fn(T) -> Number) -> Result<ArrayRef> {
    if inputs.options.types[1] == Int {
        return inputs.map_text(|(value, decimals): (T, i32), out| {
            let Ok(decimals) = usize::try_from(decimals) else { return Ok(None) };
            check_value_size(decimals)?;
            Layout { least_decimals: decimals, most_decimals: decimals, ..Layout::default() }
                .write(number(value), out)
                .map(Some)
        });
    }
    let mut layouts = Compiled::new(inputs, Layout::parse);
    inputs.map_text(|(value, pattern): (T, &str), out| layouts.get(pattern)?.write(number(value), out).map(Some))
}

enum Number {
    Exact(BigDecimal),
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

    fn write(&self, number: Number, out: &mut String) -> Result<()> {
        let (negative, digits) = match number {
            Number::Float(value) if value.is_nan() => {
                out.push_str("NaN");
                return Ok(());
            }
            Number::Float(value) => {
                (value.is_sign_negative(), self.float_digits(value.abs() * f64::from(self.multiplier)))
            }
            Number::Exact(value) => {
                let scaled = value.abs() * BigDecimal::from(self.multiplier);
                let decimals = scaled.fractional_digit_count().min(self.most_decimals as i64);
                (value.is_negative(), Some(scaled.with_scale_round(decimals, RoundingMode::HalfEven).to_plain_string()))
            }
        };
        let [prefix, suffix] = self.negative.as_ref().filter(|_| negative).unwrap_or(&self.positive);
        out.extend([if negative && self.negative.is_none() { "-" } else { "" }, prefix]);
        match digits {
            Some(digits) => self.write_digits(&digits, out),
            None => out.push('∞'),
        }
        out.push_str(suffix);
        Ok(())
    }

    /// The shortest digits that identify the value, or if those are too many, its exact value rounded.
    fn float_digits(&self, value: f64) -> Option<String> {
        let shortest = value.is_finite().then(|| value.to_string())?;
        let decimals = shortest.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        Some(if decimals > self.most_decimals { format!("{value:.0$}", self.most_decimals) } else { shortest })
    }

    fn write_digits(&self, digits: &str, out: &mut String) {
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        let (whole, decimals) = (whole.trim_start_matches('0'), decimals.trim_end_matches('0'));
        let has_decimals = !decimals.is_empty() || self.least_decimals > 0;
        let width = self.least_whole.max((!has_decimals).into());
        write_grouped(&format!("{whole:0>width$}"), self.group, out);
        out.extend([if has_decimals || self.always_point { "." } else { "" }, decimals]);
        out.extend(std::iter::repeat_n('0', self.least_decimals.saturating_sub(decimals.len())));
    }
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
