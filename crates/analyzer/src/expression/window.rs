//! Calls with an OVER clause.
//!
//! A call is handed to its block, and resolves to a column of one of that block's Window nodes.

use firesteel_common::{Result, bail};
use firesteel_functions::{Call, Function, Over, Typed, window};
use firesteel_syntax::ast;
use itertools::Itertools;

use super::SortValue;
use super::call::known_function;
use crate::analyzer::Analyzer;
use crate::query::Block;
use crate::scope::{Clause, Scope, Within};

impl Analyzer<'_> {
    pub(super) fn window_call(
        &self,
        function: &'static Function,
        call: &ast::Call,
        window: &ast::Window,
        scope: Scope<'_>,
    ) -> Result<Typed> {
        let block = windowing_block(call, scope)?;
        let spec = self.window_spec(window, block)?;
        let scope = Scope { lambda: None, ..scope.within(Within::Window) };
        let mut prepared = self.prepare(function, call, scope)?;
        let partition_by = self.expressions(&spec.partition_by, scope)?;
        let mut order_by = self.sort_values(&spec.order_by, scope)?;

        let mut clauses = Vec::new();
        if !partition_by.is_empty() {
            clauses.push(format!("PARTITION BY {}", partition_by.iter().map(|key| &key.label).join(", ")));
        }
        if !order_by.is_empty() {
            clauses.push(format!("ORDER BY {}", order_by.iter().map(SortValue::label).join(", ")));
        }
        let (frame, frame_label) = self.frame(spec.frame.as_ref(), &mut order_by, scope)?;
        clauses.push(match window::frame_label(&prepared.name, &prepared.args) {
            Some(required) if spec.frame.is_some() && required != frame_label => bail!(
                "WINDOW_FUNCTION_AND_FRAME_MISMATCH",
                "{} has the frame {required}, so it cannot take another. Leave the frame out.",
                call.name
            ),
            required => required.unwrap_or(frame_label),
        });

        prepared.modifiers.over = Some(Over {
            partition_by: partition_by
                .into_iter()
                .map(|key| Ok(self.grouping_key(key)?.expr))
                .collect::<Result<_>>()?,
            order_by: order_by.into_iter().map(|key| self.sort_key(key)).collect::<Result<_>>()?,
            frame,
        });
        let result = self.finish(prepared)?;
        let label = format!("{} OVER ({})", result.label, clauses.join(" "));
        Ok(self.collect_windows(block, result)?.with_label(label))
    }

    /// A window function that the statement does not show.
    pub fn window_over(&self, block: &Block<'_>, name: &str, args: Vec<Typed>, over: Over) -> Result<Typed> {
        let mut call = Call::new(known_function(name)?, name, args, &self.context);
        call.modifiers.over = Some(over);
        self.collect_windows(block, call.resolve()?)
    }

    fn window_spec<'w>(&self, window: &'w ast::Window, block: &'w Block<'w>) -> Result<&'w ast::WindowSpec> {
        let mut window = window;
        // A window may be defined as another, but that one must be written out.
        for _ in 0..2 {
            let ast::Window::Named(name) = window else { break };
            match block.named_windows().find(|(defined, _)| self.same(defined, name)) {
                Some((_, definition)) => window = definition,
                None => break,
            }
        }
        match window {
            ast::Window::Spec(spec) => Ok(spec),
            ast::Window::Named(name) => bail!(
                "MISSING_WINDOW_SPECIFICATION",
                "The window `{name}` is not defined. Add a clause such as WINDOW {name} AS (ORDER BY ...)."
            ),
        }
    }
}

fn windowing_block<'a>(call: &ast::Call, scope: Scope<'a>) -> Result<&'a Block<'a>> {
    match (scope.within, scope.clause, scope.block) {
        (Within::AggregateFilter, ..) => bail!(
            "INVALID_AGGREGATE_FILTER.CONTAINS_WINDOW_FUNCTION",
            "A FILTER condition cannot hold the window function {}. Compute it in a subquery.",
            call.name
        ),
        (Within::Nothing | Within::Window, Clause::Select | Clause::PipeSelect | Clause::OrderBy, Some(block)) => {
            Ok(block)
        }
        _ => bail!(
            "UNSUPPORTED_EXPR_FOR_OPERATOR",
            "The window function {} cannot be used here. Compute it in the select list of a subquery.",
            call.name
        ),
    }
}
