//! A redistribution of rows that the user asked for, with a hint or DISTRIBUTE BY.
//!
//! DataFusion drops its own `Repartition` where it sees fit, but this one decides which files a write makes.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub struct Exchange {
    pub input: Arc<LogicalPlan>,
    pub distribution: Distribution,
    /// `None` leaves the number to the settings.
    pub partitions: Option<usize>,
    /// SORT BY: the order within each partition.
    pub sort_by: Vec<Sort>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub enum Distribution {
    /// Rows stay where they are: SORT BY on its own.
    Unchanged,
    /// COALESCE(n): at most n partitions.
    Coalesce,
    /// REPARTITION(n).
    RoundRobin,
    /// REPARTITION(columns), DISTRIBUTE BY and CLUSTER BY.
    Hash(Vec<Expr>),
    /// REPARTITION_BY_RANGE.
    Range(Vec<Sort>),
    /// REBALANCE(columns): partitions of even size, with equal keys together where they fit.
    Rebalance(Vec<Expr>),
}

impl From<Exchange> for LogicalPlan {
    fn from(node: Exchange) -> Self {
        Self::Extension(Extension { node: Arc::new(node) })
    }
}

impl Exchange {
    fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        let mut keys = match &mut self.distribution {
            Distribution::Hash(keys) | Distribution::Rebalance(keys) => keys.iter_mut().collect(),
            Distribution::Range(keys) => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Distribution::Unchanged | Distribution::Coalesce | Distribution::RoundRobin => Vec::new(),
        };
        keys.extend(self.sort_by.iter_mut().map(|key| &mut key.expr));
        keys
    }
}

impl UserDefinedLogicalNodeCore for Exchange {
    fn name(&self) -> &str {
        "Exchange"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        self.clone().expressions_mut().into_iter().map(std::mem::take).collect()
    }

    fn prevent_predicate_push_down_columns(&self) -> std::collections::HashSet<String> {
        Default::default()
    }

    fn necessary_children_exprs(&self, output_columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![output_columns.to_vec()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Exchange: {:?}, partitions={:?}, sort_by={:?}", self.distribution, self.partitions, self.sort_by)
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let mut node = Self { input: Arc::new(inputs.swap_remove(0)), ..self.clone() };
        node.expressions_mut().into_iter().zip(exprs).for_each(|(old, new)| *old = new);
        Ok(node)
    }
}
