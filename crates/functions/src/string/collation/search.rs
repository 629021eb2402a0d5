//! Finds one string in another, under a collation. Positions are in bytes.

use std::ops::Range;

use firesteel_common::Result;
use unicode_segmentation::GraphemeCursor;

use super::{Collation, Order, lower_case};
use crate::Inputs;
use crate::kernel::check_cancelled;

/// Under a Unicode collation, a match is looked for among texts of up to this many times the length of what is sought.
const MAX_EXPANSION: usize = 4;

const SHORT_TEXT_BYTES: usize = 256;

pub(in crate::string) struct Search(Collation);

impl Search {
    /// By the collation of a kernel's first argument.
    pub fn of(inputs: &Inputs<'_>) -> Result<Self> {
        Collation::of(&inputs.options.types[0]).map(Self)
    }

    /// Whether strings are compared byte for byte.
    pub fn is_exact(&self) -> bool {
        matches!(self.0, Collation { order: Order::Bytes, trims: false })
    }

    /// Whether words are those of Unicode's rules, and not what stands between spaces.
    pub fn has_unicode_words(&self) -> bool {
        !matches!(self.0.order, Order::Bytes)
    }

    /// The text without the spaces at its end, if the collation ignores those.
    pub fn significant<'a>(&self, text: &'a str) -> &'a str {
        self.0.significant(text)
    }

    pub fn equals(&self, left: &str, right: &str) -> bool {
        self.same(self.significant(left), self.significant(right))
    }

    fn same(&self, left: &str, right: &str) -> bool {
        match &self.0.order {
            Order::Bytes => left == right,
            Order::LowerCase => left.chars().flat_map(lower_case).eq(right.chars().flat_map(lower_case)),
            Order::Unicode(collator) => collator.compare(left, right).is_eq(),
        }
    }

    /// Where a match can start or end. A Unicode collation does not part a letter from its accents.
    fn boundaries<'a>(&self, text: &'a str, within: Range<usize>) -> impl DoubleEndedIterator<Item = usize> + 'a {
        let whole_letters = matches!(self.0.order, Order::Unicode(_));
        (within.start..=within.end.min(text.len())).filter(move |at| {
            let is_plain =
                || text.as_bytes()[at.saturating_sub(1)..].iter().take(2).all(|byte| matches!(byte, b' '..=b'~'));
            text.is_char_boundary(*at)
                && (!whole_letters
                    || is_plain()
                    || GraphemeCursor::new(*at, text.len(), true).is_boundary(text, 0) == Ok(true))
        })
    }

    /// The end of `part`, if the text starts with it.
    pub fn prefix(&self, text: &str, part: &str) -> Option<usize> {
        match self.0.order {
            Order::Bytes => text.starts_with(part).then_some(part.len()),
            Order::LowerCase => lower_case_prefix(text, part),
            Order::Unicode(_) => {
                self.boundaries(text, 0..part.len() * MAX_EXPANSION).find(|end| self.same(&text[..*end], part))
            }
        }
    }

    /// The start of `part`, if the text ends with it.
    pub fn suffix(&self, text: &str, part: &str) -> Option<usize> {
        let earliest = text.len().saturating_sub(part.len() * MAX_EXPANSION);
        self.boundaries(text, earliest..text.len()).rfind(|start| self.same(&text[*start..], part))
    }

    #[inline]
    pub fn find(&self, text: &str, part: &str, from: usize) -> Option<Range<usize>> {
        let rest = text.as_bytes().get(from..)?;
        let start = match (&self.0.order, part.as_bytes()) {
            (Order::Bytes, [byte]) => memchr::memchr(*byte, rest)?,
            // Preparing a searcher takes longer than a short text does.
            (Order::Bytes, bytes @ [first, ..]) if rest.len() <= SHORT_TEXT_BYTES => {
                memchr::memchr_iter(*first, rest).find(|at| rest[*at..].starts_with(bytes))?
            }
            (Order::Bytes, bytes) => memchr::memmem::find(rest, bytes)?,
            _ => {
                let goes_on = |_: &usize| text.len() <= SHORT_TEXT_BYTES || check_cancelled().is_ok();
                let first =
                    part.bytes().next().filter(|first| first.is_ascii() && matches!(self.0.order, Order::LowerCase));
                let may_match = |start: &usize| match (first, text.as_bytes().get(*start)) {
                    (Some(first), Some(byte)) => !byte.is_ascii() || byte.eq_ignore_ascii_case(&first),
                    _ => true,
                };
                let mut starts = self.boundaries(text, from..text.len()).filter(may_match).take_while(goes_on);
                return starts.find_map(|start| Some(start..start + self.prefix(&text[start..], part)?));
            }
        };
        Some(from + start..from + start + part.len())
    }

    /// The parts between the delimiters. An empty delimiter cuts nothing.
    pub fn split<'a>(&self, text: &'a str, delimiter: &str) -> impl Iterator<Item = &'a str> {
        let mut rest = Some(text);
        std::iter::from_fn(move || {
            let text = rest?;
            let found = self.find(text, delimiter, 0).filter(|found| !found.is_empty());
            rest = found.as_ref().map(|found| &text[found.end..]);
            Some(found.map_or(text, |found| &text[..found.start]))
        })
    }

    /// The position in `set` of a character that the text starts with, and where in the text it ends.
    pub fn leading_member(&self, text: &str, set: &str) -> Option<(usize, usize)> {
        if let Order::Bytes = self.0.order {
            let first = text.chars().next()?;
            return set.chars().position(|member| member == first).map(|index| (index, first.len_utf8()));
        }
        let matches = members(set).enumerate().filter_map(|(index, member)| Some((index, self.prefix(text, member)?)));
        matches.filter(|(_, end)| *end > 0).min_by_key(|(_, end)| std::cmp::Reverse(*end))
    }

    /// Where a character of `set` that the text ends with starts.
    pub fn trailing_member(&self, text: &str, set: &str) -> Option<usize> {
        members(set).filter_map(|member| self.suffix(text, member)).filter(|start| *start < text.len()).min()
    }
}

fn lower_case_prefix(text: &str, part: &str) -> Option<usize> {
    let mut wanted = part.chars().flat_map(lower_case).peekable();
    for (at, character) in text.char_indices() {
        if wanted.peek().is_none() {
            return Some(at);
        }
        lower_case(character).all(|lower| wanted.next() == Some(lower)).then_some(())?;
    }
    wanted.peek().is_none().then_some(text.len())
}

fn members(set: &str) -> impl Iterator<Item = &str> {
    set.matches(|_| true)
}
