//! Keeps the tables in docs/functions.md equal to the registry. `UPDATE_DOCS=1` rewrites them.

use itertools::Itertools;

use crate::unbuilt::UNBUILT;
use crate::{FAMILIES, Function, Kind};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

const MARKER: &str = "<!-- The rest of this page is generated from the registry in crates/functions. -->\n";

fn code(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).join(", ")
}

fn line(function: &Function) -> String {
    let call = format!("`{}({})`", function.name, function.usage);
    let aliases =
        if function.aliases.is_empty() { String::new() } else { format!(" Also {}.", code(function.aliases)) };
    format!("| {} | {} |\n", call.replace('|', "\\|"), (function.help.to_owned() + &aliases).replace('|', "\\|"))
}

fn tables() -> String {
    let mut page = String::new();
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
fn the_page_is_up_to_date() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let expected = [page.split_once(MARKER).unwrap().0, MARKER, &tables()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "docs/functions.md is stale: run the tests with UPDATE_DOCS=1");
    }
}
