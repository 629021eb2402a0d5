//! Java's datetime patterns, such as `yyyy-MM-dd HH:mm:ss`, as far as Spark allows them. Names are US English.

mod format;
mod parse;
mod zone_text;

use firesteel_common::{Error, Result, bail, error};
use zone_text::ZoneStyle;

use super::calendar::{MONTH_NAMES, WEEKDAY_NAMES};

const MAX_OPTIONAL_DEPTH: usize = 32;
/// Java reads a number of up to this many digits.
const ANY_WIDTH: usize = 19;

#[derive(Clone, Debug)]
pub struct Pattern {
    items: Vec<Item>,
}

#[derive(Clone, Debug)]
enum Item {
    Literal(String),
    Number(Number),
    /// A field by the name of each of its values, from the lowest.
    Name(Field, Vec<&'static str>),
    /// Up to this many digits of a second's fraction.
    Fraction(usize),
    Zone(ZoneStyle),
    /// A part in square brackets, which the text may lack.
    Optional(Vec<Item>),
}

#[derive(Clone, Copy, Debug)]
struct Number {
    field: Field,
    least: usize,
    most: usize,
    /// The digits to leave for the numbers of fixed width that follow with no separator, as in `yyyyMMdd`.
    reserved: usize,
}

impl Number {
    /// Whether a number with more digits than the pattern has letters takes a plus, as the year 10000 does.
    fn marks_excess(self) -> bool {
        self.least >= 4 && matches!(self.field, Field::Year | Field::YearOfEra)
    }

    fn is_two_digit_year(self) -> bool {
        self.most == 2 && matches!(self.field, Field::Year | Field::YearOfEra)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Era,
    Year,
    YearOfEra,
    Quarter,
    Month,
    DayOfYear,
    Day,
    AlignedWeekday,
    Weekday,
    ModifiedJulianDay,
    HalfOfDay,
    Hour0To23,
    Hour1To24,
    Hour0To11,
    Hour1To12,
    Minute,
    Second,
    Micros,
}

impl Field {
    /// The value that the first of its names stands for.
    fn lowest(self) -> i64 {
        matches!(self, Self::Month | Self::Quarter).into()
    }
}

impl Pattern {
    pub fn for_formatting(pattern: &str) -> Result<Self> {
        Self::compile(pattern, false)
    }

    /// Refuses the letters that can only be written, such as `E`.
    pub fn for_parsing(pattern: &str) -> Result<Self> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, parsing: bool) -> Result<Self> {
        let unquoted: String = pattern.split('\'').step_by(2).collect();
        if let Some(letter) = unquoted.chars().find(|letter| "YWwuec".contains(*letter)) {
            bail!(
                "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN",
                "The week-based letter '{letter}' in '{pattern}' is not allowed since Spark 3.0. Use extract."
            );
        }
        let mut compiler = Compiler { pattern, rest: pattern, parsing, has_era: unquoted.contains('G') };
        Ok(Self { items: compiler.items(0)? })
    }
}

struct Compiler<'a> {
    pattern: &'a str,
    rest: &'a str,
    parsing: bool,
    has_era: bool,
}

