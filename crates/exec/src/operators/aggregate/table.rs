//! The groups that an aggregate has seen, and the state of each of its calls for them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::{GroupsAccumulatorAdapter, PhysicalExprRef};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use itertools::Itertools;

use super::keys::PackedKeys;
use crate::operators::{batch_of, evaluate_all};

/// What to group by, and what to compute.
pub struct Grouping {
    pub keys: Vec<PhysicalExprRef>,
    pub calls: Vec<Call>,
    /// A partial result: the keys, and then the state of each call.
    pub states: SchemaRef,
}

#[derive(Clone)]
pub struct Call {
    pub function: Arc<AggregateFunctionExpr>,
    /// Its arguments, or the columns that hold its partial results.
    pub inputs: Vec<PhysicalExprRef>,
    pub takes_states: bool,
    pub filter: Option<PhysicalExprRef>,
    /// How many columns its state has.
    pub width: usize,
}

/// A batch of the input, as the keys and the calls see it.
pub struct Rows {
    pub len: usize,
    keys: Vec<ArrayRef>,
    pub calls: Vec<Input>,
}

pub enum Input {
    Values(Vec<ArrayRef>, Option<BooleanArray>),
    States(Vec<ArrayRef>),
}

impl Grouping {
    pub fn rows(&self, batch: &RecordBatch) -> Result<Rows> {
        let input = |call: &Call| {
            let columns = evaluate_all(&call.inputs, batch)?;
            let filter = evaluate_all(call.filter.as_slice(), batch)?.pop().map(|filter| filter.as_boolean().clone());
            Ok(if call.takes_states { Input::States(columns) } else { Input::Values(columns, filter) })
        };
        let calls = self.calls.iter().map(input).collect::<Result<_>>()?;
        Ok(Rows { len: batch.num_rows(), keys: evaluate_all(&self.keys, batch)?, calls })
    }

    pub fn partial_rows(&self, states: &RecordBatch) -> Rows {
        let mut columns = states.columns().iter().cloned();
        let keys = columns.by_ref().take(self.keys.len()).collect();
        let calls = self.calls.iter().map(|call| Input::States(columns.by_ref().take(call.width).collect())).collect();
        Rows { len: states.num_rows(), keys, calls }
    }

    /// The results, where no two of `rows` have the same keys.
    pub fn finish_each(&self, rows: Rows, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut accumulators = self.accumulators()?;
        accumulate(&mut accumulators, &rows, &(0..rows.len).collect_vec(), rows.len)?;
        finish(rows.keys, &mut accumulators, rows.len, schema)
    }

    /// A partial result for each of `rows`.
    pub fn states_of_each(&self, rows: Rows) -> Result<RecordBatch> {
        let mut columns = rows.keys;
        for (accumulator, input) in self.accumulators()?.iter().zip(rows.calls) {
            columns.extend(match input {
                Input::Values(values, filter) => accumulator.convert_to_state(&values, filter.as_ref())?,
                Input::States(states) => states,
            });
        }
        batch_of(&self.states, columns, rows.len)
    }

    fn accumulators(&self) -> Result<Vec<Box<dyn GroupsAccumulator>>> {
        let accumulator = |call: &Call| match Arc::clone(&call.function) {
            function if function.groups_accumulator_supported() => function.create_groups_accumulator(),
            function => Ok(Box::new(GroupsAccumulatorAdapter::new(move || function.create_accumulator())) as _),
        };
        self.calls.iter().map(accumulator).collect()
    }
}

pub struct Table {
    keys: Box<dyn GroupValues>,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// The group of each row of the last batch.
    groups: Vec<usize>,
}

impl Table {
    pub fn new(grouping: &Grouping) -> Result<Self> {
        let keys = grouping.states.project(&(0..grouping.keys.len()).collect_vec())?;
        let keys: Box<dyn GroupValues> = match PackedKeys::new(&keys) {
            Some(packed) => Box::new(packed),
            None => new_group_values(keys.into(), &GroupOrdering::None)?,
        };
        Ok(Self { keys, accumulators: grouping.accumulators()?, groups: Vec::new() })
    }

    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        self.keys.intern(&rows.keys, &mut self.groups)?;
        accumulate(&mut self.accumulators, rows, &self.groups, self.keys.len())
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// With room for its vectors to double, or to be copied out.
    pub fn bytes(&self) -> usize {
        2 * (self.keys.size() + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>())
    }

    pub fn into_states(mut self, grouping: &Grouping) -> Result<RecordBatch> {
        let (rows, mut columns) = (self.len(), self.keys.emit(EmitTo::All)?);
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        batch_of(&grouping.states, columns, rows)
    }

    pub fn into_results(mut self, schema: &SchemaRef) -> Result<RecordBatch> {
        let rows = self.len();
        finish(self.keys.emit(EmitTo::All)?, &mut self.accumulators, rows, schema)
    }
}

fn accumulate(
    accumulators: &mut [Box<dyn GroupsAccumulator>],
    rows: &Rows,
    groups: &[usize],
    total: usize,
) -> Result<()> {
    accumulators.iter_mut().zip(&rows.calls).try_for_each(|(accumulator, input)| match input {
        Input::Values(values, filter) => accumulator.update_batch(values, groups, filter.as_ref(), total),
        Input::States(states) => accumulator.merge_batch(states, groups, total),
    })
}

fn finish(
    mut columns: Vec<ArrayRef>,
    accumulators: &mut [Box<dyn GroupsAccumulator>],
    rows: usize,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    for accumulator in accumulators {
        columns.push(accumulator.evaluate(EmitTo::All)?);
    }
    batch_of(schema, columns, rows)
}
