//! A view of one value in a parsed JSON document.

use std::borrow::Cow;

use itertools::Itertools;

use super::syntax::Node;
use super::write::{write_double, write_string};
use crate::cast::parse;
use crate::cast::text::write_list;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    /// A number with a point or an exponent, NaN or an infinity.
    Fraction,
    String,
    /// A member's name without quotes.
    Word,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// The whole document.
    pub(super) text: &'a str,
    /// The tape, from this value on.
    pub(super) nodes: &'a [Node],
}

impl<'a> Value<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        self.nodes[0].kind
    }

    /// The value as it is written.
    #[inline]
    pub fn source(self) -> &'a str {
        &self.text[self.nodes[0].start as usize..self.nodes[0].end as usize]
    }

    /// What follows the value in its document.
    pub fn rest(self) -> &'a str {
        &self.text[self.nodes[0].end as usize..]
    }

    /// The characters of a string or a name.
    #[inline]
    pub fn string(self) -> Cow<'a, str> {
        let source = self.source();
        match self.nodes[0] {
            Node { kind: Kind::String, escaped: false, .. } => source[1..source.len() - 1].into(),
            Node { kind: Kind::String, .. } => unescape(&source[1..source.len() - 1]).into(),
            _ => source.into(),
        }
    }

    #[inline]
    fn children(self, kind: Kind) -> impl Iterator<Item = Self> {
        let mut nodes = if self.kind() == kind { &self.nodes[1..self.nodes[0].length as usize] } else { &[] };
        std::iter::from_fn(move || {
            let child = Self { text: self.text, nodes };
            nodes = &nodes[nodes.first()?.length as usize..];
            Some(child)
        })
    }

    /// Empty unless it is an array.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.children(Kind::Array)
    }

    /// Names and values. Empty unless it is an object.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        self.children(Kind::Object).tuples()
    }

    /// Appends it as Spark copies JSON: with no spaces, and with fractions as doubles.
    pub fn write(self, out: &mut String) {
        let source = self.source();
        match self.kind() {
            Kind::Null | Kind::Boolean => out.push_str(source),
            Kind::Integer if !source.trim_start_matches('-').starts_with('0') => out.push_str(source),
            Kind::Integer => match source.trim_start_matches(['-', '0']) {
                "" => out.push('0'),
                digits => out.extend([if source.starts_with('-') { "-" } else { "" }, digits]),
            },
            Kind::Fraction => write_double(parse::float(source).unwrap_or(f64::NAN), out),
            Kind::String | Kind::Word => write_string(&self.string(), out),
            Kind::Array => write_list(["[", ",", "]"], self.elements(), out, Self::write),
            Kind::Object => write_list(["{", ",", "}"], self.members(), out, |(name, value), out| {
                name.write(out);
                out.push(':');
                value.write(out);
            }),
        }
    }

    /// As [`Value::write`], but a string has no quotes.
    pub fn write_text(self, out: &mut String) {
        if self.kind() == Kind::String { out.push_str(&self.string()) } else { self.write(out) }
    }

    /// Appends it with each member on a line of its own, as the option `pretty` does.
    pub(super) fn write_pretty(self, indent: &str, out: &mut String) {
        match self.kind() {
            Kind::Array if self.nodes[0].length == 1 => out.push_str("[ ]"),
            Kind::Object if self.nodes[0].length == 1 => out.push_str("{ }"),
            Kind::Array => {
                write_list(["[ ", ", ", " ]"], self.elements(), out, |element, out| element.write_pretty(indent, out))
            }
            Kind::Object => {
                let inner = format!("{indent}  ");
                write_list(["{", ",", ""], self.members(), out, |(name, value), out| {
                    out.extend(["\n", &inner, name.source(), " : "]);
                    value.write_pretty(&inner, out);
                });
                out.extend(["\n", indent, "}"]);
            }
            _ => out.push_str(self.source()),
        }
    }
}

/// The parser has checked the escapes. Half of a surrogate pair becomes `?`, as it does in Java.
fn unescape(mut text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(backslash) = text.find('\\') {
        out.push_str(&text[..backslash]);
        text = &text[backslash..];
        let units = std::iter::from_fn(|| {
            let (digits, rest) = text.strip_prefix("\\u")?.split_at_checked(4)?;
            text = rest;
            u16::from_str_radix(digits, 16).ok()
        });
        out.extend(char::decode_utf16(units).map(|decoded| decoded.unwrap_or('?')));
        if let Some(escaped) = text.strip_prefix('\\') {
            let mut characters = escaped.chars();
            out.extend(characters.next().map(|character| match character {
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            }));
            text = characters.as_str();
        }
    }
    out + text
}
