//! CREATE FUNCTION.

use firesteel_common::{Error, Result, bail};

use super::Parser;
use crate::ast::{Command, CreateFunction, Existing, FunctionBody, Name, Returns};

impl Parser<'_> {
    pub(super) fn create_function(&mut self, existing: Existing, temporary: bool) -> Result<Command> {
        let existing = self.if_not_exists(existing)?;
        let name = checked_name(self.name()?, temporary)?;
        if temporary && existing == Existing::Keep {
            bail!("INVALID_SQL_SYNTAX.CREATE_TEMP_FUNC_WITH_IF_NOT_EXISTS", "A temporary function takes OR REPLACE.");
        }
        if self.sees("AS") {
            return Err(Error::unsupported(
                "functions in Java classes. Write this one in SQL: CREATE FUNCTION ... RETURN",
            ));
        }
        let parameters = self.tuple_or_empty(|parser| {
            let parameter = parser.typed_name()?;
            if matches!(parser.peek(0), "GENERATED" | "CONSTRAINT" | "PRIMARY" | "UNIQUE" | "CHECK" | "REFERENCES") {
                bail!("INVALID_SQL_SYNTAX", "A parameter takes only DEFAULT and COMMENT, not {}.", parser.peek(0));
            }
            Ok(parameter)
        })?;
        let returns = self.after("RETURNS", Self::returns)?.unwrap_or(Returns::Scalar(None));
        let (mut comment, mut deterministic, mut reads_data) = (None, None, None);
        while self.once("COMMENT", &mut comment, Self::string)?
            || self.once("DETERMINISTIC", &mut deterministic, |_| Ok(true))?
            || self.once("NOT DETERMINISTIC", &mut deterministic, |_| Ok(false))?
            || self.once("CONTAINS SQL", &mut reads_data, |_| Ok(false))?
            || self.once("READS SQL DATA", &mut reads_data, |_| Ok(true))?
            || self.eat_any(&["LANGUAGE SQL", "CALLED ON NULL INPUT", "SQL SECURITY DEFINER"])
        {}
        if self.sees("LANGUAGE") {
            return Err(Error::unsupported(format_args!("functions in {}. Write this one in SQL", self.peek(1))));
        }
        self.expect("RETURN")?;
        let body = self.sourced(|parser| match parser.is_query(0) {
            true => Ok(FunctionBody::Query(Box::new(parser.query()?))),
            false => parser.expression().map(FunctionBody::Expr),
        })?;
        let function =
            CreateFunction { name, temporary, existing, parameters, returns, comment, deterministic, reads_data, body };
        Ok(Command::CreateFunction(Box::new(function)))
    }

    fn returns(&mut self) -> Result<Returns> {
        if !self.eat("TABLE") {
            return Ok(Returns::Scalar(Some(self.data_type()?)));
        }
        Ok(Returns::Table(if self.sees("(") { self.tuple(Self::field)? } else { Vec::new() }))
    }
}

pub(super) fn checked_name(name: Name, temporary: bool) -> Result<Name> {
    if temporary && name.parts.len() > 1 {
        bail!(
            "INVALID_SQL_SYNTAX.MULTI_PART_NAME",
            "A temporary function is in no database. Shorten {name} to one part."
        );
    }
    Ok(name)
}
