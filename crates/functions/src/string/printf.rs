//! `format_string`: Java's `Formatter` in the US locale.

use std::iter::repeat_n;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, Int64Type};
use bigdecimal::{BigDecimal, RoundingMode, Zero};
use firesteel_common::{DataType, Error, Result, bail, error};

use super::format_number::write_grouped;
use super::{expect_text, utf16_offset};
use crate::cast::text::{Style, ValueWriter, double_text, write_decimal};
use crate::kernel::{Compiled, Generated};
use crate::math::clear_rounding;
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("format_string", 1..=usize::MAX, resolve)
            .aliases(&["printf"])
            .kernel(format_string)
            .doc("format, value, ...", "The values in a Java format string: %s, %d, %x, %o, %f, %e, %g, %b and %c."),
    ]
}

fn resolve(mut call: Call<'_>) -> Result<Typed> {
    expect_text(&mut call, 0)?;
    let is_plain = |of: &DataType| !of.is_nested() && !matches!(of, DataType::Binary | DataType::Variant);
    if let Some(arg) = call.args.iter().find(|arg| !is_plain(&arg.data_type)) {
        return Err(Error::unsupported(format_args!("{} in `{}`: cast it to STRING", arg.data_type.sql(), call.name)));
    }
    let returns = call.args[0].data_type.clone();
    call.run(returns)
}

/// One `%[index$][flags][width][.precision]conversion`, and the text before it.
struct Directive {
    before: String,
    /// The position of its value among the arguments after the format.
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    error!("INVALID_PARAMETER_VALUE.PATTERN", "The format string is not valid: {cause}.")
}

/// The directives, and the text after the last.
fn parse(mut format: &str) -> Result<(Vec<Directive>, String)> {
    let (mut directives, mut next, mut previous) = (Vec::new(), 0, usize::MAX);
    while let Some((before, rest)) = format.split_once('%') {
        let (specifier, rest) =
            rest.split_at(rest.find(|c: char| !"0123456789$-#+ ,(<.".contains(c)).unwrap_or(rest.len()));
        let conversion = rest.chars().next().ok_or_else(|| invalid("it ends within a %"))?;
        format = &rest[conversion.len_utf8()..];
        let (index, specifier) =
            specifier.split_once('$').map_or((None, specifier), |(index, rest)| (Some(index), rest));
        let (flags, sizes) = specifier.split_at(specifier.find(|c| !"-#+ 0,(<".contains(c)).unwrap_or(specifier.len()));
        let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(width, rest)| (width, Some(rest)));
        let number = |digits: &str| digits.parse::<u32>().map(|number| number as usize).map_err(|_| invalid(sizes));
        previous = match index.map(number).transpose()? {
            _ if flags.contains('<') || matches!(conversion, '%' | 'n') => previous,
            Some(0) => bail!("INVALID_PARAMETER_VALUE.ZERO_INDEX", "The values of a format string count from %1$."),
            Some(index) => index - 1,
            None => {
                next += 1;
                next - 1
            }
        };
        let (width, precision) =
            (if width.is_empty() { 0 } else { number(width)? }, precision.map(number).transpose()?);
        let (before, flags) = (before.to_owned(), flags.replace('<', ""));
        directives.push(Directive { before, argument: previous, flags, width, precision, conversion }.checked()?);
    }
    Ok((directives, format.to_owned()))
}

