//! Windows: rows are spread over the threads by their partition keys, and sorted.

use std::sync::Arc;

use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::windows::create_window_expr;
use itertools::Itertools;

use super::aggregate::guard;
use super::order::{sort_all, sort_partitions};
use super::{Lowering, columns_of, compiler, over};
use crate::operators::Exec;
use crate::operators::window::{Call, OnePass, Ranking, Window};
use crate::scalar::{self, Compiler};
use crate::tree::{Col, ColSet, Node};

impl Lowering<'_> {
    pub(super) fn window(&mut self, node: &Node, calls: &[(Col, Expr)], needed: &ColSet) -> Result<Exec> {
        let Some((_, Expr::WindowFunction(first))) = calls.first() else {
            return internal_err!("a window has no call");
        };
        let input = self.narrow_input(node, needed, Vec::new())?;
        let compiler = compiler(&input)?;
        let partition_by =
            compiler.keys(first.params.partition_by.iter().filter(|key| scalar::literal(key).is_none()))?;
        let order = partition_by.iter().cloned().map(PhysicalSortExpr::new_default);
        let order = order.chain(compiler.order(&first.params.order_by)?).collect();
        let input = match node.inputs[0].is_sorted_for(&node.op) {
            true => input,
            false if partition_by.is_empty() => sort_all(input, order, None),
            false => sort_partitions(self.by_hash(input, partition_by.clone())?, order, None),
        };
        let compiled = calls.iter().map(|(column, call)| match call {
            Expr::WindowFunction(call) => self.window_call(*column, call, &compiler),
            other => internal_err!("{other} is not a window function"),
        });
        let compiled: Vec<_> = compiled.try_collect()?;
        let schema = self.columns.schema(columns_of(&input).into_iter().chain(calls.iter().map(|(column, _)| *column)));
        Ok(over(input, Window { partition_by, calls: compiled }, schema))
    }

    /// The operator gives it one partition at a time, so it has no partition keys of its own.
    fn window_call(&self, column: Col, call: &WindowFunction, compiler: &Compiler) -> Result<Call> {
        let (params, filter) = (&call.params, call.params.filter.as_deref());
        let argument = |argument: &Expr| compiler.value(&guard(argument, filter, &self.columns)?);
        let compiled_filter = filter.map(|filter| compiler.value(filter)).transpose()?;
        let ignores_nulls = params.null_treatment == Some(NullTreatment::IgnoreNulls);
        let expr = create_window_expr(
            &call.fun,
            self.columns.name(column).to_owned(),
            &params.args.iter().map(argument).collect::<Result<Vec<_>>>()?,
            &[],
            &compiler.order(&params.order_by)?,
            Arc::new(params.window_frame.clone()),
            compiler.schema().clone(),
            ignores_nulls,
            params.distinct,
            compiled_filter.clone(),
        )?;
        let literal = |index: usize| params.args.get(index).and_then(scalar::literal);
        let one_pass = match (call.fun.name(), literal(1)) {
            ("row_number", _) => Some(OnePass::Rank(Ranking::RowNumber)),
            ("rank", _) => Some(OnePass::Rank(Ranking::Rank)),
            ("dense_rank", _) => Some(OnePass::Rank(Ranking::DenseRank)),
            (name @ ("lead" | "lag"), Some(&ScalarValue::Int64(Some(rows)))) if !ignores_nulls => {
                Some(OnePass::Shift {
                    value: argument(&params.args[0])?,
                    rows: if name == "lag" { -rows } else { rows } as isize,
                    default: literal(2).cloned(),
                })
            }
            _ => None,
        };
        Ok(Call { expr, filter: compiled_filter, one_pass })
    }
}
