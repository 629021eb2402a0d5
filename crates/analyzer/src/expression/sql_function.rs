//! Calls of functions written in SQL. The body takes the place of the call, with the arguments in the place of its
//! parameters, so the optimizer sees through it.

use std::sync::Arc;

use datafusion::logical_expr::Expr;
use firesteel_catalog::{Function, Returns};
use firesteel_common::{Error, Field, Result, Settings, TableName, bail};
use firesteel_functions::{Typed, cast};
use firesteel_syntax::ast::{self, ExprKind, FunctionBody, QueryBody};
use firesteel_syntax::{parse_expression, parse_query};
use itertools::Itertools;

use super::call::place_named;
use super::expansion::count_nodes;
use crate::Need;
use crate::analyzer::{Analyzer, Parameters};
use crate::command::has_subquery;
use crate::relation::Relation;
use crate::scope::{Env, Scope};

const MAX_DEPTH: usize = 100;

impl Analyzer<'_> {
    /// A temporary function, or else one in the catalog.
    pub fn sql_function(&self, name: &ast::Name) -> Result<Option<Arc<Function>>> {
        let temporary = self.session.temporary_functions.get(&name.last().to_lowercase());
        if let Some(function) = temporary.filter(|_| self.sees_temporary && name.qualifier().is_empty()) {
            self.uses.borrow_mut().temporary = Some(format!("function {name}"));
            return Ok(Some(Arc::clone(function)));
        }
        if name.parts.len() > 3 {
            bail!("IDENTIFIER_TOO_MANY_NAME_PARTS", "{name} has too many parts. Write function or database.function.");
        }
        let name = self.table_name(name)?;
        self.lookups.functions.get(&name).cloned().ok_or_else(|| self.pending(Need::Function(name)))
    }

    pub fn for_function(
        &self,
        name: &TableName,
        values: Vec<(String, Typed)>,
        database: &str,
        settings: &Settings,
    ) -> Self {
        let mut analyzer = self.nested(database, settings);
        analyzer.sees_temporary = name.database.is_empty();
        analyzer.parameters = Parameters { function: name.table.clone(), values };
        analyzer
    }

    pub(super) fn call_scalar(&self, function: &Function, call: &ast::Call, scope: Scope<'_>) -> Result<Typed> {
        let Returns::Scalar(returns) = &function.returns else {
            bail!("NOT_A_SCALAR_FUNCTION", "{} returns a table. Call it in FROM.", call.name);
        };
        let (value, label) = self.in_body(function, call, scope, |body| {
            let expr = parse_expression(&format!("({}\n)", function.text), &body.context.settings)?;
            let value = body.scalar_body(match expr.kind {
                ExprKind::Subquery(query) => FunctionBody::Query(query),
                _ => FunctionBody::Expr(expr),
            })?;
            body.check_expansion(&value.expr)?;
            cast::cast(value, returns, &body.context)
        })?;
        if scope.lambda.is_some() && has_subquery(&value.expr)? {
            return Err(Error::unsupported(format_args!("{}, which runs a query, inside a lambda", call.name)));
        }
        Ok(Typed { label, name: None, ..value })
    }

    pub fn call_table(&self, function: &Function, call: &ast::Call, scope: Scope<'_>) -> Result<Relation> {
        let Returns::Table(fields) = &function.returns else {
            bail!("NOT_A_TABLE_FUNCTION", "{} returns one value. Call it in an expression.", call.name);
        };
        let (rows, _) = self.in_body(function, call, scope, |body| {
            body.check_random_arguments(|_| true)?;
            body.returned_rows(
                body.relation(&parse_query(&function.text, &body.context.settings)?, Env::default())?,
                fields,
            )
        })?;
        Ok(rows.qualified([function.name.table.clone()]))
    }

    /// Runs `resolve` on an analyzer for the function's body. Returns Spark's name for the call, too.
    fn in_body<T>(
        &self,
        function: &Function,
        call: &ast::Call,
        scope: Scope<'_>,
        resolve: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<(T, String)> {
        if call.distinct
            || call.filter.is_some()
            || call.over.is_some()
            || call.ignore_nulls.is_some()
            || !call.within_group.is_empty()
        {
            bail!("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", "{} is not an aggregate function.", call.name);
        }
        let given = self.given_arguments(function, call, scope)?;
        let label =
            format!("{}({})", function.name.dotted(), given.iter().flatten().map(|value| &value.label).join(", "));
        self.uses.borrow_mut().data |= function.reads_data;
        self.open_function(&function.name)?;
        let outcome = Settings::of(&function.settings).and_then(|settings| {
            let mut body = self.for_function(&function.name, Vec::new(), &function.database, &settings);
            let values = function.parameters.iter().zip(given).map(|(parameter, value)| {
                let value =
                    value.map_or_else(|| body.stored_expression(parameter.default.as_deref().unwrap_or("NULL")), Ok)?;
                Ok((parameter.field.name.clone(), cast::cast(value, &parameter.field.data_type, &self.context)?))
            });
            body.parameters.values = values.collect::<Result<_>>()?;
            resolve(&body)
        });
        self.pass.open_functions.borrow_mut().pop();
        Ok((outcome.map_err(Error::without_place)?, label))
    }

    fn open_function(&self, name: &TableName) -> Result<()> {
        let mut open = self.pass.open_functions.borrow_mut();
        if open.contains(name) {
            let path = open.iter().chain([name]).map(|name| &name.table).join(" -> ");
            bail!("CYCLIC_FUNCTION_REFERENCE", "A function cannot call itself: {path}.");
        }
        if open.len() == MAX_DEPTH {
            bail!("LIMIT_EXCEEDED", "SQL functions call each other more than {MAX_DEPTH} deep.");
        }
        open.push(name.clone());
        // Parsing and resolving a body costs about as much as this many nodes.
        self.count_expansion(20)
    }

    /// For each parameter, its argument, or `None` where its default applies.
    fn given_arguments(&self, function: &Function, call: &ast::Call, scope: Scope<'_>) -> Result<Vec<Option<Typed>>> {
        let names: Vec<_> = function.parameters.iter().map(|parameter| &parameter.field.name).collect();
        let mut given: Vec<_> = self.expressions(&call.arguments, scope)?.into_iter().map(Some).collect();
        let required = function.parameters.iter().take_while(|parameter| parameter.default.is_none()).count();
        if given.len() > names.len() || (call.named.is_empty() && given.len() < required) {
            bail!(
                "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                "{} takes ({}), but got {} arguments.",
                call.name,
                names.iter().join(", "),
                given.len()
            );
        }
        given.resize(names.len(), None);
        for (position, value) in place_named(call, &names, call.arguments.len())? {
            given[position] = Some(self.expression(value, scope)?);
        }
        match given[..required].iter().position(Option::is_none) {
            Some(missing) => {
                bail!("REQUIRED_PARAMETER_NOT_FOUND", "{} needs a value for `{}`.", call.name, names[missing])
            }
            None => Ok(given),
        }
    }

    /// `RETURN SELECT x` needs no subquery.
    pub fn scalar_body(&self, body: FunctionBody) -> Result<Typed> {
        let query = match body {
            FunctionBody::Expr(expr) => return self.standalone(&expr),
            FunctionBody::Query(query) => query,
        };
        match only_expression(&query).and_then(|expr| self.standalone(expr).ok()) {
            Some(value) => Ok(value),
            None => self.standalone(&ast::Expr { offset: query.offset, kind: ExprKind::Subquery(query) }),
        }
    }

    fn check_expansion(&self, body: &Expr) -> Result<()> {
        self.count_copies(body, 1)?;
        let in_subquery = has_subquery(body)?;
        self.check_random_arguments(|argument| in_subquery || count_nodes(body, |node| node == argument) != Ok(1))
    }

    /// Each use of a parameter evaluates its argument, and a random one would differ from use to use.
    fn check_random_arguments(&self, may_repeat: impl Fn(&Expr) -> bool) -> Result<()> {
        match self.parameters.values.iter().find(|(_, value)| value.expr.is_volatile() && may_repeat(&value.expr)) {
            Some((name, _)) => Err(Error::unsupported(format_args!(
                "a random value for `{name}` of `{}`. Compute it in a subquery first",
                self.parameters.function
            ))),
            None => Ok(()),
        }
    }

    pub fn returned_rows(&self, rows: Relation, fields: &[Field]) -> Result<Relation> {
        if rows.columns.len() != fields.len() {
            let (declared, found) = (fields.len(), rows.columns.len());
            bail!(
                "USER_DEFINED_FUNCTIONS.RETURN_COLUMN_COUNT_MISMATCH",
                "RETURNS has {declared} columns, and the query has {found}."
            );
        }
        let columns = rows.columns.iter().zip(fields).map(|(column, field)| {
            let value = cast::cast(column.typed(), &field.data_type.without_lengths(), &self.context)?;
            Ok((self.attribute_for(&field.name, &value), value))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Relation::projected(rows.plan, columns.into_iter().map(|(attribute, value)| (value.expr, attribute)))
    }
}

/// The one item of a query that is `SELECT item` and no more.
fn only_expression(query: &ast::Query) -> Option<&ast::Expr> {
    let QueryBody::Select(select) = &query.body else { return None };
    let bare = ast::Select { items: select.items.clone(), offset: select.offset, ..Default::default() };
    let is_bare =
        **select == bare && query.with.is_none() && query.pipes.is_empty() && query.organization == Default::default();
    select.items.iter().exactly_one().ok().filter(|_| is_bare).map(|item| &item.expr)
}
