//! Calls of functions: finding the function, and arranging its arguments.

use firesteel_common::{Error, Result, bail, closest, error, quote_identifier};
use firesteel_functions::{Call, Function, Kind, Lambda, Modifiers, Typed, all_functions, lookup};
use firesteel_syntax::ast::{self, ExprKind};
use itertools::Itertools;

use super::lambda::WrittenLambda;
use crate::analyzer::Analyzer;
use crate::scope::{Clause, Scope, Within};

/// A call of a built-in function, with its arguments resolved.
pub(super) struct Prepared<'a> {
    function: &'static Function,
    pub name: String,
    pub args: Vec<Typed>,
    named: Vec<(&'static str, Typed)>,
    lambdas: Vec<WrittenLambda<'a>>,
    pub modifiers: Modifiers,
    /// ` FILTER (WHERE ...)`, if the call has one.
    filter_label: String,
}

/// The built-in function that `call` names.
pub(crate) fn built_in(call: &ast::Call) -> Option<&'static Function> {
    lookup(simple_name(call)?)
}

/// A function that the analyzer itself calls.
pub(super) fn known_function(name: &str) -> Result<&'static Function> {
    lookup(name).ok_or_else(|| Error::internal(format!("there is no function {name}")))
}

/// The name of the function, unless it has a database.
pub(crate) fn simple_name(call: &ast::Call) -> Option<&str> {
    call.name.qualifier().is_empty().then(|| call.name.last())
}

impl Analyzer<'_> {
    pub(super) fn call(&self, call: &ast::Call, scope: Scope<'_>) -> Result<Typed> {
        match simple_name(call).map(str::to_ascii_lowercase).as_deref() {
            Some(name @ ("grouping" | "grouping_id")) => {
                return self.grouping_function(name, self.expressions(&call.arguments, scope)?, scope);
            }
            Some("window" | "session_window") => {
                return self.time_window_column(self.expressions(&call.arguments, scope)?, scope);
            }
            Some("window_time") => return self.window_time(self.expressions(&call.arguments, scope)?),
            _ => {}
        }
        let Some(function) = built_in(call) else { return self.unknown_function(call, scope) };
        match (function.kind, &call.over) {
            (Kind::Aggregate | Kind::Window, Some(window)) => self.window_call(function, call, window, scope),
            (_, Some(_)) if !call.within_group.is_empty() => {
                bail!("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", "{} takes no WITHIN GROUP.", call.name)
            }
            (_, Some(_)) => bail!(
                "UNSUPPORTED_EXPR_FOR_WINDOW",
                "{} is not an aggregate or window function, so it cannot have an OVER clause.",
                call.name
            ),
            (Kind::Aggregate, None) => self.aggregate_call(function, call, scope),
            (Kind::Window, None) => {
                bail!("WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", "The window function {} needs an OVER clause.", call.name)
            }
            (Kind::Generator, None) if matches!(scope.clause, Clause::Select | Clause::PipeSelect) => bail!(
                "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
                "The generator {} cannot be part of an expression. Make it a select item of its own.",
                call.name
            ),
            (Kind::Generator, None) => bail!(
                "UNSUPPORTED_GENERATOR.OUTSIDE_SELECT",
                "The generator {} cannot be used here. Use it in SELECT, FROM or LATERAL VIEW.",
                call.name
            ),
            (Kind::Scalar | Kind::Internal, None) => self.plain_call(function, call, scope),
        }
    }

    pub fn plain_call(&self, function: &'static Function, call: &ast::Call, scope: Scope<'_>) -> Result<Typed> {
        self.finish(self.prepare(function, call, scope)?)
    }

    pub fn unknown_function(&self, call: &ast::Call, scope: Scope<'_>) -> Result<Typed> {
        if let Some(function) = self.sql_function(&call.name)? {
            return self.call_scalar(&function, call, scope);
        }
        if let Some(value) = simple_name(call).map_or(Ok(None), |name| self.input_file(name, call, scope))? {
            return Ok(value);
        }
        Err(simple_name(call).and_then(firesteel_functions::unbuilt).unwrap_or_else(|| unresolved_routine(&call.name)))
    }

    pub(super) fn prepare<'s>(
        &'s self,
        function: &'static Function,
        call: &'s ast::Call,
        scope: Scope<'s>,
    ) -> Result<Prepared<'s>> {
        let (mut values, mut lambdas) = (Vec::new(), Vec::new());
        for argument in &call.arguments {
            match &argument.kind {
                ExprKind::Lambda { parameters, body } => {
                    lambdas.push(WrittenLambda { analyzer: self, scope, names: parameters, body });
                }
                _ if counts_rows(function, call) => {}
                _ => values.push(argument),
            }
        }
        let mut args = self.arguments(values, scope)?;
        let named = self.named_arguments(function, call, &mut args, scope)?;
        let filter = call.filter.as_ref().map(|filter| self.aggregate_filter(filter, scope)).transpose()?;
        let filter_label = filter.iter().map(|filter| format!(" FILTER (WHERE {})", filter.label)).collect();
        let within_group = self.sort_values(&call.within_group, scope)?.into_iter();
        let modifiers = Modifiers {
            distinct: call.distinct,
            filter: filter.map(|filter| filter.expr),
            ignore_nulls: call.ignore_nulls,
            within_group: within_group.map(|item| (item.value, !item.descending, item.nulls_first)).collect(),
            over: None,
        };
        let name = call.name.last().to_ascii_lowercase();
        Ok(Prepared { function, name, args, named, lambdas, modifiers, filter_label })
    }

    pub(super) fn finish(&self, prepared: Prepared<'_>) -> Result<Typed> {
        let Prepared { function, name, args, named, lambdas, modifiers, filter_label } = prepared;
        let mut call = Call::new(function, &name, args, &self.context);
        call.named = named;
        call.lambdas = lambdas.iter().map(|lambda| lambda as &dyn Lambda).collect();
        call.modifiers = modifiers;
        let mut result = call.resolve()?;
        result.label.push_str(&filter_label);
        Ok(result)
    }

    fn aggregate_filter(&self, filter: &ast::Expr, scope: Scope<'_>) -> Result<Typed> {
        let condition = self.expression(filter, scope.within(Within::AggregateFilter))?;
        if condition.data_type != firesteel_common::DataType::Boolean {
            bail!(
                "INVALID_AGGREGATE_FILTER.NOT_BOOLEAN",
                "The FILTER condition \"{}\" is not BOOLEAN.",
                condition.label
            );
        }
        if condition.expr.is_volatile() {
            bail!(
                "INVALID_AGGREGATE_FILTER.NON_DETERMINISTIC",
                "The FILTER condition \"{}\" is not deterministic. Compute it in a subquery.",
                condition.label
            );
        }
        Ok(condition)
    }

    /// Appends to `args` the named arguments that continue them without a gap, and returns the others in order.
    fn named_arguments(
        &self,
        function: &'static Function,
        call: &ast::Call,
        args: &mut Vec<Typed>,
        scope: Scope<'_>,
    ) -> Result<Vec<(&'static str, Typed)>> {
        if !call.named.is_empty() && function.parameters.is_empty() {
            bail!("NAMED_PARAMETERS_NOT_SUPPORTED", "{} takes no named arguments. Give them by position.", call.name);
        }
        let mut later = Vec::new();
        for (position, value) in place_named(call, function.parameters, args.len())? {
            let value = self.expression(value, scope)?;
            if position == args.len() { args.push(value) } else { later.push((function.parameters[position], value)) }
        }
        if !later.is_empty() && args.len() < *function.arity.start() {
            bail!(
                "REQUIRED_PARAMETER_NOT_FOUND",
                "{} needs a value for its parameter `{}`.",
                call.name,
                function.parameters[args.len()]
            );
        }
        Ok(later)
    }
}

