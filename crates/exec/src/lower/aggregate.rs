//! GROUP BY. Each partition aggregates its own rows, and the partial results are merged by key.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{Case, Expr, ExprSchemable};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use itertools::Itertools;

use super::scan::KeyRequest;
use super::{Lowering, column_at, compiler, over};
use crate::operators::expand::Expand;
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
        let input = &node.inputs[0];
        if let Op::Expand { columns, projections } = &input.op
            && !keys.is_empty()
            && !node.op.is_volatile()
            && !input.op.is_volatile()
            && !calls.iter().any(|(_, call)| scalar::reads_any(call, &columns.iter().copied().collect()))
        {
            return self.grouping_sets(&input.inputs[0], keys, calls, (columns, projections), requests);
        }
        let input = self.input(node, &ColSet::new(), requests)?;
        let calls = self.calls(calls, &input)?;
        let group_by = self.group_by(keys.iter().copied(), &calls.compiler)?;
        if partitions_of(&input) == 1 {
            return calls.run(AggregateMode::Single, group_by, input);
        }
        self.merge(&calls, keys.len(), calls.run(AggregateMode::Partial, group_by, input)?)
    }

    /// Aggregates once by the finest grouping, and repeats those partial results for each set instead of the rows.
    fn grouping_sets(
        &mut self,
        input: &Node,
        keys: &[Col],
        calls: &[(Col, Expr)],
        (expanded, projections): (&[Col], &[Vec<Expr>]),
        requests: Vec<KeyRequest>,
    ) -> Result<Exec> {
        let value = |row: &[Expr], key: &Col| match expanded.iter().position(|column| column == key) {
            Some(position) => row[position].clone(),
            None => self.columns.expr(*key),
        };
        let sets = projections.iter().map(|row| keys.iter().map(|key| value(row, key)).collect_vec()).collect_vec();
        let mut finest = ColSet::new();
        sets.iter().flatten().for_each(|key| scalar::add_reads(key, &mut finest));
        let mut needed = finest.clone();
        calls.iter().for_each(|(_, call)| scalar::add_reads(call, &mut needed));
        let input = self.node(input, &needed, requests)?;
        let calls = self.calls(calls, &input)?;
        let mut group_by = self.group_by(finest.iter().copied(), &calls.compiler)?;
        if group_by.is_empty() {
            // With no key at all, an empty input would give a row.
            group_by.push((lit(true), "all".to_owned()));
        }
        let first_state = group_by.len();
        let partial = calls.run(AggregateMode::Partial, group_by, input)?;

        let (compiler, partial_schema) = (compiler(&partial)?, partial.schema());
        let states =
            (first_state..partial_schema.fields().len()).map(|position| column_at(&partial, position)).collect_vec();
        let projection = |set: &Vec<Expr>| Ok([compiler.keys(set)?, states.clone()].concat());
        let expand = Expand { projections: sets.iter().map(projection).collect::<Result<_>>()? };
        let key_fields = keys.iter().map(|key| self.columns.field(*key));
        let fields = key_fields.chain(&partial_schema.fields()[first_state..]).cloned().collect_vec();
        self.merge(&calls, keys.len(), over(partial, expand, Arc::new(Schema::new(fields))))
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

    fn group_by(&self, keys: impl Iterator<Item = Col>, compiler: &Compiler) -> Result<Vec<(PhysicalExprRef, String)>> {
        keys.map(|key| Ok((compiler.key(&self.columns.expr(key))?, self.columns.name(key).to_owned()))).collect()
    }

    fn calls(&self, calls: &[(Col, Expr)], input: &Exec) -> Result<Calls> {
        let compiler = compiler(input)?;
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

/// What an aggregate call gives for no rows: 0 for `count`, and NULL for most.
pub fn value_over_no_rows(call: &Expr, columns: &Columns) -> Result<ScalarValue> {
    let compiler = Compiler::new(columns.schema(scalar::reads(call)))?;
    compile_call(call, "empty", &compiler, columns)?.0.create_accumulator()?.evaluate()
}
