//! SQL scripts: blocks, branches, loops and handlers.

use firesteel_common::{Error, Result, bail};

use super::{Parser, first_repeat};
use crate::ast::{Block, Command, Condition, Handler, LoopKind, ScriptStep, Statement};

/// What the statements of a script can name.
#[derive(Clone, Default)]
struct Scope {
    /// Each label, and whether it is a loop's.
    labels: Vec<(String, bool)>,
    /// Each declared condition, and its SQLSTATE.
    conditions: Vec<(String, String)>,
}

impl Parser<'_> {
    pub(super) fn script(&mut self) -> Result<Block> {
        self.in_script = true;
        self.block(None, Scope::default())
    }

    /// Variables and conditions come first, then handlers, then the rest.
    fn block(&mut self, label: Option<String>, mut scope: Scope) -> Result<Block> {
        self.expect("BEGIN")?;
        self.eat("NOT ATOMIC");
        let mut block = Block { label, ..Block::default() };
        let outer_conditions = scope.conditions.len();
        while self.sees("DECLARE") {
            if self.peek(2) == "HANDLER" {
                block.handlers.push(self.handler(&scope)?);
            } else if !block.handlers.is_empty() {
                break;
            } else if self.peek(2) == "CONDITION" {
                scope.conditions.push(self.condition_declaration()?);
            } else {
                block.steps.push(self.local_declaration()?);
            }
            self.expect(";")?;
        }
        if let Some(name) = first_repeat(scope.conditions[outer_conditions..].iter().map(|(name, _)| name)) {
            bail!("DUPLICATE_CONDITION_IN_SCOPE", "The block declares the condition {name} twice.");
        }
        if first_repeat(block.handlers.iter().flat_map(|handler| &handler.conditions)).is_some() {
            bail!("DUPLICATE_EXCEPTION_HANDLER.CONDITION", "The block has two handlers for one condition.");
        }
        if !self.sees("END") {
            block.steps.extend(self.script_steps(&scope)?);
        }
        self.expect("END")?;
        Ok(block)
    }

    fn local_declaration(&mut self) -> Result<ScriptStep> {
        let statement = self.sourced(Self::statement)?;
        if let Statement::Command(command) = &statement.node
            && let Command::Declare(declare) = &**command
        {
            if declare.or_replace {
                bail!("INVALID_VARIABLE_DECLARATION.REPLACE_LOCAL_VARIABLE", "A local variable takes no OR REPLACE.");
            }
            if let Some(name) = declare.names.iter().find(|name| name.parts.len() > 1) {
                bail!("INVALID_VARIABLE_DECLARATION.QUALIFIED_LOCAL_VARIABLE", "Shorten {name} to one part.");
            }
        }
        Ok(ScriptStep::Statement(statement.text))
    }

    fn condition_declaration(&mut self) -> Result<(String, String)> {
        self.expect("DECLARE")?;
        let name = self.identifier()?.to_uppercase();
        self.expect("CONDITION")?;
        Ok((name, self.after("FOR SQLSTATE", Self::sqlstate)?.unwrap_or_else(|| "45000".to_owned())))
    }

    fn sqlstate(&mut self) -> Result<String> {
        self.eat("VALUE");
        let state = self.string()?.to_uppercase();
        let is_error = !["00", "01", "XX"].iter().any(|class| state.starts_with(class));
        if state.len() != 5 || !state.bytes().all(|byte| byte.is_ascii_alphanumeric()) || !is_error {
            bail!(
                "INVALID_SQLSTATE",
                "'{state}' is not five letters or digits that start with other than 00, 01 and XX."
            );
        }
        Ok(state)
    }

    fn handler(&mut self, scope: &Scope) -> Result<Handler> {
        if self.sees("DECLARE CONTINUE") {
            return Err(Error::unsupported("CONTINUE handlers. Put an EXIT handler in a block around the statement"));
        }
        self.expect("DECLARE EXIT HANDLER FOR")?;
        let conditions = self.list(|parser| parser.condition(scope))?;
        // No label outside a handler can be left from inside it.
        let scope = Scope { labels: Vec::new(), conditions: scope.conditions.clone() };
        let body = vec![self.nested(|parser| parser.script_step(&scope))?];
        Ok(Handler { conditions, body })
    }

    fn condition(&mut self, scope: &Scope) -> Result<Condition> {
        if self.eat("SQLEXCEPTION") {
            return Ok(Condition::AnyException);
        }
        if self.eat("NOT FOUND") {
            return Ok(Condition::NotFound);
        }
        if self.eat("SQLSTATE") {
            return self.sqlstate().map(Condition::SqlState);
        }
        let name = self.name()?.parts.join(".").to_uppercase();
        let declared = scope.conditions.iter().rev().find(|(declared, _)| *declared == name);
        Ok(declared.map_or(Condition::Class(name), |(_, state)| Condition::SqlState(state.clone())))
    }

    fn script_steps(&mut self, scope: &Scope) -> Result<Vec<ScriptStep>> {
        let mut steps = Vec::new();
        while steps.is_empty() || !matches!(self.peek(0), "END" | "ELSE" | "ELSEIF" | "WHEN" | "UNTIL") {
            steps.push(self.nested(|parser| parser.script_step(scope))?);
            self.expect(";")?;
        }
        Ok(steps)
    }

    fn script_step(&mut self, scope: &Scope) -> Result<ScriptStep> {
        Ok(match self.peek(0) {
            _ if self.peek(1) == ":" => {
                let label = self.identifier()?.to_lowercase();
                self.skip(1);
                self.labelled(Some(label), scope)?
            }
            "BEGIN" | "LOOP" | "WHILE" | "REPEAT" | "FOR" => self.labelled(None, scope)?,
            "IF" => self.if_statement(scope)?,
            "CASE" => self.case_statement(scope)?,
            "LEAVE" | "ITERATE" => self.jump(scope)?,
            "SET" => {
                self.skip(1);
                if self.is_identifier(1) || self.peek(1) == "(" {
                    self.eat_any(&["VARIABLE", "VAR"]);
                }
                ScriptStep::Statement(format!("SET VAR {}", self.sourced(Self::set_variables)?.text))
            }
            "DECLARE" => match self.peek(2) {
                "HANDLER" => bail!("INVALID_HANDLER_DECLARATION.WRONG_PLACE_OF_DECLARATION", "Declare handlers first."),
                "CONDITION" => {
                    bail!("INVALID_ERROR_CONDITION_DECLARATION.ONLY_AT_BEGINNING", "Declare conditions first.")
                }
                _ => bail!("INVALID_VARIABLE_DECLARATION.ONLY_AT_BEGINNING", "Declare variables right after BEGIN."),
            },
            // These are refused only if they are reached, as in Spark, where a handler may catch that.
            "UPDATE" | "DELETE" | "MERGE" => {
                let statement = self.sourced(|parser| {
                    parser.skip((0..).take_while(|ahead| !parser.at_statement_end(*ahead)).count());
                    Ok(())
                })?;
                ScriptStep::Statement(statement.text)
            }
            "RESET" => return Err(Error::unsupported("RESET in a script")),
            _ => ScriptStep::Statement(self.sourced(Self::statement)?.text),
        })
    }

    fn labelled(&mut self, label: Option<String>, scope: &Scope) -> Result<ScriptStep> {
        let is_block = self.sees("BEGIN");
        let mut scope = scope.clone();
        if let Some(label) = &label {
            if scope.labels.iter().any(|(outer, _)| outer == label) {
                bail!("LABEL_OR_FOR_VARIABLE_ALREADY_EXISTS", "The label {label} is in use here. Choose another.");
            }
            if label.starts_with("sys") || label == "session" {
                bail!("LABEL_OR_FOR_VARIABLE_NAME_FORBIDDEN", "The label {label} is reserved. Choose another.");
            }
            scope.labels.push((label.clone(), !is_block));
        }
        let step = match is_block {
            true => ScriptStep::Block(self.block(label.clone(), scope)?),
            false => self.loop_statement(label.clone(), &scope)?,
        };
        match (label, self.is_identifier(0).then(|| self.identifier()).transpose()?) {
            (None, Some(end)) => bail!("END_LABEL_WITHOUT_BEGIN_LABEL", "The label {end} ends what has no label."),
            (Some(begin), Some(end)) if begin != end.to_lowercase() => {
                bail!("LABELS_MISMATCH", "What begins with the label {begin} ends with {end}.")
            }
            _ => Ok(step),
        }
    }

    fn condition_text(&mut self) -> Result<String> {
        Ok(self.sourced(Self::expression)?.text)
    }

    fn loop_statement(&mut self, label: Option<String>, scope: &Scope) -> Result<ScriptStep> {
        let word = self.peek(0);
        if !self.eat_any(&["LOOP", "REPEAT", "WHILE", "FOR"]) {
            return Err(self.expected("BEGIN, LOOP, WHILE, REPEAT or FOR"));
        }
        let mut kind = match word {
            "WHILE" => LoopKind::While(self.condition_text()?),
            "FOR" => {
                let row = (self.peek(1) == "AS").then(|| self.identifier()).transpose()?.map(|row| row.to_lowercase());
                self.eat("AS");
                LoopKind::For { row, query: self.sourced(Self::query)?.text }
            }
            _ => LoopKind::Forever,
        };
        if kind != LoopKind::Forever {
            self.expect("DO")?;
        }
        let body = self.script_steps(scope)?;
        if word == "REPEAT" {
            self.expect("UNTIL")?;
            kind = LoopKind::Until(self.condition_text()?);
        }
        self.expect(&format!("END {word}"))?;
        Ok(ScriptStep::Loop { label, kind, body })
    }

    fn if_statement(&mut self, scope: &Scope) -> Result<ScriptStep> {
        let mut branches = Vec::new();
        while self.eat(if branches.is_empty() { "IF" } else { "ELSEIF" }) {
            let condition = self.condition_text()?;
            self.expect("THEN")?;
            branches.push((condition, self.script_steps(scope)?));
        }
        self.finish_branches(branches, "END IF", scope)
    }

    fn case_statement(&mut self, scope: &Scope) -> Result<ScriptStep> {
        self.expect("CASE")?;
        let operand = (!self.sees("WHEN")).then(|| self.condition_text()).transpose()?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.sees("WHEN") {
            self.expect("WHEN")?;
            let mut condition = self.condition_text()?;
            if let Some(operand) = &operand {
                condition = format!("({operand}) = ({condition})");
            }
            self.expect("THEN")?;
            branches.push((condition, self.script_steps(scope)?));
        }
        self.finish_branches(branches, "END CASE", scope)
    }

    fn finish_branches(
        &mut self,
        branches: Vec<(String, Vec<ScriptStep>)>,
        end: &str,
        scope: &Scope,
    ) -> Result<ScriptStep> {
        let otherwise = self.after("ELSE", |parser| parser.script_steps(scope))?.unwrap_or_default();
        self.expect(end)?;
        Ok(ScriptStep::Branch { branches, otherwise })
    }

    fn jump(&mut self, scope: &Scope) -> Result<ScriptStep> {
        let leaves = self.sees("LEAVE");
        self.skip(1);
        let label = self.identifier()?.to_lowercase();
        match scope.labels.iter().find(|(known, _)| *known == label) {
            None => bail!("INVALID_LABEL_USAGE.DOES_NOT_EXIST", "No block or loop around this has the label {label}."),
            Some(_) if leaves => Ok(ScriptStep::Leave(label)),
            Some((_, true)) => Ok(ScriptStep::Iterate(label)),
            Some(_) => {
                bail!("INVALID_LABEL_USAGE.ITERATE_IN_COMPOUND", "ITERATE needs a loop, and {label} is a block.")
            }
        }
    }
}
