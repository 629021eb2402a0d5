//! Function calls, their windows, and the functions that have a syntax of their own.

use firesteel_common::{Result, bail};

use super::expression::literal;
use super::{Parser, first_repeat};
use crate::ast::{Call, Expr, ExprKind, Frame, FrameBound, FrameUnits, Literal, Name, SortItem, Window, WindowSpec};

const DATETIME_UNITS: [&str; 11] =
    ["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"];
const NULL_TREATMENTS: [(&str, bool); 2] = [("IGNORE NULLS", true), ("RESPECT NULLS", false)];

impl Parser<'_> {
    /// The parentheses after a function's name, and the clauses that follow them.
    pub(super) fn call(&mut self, name: Name) -> Result<Call> {
        let mut call = self.arguments(name)?;
        if self.eat("WITHIN GROUP") {
            call.within_group = self.parenthesized(|parser| {
                parser.expect("ORDER BY")?;
                parser.list(Self::sort_item)
            })?;
        }
        if self.eat("FILTER ( WHERE") {
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        call.ignore_nulls = call.ignore_nulls.or_else(|| self.choose(&NULL_TREATMENTS));
        if self.sees("OVER") && !self.ends_operand(1) {
            self.skip(1);
            call.over = Some(self.window()?);
        }
        Ok(call)
    }

    pub(super) fn arguments(&mut self, name: Name) -> Result<Call> {
        self.expect("(")?;
        let has_quantifier = !self.ends_operand(1);
        let distinct = has_quantifier && self.choose(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
        let (mut arguments, mut named) = (Vec::new(), Vec::new());
        if !self.sees(")") {
            self.list(|parser| parser.argument(&name, &mut arguments, &mut named))?;
        }
        let ignore_nulls = self.choose(&NULL_TREATMENTS);
        self.expect(")")?;
        Ok(Call { name, arguments, named, distinct, within_group: Vec::new(), filter: None, ignore_nulls, over: None })
    }

    fn argument(&mut self, function: &Name, arguments: &mut Vec<Expr>, named: &mut Vec<(String, Expr)>) -> Result<()> {
        if self.peek(1) == "=>" {
            let parameter = self.identifier()?;
            self.skip(1);
            named.push((parameter, self.argument_value()?));
        } else if let Some((parameter, _)) = named.last() {
            bail!("UNEXPECTED_POSITIONAL_ARGUMENT", "Name each argument of {function} that follows `{parameter}`.");
        } else {
            arguments.push(self.argument_value()?);
        }
        Ok(())
    }

    fn argument_value(&mut self) -> Result<Expr> {
        if self.sees("TABLE") && !self.ends_operand(1) {
            bail!("UNSUPPORTED_FEATURE", "No function takes a TABLE argument. Join the function with LATERAL instead.");
        }
        self.expression()
    }

    /// How often `word` comes in the parentheses after the next token, but not in further ones.
    fn count_in_arguments(&self, word: &str) -> usize {
        let end = self.past_parentheses(1);
        let next = |at: &usize| Some(if self.peek(*at) == "(" { self.past_parentheses(*at) } else { at + 1 });
        std::iter::successors(Some(2), next).take_while(|at| *at < end).filter(|at| self.peek(*at) == word).count()
    }

    /// Reads the call that comes next, if it is not a plain list of arguments.
    pub(super) fn special_form(&mut self) -> Result<Option<ExprKind>> {
        let word = self.peek(0);
        let has = |marker| self.count_in_arguments(marker) > 0;
        let has_unit = || {
            let is_unit = DATETIME_UNITS.contains(&self.peek(2)) || self.is_string(2);
            is_unit && self.peek(3) == "," && self.count_in_arguments(",") == 2
        };
        let rule: fn(&mut Self) -> Result<ExprKind> = match word {
            "CAST" => |parser| parser.cast(false),
            "TRY_CAST" => |parser| parser.cast(true),
            "STRUCT" => |parser| {
                Ok(ExprKind::Struct(if parser.sees(")") { Vec::new() } else { parser.list(Self::select_item)? }))
            },
            "EXISTS" if self.is_query(2) => |parser| Ok(ExprKind::Exists(Box::new(parser.query()?))),
            "EXTRACT" if self.peek(3) == "FROM" => Self::extract,
            "POSITION" if has("IN") && !has(",") => |parser| parser.separated("locate", &["IN"]),
            "SUBSTRING" | "SUBSTR" if has("FROM") => |parser| parser.separated("substring", &["FROM", "FOR"]),
            "OVERLAY" if has("PLACING") => |parser| parser.separated("overlay", &["PLACING", "FROM", "FOR"]),
            "TRIM" if has("FROM") => Self::trim,
            "TIMESTAMPADD" | "DATEADD" | "DATE_ADD" if has_unit() => |parser| parser.with_unit("timestampadd"),
            "TIMESTAMPDIFF" | "DATEDIFF" | "DATE_DIFF" | "TIMEDIFF" if has_unit() => {
                |parser| parser.with_unit("timestampdiff")
            }
            _ => return Ok(None),
        };
        self.skip(1);
        self.parenthesized(rule).map(Some)
    }

    fn cast(&mut self, is_try: bool) -> Result<ExprKind> {
        let value = Box::new(self.expression()?);
        self.expect("AS")?;
        Ok(ExprKind::Cast { value, to: self.data_type()?, is_try })
    }

    fn word_as_string(&mut self) -> Result<Expr> {
        let offset = self.offset();
        Ok(literal(Literal::String(self.plain_identifier()?), offset))
    }

    fn extract(&mut self) -> Result<ExprKind> {
        let field = self.word_as_string()?;
        self.expect("FROM")?;
        Ok(ExprKind::Operator { name: "extract", operands: vec![field, self.value()?] })
    }

    /// Values with the words of `separators` between them. Only FOR may be left out.
    fn separated(&mut self, name: &'static str, separators: &[&str]) -> Result<ExprKind> {
        let mut operands = vec![self.value()?];
        for separator in separators {
            if *separator != "FOR" || self.sees("FOR") {
                self.expect(separator)?;
                operands.push(self.value()?);
            }
        }
        Ok(ExprKind::Operator { name, operands })
    }

    fn trim(&mut self) -> Result<ExprKind> {
        let name = self.choose(&[("BOTH", "trim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")]).unwrap_or("trim");
        match self.eat("FROM") {
            true => self.separated(name, &[]),
            false => self.separated(name, &["FROM"]),
        }
    }

    fn with_unit(&mut self, name: &'static str) -> Result<ExprKind> {
        if self.is_string(0) {
            let units = DATETIME_UNITS.join(", ");
            bail!("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "Give {name} its unit without quotes: one of {units}.");
        }
        let mut operands = vec![self.word_as_string()?];
        operands.extend(self.list_after(",", Self::value)?);
        Ok(ExprKind::Operator { name, operands })
    }

    pub(super) fn sort_item(&mut self) -> Result<SortItem> {
        let expr = self.expression()?;
        let descending = self.choose(&[("DESC", true), ("ASC", false)]) == Some(true);
        let nulls_first = self.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]).unwrap_or(!descending);
        Ok(SortItem { expr, descending, nulls_first })
    }

    pub(super) fn window_clause(&mut self) -> Result<Vec<(String, Window)>> {
        let windows = self.list_after("WINDOW", |parser| {
            let name = parser.declared_identifier()?;
            parser.expect("AS")?;
            Ok((name, parser.window()?))
        })?;
        if let Some(name) = first_repeat(windows.iter().map(|(name, _)| name)) {
            bail!("INVALID_SQL_SYNTAX.REPETITIVE_WINDOW_DEFINITION", "The window `{name}` is defined twice.");
        }
        Ok(windows)
    }

    fn window(&mut self) -> Result<Window> {
        if !self.sees("(") {
            return self.identifier().map(Window::Named);
        }
        if self.is_identifier(1) && self.peek(2) == ")" {
            return self.parenthesized(Self::identifier).map(Window::Named);
        }
        self.parenthesized(|parser| {
            let mut spec = WindowSpec::default();
            if parser.eat_any(&["PARTITION BY", "DISTRIBUTE BY", "CLUSTER BY"]) {
                spec.partition_by = parser.list(Self::expression)?;
            }
            if parser.eat_any(&["ORDER BY", "SORT BY"]) {
                spec.order_by = parser.list(Self::sort_item)?;
            }
            let units = parser.choose(&[("ROWS", FrameUnits::Rows), ("RANGE", FrameUnits::Range)]);
            spec.frame = units.map(|units| parser.frame(units)).transpose()?;
            Ok(Window::Spec(Box::new(spec)))
        })
    }

    fn frame(&mut self, units: FrameUnits) -> Result<Frame> {
        let has_end = self.eat("BETWEEN");
        let start = self.frame_bound()?;
        if !has_end {
            return Ok(Frame { units, start, end: FrameBound::CurrentRow });
        }
        self.expect("AND")?;
        Ok(Frame { units, start, end: self.frame_bound()? })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        let distance = if self.eat("UNBOUNDED") { None } else { Some(self.expression()?) };
        match self.choose(&[("PRECEDING", true), ("FOLLOWING", false)]) {
            Some(true) => Ok(distance.map_or(FrameBound::UnboundedPreceding, FrameBound::Preceding)),
            Some(false) => Ok(distance.map_or(FrameBound::UnboundedFollowing, FrameBound::Following)),
            None => Err(self.expected("PRECEDING or FOLLOWING")),
        }
    }
}
