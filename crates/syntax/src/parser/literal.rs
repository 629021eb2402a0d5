//! Numbers, strings, typed literals and intervals.

use std::str::FromStr;

use firesteel_common::{Error, IntervalUnit, MAX_DECIMAL_PRECISION, Result, bail, error};

use super::Parser;
use crate::ast::Literal;
use crate::lexer::Kind;

const UNITS: [&str; 10] =
    ["year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond", "nanosecond"];

impl Parser<'_> {
    pub(super) fn is_string(&self, ahead: usize) -> bool {
        self.kind(ahead) == Kind::String && !self.is_identifier(ahead)
    }

    /// One string literal, or several in a row, which are joined.
    pub(super) fn string(&mut self) -> Result<String> {
        let mut value = self.one_string()?;
        while self.is_string(0) {
            value += &self.one_string()?;
        }
        Ok(value)
    }

    pub(super) fn one_string(&mut self) -> Result<String> {
        if !self.is_string(0) {
            return Err(self.expected("a string in quotes"));
        }
        let text = self.advance();
        let body = &text[1..text.len() - 1];
        Ok(match char::from(text.as_bytes()[0]) {
            'r' | 'R' => body[1..].to_owned(),
            quote if self.keeps_backslashes || !body.contains(['\\', quote]) => body.to_owned(),
            quote => unescape(body, quote),
        })
    }

    pub(super) fn unsigned<T: FromStr>(&mut self) -> Result<T> {
        let value = self.peek(0).parse().ok().filter(|_| self.kind(0) == Kind::Number);
        let value = value.ok_or_else(|| self.expected("a number"))?;
        self.skip(1);
        Ok(value)
    }

    /// A number with its `-`, if it has one.
    pub(super) fn number(&mut self) -> Result<Literal> {
        let offset = self.offset();
        let sign = if self.eat("-") { "-" } else { "" };
        let token = self.peek(0);
        self.skip(1);
        let digits = token.trim_end_matches(['B', 'D', 'F', 'L', 'S', 'Y']);
        number([sign, digits].concat().as_str(), &token[digits.len()..]).map_err(|error| error.at(offset))
    }

    /// A word and a string, such as `DATE '2024-01-02'`.
    pub(super) fn typed_literal(&mut self) -> Result<Literal> {
        let (word, offset) = (self.peek(0), self.offset());
        self.skip(1);
        let text = self.string()?;
        let kinds = ["DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ", "INTERVAL"];
        let literal = match kinds.into_iter().find(|kind| *kind == word) {
            Some(kind) => Ok(Literal::Typed { kind, text }),
            None if word == "X" => {
                let padding = if text.len() % 2 == 1 { "0" } else { "" };
                let bytes = hex::decode([padding, &text].concat());
                bytes.map(Literal::Binary).map_err(|_| error!("INVALID_TYPED_LITERAL", "X'{text}' is not hexadecimal."))
            }
            None => Err(error!(
                "UNSUPPORTED_TYPED_LITERAL",
                "{word} is not a kind of literal. Use X, {}.",
                kinds.join(", ")
            )),
        };
        literal.map_err(|error| error.at(offset))
    }

    fn unit_at(&self, ahead: usize) -> Option<&'static str> {
        let word = self.peek(ahead);
        UNITS.into_iter().find(|unit| unit.eq_ignore_ascii_case(word.strip_suffix('S').unwrap_or(word)))
    }

    /// Whether an amount and its unit come at `ahead`.
    pub(super) fn is_interval_amount(&self, ahead: usize) -> bool {
        let amount = ahead + usize::from(matches!(self.peek(ahead), "+" | "-"));
        (self.kind(amount) == Kind::Number || self.is_string(amount)) && self.unit_at(amount + 1).is_some()
    }

    pub(super) fn interval(&mut self) -> Result<Literal> {
        self.expect("INTERVAL")?;
        let mut amounts = Vec::new();
        while self.is_interval_amount(0) {
            let negative = self.choose(&[("-", true), ("+", false)]) == Some(true);
            let quoted = self.is_string(0);
            let mut text = if quoted { self.string()? } else { self.advance().to_owned() };
            if negative {
                text = text.strip_prefix('-').map_or_else(|| format!("-{text}"), str::to_owned);
            }
            if self.peek(1) == "TO" {
                if !quoted || !amounts.is_empty() {
                    bail!(
                        "INVALID_SQL_SYNTAX",
                        "An interval with TO takes one string, as in INTERVAL '1-2' YEAR TO MONTH."
                    );
                }
                let (from, to) = self.interval_units()?.ok_or_else(|| self.expected("YEAR, DAY, HOUR or MINUTE"))?;
                if self.is_interval_amount(0) {
                    bail!("INVALID_SQL_SYNTAX", "Nothing can follow the TO part of an interval. Add two intervals.");
                }
                return Ok(Literal::IntervalRange { text, from, to });
            }
            amounts.extend(self.unit_at(0).map(|unit| (text, unit)));
            self.skip(1);
        }
        Ok(Literal::IntervalUnits(amounts))
    }

    /// `DAY` or `DAY TO SECOND`: the first unit and the last.
    pub(super) fn interval_units(&mut self) -> Result<Option<(IntervalUnit, IntervalUnit)>> {
        use IntervalUnit::{Day, Hour, Minute, Month, Second, Year};
        let units =
            [("YEAR", Year), ("MONTH", Month), ("DAY", Day), ("HOUR", Hour), ("MINUTE", Minute), ("SECOND", Second)];
        let Some(from) = self.choose(&units) else { return Ok(None) };
        if !self.eat("TO") {
            return Ok(Some((from, from)));
        }
        let to = self.choose(&units).ok_or_else(|| self.expected("MONTH, HOUR, MINUTE or SECOND"))?;
        if from >= to || (from <= Month) != (to <= Month) {
            bail!(
                "INVALID_INTERVAL_FORMAT.UNSUPPORTED_FROM_TO_EXPRESSION",
                "There is no interval from {from} to {to}."
            );
        }
        Ok(Some((from, to)))
    }
}

