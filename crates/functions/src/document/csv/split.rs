//! Splits CSV into records and cells. The `csv` crate cannot: Spark's separators may be long, and its escape character
//! is an ordinary one except before a quote or itself.

use std::borrow::Cow;
use std::ops::Range;

use firesteel_common::Result;

use crate::document::{Options, Origin};

#[derive(Clone, Debug)]
pub struct Dialect {
    pub separator: String,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    trims_start: bool,
    trims_end: bool,
    /// Whether `""` in quotes is one quote, whatever the escape character is.
    doubles_quotes: bool,
}

impl Dialect {
    pub fn new(options: Options<'_>, origin: Origin) -> Result<Self> {
        options.refuse("unescapedQuoteHandling", &["STOP_AT_DELIMITER"])?;
        let escape = options.character("escape", Some(b'\\'))?;
        options.refuse("charToEscapeQuoteEscaping", &[&String::from_iter(escape.map(char::from))])?;
        let given = options.text("sep").or(options.text("delimiter")).unwrap_or(",");
        let separator =
            given.replace("\\t", "\t").replace("\\u0001", "\x01").replace("\\u0000", "\0").replace("\\\\", "\\");
        let quote = options.character("quote", Some(b'"'))?;
        if separator.is_empty() || separator.bytes().any(|byte| Some(byte) == quote || is_line_end(byte)) {
            return Err(Options::invalid("sep", given, "one or more characters, with no quote or line end"));
        }
        Ok(Self {
            separator,
            quote,
            escape,
            comment: options.character("comment", None)?,
            trims_start: options.flag("ignoreLeadingWhiteSpace")?,
            trims_end: options.flag("ignoreTrailingWhiteSpace")?,
            doubles_quotes: origin != Origin::Function || escape == quote,
        })
    }
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A quote is never closed.
    OpenQuote,
    /// Text follows a closing quote. As in Spark, the cell is then taken as it is written.
    StrayQuote,
}

struct Record<'a> {
    text: &'a str,
    cells: Range<usize>,
    flaw: Option<Flaw>,
}

/// A cell that is empty and has no quotes is `None`.
#[derive(Default)]
pub struct Records<'a> {
    records: Vec<Record<'a>>,
    cells: Vec<Option<Cow<'a, str>>>,
}

impl<'a> Records<'a> {
    pub fn count(&self) -> usize {
        self.records.len()
    }

    #[inline]
    pub fn cells(&self, row: usize) -> &[Option<Cow<'a, str>>] {
        &self.cells[self.records[row].cells.clone()]
    }

    /// The record as it is written.
    pub fn text(&self, row: usize) -> &'a str {
        self.records[row].text
    }

    pub fn flaw(&self, row: usize) -> Option<Flaw> {
        self.records[row].flaw
    }

    /// Adds all of `text` as one record.
    pub fn push_text(&mut self, text: &'a str, dialect: &Dialect) {
        self.push(Scanner { text, at: 0, dialect, ends_at_line: false, flaw: None });
    }

    /// Adds up to `limit` records from `lines`, and gives the rest. Blank lines and comments are passed over.
    /// Unless these are the `last` lines, a record whose quote is still open at their end is left for the next call.
    pub fn push_lines(&mut self, mut lines: &'a str, limit: usize, last: bool, dialect: &Dialect) -> &'a str {
        while self.count() < limit && !lines.is_empty() {
            let bytes = lines.as_bytes();
            let blank = bytes.iter().take_while(|byte| **byte == b' ' && dialect.separator != " ").count();
            if bytes.get(blank).is_none_or(|byte| is_line_end(*byte)) || Some(bytes[0]) == dialect.comment {
                lines = memchr::memchr2(b'\n', b'\r', bytes).map_or("", |end| &lines[end + 1..]);
                continue;
            }
            let length = self.push(Scanner { text: lines, at: 0, dialect, ends_at_line: true, flaw: None });
            if !last && length == lines.len() && self.flaw(self.count() - 1) == Some(Flaw::OpenQuote) {
                self.records.pop();
                break;
            }
            lines = &lines[length..];
            lines = lines.strip_prefix("\r\n").or_else(|| lines.get(1..)).unwrap_or_default();
        }
        lines
    }

    /// Gives the length of the record.
    fn push(&mut self, mut scanner: Scanner<'a, '_>) -> usize {
        let first = self.cells.len();
        loop {
            self.cells.push(scanner.cell());
            if !scanner.at_separator() {
                break;
            }
            scanner.at += scanner.dialect.separator.len();
        }
        self.records.push(Record {
            text: &scanner.text[..scanner.at],
            cells: first..self.cells.len(),
            flaw: scanner.flaw,
        });
        scanner.at
    }
}

struct Scanner<'a, 'd> {
    text: &'a str,
    at: usize,
    dialect: &'d Dialect,
    ends_at_line: bool,
    flaw: Option<Flaw>,
}

impl<'a> Scanner<'a, '_> {
    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    fn at_separator(&self) -> bool {
        match self.dialect.separator.as_bytes() {
            [only] => self.rest().first() == Some(only),
            long => self.rest().starts_with(long),
        }
    }

    #[inline]
    fn at_cell_end(&self) -> bool {
        self.at_separator() || self.rest().first().is_none_or(|byte| self.ends_at_line && is_line_end(*byte))
    }

    fn skip_spaces(&mut self) {
        while !self.at_cell_end() && self.rest()[0] <= b' ' {
            self.at += 1;
        }
    }

    #[inline]
    fn cell(&mut self) -> Option<Cow<'a, str>> {
        if self.dialect.trims_start {
            self.skip_spaces();
        }
        let start = self.at;
        if let Some(quote) = self.dialect.quote.filter(|quote| self.rest().first() == Some(quote)) {
            let value = self.quoted(quote);
            self.skip_spaces();
            if self.at_cell_end() {
                return Some(value);
            }
            self.flaw = Some(Flaw::StrayQuote);
        }
        let lead = self.dialect.separator.as_bytes()[0];
        loop {
            self.at += self.rest().iter().take_while(|byte| **byte != lead && !is_line_end(**byte)).count();
            if self.at_cell_end() {
                break;
            }
            self.at += 1;
        }
        let text = &self.text[start..self.at];
        let text = if self.dialect.trims_end { text.trim_end_matches(|c| c <= ' ') } else { text };
        (!text.is_empty()).then_some(Cow::Borrowed(text))
    }

    /// Reads from an opening quote to just past the closing one.
    fn quoted(&mut self, quote: u8) -> Cow<'a, str> {
        let escape = self.dialect.escape.unwrap_or(quote);
        let mut value = Cow::Borrowed("");
        self.at += 1;
        let mut start = self.at;
        loop {
            self.at += memchr::memchr2(quote, escape, self.rest()).unwrap_or(self.rest().len());
            let piece = &self.text[start..self.at];
            let escapes = match *self.rest() {
                [first, second, ..] if first == quote => second == quote && self.dialect.doubles_quotes,
                [_, second, ..] => second == quote || second == escape,
                _ => false,
            };
            match self.rest().first() {
                Some(_) if escapes => {
                    value += piece;
                    start = self.at + 1;
                    self.at += 2;
                }
                Some(byte) if *byte != quote => self.at += 1,
                Some(_) => {
                    self.at += 1;
                    return value + piece;
                }
                None => {
                    self.flaw = Some(Flaw::OpenQuote);
                    return value + piece;
                }
            }
        }
    }
}
