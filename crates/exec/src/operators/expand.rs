//! Gives each batch once for each of several projections.

use std::fmt;

use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::physical_expr::PhysicalExprRef;
use futures::{StreamExt, TryStreamExt};

use super::{Batches, Operator, Run, batch_of, evaluate_all};

pub struct Expand {
    pub projections: Vec<Vec<PhysicalExprRef>>,
}

impl Operator for Expand {
    type State = ();

    const NAME: &str = "Expand";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let mut input = run.input(0)?;
        let batches = async_try_stream(move |mut output| async move {
            while let Some(batch) = input.try_next().await? {
                for projection in &run.operator.projections {
                    output.emit(batch_of(&run.schema, evaluate_all(projection, &batch)?, batch.num_rows())?).await;
                }
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Expand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} projections", self.projections.len())
    }
}
