//! The paths of `get_json_object`, with Hive's rules for what a wildcard gives.

use arrow::array::ArrayRef;
use firesteel_common::Result;

use super::{Dialect, Kind, Tape, Value};
use crate::Inputs;

#[derive(Debug, PartialEq)]
enum Step {
    Member(String),
    Element(usize),
    AllElements,
}

pub(super) fn extract(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (mut tape, mut last_path, mut steps) = (Tape::default(), "", None);
    inputs.map_text(|(document, path): (&str, &str), out| {
        if path != last_path {
            (last_path, steps) = (path, parse(path));
        }
        let found = steps.as_ref().zip(tape.parse_one(document, Dialect::LENIENT).ok());
        Ok(found.is_some_and(|(steps, root)| follow(root, steps, Style::Raw, out)).then_some(()))
    })
}

/// `None` for a path that is malformed, or has a wildcard for a name, which finds nothing in Spark.
fn parse(path: &str) -> Option<Vec<Step>> {
    let mut rest = path.trim_start().strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = if let Some(after) = rest.strip_prefix('.') {
            let after = after.trim_start();
            let (name, after) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
            (Step::Member(Some(name).filter(|name| !name.is_empty() && !name.starts_with('*'))?.to_owned()), after)
        } else if let Some(after) = rest.strip_prefix("['") {
            let (name, after) = after.trim_start().split_once("']")?;
            (
                Step::Member(Some(name).filter(|name| !["", "*"].contains(name) && !name.contains('\''))?.to_owned()),
                after,
            )
        } else {
            match rest.strip_prefix('[')?.split_once(']')? {
                ("*", after) => (Step::AllElements, after),
                (index, after) => {
                    (Step::Element(index.trim_start().parse().ok().filter(|_| !index.contains('+'))?), after)
                }
            }
        };
        steps.push(step);
    }
    Some(steps)
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// No wildcard has been passed, so a string needs no quotes.
    Raw,
    Quoted,
    /// The elements of an array stand in its place.
    Flat,
}

/// Appends what `steps` lead to, and says whether that is anything.
fn follow(value: Value<'_>, steps: &[Step], style: Style, out: &mut String) -> bool {
    let each = |steps: &[Step], style: Style, out: &mut String| {
        value.elements().filter(|element| follow(*element, steps, style, out)).count()
    };
    let in_brackets = |steps: &[Step], style: Style, out: &mut String| {
        separate(out);
        out.push('[');
        let found = each(steps, style, out);
        out.push(']');
        found
    };
    match (value.kind(), steps) {
        (Kind::Array, []) if style == Style::Flat => each(steps, style, out) > 0,
        (_, []) => {
            separate(out);
            if style == Style::Raw {
                value.write_text(out)
            } else {
                value.write(out)
            }
            true
        }
        (Kind::Object, [Step::Member(wanted), rest @ ..]) => value.members().any(|(name, member)| {
            name.string() == *wanted && member.kind() != Kind::Null && follow(member, rest, style, out)
        }),
        (Kind::Array, [Step::AllElements, Step::AllElements, rest @ ..]) => in_brackets(rest, Style::Flat, out) > 0,
        (Kind::Array, [Step::AllElements, rest @ ..]) if style == Style::Quoted => in_brackets(rest, style, out) > 0,
        (Kind::Array, [Step::AllElements, rest @ ..]) => {
            let mut list = String::new();
            let found = in_brackets(rest, if style == Style::Raw { Style::Quoted } else { style }, &mut list);
            if found > 0 {
                separate(out);
                out.push_str(if found == 1 { &list[1..list.len() - 1] } else { &list });
            }
            found > 0
        }
        (Kind::Array, [Step::Element(index), rest @ ..]) => {
            let style = if rest.first() == Some(&Step::AllElements) { Style::Quoted } else { style };
            value.elements().nth(*index).is_some_and(|element| follow(element, rest, style, out))
        }
        _ => false,
    }
}

fn separate(out: &mut String) {
    if !out.is_empty() && !out.ends_with('[') {
        out.push(',');
    }
}
