//! Statements about the session: SET, RESET, USE, variables and EXECUTE IMMEDIATE.

use firesteel_common::{Result, bail, error};

use super::Parser;
use super::statement::DATABASE;
use crate::ast::{Command, Declare, ExprKind, Set};
use crate::lexer::Kind;

impl<'a> Parser<'a> {
    /// The rest of the statement as it was written, comments included, since `SET k=/a/*` holds none.
    pub(super) fn rest_of_text(&mut self) -> &'a str {
        let start = self.offset();
        self.skip(self.tokens.len());
        self.text[start..].trim_end_matches(|c: char| c == ';' || c.is_whitespace())
    }

    pub(super) fn set(&mut self) -> Result<Command> {
        if self.eat("TIME ZONE") {
            if !matches!(self.peek(0), "LOCAL" | "INTERVAL") && !self.is_string(0) {
                bail!("INVALID_SQL_SYNTAX", "SET TIME ZONE takes a zone in quotes, an interval, or LOCAL.");
            }
            return Ok(Command::Set(Set::TimeZone(if self.eat("LOCAL") { None } else { Some(self.value()?) })));
        }
        let has_operand = self.is_identifier(1) || self.is_string(1);
        if has_operand && self.eat("CATALOG") {
            return Ok(Command::SetCatalog(if self.is_string(0) { self.string()? } else { self.identifier()? }));
        }
        let has_targets = has_operand || (self.peek(1) == "(" && self.peek(2) != ")");
        if has_targets && self.eat_any(&["VARIABLE", "VAR"]) {
            return self.set_variables();
        }
        let text = self.rest_of_text();
        let set = match text {
            "" => Some(Set::List),
            "-v" => Some(Set::ListAll),
            _ => setting_key(text).and_then(|(key, rest)| match rest.strip_prefix('=').map(str::trim) {
                Some(value) => match value.strip_prefix('`').and_then(|value| value.strip_suffix('`')) {
                    Some(quoted) => Some(Set::Put(key, quoted.replace("``", "`"))),
                    None => (!value.contains(';')).then(|| Set::Put(key, value.to_owned())),
                },
                None => rest.is_empty().then_some(Set::Get(key)),
            }),
        };
        set.map(Command::Set).ok_or_else(|| {
            error!(
                "INVALID_SET_SYNTAX",
                "Write SET, SET key or SET key=value. Put backquotes around a key with special characters, and around a \
                 value with a semicolon."
            )
        })
    }

    pub(super) fn reset(&mut self) -> Result<Command> {
        match self.rest_of_text() {
            "" => Ok(Command::Reset(None)),
            text => match setting_key(text) {
                Some((key, "")) => Ok(Command::Reset(Some(key))),
                _ => bail!("INVALID_RESET_COMMAND_FORMAT", "Write RESET or RESET key. A special key needs backquotes."),
            },
        }
    }

    pub(super) fn use_database(&mut self) -> Result<Command> {
        if !self.at_statement_end(1) && self.peek(1) != "." {
            if self.eat("CATALOG") {
                return self.identifier().map(Command::SetCatalog);
            }
            self.eat_any(&DATABASE);
        }
        self.name().map(Command::Use)
    }

    pub(super) fn set_variables(&mut self) -> Result<Command> {
        if self.sees("(") {
            let names = self.tuple(Self::name)?;
            self.expect("=")?;
            return Ok(Command::SetVariablesFromQuery { names, query: Box::new(self.parenthesized(Self::query)?) });
        }
        let assignments = self.list(|parser| {
            let name = parser.name()?;
            parser.expect("=")?;
            Ok((name, parser.expression()?))
        })?;
        Ok(Command::SetVariables(assignments))
    }

    pub(super) fn declare(&mut self) -> Result<Command> {
        let or_replace = self.eat("OR REPLACE");
        // `DECLARE var INT` declares a variable named var.
        let names_type = self.at_statement_end(2) || matches!(self.peek(1), "DEFAULT");
        if self.is_identifier(1) && !(names_type && self.peek(0) == "VAR") {
            self.eat_any(&["VARIABLE", "VAR"]);
        }
        let names = self.list(Self::name)?;
        let has_type = self.kind(0) == Kind::Word && !self.sees("DEFAULT");
        if has_type && self.sees("NOT") {
            return Err(self.expected("a data type"));
        }
        let data_type = has_type.then(|| self.data_type()).transpose()?;
        let default = self.eat_any(&["DEFAULT", "="]).then(|| self.sourced(Self::expression)).transpose()?;
        if data_type.is_none() && default.is_none() {
            bail!(
                "INVALID_SQL_SYNTAX.VARIABLE_TYPE_OR_DEFAULT_REQUIRED",
                "Give the variable a type, a DEFAULT, or both."
            );
        }
        Ok(Command::Declare(Declare { names, or_replace, data_type, default }))
    }

    pub(super) fn execute_immediate(&mut self) -> Result<Command> {
        self.expect("IMMEDIATE")?;
        let text = self.expression()?;
        let into = self.list_after("INTO", Self::name)?;
        let is_wrapped = self.sees("USING (") && !self.is_query(2) && self.at_statement_end(self.past_parentheses(1));
        let using = match is_wrapped {
            true => self.after("USING", |parser| parser.tuple(Self::select_item))?.unwrap_or_default(),
            false => self.list_after("USING", Self::select_item)?,
        };
        if using.iter().any(|item| matches!(item.expr.kind, ExprKind::Star(_))) {
            bail!("INVALID_USAGE_OF_STAR_OR_REGEX", "USING takes values, not *.");
        }
        Ok(Command::ExecuteImmediate { text, into, using })
    }
}

/// The key that starts `text`, and what follows it.
fn setting_key(text: &str) -> Option<(String, &str)> {
    let (key, rest) = match text.strip_prefix('`') {
        Some(quoted) => quoted.split_once('`')?,
        None => {
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.:\\".contains(c)).unwrap_or(text.len()))
        }
    };
    (!key.is_empty()).then(|| (key.to_owned(), rest.trim_start()))
}
