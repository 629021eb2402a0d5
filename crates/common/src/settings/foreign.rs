//! Keys of Spark's that have no row: most are not needed, and some ask for what Firesteel does not do.

use crate::{Result, bail, closest};

pub(super) fn check(key: &str, _value: &str) -> Result<()> {
    if key.starts_with("firesteel.") {
        let nearest = closest(key, super::rows().map(|row| row.key), 1).concat();
        bail!("SQL_CONF_NOT_FOUND", "There is no setting {key}. Did you mean {nearest}?");
    }
    Ok(())
}
