//! A pattern that is one class of characters, perhaps with a `+`, as `\s+` and `[^0-9]` are. A table finds its matches.

use std::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind, Repetition};

pub(super) struct ByteClass {
    members: [bool; 256],
    repeats: bool,
}

impl ByteClass {
    /// `None` for another kind of pattern, or if the class holds some characters beyond ASCII but not all.
    pub fn of(pattern: &Hir) -> Option<Self> {
        let (class, repeats) = match pattern.kind() {
            HirKind::Repetition(Repetition { min: 1, max: None, greedy: true, sub }) => (sub.kind(), true),
            other => (other, false),
        };
        let mut members = [false; 256];
        match class {
            HirKind::Literal(literal) if literal.0.len() == 1 => members[usize::from(literal.0[0])] = true,
            HirKind::Class(Class::Unicode(class)) => {
                for range in class.ranges() {
                    match (range.start(), range.end()) {
                        (start, end) if end.is_ascii() => members[start as usize..=end as usize].fill(true),
                        (start @ ..='\u{80}', char::MAX) => members[start as usize..].fill(true),
                        _ => return None,
                    }
                }
            }
            _ => return None,
        }
        Some(Self { members, repeats })
    }

    #[inline]
    pub fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let (bytes, is_member) = (text.as_bytes(), |byte: &u8| self.members[usize::from(*byte)]);
        let start = from + bytes[from..].iter().position(is_member)?;
        let end = match self.repeats {
            true => start + bytes[start..].iter().take_while(|byte| is_member(byte)).count(),
            false => text.ceil_char_boundary(start + 1),
        };
        Some(start..end)
    }
}