/// Each named argument with the position of its parameter, in order. The first `taken` parameters have values already.
pub(crate) fn place_named<'c>(
    call: &'c ast::Call,
    parameters: &[impl AsRef<str>],
    taken: usize,
) -> Result<Vec<(usize, &'c ast::Expr)>> {
    let mut placed: Vec<(usize, &ast::Expr)> = Vec::new();
    for (name, value) in &call.named {
        let Some(position) = parameters.iter().position(|parameter| parameter.as_ref().eq_ignore_ascii_case(name))
        else {
            let known = parameters.iter().map(|parameter| quote_identifier(parameter.as_ref())).join(", ");
            bail!("UNRECOGNIZED_PARAMETER_NAME", "{} has no parameter `{name}`. It has: {known}.", call.name);
        };
        if position < taken {
            bail!(
                "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT.BOTH_POSITIONAL_AND_NAMED",
                "The parameter `{name}` of {} is given both by position and by name.",
                call.name
            );
        }
        if placed.iter().any(|(other, _)| *other == position) {
            bail!(
                "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT.DOUBLE_NAMED_ARGUMENT_REFERENCE",
                "The parameter `{name}` of {} is named twice.",
                call.name
            );
        }
        placed.push((position, value));
    }
    placed.sort_by_key(|(position, _)| *position);
    Ok(placed)
}

/// Whether this is `count(*)`.
fn counts_rows(function: &Function, call: &ast::Call) -> bool {
    function.name == "count"
        && !call.distinct
        && matches!(call.arguments.as_slice(), [ast::Expr { kind: ExprKind::Star(star), .. }] if **star == ast::Star::default())
}

pub(crate) fn unresolved_routine(name: &ast::Name) -> Error {
    let close = closest(name.last(), all_functions().flat_map(Function::names), 3).into_iter();
    let close = close.map(quote_identifier).join(", ");
    error!("UNRESOLVED_ROUTINE", "Cannot resolve routine {name}. Did you mean one of these? [{close}].").at(name.offset)
}
