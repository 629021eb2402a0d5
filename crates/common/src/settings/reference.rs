//! Keeps the tables in docs/settings.md equal to the rows. `UPDATE_DOCS=1` rewrites them.

use std::fmt::Write;

use super::{FIXED, Scope, rows};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
const MARKER: &str = "<!-- The rest of this page is generated from crates/common/src/settings. -->\n";

fn tables() -> Result<String, std::fmt::Error> {
    let mut page = String::new();
    for (scope, title) in [(Scope::Server, "Set at the start"), (Scope::Session, "Set at the start, or by a session")] {
        writeln!(page, "\n## {title}\n\n| key | default | meaning |\n| --- | --- | --- |")?;
        for row in rows().filter(|row| row.scope == scope) {
            let default = if row.default.is_empty() { String::new() } else { format!("`{}`", row.default) };
            writeln!(page, "| `{}` | {default} | {} |", row.key, row.help.replace('|', "\\|"))?;
        }
    }
    writeln!(page, "\n## Keys that take one value\n\n| key | value |\n| --- | --- |")?;
    FIXED.iter().try_for_each(|(key, value)| writeln!(page, "| `{key}` | `{value}` |"))?;
    Ok(page)
}

#[test]
fn the_page_is_up_to_date() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(MARKER).unwrap();
    let expected = [introduction, MARKER, &tables().unwrap()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "docs/settings.md is stale: run the tests with UPDATE_DOCS=1");
    }
}
