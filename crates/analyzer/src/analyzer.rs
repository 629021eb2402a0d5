//! The state of one pass over a statement, and the ways into it.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::Expr;
use firesteel_catalog::Table;
use firesteel_common::settings::sql;
use firesteel_common::{Result, Settings, same_name};
use firesteel_functions::{Context, Typed};
use firesteel_plan::{Query, Statement};
use firesteel_syntax::ast;
use indexmap::IndexSet;

use crate::scope::{Clause, Env, Names, Scope};
use crate::slot::Slots;
use crate::{Analysis, Lookups, Need, SessionState};

/// Resolves a statement, or says which tables must be added to `lookups` first.
pub fn analyze(statement: &ast::Statement, session: &SessionState, lookups: &Lookups) -> Result<Analysis> {
    let pass = Pass::default();
    let outcome = Analyzer::new(session, lookups, &pass).statement(statement);
    let needs = pass.needs.into_inner();
    if needs.is_empty() { Ok(Analysis::Done(Box::new(outcome?))) } else { Ok(Analysis::Needs(Vec::from_iter(needs))) }
}

/// What the statement shares with the views and functions under it.
#[derive(Default)]
pub(crate) struct Pass {
    pub slots: RefCell<Slots>,
    pub needs: RefCell<IndexSet<Need>>,
    /// The views that are being read, outermost first.
    pub open_views: RefCell<Vec<Arc<Table>>>,
}

/// The arguments of the SQL function whose body is being resolved.
#[derive(Default)]
pub(crate) struct Parameters {
    pub function: String,
    pub values: Vec<(String, Typed)>,
}

/// Resolves one text: the statement, or the body of a view or function.
pub(crate) struct Analyzer<'a> {
    pub session: &'a SessionState,
    pub lookups: &'a Lookups,
    pub pass: &'a Pass,
    pub context: Context,
    /// The database of a table that is named without one.
    pub database: String,
    /// False inside a permanent view, which means the same in every session.
    pub sees_temporary: bool,
    /// The collation of string literals, and of casts to STRING.
    pub collation: Option<Arc<str>>,
    pub parameters: Parameters,
    /// The tables and views that this text names, and whether each is temporary.
    pub read: RefCell<Vec<(Arc<Table>, bool)>>,
    pub case_sensitive: bool,
}

impl<'a> Analyzer<'a> {
    fn new(session: &'a SessionState, lookups: &'a Lookups, pass: &'a Pass) -> Self {
        Self {
            session,
            lookups,
            pass,
            context: Context {
                parse_schema: firesteel_syntax::parse_schema,
                ..Context::new(&session.settings, &session.user, &session.database)
            },
            database: session.database.clone(),
            sees_temporary: true,
            collation: None,
            parameters: Parameters::default(),
            read: RefCell::default(),
            case_sensitive: session.settings.get(&sql::CASE_SENSITIVE),
        }
    }

    /// An analyzer for text that was stored with its own current database and settings.
    pub fn nested(&self, database: &str, settings: &Settings) -> Self {
        let mut context = Context::new(settings, &self.session.user, &self.session.database);
        (context.now, context.parse_schema) = (self.context.now, self.context.parse_schema);
        Self {
            context,
            database: database.to_owned(),
            sees_temporary: self.sees_temporary,
            case_sensitive: settings.get(&sql::CASE_SENSITIVE),
            ..Self::new(self.session, self.lookups, self.pass)
        }
    }

    fn statement(&self, statement: &ast::Statement) -> Result<Statement> {
        match statement {
            ast::Statement::Query(query) => self.query(query).map(Statement::Query),
            ast::Statement::Insert { with, inserts } => self.inserts(with.as_ref(), inserts).map(Statement::Write),
            ast::Statement::Explain { statement, .. } => Ok(Statement::Explain(Box::new(self.statement(statement)?))),
            ast::Statement::Command(command) => self.command(command),
        }
    }

    /// A query that stands on its own.
    pub fn query(&self, query: &ast::Query) -> Result<Query> {
        self.relation(query, Env::default()).inspect_err(|_| self.ask_for_mentions(None, [query]))?.into_query()
    }

    /// An expression that has no columns to refer to.
    pub fn standalone(&self, expr: &ast::Expr) -> Result<Typed> {
        self.expression(expr, Scope::new(Env::default(), Clause::Other, &Names::default()))
    }

    /// An expression over the columns of `table`, which appear in it under their own names.
    pub fn over_table(&self, expr: &ast::Expr, table: &Table) -> Result<Typed> {
        let columns: Vec<_> = table.columns.iter().map(|column| self.stored_attribute(&column.field)).collect();
        let typed = self.expression(expr, Scope::new(Env::default(), Clause::Where, &Names::new(&columns, &[])))?;
        let named = typed.expr.transform_up(|node| {
            Ok(match columns.iter().find(|column| column.slot.is(&node)) {
                Some(column) => Transformed::yes(Expr::Column(Column::new_unqualified(&column.name))),
                None => Transformed::no(node),
            })
        });
        Ok(Typed { expr: named.data()?, ..typed })
    }

    /// Whether two names of columns or aliases are the same.
    pub fn same(&self, a: &str, b: &str) -> bool {
        if self.case_sensitive { a == b } else { same_name(a, b) }
    }
}
