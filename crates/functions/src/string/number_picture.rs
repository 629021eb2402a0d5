//! `to_number` and `to_char`: reads and writes decimals by a picture such as `$9,999.00S`.

use arrow::array::ArrayRef;
use firesteel_common::DataType::{self, String as Text};
use firesteel_common::{Error, MAX_DECIMAL_PRECISION, Result, bail};

use crate::cast::text::write_decimal;
use crate::kernel::Compiled;
use crate::{Call, Fails, Function, Inputs, Typed, decimal};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("to_number", 2..=2, resolve_to_number)
            .kernel(|inputs| to_number(inputs, true))
            .doc("str, format", "Reads a decimal by a picture made of 0, 9, `.` or D, `,` or G, $, S, MI and PR."),
        Function::scalar("try_to_number", 2..=2, resolve_to_number)
            .kernel(|inputs| to_number(inputs, false))
            .fails(Fails::Never)
            .doc("str, format", "As `to_number`, but NULL for text that does not fit."),
        Function::scalar("to_char", 2..=2, resolve_to_char).aliases(&["to_varchar"]).kernel(to_char).fails(Fails::Never).doc(
            "expr, format",
            "Writes a number by a picture, a date or timestamp by a pattern, or a binary as 'base64', 'hex' or 'utf-8'.",
        ),
    ]
}

/// The picture in the second argument, unless it is NULL.
fn picture_of(call: &mut Call<'_>) -> Result<Option<Picture>> {
    call.expect_at(1, &Text)?;
    call.constant_at(1)?.try_as_str().flatten().map(Picture::parse).transpose()
}

fn resolve_to_number(mut call: Call<'_>) -> Result<Typed> {
    let Some(picture) = picture_of(&mut call)? else {
        return Ok(Typed::null(DataType::Decimal(10, 0))?.with_label(""));
    };
    let precision = picture.whole_digits() + picture.decimals;
    if precision > MAX_DECIMAL_PRECISION.into() {
        bail!(
            "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
            "The format has {precision} digits, and a decimal at most 38."
        );
    }
    call.expect(&[Text])?.run(DataType::Decimal(precision as u8, picture.decimals as u8))
}

fn resolve_to_char(mut call: Call<'_>) -> Result<Typed> {
    match &call.args[0].data_type {
        DataType::Date | DataType::Timestamp | DataType::TimestampNtz => {
            return call.context.call("date_format", call.args);
        }
        DataType::Binary => return binary_to_char(call),
        number => {
            let to = decimal::type_for(number)
                .map_or(decimal::DEFAULT_TYPE, |(digits, scale)| DataType::Decimal(digits, scale));
            call.expect_at(0, &to)?;
        }
    }
    picture_of(&mut call)?;
    let label = call.label_as("to_char");
    Ok(call.run(Text)?.with_label(label))
}

fn binary_to_char(mut call: Call<'_>) -> Result<Typed> {
    let Some(format) = call.args[1].constant()? else {
        bail!("NON_FOLDABLE_ARGUMENT", "The format of `{}` must be a constant.", call.name);
    };
    let (function, arguments) = match format.to_string().to_ascii_lowercase().trim() {
        "base64" => ("base64", 1),
        "hex" => ("hex", 1),
        "utf-8" => ("decode", 2),
        _ => bail!(
            "INVALID_PARAMETER_VALUE.BINARY_FORMAT",
            "A binary's format is 'base64', 'hex' or 'utf-8', not {format}."
        ),
    };
    call.args.truncate(arguments);
    let label = call.label_as(if call.name == "to_char" { function } else { call.name });
    Ok(call.context.call(function, call.args)?.with_label(label))
}

fn to_number(inputs: &Inputs<'_>, can_fail: bool) -> Result<ArrayRef> {
    let mut pictures = Compiled::new(inputs, Picture::parse);
    inputs.map(|(text, format): (&str, &str)| match pictures.get(format)?.read(text) {
        None if can_fail => bail!("INVALID_FORMAT.MISMATCH_INPUT", "'{text}' does not fit the format '{format}'."),
        number => Ok(number),
    })
}

