//! Keeping, listing and describing functions.

use std::sync::Arc;

use firesteel_catalog::{Function, Returns};
use firesteel_common::{Field, Result, TableName, bail};
use itertools::Itertools;

use super::database;
use super::report::{matcher, report};
use crate::execution::Execution;
use crate::result::Output;

pub(super) fn create(function: Arc<Function>, if_not_exists: bool, replace: bool, execution: &Execution) -> Result<()> {
    let name = function.name.clone();
    let created = if name.database.is_empty() {
        let functions = &mut execution.session.state.write().temporary_functions;
        let may = replace || !functions.contains_key(&name.table);
        Arc::make_mut(functions).extend(may.then(|| (name.table.clone(), function)));
        may
    } else {
        execution.change(|warehouse| warehouse.catalog().create_function(&function, replace))?
    };
    if !created && !if_not_exists {
        bail!("ROUTINE_ALREADY_EXISTS", "The function `{}` exists. Add OR REPLACE, or drop it.", name.table);
    }
    Ok(())
}

pub(super) fn drop(name: &TableName, if_exists: bool, execution: &Execution) -> Result<()> {
    let dropped = match name.database.is_empty() {
        true => Arc::make_mut(&mut execution.session.state.write().temporary_functions).remove(&name.table).is_some(),
        false => execution.change(|warehouse| warehouse.catalog().drop_function(name))?,
    };
    match (dropped || if_exists, name.database.is_empty()) {
        (true, _) => Ok(()),
        (false, true) => {
            bail!("ROUTINE_NOT_FOUND", "There is no temporary function `{}`. Add IF EXISTS to allow that.", name.table)
        }
        (false, false) => {
            bail!("UNRESOLVED_ROUTINE", "There is no function {name}. A temporary one needs DROP TEMPORARY FUNCTION.")
        }
    }
}

pub(super) fn list(
    database: &str,
    pattern: Option<&str>,
    user: bool,
    system: bool,
    execution: &Execution,
) -> Result<Output> {
    let matches = matcher(pattern);
    let mut found = Vec::new();
    if system {
        let all = firesteel_functions::all_functions().flat_map(|function| function.names());
        found.extend(all.filter(|name| matches(name)).map(str::to_owned));
    }
    if user {
        let mut all = execution.warehouse().catalog().functions(&database::find(database, execution)?.name)?;
        all.extend(execution.session.state.read().temporary_functions.values().cloned());
        found
            .extend(all.iter().filter(|function| matches(&function.name.table)).map(|function| function.name.dotted()));
    }
    report(["function"], found.into_iter().sorted().map(|name| [name]))
}

pub(super) fn describe_built_in(name: &str) -> Result<Output> {
    let usage = firesteel_functions::lookup(name).map(|row| format!("Usage: {name}({}) - {}", row.usage, row.help));
    report(["function_desc"], [format!("Function: {name}")].into_iter().chain(usage).map(|line| [line]))
}

pub(super) fn describe(function: &Function, extended: bool) -> Result<Output> {
    let typed = |field: &Field| format!("{} {}", field.name, field.data_type.sql());
    let inputs = function.parameters.iter().map(|parameter| match &parameter.default {
        Some(default) => format!("{} DEFAULT {default}", typed(&parameter.field)),
        None => typed(&parameter.field),
    });
    let (kind, returns) = match &function.returns {
        Returns::Scalar(data_type) => ("SCALAR", data_type.sql()),
        Returns::Table(fields) => ("TABLE", format!("({})", fields.iter().map(typed).join(", "))),
    };
    let mut facts = vec![
        ("Function", function.name.dotted()),
        ("Type", kind.to_owned()),
        ("Input", format!("({})", inputs.format(", "))),
        ("Returns", returns),
    ];
    if extended {
        facts.extend(function.comment.clone().map(|comment| ("Comment", comment)));
        facts.extend([
            ("Deterministic", function.deterministic.to_string()),
            ("Data Access", if function.reads_data { "READS SQL DATA" } else { "CONTAINS SQL" }.to_owned()),
            ("Owner", function.owner.clone()),
            ("Body", function.text.clone()),
        ]);
    }
    report(["function_desc"], facts.into_iter().map(|(name, fact)| [format!("{name}: {fact}")]))
}
