//! Sorts, limits, and the exchanges that the user asks for.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::expr::Sort;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use firesteel_common::error;
use firesteel_common::settings::execution::SHUFFLE_PARTITIONS;
use firesteel_functions::external;
use firesteel_plan::Distribution;

use super::scan::KeyRequest;
use super::{Lowering, compiler, merged, over};
use crate::operators::exchange::{self, Routing, Sizing};
use crate::operators::top::{MAX_RANK, Top};
use crate::operators::union::Union;
use crate::operators::{Exec, exec, partitions_of, sort};
use crate::tree::{Col, ColSet, Exchange, Node, Op};

/// Above this many rows, a heap of the best rows is slower than a sort, and cannot spill.
const MAX_TOP_ROWS: usize = 100_000;

const MAX_PARTITIONS: usize = 100_000;

impl Lowering<'_> {
    /// With `fetch`, no more than that many of the first rows are needed.
    pub(super) fn sort(&mut self, node: &Node, keys: &[Sort], fetch: Option<usize>, needed: &ColSet) -> Result<Exec> {
        let request = fetch.and_then(|fetch| self.request_bound(node, keys, fetch));
        let mut input = self.narrow_input(node, needed, Vec::from_iter(request))?;
        let order = compiler(&input)?.order(keys)?;
        let targets = request.map(|request| std::mem::take(&mut self.targets[request.id])).unwrap_or_default();
        if let Some(rank) = fetch.filter(|_| !targets.is_empty()) {
            let top = Top { partition_by: Vec::new(), order_by: order[..1].to_vec(), rank, is_dense: false, targets };
            input = over(input.clone(), top, input.schema());
        }
        Ok(sort_all(input, order, fetch))
    }

    /// Asks the scans to drop the rows that cannot be among the first `fetch`, if some come before the scans end.
    fn request_bound(&mut self, node: &Node, keys: &[Sort], fetch: usize) -> Option<KeyRequest> {
        let column = Col::of(&keys.first()?.expr).filter(|column| self.columns.has_exact_equality(*column))?;
        let streams = !node.descendants().any(|below| matches!(below.op, Op::Aggregate { .. } | Op::Merge { .. }));
        (streams && fetch <= MAX_RANK && self.levels.is_empty()).then(|| self.request(column))
    }

    pub(super) fn limit(&mut self, input: &Node, skip: usize, fetch: Option<usize>, needed: &ColSet) -> Result<Exec> {
        let enough = fetch.map(|fetch| fetch.saturating_add(skip));
        self.limits_above += 1;
        let mut input = match &input.op {
            Op::Sort(keys) => {
                self.sort(input, keys, enough.filter(|rows| (1..=MAX_TOP_ROWS).contains(rows)), needed)?
            }
            _ => self.node(input, needed, Vec::new())?,
        };
        self.limits_above -= 1;
        if let Some(enough) = enough.filter(|_| partitions_of(&input) > 1) {
            input = Arc::new(LocalLimitExec::new(input, enough));
        }
        Ok(Arc::new(GlobalLimitExec::new(merged(input), skip, fetch)))
    }

    pub(super) fn exchange(&mut self, node: &Node, exchange: &Exchange, needed: &ColSet) -> Result<Exec> {
        let input = self.narrow_input(node, needed, Vec::new())?;
        let (compiler, schema) = (compiler(&input)?, input.schema());
        let partitions = exchange.partitions.unwrap_or(self.settings.get(&SHUFFLE_PARTITIONS).get()).max(1);
        let shuffle = |input: Exec, routing: Routing| {
            if partitions > MAX_PARTITIONS {
                let error =
                    error!("LIMIT_EXCEEDED", "{partitions} partitions are too many. Ask for at most {MAX_PARTITIONS}.");
                return Err(external(error));
            }
            let rebalance = matches!(exchange.distribution, Distribution::Rebalance(_));
            let sizing = Sizing::new(self.settings, self.threads, rebalance)
                .filter(|_| rebalance || exchange.partitions.is_none());
            Ok(exec(exchange::Exchange { routing, sizing }, vec![input], schema.clone(), partitions))
        };
        let distributed = match &exchange.distribution {
            Distribution::Coalesce if partitions < partitions_of(&input) => {
                exec(Union, vec![input], schema.clone(), partitions)
            }
            Distribution::Unchanged | Distribution::Coalesce => input,
            Distribution::Hash(keys) | Distribution::Rebalance(keys) if !keys.is_empty() => {
                shuffle(input, Routing::Hash(compiler.keys(keys)?))?
            }
            Distribution::Range(keys) if !keys.is_empty() => shuffle(input, Routing::Range(compiler.order(keys)?))?,
            _ => shuffle(input, Routing::RoundRobin)?,
        };
        Ok(sort_partitions(distributed, compiler.order(&exchange.sort_by)?, None))
    }

    /// The input of a node that keeps its rows, with no column that the node or its parent does not need.
    pub(super) fn narrow_input(&mut self, node: &Node, needed: &ColSet, requests: Vec<KeyRequest>) -> Result<Exec> {
        let mut needed = needed.clone();
        node.op.add_reads(&mut needed);
        let input = self.node(&node.inputs[0], &needed, requests)?;
        self.narrow(input, &needed)
    }
}

/// One partition, of the rows in order. With `fetch`, those after that many may be missing.
pub fn sort_all(input: Exec, order: Vec<PhysicalSortExpr>, fetch: Option<usize>) -> Exec {
    let sorted = sort_partitions(input, order.clone(), fetch);
    match LexOrdering::new(order).filter(|_| partitions_of(&sorted) > 1) {
        Some(order) => exec(sort::Merge { order }, vec![Arc::clone(&sorted)], sorted.schema(), 1),
        None => merged(sorted),
    }
}

pub fn sort_partitions(input: Exec, order: Vec<PhysicalSortExpr>, fetch: Option<usize>) -> Exec {
    match (LexOrdering::new(order), fetch) {
        (None, _) => input,
        (Some(order), None) => over(Arc::clone(&input), sort::Sort { order }, input.schema()),
        (Some(order), _) => Arc::new(SortExec::new(order, input).with_preserve_partitioning(true).with_fetch(fetch)),
    }
}
