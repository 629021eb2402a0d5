//! Pipe syntax: `query |> operator`.

use firesteel_common::{Result, bail};

use super::Parser;
use crate::ast::{Name, Organization, Pipe, PipeOperator, Step};

impl Parser<'_> {
    pub(super) fn pipes(&mut self) -> Result<Vec<Pipe>> {
        let mut pipes = Vec::new();
        while self.eat("|>") {
            let offset = self.offset();
            pipes.push(Pipe { operator: self.nested(Self::pipe_operator)?, offset });
            // Set operations and the closing clauses of a query need no `|>` before them.
            while let Some(operator) = self.piped_set_operation()? {
                pipes.push(Pipe { operator, offset });
            }
        }
        if !pipes.is_empty() {
            let (offset, organization) = (self.offset(), self.organization()?);
            if organization != Organization::default() {
                pipes.push(Pipe { operator: PipeOperator::Organization(Box::new(organization)), offset });
            }
        }
        Ok(pipes)
    }

    fn pipe_operator(&mut self) -> Result<PipeOperator> {
        let word = self.peek(0);
        if matches!(word, "EXTEND" | "SET" | "DROP" | "AS" | "WHERE" | "AGGREGATE") {
            self.skip(1);
        }
        Ok(match word {
            "SELECT" => {
                let mut select = self.select_clause()?;
                select.windows = self.window_clause()?;
                PipeOperator::Select(Box::new(select))
            }
            "EXTEND" => PipeOperator::Extend(self.list(Self::select_item)?),
            "SET" => PipeOperator::Set(self.list(|parser| {
                let column = parser.name()?;
                if column.parts.len() > 1 {
                    bail!("INVALID_SQL_SYNTAX", "|> SET assigns to a whole column, which {column} is not.");
                }
                parser.expect("=")?;
                Ok((column.last().to_owned(), parser.expression()?))
            })?),
            "DROP" => PipeOperator::Drop(self.list(|parser| {
                let offset = parser.offset();
                Ok(Name::single(parser.declared_identifier()?, offset))
            })?),
            "AS" => PipeOperator::As(self.declared_identifier()?),
            "WHERE" => {
                let condition = self.expression()?;
                if self.sees("WINDOW") {
                    bail!("NOT_ALLOWED_IN_PIPE_OPERATOR_WHERE.WINDOW_CLAUSE", "Compute the window in |> EXTEND first.");
                }
                PipeOperator::Where(condition)
            }
            "AGGREGATE" => self.piped_aggregate()?,
            "TABLESAMPLE" => PipeOperator::Sample(self.sample()?),
            _ => match (self.piped_step()?, word) {
                (Some(step), _) => PipeOperator::Step(step),
                (None, "UNION" | "INTERSECT" | "EXCEPT" | "MINUS") => {
                    self.piped_set_operation()?.ok_or_else(|| self.expected("a set operation"))?
                }
                (None, _) => self.piped_organization()?,
            },
        })
    }

    fn piped_step(&mut self) -> Result<Option<Step>> {
        let step = self.step()?;
        if matches!((&step, self.peek(0)), (Some(Step::Pivot(_)), "UNPIVOT") | (Some(Step::Unpivot(_)), "PIVOT")) {
            bail!("NOT_ALLOWED_IN_FROM.UNPIVOT_WITH_PIVOT", "Put |> between PIVOT and UNPIVOT.");
        }
        Ok(step)
    }

    fn piped_set_operation(&mut self) -> Result<Option<PipeOperator>> {
        let Some((operator, all)) = self.set_operator() else { return Ok(None) };
        Ok(Some(PipeOperator::SetOperation { operator, all, right: self.query_primary()? }))
    }

    fn piped_aggregate(&mut self) -> Result<PipeOperator> {
        let has_aggregates = !(self.sees("GROUP BY") || self.sees("|>") || self.sees(")") || self.at_statement_end(0));
        let aggregates = if has_aggregates { self.list(Self::select_item)? } else { Vec::new() };
        let unsupported = |parser: &Self| {
            if ["ROLLUP (", "CUBE (", "GROUPING SETS", "WITH ROLLUP", "WITH CUBE"]
                .iter()
                .any(|phrase| parser.sees(phrase))
            {
                bail!(
                    "UNSUPPORTED_FEATURE.PIPE_OPERATOR_AGGREGATE_UNSUPPORTED_CASE",
                    "|> AGGREGATE has no grouping sets. Use SELECT ... GROUP BY."
                );
            }
            Ok(())
        };
        let group_by = self.list_after("GROUP BY", |parser| {
            unsupported(parser)?;
            let expr = parser.expression()?;
            unsupported(parser)?;
            parser.aliased(expr)
        })?;
        if aggregates.is_empty() && group_by.is_empty() {
            bail!("INVALID_SQL_SYNTAX", "|> AGGREGATE needs an aggregate or a GROUP BY.");
        }
        Ok(PipeOperator::Aggregate { aggregates, group_by })
    }

    fn piped_organization(&mut self) -> Result<PipeOperator> {
        let organization = self.organization()?;
        if organization == Organization::default() {
            return Err(self.expected("a pipe operator"));
        }
        if !organization.windows.is_empty() {
            bail!(
                "UNSUPPORTED_FEATURE.CLAUSE_WITH_PIPE_OPERATORS",
                "WINDOW is not a pipe operator. Put it in |> SELECT."
            );
        }
        let orders = !(organization.order_by.is_empty()
            && organization.sort_by.is_empty()
            && organization.distribute_by.is_empty());
        if orders && (organization.limit.is_some() || organization.offset.is_some()) {
            bail!("MULTIPLE_QUERY_RESULT_CLAUSES_WITH_PIPE_OPERATORS", "Put |> before LIMIT and OFFSET.");
        }
        Ok(PipeOperator::Organization(Box::new(organization)))
    }
}
