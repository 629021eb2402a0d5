//! GROUP BY, and the partial aggregates and merges that the optimizer splits it into.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{Case, Expr, ExprSchemable};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use itertools::Itertools;

use super::scan::KeyRequest;
use super::{Lowering, column_at, compiler, positions};
use crate::operators::aggregate::{Aggregate, Call, Grouping, Step};
use crate::operators::{Exec, exec, partitions_of};
use crate::scalar::{self, Compiler};
use crate::tree::{Col, ColSet, Columns, Node, Op};

pub(super) type Keys = Vec<PhysicalExprRef>;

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
        let compiler = compiler(&input)?;
        let group_by = self.group_by(keys, &compiler)?;
        let compile = |(_, call): &(Col, Expr)| compile_call(call, &compiler, &self.columns);
        let compiled: Vec<_> = calls.iter().map(compile).try_collect()?;
        let has_distinct = compiled.iter().any(|(_, is_distinct)| *is_distinct);
        let (step, outputs) = match &node.op {
            Op::Partial { .. } if has_distinct => return internal_err!("a DISTINCT call has no partial result"),
            Op::Partial { states, .. } => (Step::Partial, states.clone()),
            _ => (Step::Results, calls.iter().map(|(column, _)| *column).collect()),
        };
        let (input, group_by, compiled) = match has_distinct {
            true => self.without_distinct(input, group_by, compiled)?,
            false => (input, group_by, compiled.into_iter().map(|(call, _)| call).collect()),
        };
        let grouping = grouping(&input, group_by, compiled)?;
        Ok(self.run_aggregate(input, grouping, step, self.columns.schema(keys.iter().copied().chain(outputs))))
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
        let mut states = positions(&input, states.iter().copied())?.into_iter().map(|it| column_at(&input, it));
        let merging = |(_, call): &(Col, Expr)| -> Result<Call> {
            let call = compile_alone(call, &self.columns)?;
            Ok(Call { inputs: states.by_ref().take(call.width).collect(), takes_states: true, filter: None, ..call })
        };
        let merging = calls.iter().map(merging).try_collect()?;
        let grouping = grouping(&input, self.group_by(keys, &compiler(&input)?)?, merging)?;
        let schema = self.columns.schema(keys.iter().chain(calls.iter().map(|(column, _)| column)).copied());
        Ok(self.run_aggregate(input, grouping, Step::Results, schema))
    }

    pub(super) fn run_aggregate(&self, input: Exec, grouping: Grouping, step: Step, schema: SchemaRef) -> Exec {
        let partitions = match partitions_of(&input) {
            _ if grouping.keys.is_empty() => 1,
            partitions if step == Step::Partial => partitions,
            partitions => partitions.min(self.threads),
        };
        exec(Aggregate { grouping: Arc::new(grouping), step }, vec![input], schema, partitions)
    }

    fn group_by(&self, keys: &[Col], compiler: &Compiler) -> Result<Keys> {
        keys.iter().map(|&key| compiler.key(&self.columns.expr(key))).collect()
    }
}

pub(super) fn grouping(input: &Exec, keys: Keys, calls: Vec<Call>) -> Result<Grouping> {
    let mut types: Vec<_> = keys.iter().map(|key| key.data_type(&input.schema())).try_collect()?;
    for call in &calls {
        types.extend(types_of_state(&call.function)?);
    }
    let fields =
        types.into_iter().enumerate().map(|(at, data_type)| Field::new(format!("value {at}"), data_type, true));
    Ok(Grouping { keys, calls, states: Arc::new(Schema::new(fields.collect_vec())) })
}

/// The call without its DISTINCT, and whether it has one.
fn compile_call(call: &Expr, compiler: &Compiler, columns: &Columns) -> Result<(Call, bool)> {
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
    let inputs: Vec<_> = params.args.iter().map(argument).try_collect()?;
    let function = AggregateExprBuilder::new(call.func.clone(), inputs.clone())
        .schema(compiler.schema().clone())
        .alias(call.func.name())
        .with_ignore_nulls(params.null_treatment == Some(NullTreatment::IgnoreNulls))
        .build()?;
    let filter = params.filter.as_deref().map(|filter| compiler.value(filter)).transpose()?;
    let width = function.state_fields()?.len();
    Ok((Call { function: Arc::new(function), inputs, takes_states: false, filter, width }, params.distinct))
}

/// DataFusion evaluates an argument on the rows that FILTER leaves out too.
pub fn guard(argument: &Expr, filter: Option<&Expr>, columns: &Columns) -> Result<Expr> {
    let Some(filter) = filter.filter(|_| scalar::can_fail(argument)) else { return Ok(argument.clone()) };
    let null = Expr::Literal(ScalarValue::try_new_null(&argument.get_type(columns)?)?, None);
    Ok(Expr::Case(Case::new(None, vec![(filter.clone().into(), argument.clone().into())], Some(null.into()))))
}

fn compile_alone(call: &Expr, columns: &Columns) -> Result<Call> {
    Ok(compile_call(call, &Compiler::new(columns.schema(scalar::reads(call)))?, columns)?.0)
}

/// What an aggregate call gives for no rows: 0 for `count`, and NULL for most.
pub fn value_over_no_rows(call: &Expr, columns: &Columns) -> Result<ScalarValue> {
    compile_alone(call, columns)?.function.create_accumulator()?.evaluate()
}

/// The types of the columns in which a call keeps its partial results.
pub fn state_types(call: &Expr, columns: &Columns) -> Result<Vec<DataType>> {
    types_of_state(&compile_alone(call, columns)?.function)
}

fn types_of_state(function: &AggregateFunctionExpr) -> Result<Vec<DataType>> {
    Ok(function.state_fields()?.iter().map(|field| field.data_type().clone()).collect())
}
