//! Settings: one table of keys feeds the flags, the configuration files, SET and the reference page.

mod foreign;
mod value;
mod zone;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

pub use foreign::FIXED;
pub use value::{Bytes, Choice, Millis, Seconds, Value};
pub use zone::Zone;

use crate::{Result, bail};

/// Declares typed keys, and `ROWS`, which lists them.
macro_rules! settings {
    ($($name:ident: $kind:ty = $key:literal, $default:literal, $scope:ident, $help:literal;)*) => {
        $(
            #[doc = $help]
            pub static $name: super::Key<$kind> = super::Key::new(super::Row {
                key: $key,
                default: $default,
                scope: super::Scope::$scope,
                help: $help,
                check: |text| <$kind as super::Value>::parse(text).map(drop),
            });
        )*
        pub(super) static ROWS: &[&super::Row] = &[$(&$name.row),*];
    };
}

/// Declares an enum whose variants are the words that a setting takes, in any case.
macro_rules! choice {
    ($name:ident: $($variant:ident = $word:literal),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant),+ }

        impl super::Choice for $name {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$variant)),+];
        }
    };
}

pub mod execution;
pub mod files;
pub mod server;
pub mod sql;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Set when the server starts.
    Server,
    /// Set when the server starts, or by each session.
    Session,
}

pub struct Row {
    pub key: &'static str,
    /// Empty where the key is unset by default.
    pub default: &'static str,
    pub scope: Scope,
    pub help: &'static str,
    /// On failure, says what kind of value is expected.
    check: fn(&str) -> Result<(), String>,
}

/// A row whose value has type `T`.
pub struct Key<T> {
    pub row: Row,
    kind: PhantomData<T>,
}

impl<T> Key<T> {
    const fn new(row: Row) -> Self {
        Self { row, kind: PhantomData }
    }
}

static TABLE: LazyLock<BTreeMap<&str, &Row>> = LazyLock::new(|| {
    let areas = [execution::ROWS, files::ROWS, server::ROWS, sql::ROWS];
    areas.into_iter().flatten().map(|row| (row.key, *row)).collect()
});

/// Every key that has an effect, in order.
pub fn rows() -> impl Iterator<Item = &'static Row> {
    TABLE.values().copied()
}

pub fn row(key: &str) -> Option<&'static Row> {
    TABLE.get(key).copied()
}

/// Whether the key changes what a query means, so that a view keeps the value that it was made under.
pub fn changes_meaning(key: &str) -> bool {
    sql::ROWS.iter().any(|row| row.key == key)
}

/// The values that were set. Cloning is cheap. As in Spark, a key that is not in the table is kept as plain text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings(Arc<BTreeMap<String, String>>);

impl Settings {
    /// The defaults, and over them the values that a view or a function was made under.
    pub fn of(values: &BTreeMap<String, String>) -> Result<Self> {
        let mut settings = Self::default();
        values.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        Ok(settings)
    }

    pub fn get<T: Value>(&self, key: &Key<T>) -> T {
        let text = self.0.get(key.row.key).map_or(key.row.default, String::as_str);
        T::parse(text).expect("`set` checks values, and a test checks the defaults")
    }

    pub fn is_set<T>(&self, key: &Key<T>) -> bool {
        self.0.contains_key(key.row.key)
    }

    /// The text of any key: what was set, or else its default.
    pub fn text(&self, key: &str) -> Option<&str> {
        let default = || row(key).map(|row| row.default).filter(|default| !default.is_empty());
        self.0.get(key).map(String::as_str).or_else(default).or_else(|| foreign::only_value(key))
    }

    /// The keys that were set, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Checks and sets a value while the server starts.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match row(key).map(|row| (row.check)(value)) {
            Some(Err(expected)) => bail!("INVALID_CONF_VALUE", "'{value}' is not valid for {key}: give {expected}."),
            Some(Ok(())) => {}
            None => foreign::check(key, value)?,
        }
        Arc::make_mut(&mut self.0).insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// Checks and sets a value for one session.
    pub fn set_in_session(&mut self, key: &str, value: &str) -> Result<()> {
        if self.text(key) != Some(value) {
            check_session_scope(key)?;
        }
        self.set(key, value)
    }

    /// Puts `key` back to what it is in `server`.
    pub fn reset(&mut self, key: &str, server: &Self) -> Result<()> {
        check_session_scope(key)?;
        let values = Arc::make_mut(&mut self.0);
        match server.0.get(key) {
            Some(value) => values.insert(key.to_owned(), value.clone()),
            None => values.remove(key),
        };
        Ok(())
    }
}

fn check_session_scope(key: &str) -> Result<()> {
    if row(key).is_some_and(|row| row.scope == Scope::Server) {
        bail!(
            "CANNOT_MODIFY_STATIC_CONFIG",
            "A session cannot change {key}. Start the server with --conf {key}=VALUE."
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_valid() {
        for row in rows() {
            assert_eq!((row.check)(row.default), Ok(()), "{}", row.key);
        }
    }

    #[test]
    fn a_bad_value_names_the_key_and_the_cure() {
        let error = Settings::default().set("spark.driver.memory", "8 gigs").unwrap_err();
        assert!(error.message().starts_with("'8 gigs' is not valid for spark.driver.memory: give a size"), "{error}");
    }

    #[test]
    fn a_session_cannot_widen_the_allowed_folders() {
        let error = Settings::default().set_in_session("firesteel.files.allowed", "/").unwrap_err();
        assert_eq!(error.class(), "CANNOT_MODIFY_STATIC_CONFIG");
    }
}

#[cfg(test)]
mod reference;
