//! Parses JSON onto a flat tape, with the extensions that Spark's options turn on, which no JSON crate has.

use std::fmt;

use firesteel_common::Result;

use super::{Kind, Value};
use crate::document::Options;

/// As in Spark.
const MAX_DEPTH: usize = 1000;

/// What is allowed beyond standard JSON.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    comments: bool,
    bare_names: bool,
    single_quotes: bool,
    leading_zeros: bool,
    /// NaN and Infinity.
    pub(super) special_numbers: bool,
    any_escape: bool,
    control_characters: bool,
}

impl Dialect {
    pub const STANDARD: Self = Self {
        comments: false,
        bare_names: false,
        single_quotes: false,
        leading_zeros: false,
        special_numbers: false,
        any_escape: false,
        control_characters: false,
    };

    /// That of the functions without options.
    pub const LENIENT: Self = Self { single_quotes: true, control_characters: true, ..Self::STANDARD };

    pub fn new(options: Options<'_>) -> Result<Self> {
        Ok(Self {
            comments: options.flag("allowComments")?,
            bare_names: options.flag("allowUnquotedFieldNames")?,
            single_quotes: options.get("allowSingleQuotes")?.unwrap_or(true),
            leading_zeros: options.flag("allowNumericLeadingZeros")?,
            special_numbers: options.get("allowNonNumericNumbers")?.unwrap_or(true),
            any_escape: options.flag("allowBackslashEscapingAnyCharacter")?,
            control_characters: options.flag("allowUnquotedControlChars")?,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Malformed {
    pub offset: usize,
    /// Whether the text was good as far as it went.
    pub incomplete: bool,
    expected: &'static str,
}

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the JSON {} where it needs {}", if self.incomplete { "ends" } else { "breaks off" }, self.expected)
    }
}

/// A value, followed on the tape by the values in it. An object's members are a name and then a value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub kind: Kind,
    /// Whether a string has a backslash.
    pub escaped: bool,
    pub start: u32,
    pub end: u32,
    /// How many nodes it takes, with those inside it.
    pub length: u32,
}

/// Room for parsed documents, which is used again by each parse.
#[derive(Default)]
pub struct Tape(Vec<Node>);

impl Tape {
    /// The first value in `text`. As in Spark, what follows it is not looked at.
    pub fn parse_one<'a>(&'a mut self, text: &'a str, dialect: Dialect) -> Result<Value<'a>, Malformed> {
        self.0.clear();
        self.append(text, dialect)?;
        Ok(Value { text, nodes: &self.0 })
    }

    /// The first value in each of `texts`.
    pub fn parse_all<'a>(
        &'a mut self,
        texts: impl Iterator<Item = Option<&'a str>>,
        dialect: Dialect,
    ) -> Vec<Option<Result<Value<'a>, Malformed>>> {
        self.0.clear();
        let starts: Vec<_> = texts.map(|text| Some((text?, self.append(text?, dialect)))).collect();
        let nodes = &self.0;
        starts
            .into_iter()
            .map(|parsed| parsed.map(|(text, start)| Ok(Value { text, nodes: &nodes[start?..] })))
            .collect()
    }

    fn append(&mut self, text: &str, dialect: Dialect) -> Result<usize, Malformed> {
        let start = self.0.len();
        let mut parser = Parser { bytes: text.as_bytes(), at: 0, dialect, nodes: &mut self.0 };
        match u32::try_from(text.len()) {
            Ok(_) => parser.value(0).map(|()| start),
            Err(_) => Err(parser.expected("to be under 4 GB")),
        }
    }
}

impl Dialect {
    /// `text` from its first character that is neither space nor in a comment.
    pub fn skip_space(self, text: &str) -> &str {
        let mut parser = Parser { bytes: text.as_bytes(), at: 0, dialect: self, nodes: &mut Vec::new() };
        parser.next_token();
        &text[parser.at..]
    }
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    dialect: Dialect,
    nodes: &'a mut Vec<Node>,
}

