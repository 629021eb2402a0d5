//! Expressions and filters. A subquery becomes a join on top of the input, and the expression reads its column.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::expr::{InSubquery, ScalarFunction};
use datafusion::logical_expr::{Expr, Operator, Subquery};
use itertools::Itertools;

use super::Importer;
use crate::scalar;
use crate::tree::{Col, JoinKind, Node, Op};

pub fn has_subquery(expr: &Expr) -> bool {
    let mut found = false;
    scalar::walk(expr, |part| found |= matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)));
    found
}

impl Importer {
    pub(super) fn expressions(&mut self, exprs: &[Expr], input: &mut Node) -> Result<Vec<Expr>> {
        exprs.iter().map(|expr| self.expression(expr, input)).collect()
    }

    pub(super) fn expression(&mut self, expr: &Expr, input: &mut Node) -> Result<Expr> {
        let imported = expr.clone().transform_down(|part| {
            let replacement = match part {
                Expr::Column(column) | Expr::OuterReferenceColumn(_, column) => {
                    self.columns.expr(self.lookup(&column.name)?)
                }
                Expr::ScalarSubquery(subquery) => self.scalar_subquery(&subquery, input)?,
                Expr::Exists(exists) => {
                    let right = self.node(&exists.subquery.subquery)?;
                    self.mark(input, right, Vec::new(), exists.negated)?
                }
                Expr::InSubquery(test) => self.in_subquery(&test, input)?,
                Expr::Not(operand) if has_subquery(&operand) => match negated(*operand) {
                    Expr::Not(operand) => !self.expression(&operand, input)?,
                    other => self.expression(&other, input)?,
                },
                other => return Ok(Transformed::no(other)),
            };
            Ok(Transformed::new(replacement, true, TreeNodeRecursion::Jump))
        });
        let simplified = scalar::substitute(imported?.data, |_| None)?;
        self.evaluate_volatile_once(simplified, input)
    }

    /// `value` as a column of `input`.
    pub(super) fn in_column(&mut self, value: Expr, input: &mut Node) -> Result<Expr> {
        if matches!(value, Expr::Column(_)) {
            return Ok(value);
        }
        let column = self.columns.add_for("value", &value)?;
        *input = input.take().compute(vec![(column, value)]);
        Ok(self.columns.expr(column))
    }

    /// `rand() BETWEEN a AND b` holds two clones of one call. They share their function object, and must share a value.
    fn evaluate_volatile_once(&mut self, mut expr: Expr, input: &mut Node) -> Result<Expr> {
        while let Some(call) = repeated_volatile_call(&expr)? {
            let column = self.in_column(Expr::ScalarFunction(call.clone()), input)?;
            let replace = |part: Expr| match &part {
                Expr::ScalarFunction(other) if Arc::ptr_eq(&other.func, &call.func) => {
                    Ok(Transformed::yes(column.clone()))
                }
                _ => Ok(Transformed::no(part)),
            };
            expr = expr.transform_down(replace)?.data;
        }
        Ok(expr)
    }

    pub(super) fn filter(&mut self, mut input: Node, predicate: &Expr) -> Result<Node> {
        // Plain conditions go first, so that subqueries run for fewer rows and correlations sit right on their tables.
        let (with_subquery, plain): (Vec<_>, Vec<_>) =
            scalar::operands(predicate.clone(), Operator::And).into_iter().partition(has_subquery);
        if let Some(plain) = plain.into_iter().tree_reduce(Expr::and) {
            let conditions = scalar::conjuncts(self.expression(&plain, &mut input)?);
            input = input.filter(conditions);
        }
        for condition in with_subquery {
            let conditions = scalar::conjuncts(self.expression(&condition, &mut input)?);
            input = filter_by_subquery(input, conditions);
        }
        Ok(input)
    }

