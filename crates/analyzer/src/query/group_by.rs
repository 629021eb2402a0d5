//! GROUP BY: its expressions, ordinals and aliases, ALL, and ROLLUP, CUBE and GROUPING SETS.

use std::collections::BTreeSet;

use firesteel_common::settings::sql;
use firesteel_common::{Result, bail, error};
use firesteel_functions::Typed;
use firesteel_syntax::ast::{self, ExprKind, Literal};
use itertools::Itertools;
use recursive::recursive;

use super::Block;
use super::grouping::{Grouping, KeySet, Keys};
use super::select::SelectList;
use crate::analyzer::Analyzer;
use crate::scope::Scope;
use crate::slot::slots_read;

/// Each set is one more copy of every input row.
const MAX_GROUPING_SETS: usize = 1 << 16;

pub(super) fn has_sets(group_by: &ast::GroupBy) -> bool {
    group_by.items.iter().any(|item| !matches!(item, ast::Grouping::Expr(_)))
}

/// Whether `expr` is the word ALL, and no column has that name.
pub(super) fn is_all(analyzer: &Analyzer<'_>, expr: &ast::Expr, scope: Scope<'_>) -> bool {
    let ExprKind::Column(name) = &expr.kind else { return false };
    matches!(name.parts.as_slice(), [word] if word.eq_ignore_ascii_case("all"))
        && std::iter::once(scope.input)
            .chain(scope.output)
            .all(|names| matches!(analyzer.find_column(&name.parts, names), Ok(None)))
}

impl Analyzer<'_> {
    /// How the block groups its rows, if it does.
    pub(super) fn group_by(
        &self,
        select: &ast::Select,
        list: &SelectList,
        scope: Scope<'_>,
        block: &Block<'_>,
    ) -> Result<Option<Grouping>> {
        let mut clause = GroupByClause { analyzer: self, list, scope, block, keys: Keys::default() };
        let Some(group_by) = &select.group_by else {
            let is_grouped = select.having.is_some() || block.has_aggregates();
            return is_grouped.then(|| Grouping::new(self, clause.keys, None, scope.input, block)).transpose();
        };
        if let [ast::Grouping::Expr(only)] = group_by.items.as_slice()
            && is_all(self, only, scope)
        {
            clause.all()?;
            return Ok(Some(Grouping::new(self, clause.keys, None, scope.input, block)?.inferred()));
        }
        clause.set(&group_by.columns)?;
        let mut sets = vec![KeySet::new()];
        for item in &group_by.items {
            match clause.sets(item)?.as_slice() {
                [only] => sets.iter_mut().for_each(|set| set.extend(only)),
                several => {
                    check_set_count(sets.len().saturating_mul(several.len()))?;
                    sets = sets.iter().cartesian_product(several).map(|(a, b)| a | b).collect();
                }
            }
        }
        Grouping::new(self, clause.keys, has_sets(group_by).then_some(sets), scope.input, block).map(Some)
    }
}

struct GroupByClause<'a> {
    analyzer: &'a Analyzer<'a>,
    list: &'a SelectList,
    scope: Scope<'a>,
    block: &'a Block<'a>,
    keys: Keys,
}

