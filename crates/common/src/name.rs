//! Names of tables and columns: comparing, quoting and suggesting them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The name of the one catalog.
pub const CATALOG: &str = "spark_catalog";

/// A table or view in the catalog. Both parts are lower case, as Spark stores them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: database.to_lowercase(), table: table.to_lowercase() }
    }

    /// As reports show it: `spark_catalog.db.t`, or just `t` for what is temporary, and so has no database.
    pub fn dotted(&self) -> String {
        if self.database.is_empty() {
            self.table.clone()
        } else {
            format!("{CATALOG}.{}.{}", self.database, self.table)
        }
    }
}

/// As error messages show it: `` `spark_catalog`.`db`.`t` ``.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{CATALOG}`.{}.{}", quote_identifier(&self.database), quote_identifier(&self.table))
    }
}

/// Whether two identifiers are the same without regard to case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || (!(a.is_ascii() && b.is_ascii()) && a.to_lowercase() == b.to_lowercase())
}

pub fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn quote_if_needed(name: &str) -> String {
    let plain =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { name.to_owned() } else { quote_identifier(name) }
}

/// `text` as a SQL string literal.
pub fn quote_string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// Up to `limit` of `candidates`, those spelt most like `name` first.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>, limit: usize) -> Vec<&'a str> {
    let name = name.to_lowercase();
    let mut ranked: Vec<_> = candidates.into_iter().collect();
    ranked.sort_by_cached_key(|candidate| (strsim::levenshtein(&name, &candidate.to_lowercase()), *candidate));
    ranked.dedup();
    ranked.truncate(limit);
    ranked
}