impl Compiler<'_> {
    fn items(&mut self, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while let Some(first) = self.rest.chars().next() {
            let run =
                if first.is_ascii_alphabetic() { self.rest.chars().take_while(|c| *c == first).count() } else { 1 };
            self.rest = &self.rest[run * first.len_utf8()..];
            items.push(match first {
                'a'..='z' | 'A'..='Z' => self.letters(first, run)?,
                '\'' => Item::Literal(self.quoted()?),
                '[' if depth < MAX_OPTIONAL_DEPTH => Item::Optional(self.items(depth + 1)?),
                ']' if depth > 0 => break,
                '[' | ']' | '{' | '}' | '#' => return Err(self.invalid(first, run)),
                other => Item::Literal(other.into()),
            });
        }
        reserve_digits(&mut items);
        Ok(items)
    }

    /// The text up to the closing quote. Two quotes stand for one.
    fn quoted(&mut self) -> Result<String> {
        let mut text = String::new();
        loop {
            let (part, rest) = self.rest.split_once('\'').ok_or_else(|| self.invalid('\'', 1))?;
            text.push_str(part);
            self.rest = rest;
            match rest.strip_prefix('\'') {
                Some(rest) => self.rest = rest,
                None if text.is_empty() => return Ok("'".to_owned()),
                None => return Ok(text),
            }
            text.push('\'');
        }
    }

    fn letters(&self, letter: char, count: usize) -> Result<Item> {
        let number = |field, least, most| Item::Number(Number { field, least, most, reserved: 0 });
        let plain = |field| number(field, count, if count == 1 { ANY_WIDTH } else { count });
        let names = |field, full: &[&'static str]| {
            Item::Name(field, full.iter().map(|name| if count == 4 { name } else { &name[..3] }).collect())
        };
        let year = if self.has_era { Field::YearOfEra } else { Field::Year };
        Ok(match (letter, count) {
            ('E' | 'F' | 'Q' | 'q', _) if self.parsing => return Err(self.invalid(letter, count)),
            ('G', 1..=3) => Item::Name(Field::Era, vec!["BC", "AD"]),
            ('G', 4) => Item::Name(Field::Era, vec!["Before Christ", "Anno Domini"]),
            ('y', 2) => plain(year),
            ('y', 1..=6) => number(year, count, ANY_WIDTH),
            ('Q' | 'q', 1 | 2) => plain(Field::Quarter),
            ('Q' | 'q', 3) => Item::Name(Field::Quarter, vec!["Q1", "Q2", "Q3", "Q4"]),
            ('Q' | 'q', 4) => names(Field::Quarter, &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"]),
            ('M' | 'L', 1 | 2) => plain(Field::Month),
            ('M' | 'L', 3 | 4) => names(Field::Month, &MONTH_NAMES),
            ('D', 1 | 3) => plain(Field::DayOfYear),
            ('D', 2) => number(Field::DayOfYear, 2, 3),
            ('d', 1 | 2) => plain(Field::Day),
            ('F', 1) => plain(Field::AlignedWeekday),
            ('E', 1..=4) => names(Field::Weekday, &WEEKDAY_NAMES),
            ('g', 1..=ANY_WIDTH) => number(Field::ModifiedJulianDay, count, ANY_WIDTH),
            ('a', 1) => Item::Name(Field::HalfOfDay, vec!["AM", "PM"]),
            ('H', 1 | 2) => plain(Field::Hour0To23),
            ('k', 1 | 2) => plain(Field::Hour1To24),
            ('K', 1 | 2) => plain(Field::Hour0To11),
            ('h', 1 | 2) => plain(Field::Hour1To12),
            ('m', 1 | 2) => plain(Field::Minute),
            ('s', 1 | 2) => plain(Field::Second),
            ('S', 1..=9) => Item::Fraction(count),
            ('v', 1 | 4) => return Err(Error::unsupported("the datetime pattern letter 'v': use VV")),
            _ => Item::Zone(ZoneStyle::of(letter, count).ok_or_else(|| self.invalid(letter, count))?),
        })
    }

    /// Spark's class depends on whether the formatter of Spark 2 took the pattern.
    fn invalid(&self, letter: char, count: usize) -> Error {
        let (pattern, part) = (self.pattern, letter.to_string().repeat(count));
        let old_letter = |c: char| !c.is_ascii_alphabetic() || "GyMdkHmsSEDFwWahKzZYuXL".contains(c);
        let old_part = |part: &str| part.chars().all(old_letter) && !part.contains("XXXX");
        if pattern.matches('\'').count().is_multiple_of(2) && pattern.split('\'').step_by(2).all(old_part) {
            return error!(
                "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION",
                "Since Spark 3.0, {part} is not valid where '{pattern}' is used. Change it, or quote it if it is text."
            );
        }
        error!(
            "INVALID_DATETIME_PATTERN.WITH_SUGGESTION",
            "{part} is not valid in the datetime pattern '{pattern}'. Change it, or quote it if it is text."
        )
    }
}

/// Gives each number of variable width the total width of the fixed ones after it, unless a variable one ends them.
fn reserve_digits(items: &mut [Item]) {
    let mut reserved = Some(0);
    for item in items.iter_mut().rev() {
        reserved = match item {
            Item::Number(number) if number.least == number.most => reserved.map(|digits| digits + number.most),
            Item::Number(number) => {
                number.reserved = reserved.unwrap_or(0);
                None
            }
            _ => Some(0),
        };
    }
}
