//! Runs the statements that are neither queries nor writes.

mod database;
mod describe;
mod details;
mod function;
mod maintenance;
mod optimize;
mod report;
pub(crate) mod script;
mod setting;
mod show;
mod show_create;
mod statistics;
mod table;
mod variable;

use firesteel_common::Result;
use firesteel_plan::command::Command;

use crate::execution::Execution;
use crate::result::Output;

pub(crate) async fn run(command: Command, execution: &Execution) -> Result<Output> {
    match command {
        Command::Set { key, value } => return setting::set(key, value, execution),
        Command::ResetAndShow(key) => {
            setting::reset(Some(&key), execution)?;
            return setting::one(key, &execution.settings()?);
        }
        Command::Show(show) => return execution.share().blocking(|| show::run(show, execution)),
        Command::Nothing => {}
        Command::Reset(key) => setting::reset(key.as_deref(), execution)?,
        Command::Use(name) => execution.session.state.write().database = database::find(&name, execution)?.name,
        Command::CreateDatabase { database, if_not_exists } => database::create(database, if_not_exists, execution)?,
        Command::AlterDatabase { name, change } => database::alter(&name, change, execution)?,
        Command::DropDatabase { name, if_exists, cascade } => {
            unless(if_exists, "SCHEMA_NOT_FOUND", database::drop(&name, cascade, execution))?;
        }
        Command::Create { table, if_not_exists, replace } => {
            table::create(*table, if_not_exists, replace, execution).await?
        }
        Command::Redefine { from, to } => table::redefine(&from, *to, execution)?,
        Command::Rename { table, to } => table::rename(&table, to, execution)?,
        Command::Drop { table, if_exists, purge } => {
            unless(if_exists, "TABLE_OR_VIEW_NOT_FOUND", table::drop(&table, purge, execution))?;
        }
        Command::Undrop(name) => execution.change(|warehouse| warehouse.undrop_table(&name))?,
        Command::Maintain { table, task } => maintenance::run(table, task, execution).await?,
        Command::CreateFunction { function, if_not_exists, replace } => {
            function::create(function, if_not_exists, replace, execution)?;
        }
        Command::DropFunction { name, if_exists } => function::drop(&name, if_exists, execution)?,
        Command::Declare { names, default, value } => variable::declare(names, default, value, execution).await?,
        Command::Assign { targets, values } => variable::assign(targets, values, execution).await?,
        Command::DropVariable(name) => variable::remove(&name, execution),
        Command::AnalyzeDatabase { name, count_rows } => statistics::of_database(&name, count_rows, execution).await?,
    }
    Ok(Output::nothing())
}

/// IF EXISTS and IF NOT EXISTS: when `allowed`, an error of `class` is success. This holds when sessions race, too.
fn unless(allowed: bool, class: &str, outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if allowed && error.class() == class { Ok(()) } else { Err(error) })
}
