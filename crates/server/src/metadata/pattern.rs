//! The name patterns of metadata calls: JDBC's `%`, `_` and `\`, and Spark's `*` and `|`. Case does not matter.

use firesteel_common::{Result, error};
use regex::{Regex, RegexBuilder};

pub struct Pattern(Option<Regex>);

impl Pattern {
    /// An absent or empty pattern matches everything.
    pub fn new(pattern: Option<&str>) -> Result<Self> {
        let Some(pattern) = pattern.map(str::trim).filter(|pattern| !matches!(*pattern, "" | "%" | "*")) else {
            return Ok(Self(None));
        };
        let literal = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
        let mut source = String::new();
        let mut chars = pattern.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '%' | '*' => source.push_str(".*"),
                // Some clients send the regular expression `.*`.
                '.' if chars.peek() == Some(&'*') => {}
                '_' => source.push('.'),
                '|' => source.push('|'),
                '\\' => source.push_str(&literal(chars.next().unwrap_or('\\'))),
                other => source.push_str(&literal(other)),
            }
        }
        let regex = RegexBuilder::new(&format!("^(?s:{source})$")).case_insensitive(true).build();
        Ok(Self(Some(regex.map_err(|_| error!("LIMIT_EXCEEDED", "The name pattern is too long. Shorten it."))?)))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|regex| regex.is_match(name))
    }
}
