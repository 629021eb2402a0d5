//! Giving variables their values.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use firesteel_common::{Field, Result, bail};
use firesteel_plan::Query;
use firesteel_plan::command::{Variable, VariableName, Variables};
use futures::TryStreamExt;

use crate::execution::Execution;

/// The query's one row, or NULLs if it has none.
async fn only_row(query: Query, execution: &Execution) -> Result<Vec<ScalarValue>> {
    let mut output = execution.query(query).await?;
    let mut row = None;
    while let Some(batch) = output.batches.try_next().await? {
        if batch.num_rows() + usize::from(row.is_some()) > 1 {
            bail!("ROW_SUBQUERY_TOO_MANY_ROWS", "The query gives more than one row. Add LIMIT 1, or aggregate.");
        }
        row = row.or((batch.num_rows() == 1).then_some(batch));
    }
    let value = |(position, column): (usize, &Field)| match &row {
        Some(batch) => Ok(ScalarValue::try_from_array(batch.column(position), 0)?.compacted()),
        None => Ok(ScalarValue::try_new_null(&column.data_type.to_arrow())?),
    };
    output.columns.iter().enumerate().map(value).collect()
}

fn change(frame: Option<usize>, execution: &Execution, change: impl FnOnce(&mut Variables)) {
    match frame {
        Some(frame) => change(&mut Arc::make_mut(&mut execution.frames.lock())[frame].variables),
        None => change(Arc::make_mut(&mut execution.session.state.write().variables)),
    }
}

pub(super) async fn declare(
    names: Vec<VariableName>,
    default: Option<String>,
    value: Query,
    execution: &Execution,
) -> Result<()> {
    let data_type = value.columns[0].data_type.clone();
    let variable = Variable { value: only_row(value, execution).await?.remove(0), data_type, default };
    for VariableName { frame, name } in names {
        change(frame, execution, |variables| drop(variables.insert(name, variable.clone())));
    }
    Ok(())
}

pub(super) async fn assign(targets: Vec<VariableName>, values: Query, execution: &Execution) -> Result<()> {
    for (VariableName { frame, name }, value) in targets.into_iter().zip(only_row(values, execution).await?) {
        change(frame, execution, |variables| {
            // Another statement of the session may have declared it anew meanwhile.
            if let Some(variable) = variables.get_mut(&name).filter(|old| old.value.data_type() == value.data_type()) {
                variable.value = value;
            }
        });
    }
    Ok(())
}

pub(super) fn remove(name: &str, execution: &Execution) {
    change(None, execution, |variables| drop(variables.remove(name)));
}
