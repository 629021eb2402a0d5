//! Statements that are neither queries nor writes.

#[derive(Clone, Debug)]
pub enum Command {}
