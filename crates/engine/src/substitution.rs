//! Replaces `${name}` in a statement's text before it is parsed.

use std::borrow::Cow;

use firesteel_common::settings::sql;
use firesteel_common::{Result, Settings, bail};

/// The longest statement, after substitution.
const MAX_STATEMENT_BYTES: usize = 64 << 20;

const NAMESPACES: [&str; 4] = ["hivevar:", "hiveconf:", "sparkconf:", "spark:"];

pub(crate) fn without_namespace(key: &str) -> &str {
    NAMESPACES.iter().find_map(|namespace| key.strip_prefix(namespace)).unwrap_or(key)
}

pub(crate) fn substitute<'a>(statement: &'a str, settings: &Settings) -> Result<Cow<'a, str>> {
    check_length(statement)?;
    if !statement.contains("${") || !settings.get(&sql::SUBSTITUTE_VARIABLES) {
        return Ok(statement.into());
    }
    let mut expansion = Expansion { settings, open: Vec::new(), references: 0, text: String::new() };
    expansion.append(statement)?;
    Ok(expansion.text.into())
}

fn check_length(statement: &str) -> Result<()> {
    if statement.len() > MAX_STATEMENT_BYTES {
        bail!("LIMIT_EXCEEDED", "The statement is longer than 64 MB. Put its data in a file, and query that.");
    }
    Ok(())
}

struct Expansion<'a> {
    settings: &'a Settings,
    /// The variables whose values are being expanded.
    open: Vec<&'a str>,
    references: usize,
    text: String,
}

impl<'a> Expansion<'a> {
    fn append(&mut self, mut rest: &'a str) -> Result<()> {
        while let Some((before, after)) = rest.split_once("${") {
            self.text.push_str(before);
            let end = after.find(|c: char| c == '}' || c.is_whitespace()).unwrap_or(after.len());
            rest = match after.split_at(end) {
                (name, tail) if !name.is_empty() && tail.starts_with('}') => {
                    self.append_variable(name)?;
                    &tail[1..]
                }
                (text, tail) => {
                    self.text.extend(["${", text]);
                    tail
                }
            };
        }
        self.text.push_str(rest);
        check_length(&self.text)
    }

    /// As in Spark, a variable that is not set is empty, and a reference to another namespace stays as it is.
    fn append_variable(&mut self, reference: &'a str) -> Result<()> {
        let name = without_namespace(reference);
        self.references += 1;
        if name.starts_with("env:") || name.starts_with("system:") {
            bail!(
                "UNSUPPORTED_FEATURE",
                "${{{name}}} would show the server's environment. Pass the value with --hivevar instead."
            );
        } else if name.contains(':') {
            self.text.extend(["${", reference, "}"]);
        } else if self.open.contains(&name) || self.open.len() == 40 || self.references > 1_000_000 {
            bail!("LIMIT_EXCEEDED", "${{{name}}} refers to itself, or to too many other variables. Set it to a value.");
        } else {
            self.open.push(name);
            self.append(self.settings.text(name).unwrap_or_default())?;
            self.open.pop();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<String> {
        let mut settings = Settings::default();
        for (key, value) in [("a", "1"), ("b", "${a}2"), ("loop", "${loop}")] {
            settings.set(key, value).unwrap();
        }
        substitute(text, &settings).map(Cow::into_owned)
    }

    #[test]
    fn expands_through_other_variables() {
        assert_eq!(expand("${hivevar:b}|${nope}|${x:a}|${a b}|${}|${a").unwrap(), "12||${x:a}|${a b}|${}|${a");
    }

    #[test]
    fn refuses_loops_and_the_environment() {
        assert_eq!(expand("${loop}").unwrap_err().class(), "LIMIT_EXCEEDED");
        assert_eq!(expand("${env:HOME}").unwrap_err().class(), "UNSUPPORTED_FEATURE");
    }
}
