//! Operators and predicates, by precedence.

use firesteel_common::{Result, bail};

use super::Parser;
use crate::ast::{Expr, ExprKind, Literal};
use crate::lexer::Kind;

pub(super) fn operator(name: &'static str, operands: Vec<Expr>, offset: usize) -> Expr {
    Expr { kind: ExprKind::Operator { name, operands }, offset }
}

pub(super) fn literal(literal: Literal, offset: usize) -> Expr {
    Expr { kind: ExprKind::Literal(literal), offset }
}

fn not_if(negated: bool, expr: Expr) -> Expr {
    let offset = expr.offset;
    if negated { operator("not", vec![expr], offset) } else { expr }
}

impl Parser<'_> {
    pub(crate) fn expression(&mut self) -> Result<Expr> {
        self.chain("OR", ExprKind::Or, |parser| parser.chain("AND", ExprKind::And, Self::negation))
    }

    fn chain(
        &mut self,
        word: &str,
        kind: fn(Vec<Expr>) -> ExprKind,
        operand: impl Fn(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let first = operand(self)?;
        if self.peek(0) != word {
            return Ok(first);
        }
        let offset = first.offset;
        let mut operands = vec![first];
        while self.eat(word) {
            operands.push(operand(self)?);
        }
        Ok(Expr { kind: kind(operands), offset })
    }

    fn negation(&mut self) -> Result<Expr> {
        let offset = self.offset();
        if matches!(self.peek(0), "NOT" | "!") && !self.ends_operand(1) {
            self.skip(1);
            return Ok(operator("not", vec![self.nested(Self::negation)?], offset));
        }
        let value = self.value()?;
        self.predicate(value)
    }

    /// Whether the token at `ahead` shows that the keyword before it is a column's name.
    pub(super) fn ends_operand(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), "" | ";" | "," | ")" | "." | "=" | "<" | ">" | "FROM" | "AS" | "IS")
    }

    fn predicate(&mut self, value: Expr) -> Result<Expr> {
        let offset = value.offset;
        if self.sees("!") || self.sees("IS !") {
            bail!("SYNTAX_DISCONTINUED.BANG_EQUALS_NOT", "! stands for NOT only before a condition. Write NOT here.");
        }
        let negated = self.peek(0) == "NOT";
        let word = self.peek(usize::from(negated));
        if !matches!(word, "BETWEEN" | "IN" | "LIKE" | "ILIKE" | "RLIKE" | "REGEXP") {
            return if self.eat("IS") { self.is_predicate(value) } else { Ok(value) };
        }
        self.skip(1 + usize::from(negated));
        let plain = match word {
            "BETWEEN" => {
                let low = self.value()?;
                self.expect("AND")?;
                operator("between", vec![value, low, self.value()?], offset)
            }
            "IN" => Expr { kind: self.in_predicate(Box::new(value))?, offset },
            "RLIKE" | "REGEXP" => operator("rlike", vec![value, self.value()?], offset),
            _ => return self.like(value, word == "ILIKE", negated),
        };
        Ok(not_if(negated, plain))
    }

    fn in_predicate(&mut self, value: Box<Expr>) -> Result<ExprKind> {
        // As in Spark, `IN ((SELECT ...))` is a list of one scalar subquery.
        let is_wrapped = self.peek(1) == "(" && self.peek(self.past_parentheses(1)) == ")";
        Ok(match self.is_query(1) && !is_wrapped {
            true => ExprKind::InSubquery { value, query: Box::new(self.parenthesized(Self::query)?) },
            false => ExprKind::InList { value, items: self.tuple(Self::expression)? },
        })
    }

    fn like(&mut self, value: Expr, ignore_case: bool, negated: bool) -> Result<Expr> {
        let offset = value.offset;
        if matches!(self.peek(0), "ANY" | "SOME" | "ALL") && self.peek(1) == "(" {
            let all = self.sees("ALL");
            self.skip(1);
            let patterns = self.tuple(Self::expression)?;
            let kind = ExprKind::LikeQuantified { value: Box::new(value), patterns, ignore_case, all, negated };
            return Ok(Expr { kind, offset });
        }
        let mut operands = vec![value, self.value()?];
        if self.sees("ESCAPE") && self.is_string(1) {
            self.skip(1);
            let (offset, escape) = (self.offset(), self.string()?);
            if escape.chars().count() != 1 {
                bail!("INVALID_ESC", "ESCAPE takes one character, not '{escape}'.");
            }
            operands.push(literal(Literal::String(escape), offset));
        }
        Ok(not_if(negated, operator(if ignore_case { "ilike" } else { "like" }, operands, offset)))
    }

    fn is_predicate(&mut self, value: Expr) -> Result<Expr> {
        let offset = value.offset;
        let negated = self.eat("NOT");
        if self.eat_any(&["NULL", "UNKNOWN"]) {
            return Ok(operator(if negated { "isnotnull" } else { "isnull" }, vec![value], offset));
        }
        if self.eat("DISTINCT FROM") {
            return Ok(not_if(!negated, operator("<=>", vec![value, self.value()?], offset)));
        }
        let truth = self.choose(&[("TRUE", true), ("FALSE", false)]);
        let truth = truth.ok_or_else(|| self.expected("NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM"))?;
        Ok(not_if(negated, operator("<=>", vec![value, literal(Literal::Boolean(truth), offset)], offset)))
    }

    /// An expression without predicates, NOT, AND and OR.
    pub(super) fn value(&mut self) -> Result<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, least_precedence: u8) -> Result<Expr> {
        self.nested(|parser| {
            let mut left = parser.unary()?;
            while let Some((name, precedence, tokens)) = parser.infix().filter(|infix| infix.1 >= least_precedence) {
                parser.skip(tokens);
                parser.deepen()?;
                let offset = left.offset;
                left = operator(name, vec![left, parser.binary(precedence + 1)?], offset);
            }
            Ok(left)
        })
    }

    /// The next operator's name, its precedence, and how many tokens spell it.
    fn infix(&self) -> Option<(&'static str, u8, usize)> {
        let (name, precedence) = match self.peek(0) {
            ">" if self.upper[self.offset()..].starts_with(">>>") => return Some((">>>", 4, 3)),
            ">" if self.upper[self.offset()..].starts_with(">>") => return Some((">>", 4, 2)),
            "=" | "==" => ("=", 0),
            "<=>" => ("<=>", 0),
            "<>" | "!=" => ("!=", 0),
            "<" => ("<", 0),
            "<=" | "!>" => ("<=", 0),
            ">" => (">", 0),
            ">=" | "!<" => (">=", 0),
            "|" => ("|", 1),
            "^" => ("^", 2),
            "&" => ("&", 3),
            "<<" => ("<<", 4),
            "+" => ("+", 5),
            "-" => ("-", 5),
            "||" => ("concat", 5),
            "*" => ("*", 6),
            "/" => ("/", 6),
            "%" => ("%", 6),
            "DIV" if !self.ends_operand(1) => ("div", 6),
            _ => return None,
        };
        Some((name, precedence, 1))
    }

    fn unary(&mut self) -> Result<Expr> {
        let name = match self.peek(0) {
            "-" if self.kind(1) != Kind::Number => "-",
            "+" => "positive",
            "~" => "~",
            _ => return self.postfixed(),
        };
        let offset = self.offset();
        self.skip(1);
        Ok(operator(name, vec![self.nested(Self::unary)?], offset))
    }
}
