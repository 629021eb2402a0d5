//! Runs a Java regular expression: in linear time where it can, and otherwise with a bound on backtracking.

use std::ops::Range;
use std::sync::OnceLock;

use fancy_regex::RegexInput;
use firesteel_common::{Error, Result, error};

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
    /// A pattern that is one plain character, as most that `split` gets are.
    Character(char),
    Linear(regex::Regex),
    Backtracking(fancy_regex::Regex),
}

pub struct Match<'t> {
    text: &'t str,
    pub range: Range<usize>,
    groups: Groups<'t>,
}

enum Groups<'t> {
    NotAskedFor,
    Linear(regex::Captures<'t>),
    Backtracking(fancy_regex::Captures<'t, str>),
}

impl<'t> Match<'t> {
    pub fn group(&self, index: usize) -> Option<&'t str> {
        match &self.groups {
            Groups::NotAskedFor => (index == 0).then(|| &self.text[self.range.clone()]),
            Groups::Linear(groups) => groups.get(index).map(|group| group.as_str()),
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
            let found = engine.clone().and_then(|engine| engine.find(text, from, highest_group > 0)).transpose()?;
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
            Some(engine) if text.is_empty() || text.contains(LINE_ENDS) => {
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
        if let Some(only) = translation.only_character {
            return Ok(Self::Character(only));
        }
        if !translation.backtracks {
            return regex::Regex::new(&translation.text).map(Self::Linear).map_err(|cause| refuse(&cause));
        }
        let regex = fancy_regex::RegexBuilder::new(&translation.text).backtrack_limit(MAX_BACKTRACKS).build();
        regex.map(Self::Backtracking).map_err(|cause| refuse(&cause))
    }

    fn find<'t>(&self, text: &'t str, from: usize, with_groups: bool) -> Result<Option<Match<'t>>> {
        let plain = |range| (range, Groups::NotAskedFor);
        let found = match self {
            Self::Character(only) => text[from..].find(*only).map(|at| plain(from + at..from + at + only.len_utf8())),
            Self::Linear(regex) if !with_groups => regex.find_at(text, from).map(|found| plain(found.range())),
            Self::Linear(regex) => {
                regex.captures_at(text, from).map(|groups| (groups.get_match().range(), Groups::Linear(groups)))
            }
            Self::Backtracking(regex) => backtrack(regex, text, from)?
                .and_then(|groups| Some((groups.get(0)?.range(), Groups::Backtracking(groups)))),
        };
        Ok(found.map(|(range, groups)| Match { text, range, groups }))
    }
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
