//! WITH. A CTE is resolved once; each use reads the same plan, into slots of its own.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use firesteel_common::{Error, Result};
use firesteel_plan::Shared;
use firesteel_syntax::ast;

use super::from::check_alias_count;
use crate::analyzer::Analyzer;
use crate::relation::{Attribute, Relation};
use crate::scope::{Env, Outer};

/// The CTEs of one WITH clause that have been resolved so far.
pub(crate) struct Ctes<'a> {
    pub(super) tables: Vec<Cte>,
    pub(super) enclosing: Option<&'a Ctes<'a>>,
    /// The query whose columns these CTEs may read.
    pub(super) outer: Option<&'a Outer<'a>>,
}

pub(super) struct Cte {
    pub name: String,
    /// An error where the name may not be used.
    pub relation: Result<Relation>,
    pub is_correlated: bool,
    pub uses: Cell<usize>,
}

impl Cte {
    pub fn new(name: &str, relation: Result<Relation>) -> Self {
        Self { name: name.to_owned(), relation, is_correlated: false, uses: Cell::new(0) }
    }
}

impl Analyzer<'_> {
    /// Runs `resolve` with the CTEs of `with` in sight.
    pub fn with_ctes<T>(
        &self,
        with: Option<&ast::With>,
        env: Env<'_>,
        resolve: impl FnOnce(Env<'_>) -> Result<T>,
    ) -> Result<T> {
        let Some(with) = with else { return resolve(env) };
        let mut ctes = Ctes { tables: Vec::new(), enclosing: env.ctes, outer: env.outer };
        for cte in &with.tables {
            let resolved = self.cte(cte, with.recursive, Env { ctes: Some(&ctes), ..env });
            ctes.tables.push(resolved.map_err(|error| error.at(cte.offset))?);
        }
        resolve(Env { ctes: Some(&ctes), ..env })
    }

    fn cte(&self, cte: &ast::Cte, recursive: bool, env: Env<'_>) -> Result<Cte> {
        let outer_references = || env.outer.map_or(0, |outer| outer.labels.borrow().len());
        let before = outer_references();
        let relation = if recursive { self.recursive_cte(cte, env)? } else { self.relation(&cte.query, env)? };
        let mut relation = with_cte_columns(relation, cte)?.narrowed()?;
        let is_correlated = outer_references() > before;
        let reads_parameters = !self.parameters.values.is_empty();
        if !is_correlated && !reads_parameters {
            let id = self.new_id();
            relation = relation.map_plan(|plan| Shared { id, input: Arc::new(plan) }.into());
        }
        Ok(Cte { is_correlated, ..Cte::new(&cte.name, Ok(relation)) })
    }

    pub(super) fn cte_reference(&self, name: &ast::Name, env: Env<'_>) -> Result<Option<Relation>> {
        let [name] = name.parts.as_slice() else { return Ok(None) };
        let mut clauses = std::iter::successors(env.ctes, |ctes| ctes.enclosing);
        let found = clauses.find_map(|ctes| Some((ctes, ctes.tables.iter().rfind(|cte| self.same(&cte.name, name))?)));
        let Some((ctes, cte)) = found else { return Ok(None) };
        if cte.is_correlated && ctes.outer.map(std::ptr::from_ref) != env.outer.map(std::ptr::from_ref) {
            return Err(Error::unsupported("a subquery over a CTE that reads columns of an outer query"));
        }
        cte.uses.set(cte.uses.get() + 1);
        let Relation { plan, columns, .. } = cte.relation.clone()?;
        let mut origins = HashMap::new();
        let columns = columns.iter().map(|column| {
            let copy = self.copy_of(column);
            (column.slot.column(), Attribute { origin: *origins.entry(column.origin).or_insert(copy.slot.id), ..copy })
        });
        Relation::projected(plan, columns).map(Some)
    }
}

pub(super) fn with_cte_columns(relation: Relation, cte: &ast::Cte) -> Result<Relation> {
    check_alias_count(&cte.columns, relation.columns.len(), "ASSIGNMENT_ARITY_MISMATCH")?;
    Ok(relation.renamed(&cte.columns))
}
