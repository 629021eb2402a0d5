//! `sentences`: splits text into sentences and words, as Java's `BreakIterator` does for alphabetic scripts.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, ListBuilder, StringViewBuilder};
use firesteel_common::DataType::{self, String as Text};
use firesteel_common::{Error, Result};
use regex::Regex;

use super::resolve;
use crate::kernel::Row;
use crate::{Function, Inputs, Typed};

struct Rules {
    /// The end of a sentence. After a full stop, the first or second group is the start of the next.
    sentence_end: Regex,
    word: Regex,
    /// Java has more rules for these characters, or a dictionary.
    unsupported: Regex,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let (space, closing) = (r"\t\r\f\n\x{2028}\p{Zs}", r#"\p{Pe}\p{Pf}"'"#);
    let opening = format!(r#"["'[^\p{{L}}\p{{Mn}}\p{{N}}!?.,{space}{closing}]]"#);
    let after_stop = format!(r"[{space}]+([\p{{L}}--\p{{Ll}}]|[{space}])|[{space}]*({opening}+\p{{L}})");
    let letters = r"(?:\p{L}\p{Mn}*)+";
    let (word, number) =
        (format!(r#"(?:{letters}(?:[\p{{Pd}}\p{{Pc}}"'.]{letters})*)"#), r#"(?:\p{N}+(?:["',.]\p{N}+)*)"#);
    let compile = |pattern: &str| Regex::new(pattern).expect("the patterns are valid");
    Rules {
        sentence_end: compile(&format!(r"\.[.{closing}]*(?:{after_stop})|[!?][!?.{closing}]*[{space}]*")),
        word: compile(&format!(r"(?:{word}|[\p{{Sc}}#.--¢])?(?:{number}{word})*(?:{number}[%&¢‰‱]?)?")),
        unsupported: compile(
            r"(?:^|[^\p{L}\p{Mn}])\p{Mn}|[\p{Mc}\p{Me}\p{Cf}\x{590}-\x{1DFF}\x{2027}\x{2029}\x{2E80}-\x{FFFF}]",
        ),
    }
});

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("sentences", 1..=3, |call| {
            let call = call.with_defaults(&[Typed::string(""), Typed::string("")]);
            resolve(call, &[Text], &DataType::array(DataType::array(Text)))
        })
        .kernel(sentences)
        .doc("str[, language[, country]]", "The words of each sentence, for Latin, Greek, Cyrillic and Armenian text."),
    ]
}

fn sentences(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut builder = ListBuilder::new(ListBuilder::new(StringViewBuilder::new()));
    <(&str,)>::each(inputs, |row| {
        let mut rest = row.map_or("", |(text,)| text);
        if let Some(found) = RULES.unsupported.find(rest) {
            return Err(Error::unsupported(format_args!("`sentences` of text with '{}'", found.as_str())));
        }
        while !rest.is_empty() {
            let end = RULES.sentence_end.captures(rest).map_or(rest.len(), |found| {
                found.get(1).or(found.get(2)).map_or(found.get_match().end(), |next| next.start())
            });
            let words = RULES.word.find_iter(&rest[..end]).map(|word| word.as_str());
            builder.values().append_value(words.filter(|word| word.starts_with(char::is_alphanumeric)).map(Some));
            rest = &rest[end..];
        }
        builder.append(row.is_some());
        Ok(())
    })?;
    Ok(Arc::new(builder.finish()))
}
