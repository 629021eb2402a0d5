//! Constant folding, and the few identities that hold under Spark's NULLs and errors.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator};

use super::{boolean, evaluate, is_never_true, literal};

/// Simplifies the top of an expression whose operands are simplified already.
pub fn simplify_node(expr: Expr) -> Result<Expr> {
    // A constant that fails stays as it is: it is an error only if some row reaches it.
    if is_constant_call(&expr)?
        && let Ok(value) = evaluate(&expr)
    {
        return Ok(Expr::Literal(value, None));
    }
    Ok(match expr {
        Expr::Alias(alias) => *alias.expr,
        Expr::BinaryExpr(pair) => simplify_binary(pair),
        Expr::Not(operand) => negate(*operand),
        Expr::Case(case) if case.expr.is_none() => simplify_case(case),
        other => other,
    })
}

fn is_constant_call(expr: &Expr) -> Result<bool> {
    let is_call = matches!(
        expr,
        Expr::BinaryExpr(_)
            | Expr::Like(_)
            | Expr::Not(_)
            | Expr::IsNull(_)
            | Expr::IsNotNull(_)
            | Expr::IsTrue(_)
            | Expr::IsNotTrue(_)
            | Expr::IsFalse(_)
            | Expr::IsNotFalse(_)
            | Expr::Negative(_)
            | Expr::Between(_)
            | Expr::Case(_)
            | Expr::Cast(_)
            | Expr::TryCast(_)
            | Expr::InList(_)
            | Expr::ScalarFunction(_)
    );
    if !is_call || expr.is_volatile_node() {
        return Ok(false);
    }
    let stop_at_variable = |operand: &Expr| match operand {
        Expr::Literal(..) => Ok(TreeNodeRecursion::Continue),
        _ => Ok(TreeNodeRecursion::Stop),
    };
    Ok(expr.apply_children(stop_at_variable)? != TreeNodeRecursion::Stop)
}

fn simplify_binary(pair: BinaryExpr) -> Expr {
    if pair.op.is_logic_operator() {
        let decisive = pair.op == Operator::Or;
        return match (boolean(&pair.left), boolean(&pair.right)) {
            (Some(value), _) => *if value == decisive { pair.left } else { pair.right },
            (_, Some(value)) => *if value == decisive { pair.right } else { pair.left },
            (None, None) => Expr::BinaryExpr(pair),
        };
    }
    let has_null = [&pair.left, &pair.right].into_iter().any(|side| literal(side).is_some_and(ScalarValue::is_null));
    match is_comparison(pair.op) && has_null {
        true => Expr::Literal(ScalarValue::Boolean(None), None),
        false => Expr::BinaryExpr(pair),
    }
}

fn is_comparison(op: Operator) -> bool {
    matches!(op, Operator::Eq | Operator::NotEq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

fn negate(operand: Expr) -> Expr {
    match operand {
        Expr::Not(inner) => *inner,
        Expr::IsNull(inner) => Expr::IsNotNull(inner),
        Expr::IsNotNull(inner) => Expr::IsNull(inner),
        Expr::BinaryExpr(pair) => match pair.op.negate().filter(|_| is_comparison(pair.op)) {
            Some(op) => Expr::BinaryExpr(BinaryExpr { op, ..pair }),
            None => !Expr::BinaryExpr(pair),
        },
        other => !other,
    }
}

fn simplify_case(mut case: Case) -> Expr {
    let branches = &mut case.when_then_expr;
    if let Some(last) = branches.iter().position(|(when, _)| boolean(when) == Some(true)) {
        case.else_expr = branches.drain(last..).next().map(|(_, then)| then);
    }
    // With no ELSE, the branches are all that gives the result its type.
    let Some(otherwise) = case.else_expr else { return Expr::Case(case) };
    branches.retain(|(when, _)| !is_never_true(when));
    if branches.is_empty() { *otherwise } else { Expr::Case(Case { else_expr: Some(otherwise), ..case }) }
}