fn number(text: &str, suffix: &str) -> Result<Literal> {
    let out_of_range = |kind: &str| -> Error {
        error!("INVALID_NUMERIC_LITERAL_RANGE", "{text} is outside the range of {kind}. Write it with a wider type.")
    };
    let double = || text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| out_of_range("DOUBLE"));
    match suffix {
        "Y" => text.parse().map(Literal::Byte).map_err(|_| out_of_range("TINYINT")),
        "S" => text.parse().map(Literal::Short).map_err(|_| out_of_range("SMALLINT")),
        "L" => text.parse().map(Literal::Long).map_err(|_| out_of_range("BIGINT")),
        "F" => {
            let value = text.parse().ok().filter(|value: &f32| value.is_finite());
            value.map(Literal::Float).ok_or_else(|| out_of_range("FLOAT"))
        }
        "D" => double().map(Literal::Double),
        "" if text.contains('E') => double().map(Literal::Double),
        "" => text.parse().map(Literal::Int).or_else(|_| text.parse().map(Literal::Long)).or_else(|_| decimal(text)),
        _ => decimal(text),
    }
}

fn decimal(text: &str) -> Result<Literal> {
    let fitted = || {
        let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = i64::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        let zeros = 10_i128.checked_pow(u32::try_from(scale.min(0).unsigned_abs()).ok()?)?;
        let unscaled = [whole, fraction].concat().parse::<i128>().ok()?.checked_mul(zeros)?;
        let digits = u8::try_from(unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1).ok()?;
        let scale = u8::try_from(scale.max(0)).ok()?;
        let precision = digits.max(scale);
        (precision <= MAX_DECIMAL_PRECISION).then_some(Literal::Decimal { unscaled, precision, scale })
    };
    fitted().ok_or_else(|| {
        error!(
            "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
            "{text} needs more than 38 digits. Add D to make it a DOUBLE."
        )
    })
}

/// Works in UTF-16, since two `\u` escapes may make one character.
fn unescape(body: &str, quote: char) -> String {
    let mut units = Vec::with_capacity(body.len());
    let mut rest = body.chars();
    while let Some(c) = rest.next() {
        let c = match c {
            '\\' => match numeric_escape(rest.as_str()) {
                Some((code, length)) => {
                    rest = rest.as_str()[length..].chars();
                    match u16::try_from(code) {
                        Ok(unit) => {
                            units.push(unit);
                            continue;
                        }
                        Err(_) => char::from_u32(code).unwrap_or('?'),
                    }
                }
                None => match rest.next().unwrap_or(c) {
                    '0' => '\0',
                    'b' => '\x08',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'Z' => '\x1a',
                    // These keep their backslash, for LIKE.
                    wildcard @ ('%' | '_') => {
                        units.push(u16::from(b'\\'));
                        wildcard
                    }
                    other => other,
                },
            },
            _ if c == quote => rest.next().unwrap_or(c),
            _ => c,
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    char::decode_utf16(units).map(|c| c.unwrap_or('?')).collect()
}

/// The code and the length of the `u0041`, `U00000041` or `101` that starts `text`.
fn numeric_escape(text: &str) -> Option<(u32, usize)> {
    let (digits, radix) = match text.as_bytes().first()? {
        b'u' => (1..5, 16),
        b'U' => (1..9, 16),
        b'0' | b'1' => (0..3, 8),
        _ => return None,
    };
    let code =
        text.get(digits.clone())?.chars().try_fold(0, |code, digit| Some(code * radix + digit.to_digit(radix)?))?;
    Some((code, digits.end))
}
