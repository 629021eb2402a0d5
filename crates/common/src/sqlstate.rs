//! The SQLSTATE of each error class.

/// One line for each class: its state, then its name.
const STATES: &str = include_str!("sqlstates.txt");

pub(crate) fn sqlstate(class: &str) -> &'static str {
    let main_class = class.split('.').next().unwrap_or(class);
    let mut states = STATES.lines().filter_map(|line| line.split_once(' '));
    states.find(|(_, name)| *name == main_class).map_or("HY000", |(state, _)| state)
}
