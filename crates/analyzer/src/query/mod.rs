//! Queries: from the syntax tree to a relation.

mod block;
mod cte;
mod from;
mod generator;
mod group_by;
mod grouping;
mod hint;
mod join;
mod organization;
mod pipe;
mod pivot;
mod recursion;
mod select;
mod set_operation;
mod table;
mod table_function;
mod time_window;
mod unpivot;
mod values;
mod view;

pub(crate) use block::Block;
pub(crate) use cte::Ctes;
use firesteel_common::Result;
use firesteel_syntax::ast::{self, QueryBody};
use recursive::recursive;

use crate::analyzer::Analyzer;
use crate::relation::Relation;
use crate::scope::Env;

impl Analyzer<'_> {
    #[recursive]
    pub fn relation(&self, query: &ast::Query, env: Env<'_>) -> Result<Relation> {
        self.with_ctes(query.with.as_ref(), env, |env| {
            let relation = self.organized_body(&query.body, &query.organization, env)?;
            query.pipes.iter().try_fold(relation, |input, pipe| {
                self.pipe(input, &pipe.operator, env).map_err(|error| error.at(pipe.offset))
            })
        })
    }

    /// A SELECT is resolved together with its ORDER BY, which may use columns and aggregates that it does not select.
    fn organized_body(&self, body: &QueryBody, organization: &ast::Organization, env: Env<'_>) -> Result<Relation> {
        let relation = match without_parentheses(body) {
            QueryBody::Select(select) => {
                return self.select(select, organization, env).map_err(|error| error.at(select.offset));
            }
            QueryBody::Nested(query) => self.relation(query, env)?,
            QueryBody::SetOperation { operator, all, inputs, offset } => {
                let inputs = inputs.iter().map(|input| self.body(input, env)).collect::<Result<_>>()?;
                self.set_operation(*operator, *all, inputs).map_err(|error| error.at(*offset))?
            }
        };
        self.organize(relation, organization, env)
    }

    #[recursive]
    fn body(&self, body: &QueryBody, env: Env<'_>) -> Result<Relation> {
        self.organized_body(body, &ast::Organization::default(), env)
    }
}

/// The body inside any parentheses that add no clause of their own.
fn without_parentheses(mut body: &QueryBody) -> &QueryBody {
    while let QueryBody::Nested(query) = body
        && query.with.is_none()
        && query.pipes.is_empty()
        && query.organization == ast::Organization::default()
    {
        body = &query.body;
    }
    body
}
