//! SET and RESET.

use firesteel_common::{Result, Settings, settings};

use super::report::{redacted, report};
use crate::execution::Execution;
use crate::result::Output;
use crate::set_key;
use crate::substitution::without_namespace;

const COLUMNS: [&str; 2] = ["key", "value"];
const UNDEFINED: &str = "<undefined>";

pub(super) fn set(key: String, value: String, execution: &Execution) -> Result<Output> {
    let is_reducers = matches!(key.as_str(), "mapred.reduce.tasks" | "mapreduce.job.reduces");
    let key = if is_reducers { settings::execution::SHUFFLE_PARTITIONS.row.key.to_owned() } else { key };
    set_key(&mut execution.session.state.write().settings, &key, &value)?;
    report(COLUMNS, [[key, value]])
}

pub(super) fn reset(key: Option<&str>, execution: &Execution) -> Result<()> {
    let (server, settings) = (execution.session.engine.settings(), &mut execution.session.state.write().settings);
    match key {
        Some(key) => settings.reset(without_namespace(key), server)?,
        None => *settings = server.clone(),
    }
    Ok(())
}

fn shown(key: &str, settings: &Settings) -> String {
    settings.text(without_namespace(key)).map_or_else(|| UNDEFINED.to_owned(), |value| redacted(key, value))
}

pub(super) fn one(key: String, settings: &Settings) -> Result<Output> {
    let value = shown(&key, settings);
    report(COLUMNS, [[key, value]])
}

pub(super) fn those_set(settings: &Settings) -> Result<Output> {
    report(COLUMNS, settings.iter().map(|(key, value)| [key.to_owned(), redacted(key, value)]))
}

pub(super) fn all(settings: &Settings) -> Result<Output> {
    let row = |row: &settings::Row| [row.key.to_owned(), shown(row.key, settings), row.help.to_owned(), String::new()];
    report(["key", "value", "meaning", "Since version"], settings::rows().map(row))
}