    fn scalar_subquery(&mut self, subquery: &Subquery, input: &mut Node) -> Result<Expr> {
        let mut right = self.node(&subquery.subquery)?;
        let Some(&value) = self.outputs(&subquery.subquery)?.first() else {
            return internal_err!("a scalar subquery has no column");
        };
        let mut kind = JoinKind::Inner;
        if !has_one_row(&right) {
            match right.outer_columns().is_empty() {
                // As a relation of exactly one row, it may join wherever that is cheapest.
                true => right = Node::unit().join(JoinKind::Single, right, Vec::new()),
                false => kind = JoinKind::Single,
            }
        }
        *input = self.apply(input.take(), kind, right, Vec::new())?;
        Ok(self.columns.expr(value))
    }

    /// As in Spark, the result is FALSE where standard SQL has NULL, for IN and for NOT IN alike.
    fn in_subquery(&mut self, test: &InSubquery, input: &mut Node) -> Result<Expr> {
        let width = test.subquery.subquery.schema().fields().len();
        let values = match &*test.expr {
            Expr::ScalarFunction(row) if width > 1 && row.args.len() == width => self.expressions(&row.args, input)?,
            value if width == 1 => vec![self.expression(value, input)?],
            _ => return internal_err!("IN has {width} columns on its right, and not as many values on its left"),
        };
        let values: Vec<_> = values.into_iter().map(|value| self.in_column(value, input)).try_collect()?;
        let right = self.node(&test.subquery.subquery)?;
        let columns = self.outputs(&test.subquery.subquery)?.into_iter().map(|column| self.columns.expr(column));
        let equalities = values.into_iter().zip(columns).map(|(value, column)| value.eq(column));
        let on = equalities.map(|equality| if test.negated { equality.is_not_false() } else { equality }).collect();
        self.mark(input, right, on, test.negated)
    }

    fn mark(&mut self, input: &mut Node, right: Node, on: Vec<Expr>, negated: bool) -> Result<Expr> {
        let column = self.columns.add("found", DataType::Boolean);
        *input = self.apply(input.take(), JoinKind::Mark(column), right, on)?;
        let found = self.columns.expr(column);
        Ok(if negated { !found } else { found })
    }
}

/// A filter on nothing but the mark that was just added makes its join a semi or an anti join.
fn filter_by_subquery(mut input: Node, conditions: Vec<Expr>) -> Node {
    let Op::Join(join) = &mut input.op else { return input.filter(conditions) };
    let is_mark = |expr: &Expr| Col::of(expr).map(JoinKind::Mark) == Some(join.kind);
    join.kind = match conditions.as_slice() {
        [only] if is_mark(only) => JoinKind::Semi,
        [Expr::Not(only)] if is_mark(only) => JoinKind::Anti,
        _ => return input.filter(conditions),
    };
    input
}

/// Moves NOT down to the IN subqueries, where it decides what a NULL means.
fn negated(operand: Expr) -> Expr {
    match operand {
        Expr::InSubquery(test) => Expr::InSubquery(InSubquery { negated: !test.negated, ..test }),
        Expr::Not(inner) => *inner,
        Expr::BinaryExpr(pair) if pair.op == Operator::And => (!*pair.left).or(!*pair.right),
        Expr::BinaryExpr(pair) if pair.op == Operator::Or => (!*pair.left).and(!*pair.right),
        other => !other,
    }
}

fn has_one_row(mut node: &Node) -> bool {
    while let Op::Compute(_) | Op::Sort(_) | Op::Hint(_) = node.op {
        node = &node.inputs[0];
    }
    node.is_unit() || matches!(&node.op, Op::Aggregate { keys, .. } if keys.is_empty())
}

fn repeated_volatile_call(expr: &Expr) -> Result<Option<ScalarFunction>> {
    let mut calls = Vec::new();
    expr.apply(|part| {
        match part {
            Expr::ScalarFunction(call) if part.is_volatile_node() => calls.push(call),
            Expr::Lambda(_) => return Ok(TreeNodeRecursion::Jump),
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(calls.into_iter().duplicates_by(|call| Arc::as_ptr(&call.func)).next().cloned())
}
