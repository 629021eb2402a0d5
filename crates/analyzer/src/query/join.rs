//! Joins: ON, USING, NATURAL and LATERAL.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator, lit, when};
use firesteel_common::{DataType, Result, bail, error};
use firesteel_syntax::ast::{self, JoinCriteria, JoinKind, Source};
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::expression::{Correlated, subquery_node};
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Hints, Names, Outer, Scope};

impl Analyzer<'_> {
    pub(super) fn join(&self, left: Relation, join: &ast::Join, hints: Hints<'_>, env: Env<'_>) -> Result<Relation> {
        if join.lateral {
            return self.lateral_join(left, join, hints, env);
        }
        let right = self.from(&join.right, hints, env)?;
        match &join.criteria {
            JoinCriteria::None | JoinCriteria::On(_) => self.join_on(left, right, join, env),
            JoinCriteria::Using(names) => self.join_using(left, right, join.kind, names),
            JoinCriteria::Natural => {
                let shared =
                    |column: &&Attribute| right.columns.iter().any(|other| self.same(&column.name, &other.name));
                let names = left.columns.iter().filter(shared).map(|column| column.name.clone()).unique().collect_vec();
                self.join_using(left, right, join.kind, &names)
            }
        }
    }

    fn join_on(&self, mut left: Relation, mut right: Relation, join: &ast::Join, env: Env<'_>) -> Result<Relation> {
        let widths = (left.columns.len(), left.hidden.len());
        left.columns.append(&mut right.columns);
        left.hidden.append(&mut right.hidden);
        let condition = self.join_condition(&join.criteria, &left.names(), env)?;
        right.columns = left.columns.split_off(widths.0);
        right.hidden = left.hidden.split_off(widths.1);
        joined(left, right, join.kind, condition)
    }

    fn join_condition(&self, criteria: &JoinCriteria, names: &Names<'_>, env: Env<'_>) -> Result<Option<Expr>> {
        let JoinCriteria::On(on) = criteria else { return Ok(None) };
        let condition = self.expression(on, Scope::new(env, Clause::Other, names))?;
        let label = &condition.label;
        let error = match &condition.data_type {
            DataType::Boolean if !condition.expr.is_volatile() => return with_unknown_in(condition.expr).map(Some),
            DataType::Boolean => error!(
                "INVALID_NON_DETERMINISTIC_EXPRESSIONS",
                "The join condition \"{label}\" is not deterministic. Compute the random part in a subquery."
            ),
            other => error!(
                "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE",
                "The join condition \"{label}\" is {}, not BOOLEAN. Compare it with something.",
                other.sql()
            ),
        };
        Err(error.at(on.offset))
    }

    /// The keys come first, once each. The copies that `*` leaves out can still be named with a qualifier.
    fn join_using(&self, left: Relation, right: Relation, kind: JoinKind, names: &[String]) -> Result<Relation> {
        let (mut pairs, mut conditions) = (Vec::new(), Vec::new());
        for name in names {
            let (ours, theirs) = (self.using_key(&left, name, "left")?, self.using_key(&right, name, "right")?);
            conditions.push(self.operator("=", vec![ours.typed(), theirs.typed()])?);
            pairs.push((ours.slot.id, theirs.slot.id));
        }
        let condition = (!names.is_empty()).then(|| self.combine("and", conditions)).transpose()?;
        let Relation { plan, mut columns, mut hidden } = joined(left, right, kind, condition.map(|it| it.expr))?;

        let (mut keys, mut merged) = (Vec::new(), Vec::new());
        for (ours, theirs) in pairs {
            let mut take = |id| columns.iter().position(|column| column.slot.id == id).map(|at| columns.remove(at));
            match (take(ours), take(theirs), kind) {
                (Some(ours), Some(theirs), JoinKind::Full) => {
                    let either = self.context.call("coalesce", vec![ours.typed(), theirs.typed()])?;
                    let key = self.attribute_for(&ours.name, &either);
                    merged.push((either.expr, key.slot.clone()));
                    keys.push(key);
                    hidden.extend([ours, theirs]);
                }
                (other, Some(key), JoinKind::Right) | (Some(key), other, _) => {
                    keys.push(key);
                    hidden.extend(other);
                }
                (None, ..) => {}
            }
        }
        keys.append(&mut columns);
        let (values, slots): (Vec<_>, Vec<_>) = merged.into_iter().unzip();
        Ok(Relation { plan: node::extend(plan, values.into_iter().zip(&slots))?, columns: keys, hidden })
    }

    fn using_key<'r>(&self, side: &'r Relation, name: &str, which: &str) -> Result<&'r Attribute> {
        side.columns.iter().find(|column| self.same(&column.name, name)).ok_or_else(|| {
            error!(
                "UNRESOLVED_USING_COLUMN_FOR_JOIN",
                "The {which} side of the join has no column `{name}`. It has: {}.",
                side.columns.iter().map(|column| &column.name).join(", ")
            )
        })
    }

    fn lateral_join(&self, left: Relation, join: &ast::Join, hints: Hints<'_>, env: Env<'_>) -> Result<Relation> {
        if matches!(join.criteria, JoinCriteria::Using(_) | JoinCriteria::Natural) {
            bail!(
                "INCOMPATIBLE_JOIN_TYPES",
                "A LATERAL join cannot be NATURAL or have USING. Write its condition with ON."
            );
        }
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Cross | JoinKind::Left) {
            bail!("INVALID_LATERAL_JOIN_TYPE", "A LATERAL join must be an INNER, CROSS or LEFT join.");
        }
        if let Some(generator) = self.joined_generator(&left, join, env)? {
            let relation = generator.beside(left)?;
            return Ok(match self.join_condition(&join.criteria, &relation.names(), env)? {
                Some(condition) => relation.map_plan(|plan| node::filter(plan, condition)),
                None => relation,
            });
        }
        let names = left.names();
        let outer = Outer::new(Scope::new(env, Clause::Other, &names));
        let right = self.from(&join.right, hints, outer.env())?;
        let Correlated { relation: mut right, references, .. } = Correlated::new(right, outer);
        if !references.is_empty() {
            right = right.map_plan(|plan| LogicalPlan::Subquery(subquery_node(plan, references)));
        }
        self.join_on(left, right, join, env)
    }

    /// The generator on the right of a lateral join, if generating from the left rows and filtering does the join.
    fn joined_generator(
        &self,
        left: &Relation,
        join: &ast::Join,
        env: Env<'_>,
    ) -> Result<Option<super::generator::Generator>> {
        let keeps_left = join.kind == JoinKind::Left;
        let ast::Relation { source: Source::Function(call), sample: None, alias, steps, .. } = &join.right else {
            return Ok(None);
        };
        if !steps.is_empty() || (keeps_left && join.criteria != JoinCriteria::None) {
            return Ok(None);
        }
        let Some(mut generator) = self.generator(call, Scope::new(env, Clause::Other, &left.names()))? else {
            return Ok(None);
        };
        generator.outer |= keeps_left;
        match alias {
            Some(alias) => generator.under(alias, "NUM_TABLE_VALUE_ALIASES_MISMATCH").map(Some),
            None => Ok(Some(generator)),
        }
    }
}

