//! Variables: declaring, assigning and reading them.

use std::collections::HashSet;

use firesteel_common::{DataType, Error, Result, bail, error, same_name};
use firesteel_functions::{Mode, Typed, cast};
use firesteel_plan::Query;
use firesteel_plan::command::{Command, Variable, VariableName};
use firesteel_syntax::ast::{self, ExprKind, QueryBody, Source};
use firesteel_syntax::parse_expression;

use super::constant::has_subquery;
use crate::analyzer::Analyzer;
use crate::relation::Relation;
use crate::scope::Env;

impl Analyzer<'_> {
    /// A script's own variables hide the session's. Views and functions see only the session's, if they are temporary.
    fn find_variable(&self, parts: &[String]) -> Option<(VariableName, &Variable)> {
        let (name, qualifier) = parts.split_last()?;
        let name = name.to_lowercase();
        let frames = self.session.frames.iter().enumerate().rev().filter(|_| self.sees_script);
        let mut local = frames.filter(|(_, frame)| match qualifier {
            [] => true,
            [label] => frame.label.as_ref().is_some_and(|known| same_name(known, label)),
            _ => false,
        });
        let local = local.find_map(|(position, frame)| Some((Some(position), frame.variables.get(&name)?)));
        let of_session = || Some((None, self.session.variables.get(&name).filter(|_| is_session(qualifier))?));
        let (frame, variable) = local.or_else(of_session).filter(|_| self.sees_temporary)?;
        Some((VariableName { frame, name }, variable))
    }

    /// The value of the variable that the first of `parts` name. The others are fields in it.
    pub fn variable(&self, parts: &[String]) -> Result<Option<Typed>> {
        let mut splits = (1..=parts.len()).rev().map(|length| parts.split_at(length));
        let Some((written, (name, variable), fields)) =
            splits.find_map(|(written, fields)| Some((written.last()?, self.find_variable(written)?, fields)))
        else {
            return Ok(None);
        };
        self.uses.borrow_mut().temporary = Some(format!("variable `{}`", name.name));
        let text = self.value_text(variable.value.clone(), &variable.data_type).unwrap_or_default();
        let scope = if name.frame.is_none() { "system.session." } else { "" };
        let value = Typed::literal(variable.value.clone(), variable.data_type.clone()).with_nullable(true);
        let value = value.with_label(format!("variablereference({scope}{}={text})", name.name));
        self.fields_of(Typed { name: Some(written.clone()), ..value }, fields).map(Some)
    }

    pub(super) fn declare(&self, declare: &ast::Declare) -> Result<Command> {
        let frame = self.session.frames.len().checked_sub(1);
        let names = declare.names.iter().map(|name| Ok(VariableName { frame, name: session_name(name)? }));
        let names = names.collect::<Result<Vec<_>>>()?;
        if let Some(name) = repeated(&names) {
            bail!("DUPLICATE_VARIABLE_NAME_INSIDE_DECLARE", "DECLARE names `{name}` twice.");
        }
        let existing = self.session.frames.last().map_or(&*self.session.variables, |frame| &frame.variables);
        if let Some(old) = names.iter().find(|new| !declare.or_replace && existing.contains_key(&new.name)) {
            bail!("VARIABLE_ALREADY_EXISTS", "The variable `{}` exists. Add OR REPLACE, or drop it.", old.name);
        }
        let value =
            declare.default.as_ref().map_or(Typed::null(DataType::Null), |default| self.standalone(&default.node))?;
        if has_subquery(&value.expr)? {
            bail!(
                "INVALID_DEFAULT_VALUE.SUBQUERY_EXPRESSION",
                "A DEFAULT cannot hold a subquery. Use SET VAR afterwards."
            );
        }
        let data_type = declare.data_type.as_ref().unwrap_or(&value.data_type).without_lengths();
        let value = self.assigned(Relation::one_row(), [(value, &data_type)])?;
        Ok(Command::Declare { names, default: declare.default.as_ref().map(|default| default.text.clone()), value })
    }

    pub(super) fn drop_variable(&self, name: &ast::Name, if_exists: bool) -> Result<Command> {
        let variable = session_name(name)?;
        if !if_exists && !self.session.variables.contains_key(&variable) {
            bail!("VARIABLE_NOT_FOUND", "There is no variable {name}. Add IF EXISTS to allow that.");
        }
        Ok(Command::DropVariable(variable))
    }

    /// The values are a select list in which each that is computed has its variable's name. So, as in Spark, the
    /// `b = a` of `SET VAR a = a + 1, b = a` sees the new value.
    pub(super) fn set_variables(&self, assignments: &[(ast::Name, ast::Expr)]) -> Result<Command> {
        let item = |(name, expr): &(ast::Name, ast::Expr)| {
            let is_computed = !matches!(expr.kind, ExprKind::Column(_));
            ast::SelectItem { expr: expr.clone(), aliases: Vec::from_iter(is_computed.then(|| name.last().to_owned())) }
        };
        let select = ast::Select { items: assignments.iter().map(item).collect(), ..Default::default() };
        self.set_from_query(&assignments.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>(), &select.into())
    }

    /// `query` with each variable's default in the place of a select item that is just DEFAULT.
    fn with_variable_defaults(&self, query: &ast::Query, variables: &[&Variable]) -> Result<ast::Query> {
        let mut query = query.clone();
        let QueryBody::Select(select) = &mut query.body else { return Ok(query) };
        let values = select.from.iter_mut().flat_map(|from| match &mut from.source {
            Source::Values(rows) => rows.as_mut_slice(),
            _ => &mut [],
        });
        for (item, variable) in values.chain([&mut select.items]).flat_map(|row| row.iter_mut().zip(variables)) {
            if matches!(&item.expr.kind, ExprKind::Column(name) if name.is_default()) {
                item.expr = parse_expression(variable.default.as_deref().unwrap_or("NULL"), &self.context.settings)?;
            }
        }
        Ok(query)
    }

    pub(super) fn set_from_query(&self, names: &[ast::Name], query: &ast::Query) -> Result<Command> {
        let (targets, variables) = self.targets(names)?;
        self.pass.takes_defaults.set(true);
        // A column that is named DEFAULT goes first.
        let source = match self.relation(query, Env::default()) {
            Err(error) if error.class() == "DEFAULT_PLACEMENT_INVALID" => {
                self.relation(&self.with_variable_defaults(query, &variables)?, Env::default())?
            }
            source => source?,
        };
        if source.columns.len() != targets.len() {
            let (variables, columns) = (targets.len(), source.columns.len());
            bail!(
                "ASSIGNMENT_ARITY_MISMATCH",
                "There are {variables} variables to set, and the query has {columns} columns."
            );
        }
        let values: Vec<_> =
            source.columns.iter().zip(variables).map(|(column, to)| (column.typed(), &to.data_type)).collect();
        Ok(Command::Assign { targets, values: self.assigned(source, values)? })
    }

    fn targets<'n>(
        &self,
        names: impl IntoIterator<Item = &'n ast::Name>,
    ) -> Result<(Vec<VariableName>, Vec<&Variable>)> {
        let found = names.into_iter().map(|name| self.find_variable(&name.parts).ok_or_else(|| unresolved(name)));
        let (targets, variables): (Vec<_>, Vec<_>) = found.collect::<Result<_>>()?;
        match repeated(&targets) {
            Some(name) => bail!("DUPLICATE_ASSIGNMENTS", "The variable `{name}` is set twice."),
            None => Ok((targets, variables)),
        }
    }

    /// `values` over `input`, each in its variable's type. As in Spark, the casts are ANSI's in either mode.
    fn assigned<'t>(&self, input: Relation, values: impl IntoIterator<Item = (Typed, &'t DataType)>) -> Result<Query> {
        let ansi = self.context.with_mode(Mode::Ansi);
        let columns = values
            .into_iter()
            .map(|(value, to)| Ok((cast::cast(value, to, &ansi)?.expr, self.attribute("value", to, true))));
        Relation::projected(input.plan, columns.collect::<Result<Vec<_>>>()?)?.into_query()
    }
}

fn is_session(qualifier: &[String]) -> bool {
    qualifier.len() <= 2
        && qualifier.iter().rev().zip(["session", "system"]).all(|(part, wanted)| same_name(part, wanted))
}

fn session_name(name: &ast::Name) -> Result<String> {
    if is_session(name.qualifier()) { Ok(name.last().to_lowercase()) } else { Err(unresolved(name)) }
}

fn unresolved(name: &ast::Name) -> Error {
    error!("UNRESOLVED_VARIABLE", "There is no variable {name} in system.session. DECLARE makes one.").at(name.offset)
}

fn repeated(names: &[VariableName]) -> Option<&str> {
    let mut seen = HashSet::new();
    names.iter().find(|name| !seen.insert(*name)).map(|name| name.name.as_str())
}
