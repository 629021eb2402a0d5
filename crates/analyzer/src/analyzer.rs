//! The state of one pass over a statement, and the ways into it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::Expr;
use firesteel_catalog::Table;
use firesteel_common::settings::sql;
use firesteel_common::{Result, Settings, TableName, same_name};
use firesteel_functions::{Context, Typed};
use firesteel_plan::{Query, Statement};
use firesteel_syntax::ast;
use indexmap::IndexSet;

use crate::relation::Relation;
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

/// Parses a statement, whose `IDENTIFIER(...)` may read the session's variables.
pub fn parse(text: &str, session: &SessionState) -> Result<ast::Statement> {
    let evaluate =
        |argument: &_| Analyzer::new(session, &Lookups::default(), &Pass::default()).identifier_text(argument);
    firesteel_syntax::parse_with(text, &session.settings, &evaluate)
}

/// The position of each column that was added with a DEFAULT, and its value in files that are older than it.
pub fn existing_defaults(table: &Table) -> Result<Vec<(usize, ScalarValue)>> {
    let added =
        table.columns.iter().enumerate().filter_map(|(at, column)| Some((at, column.existing_default.as_ref()?)));
    let values = added.map(|(at, text)| {
        let (session, lookups, pass) = Default::default();
        Ok(Analyzer::new(&session, &lookups, &pass).stored_expression(text)?.constant()?.map(|value| (at, value)))
    });
    values.filter_map(Result::transpose).collect()
}

/// What the statement shares with the views and functions under it.
#[derive(Default)]
pub(crate) struct Pass {
    pub slots: RefCell<Slots>,
    pub needs: RefCell<IndexSet<Need>>,
    /// The views that are being read, outermost first.
    pub open_views: RefCell<Vec<Arc<Table>>>,
    pub open_functions: RefCell<Vec<TableName>>,
    /// How many nodes have been added by calls of SQL functions, and by operands that are repeated.
    pub expansion: Cell<usize>,
    /// How many EXECUTE IMMEDIATE statements the current one is inside.
    pub immediate_depth: Cell<usize>,
    pub has_recursion: Cell<bool>,
    /// Whether the statement is one in which DEFAULT can stand for a value.
    pub takes_defaults: Cell<bool>,
}

/// What a text depends on, besides the tables that it names.
#[derive(Default)]
pub(crate) struct Uses {
    /// A variable or a temporary function, as a message names it.
    pub temporary: Option<String>,
    /// Whether it calls a function that reads tables.
    pub data: bool,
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
    /// False inside any view or function, which knows nothing of a running script's variables.
    pub sees_script: bool,
    pub uses: RefCell<Uses>,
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
            sees_script: true,
            uses: RefCell::default(),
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
            sees_script: false,
            case_sensitive: settings.get(&sql::CASE_SENSITIVE),
            ..Self::new(self.session, self.lookups, self.pass)
        }
    }

    pub fn statement(&self, statement: &ast::Statement) -> Result<Statement> {
        match statement {
            ast::Statement::Query(query) => self.query(query).map(Statement::Query),
            ast::Statement::Insert { with, inserts } => self.inserts(with.as_ref(), inserts).map(Statement::Write),
            ast::Statement::Explain { statement, .. } => Ok(Statement::Explain(Box::new(self.statement(statement)?))),
            ast::Statement::Command(command) => self.command(command),
        }
    }

    /// A query that stands on its own.
    pub fn query(&self, query: &ast::Query) -> Result<Query> {
        self.outermost(query)?.into_query()
    }

    pub fn outermost(&self, query: &ast::Query) -> Result<Relation> {
        self.relation(query, Env::default()).inspect_err(|_| self.ask_for_mentions(None, [query]))
    }

    /// An expression that has no columns to refer to.
    pub fn standalone(&self, expr: &ast::Expr) -> Result<Typed> {
        self.expression(expr, Scope::new(Env::default(), Clause::Other, &Names::default()))
    }

    /// The same, from text that was kept, such as a DEFAULT.
    pub fn stored_expression(&self, text: &str) -> Result<Typed> {
        let value =
            firesteel_syntax::parse_expression(text, &self.context.settings).and_then(|expr| self.standalone(&expr));
        value.map_err(firesteel_common::Error::without_place)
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
