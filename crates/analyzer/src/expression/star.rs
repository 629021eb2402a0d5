//! `*`, `t.*`, `struct.*` their EXCEPT lists, and column names that are regular expressions.

use firesteel_common::settings::sql;
use firesteel_common::{DataType, Result, bail, error};
use firesteel_functions::Typed;
use firesteel_functions::string::regex::JavaRegex;
use firesteel_syntax::ast::{self, ExprKind};
use itertools::Itertools;

use super::name::Match;
use super::{Reference, unresolved_column};
use crate::analyzer::Analyzer;
use crate::relation::Attribute;
use crate::scope::{Clause, Names, Scope};

impl Analyzer<'_> {
    /// The arguments of a function, where each star stands for its columns.
    pub fn arguments<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
        scope: Scope<'_>,
    ) -> Result<Vec<Typed>> {
        let mut arguments = Vec::new();
        for expr in exprs {
            match self.expansion(expr, scope).map_err(|error| error.at(expr.offset))? {
                Some(columns) => arguments.extend(columns.into_iter().map(|column| column.value)),
                None => arguments.push(self.expression(expr, scope)?),
            }
        }
        Ok(arguments)
    }

    /// The columns that `expr` stands for, each with a name, if it is a star or a pattern.
    pub fn expansion(&self, expr: &ast::Expr, scope: Scope<'_>) -> Result<Option<Vec<Reference>>> {
        match &expr.kind {
            ExprKind::Star(star) if star.except.is_empty() => self.expand(&star.qualifier, scope).map(Some),
            ExprKind::Star(star) => self.leave_out(self.expand(&star.qualifier, scope)?, &star.except).map(Some),
            ExprKind::Column(name) if self.is_pattern(name, scope) => self.matching(name, scope).map(Some),
            _ => Ok(None),
        }
    }

    /// A name that needs backquotes is a pattern in the select list, if the session says so.
    fn is_pattern(&self, name: &ast::Name, scope: Scope<'_>) -> bool {
        scope.clause == Clause::Select
            && !name.last().chars().all(|c| c.is_alphanumeric() || c == '_')
            && self.context.settings.get(&sql::QUOTED_REGEX_COLUMN_NAMES)
    }

    fn matching(&self, name: &ast::Name, scope: Scope<'_>) -> Result<Vec<Reference>> {
        let flags = if self.case_sensitive { "" } else { "(?i)" };
        let pattern = JavaRegex::new(&format!(r"{flags}\A(?:{})\z", name.last()))?;
        let mut matching = Vec::new();
        for column in self.expand(name.qualifier(), scope)? {
            if pattern.is_match(column.value.name.as_deref().unwrap_or_default())? {
                matching.push(column);
            }
        }
        Ok(matching)
    }

    fn expand(&self, qualifier: &[String], scope: Scope<'_>) -> Result<Vec<Reference>> {
        let own = self.columns_under(qualifier, scope.input);
        if qualifier.is_empty() || !own.is_empty() {
            let whole = |column: &Attribute| Reference { value: column.typed(), attribute: Some(column.clone()) };
            return Ok(own.into_iter().map(whole).collect());
        }
        if self.find_column(qualifier, scope.input)?.is_none()
            && let Some(outer) = scope.env.outer
            && let columns @ [_, ..] = self.columns_under(qualifier, outer.scope.input).as_slice()
        {
            let whole = columns.iter().map(|attribute| Match { attribute, written: &attribute.name, fields: &[] });
            return whole.map(|found| Ok(self.outer_column(found, outer)?.into())).collect();
        }
        let Some(Reference { value, .. }) = self.find_name(qualifier, scope)? else {
            bail!(
                "CANNOT_RESOLVE_STAR_EXPAND",
                "Cannot resolve `{}`.*: there is no such table or struct. The columns here are: {}.",
                qualifier.join("`.`"),
                scope.input.columns.iter().map(|column| &column.name).join(", ")
            );
        };
        let DataType::Struct(fields) = &value.data_type else {
            bail!(
                "CANNOT_RESOLVE_STAR_EXPAND",
                "Only a table or a struct can come before `.*`, but \"{}\" is {}.",
                value.label,
                value.data_type.sql()
            );
        };
        fields
            .iter()
            .map(|field| Ok(self.fields_of(value.clone(), std::slice::from_ref(&field.name))?.into()))
            .collect()
    }

    fn columns_under<'a>(&self, qualifier: &[String], names: &Names<'a>) -> Vec<&'a Attribute> {
        let hidden = if qualifier.is_empty() { &[] } else { names.hidden };
        let hidden = hidden.iter().filter(|column| !column.is_metadata);
        hidden.chain(names.columns).filter(|column| self.is_qualified_by(column, qualifier)).collect()
    }

    fn leave_out(&self, columns: Vec<Reference>, except: &[ast::Name]) -> Result<Vec<Reference>> {
        let attribute = |column: &Reference| match &column.attribute {
            Some(attribute) => attribute.clone(),
            None => self.attribute_for(column.value.name.as_deref().unwrap_or_default(), &column.value),
        };
        let attributes: Vec<_> = columns.iter().map(attribute).collect();
        let names = Names::new(&attributes, &[]);
        let mut excepted: Vec<Match<'_, '_>> = Vec::new();
        for name in except {
            let found = self.find_column(&name.parts, &names)?.ok_or_else(|| unresolved_column(name, &attributes))?;
            self.fields_of(found.attribute.typed(), found.fields).map_err(|error| error.at(name.offset))?;
            let overlaps = |other: &Match<'_, '_>| {
                other.attribute.origin == found.attribute.origin
                    && other.fields.iter().zip(found.fields).all(|(a, b)| self.same(a, b))
            };
            if excepted.iter().any(overlaps) {
                return Err(error!("EXCEPT_OVERLAPPING_COLUMNS", "EXCEPT names {name}, or a part of it, twice.")
                    .at(name.offset));
            }
            excepted.push(found);
        }
        let mut kept = Vec::new();
        for (column, attribute) in columns.into_iter().zip(&attributes) {
            let paths = excepted.iter().filter(|found| found.attribute.origin == attribute.origin);
            let paths: Vec<_> = paths.map(|found| found.fields).collect();
            match paths.is_empty() {
                true => kept.push(column),
                false => kept.extend(self.without_fields(column.value, &paths)?.map(Reference::from)),
            }
        }
        Ok(kept)
    }

    /// `value` without the fields at `paths`. An empty path leaves nothing of it.
    fn without_fields(&self, value: Typed, paths: &[&[String]]) -> Result<Option<Typed>> {
        if paths.iter().any(|path| path.is_empty()) {
            return Ok(None);
        }
        if paths.is_empty() {
            return Ok(Some(value));
        }
        let DataType::Struct(fields) = &value.data_type else {
            bail!(
                "EXCEPT_NESTED_COLUMN_INVALID_TYPE",
                "EXCEPT can only leave out fields of a struct, but \"{}\" is {}.",
                value.label,
                value.data_type.sql()
            );
        };
        let mut kept = Vec::new();
        for field in fields.iter() {
            let inner = paths.iter().filter_map(|path| path.split_first());
            let inner: Vec<_> =
                inner.filter(|(first, _)| self.same(first, &field.name)).map(|(_, rest)| rest).collect();
            let field = self.fields_of(value.clone(), std::slice::from_ref(&field.name))?;
            kept.extend(self.without_fields(field, &inner)?);
        }
        let mut rest = self.row(kept)?;
        rest.name.clone_from(&value.name);
        Ok(Some(rest))
    }
}
