//! A recursive CTE: runs its step again and again, each time on the rows of the time before.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use firesteel_common::error;
use firesteel_functions::external;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::store::Store;
use super::{Batches, Operator, Run, relabel};

/// The rows of the level before.
pub type LastLevel = Arc<Mutex<Option<Store>>>;

/// Its inputs are the seed and the step, in one partition each. A level is computed only once it is asked for, so a
/// LIMIT above ends an endless recursion.
pub struct Recursive {
    pub name: String,
    pub last_level: LastLevel,
    pub max_levels: Option<usize>,
    pub max_rows: Option<usize>,
}

impl Recursive {
    fn check_limits(&self, level: usize, rows: usize) -> Result<()> {
        let name = &self.name;
        match (self.max_levels, self.max_rows) {
            (Some(limit), _) if level > limit => Err(external(error!(
                "RECURSION_LEVEL_LIMIT_EXCEEDED",
                "{name} still has rows after {limit} levels. Raise MAX RECURSION LEVEL or spark.sql.cteRecursionLevelLimit."
            ))),
            (_, Some(limit)) if rows > limit => Err(external(error!(
                "RECURSION_ROW_LIMIT_EXCEEDED",
                "{name} has more than {limit} rows. Raise spark.sql.cteRecursionRowLimit."
            ))),
            _ => Ok(()),
        }
    }
}

impl Operator for Recursive {
    type State = ();

    const NAME: &str = "Recursive";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let mut input = run.input(0)?;
        let batches = async_try_stream(move |mut output| async move {
            let mut rows = 0;
            for level in 1.. {
                let (mut store, rows_before) =
                    (Store::new("a recursive CTE", run.schema.clone(), 1, &run.context), rows);
                while let Some(batch) = input.try_next().await? {
                    let batch = relabel(&batch, &run.schema)?;
                    rows += batch.num_rows();
                    run.operator.check_limits(level, rows)?;
                    store.push(0, &batch)?;
                    output.emit(batch).await;
                }
                if rows == rows_before {
                    break;
                }
                *run.operator.last_level.lock() = Some(store);
                input = reset_plan_states(run.inputs[1].clone())?.execute(0, run.context.clone())?;
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Recursive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

pub struct Level(pub LastLevel);

impl Operator for Level {
    type State = ();

    const NAME: &str = "Level";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let batches = stream::iter(run.operator.0.lock().as_ref().map(|store| store.read(0))).flatten();
        Ok(batches.map(move |batch| relabel(&batch?, &run.schema)).boxed())
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the one before")
    }
}
