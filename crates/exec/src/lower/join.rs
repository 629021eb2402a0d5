//! Joins: which conditions are keys, and which keys are worth sending to the scans below.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::scan::KeyRequest;
use super::{Lowering, columns_of, compiler};
use crate::operators::join::{HashJoin, KeyFilter, PairExpr, Source};
use crate::operators::spread::Spread;
use crate::operators::{Exec, exec, partitions_of};
use crate::scalar::{self, Compiler, Equality};
use crate::tree::{Col, ColSet, Join, JoinKind, Node, Side};

/// Fewer rows than this are not worth handing to another thread.
const MIN_PARALLEL_ROWS: f64 = 200_000.0;

/// The columns of a join's inputs, and where the operator finds each.
struct Sources(Vec<(Col, Source)>);

impl Sources {
    fn new(build: &Exec, probe: &Exec) -> Self {
        let build = columns_of(build).into_iter().zip((0..).map(Source::Build));
        Self(build.chain(columns_of(probe).into_iter().zip((0..).map(Source::Probe))).collect())
    }

    fn of(&self, wanted: &ColSet) -> (Vec<Col>, Vec<Source>) {
        self.0.iter().filter(|(column, _)| wanted.contains(column)).copied().unzip()
    }
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        join: &Join,
        inputs: &[Node],
        needed: &ColSet,
        requests: Vec<KeyRequest>,
    ) -> Result<Exec> {
        let builds_left = join.build == Side::Left;
        let (build, probe) = if builds_left { (&inputs[0], &inputs[1]) } else { (&inputs[1], &inputs[0]) };
        let build_columns = build.columns();
        let is_test = matches!(join.kind, JoinKind::Anti | JoinKind::Mark(_));
        let not_in = Equality::unless_false(&join.on, &build_columns).filter(|_| is_test && !builds_left);
        let null_matches_all = not_in.is_some();
        let (keys, residual): (Vec<_>, Vec<_>) = match not_in {
            Some(key) => (vec![key], Vec::new()),
            None => join.on.iter().map(|it| Equality::between(it, &build_columns).ok_or(it)).partition_result(),
        };

        let mut read = needed.clone();
        join.on.iter().for_each(|condition| scalar::add_reads(condition, &mut read));
        let requests = pass_down(requests, join, if null_matches_all { &[] } else { &keys }, &inputs[0]);
        let own = self.request_keys(join, &keys);
        let build = self.node(build, &read, requests.clone())?;
        let build = self.narrow(build, &read)?;
        let mut probe = self.node(probe, &read, own.iter().map(|(_, request)| *request).chain(requests).collect())?;
        let work = if keys.is_empty() { join.rows[0] * join.rows[1] } else { join.rows[usize::from(builds_left)] };
        if work >= MIN_PARALLEL_ROWS && partitions_of(&probe) < self.threads {
            probe = exec(Spread, vec![Arc::clone(&probe)], probe.schema(), self.threads);
        }

        let mut sources = Sources::new(&build, &probe);
        if let JoinKind::Mark(column) = join.kind {
            sources.0.push((column, Source::Mark));
        }
        let (columns, outputs) = sources.of(needed);
        let filter = |(key, request): (usize, KeyRequest)| KeyFilter {
            key,
            targets: std::mem::take(&mut self.targets[request.id]),
        };
        let key_filters = own.into_iter().map(filter).filter(|filter| !filter.targets.is_empty()).collect();
        let operator = HashJoin {
            kind: join.kind,
            builds_left,
            build_keys: compiler(&build)?.keys(keys.iter().map(|key| key.left))?,
            probe_keys: compiler(&probe)?.keys(keys.iter().map(|key| key.right))?,
            null_safe: keys.iter().map(|key| key.null_safe).collect(),
            residual: self.pair_expr(residual, &sources)?,
            null_matches_all,
            outputs,
            key_filters,
        };
        let partitions = partitions_of(&probe);
        Ok(exec(operator, vec![build, probe], self.columns.schema(columns), partitions))
    }

    fn pair_expr(&self, conditions: Vec<&Expr>, sources: &Sources) -> Result<Option<PairExpr>> {
        let mut read = ColSet::new();
        conditions.iter().for_each(|condition| scalar::add_reads(condition, &mut read));
        let (columns, sources) = sources.of(&read);
        let schema = self.columns.schema(columns);
        let expr = scalar::all_in_turn(Compiler::new(schema.clone())?.values(conditions)?)?;
        Ok(expr.map(|expr| PairExpr { expr, schema, sources }))
    }

    /// A request for each probe key that is a plain column, if a probe row with no match is of no use.
    fn request_keys(&mut self, join: &Join, keys: &[Equality<'_>]) -> Vec<(usize, KeyRequest)> {
        let drops_unmatched = match join.kind {
            JoinKind::Inner | JoinKind::Semi => true,
            JoinKind::Full => false,
            _ => join.build == Side::Left,
        };
        // A filter is published once, but the step of a recursion runs many times.
        if !drops_unmatched || !self.levels.is_empty() {
            return Vec::new();
        }
        let mut requests = Vec::new();
        for (position, key) in keys.iter().enumerate().filter(|(_, key)| !key.null_safe) {
            if let Some(column) = Col::of(key.right).filter(|column| self.columns.has_exact_equality(*column)) {
                requests.push((position, self.request(column)));
            }
        }
        requests
    }
}

/// The requests from above that hold for the inputs too. One on a key holds for the key that it equals.
fn pass_down(mut requests: Vec<KeyRequest>, join: &Join, keys: &[Equality<'_>], left: &Node) -> Vec<KeyRequest> {
    match join.kind {
        JoinKind::Inner => {}
        JoinKind::Full => requests.clear(),
        _ => {
            let left = left.columns();
            requests.retain(|request| left.contains(&request.column));
        }
    }
    let pairs = keys.iter().filter_map(Equality::columns);
    for (from, to) in pairs.flat_map(|(build, probe)| [(build, probe), (probe, build)]) {
        let carried = requests.iter().filter(|request| request.column == from).map(|request| request.id).collect_vec();
        requests.extend(carried.into_iter().map(|id| KeyRequest { id, column: to }));
    }
    requests.into_iter().unique_by(|request| (request.id, request.column)).collect()
}
