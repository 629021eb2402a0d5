//! What the reports of SHOW, DESCRIBE and SET share: rows of text, name patterns, and hiding secrets.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, StringViewArray};
use firesteel_common::{DataType, Field, Result};
use regex::{Regex, RegexBuilder};

use crate::result::Output;

/// Rows of strings, or of optional strings.
pub(super) fn report<T: Into<Option<String>>, const N: usize>(
    columns: [&str; N],
    rows: impl IntoIterator<Item = [T; N]>,
) -> Result<Output> {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(Into::into)).collect();
    let arrays = (0..N).map(|column| strings(rows.iter().map(|row| row[column].as_deref())));
    Output::rows(columns.map(|name| Field::new(name, DataType::String)).into(), arrays.collect())
}

pub(super) fn strings<T: AsRef<str>>(values: impl Iterator<Item = Option<T>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(values))
}

/// Tests names against Spark's pattern: `|` separates choices, `*` matches anything, and the rest is a regular
/// expression. As there, a choice that is not a valid one matches nothing.
pub(super) fn matcher(pattern: Option<&str>) -> impl Fn(&str) -> bool + use<> {
    let compile = |choice: &str| {
        RegexBuilder::new(&format!("^(?:{})$", choice.replace('*', ".*"))).case_insensitive(true).build().ok()
    };
    let choices: Option<Vec<_>> = pattern.map(|pattern| pattern.trim().split('|').filter_map(compile).collect());
    move |name| choices.as_ref().is_none_or(|choices| choices.iter().any(|choice| choice.is_match(name)))
}

/// `value`, unless it or its key looks like a secret.
pub(super) fn redacted(key: &str, value: &str) -> String {
    static SECRET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?i-u)secret|password|token|access[.]?key").expect("the pattern is valid"));
    if SECRET.is_match(key) || SECRET.is_match(value) { "*********(redacted)" } else { value }.to_owned()
}
