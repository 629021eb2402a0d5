//! GROUP BY. Each partition aggregates its own rows, and the partial results are merged by key.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{Case, Expr, ExprSchemable};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use itertools::Itertools;

use super::scan::KeyRequest;
use super::{Lowering, column_at, compiler, over, pick, positions};
use crate::operators::select::Select;
use crate::operators::{Exec, partitions_of};
use crate::scalar::{self, Compiler};
use crate::tree::{Col, ColSet, Columns, Node, Op};

/// An aggregate's calls, compiled over its raw input.
struct Calls {
    functions: Vec<Arc<AggregateFunctionExpr>>,
    filters: Vec<Option<PhysicalExprRef>>,
    compiler: Compiler,
}

impl Calls {
    fn run(&self, mode: AggregateMode, keys: Vec<(PhysicalExprRef, String)>, input: Exec) -> Result<Exec> {
        let (functions, filters, schema) =
            (self.functions.clone(), self.filters.clone(), self.compiler.schema().clone());
        let keys = if keys.is_empty() { PhysicalGroupBy::default() } else { PhysicalGroupBy::new_single(keys) };
        Ok(Arc::new(AggregateExec::try_new(mode, keys, functions, filters, input, schema)?))
    }
}

impl Lowering<'_> {
    pub(super) fn aggregate(
        &mut self,
        node: &Node,
        keys: &[Col],
        calls: &[(Col, Expr)],
        mut requests: Vec<KeyRequest>,
    ) -> Result<Exec> {
        requests.retain(|request| keys.contains(&request.column));
        let input = self.input(node, &ColSet::new(), requests)?;
        let calls = self.calls(calls, compiler(&input)?)?;
        let group_by = self.group_by(keys, &calls.compiler)?;
        if let Op::Partial { states, .. } = &node.op {
            let schema = self.columns.schema(keys.iter().chain(states).copied());
            let all = (0..schema.fields().len()).collect_vec();
            Ok(pick(calls.run(AggregateMode::Partial, group_by, input)?, &all, schema))
        } else if partitions_of(&input) == 1 {
            calls.run(AggregateMode::Single, group_by, input)
        } else {
            self.merge(&calls, keys.len(), calls.run(AggregateMode::Partial, group_by, input)?)
        }
    }

    pub(super) fn merge_states(
        &mut self,
        node: &Node,
        keys: &[Col],
        calls: &[(Col, Expr)],
        states: &[Col],
        mut requests: Vec<KeyRequest>,
    ) -> Result<Exec> {
        requests.retain(|request| keys.contains(&request.column));
        let input = self.input(node, &ColSet::new(), requests)?;
        let compiler = compiler(&input)?;
        let mut outputs = self.group_by(keys, &compiler)?.into_iter().map(|(key, _)| key).collect_vec();
        outputs.extend(positions(&input, states.iter().copied())?.into_iter().map(|it| column_at(&input, it)));
        let partial =
            over(input, Select { condition: None, outputs }, self.columns.schema(keys.iter().chain(states).copied()));
        let arguments = calls.iter().flat_map(|(_, call)| scalar::reads(call)).unique();
        self.merge(&self.calls(calls, Compiler::new(self.columns.schema(arguments))?)?, keys.len(), partial)
    }

    /// `partial` has the keys first, and then the state of each call.
    fn merge(&self, calls: &Calls, keys: usize, partial: Exec) -> Result<Exec> {
        let schema = partial.schema();
        let keys = (0..keys)
            .map(|position| (column_at(&partial, position), schema.field(position).name().clone()))
            .collect_vec();
        let input = self.by_hash(partial, keys.iter().map(|(key, _)| key.clone()).collect())?;
        let mode = if partitions_of(&input) == 1 { AggregateMode::Final } else { AggregateMode::FinalPartitioned };
        calls.run(mode, keys, input)
    }

    fn group_by(&self, keys: &[Col], compiler: &Compiler) -> Result<Vec<(PhysicalExprRef, String)>> {
        keys.iter()
            .map(|&key| Ok((compiler.key(&self.columns.expr(key))?, self.columns.name(key).to_owned())))
            .collect()
    }

    fn calls(&self, calls: &[(Col, Expr)], compiler: Compiler) -> Result<Calls> {
        let compile =
            |(column, call): &(Col, Expr)| compile_call(call, self.columns.name(*column), &compiler, &self.columns);
        let (functions, filters) = calls.iter().map(compile).collect::<Result<_>>()?;
        Ok(Calls { functions, filters, compiler })
    }
}

/// The function, and its FILTER.
fn compile_call(
    call: &Expr,
    name: &str,
    compiler: &Compiler,
    columns: &Columns,
) -> Result<(Arc<AggregateFunctionExpr>, Option<PhysicalExprRef>)> {
    let Expr::AggregateFunction(call) = call else { return internal_err!("{call} is not an aggregate") };
    let params = &call.params;
    let argument = |argument: &Expr| {
        let guarded = guard(argument, params.filter.as_deref(), columns)?;
        if params.distinct && scalar::literal(argument).is_none() {
            compiler.key(&guarded)
        } else {
            compiler.value(&guarded)
        }
    };
    let function = AggregateExprBuilder::new(call.func.clone(), params.args.iter().map(argument).try_collect()?)
        .order_by(compiler.order(&params.order_by)?)
        .schema(compiler.schema().clone())
        .alias(name)
        .with_ignore_nulls(params.null_treatment == Some(NullTreatment::IgnoreNulls))
        .with_distinct(params.distinct)
        .build()?;
    Ok((Arc::new(function), params.filter.as_deref().map(|filter| compiler.value(filter)).transpose()?))
}

/// DataFusion evaluates an argument on the rows that FILTER leaves out too.
pub fn guard(argument: &Expr, filter: Option<&Expr>, columns: &Columns) -> Result<Expr> {
    let Some(filter) = filter.filter(|_| scalar::can_fail(argument)) else { return Ok(argument.clone()) };
    let null = Expr::Literal(ScalarValue::try_new_null(&argument.get_type(columns)?)?, None);
    Ok(Expr::Case(Case::new(None, vec![(filter.clone().into(), argument.clone().into())], Some(null.into()))))
}

fn compile_alone(call: &Expr, columns: &Columns) -> Result<Arc<AggregateFunctionExpr>> {
    Ok(compile_call(call, "call", &Compiler::new(columns.schema(scalar::reads(call)))?, columns)?.0)
}

/// What an aggregate call gives for no rows: 0 for `count`, and NULL for most.
pub fn value_over_no_rows(call: &Expr, columns: &Columns) -> Result<ScalarValue> {
    compile_alone(call, columns)?.create_accumulator()?.evaluate()
}

/// The types of the columns in which a call keeps its partial results.
pub fn state_types(call: &Expr, columns: &Columns) -> Result<Vec<DataType>> {
    Ok(compile_alone(call, columns)?.state_fields()?.iter().map(|field| field.data_type().clone()).collect())
}
