//! The FROM clause: a source, its sample and alias, and the steps that follow it.

use firesteel_common::{Result, bail};
use firesteel_functions::Typed;
use firesteel_syntax::ast::{self, SampleSize, Source, Step};
use recursive::recursive;

use super::hint::with_join_hint;
use crate::analyzer::Analyzer;
use crate::node;
use crate::relation::Relation;
use crate::scope::{Env, Hints};

/// Spark's qualifier for a subquery that has no alias.
const UNNAMED_SUBQUERY: &str = "__auto_generated_subquery_name";

impl Analyzer<'_> {
    #[recursive]
    pub(super) fn from(&self, from: &ast::Relation, hints: Hints<'_>, env: Env<'_>) -> Result<Relation> {
        let first = self.aliased_source(from, hints, env).map_err(|error| error.at(from.offset))?;
        from.steps.iter().try_fold(first, |input, step| self.step(input, step, hints, env))
    }

    pub(super) fn step(&self, input: Relation, step: &Step, hints: Hints<'_>, env: Env<'_>) -> Result<Relation> {
        match step {
            Step::Join(join) => self.join(input, join, hints, env).map_err(|error| error.at(join.offset)),
            Step::LateralView(view) => self.lateral_view(input, view, env),
            Step::Pivot(pivot) => self.pivot(input, pivot, env).map_err(|error| error.at(pivot.offset)),
            Step::Unpivot(unpivot) => self.unpivot(input, unpivot, env).map_err(|error| error.at(unpivot.offset)),
        }
    }

    fn aliased_source(&self, from: &ast::Relation, hints: Hints<'_>, env: Env<'_>) -> Result<Relation> {
        let (mut relation, mismatch) = match &from.source {
            Source::Table { name, options } => (self.named_relation(name, options, env)?, "ASSIGNMENT_ARITY_MISMATCH"),
            Source::Query(query) => {
                (self.relation(query, env)?.qualified([UNNAMED_SUBQUERY.to_owned()]), "ASSIGNMENT_ARITY_MISMATCH")
            }
            Source::Nested(inner) => (self.from(inner, hints, env)?, "ASSIGNMENT_ARITY_MISMATCH"),
            Source::Values(rows) => (self.values(rows, env)?, "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH"),
            Source::Function(call) => (self.table_function(call, env)?, "NUM_TABLE_VALUE_ALIASES_MISMATCH"),
        };
        if let Some(sample) = &from.sample {
            relation = self.sample(relation, sample, env)?;
        }
        if let Some(alias) = &from.alias {
            check_alias_count(&alias.columns, relation.columns.len(), mismatch)?;
            relation = relation.renamed(&alias.columns).qualified([alias.name.clone()]);
        }
        Ok(match (&from.alias, &from.source) {
            (Some(alias), _) => with_join_hint(relation, std::slice::from_ref(&alias.name), hints),
            (None, Source::Table { name, .. }) => with_join_hint(relation, &name.parts, hints),
            (None, _) => relation,
        })
    }

    pub(super) fn sample(&self, input: Relation, sample: &ast::Sample, env: Env<'_>) -> Result<Relation> {
        match &sample.size {
            SampleSize::Rows(count) => {
                let count = self.row_count(count, &input, env)?;
                Ok(input.map_plan(|plan| node::limit(plan, None, Some(count))))
            }
            SampleSize::Fraction(fraction) if !(0.0..=1.0).contains(fraction) => {
                bail!("INVALID_PARAMETER_VALUE", "TABLESAMPLE takes from 0 to 100 percent of the rows.")
            }
            SampleSize::Fraction(fraction) => {
                let random = self.context.call("rand", sample.seed.map(Typed::long).into_iter().collect())?;
                Ok(input.map_plan(|plan| node::filter(plan, random.expr.lt(datafusion::logical_expr::lit(*fraction)))))
            }
        }
    }
}

/// A list of column aliases, if there is one, must name every column.
pub(super) fn check_alias_count(aliases: &[String], columns: usize, class: &'static str) -> Result<()> {
    if aliases.is_empty() || aliases.len() == columns {
        return Ok(());
    }
    let message = format!("The aliases ({}) must be as many as the columns, which are {columns}.", aliases.join(", "));
    Err(firesteel_common::Error::new(class, message))
}
