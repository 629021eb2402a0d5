//! A recursive-descent parser that never backs up. This file holds the cursor; each of the others reads one construct.
//!
//! Spark reserves no keyword, so a word is a keyword only where the tokens after it say so.

mod alter;
mod call;
mod data_type;
mod expression;
mod function;
mod insert;
mod literal;
mod name;
mod pipe;
mod primary;
mod query;
mod relation;
mod script;
mod select;
mod session;
mod show;
mod statement;
mod table;
mod view;

use firesteel_common::settings::sql::{ANSI, DOUBLE_QUOTED_IDENTIFIERS, ESCAPED_STRING_LITERALS};
use firesteel_common::{Error, Result, Settings, error};
use recursive::recursive;

use crate::ast::Sourced;
use crate::keywords::enforces_reserved;
use crate::lexer::{Kind, Lexer, Token};
use crate::{Evaluate, MAX_DEPTH};

pub(crate) struct Parser<'a> {
    text: &'a str,
    /// `text` with its ASCII letters in upper case, to match keywords against.
    upper: &'a str,
    /// The last is always `Kind::End`.
    tokens: Vec<Token>,
    /// For each `(`, the index of its `)`.
    closers: Vec<usize>,
    position: usize,
    /// How deep the node being read is, and how deep the deepest node under it is.
    depth: usize,
    deepest: usize,
    settings: &'a Settings,
    evaluate: Option<Evaluate<'a>>,
    double_quoted_identifiers: bool,
    keeps_backslashes: bool,
    enforces_reserved: bool,
    in_script: bool,
}

/// Reads all of `text` with `rule`.
pub(crate) fn read<T>(
    text: &str,
    settings: &Settings,
    evaluate: Option<Evaluate>,
    rule: impl FnOnce(&mut Parser) -> Result<T>,
) -> Result<T> {
    let upper = text.to_ascii_uppercase();
    let mut tokens: Vec<_> = Lexer::new(text).collect();
    if tokens.is_empty() {
        return Err(error!("PARSE_EMPTY_STATEMENT", "Syntax error: the statement is empty."));
    }
    tokens.push(Token { kind: Kind::End, start: text.len(), end: text.len() });
    let mut parser = Parser {
        text,
        upper: &upper,
        closers: match_parentheses(text, &tokens),
        tokens,
        position: 0,
        depth: 0,
        deepest: 0,
        settings,
        evaluate: evaluate.map(|evaluate| evaluate as Evaluate),
        double_quoted_identifiers: settings.get(&DOUBLE_QUOTED_IDENTIFIERS) && settings.get(&ANSI),
        keeps_backslashes: settings.get(&ESCAPED_STRING_LITERALS),
        enforces_reserved: enforces_reserved(settings),
        in_script: false,
    };
    let node = rule(&mut parser).map_err(|error| error.at(parser.offset()))?;
    while parser.eat(";") {}
    match parser.kind(0) {
        Kind::End => Ok(node),
        _ => Err(parser.expected("the end of the statement")),
    }
}

fn match_parentheses(text: &str, tokens: &[Token]) -> Vec<usize> {
    let mut closers = vec![tokens.len() - 1; tokens.len()];
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match &text[token.start..token.end] {
            "(" => open.push(index),
            ")" => open.pop().into_iter().for_each(|opener| closers[opener] = index),
            _ => {}
        }
    }
    closers
}

impl<'a> Parser<'a> {
    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    fn kind(&self, ahead: usize) -> Kind {
        self.token(ahead).kind
    }

