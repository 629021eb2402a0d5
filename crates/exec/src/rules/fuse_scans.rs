//! Totals over inputs that differ only in the filters of one scan are computed in one pass, each with a FILTER:
//! `(SELECT count(*) FROM t WHERE k = 1)` and `(SELECT max(x) FROM t WHERE k = 2)`.

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, when};
use itertools::Itertools;
use recursive::recursive;

use super::share_repeats::{column_of, counterparts, reuse};
use crate::scalar;
use crate::tree::{ColSet, Columns, Join, JoinKind, Node, Op, Renames, Scan};

/// Each total is compared with all the others, and each FILTER sees the rows of all.
const MAX_TOTALS: usize = 64;
const MAX_NODES: usize = 32;

/// A total in the columns of the first that is like it, with the filters taken out of its scans.
struct Stripped {
    node: Node,
    filters: Vec<Vec<Expr>>,
}

pub fn apply(mut tree: Node, columns: &mut Columns, shared: &mut Vec<Option<Node>>) -> Result<Node> {
    let mut totals = Vec::new();
    find_totals(&mut tree, &mut totals);
    totals.truncate(MAX_TOTALS);
    while totals.len() > 1 {
        let model = totals[0].clone();
        let mut alike: Vec<(&mut Node, Stripped)> = Vec::new();
        for total in std::mem::take(&mut totals) {
            let stripped = strip(total.renamed(&counterparts(&total.inputs[0], &model.inputs[0]), columns)?);
            match alike.first().is_none_or(|(_, first)| first.node.inputs == stripped.node.inputs) {
                true => alike.push((total, stripped)),
                false => totals.push(total),
            }
        }
        fuse(alike, columns, shared)?;
    }
    Ok(tree)
}

#[recursive]
fn find_totals<'a>(node: &'a mut Node, found: &mut Vec<&'a mut Node>) {
    let passes_rows = |below: &Node| {
        matches!(below.op, Op::Scan(_) | Op::Compute(_) | Op::Filter(_) | Op::Join(Join { kind: JoinKind::Inner, .. }))
            && !below.op.can_fail()
            && !below.op.is_volatile()
    };
    // Each DISTINCT call would need a copy of all the rows.
    if let Op::Aggregate { keys, calls } = &node.op
        && keys.is_empty()
        && calls.iter().all(|(_, call)| scalar::plain_call(call).is_some())
        && node.descendants().nth(MAX_NODES).is_none()
        && node.inputs[0].descendants().all(passes_rows)
        && !node.op.is_volatile()
        && node.can_be_shared()
    {
        return found.push(node);
    }
    node.inputs.iter_mut().for_each(|input| find_totals(input, found));
}

fn scans(node: &mut Node) -> Vec<&mut Scan> {
    match &mut node.op {
        Op::Scan(scan) => vec![scan],
        _ => node.inputs.iter_mut().flat_map(scans).collect(),
    }
}

fn strip(mut node: Node) -> Stripped {
    Stripped { filters: scans(&mut node).into_iter().map(|scan| std::mem::take(&mut scan.filters)).collect(), node }
}

fn fuse(alike: Vec<(&mut Node, Stripped)>, columns: &mut Columns, shared: &mut Vec<Option<Node>>) -> Result<()> {
    let Stripped { node: model, filters } = &alike[0].1;
    let differs = |scan: &usize| alike.iter().any(|(_, it)| it.filters[*scan] != filters[*scan]);
    let Ok(scan) = (0..filters.len()).filter(differs).exactly_one() else { return Ok(()) };
    let in_all = |filter: &&Expr| alike.iter().all(|(_, it)| it.filters[scan].contains(filter));
    let mut common = filters[scan].iter().filter(in_all).cloned().collect_vec();
    let own = |it: &Stripped| it.filters[scan].iter().filter(|it| !common.contains(it)).cloned().reduce(Expr::and);
    // Filters on other columns may skip other parts of the table.
    let Some(own) = alike.iter().map(|(_, it)| own(it)).collect::<Option<Vec<_>>>() else { return Ok(()) };
    let Ok(tested) = own.iter().map(scalar::reads).all_equal_value() else { return Ok(()) };

    // A row that passes no FILTER does no harm, so it is enough to test each column by itself.
    let any = scalar::disjunction(own.iter().unique().cloned().collect());
    let implied = tested.into_iter().filter_map(|it| scalar::implied_by_disjunction(&any, &ColSet::from([it])));
    common.extend(implied.flat_map(scalar::conjuncts));
    let (mut input, mut filters) = (model.inputs[0].clone(), filters.clone());
    filters[scan] = common;
    scans(&mut input).into_iter().zip(filters).for_each(|(scan, filters)| scan.filters = filters);

    let (mut calls, mut results) = (Vec::new(), Renames::new());
    for ((_, stripped), own) in alike.iter().zip(own) {
        let Op::Aggregate { calls: own_calls, .. } = &stripped.node.op else { continue };
        for (column, mut call) in own_calls.iter().cloned() {
            if let Expr::AggregateFunction(call) = &mut call {
                let written = call.params.filter.take();
                // A written FILTER that can fail must see only the rows that it saw before.
                let both = |written: Box<Expr>| when(own.clone(), *written).end();
                call.params.filter = Some(written.map_or_else(|| Ok(own.clone()), both)?.into());
            }
            results.insert(column, column_of(call, column, &mut calls, columns));
        }
    }
    shared.push(Some(input.under(Op::Aggregate { keys: Vec::new(), calls })));
    alike.into_iter().for_each(|(total, _)| *total = reuse(shared.len() - 1, total, &results));
    Ok(())
}
