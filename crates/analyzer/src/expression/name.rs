//! What a name in an expression refers to, by Spark's order of precedence.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use firesteel_common::{Error, Result, bail, closest, error, quote_identifier, quote_if_needed};
use firesteel_functions::{Typed, collection};
use firesteel_syntax::ast;
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::relation::Attribute;
use crate::scope::{Clause, Names, Outer, Scope, Within};

/// The functions that need no parentheses.
const BARE_FUNCTIONS: [&str; 6] =
    ["current_date", "current_timestamp", "current_time", "current_user", "user", "session_user"];

/// A qualifier is at most a catalog, a database and a table.
const LONGEST_QUALIFIER: usize = 3;

const SUGGESTIONS: usize = 5;

pub(crate) struct Reference {
    pub value: Typed,
    /// The column, if the name is that of a whole column of the query's own rows.
    pub attribute: Option<Attribute>,
}

impl From<Typed> for Reference {
    fn from(value: Typed) -> Self {
        Self { value, attribute: None }
    }
}

/// A column that the first parts of a name stand for. The other parts are fields in it.
#[derive(Clone, Copy)]
pub(crate) struct Match<'a, 'n> {
    pub attribute: &'a Attribute,
    /// The column's name, as it was written.
    pub written: &'n str,
    pub fields: &'n [String],
}

