//! What a name can refer to at each place in a statement.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use datafusion::logical_expr::Expr;
use firesteel_functions::Typed;
use firesteel_syntax::ast;
use indexmap::IndexSet;

use crate::query::{Block, Ctes};
use crate::relation::Attribute;

/// What a query sees of the statement around it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Env<'a> {
    pub ctes: Option<&'a Ctes<'a>>,
    /// The query that this one is a subquery expression or lateral subquery of.
    pub outer: Option<&'a Outer<'a>>,
}

/// The place where a subquery stands, and what the subquery has taken from there.
pub(crate) struct Outer<'a> {
    pub scope: Scope<'a>,
    /// One for each reference. Spark's name for the subquery lists them.
    pub labels: RefCell<Vec<String>>,
    pub references: RefCell<IndexSet<Expr>>,
}

impl<'a> Outer<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self { scope, labels: RefCell::default(), references: RefCell::default() }
    }

    /// The subquery's environment.
    pub fn env(&self) -> Env<'_> {
        Env { ctes: self.scope.env.ctes, outer: Some(self) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clause {
    Select,
    /// A pipe's SELECT, EXTEND or SET, which take no aggregates.
    PipeSelect,
    Where,
    GroupBy,
    /// With `keys_only`, a column of the input hides a select item of its name only if it is a grouping key.
    Having {
        keys_only: bool,
    },
    OrderBy,
    Other,
}

/// The innermost function around an expression that restricts what it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Within {
    Nothing,
    Aggregate,
    AggregateFilter,
    Window,
}

/// What an expression sees.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub env: Env<'a>,
    pub clause: Clause,
    pub within: Within,
    /// The columns of FROM.
    pub input: &'a Names<'a>,
    /// The select list, for the clauses that follow it.
    pub output: Option<&'a Names<'a>>,
    /// The select items to the left that have an alias.
    pub lateral: &'a [Attribute],
    /// Where aggregates and window functions go.
    pub block: Option<&'a Block<'a>>,
    pub lambda: Option<&'a LambdaParameters<'a>>,
}

impl<'a> Scope<'a> {
    pub fn new(env: Env<'a>, clause: Clause, input: &'a Names<'a>) -> Self {
        Self { env, clause, within: Within::Nothing, input, output: None, lateral: &[], block: None, lambda: None }
    }

    pub fn in_clause(self, clause: Clause) -> Self {
        Self { clause, ..self }
    }

    pub fn within(self, within: Within) -> Self {
        Self { within, ..self }
    }

    pub fn collecting(self, block: &'a Block<'a>) -> Self {
        Self { block: Some(block), ..self }
    }
}

pub(crate) struct LambdaParameters<'a> {
    pub names: &'a [String],
    pub values: &'a [Typed],
    pub enclosing: Option<&'a LambdaParameters<'a>>,
}

/// The hints of the SELECT whose FROM clause is being resolved.
pub(crate) type Hints<'a> = &'a [ast::Hint];

/// The columns of a relation, by name.
#[derive(Default)]
pub(crate) struct Names<'a> {
    pub columns: &'a [Attribute],
    pub hidden: &'a [Attribute],
    searches: Cell<usize>,
    /// Positions in `columns`, by lower-case name.
    index: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> Names<'a> {
    /// Building the index costs about as much as this many searches without it.
    const SEARCHES_BEFORE_INDEX: usize = 32;

    pub fn new(columns: &'a [Attribute], hidden: &'a [Attribute]) -> Self {
        Self { columns, hidden, ..Self::default() }
    }

    /// The visible columns that have this name in any case.
    pub fn named(&self, name: &str) -> Vec<&'a Attribute> {
        if self.searches.replace(self.searches.get() + 1) < Self::SEARCHES_BEFORE_INDEX {
            return self.columns.iter().filter(|column| firesteel_common::same_name(&column.name, name)).collect();
        }
        let index = self.index.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            for (position, column) in self.columns.iter().enumerate() {
                index.entry(column.name.to_lowercase()).or_default().push(position);
            }
            index
        });
        index.get(&name.to_lowercase()).into_iter().flatten().map(|position| &self.columns[*position]).collect()
    }
}
