//! Joins, with the subqueries in their conditions.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, NullEquality, Result, internal_err};
use datafusion::logical_expr::{self as logical, Expr, Operator, binary_expr, lit};
use firesteel_common::Error;
use firesteel_functions::external;

use super::Importer;
use super::expression::has_subquery;
use crate::scalar;
use crate::tree::{Col, JoinKind, Node};

impl Importer {
    pub(super) fn join(&mut self, join: &logical::Join) -> Result<Node> {
        let (mut left, mut right) = (self.node(&join.left)?, self.node(&join.right)?);
        let kind = match join.join_type {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left | JoinType::Right => JoinKind::Left,
            JoinType::Full => JoinKind::Full,
            JoinType::LeftSemi => JoinKind::Semi,
            JoinType::LeftAnti => JoinKind::Anti,
            other => return internal_err!("the optimizer does not take a {other} join"),
        };
        if join.join_type == JoinType::Right {
            std::mem::swap(&mut left, &mut right);
        }
        let condition = condition_of(join);
        let is_lateral = matches!(*join.right, logical::LogicalPlan::Subquery(_));
        if kind == JoinKind::Inner {
            let joined = match is_lateral {
                true => self.apply(left, kind, right, Vec::new())?,
                false => left.join(kind, right, Vec::new()),
            };
            return self.filter(joined, &condition);
        }
        let condition = self.join_subqueries_to_one_side(condition, &mut left, &mut right)?;
        if !has_subquery(&condition) {
            let on = scalar::conjuncts(self.expression(&condition, &mut right)?);
            return if is_lateral { self.apply(left, kind, right, on) } else { Ok(left.join(kind, right, on)) };
        }
        if kind == JoinKind::Full {
            return Err(external(Error::unsupported(
                "a subquery that reads both sides of a FULL JOIN in its condition",
            )));
        }
        let right = self.filter(right, &condition)?;
        self.apply(left, kind, right, Vec::new())
    }

    /// Replaces each subquery that reads one input at most with a column of that input.
    fn join_subqueries_to_one_side(&mut self, condition: Expr, left: &mut Node, right: &mut Node) -> Result<Expr> {
        if !has_subquery(&condition) {
            return Ok(condition);
        }
        let replaced = condition.transform_down(|part| {
            if !matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)) {
                return Ok(Transformed::no(part));
            }
            let mut alone = Node::unit();
            self.expression(&part, &mut alone)?;
            let reads = alone.outer_columns();
            let side = match (reads.is_disjoint(&left.columns()), reads.is_disjoint(&right.columns())) {
                (true, _) => &mut *right,
                (_, true) => &mut *left,
                _ => return Ok(Transformed::new(part, false, TreeNodeRecursion::Jump)),
            };
            let value = self.expression(&part, side)?;
            let value = self.in_column(value, side)?;
            let name = format!("{value} of a join condition");
            self.names.extend(Col::of(&value).map(|column| (name.clone(), column)));
            Ok(Transformed::yes(Column::new_unqualified(name).into()))
        });
        Ok(replaced?.data)
    }
}

fn condition_of(join: &logical::Join) -> Expr {
    let op = match join.null_equality {
        NullEquality::NullEqualsNothing => Operator::Eq,
        NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
    };
    let keys = join.on.iter().map(|(left, right)| binary_expr(left.clone(), op, right.clone()));
    keys.chain(join.filter.clone()).reduce(Expr::and).unwrap_or_else(|| lit(true))
}
