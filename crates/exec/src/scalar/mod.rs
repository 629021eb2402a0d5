//! Scalar expressions: reading them, simplifying them, and making them runnable.

mod calls;
mod compile;
mod conditions;
mod lazy;
mod normalize;
mod simplify;

pub use calls::{can_overflow, merging_call, plain_call};
pub use compile::{Compiler, evaluate};
pub use conditions::{Equality, conjuncts, disjunction, implied_by_disjunction, operands, rejects_nulls};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Expr;
pub use firesteel_functions::operator::can_fail;
pub use lazy::{all_in_turn, needs_laziness};
pub use normalize::normalized;
pub use simplify::simplify_node;

use crate::tree::{Col, ColSet, Columns, Renames};

/// Calls `visit` on every part of `expr`, parents first.
pub fn walk<'a>(expr: &'a Expr, mut visit: impl FnMut(&'a Expr)) {
    let walked = expr.apply(|part| {
        visit(part);
        Ok(TreeNodeRecursion::Continue)
    });
    debug_assert!(walked.is_ok());
}

pub fn add_reads(expr: &Expr, found: &mut ColSet) {
    walk(expr, |part| found.extend(Col::of(part)));
}

pub fn reads(expr: &Expr) -> ColSet {
    let mut found = ColSet::new();
    add_reads(expr, &mut found);
    found
}

pub fn reads_only(expr: &Expr, columns: &ColSet) -> bool {
    reads(expr).is_subset(columns)
}

pub fn reads_any(expr: &Expr, columns: &ColSet) -> bool {
    !reads(expr).is_disjoint(columns)
}

/// How many nodes it has.
pub fn size(expr: &Expr) -> usize {
    let mut count = 0;
    walk(expr, |_| count += 1);
    count
}

pub fn rename(expr: &mut Expr, renames: &Renames, columns: &Columns) -> Result<()> {
    let renamed = std::mem::take(expr).transform_up(|part| match Col::of(&part).and_then(|old| renames.get(&old)) {
        Some(new) => Ok(Transformed::yes(columns.expr(*new))),
        None => Ok(Transformed::no(part)),
    });
    *expr = renamed?.data;
    Ok(())
}

/// Puts values in the place of columns, and simplifies what results.
pub fn substitute(expr: Expr, value_of: impl Fn(Col) -> Option<Expr>) -> Result<Expr> {
    let replaced = expr.transform_up(|part| match Col::of(&part).and_then(&value_of) {
        Some(value) => Ok(Transformed::yes(value)),
        None => simplify_node(part).map(Transformed::yes),
    });
    Ok(replaced?.data)
}

pub fn literal(expr: &Expr) -> Option<&ScalarValue> {
    if let Expr::Literal(value, _) = expr { Some(value) } else { None }
}

pub fn boolean(expr: &Expr) -> Option<bool> {
    if let Expr::Literal(ScalarValue::Boolean(value), _) = expr { *value } else { None }
}

/// Whether it is a literal that no row passes: FALSE or NULL.
pub fn is_never_true(expr: &Expr) -> bool {
    literal(expr).is_some() && boolean(expr) != Some(true)
}
