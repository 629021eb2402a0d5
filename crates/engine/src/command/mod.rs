//! Runs the statements that are neither queries nor writes.

use firesteel_common::{Error, Result};
use firesteel_plan::command::Command;

use crate::execution::Execution;
use crate::result::Output;

pub(crate) async fn run(_command: Command, _execution: &Execution) -> Result<Output> {
    Err(Error::unsupported("this command"))
}