impl GroupByClause<'_> {
    /// GROUP BY ALL: each select item that reads no aggregate.
    fn all(&mut self) -> Result<()> {
        for item in &self.list.items {
            let value = self.block.definition(item);
            let uses = self.block.uses(&value.expr)?;
            if !(uses.aggregate || uses.window || uses.item) {
                self.keys.add(value);
            }
        }
        Ok(())
    }

    #[recursive]
    fn sets(&mut self, item: &ast::Grouping) -> Result<Vec<KeySet>> {
        Ok(match item {
            ast::Grouping::Expr(expr) => vec![self.set(std::slice::from_ref(expr))?],
            ast::Grouping::Set(exprs) => vec![self.set(exprs)?],
            ast::Grouping::Rollup(levels) => {
                let levels = self.each_set(levels)?;
                (0..=levels.len()).rev().map(|kept| levels[..kept].iter().flatten().copied().collect()).collect()
            }
            ast::Grouping::Cube(dimensions) => {
                check_set_count(2usize.saturating_pow(u32::try_from(dimensions.len())?))?;
                let dimensions = self.each_set(dimensions)?;
                let chosen = dimensions.iter().powerset().map(|chosen| chosen.into_iter().flatten().copied().collect());
                chosen.collect::<Vec<_>>().into_iter().rev().collect()
            }
            ast::Grouping::Sets(items) => {
                let mut sets = Vec::new();
                for item in items {
                    sets.extend(self.sets(item)?);
                    check_set_count(sets.len())?;
                }
                sets
            }
        })
    }

    fn each_set(&mut self, sets: &[Vec<ast::Expr>]) -> Result<Vec<KeySet>> {
        sets.iter().map(|exprs| self.set(exprs)).collect()
    }

    fn set(&mut self, exprs: &[ast::Expr]) -> Result<KeySet> {
        let mut set = BTreeSet::new();
        for expr in exprs {
            let key = self.key(expr).map_err(|error| error.at(expr.offset))?;
            set.insert(self.keys.add(key));
        }
        Ok(set)
    }

    fn key(&self, expr: &ast::Expr) -> Result<Typed> {
        let ordinal = match expr.kind {
            ExprKind::Literal(Literal::Int(position)) if self.analyzer.context.settings.get(&sql::GROUP_BY_ORDINAL) => {
                Some(position)
            }
            _ => None,
        };
        let key = match ordinal {
            Some(position) => self.selected(position)?,
            None => self.analyzer.expression(expr, self.scope)?,
        };
        let (uses, label) = (self.block.uses(&key.expr)?, &key.label);
        match ordinal {
            Some(position) if uses.aggregate => {
                bail!("GROUP_BY_POS_AGGREGATE", "GROUP BY {position} refers to \"{label}\", which is an aggregate.")
            }
            None if uses.aggregate => bail!("GROUP_BY_AGGREGATE", "GROUP BY cannot hold the aggregate \"{label}\"."),
            _ if uses.window => bail!(
                "UNSUPPORTED_EXPR_FOR_OPERATOR",
                "GROUP BY cannot hold the window function \"{label}\". Compute it in a subquery."
            ),
            _ if uses.item => {
                let generated = self.list.generators.iter().flat_map(|generator| &generator.columns);
                let reads = slots_read(&key.expr)?;
                match generated.into_iter().any(|column| reads.contains(&column.slot.id)) {
                    true => bail!(
                        "UNSUPPORTED_GENERATOR.OUTSIDE_SELECT",
                        "GROUP BY cannot use \"{label}\", which a generator makes. Use LATERAL VIEW."
                    ),
                    false => bail!(
                        "UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_GROUP_BY",
                        "GROUP BY cannot use \"{label}\", which reads another select item. Repeat that item's expression."
                    ),
                }
            }
            _ => Ok(key),
        }
    }

    fn selected(&self, position: i32) -> Result<Typed> {
        if self.list.has_star {
            bail!(
                "STAR_GROUP_BY_POS",
                "GROUP BY cannot use positions in a select list that has `*`. Name the columns."
            );
        }
        let item = at_position(&self.list.items, position).ok_or_else(|| {
            error!(
                "GROUP_BY_POS_OUT_OF_RANGE",
                "GROUP BY position {position} is not in the select list, which has {} items.",
                self.list.items.len()
            )
        })?;
        Ok(self.block.definition(item))
    }
}

/// Positions count from 1.
pub(super) fn at_position<T>(items: &[T], position: i32) -> Option<&T> {
    items.get(usize::try_from(position).ok()?.checked_sub(1)?)
}

fn check_set_count(count: usize) -> Result<()> {
    if count > MAX_GROUPING_SETS {
        bail!(
            "LIMIT_EXCEEDED",
            "GROUP BY makes more than {MAX_GROUPING_SETS} grouping sets. List those that you need."
        );
    }
    Ok(())
}