/// Elsewhere an IN subquery gives FALSE for unknown, as in Spark. In ON it gives NULL, if the condition could tell.
fn with_unknown_in(condition: Expr) -> Result<Expr> {
    let three_valued = |part: Expr| match part {
        Expr::InSubquery(_) => when(part.clone(), lit(true)).when(!part, lit(false)).end().map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    };
    let rewritten = condition.transform_down(|part| match part {
        Expr::InSubquery(_) | Expr::Not(_) | Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }) => {
            Ok(Transformed::no(part))
        }
        other => Ok(Transformed::new(other.transform_up(three_valued)?.data, true, TreeNodeRecursion::Jump)),
    });
    Ok(rewritten.data()?)
}

pub(super) fn joined(
    mut left: Relation,
    mut right: Relation,
    kind: JoinKind,
    condition: Option<Expr>,
) -> Result<Relation> {
    let (join_type, pads_left, pads_right) = match kind {
        JoinKind::Inner | JoinKind::Cross => (JoinType::Inner, false, false),
        JoinKind::Left => (JoinType::Left, false, true),
        JoinKind::Right => (JoinType::Right, true, false),
        JoinKind::Full => (JoinType::Full, true, true),
        JoinKind::Semi => (JoinType::LeftSemi, false, false),
        JoinKind::Anti => (JoinType::LeftAnti, false, false),
    };
    for (side, _) in [(&mut left, pads_left), (&mut right, pads_right)].into_iter().filter(|(_, padded)| *padded) {
        side.columns.iter_mut().chain(&mut side.hidden).for_each(|column| column.nullable = true);
    }
    if !matches!(kind, JoinKind::Semi | JoinKind::Anti) {
        left.columns.append(&mut right.columns);
        left.hidden.append(&mut right.hidden);
    }
    Ok(Relation { plan: node::join(left.plan, right.plan, join_type, condition)?, ..left })
}
