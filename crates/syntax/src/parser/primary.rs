//! The operands of operators: literals, columns, CASE, subqueries, and what may follow them, such as `[0]` and `::INT`.

use firesteel_common::{Result, bail};

use super::Parser;
use super::expression::{literal, operator};
use crate::ast::{Expr, ExprKind, Literal, Name, Star};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn postfixed(&mut self) -> Result<Expr> {
        let offset = self.offset();
        let mut expr = Expr { kind: self.primary()?, offset };
        loop {
            let symbol = self.peek(0);
            if !(matches!(symbol, "[" | "." | "::" | ":") || (symbol == "COLLATE" && self.is_identifier(1))) {
                return Ok(expr);
            }
            self.skip(1);
            self.deepen()?;
            let base = Box::new(expr);
            let kind = match symbol {
                "[" => {
                    let index = Box::new(self.value()?);
                    self.expect("]")?;
                    ExprKind::Subscript { base, index }
                }
                "." => ExprKind::Field { base, name: self.identifier()? },
                "::" => ExprKind::Cast { value: base, to: self.data_type()?, is_try: false },
                ":" => self.variant_path(base)?,
                _ => {
                    // The column's label shows the name as it is written.
                    let name = Literal::String(self.written_collation()?);
                    operator("collate", vec![*base, literal(name, offset)], offset).kind
                }
            };
            expr = Expr { kind, offset };
        }
    }

    fn primary(&mut self) -> Result<ExprKind> {
        let constant = match (self.kind(0), self.peek(0)) {
            (Kind::Number, _) | (_, "-") => self.number()?,
            (Kind::String, _) if self.is_string(0) => Literal::String(self.string()?),
            (_, word @ ("NULL" | "TRUE" | "FALSE")) => {
                self.skip(1);
                if word == "NULL" { Literal::Null } else { Literal::Boolean(word == "TRUE") }
            }
            (_, "CASE") if !self.ends_operand(1) => return self.case(),
            (_, "INTERVAL") if self.is_interval_amount(1) => self.interval()?,
            (Kind::Word, _) if self.is_string(1) => self.typed_literal()?,
            (_, "(") => return self.in_parentheses(),
            (_, "*") => return self.star(Vec::new()),
            (_, marker @ ("?" | ":")) if marker == "?" || (self.kind(1) == Kind::Word && self.peek(2) != "(") => {
                bail!("UNBOUND_SQL_PARAMETER", "The parameter has no value. Give one with EXECUTE IMMEDIATE ... USING.")
            }
            _ => return self.named(),
        };
        Ok(ExprKind::Literal(constant))
    }

    /// What starts with a name: a column, a star, a lambda or a call.
    fn named(&mut self) -> Result<ExprKind> {
        if self.peek(1) == "("
            && let Some(form) = self.special_form()?
        {
            return Ok(form);
        }
        if matches!(
            self.peek(0),
            "CURRENT_DATE"
                | "CURRENT_TIME"
                | "CURRENT_TIMESTAMP"
                | "CURRENT_USER"
                | "SESSION_USER"
                | "USER"
                | "LEFT"
                | "RIGHT"
                | "FILTER"
        ) && self.enforces_reserved
        {
            let offset = self.offset();
            let name = Name::single(self.advance(), offset);
            return self.column_or_call(name);
        }
        if !self.is_identifier(0) {
            return Err(self.expected("an expression"));
        }
        if self.peek(1) == "->" {
            let parameter = self.identifier()?;
            return self.lambda(vec![parameter]);
        }
        // As in Spark, what follows the clause is a field of its column, and no part of the name.
        if self.sees("IDENTIFIER (") && self.sees_field(self.past_parentheses(1)) {
            return Ok(ExprKind::Column(Name { offset: self.offset(), parts: self.identifier_clause()? }));
        }
        let name = self.dotted_name()?;
        if self.sees(". *") {
            self.skip(1);
            return self.star(name.parts);
        }
        self.column_or_call(name)
    }

    /// Whether a dot comes at `ahead`, and then the last part of a name that is not a function's.
    fn sees_field(&self, ahead: usize) -> bool {
        self.peek(ahead) == "." && self.is_identifier(ahead + 1) && !matches!(self.peek(ahead + 2), "(" | ".")
    }

    fn column_or_call(&mut self, name: Name) -> Result<ExprKind> {
        Ok(if self.sees("(") { ExprKind::Call(Box::new(self.call(name)?)) } else { ExprKind::Column(name) })
    }

    fn star(&mut self, qualifier: Vec<String>) -> Result<ExprKind> {
        self.expect("*")?;
        let has_except = self.sees("EXCEPT (") && !self.is_query(2) && self.eat("EXCEPT");
        let except = if has_except { self.tuple(Self::name)? } else { Vec::new() };
        Ok(ExprKind::Star(Box::new(Star { qualifier, except })))
    }

    fn lambda(&mut self, parameters: Vec<String>) -> Result<ExprKind> {
        self.expect("->")?;
        Ok(ExprKind::Lambda { parameters, body: Box::new(self.expression()?) })
    }

    fn in_parentheses(&mut self) -> Result<ExprKind> {
        if self.peek(self.past_parentheses(0)) == "->" {
            let parameters = self.identifiers()?;
            return self.lambda(parameters);
        }
        if self.is_query(1) {
            return Ok(ExprKind::Subquery(Box::new(self.parenthesized(Self::query)?)));
        }
        self.expect("(")?;
        let first = self.expression()?;
        if self.eat(")") {
            return Ok(first.kind);
        }
        let mut items = vec![self.aliased(first)?];
        if !self.eat(",") {
            return Err(self.expected("','"));
        }
        items.extend(self.list(Self::select_item)?);
        self.expect(")")?;
        Ok(ExprKind::Row(items))
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.expect("CASE")?;
        let operand = if self.sees("WHEN") { None } else { Some(Box::new(self.expression()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.sees("WHEN") {
            self.expect("WHEN")?;
            let condition = self.expression()?;
            self.expect("THEN")?;
            branches.push((condition, self.expression()?));
        }
        let otherwise = self.after("ELSE", Self::expression)?.map(Box::new);
        self.expect("END")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }

    fn variant_path(&mut self, base: Box<Expr>) -> Result<ExprKind> {
        let (mut path, mut name) = (String::from("$"), None);
        loop {
            if self.eat("[") {
                path += &match self.is_string(0) {
                    true => format!("['{}']", name.insert(self.string()?)),
                    false => format!("[{}]", self.unsigned::<u32>()?),
                };
                self.expect("]")?;
            } else if path == "$" || self.eat(".") {
                let field = self.plain_identifier()?;
                path += &format!(".{field}");
                name = field.rsplit('.').next().map(str::to_owned);
            } else {
                return Ok(ExprKind::VariantPath { base, path, name });
            }
        }
    }
}
