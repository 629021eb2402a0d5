//! Hints: those that pick a way to join, and those that redistribute a query's rows. Others are ignored, as in Spark.

use std::sync::Arc;

use firesteel_common::{Result, bail, same_name};
use firesteel_plan::{Distribution, Exchange, Hint, JoinStrategy};
use firesteel_syntax::ast::{self, ExprKind, Literal};

use crate::analyzer::Analyzer;
use crate::expression::SortValue;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Hints, Names, Scope};

fn join_strategy(hint: &ast::Hint) -> Option<JoinStrategy> {
    match hint.name.as_str() {
        "BROADCAST" | "BROADCASTJOIN" | "MAPJOIN" => Some(JoinStrategy::Broadcast),
        "MERGE" | "SHUFFLE_MERGE" | "MERGEJOIN" => Some(JoinStrategy::Merge),
        "SHUFFLE_HASH" => Some(JoinStrategy::ShuffleHash),
        "SHUFFLE_REPLICATE_NL" => Some(JoinStrategy::NestedLoop),
        _ => None,
    }
}

/// A hint takes a name with or without quotes.
fn written_name(argument: &ast::Expr) -> Option<&[String]> {
    match &argument.kind {
        ExprKind::Column(name) => Some(name.parts.as_slice()),
        ExprKind::Literal(Literal::String(name)) => Some(std::slice::from_ref(name)),
        _ => None,
    }
}

fn hinted(relation: Relation, strategy: JoinStrategy) -> Relation {
    relation.map_plan(|plan| Hint { input: Arc::new(plan), strategy }.into())
}

/// Marks a relation in FROM if a join hint gives its name.
pub(super) fn with_join_hint(relation: Relation, name: &[String], hints: Hints<'_>) -> Relation {
    let names_it = |argument: &ast::Expr| {
        let Some(parts) = written_name(argument) else { return false };
        parts.len() <= name.len() && parts.iter().rev().zip(name.iter().rev()).all(|(a, b)| same_name(a, b))
    };
    match hints.iter().filter(|hint| hint.arguments.iter().any(names_it)).find_map(join_strategy) {
        Some(strategy) => hinted(relation, strategy),
        None => relation,
    }
}

impl Analyzer<'_> {
    /// Applies the hints that concern a SELECT's own result. The first is applied last, so it wins.
    /// `unselected` are columns that only the plan has.
    pub(super) fn apply_hints(
        &self,
        relation: Relation,
        hints: Hints<'_>,
        unselected: &[Attribute],
        env: Env<'_>,
    ) -> Result<Relation> {
        hints.iter().rev().try_fold(relation, |relation, hint| match join_strategy(hint) {
            Some(strategy) if hint.arguments.is_empty() => Ok(hinted(relation, strategy)),
            _ => self.redistribute(relation, hint, unselected, env).map_err(|error| error.at(hint.offset)),
        })
    }

    /// The columns of FROM that the hints name.
    pub(super) fn hinted_columns(&self, hints: Hints<'_>, input: &Names<'_>) -> Vec<Attribute> {
        let arguments = hints.iter().filter(|hint| join_strategy(hint).is_none()).flat_map(|hint| &hint.arguments);
        arguments
            .filter_map(|argument| Some(self.find_column(written_name(argument)?, input).ok()??.attribute.clone()))
            .collect()
    }

    fn redistribute(
        &self,
        relation: Relation,
        hint: &ast::Hint,
        unselected: &[Attribute],
        env: Env<'_>,
    ) -> Result<Relation> {
        let name = hint.name.as_str();
        if !matches!(name, "COALESCE" | "REPARTITION" | "REPARTITION_BY_RANGE" | "REBALANCE") {
            return Ok(relation);
        }
        let (partitions, columns) = match hint.arguments.split_first() {
            Some((ast::Expr { kind: ExprKind::Literal(Literal::Int(count @ 1..)), .. }, columns)) => {
                (Some(usize::try_from(*count)?), columns)
            }
            _ => (None, hint.arguments.as_slice()),
        };
        let (input, output) = (Names::new(unselected, &[]), relation.names());
        let scope = Scope { output: Some(&output), ..Scope::new(env, Clause::Other, &input) };
        let key = |column: &ast::Expr| match written_name(column) {
            Some(parts) => Ok(self.name(&ast::Name { parts: parts.to_vec(), offset: column.offset }, scope)?.value),
            None => bail!(
                "INVALID_PARAMETER_VALUE",
                "The {name} hint takes a number of partitions above 0, then column names."
            ),
        };
        let keys = columns.iter().map(key).collect::<Result<Vec<_>>>()?;
        let hashed = || keys.iter().map(|key| Ok(self.grouping_key(key.clone())?.expr)).collect::<Result<_>>();
        let ascending =
            |key: &_| self.sort_key(SortValue { value: Clone::clone(key), descending: false, nulls_first: true });
        let distribution = match (name, partitions, keys.is_empty()) {
            ("COALESCE", Some(_), true) => Distribution::Coalesce,
            ("COALESCE", ..) => {
                bail!("INVALID_PARAMETER_VALUE", "The COALESCE hint takes just a number of partitions.")
            }
            ("REPARTITION" | "REPARTITION_BY_RANGE", _, true) => Distribution::RoundRobin,
            ("REPARTITION", _, false) => Distribution::Hash(hashed()?),
            ("REBALANCE", ..) => Distribution::Rebalance(hashed()?),
            _ => Distribution::Range(keys.iter().map(ascending).collect::<Result<_>>()?),
        };
        Ok(relation
            .map_plan(|plan| Exchange { input: Arc::new(plan), distribution, partitions, sort_by: Vec::new() }.into()))
    }
}
