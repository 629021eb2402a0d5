//! Where many calls pick their rows by a column with few values, groups by that column first, and picks among groups.
//!
//! `sum(CASE WHEN day = 1 THEN x END), sum(CASE WHEN day = 2 THEN x END), ...` become the same calls over `sum(x)`
//! for each `day`. FILTER is treated likewise.

use datafusion::common::Result;
use datafusion::logical_expr::{Case, Cast, Expr, ExprSchemable};
use itertools::Itertools;

use super::estimate::Estimator;
use super::share_repeats::column_of;
use crate::scalar;
use crate::tree::{Col, ColSet, Columns, Node, Op};

const MIN_ROWS: f64 = 10_000.0;
const MIN_REDUCTION: f64 = 8.0;
const MIN_CALLS_SAVED: usize = 2;

pub fn apply(mut node: Node, estimator: &Estimator, columns: &mut Columns) -> Result<Node> {
    let Op::Aggregate { keys, calls } = &node.op else { return Ok(node) };
    if calls.len() <= MIN_CALLS_SAVED || node.op.is_volatile() {
        return Ok(node);
    }
    let mut first = First { calls: Vec::new(), tested: ColSet::new(), columns };
    let second = calls.iter().map(|(column, call)| Some((*column, first.split(*column, call)?)));
    let Some(second) = second.collect::<Option<Vec<_>>>() else { return Ok(node) };
    let first_keys = keys.iter().chain(&first.tested).copied().unique().collect_vec();
    let rows = estimator.rows(&node.inputs[0]);
    if first.tested.is_empty()
        || !first.tested.iter().all(|column| first.columns.has_exact_equality(*column))
        || first.calls.len() + MIN_CALLS_SAVED > second.len()
        || rows < MIN_ROWS.max(estimator.groups(&first_keys, rows) * MIN_REDUCTION)
    {
        return Ok(node);
    }
    let second = Op::Aggregate { keys: keys.clone(), calls: second };
    Ok(node.take_input().under(Op::Aggregate { keys: first_keys, calls: first.calls }).under(second))
}

/// The aggregate that reads the rows.
struct First<'a> {
    calls: Vec<(Col, Expr)>,
    /// What the conditions read.
    tested: ColSet,
    columns: &'a mut Columns,
}

impl First<'_> {
    /// Takes on the first half of `call`, and gives the second.
    fn split(&mut self, result: Col, call: &Expr) -> Option<Expr> {
        let plain = scalar::plain_call(call)?;
        let [argument] = plain.params.args.as_slice() else { return None };
        let parts = match as_case(argument, self.columns) {
            Some(case) => {
                let mut branches = Vec::new();
                for (when, then) in case.when_then_expr {
                    scalar::add_reads(&when, &mut self.tested);
                    branches.push((when, self.partial(result, call, *then)?.into()));
                }
                let otherwise = match case.else_expr {
                    Some(value) => Some(self.partial(result, call, *value)?.into()),
                    None => None,
                };
                Expr::Case(Case::new(None, branches, otherwise))
            }
            None => self.partial(result, call, argument.clone())?,
        };
        let mut merging = scalar::merging_call(call, parts)?;
        merging.params.filter.clone_from(&plain.params.filter);
        plain.params.filter.iter().for_each(|filter| scalar::add_reads(filter, &mut self.tested));
        Some(Expr::AggregateFunction(merging))
    }

    /// The function of `call` over `value`. That sees rows that no condition picks, so it must not fail.
    fn partial(&mut self, result: Col, call: &Expr, value: Expr) -> Option<Expr> {
        if scalar::literal(&value).is_some_and(|value| value.is_null()) {
            return self.columns.null(result).ok();
        }
        let mut partial = scalar::plain_call(call)?.clone();
        (partial.params.args, partial.params.filter) = (vec![value], None);
        let partial = Expr::AggregateFunction(partial);
        if scalar::can_fail(&partial) || scalar::can_overflow(&partial, self.columns) {
            return None;
        }
        let column = column_of(partial, result, &mut self.calls, self.columns);
        Some(self.columns.expr(column))
    }
}

/// A searched CASE, with any cast of it moved to its results.
fn as_case(value: &Expr, columns: &Columns) -> Option<Case> {
    match value {
        Expr::Case(case) if case.expr.is_none() => Some(case.clone()),
        Expr::Cast(cast) => {
            let (mut case, data_type) = (as_case(&cast.expr, columns)?, value.get_type(columns).ok()?);
            for result in case.when_then_expr.iter_mut().map(|(_, then)| then).chain(&mut case.else_expr) {
                **result = scalar::simplify_node(Expr::Cast(Cast::new(result.clone(), data_type.clone()))).ok()?;
            }
            Some(case)
        }
        _ => None,
    }
}
