//! The join. One input is *built* into a table that all threads share, and the other *probes* it as it streams past.
//!
//! With no keys, every row of the table is a candidate: a nested loop. If the table does not fit in memory, both
//! inputs are divided on disk by the hash of their keys, and joined bucket by bucket.

mod build;
mod codes;
mod equality;
mod key_filter;
mod probe;
mod table;

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use build::{Built, Facts};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{TryEmitter, async_try_stream};
use datafusion::physical_expr::PhysicalExprRef;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
pub use key_filter::{KeyFilter, Target};
use probe::Probe;
use table::Table;

use super::{Batches, Once, Operator, Run};
use crate::tree::JoinKind;

/// Its inputs are the build side, then the probe side.
pub struct HashJoin {
    pub kind: JoinKind,
    /// Whether the left input of `kind` is the build side. It never is for a single join or a NOT IN.
    pub builds_left: bool,
    pub build_keys: Vec<PhysicalExprRef>,
    pub probe_keys: Vec<PhysicalExprRef>,
    /// For each key, whether NULL matches NULL.
    pub null_safe: Vec<bool>,
    /// NOT IN: a NULL in the only key, on either side, matches every row.
    pub null_matches_all: bool,
    /// What a pair of rows with equal keys must pass too.
    pub residual: Option<PairExpr>,
    pub outputs: Vec<Source>,
    pub key_filters: Vec<KeyFilter>,
}

/// Where a column comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Build(usize),
    Probe(usize),
    Mark,
}

/// An expression over a pair of rows.
pub struct PairExpr {
    pub expr: PhysicalExprRef,
    pub schema: SchemaRef,
    pub sources: Vec<Source>,
}

type Output = TryEmitter<RecordBatch, DataFusionError>;

impl HashJoin {
    /// Whether it gives rows of the build side once the probing is over.
    fn finishes_with_build(&self) -> bool {
        matches!(self.kind, JoinKind::Full) || self.builds_left && !matches!(self.kind, JoinKind::Inner)
    }

    /// Whether a probe row can give a row with no match.
    fn keeps_unmatched_probe(&self) -> bool {
        matches!(self.kind, JoinKind::Full)
            || !self.builds_left && !matches!(self.kind, JoinKind::Inner | JoinKind::Semi)
    }

    async fn probe(
        &self,
        (table, facts): (&Table, Facts),
        input: impl FnOnce() -> Result<Batches>,
        schema: &SchemaRef,
        output: &mut Output,
    ) -> Result<()> {
        if table.len() == 0 && !self.keeps_unmatched_probe() {
            return Ok(());
        }
        let mut input = input()?;
        while let Some(batch) = input.try_next().await? {
            let mut probe = Probe::new(self, table, facts, batch, schema)?;
            while let Some(joined) = probe.next_batch()? {
                output.emit(joined).await;
            }
        }
        if self.finishes_with_build() && table.is_last_prober() {
            for batch in probe::finish_build(self, table, schema) {
                output.emit(batch?).await;
            }
        }
        Ok(())
    }
}

impl Operator for HashJoin {
    type State = Once<(Built, Facts)>;

    const NAME: &str = "Join";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let batches = async_try_stream(move |mut output| async move {
            let join = &run.operator;
            let built = run.state.get(build::build(join.clone(), run.inputs.clone(), run.context.clone())).await?;
            let (divided, facts) = match &*built {
                // The probe side starts only now, so that its scans have the key filters from their first row.
                (Built::Table(table), facts) => {
                    return join.probe((table, *facts), || Ok(run.input(1)?.boxed()), &run.schema, &mut output).await;
                }
                (Built::Divided(divided), facts) => (divided, *facts),
            };
            let own = (run.partition..build::BUCKETS).step_by(run.partitions);
            let mut pending = own.map(|bucket| (Arc::clone(divided), bucket)).collect_vec();
            while let Some((divided, bucket)) = pending.pop() {
                match divided.build_bucket(join, bucket, &run.inputs, &run.context).await? {
                    Built::Table(table) => {
                        let input = || Ok(divided.probe_rows(bucket));
                        join.probe((&table, facts), input, &run.schema, &mut output).await?;
                    }
                    Built::Divided(again) => pending.extend((0..build::BUCKETS).map(|it| (Arc::clone(&again), it))),
                }
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for HashJoin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.kind)?;
        if self.finishes_with_build() {
            f.write_str(", left input built")?;
        }
        for (build, probe) in self.build_keys.iter().zip(&self.probe_keys) {
            write!(f, ", {build} = {probe}")?;
        }
        self.residual.iter().try_for_each(|residual| write!(f, ", {}", residual.expr))
    }
}