impl Directive {
    fn checked(self) -> Result<Self> {
        let (allowed, takes_precision) = match self.conversion {
            's' | 'S' | 'b' | 'B' => ("-", true),
            'c' | 'C' | '%' => ("-", false),
            'n' => ("", false),
            'd' => ("-+ 0,(", false),
            'x' | 'X' | 'o' => ("-#0", false),
            'f' => ("-#+ 0,(", true),
            'e' | 'E' => ("-#+ 0(", true),
            'g' | 'G' => ("-+ 0,(", true),
            'a' | 'A' | 'h' | 'H' | 't' | 'T' => return Err(Error::unsupported(format_args!("%{}", self.conversion))),
            other => return Err(invalid(format_args!("%{other} is not a conversion"))),
        };
        let conflicts = self.has('-') && self.has('0') || self.has('+') && self.has(' ');
        let lacks_width = self.width == 0 && (self.has('-') || self.has('0'));
        if conflicts
            || lacks_width
            || !self.flags.chars().all(|flag| allowed.contains(flag))
            || self.precision.is_some() && !takes_precision
        {
            return Err(invalid(format_args!("%{} does not take these flags or sizes", self.conversion)));
        }
        Ok(self)
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(&self, value: Option<&Value<'_>>, row: usize, out: &mut String) -> Result<()> {
        if let Some(value) = value.filter(|value| value.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
            && self.write_plain(value, row, out).is_some()
        {
            return Ok(());
        }
        let mut text = match (self.conversion, value) {
            ('%', _) => "%".to_owned(),
            ('n', _) => "\n".to_owned(),
            (_, Some(value)) => self.convert(value, row)?,
            (conversion, None) => return Err(invalid(format_args!("%{conversion} has no value"))),
        };
        if self.conversion.is_uppercase() {
            text = text.to_uppercase();
        }
        let padding = " ".repeat(self.width.saturating_sub(text.encode_utf16().count()));
        out.extend(if self.has('-') { [text, padding] } else { [padding, text] });
        Ok(())
    }

    /// The usual directives, such as `%s`, `%05d` and `%.2f`, with no text made on the way.
    fn write_plain(&self, value: &Value<'_>, row: usize, out: &mut String) -> Option<()> {
        let (negative, unscaled, decimals) = match (self.conversion, &value.number, self.flags.as_str()) {
            ('s', Number::Other, "") if self.width == 0 && self.precision.is_none() => {
                value.writer.write(row, out);
                return Some(());
            }
            ('d', Number::Whole(numbers, _), "" | "0") => {
                let number = numbers.as_primitive::<Int64Type>().value(row);
                (number < 0, number.unsigned_abs(), 0)
            }
            ('f', Number::Float(numbers), "" | "0") => {
                let number = numbers.as_primitive::<Float64Type>().value(row);
                let decimals = u8::try_from(self.precision.unwrap_or(6)).ok()?;
                (number.is_sign_negative(), clear_rounding(number.abs(), decimals.into())? as u64, decimals)
            }
            _ => return None,
        };
        let digits = (unscaled.checked_ilog10().unwrap_or(0) as usize).max(decimals.into()) + 1;
        let padding = self.width.saturating_sub(usize::from(negative) + digits + usize::from(decimals > 0));
        let (spaces, zeros) = if self.flags.is_empty() { (padding, 0) } else { (0, padding) };
        out.extend(repeat_n(' ', spaces).chain(negative.then_some('-')).chain(repeat_n('0', zeros)));
        write_decimal(unscaled.into(), decimals, out);
        Some(())
    }

    fn convert(&self, value: &Value<'_>, row: usize) -> Result<String> {
        let cut = |text: &str| text[..utf16_offset(text, self.precision.unwrap_or(usize::MAX))].to_owned();
        let is_null = value.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let whole = |numbers: &ArrayRef| numbers.as_primitive::<Int64Type>().value(row);
        Ok(match (self.conversion.to_ascii_lowercase(), &value.number) {
            ('b', _) if is_null || *value.data_type != DataType::Boolean => cut(&(!is_null).to_string()),
            _ if is_null => cut("null"),
            ('s', Number::Whole(numbers, _)) => cut(&whole(numbers).to_string()),
            ('s' | 'b', _) => cut(&value.writer.text(row)),
            ('d', Number::Whole(numbers, _)) => {
                self.signed(whole(numbers) < 0, &whole(numbers).unsigned_abs().to_string())
            }
            (radix @ ('x' | 'o'), Number::Whole(numbers, bits)) => {
                let unsigned = whole(numbers).cast_unsigned() & u64::MAX >> (64 - bits);
                let (prefix, digits) =
                    if radix == 'x' { ("0x", format!("{unsigned:x}")) } else { ("0", format!("{unsigned:o}")) };
                self.zero_padded(if self.has('#') { prefix } else { "" }, &digits, "")
            }
            ('c', Number::Whole(numbers, ..=32)) => u32::try_from(whole(numbers))
                .ok()
                .and_then(char::from_u32)
                .ok_or_else(|| invalid("%c got no code point"))?
                .into(),
            ('f' | 'e' | 'g', Number::Float(numbers)) => {
                self.float(numbers.as_primitive::<Float64Type>().value(row))?
            }
            (conversion, _) => {
                return Err(invalid(format_args!("%{conversion} cannot take a {}", value.data_type.sql())));
            }
        })
    }

    /// Java rounds the shortest decimal form, halves up.
    fn float(&self, value: f64) -> Result<String> {
        if value.is_nan() {
            return Ok("NaN".to_owned());
        }
        if value.is_infinite() {
            let (prefix, suffix) = self.sign(value < 0.0);
            return Ok([prefix, "Infinity", suffix].concat());
        }
        let exact: BigDecimal = double_text(value.abs()).parse()?;
        let precision = self.precision.unwrap_or(6) as i64;
        let fixed = |number: &BigDecimal, decimals: i64| {
            let point = if decimals == 0 && self.has('#') { "." } else { "" };
            number.with_scale_round(decimals, RoundingMode::HalfUp).to_plain_string() + point
        };
        let exponent_at = |decimals: i64| {
            let magnitude = |number: &BigDecimal| number.digits() as i64 - number.fractional_digit_count() - 1;
            let rounded = exact.with_scale_round(decimals - magnitude(&exact), RoundingMode::HalfUp);
            if exact.is_zero() { 0 } else { magnitude(&rounded) }
        };
        let scientific = |decimals: i64| {
            let exponent = exponent_at(decimals);
            format!("{}e{exponent:+03}", fixed(&(&exact * BigDecimal::new(1.into(), exponent)), decimals))
        };
        let digits = match self.conversion.to_ascii_lowercase() {
            'f' => fixed(&exact, precision),
            'e' => scientific(precision),
            _ => match (precision.max(1) - 1, exponent_at(precision.max(1) - 1)) {
                (decimals, exponent) if (-4..=decimals).contains(&exponent) => fixed(&exact, decimals - exponent),
                (decimals, _) => scientific(decimals),
            },
        };
        Ok(self.signed(value.is_sign_negative(), &digits))
    }

    fn sign(&self, negative: bool) -> (&'static str, &'static str) {
        match negative {
            true if self.has('(') => ("(", ")"),
            true => ("-", ""),
            false if self.has('+') => ("+", ""),
            false if self.has(' ') => (" ", ""),
            false => ("", ""),
        }
    }

    fn signed(&self, negative: bool, digits: &str) -> String {
        let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        let mut grouped = String::new();
        write_grouped(whole, if self.has(',') { 3 } else { 0 }, &mut grouped);
        let (prefix, suffix) = self.sign(negative);
        self.zero_padded(prefix, &(grouped + rest), suffix)
    }

    fn zero_padded(&self, prefix: &str, digits: &str, suffix: &str) -> String {
        let zeros =
            if self.has('0') { self.width.saturating_sub(prefix.len() + digits.len() + suffix.len()) } else { 0 };
        [prefix, &"0".repeat(zeros), digits, suffix].concat()
    }
}

/// An argument after the format.
struct Value<'a> {
    data_type: &'a DataType,
    nulls: Option<arrow::buffer::NullBuffer>,
    writer: ValueWriter<'a>,
    number: Number,
}

enum Number {
    /// As 64-bit integers, with the bits of their own type. To Spark's formatter, dates and times are such counts.
    Whole(ArrayRef, u32),
    Float(ArrayRef),
    Other,
}

impl<'a> Value<'a> {
    fn new(array: &'a ArrayRef, data_type: &'a DataType, inputs: &Inputs<'_>) -> Result<Self> {
        let widened = |to: DataType| arrow::compute::cast(array, &to.to_arrow());
        let number = match (data_type, array.data_type().primitive_width()) {
            (DataType::Float | DataType::Double, _) => Number::Float(widened(DataType::Double)?),
            (_, Some(bytes @ ..=8)) => Number::Whole(widened(DataType::Long)?, bytes as u32 * 8),
            _ => Number::Other,
        };
        let writer = ValueWriter::new(array, data_type, Style::Cast, inputs.options.zone)?;
        Ok(Self { data_type, nulls: array.logical_nulls(), writer, number })
    }
}

fn format_string(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let arrays = (1..inputs.count()).map(|index| inputs.array(index)).collect::<Result<Vec<_>>>()?;
    let typed = arrays.iter().zip(&inputs.options.types[1..]);
    let values = typed.map(|(array, data_type)| Value::new(array, data_type, inputs)).collect::<Result<Vec<_>>>()?;
    let (mut formats, mut rows, mut generated) = (Compiled::new(inputs, parse), 0..inputs.rows, Generated::default());
    inputs.map_text(|(format,): (Option<&str>,), out| {
        let (Some(row), Some(format)) = (rows.next(), format) else { return Ok(None) };
        let (directives, last) = formats.get(format)?;
        for directive in directives {
            generated.reserve(directive.width.max(directive.precision.unwrap_or(0)))?;
            out.push_str(&directive.before);
            directive.write(values.get(directive.argument), row, out)?;
        }
        out.push_str(last);
        Ok(Some(()))
    })
}