fn to_char(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let DataType::Decimal(_, scale) = inputs.options.types[0] else {
        return Err(Error::internal("to_char got no decimal"));
    };
    let (mut pictures, mut digits) = (Compiled::new(inputs, Picture::parse), String::new());
    inputs.map_text(|(unscaled, format): (i128, &str), out| {
        digits.clear();
        write_decimal(unscaled.abs(), scale, &mut digits);
        pictures.get(format)?.write(unscaled < 0, &digits, out);
        Ok(Some(()))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    /// `S`
    Sign,
    /// `MI`
    Minus,
    /// The start and the end of `PR`.
    Open,
    Close,
    Dollar,
    Whole,
    Point,
    Decimals,
}

/// The digits before the point, up to a thousands separator.
struct Group {
    digits: usize,
    /// Whether it starts with `0`, which makes every digit required.
    zeros: bool,
}

#[derive(Default)]
struct Picture {
    tokens: Vec<Token>,
    groups: Vec<Group>,
    decimals: usize,
}

impl Picture {
    fn parse(format: &str) -> Result<Self> {
        let fail = |class, cause: &str| Err(Error::new(class, format!("The number format '{format}' {cause}.")));
        let normal =
            format.to_ascii_uppercase().replace('G', ",").replace('D', ".").replace("MI", "m").replace("PR", "p");
        let (mut picture, mut rest) = (Self::default(), normal.as_str());
        while let Some(first) = rest.chars().next() {
            let digits = rest.bytes().take_while(|byte| b"09,".contains(byte)).count();
            let (text, after) = rest.split_at(digits.max(first.len_utf8()));
            rest = after;
            picture.tokens.push(match first {
                'S' => Token::Sign,
                'm' => Token::Minus,
                'p' => Token::Close,
                '$' => Token::Dollar,
                '.' => Token::Point,
                _ if digits == 0 => return fail("INVALID_FORMAT.UNEXPECTED_TOKEN", &format!("cannot have a {first}")),
                _ if text.split(',').any(str::is_empty) => {
                    return fail("INVALID_FORMAT.CONT_THOUSANDS_SEPS", "needs digits on both sides of each separator");
                }
                _ if !picture.tokens.contains(&Token::Point) => {
                    picture.groups.extend(
                        text.split(',').map(|group| Group { digits: group.len(), zeros: group.starts_with('0') }),
                    );
                    Token::Whole
                }
                _ if text.contains(',') => {
                    return fail("INVALID_FORMAT.THOUSANDS_SEPS_MUST_BEFORE_DEC", "has a separator after the point");
                }
                _ => {
                    picture.decimals += digits;
                    Token::Decimals
                }
            });
        }
        if let Some((class, cause)) = picture.flaw() {
            return fail(class, cause);
        }
        if picture.tokens.contains(&Token::Close) {
            picture.tokens.insert(0, Token::Open);
        }
        Ok(picture)
    }

    fn flaw(&self) -> Option<(&'static str, &'static str)> {
        use Token::{Close, Decimals, Dollar, Minus, Point, Sign, Whole};
        let order: [&[Token]; 6] = [&[Sign, Minus], &[Dollar], &[Whole], &[Point], &[Decimals], &[Sign, Minus, Close]];
        let mut tokens = self.tokens.iter().peekable();
        for allowed in order {
            tokens.next_if(|token| allowed.contains(token));
        }
        let repeated = |token| self.tokens.iter().filter(|other| **other == token).count() > 1;
        Some(match tokens.next() {
            _ if self.tokens.is_empty() => ("INVALID_FORMAT.EMPTY", "is empty"),
            _ if self.whole_digits() + self.decimals == 0 => ("INVALID_FORMAT.WRONG_NUM_DIGIT", "needs a 0 or a 9"),
            _ if [Sign, Minus, Dollar, Point, Close].into_iter().any(repeated) => {
                ("INVALID_FORMAT.WRONG_NUM_TOKEN", "can have only one each of S, MI, PR, $ and the point")
            }
            Some(Dollar) => ("INVALID_FORMAT.CUR_MUST_BEFORE_DIGIT", "must have its $ before the digits"),
            Some(_) => {
                ("INVALID_FORMAT.UNEXPECTED_TOKEN", "must be in the order [MI|S] [$] digits [.] digits [PR|MI|S]")
            }
            None => return None,
        })
    }

    fn whole_digits(&self) -> usize {
        self.groups.iter().map(|group| group.digits).sum()
    }

    /// The unscaled value.
    fn read(&self, mut text: &str) -> Option<i128> {
        text.contains(|c: char| c.is_ascii_digit()).then_some(())?;
        let (mut value, mut decimals, mut has_point) = (0_i128, 0, false);
        let (mut negative, mut open, mut closed) = (false, false, false);
        for token in &self.tokens {
            let mut eat = |symbol: char| text.strip_prefix(symbol).map(|rest| text = rest).is_some();
            match token {
                Token::Sign if eat('+') => {}
                Token::Sign | Token::Minus => negative ^= eat('-'),
                Token::Open => open = eat('<'),
                Token::Close => closed = eat('>'),
                Token::Dollar => eat('$').then_some(())?,
                Token::Point => has_point = eat('.'),
                Token::Whole | Token::Decimals => {
                    let run;
                    (run, text) = text.split_at(
                        text.find(|c: char| !(c.is_ascii_digit() || c == ',' || c.is_whitespace()))
                            .unwrap_or(text.len()),
                    );
                    let sizes: Vec<_> =
                        run.split(',').map(|group| group.bytes().filter(u8::is_ascii_digit).count()).collect();
                    match (token, sizes.as_slice()) {
                        (Token::Whole, _) => self.fits_groups(&sizes).then_some(())?,
                        (_, [size]) if *size <= self.decimals && (has_point || *size == 0) => decimals = *size,
                        _ => return None,
                    }
                    value = run
                        .chars()
                        .filter_map(|c| c.to_digit(10))
                        .fold(value, |value, digit| value * 10 + i128::from(digit));
                }
            }
        }
        let unscaled = value * decimal::pow10((self.decimals - decimals) as u8);
        (text.is_empty() && open == closed).then_some(if negative ^ closed { -unscaled } else { unscaled })
    }

    fn fits_groups(&self, sizes: &[usize]) -> bool {
        let mut pairs = self.groups.iter().rev().zip(sizes.iter().rev().chain(std::iter::repeat(&0)));
        sizes.len() <= self.groups.len()
            && pairs.all(|(group, size)| *size == group.digits || !group.zeros && *size < group.digits)
    }

    /// A number with more digits than the picture, on either side of the point, is written as `#`s.
    fn write(&self, negative: bool, digits: &str, out: &mut String) {
        let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
        let (whole, decimals) = (whole.trim_start_matches('0'), decimals.trim_end_matches('0'));
        let (width, scale) = (self.whole_digits(), self.decimals);
        let (whole, decimals) = match whole.len() > width || decimals.len() > scale {
            true => ("#".repeat(width), "#".repeat(scale)),
            false => {
                (" ".repeat(width - whole.len()) + whole, decimals.to_owned() + &"0".repeat(scale - decimals.len()))
            }
        };
        for token in &self.tokens {
            match (token, negative) {
                (Token::Whole, _) => self.write_whole(&whole, out),
                (Token::Decimals, _) => out.push_str(&decimals),
                (Token::Point, _) => {
                    if out.ends_with(' ') {
                        out.replace_range(out.len() - 1.., "0");
                    }
                    out.push(if scale == 0 { ' ' } else { '.' });
                }
                (Token::Dollar, _) => out.push('$'),
                (Token::Sign | Token::Minus, true) => out.insert(out.trim_end().len(), '-'),
                (Token::Sign, false) => out.insert(out.trim_end().len(), '+'),
                (Token::Minus, false) => out.push(' '),
                (Token::Open, true) => out.push('<'),
                (Token::Open, false) => {}
                (Token::Close, true) => out.insert(out.trim_end().len(), '>'),
                (Token::Close, false) => out.push_str("  "),
            }
        }
    }

    /// Blanks go before a leading sign, which so stays next to the digits.
    fn write_whole(&self, padded: &str, out: &mut String) {
        let blank = |out: &mut String| out.insert(out.trim_end_matches(['+', '-', '<']).len(), ' ');
        let mut digits = padded.chars();
        for (index, group) in self.groups.iter().enumerate() {
            match index {
                0 => {}
                _ if out.ends_with(|last: char| last.is_ascii_digit()) => out.push(','),
                _ => blank(out),
            }
            for digit in digits.by_ref().take(group.digits) {
                match digit {
                    ' ' if group.zeros => out.push('0'),
                    ' ' => blank(out),
                    _ => out.push(digit),
                }
            }
        }
    }
}
