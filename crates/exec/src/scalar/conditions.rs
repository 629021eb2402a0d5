//! Conditions of filters and joins, where NULL counts as FALSE.

use std::collections::HashMap;

use datafusion::common::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};
use itertools::Itertools;
use recursive::recursive;

use super::{boolean, can_fail, is_never_true, literal, reads, reads_any, reads_only, substitute};
use crate::tree::{Col, ColSet, Columns};

/// The operands of a chain of `op`, in order.
pub fn operands(expr: Expr, op: Operator) -> Vec<Expr> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(next) = pending.pop() {
        match next {
            Expr::BinaryExpr(pair) if pair.op == op => pending.extend([*pair.right, *pair.left]),
            other => found.push(other),
        }
    }
    found
}

pub fn disjunction(terms: Vec<Expr>) -> Expr {
    terms.into_iter().tree_reduce(Expr::or).unwrap_or_else(|| lit(false))
}

fn conjunction(terms: Vec<Expr>) -> Expr {
    terms.into_iter().tree_reduce(Expr::and).unwrap_or_else(|| lit(true))
}

/// The conditions that a row must pass. `(a AND b) OR (a AND c)` gives `a` and `b OR c`.
#[recursive]
pub fn conjuncts(expr: Expr) -> Vec<Expr> {
    let mut found = Vec::new();
    for term in operands(expr, Operator::And) {
        match &term {
            Expr::BinaryExpr(pair) if pair.op == Operator::Or => found.extend(factor(term)),
            _ if boolean(&term) == Some(true) => {}
            _ => found.push(term),
        }
    }
    found
}

fn factor(expr: Expr) -> Vec<Expr> {
    let mut branches: Vec<_> = operands(expr, Operator::Or).into_iter().map(conjuncts).collect();
    branches.retain(|terms| !terms.iter().any(is_never_true));
    if branches.len() == 1 {
        return branches.swap_remove(0);
    }
    let in_all = |term: &&Expr| branches[1..].iter().all(|terms| terms.contains(term)) && can_run_first(term);
    let mut common: Vec<_> = branches.first().into_iter().flatten().filter(in_all).cloned().collect();
    branches.iter_mut().for_each(|terms| terms.retain(|term| !common.contains(term)));
    if branches.iter().all(|terms| !terms.is_empty()) {
        common.push(disjunction(merge_equalities(branches.into_iter().map(conjunction).collect())));
    }
    common
}

/// Whether it may be evaluated on rows that it was not written to see.
fn can_run_first(term: &Expr) -> bool {
    !can_fail(term) && !term.is_volatile()
}

/// Turns `x = 1 OR x = 2 OR ...` into `x IN (1, 2, ...)`, which costs one lookup a row.
fn merge_equalities(branches: Vec<Expr>) -> Vec<Expr> {
    let mut merged: Vec<Expr> = Vec::new();
    let mut lists: HashMap<String, (usize, Vec<Expr>)> = HashMap::new();
    for branch in branches {
        if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = &branch
            && let Expr::Column(column) = &**left
            && literal(right).is_some_and(|value| !value.data_type().is_nested() && !value.data_type().is_floating())
        {
            let (position, items) = lists.entry(column.name.clone()).or_insert((merged.len(), Vec::new()));
            items.push((**right).clone());
            if *position < merged.len() {
                continue;
            }
        }
        merged.push(branch);
    }
    for (name, (position, items)) in lists.into_iter().filter(|(_, (_, items))| items.len() > 1) {
        merged[position] = Expr::Column(datafusion::common::Column::new_unqualified(name)).in_list(items, false);
    }
    merged
}

/// What an OR says about `columns` alone: `(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)` gives `a.x IN (1, 3)`.
#[recursive]
pub fn implied_by_disjunction(condition: &Expr, columns: &ColSet) -> Option<Expr> {
    if !matches!(condition, Expr::BinaryExpr(pair) if pair.op == Operator::Or) {
        return None;
    }
    let own_part = |term: Expr| match reads_only(&term, columns) {
        true => can_run_first(&term).then_some(term),
        false => implied_by_disjunction(&term, columns),
    };
    let branches = operands(condition.clone(), Operator::Or).into_iter().map(|branch| {
        let terms: Vec<_> = operands(branch, Operator::And).into_iter().filter_map(own_part).collect();
        (!terms.is_empty()).then(|| conjunction(terms))
    });
    Some(disjunction(merge_equalities(branches.collect::<Option<_>>()?)))
}

/// Whether no row passes `condition` in which all of `padded` are NULL.
pub fn rejects_nulls(condition: &Expr, padded: &ColSet, columns: &Columns) -> Result<bool> {
    if !reads_any(condition, padded) {
        return Ok(false);
    }
    let null = |column| padded.contains(&column).then(|| columns.null(column).ok()).flatten();
    Ok(conjuncts(substitute(condition.clone(), null)?).iter().any(is_never_true))
}

/// A condition that a hash table can answer.
pub struct Equality<'a> {
    pub left: &'a Expr,
    pub right: &'a Expr,
    /// `<=>`: NULL matches NULL.
    pub null_safe: bool,
}

impl<'a> Equality<'a> {
    /// The two sides as they are written.
    pub fn of(condition: &'a Expr) -> Option<Self> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
        let null_safe = *op == Operator::IsNotDistinctFrom;
        ((null_safe || *op == Operator::Eq) && !condition.is_volatile()).then_some(Self { left, right, null_safe })
    }

    /// Both sides, if they are plain columns.
    pub fn columns(&self) -> Option<(Col, Col)> {
        Col::of(self.left).zip(Col::of(self.right))
    }

    /// The equality of a NOT IN on one column, if that is all of `on`. A NULL on either side of it matches every row.
    pub fn unless_false(on: &'a [Expr], left: &ColSet) -> Option<Self> {
        let [Expr::IsNotFalse(equality)] = on else { return None };
        Self::between(equality, left).filter(|equality| !equality.null_safe)
    }

    /// With one side that reads only `left`, and one that reads only other columns.
    pub fn between(condition: &'a Expr, left: &ColSet) -> Option<Self> {
        let written = Self::of(condition)?;
        let (first, second) = (reads(written.left), reads(written.right));
        if first.is_empty() || second.is_empty() {
            None
        } else if first.is_subset(left) && second.is_disjoint(left) {
            Some(written)
        } else if second.is_subset(left) && first.is_disjoint(left) {
            Some(Self { left: written.right, right: written.left, ..written })
        } else {
            None
        }
    }
}