impl Parser<'_> {
    fn expected(&self, expected: &'static str) -> Malformed {
        Malformed { offset: self.at.min(self.bytes.len()), incomplete: self.at >= self.bytes.len(), expected }
    }

    #[inline]
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Says how many bytes it passed.
    #[inline]
    fn skip_while(&mut self, test: impl Fn(u8) -> bool) -> usize {
        let count = self.bytes[self.at..].iter().take_while(|byte| test(**byte)).count();
        self.at += count;
        count
    }

    #[inline(always)]
    fn next_token(&mut self) -> Option<u8> {
        match self.peek()? {
            ..=b' ' | b'/' => self.token_after_space(),
            byte => Some(byte),
        }
    }

    fn token_after_space(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b'/' if self.dialect.comments && self.skip_comment() => {}
                byte => return Some(byte),
            }
        }
    }

    fn skip_comment(&mut self) -> bool {
        let length = match &self.bytes[self.at + 1..] {
            [b'/', rest @ ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
            [b'*', rest @ ..] => memchr::memmem::find(rest, b"*/").map_or(rest.len(), |end| end + 2),
            _ => return false,
        };
        self.at += 2 + length;
        true
    }

    #[inline]
    fn push(&mut self, kind: Kind, start: usize, escaped: bool) {
        self.nodes.push(Node { kind, escaped, start: start as u32, end: self.at as u32, length: 1 });
    }

    fn value(&mut self, depth: usize) -> Result<(), Malformed> {
        match self.next_token() {
            Some(b'"') => self.string(b'"'),
            Some(b'\'') if self.dialect.single_quotes => self.string(b'\''),
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(self.expected("to be at most 1000 levels deep")),
            Some(b'{') => self.container(Kind::Object, b'}', depth),
            Some(b'[') => self.container(Kind::Array, b']', depth),
            Some(b'-' | b'0'..=b'9') if self.bytes.get(self.at + 1) != Some(&b'I') => self.number(depth),
            _ => self.word(),
        }
    }

    fn container(&mut self, kind: Kind, close: u8, depth: usize) -> Result<(), Malformed> {
        let index = self.nodes.len();
        self.push(kind, self.at, false);
        self.at += 1;
        let mut more = self.next_token() != Some(close);
        while more {
            if kind == Kind::Object {
                self.name()?;
            }
            self.value(depth + 1)?;
            self.next_token();
            more = self.eat(b',');
        }
        if !self.eat(close) {
            return Err(self.expected("a comma or a closing bracket"));
        }
        let length = (self.nodes.len() - index) as u32;
        self.nodes[index] = Node { end: self.at as u32, length, ..self.nodes[index] };
        Ok(())
    }

    #[inline]
    fn name(&mut self) -> Result<(), Malformed> {
        match self.next_token() {
            Some(b'"') => self.string(b'"')?,
            Some(b'\'') if self.dialect.single_quotes => self.string(b'\'')?,
            _ => {
                let start = self.at;
                let in_name = |byte: u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_$@#*+-".contains(&byte);
                if !self.dialect.bare_names || self.skip_while(in_name) == 0 {
                    return Err(self.expected("a name in quotes"));
                }
                self.push(Kind::Word, start, false);
            }
        }
        self.next_token();
        if self.eat(b':') { Ok(()) } else { Err(self.expected("a colon")) }
    }

    /// Passes what a string can hold as it is, eight bytes at a time.
    #[inline(always)]
    fn skip_plain(&mut self, quote: u8) {
        const EACH: u64 = u64::MAX / 255;
        // The first byte under `bound` is the first to have its top bit set.
        let under = |word: u64, bound: u8| word.wrapping_sub(EACH * u64::from(bound)) & !word;
        while let Some(word) = self.bytes[self.at..].first_chunk::<8>().map(|word| u64::from_le_bytes(*word)) {
            let equal = |byte: u8| under(word ^ (EACH * u64::from(byte)), 1);
            let stops = (equal(quote) | equal(b'\\') | under(word, b' ')) & (EACH << 7);
            self.at += stops.trailing_zeros() as usize / 8;
            if stops != 0 {
                return;
            }
        }
        self.skip_while(|byte| byte != quote && byte != b'\\' && byte >= b' ');
    }

    #[inline(always)]
    fn string(&mut self, quote: u8) -> Result<(), Malformed> {
        let (start, mut escaped) = (self.at, false);
        self.at += 1;
        loop {
            self.skip_plain(quote);
            match self.peek() {
                Some(b'\\') => {
                    escaped = true;
                    self.escape()?;
                }
                Some(byte) if byte == quote => break,
                Some(_) if self.dialect.control_characters => self.at += 1,
                _ => return Err(self.expected("a closing quote")),
            }
        }
        self.at += 1;
        self.push(Kind::String, start, escaped);
        Ok(())
    }

    fn escape(&mut self) -> Result<(), Malformed> {
        self.at += match &self.bytes[self.at + 1..] {
            [b'u', digits @ ..] if digits.get(..4).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) => 6,
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\'', ..] if self.dialect.single_quotes => 2,
            [other, ..] if self.dialect.any_escape && *other != b'u' => 2,
            _ => return Err(self.expected("a valid escape")),
        };
        Ok(())
    }

    fn digits(&mut self) -> Result<usize, Malformed> {
        Some(self.skip_while(|byte| byte.is_ascii_digit()))
            .filter(|count| *count > 0)
            .ok_or_else(|| self.expected("a digit"))
    }

    fn number(&mut self, depth: usize) -> Result<(), Malformed> {
        let start = self.at;
        self.eat(b'-');
        let leading_zero = self.peek() == Some(b'0');
        if self.digits()? > 1 && leading_zero && !self.dialect.leading_zeros {
            self.at = start;
            return Err(self.expected("a number without leading zeros"));
        }
        let whole = self.at;
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            let _ = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        if depth == 0 && self.peek().is_some_and(|byte| !byte.is_ascii_whitespace()) {
            return Err(self.expected("a space after the number"));
        }
        self.push(if self.at == whole { Kind::Integer } else { Kind::Fraction }, start, false);
        Ok(())
    }

    fn word(&mut self) -> Result<(), Malformed> {
        let start = self.at;
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'-');
        let kind = match &self.bytes[start..self.at] {
            b"null" => Kind::Null,
            b"true" | b"false" => Kind::Boolean,
            b"NaN" | b"Infinity" | b"+Infinity" | b"-Infinity" | b"+INF" | b"-INF" if self.dialect.special_numbers => {
                Kind::Fraction
            }
            _ => {
                self.at = start;
                return Err(self.expected("a value"));
            }
        };
        self.push(kind, start, false);
        Ok(())
    }
}
