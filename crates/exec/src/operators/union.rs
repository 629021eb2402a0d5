//! UNION ALL. Its inputs' partitions are dealt out to its own, which run them one after another.

use std::fmt;

use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::{Batches, Operator, Run, partitions_of, relabel};

pub struct Union;

impl Operator for Union {
    type State = ();

    const NAME: &str = "Union";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let all =
            run.inputs.iter().flat_map(|input| (0..partitions_of(input)).map(|partition| (input.clone(), partition)));
        let own = all.skip(run.partition).step_by(run.partitions).collect_vec();
        let (context, schema) = (run.context, run.schema);
        let batches =
            stream::iter(own).map(move |(input, partition)| input.execute(partition, context.clone())).try_flatten();
        Ok(batches.map(move |batch| relabel(&batch?, &schema)).boxed())
    }
}

impl fmt::Display for Union {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ALL")
    }
}
