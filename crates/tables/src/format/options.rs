//! A table's OPTIONS or SERDEPROPERTIES, whose keys are matched without regard to case.

use firesteel_catalog::Properties;
use firesteel_common::settings::Value;
use firesteel_common::{Result, error};

#[derive(Clone, Copy)]
pub struct Options<'a>(&'a Properties);

impl<'a> Options<'a> {
    pub fn new(properties: &'a Properties) -> Self {
        Self(properties)
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(key)).map(|(_, value)| value.as_str())
    }

    /// The value, read as a setting of that type would be.
    pub fn get<T: Value>(self, key: &str) -> Result<Option<T>> {
        let parse = |text| {
            T::parse(text).map_err(|expected| {
                error!("INVALID_CONF_VALUE", "'{text}' is not valid for the option {key}: give {expected}.")
            })
        };
        self.text(key).map(parse).transpose()
    }
}
