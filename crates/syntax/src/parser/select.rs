//! SELECT and its clauses.

use firesteel_common::{Error, Result, bail};

use super::Parser;
use crate::ast::{
    Expr, ExprKind, GroupBy, Grouping, Hint, Name, Query, QueryBody, Relation, Select, SelectItem, Source,
};

impl Select {
    /// `SELECT * FROM relation`.
    pub fn all_of(relation: Relation) -> Self {
        let offset = relation.offset;
        let star = Expr { kind: ExprKind::Star(Box::default()), offset };
        let items = vec![SelectItem { expr: star, aliases: Vec::new() }];
        Self { items, from: Some(relation), offset, ..Self::default() }
    }
}

impl Query {
    /// `SELECT * FROM name WHERE filter`.
    pub fn table(name: &Name, filter: Option<Expr>) -> Self {
        let from = Relation::new(Source::Table { name: name.clone(), options: Vec::new() }, name.offset);
        Select { filter, ..Select::all_of(from) }.into()
    }
}

impl From<Select> for Query {
    fn from(select: Select) -> Self {
        let (offset, body) = (select.offset, QueryBody::Select(Box::new(select)));
        Self { with: None, body, organization: Default::default(), pipes: Vec::new(), fingerprint: 0, offset }
    }
}

impl Parser<'_> {
    /// `from` is the FROM clause where that came before SELECT.
    pub(super) fn select(&mut self, from: Option<Relation>) -> Result<Select> {
        let mut select = self.select_clause()?;
        select.from = match from {
            None if self.sees("FROM") => Some(self.relations_of_from()?),
            from => from,
        };
        while self.sees("LATERAL VIEW") {
            let view = self.lateral_view()?;
            select.from.get_or_insert_with(|| Relation::one_row(select.offset)).steps.push(view);
        }
        select.filter = self.after("WHERE", Self::expression)?;
        select.group_by = self.after("GROUP BY", Self::group_by)?;
        select.having = self.after("HAVING", Self::expression)?;
        select.windows = self.window_clause()?;
        Ok(select)
    }

    /// SELECT with its hints and items.
    pub(super) fn select_clause(&mut self) -> Result<Select> {
        let offset = self.offset();
        self.expect("SELECT")?;
        if self.sees("TRANSFORM (") && matches!(self.peek(self.past_parentheses(1)), "USING" | "ROW" | "RECORDWRITER") {
            return Err(no_transform());
        }
        let mut hints = Vec::new();
        while self.eat("/*+") {
            while !self.eat("*/") {
                hints.push(self.hint()?);
                self.eat(",");
            }
        }
        let distinct = !self.ends_operand(1) && self.choose(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
        let first = self.position;
        let items = self.list(|parser| {
            if parser.position > first && parser.sees("FROM") && parser.is_identifier(1) && !parser.ends_operand(1) {
                bail!("TRAILING_COMMA_IN_SELECT", "A column is missing before FROM. Add one, or remove the comma.");
            }
            parser.select_item()
        })?;
        Ok(Select { hints, distinct, items, offset, ..Select::default() })
    }

    fn hint(&mut self) -> Result<Hint> {
        let offset = self.offset();
        let name = self.plain_identifier()?.to_uppercase();
        let arguments = if self.sees("(") { self.tuple(Self::value)? } else { Vec::new() };
        Ok(Hint { name, arguments, offset })
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        let expr = self.expression()?;
        self.aliased(expr)
    }

    pub(super) fn aliased(&mut self, expr: Expr) -> Result<SelectItem> {
        let has_as = self.eat("AS");
        let aliases = match self.sees("(") {
            true => self.identifiers()?,
            false if has_as || self.sees_bare_alias() => vec![self.declared_identifier()?],
            false => Vec::new(),
        };
        Ok(SelectItem { expr, aliases })
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        let items = self.list(|parser| match parser.grouping_sets()? {
            Some(sets) => Ok(sets),
            None => parser.expression().map(Grouping::Expr),
        })?;
        if !["WITH ROLLUP", "WITH CUBE", "GROUPING SETS"].iter().any(|phrase| self.sees(phrase)) {
            return Ok(GroupBy { items, columns: Vec::new() });
        }
        let plain = |item| if let Grouping::Expr(expr) = item { Some(expr) } else { None };
        let columns: Option<Vec<_>> = items.into_iter().map(plain).collect();
        let columns = columns.ok_or_else(|| self.expected("the end of GROUP BY"))?;
        if let Some(sets) = self.grouping_sets()? {
            return Ok(GroupBy { items: vec![sets], columns });
        }
        let kind = if self.sees("WITH CUBE") { Grouping::Cube } else { Grouping::Rollup };
        self.skip(2);
        Ok(GroupBy { items: vec![kind(columns.into_iter().map(|expr| vec![expr]).collect())], columns: Vec::new() })
    }

    /// ROLLUP, CUBE or GROUPING SETS, if one comes next.
    pub(super) fn grouping_sets(&mut self) -> Result<Option<Grouping>> {
        if self.eat("GROUPING SETS") {
            let sets = self.tuple(|parser| match parser.nested(Self::grouping_sets)? {
                Some(sets) => Ok(sets),
                None => parser.grouping_set().map(Grouping::Set),
            })?;
            return Ok(Some(Grouping::Sets(sets)));
        }
        let kind = match (self.peek(0), self.peek(1)) {
            ("ROLLUP", "(") => Grouping::Rollup,
            ("CUBE", "(") => Grouping::Cube,
            _ => return Ok(None),
        };
        self.skip(1);
        let sets = self.tuple(Self::grouping_set)?;
        if sets.iter().any(Vec::is_empty) {
            bail!("INVALID_SQL_SYNTAX.EMPTY_IN_GROUPING_SET", "ROLLUP and CUBE cannot hold (). Remove it.");
        }
        Ok(Some(kind(sets)))
    }

    fn grouping_set(&mut self) -> Result<Vec<Expr>> {
        let is_list = self.sees("(") && !self.is_query(1) && matches!(self.peek(self.past_parentheses(0)), "," | ")");
        if is_list { self.tuple_or_empty(Self::expression) } else { Ok(vec![self.expression()?]) }
    }
}

pub(super) fn no_transform() -> Error {
    Error::unsupported("TRANSFORM, which runs a script. Write a function with CREATE FUNCTION ... RETURN")
}
