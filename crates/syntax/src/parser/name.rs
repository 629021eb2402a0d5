//! Identifiers, names of several parts, and `IDENTIFIER(...)`.

use firesteel_common::{Result, bail};

use super::{Parser, read};
use crate::ast::{ExprKind, Literal, Name};
use crate::keywords::is_reserved;
use crate::lexer::Kind;

/// Words that by themselves start a clause after a select item or a relation.
const CLAUSES: [&str; 13] = [
    "FROM",
    "WHERE",
    "HAVING",
    "LIMIT",
    "OFFSET",
    "UNION",
    "EXCEPT",
    "MINUS",
    "INTERSECT",
    "LATERAL",
    "INSERT",
    "SELECT",
    "FOR",
];

impl Parser<'_> {
    pub(super) fn is_identifier(&self, ahead: usize) -> bool {
        match self.kind(ahead) {
            Kind::Word => !(self.enforces_reserved && is_reserved(self.peek(ahead))),
            Kind::Backquoted => true,
            Kind::String => self.double_quoted_identifiers && self.peek(ahead).starts_with('"'),
            _ => false,
        }
    }

    /// Whether the next word is an alias without AS. One that can start a clause is, only if no clause can follow.
    pub(super) fn sees_bare_alias(&self) -> bool {
        let stands_alone = || {
            self.at_statement_end(1)
                || matches!(self.peek(1), "," | ")")
                || (self.peek(1) == "FROM" && !self.sees("UNION"))
        };
        let starts_clause = match self.peek(0) {
            "GROUP" | "ORDER" | "CLUSTER" | "DISTRIBUTE" | "SORT" => self.peek(1) == "BY",
            "WINDOW" => self.peek(2) == "AS" || self.peek(1) == "IDENTIFIER",
            "DO" => self.in_script,
            word => CLAUSES.contains(&word),
        };
        self.is_identifier(0) && (!starts_clause || stands_alone())
    }

    pub(super) fn identifier(&mut self) -> Result<String> {
        if !self.sees("IDENTIFIER (") {
            return self.plain_identifier();
        }
        match <[String; 1]>::try_from(self.identifier_clause()?) {
            Ok([part]) => Ok(part),
            Err(parts) => {
                bail!("IDENTIFIER_TOO_MANY_NAME_PARTS", "`{}` has several parts, and one is needed.", parts.join("`.`"))
            }
        }
    }

    pub(super) fn plain_identifier(&mut self) -> Result<String> {
        if !self.is_identifier(0) {
            return Err(self.expected("a name"));
        }
        if self.kind(0) == Kind::Word && !self.peek(0).is_ascii() {
            bail!("INVALID_IDENTIFIER", "A name with letters outside ASCII needs backquotes: `{}`.", self.advance());
        }
        let text = self.advance();
        Ok(match text.as_bytes()[0] {
            b'`' => text[1..text.len() - 1].replace("``", "`"),
            b'"' => text[1..text.len() - 1].replace("\"\"", "\""),
            _ => text.to_owned(),
        })
    }

    /// An identifier where no `-` can follow, so that one shows a name that needed quotes.
    pub(super) fn declared_identifier(&mut self) -> Result<String> {
        let identifier = self.identifier()?;
        self.refuse_hyphen(&identifier)?;
        Ok(identifier)
    }

    fn refuse_hyphen(&self, before: &str) -> Result<()> {
        if self.sees("-") && self.is_identifier(1) {
            bail!("INVALID_IDENTIFIER", "A name with a hyphen needs backquotes: `{before}-...`.");
        }
        Ok(())
    }

    pub(super) fn identifiers(&mut self) -> Result<Vec<String>> {
        self.tuple(Self::declared_identifier)
    }

    pub(super) fn identifiers_if_any(&mut self) -> Result<Vec<String>> {
        if self.sees("(") { self.identifiers() } else { Ok(Vec::new()) }
    }

    /// The name of a table or the like.
    pub(super) fn name(&mut self) -> Result<Name> {
        let name = self.dotted_name()?;
        self.refuse_hyphen(name.last())?;
        Ok(name)
    }

    pub(super) fn dotted_name(&mut self) -> Result<Name> {
        let mut name = Name { parts: Vec::new(), offset: self.offset() };
        loop {
            match self.sees("IDENTIFIER (") {
                true => name.parts.extend(self.identifier_clause()?),
                false => name.parts.push(self.plain_identifier()?),
            }
            if !(self.peek(0) == "." && self.is_identifier(1)) {
                return Ok(name);
            }
            self.skip(1);
        }
    }

    pub(super) fn identifier_clause(&mut self) -> Result<Vec<String>> {
        self.skip(1);
        let argument = self.parenthesized(Self::expression)?;
        let text = match (&argument.kind, self.evaluate) {
            (ExprKind::Literal(Literal::String(text)), _) => text.clone(),
            // A script is only being checked. Its variables have no values until it runs.
            _ if self.in_script => return Ok(vec![String::new()]),
            (_, Some(evaluate)) => evaluate(&argument).map_err(|error| error.at(argument.offset))?,
            (_, None) => bail!("NOT_A_CONSTANT_STRING.NOT_CONSTANT", "IDENTIFIER takes only a string literal here."),
        };
        let parts = read(&text, self.settings, None, |parser| {
            let mut parts = vec![parser.plain_identifier()?];
            while parser.eat(".") {
                parts.push(parser.plain_identifier()?);
            }
            Ok(parts)
        });
        parts.map_err(|error| error.without_place().at(argument.offset))
    }
}
