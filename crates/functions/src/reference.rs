//! Keeps docs/functions.md equal to the registry. With `UPDATE_DOCS` set, the test rewrites the page.

use itertools::Itertools;

use crate::unbuilt::UNBUILT;
use crate::{FAMILIES, Function, Kind};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

const INTRODUCTION: &str = "# Functions

Every built-in function and operator. `DESCRIBE FUNCTION name` gives the same line. This page is generated from the
registry by `UPDATE_DOCS=1 cargo test --workspace --lib reference`.
";

fn code(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).join(", ")
}

fn line(function: &Function) -> String {
    let call = format!("`{}({})`", function.name, function.usage);
    let aliases =
        if function.aliases.is_empty() { String::new() } else { format!(" Also {}.", code(function.aliases)) };
    format!("| {} | {} |\n", call.replace('|', "\\|"), (function.help.to_owned() + &aliases).replace('|', "\\|"))
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (title, rows) in FAMILIES {
        let listed = rows().into_iter().filter(|row| row.kind != Kind::Internal).sorted_by_key(|row| row.name);
        let lines: String = listed.map(|row| line(&row)).collect();
        if !lines.is_empty() {
            page += &format!("\n## {title}\n\n| call | result |\n| --- | --- |\n{lines}");
        }
    }
    page += "\n## Not supported\n\n| functions | instead |\n| --- | --- |\n";
    page.extend(UNBUILT.iter().map(|(names, cure)| format!("| {} | {cure} |\n", code(*names))));
    page
}

#[test]
fn the_reference_page_is_current() {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(PAGE).unwrap() == page(),
        "docs/functions.md is stale: run this with UPDATE_DOCS=1"
    );
}
