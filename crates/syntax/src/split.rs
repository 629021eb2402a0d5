//! Finding the statements in a file, and the parameter markers in a statement.

use std::ops::Range;

use crate::lexer::{Kind, Lexer, Token};

/// The statements of `text`, without the `;` between them, and the unfinished text after the last `;`, which is empty if
/// it holds only comments. A `BEGIN ... END` script is one statement.
pub fn split_statements(text: &str) -> (Vec<&str>, &str) {
    let tokens: Vec<_> = Lexer::new(text).collect();
    let mut statements = Vec::new();
    let mut rest = tokens.as_slice();
    while let Some(length) = statement_length(text, rest) {
        if length > 0 {
            statements.push(text[rest[0].start..rest[length].start].trim_end());
        }
        rest = &rest[length + 1..];
    }
    (statements, rest.first().map_or("", |first| &text[first.start..]))
}

/// How many tokens come before the `;` that ends the first statement.
fn statement_length(text: &str, tokens: &[Token]) -> Option<usize> {
    let is = |at: usize, words: &[&str]| {
        tokens
            .get(at)
            .is_some_and(|token| words.iter().any(|word| text[token.start..token.end].eq_ignore_ascii_case(word)))
    };
    let is_script = is(0, &["BEGIN"]) && !is(1, &[";", "TRANSACTION"]);
    let mut blocks = 0_usize;
    (0..tokens.len()).find(|&at| {
        if is_script && is(at, &["BEGIN"]) {
            blocks += 1;
        }
        // The END of a block follows a `;` or its BEGIN, which that of a CASE expression never does.
        let ends_block = blocks > 0 && is(at, &["END"]) && is(at - 1, &[";", "BEGIN", "ATOMIC"]);
        if ends_block && !is(at + 1, &["IF", "CASE", "WHILE", "LOOP", "FOR", "REPEAT"]) {
            blocks -= 1;
        }
        blocks == 0 && is(at, &[";"])
    })
}

/// Where each `?` and `:name` is in `text`, with the name if it has one.
pub fn parameter_markers(text: &str) -> Vec<(Range<usize>, Option<&str>)> {
    let tokens: Vec<_> = Lexer::new(text).collect();
    let marker = |(at, token): (usize, &Token)| match &text[token.start..token.end] {
        "?" => Some((token.start..token.end, None)),
        ":" => {
            let name = tokens.get(at + 1).filter(|name| name.kind == Kind::Word && name.start == token.end)?;
            // `value:path` and `STRUCT<name:type>` have no space before the colon.
            let is_suffix = text[..token.start].ends_with(|c: char| c.is_alphanumeric() || "_`)]".contains(c));
            (!is_suffix).then(|| (token.start..name.end, Some(&text[name.start..name.end])))
        }
        _ => None,
    };
    tokens.iter().enumerate().filter_map(marker).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_only_at_semicolons_of_the_top_level() {
        let script = "BEGIN IF true THEN BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; END; END IF; END";
        let text = format!("SELECT ';' /* ; */; -- ;\n;{script};\nSELECT 'open;");
        assert_eq!(split_statements(&text), (vec!["SELECT ';' /* ; */", script], "SELECT 'open;"));
        assert_eq!(split_statements("SELECT 1; -- done"), (vec!["SELECT 1"], ""));
    }
}
