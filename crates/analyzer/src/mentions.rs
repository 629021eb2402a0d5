//! Lists the tables that a query names, so that the engine can fetch them all at once.
//!
//! Resolving stops at the first table that is not at hand. The list only saves passes: what it leaves out is asked for
//! in a later one.

use firesteel_syntax::ast::{self, ExprKind, QueryBody, Source, Step};
use recursive::recursive;
use std::collections::HashSet;

use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    /// If the pass ended for want of a table, asks for the others too.
    pub fn ask_for_mentions<'q>(&self, with: Option<&'q ast::With>, queries: impl IntoIterator<Item = &'q ast::Query>) {
        if self.pass.needs.borrow().is_empty() {
            return;
        }
        let mut mentions = Mentions::default();
        mentions.with(with);
        queries.into_iter().for_each(|query| mentions.query(query));
        for (name, options) in mentions.tables {
            if !matches!(name.parts.as_slice(), [table] if mentions.ctes.contains(&table.to_lowercase())) {
                // Only the need that this notes matters. A real fault comes up again where the name is resolved.
                self.readable(name, options).ok();
            }
        }
    }
}

#[derive(Default)]
struct Mentions<'q> {
    tables: Vec<(&'q ast::Name, &'q ast::Pairs)>,
    ctes: HashSet<String>,
}

impl<'q> Mentions<'q> {
    fn with(&mut self, with: Option<&'q ast::With>) {
        for cte in with.iter().flat_map(|with| &with.tables) {
            self.ctes.insert(cte.name.to_lowercase());
            self.query(&cte.query);
        }
    }

    fn query(&mut self, query: &'q ast::Query) {
        self.with(query.with.as_ref());
        self.body(&query.body);
    }

    #[recursive]
    fn body(&mut self, body: &'q QueryBody) {
        match body {
            QueryBody::Nested(query) => self.query(query),
            QueryBody::SetOperation { inputs, .. } => inputs.iter().for_each(|input| self.body(input)),
            QueryBody::Select(select) => {
                select.from.iter().for_each(|from| self.relation(from));
                let items = select.items.iter().map(|item| &item.expr);
                items.chain(&select.filter).chain(&select.having).for_each(|expr| self.expression(expr));
            }
        }
    }

    #[recursive]
    fn relation(&mut self, relation: &'q ast::Relation) {
        match &relation.source {
            Source::Table { name, options } => self.tables.push((name, options)),
            Source::Query(query) => self.query(query),
            Source::Nested(inner) => self.relation(inner),
            Source::Values(_) | Source::Function(_) => {}
        }
        for step in &relation.steps {
            if let Step::Join(join) = step {
                self.relation(&join.right);
            }
        }
    }

    #[recursive]
    fn expression(&mut self, expr: &'q ast::Expr) {
        match &expr.kind {
            ExprKind::Subquery(query) | ExprKind::Exists(query) | ExprKind::InSubquery { query, .. } => {
                self.query(query);
            }
            ExprKind::Operator { operands, .. } | ExprKind::And(operands) | ExprKind::Or(operands) => {
                operands.iter().for_each(|operand| self.expression(operand));
            }
            _ => {}
        }
    }
}
