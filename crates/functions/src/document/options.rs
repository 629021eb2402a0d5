//! A table's OPTIONS or SERDEPROPERTIES, or a function's map of options. Keys are matched without regard to case.

use std::collections::BTreeMap;

use firesteel_common::settings::Value;
use firesteel_common::{Error, Result, error};

#[derive(Clone, Copy)]
pub struct Options<'a>(&'a BTreeMap<String, String>);

impl<'a> Options<'a> {
    pub fn new(properties: &'a BTreeMap<String, String>) -> Self {
        Self(properties)
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    /// The value, read as a setting of that type would be.
    pub fn get<T: Value>(self, key: &str) -> Result<Option<T>> {
        self.text(key).map(|text| T::parse(text).map_err(|expected| Self::invalid(key, text, &expected))).transpose()
    }

    /// An option that is false unless it is given.
    pub fn flag(self, key: &str) -> Result<bool> {
        Ok(self.get(key)?.unwrap_or(false))
    }

    /// An option that is one ASCII character, or empty for none.
    pub fn character(self, key: &str, default: Option<u8>) -> Result<Option<u8>> {
        match self.text(key).map(str::as_bytes) {
            None => Ok(default),
            Some([] | [0]) => Ok(None),
            Some([character]) => Ok(Some(*character)),
            Some(other) => Err(Self::invalid(key, &String::from_utf8_lossy(other), "one ASCII character")),
        }
    }

    /// Refuses an option of Spark's that is not built, unless its value is one of those that change nothing.
    pub fn refuse(self, key: &str, harmless: &[&str]) -> Result<()> {
        match self.text(key) {
            Some(value) if !harmless.iter().any(|other| other.eq_ignore_ascii_case(value)) => {
                Err(Error::unsupported(format_args!("the option {key}={value:?}")))
            }
            _ => Ok(()),
        }
    }

    pub fn invalid(key: &str, text: &str, expected: &str) -> Error {
        error!("INVALID_CONF_VALUE", "'{text}' is not valid for the option {key}: give {expected}.")
    }
}