impl Analyzer<'_> {
    pub fn name(&self, name: &ast::Name, scope: Scope<'_>) -> Result<Reference> {
        let found = self.find_name(&name.parts, scope).map_err(|error| error.at(name.offset))?;
        found.ok_or_else(|| {
            if name.is_default() && self.pass.takes_defaults.get() {
                return error!(
                    "DEFAULT_PLACEMENT_INVALID",
                    "DEFAULT must be a whole value of the outermost SELECT or VALUES."
                )
                .at(name.offset);
            }
            let output = scope.output.map_or(&[][..], |output| output.columns);
            unresolved_column(name, output.iter().chain(scope.input.columns))
        })
    }

    pub fn find_name(&self, parts: &[String], scope: Scope<'_>) -> Result<Option<Reference>> {
        if let Some(value) = self.lambda_parameter(parts, scope)? {
            return Ok(Some(value.into()));
        }
        if let Some(found) = self.local_column(parts, scope)? {
            return self.reference(found, scope).map(Some);
        }
        if let Some(value) = self.bare_function(parts, scope)? {
            return Ok(Some(value.into()));
        }
        if let Some(value) = self.lateral_alias(parts, scope)? {
            return Ok(Some(value.into()));
        }
        if let Some(outer) = scope.env.outer
            && let Some(found) = self.local_column(parts, outer.scope)?
        {
            return Ok(Some(self.outer_column(found, outer)?.into()));
        }
        if let Some(value) = self.function_parameter(parts, scope)? {
            return Ok(Some(value.into()));
        }
        Ok(self.variable(parts)?.map(Into::into))
    }

    fn lambda_parameter(&self, parts: &[String], scope: Scope<'_>) -> Result<Option<Typed>> {
        let Some((first, fields)) = parts.split_first() else { return Ok(None) };
        let lambdas = std::iter::successors(scope.lambda, |lambda| lambda.enclosing);
        let mut parameters = lambdas.flat_map(|lambda| lambda.names.iter().zip(lambda.values));
        let Some((_, value)) = parameters.find(|(name, _)| self.same(name, first)) else { return Ok(None) };
        let mut value = value.clone().with_label("namedlambdavariable()");
        value.name = Some(first.clone());
        self.fields_of(value, fields).map(Some)
    }

    /// A column of FROM, or of the select list in the clauses that follow it.
    fn local_column<'a, 'n>(&self, parts: &'n [String], scope: Scope<'a>) -> Result<Option<Match<'a, 'n>>> {
        let input = || self.find_column(parts, scope.input);
        let Some(output) = scope.output else { return input() };
        let output = || self.find_column(parts, output);
        let in_aggregate = matches!(scope.within, Within::Aggregate | Within::AggregateFilter);
        match scope.clause {
            Clause::GroupBy => Ok(input()?.or_else(|| self.first_select_item(parts, scope))),
            _ if in_aggregate => either(input, output),
            Clause::Having { keys_only: false } => either(input, output),
            Clause::Having { keys_only: true } => match input() {
                Ok(Some(found)) if self.is_grouping_key(found, scope) => Ok(Some(found)),
                other => output()?.map_or(other, |found| Ok(Some(found))),
            },
            _ => either(output, input),
        }
    }

    /// Whether the column is grouped by, and has the fields that the name asks for.
    fn is_grouping_key(&self, found: Match<'_, '_>, scope: Scope<'_>) -> bool {
        scope.block.is_some_and(|block| block.is_key(&found.attribute.slot))
            && self.fields_of(found.attribute.typed(), found.fields).is_ok()
    }

    /// GROUP BY takes the first select item of a name, however many there are.
    fn first_select_item<'a, 'n>(&self, parts: &'n [String], scope: Scope<'a>) -> Option<Match<'a, 'n>> {
        let [written] = parts else { return None };
        let attribute = scope.output?.named(written).into_iter().find(|item| self.same(&item.name, written))?;
        Some(Match { attribute, written, fields: &[] })
    }

    /// The longest qualifier wins: `a.b` is column `b` of table `a` before it is field `b` of column `a`.
    pub fn find_column<'a, 'n>(&self, parts: &'n [String], names: &Names<'a>) -> Result<Option<Match<'a, 'n>>> {
        for hidden in [false, true] {
            for split in (0..parts.len().min(LONGEST_QUALIFIER + 1)).rev() {
                let (qualifier, written, fields) = (&parts[..split], &parts[split], &parts[split + 1..]);
                let is_found = |column: &&Attribute| split > 0 || column.is_metadata;
                let mut found =
                    if hidden { names.hidden.iter().filter(is_found).collect() } else { names.named(written) };
                found.retain(|column| self.same(&column.name, written) && self.is_qualified_by(column, qualifier));
                let Some(&attribute) = found.first() else { continue };
                if found.iter().any(|other| other.origin != attribute.origin) {
                    bail!(
                        "AMBIGUOUS_REFERENCE",
                        "Reference {} is ambiguous, could be: [{}]. Qualify it, or rename one of the columns.",
                        quoted(parts),
                        found.iter().map(|column| quoted(&column.full_name())).sorted().join(", ")
                    );
                }
                return Ok(Some(Match { attribute, written, fields }));
            }
        }
        Ok(None)
    }

    pub fn is_qualified_by(&self, column: &Attribute, qualifier: &[String]) -> bool {
        qualifier.len() <= column.qualifier.len()
            && qualifier.iter().rev().zip(column.qualifier.iter().rev()).all(|(a, b)| self.same(a, b))
    }

    fn reference(&self, found: Match<'_, '_>, scope: Scope<'_>) -> Result<Reference> {
        let attribute = Attribute { name: found.written.to_owned(), ..found.attribute.clone() };
        let value = match (scope.clause, scope.block) {
            (Clause::GroupBy, Some(block)) => block.definition(&attribute),
            _ => attribute.typed(),
        };
        Ok(Reference {
            value: self.fields_of(value, found.fields)?,
            attribute: found.fields.is_empty().then_some(attribute),
        })
    }

    pub fn fields_of(&self, value: Typed, fields: &[String]) -> Result<Typed> {
        fields.iter().try_fold(value, |value, field| collection::field(value, field, &self.context))
    }

    fn bare_function(&self, parts: &[String], scope: Scope<'_>) -> Result<Option<Typed>> {
        let [name] = parts else { return Ok(None) };
        if name.eq_ignore_ascii_case("grouping__id") {
            let id = self.grouping_function("grouping_id", Vec::new(), scope)?.with_label("grouping__id");
            return Ok(Some(Typed { name: None, ..id }));
        }
        let function = BARE_FUNCTIONS.iter().find(|function| function.eq_ignore_ascii_case(name));
        function.map(|function| self.context.call(function, Vec::new())).transpose()
    }

    fn lateral_alias(&self, parts: &[String], scope: Scope<'_>) -> Result<Option<Typed>> {
        let Some((name, fields)) = parts.split_first() else { return Ok(None) };
        let mut aliases = scope.lateral.iter().filter(|alias| self.same(&alias.name, name));
        let Some(alias) = aliases.next() else { return Ok(None) };
        if aliases.next().is_some() {
            bail!("AMBIGUOUS_LATERAL_COLUMN_ALIAS", "Several select items before this one are named `{name}`.");
        }
        match scope.within {
            Within::Nothing => {}
            Within::Window => bail!(
                "UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_WINDOW",
                "A window function cannot use the alias `{name}` of the same select list. Repeat its expression."
            ),
            Within::Aggregate | Within::AggregateFilter => bail!(
                "UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_AGGREGATE_FUNC",
                "An aggregate cannot use the alias `{name}` of the same select list. Repeat its expression."
            ),
        }
        let mut value = alias.typed().with_label(format!("lateralAliasReference({name})"));
        value.name = Some(name.clone());
        self.fields_of(value, fields).map(Some)
    }

    pub fn outer_column(&self, found: Match<'_, '_>, outer: &Outer<'_>) -> Result<Typed> {
        let attribute = Attribute { name: found.written.to_owned(), ..found.attribute.clone() };
        let label = format!("outer({})", attribute.full_name().into_iter().map(quote_if_needed).join("."));
        outer.labels.borrow_mut().push(attribute.name.clone());
        self.fields_of(self.take_from(outer, attribute.typed())?.with_label(label), found.fields)
    }

    /// Makes a value of the outer query usable in its subquery.
    pub fn take_from(&self, outer: &Outer<'_>, value: Typed) -> Result<Typed> {
        let expr = self.seen_from_subquery(value.expr)?;
        expr.apply(|node| {
            if matches!(node, Expr::OuterReferenceColumn(..)) {
                outer.references.borrow_mut().insert(node.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Typed { expr, ..value })
    }

    fn function_parameter(&self, parts: &[String], scope: Scope<'_>) -> Result<Option<Typed>> {
        let find = |name: &str| self.parameters.values.iter().find(|(parameter, _)| self.same(parameter, name));
        let qualified = match parts {
            [function, name, fields @ ..] if self.same(function, &self.parameters.function) => {
                find(name).map(|found| (found, fields))
            }
            _ => None,
        };
        let found = qualified.or_else(|| parts.split_first().and_then(|(name, fields)| Some((find(name)?, fields))));
        let Some(((name, value), fields)) = found else { return Ok(None) };
        let mut value = value.clone().with_label(name);
        value.name = Some(name.clone());
        for outer in std::iter::successors(scope.env.outer, |outer| outer.scope.env.outer) {
            value = self.take_from(outer, value)?;
        }
        self.fields_of(value, fields).map(Some)
    }
}

/// What `first` finds, or else `second`. A fault in the first counts only if the second finds nothing.
fn either<T>(
    first: impl FnOnce() -> Result<Option<T>>,
    second: impl FnOnce() -> Result<Option<T>>,
) -> Result<Option<T>> {
    match first() {
        Ok(None) => second(),
        Err(error) => second()?.map_or(Err(error), |found| Ok(Some(found))),
        found => found,
    }
}

fn quoted(parts: &[impl AsRef<str>]) -> String {
    parts.iter().map(|part| quote_identifier(part.as_ref())).join(".")
}

pub(crate) fn unresolved_column<'a>(name: &ast::Name, candidates: impl IntoIterator<Item = &'a Attribute>) -> Error {
    let like_written = |column: &Attribute| {
        let full = column.full_name();
        quoted(&full[full.len().saturating_sub(name.parts.len())..])
    };
    let candidates: Vec<_> = candidates.into_iter().map(like_written).collect();
    let missing = format!("A column, variable, or function parameter with name {name} cannot be resolved.");
    let error = match closest(&name.to_string(), candidates.iter().map(String::as_str), SUGGESTIONS).as_slice() {
        [] => error!("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "{missing}"),
        close => {
            error!("UNRESOLVED_COLUMN.WITH_SUGGESTION", "{missing} Did you mean one of these? [{}].", close.join(", "))
        }
    };
    error.at(name.offset)
}
