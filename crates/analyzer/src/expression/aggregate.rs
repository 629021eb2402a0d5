//! Calls of aggregate functions, and of `grouping` and `grouping_id`.
//!
//! A call is handed to the block that it belongs to, and resolves to a column of that block's Aggregate node.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Error, Result, bail, error};
use firesteel_functions::{Function, Typed};
use firesteel_syntax::ast;
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::query::Block;
use crate::scope::{Clause, Outer, Scope, Within};
use crate::slot::seen_from_outer_query;

impl Analyzer<'_> {
    pub(super) fn aggregate_call(
        &self,
        function: &'static Function,
        call: &ast::Call,
        scope: Scope<'_>,
    ) -> Result<Typed> {
        match scope.within {
            Within::Aggregate => bail!(
                "NESTED_AGGREGATE_FUNCTION",
                "The aggregate {} cannot be an argument of another. Compute it in a subquery.",
                call.name
            ),
            Within::AggregateFilter => bail!(
                "INVALID_AGGREGATE_FILTER.CONTAINS_AGGREGATE",
                "A FILTER condition cannot hold the aggregate {}. Compute it in a subquery.",
                call.name
            ),
            Within::Nothing | Within::Window => {}
        }
        check_count(function, call, scope)?;
        let taken = scope.env.outer.map(|outer| (outer.labels.borrow().len(), outer.references.borrow().len()));
        let prepared = self.prepare(function, call, Scope { lambda: None, ..scope.within(Within::Aggregate) })?;
        if let Some(argument) = prepared.args.iter().find(|argument| argument.expr.is_volatile()) {
            bail!(
                "AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION",
                "The argument \"{}\" of an aggregate is not deterministic. Compute it in a subquery.",
                argument.label
            );
        }
        let result = self.finish(prepared)?;
        if let (Some(outer), Some((labels, references))) = (scope.env.outer, taken)
            && outer.labels.borrow().len() > labels
        {
            outer.labels.borrow_mut().truncate(labels);
            outer.references.borrow_mut().truncate(references);
            return self.outer_aggregate(result, outer, scope.clause);
        }
        let block = aggregating_block(scope).ok_or_else(|| misplaced(scope.clause, &result.label))?;
        self.collect_aggregates(block, result)
    }

    /// An aggregate of the outer query's columns is computed by the outer query.
    fn outer_aggregate(&self, aggregate: Typed, outer: &Outer<'_>, clause: Clause) -> Result<Typed> {
        if aggregate.expr.exists(|node| Ok(matches!(node, Expr::Column(_))))? {
            bail!(
                "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.AGGREGATE_FUNCTION_MIXED_OUTER_LOCAL_REFERENCES",
                "The aggregate \"{}\" mixes columns of the subquery with columns of the outer query.",
                aggregate.label
            );
        }
        let in_condition = matches!(clause, Clause::Where | Clause::Having { .. });
        let Some(block) = aggregating_block(outer.scope).filter(|_| in_condition) else {
            bail!(
                "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.CORRELATED_REFERENCE",
                "\"{}\" aggregates the outer query's rows, which a subquery may only do in WHERE or HAVING, and only \
                 where the outer query may have an aggregate.",
                aggregate.label
            );
        };
        outer.labels.borrow_mut().push(aggregate.label.clone());
        let aggregate = Typed { expr: seen_from_outer_query(aggregate.expr)?, ..aggregate };
        self.take_from(outer, self.collect_aggregates(block, aggregate)?)
    }

    pub(super) fn grouping_function(&self, name: &str, args: Vec<Typed>, scope: Scope<'_>) -> Result<Typed> {
        let label = format!("{name}({})", args.iter().map(|arg| &arg.label).join(", "));
        let Some(block) = aggregating_block(scope) else {
            bail!("UNSUPPORTED_GROUPING_EXPRESSION", "{label} can only follow GROUPING SETS, CUBE or ROLLUP.");
        };
        let data_type = match name {
            "grouping" if args.len() != 1 => {
                bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`grouping` takes one argument. Write grouping(column).")
            }
            "grouping" => DataType::Byte,
            _ => DataType::Long,
        };
        let result = self.attribute(name, &data_type, false);
        block.defer_grouping(&result, args);
        Ok(result.typed().with_label(label))
    }
}

fn check_count(function: &Function, call: &ast::Call, scope: Scope<'_>) -> Result<()> {
    let names_a_table = |star: &ast::Star| {
        !star.qualifier.is_empty()
            && scope.input.columns.iter().any(|column| column.qualifier.ends_with(&star.qualifier))
    };
    match call.arguments.as_slice() {
        _ if function.name != "count" => Ok(()),
        [] => bail!("WRONG_NUM_ARGS.WITH_SUGGESTION", "`count` needs an argument. Write count(*)."),
        [ast::Expr { kind: ast::ExprKind::Star(star), .. }] if names_a_table(star) && !call.distinct => bail!(
            "INVALID_USAGE_OF_STAR_OR_REGEX",
            "count({}.*) would skip each row that has a NULL. Write count(*), or list the columns.",
            star.qualifier.join(".")
        ),
        _ => Ok(()),
    }
}

fn aggregating_block<'a>(scope: Scope<'a>) -> Option<&'a Block<'a>> {
    scope.block.filter(|_| matches!(scope.clause, Clause::Select | Clause::Having { .. } | Clause::OrderBy))
}

fn misplaced(clause: Clause, label: &str) -> Error {
    match clause {
        Clause::Where => {
            error!("INVALID_WHERE_CONDITION", "WHERE cannot hold the aggregate \"{label}\". Move it to HAVING.")
        }
        Clause::GroupBy => error!("GROUP_BY_AGGREGATE", "GROUP BY cannot hold the aggregate \"{label}\"."),
        Clause::PipeSelect => error!(
            "PIPE_OPERATOR_CONTAINS_AGGREGATE_FUNCTION",
            "This pipe operator cannot hold the aggregate \"{label}\". Use |> AGGREGATE."
        ),
        _ => error!(
            "UNSUPPORTED_EXPR_FOR_OPERATOR",
            "The aggregate \"{label}\" cannot be used here. Compute it in the select list of a subquery."
        ),
    }
}
