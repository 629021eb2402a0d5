//! Text that is worked out before it is read: EXECUTE IMMEDIATE and `IDENTIFIER(...)`.

use std::collections::HashMap;

use firesteel_common::{Error, Result, bail, error};
use firesteel_functions::Typed;
use firesteel_plan::Statement;
use firesteel_syntax::{ast, parameter_markers, parse_with};

use crate::analyzer::Analyzer;

/// How deep EXECUTE IMMEDIATE may run EXECUTE IMMEDIATE.
const MAX_NESTING: usize = 16;

/// The longest text, once its parameters are filled in.
const MAX_TEXT_BYTES: usize = 64 << 20;

impl Analyzer<'_> {
    pub fn parse(&self, text: &str) -> Result<ast::Statement> {
        parse_with(text, &self.context.settings, &|argument| self.identifier_text(argument))
    }

    pub fn identifier_text(&self, argument: &ast::Expr) -> Result<String> {
        let value = match argument.kind {
            ast::ExprKind::Subquery(_) => None,
            _ => Some(self.standalone(argument)?).filter(|value| value.data_type.is_string()),
        };
        value.as_ref().map(string_of).transpose()?.flatten().ok_or_else(|| {
            error!("NOT_A_CONSTANT_STRING.NOT_CONSTANT", "IDENTIFIER takes a string made of literals and variables.")
        })
    }

    pub(super) fn execute_immediate(
        &self,
        text: &ast::Expr,
        into: &[ast::Name],
        using: &[ast::SelectItem],
    ) -> Result<Statement> {
        let value = self.standalone(text)?;
        if !value.data_type.is_string() || !value.is_foldable() {
            bail!(
                "INVALID_EXPR_TYPE_FOR_QUERY_EXECUTE_IMMEDIATE",
                "EXECUTE IMMEDIATE takes a constant string, not {}.",
                value.label
            );
        }
        let Some(text) = string_of(&value)? else {
            bail!("NULL_QUERY_STRING_EXECUTE_IMMEDIATE", "The text to execute is NULL.");
        };
        if self.pass.immediate_depth.replace(self.pass.immediate_depth.get() + 1) == MAX_NESTING {
            bail!("LIMIT_EXCEEDED", "EXECUTE IMMEDIATE nests more than {MAX_NESTING} deep. Does its text run itself?");
        }
        let text = self.bind(&text, using)?;
        let statement = self.parse(&text).and_then(|statement| match statement {
            _ if into.is_empty() => self.statement(&statement),
            ast::Statement::Query(query) => self.set_from_query(into, &query).map(Statement::Command),
            _ => bail!("INVALID_STATEMENT_FOR_EXECUTE_INTO", "INTO needs a query, which this is not: {text}"),
        });
        statement.map_err(Error::without_place)
    }

    /// `text` with a literal in the place of each parameter that `using` gives a value.
    fn bind(&self, text: &str, using: &[ast::SelectItem]) -> Result<String> {
        let markers = parameter_markers(text);
        let by_name = markers.iter().any(|(_, name)| name.is_some());
        if by_name && markers.iter().any(|(_, name)| name.is_none()) {
            bail!("INVALID_QUERY_MIXED_QUERY_PARAMETERS", "Use either ? or :name in one statement.");
        }
        let mut values = HashMap::new();
        for (position, item) in using.iter().enumerate() {
            let value = self.standalone(&item.expr)?;
            let key = match item.aliases.first().or(value.name.as_ref()) {
                _ if !by_name => position.to_string(),
                Some(name) => name.clone(),
                None => bail!(
                    "ALL_PARAMETERS_MUST_BE_NAMED",
                    "The text has named parameters, so name {} with AS.",
                    value.label
                ),
            };
            if !value.is_foldable() {
                bail!(
                    "UNSUPPORTED_EXPR_FOR_PARAMETER",
                    "{} is not a constant. Put it in a variable first.",
                    value.label
                );
            }
            if values.insert(key.clone(), self.constant_text(value)?).is_some() {
                bail!("EXEC_IMMEDIATE_DUPLICATE_ARGUMENT_ALIASES", "USING names `{key}` twice.");
            }
        }
        let (mut bound, mut copied) = (String::new(), 0);
        for (position, (range, name)) in markers.into_iter().enumerate() {
            let Some(value) = values.get(&name.map_or_else(|| position.to_string(), str::to_owned)) else { continue };
            // The spaces keep a value from joining its neighbours, as in `1-?` with -1.
            bound.extend([&text[copied..range.start], " ", value, " "]);
            copied = range.end;
            if bound.len() > MAX_TEXT_BYTES {
                bail!("LIMIT_EXCEEDED", "With its parameters, the text to execute is longer than 64 MB.");
            }
        }
        Ok(bound + &text[copied..])
    }
}

pub(super) fn string_of(value: &Typed) -> Result<Option<String>> {
    Ok(value.constant()?.and_then(|value| value.try_as_str().flatten().map(str::to_owned)))
}
