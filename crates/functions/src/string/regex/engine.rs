//! Runs a Java regular expression: in linear time where it can, and otherwise with a bound on backtracking.

use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::RegexInput;
use firesteel_common::{Error, Result, error};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};

use super::class::ByteClass;
use super::translate::{Anchors, LINE_ENDS, Translation, translate};
use crate::kernel::check_cancelled;

const MAX_BACKTRACKS: usize = 1_000_000;

/// In a longer text, each start is a search of its own, with its own bound, and a cancellation is seen between them.
const SHORT_TEXT_BYTES: usize = 1024;

pub struct JavaRegex {
    pattern: String,
    /// Java's `$` also matches before a last line end, which takes a look ahead. This one serves text with no line end.
    single_line: Engine,
    /// Serves other text, if the pattern has such anchors.
    multi_line: Option<OnceLock<Result<Engine>>>,
    /// The name of each group from 1, if it has one.
    groups: Vec<Option<String>>,
}

enum Engine {
    Class(Box<ByteClass>),
    Linear(meta::Regex),
    Backtracking(fancy_regex::Regex),
}

pub struct Match<'t> {
    text: &'t str,
    pub range: Range<usize>,
    groups: Groups<'t>,
}

enum Groups<'t> {
    NotAskedFor,
    /// The start and the end of each group.
    Linear(Vec<Option<NonMaxUsize>>),
    Backtracking(fancy_regex::Captures<'t, str>),
}

impl<'t> Match<'t> {
    pub fn group(&self, index: usize) -> Option<&'t str> {
        match &self.groups {
            Groups::NotAskedFor => (index == 0).then(|| &self.text[self.range.clone()]),
            Groups::Linear(ends) => Some(&self.text[(*ends.get(2 * index)?)?.get()..ends[2 * index + 1]?.get()]),
            Groups::Backtracking(groups) => groups.get(index).map(|group| group.as_str()),
        }
    }
}

impl JavaRegex {
    pub fn new(pattern: &str) -> Result<Self> {
        let translation = translate(pattern, Anchors::SingleLine)?;
        Ok(Self {
            pattern: pattern.to_owned(),
            single_line: Engine::new(pattern, &translation)?,
            multi_line: translation.has_line_anchors.then(OnceLock::new),
            groups: translation.groups,
        })
    }

    /// The number of the last group.
    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.groups.iter().position(|group| group.as_deref() == Some(name)).map(|index| index + 1)
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.engine(text)? {
            Engine::Linear(regex) => Ok(regex.is_match(text)),
            other => Ok(other.find(text, 0, false)?.is_some()),
        }
    }

    /// Each match in turn, as Java finds them: an empty one may follow another directly. It is faster if the
    /// `highest_group` that will be read is 0.
    pub fn matches<'t>(&self, text: &'t str, highest_group: usize) -> impl Iterator<Item = Result<Match<'t>>> {
        let (engine, mut next) = (self.engine(text), Some(0));
        std::iter::from_fn(move || {
            let from = next.take()?;
            let found = match &engine {
                Ok(engine) => engine.find(text, from, highest_group > 0).transpose()?,
                Err(cause) => Err(cause.clone()),
            };
            if let Ok(Match { range, .. }) = &found {
                let step =
                    if range.is_empty() { text[range.end..].chars().next().map(char::len_utf8) } else { Some(0) };
                next = step.map(|step| range.end + step);
            }
            Some(found)
        })
    }

    fn engine(&self, text: &str) -> Result<&Engine> {
        if text.len() > SHORT_TEXT_BYTES {
            check_cancelled()?;
        }
        match &self.multi_line {
            Some(engine) if text.is_empty() || has_line_end(text) => {
                let build = || Engine::new(&self.pattern, &translate(&self.pattern, Anchors::MultiLine)?);
                engine.get_or_init(build).as_ref().map_err(Clone::clone)
            }
            _ => Ok(&self.single_line),
        }
    }
}

impl Engine {
    fn new(pattern: &str, translation: &Translation) -> Result<Self> {
        let refuse =
            |cause: &dyn std::fmt::Display| Error::unsupported(format_args!("the pattern '{pattern}' ({cause})"));
        if !translation.backtracks {
            let parsed = regex_syntax::parse(&translation.text).map_err(|cause| refuse(&cause))?;
            return match ByteClass::of(&parsed) {
                Some(class) => Ok(Self::Class(Box::new(class))),
                None => meta::Builder::new().build_from_hir(&parsed).map(Self::Linear).map_err(|cause| refuse(&cause)),
            };
        }
        let regex = fancy_regex::RegexBuilder::new(&translation.text).backtrack_limit(MAX_BACKTRACKS).build();
        regex.map(Self::Backtracking).map_err(|cause| refuse(&cause))
    }

    #[inline]
    fn find<'t>(&self, text: &'t str, from: usize, with_groups: bool) -> Result<Option<Match<'t>>> {
        let plain = |range| (range, Groups::NotAskedFor);
        let rest = || Input::new(text).range(from..);
        let found = match self {
            Self::Class(class) => class.find(text, from).map(plain),
            Self::Linear(regex) if !with_groups => regex.search(&rest()).map(|found| plain(found.range())),
            Self::Linear(regex) => {
                let mut ends = vec![None; regex.group_info().slot_len()];
                let whole = regex.search_slots(&rest(), &mut ends).and_then(|_| Some(ends[0]?.get()..ends[1]?.get()));
                whole.map(|range| (range, Groups::Linear(ends)))
            }
            Self::Backtracking(regex) => backtrack(regex, text, from)?
                .and_then(|groups| Some((groups.get(0)?.range(), Groups::Backtracking(groups)))),
        };
        Ok(found.map(|(range, groups)| Match { text, range, groups }))
    }
}

fn has_line_end(text: &str) -> bool {
    let may_have = text.bytes().fold(false, |found, byte| found | matches!(byte, b'\n' | b'\r' | 0x85 | 0xa8 | 0xa9));
    may_have && text.contains(LINE_ENDS)
}

fn backtrack<'t>(
    regex: &fancy_regex::Regex,
    text: &'t str,
    from: usize,
) -> Result<Option<fancy_regex::Captures<'t, str>>> {
    let search = |start, anchored| {
        check_cancelled()?;
        regex.captures_input(RegexInput::new(text).from_pos(start).anchored(anchored)).map_err(|_| {
            error!("LIMIT_EXCEEDED", "A regular expression backtracked over {MAX_BACKTRACKS} times. Simplify it.")
        })
    };
    if text.len() <= SHORT_TEXT_BYTES {
        return search(from, false);
    }
    let mut starts = (from..=text.len()).filter(|start| text.is_char_boundary(*start));
    starts.find_map(|start| search(start, true).transpose()).transpose()
}