    /// A token in upper case, with its quotes if it has any. Empty at the end.
    fn peek(&self, ahead: usize) -> &'a str {
        let token = self.token(ahead);
        &self.upper[token.start..token.end]
    }

    fn offset(&self) -> usize {
        self.token(0).start
    }

    /// How far ahead the token is that follows the `)` of the `(` at `ahead`.
    fn past_parentheses(&self, ahead: usize) -> usize {
        self.closers.get(self.position + ahead).map_or(ahead, |closer| closer + 1 - self.position)
    }

    /// Moves past a token, and returns it as it was written.
    fn advance(&mut self) -> &'a str {
        let token = self.token(0);
        self.skip(1);
        &self.text[token.start..token.end]
    }

    fn skip(&mut self, count: usize) {
        self.position = (self.position + count).min(self.tokens.len() - 1);
    }

    /// Whether `phrase` comes next: keywords in upper case and symbols, with a space between them.
    fn sees(&self, phrase: &str) -> bool {
        phrase.starts_with(self.peek(0)) && phrase.split(' ').enumerate().all(|(at, word)| self.peek(at) == word)
    }

    fn eat(&mut self, phrase: &str) -> bool {
        let found = self.sees(phrase);
        if found {
            self.skip(1 + phrase.bytes().filter(|byte| *byte == b' ').count());
        }
        found
    }

    fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// The value of the first of `choices` whose phrase comes next.
    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, value)| *value)
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.expected(&format!("'{phrase}'"))) }
    }

    fn at_statement_end(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), "" | ";")
    }

    fn expected(&self, what: &str) -> Error {
        let token = self.token(0);
        let near: String = self.text[token.start..token.end].chars().take(40).collect();
        let error = match token.kind {
            Kind::End => error!("PARSE_SYNTAX_ERROR", "Syntax error at or near end of input: expected {what}."),
            Kind::Unclosed if near.starts_with("/*") => {
                error!("UNCLOSED_BRACKETED_COMMENT", "A comment is never closed. Add */ at its end.")
            }
            Kind::Unclosed => {
                error!("PARSE_SYNTAX_ERROR", "Syntax error at or near {near}: the quote is never closed.")
            }
            _ => error!("PARSE_SYNTAX_ERROR", "Syntax error at or near '{near}': expected {what}."),
        };
        error.at(token.start)
    }

    /// `rule`, if `phrase` comes first.
    fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    /// One or more, with commas between them.
    pub(crate) fn list<T>(&mut self, mut rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![rule(self)?];
        while self.eat(",") {
            items.push(rule(self)?);
        }
        Ok(items)
    }

    /// The list that follows `phrase`, or an empty one without it.
    fn list_after<T>(&mut self, phrase: &str, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat(phrase) { self.list(rule) } else { Ok(Vec::new()) }
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let node = rule(self)?;
        self.expect(")")?;
        Ok(node)
    }

    /// `(a, b, ...)`, with one item or more.
    fn tuple<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(rule))
    }

    fn tuple_or_empty<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("( )") { Ok(Vec::new()) } else { self.tuple(rule) }
    }

    /// A list, in parentheses or not.
    fn tuple_or_list<T>(&mut self, rule: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.sees("(") { self.tuple(rule) } else { self.list(rule) }
    }

    fn sourced<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Sourced<T>> {
        let start = self.offset();
        let node = rule(self)?;
        let end = self.tokens[self.position.saturating_sub(1)].end.max(start);
        Ok(Sourced { node, text: self.text[start..end].to_owned() })
    }

    /// Reads a node one level further down. Every recursion passes through here.
    #[recursive]
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let deepest_sibling = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        let node = self.deepen().and_then(|()| rule(self));
        self.depth -= 1;
        self.deepest = self.deepest.max(deepest_sibling);
        node
    }

    /// Accounts for a node that is put above all that was read at this level, as each `+` of `a + b + c` is.
    fn deepen(&mut self) -> Result<()> {
        self.deepest += 1;
        if self.deepest > MAX_DEPTH {
            let error = error!("LIMIT_EXCEEDED", "The statement nests more than {MAX_DEPTH} levels deep. Split it up.");
            return Err(error.at(self.offset()));
        }
        Ok(())
    }
}

/// The first item that comes twice.
fn first_repeat<T: Eq + std::hash::Hash + Clone>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = std::collections::HashSet::new();
    items.into_iter().find(|item| !seen.insert(item.clone()))
}
