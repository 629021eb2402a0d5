//! DISTINCT calls become a second GROUP BY, which runs in parallel and can spill.
//!
//! `count(DISTINCT a), count(DISTINCT b), sum(c) GROUP BY k` gives each row twice, as `(k, a, true, NULL, NULL, c)` and `(k, NULL, NULL, b, true, NULL)`, groups by all but `c`,
//! and then counts each value where its mark is true, and merges the partial sums.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{Column, Literal, lit};
use itertools::Itertools;

use super::aggregate::{Keys, grouping};
use super::{Lowering, column_at, over};
use crate::operators::Exec;
use crate::operators::aggregate::{Call, Step};
use crate::operators::expand::Expand;

/// Columns that have their values in one projection, and are NULL in the others.
struct Wide {
    projections: Vec<Vec<PhysicalExprRef>>,
    fields: Vec<Field>,
    input: Exec,
}

impl Wide {
    /// `None` is every projection.
    fn add(&mut self, value: &PhysicalExprRef, only: Option<usize>) -> Result<PhysicalExprRef> {
        let (data_type, position) = (value.data_type(&self.input.schema())?, self.fields.len());
        let null = lit(ScalarValue::try_new_null(&data_type)?);
        for (index, projection) in self.projections.iter_mut().enumerate() {
            projection.push(Arc::clone(if only.is_none_or(|only| only == index) { value } else { &null }));
        }
        let name = format!("value {position}");
        self.fields.push(Field::new(&name, data_type, true));
        Ok(Arc::new(Column::new(&name, position)))
    }

    /// Where the call counts in its projection, unless it always does.
    fn mark(&mut self, filter: Option<&PhysicalExprRef>, projection: usize) -> Result<Option<PhysicalExprRef>> {
        let mark = filter.cloned().or_else(|| (self.projections.len() > 1).then(|| lit(true)));
        mark.map(|mark| self.add(&mark, Some(projection))).transpose()
    }
}

/// The arguments whose values must be distinct, and the FILTER.
fn distinct_by(call: &Call) -> (Vec<&PhysicalExprRef>, Option<&PhysicalExprRef>) {
    let values = call.inputs.iter().filter(|input| !input.is::<Literal>()).collect_vec();
    (if values.is_empty() { call.inputs.iter().collect() } else { values }, call.filter.as_ref())
}

impl Lowering<'_> {
    /// Each call comes with whether it is DISTINCT, and its function knows nothing of that. Gives the input, the keys
    /// and the calls of an aggregate with the same results and no DISTINCT.
    pub(super) fn without_distinct(
        &self,
        input: Exec,
        keys: Keys,
        calls: Vec<(Call, bool)>,
    ) -> Result<(Exec, Keys, Vec<Call>)> {
        let sets = calls.iter().filter(|(_, is_distinct)| *is_distinct).map(|(call, _)| distinct_by(call));
        let sets = sets.unique().collect_vec();
        let mut wide = Wide { projections: vec![Vec::new(); sets.len()], fields: Vec::new(), input };
        let mut inner_keys: Keys = keys.iter().map(|key| wide.add(key, None)).try_collect()?;
        let outer_keys = inner_keys.clone();
        let mut columns_of_sets = Vec::new();
        for (projection, (values, filter)) in sets.iter().enumerate() {
            let values: Keys = values.iter().map(|value| wide.add(value, Some(projection))).try_collect()?;
            let mark = wide.mark(*filter, projection)?;
            inner_keys.extend(values.iter().chain(&mark).cloned());
            columns_of_sets.push((values, mark));
        }
        let mut plain_calls = Vec::new();
        for (call, _) in calls.iter().filter(|(_, is_distinct)| !is_distinct) {
            let inputs = call.inputs.iter().map(|input| wide.add(input, Some(0))).try_collect()?;
            plain_calls.push(Call { inputs, filter: wide.mark(call.filter.as_ref(), 0)?, ..call.clone() });
        }

        // The inner keys are the first columns both before and after the inner aggregate.
        let mut next_state = inner_keys.len();
        let rows = over(wide.input, Expand { projections: wide.projections }, Arc::new(Schema::new(wide.fields)));
        let inner = grouping(&rows, inner_keys, plain_calls)?;
        let schema = inner.states.clone();
        let inner = self.run_aggregate(rows, inner, Step::States, schema);
        let outer_call = |(call, is_distinct): &(Call, bool)| match sets
            .iter()
            .position(|set| *is_distinct && *set == distinct_by(call))
        {
            Some(index) => {
                let (columns, mark) = &columns_of_sets[index];
                let column = |input| sets[index].0.iter().position(|it| *it == input).map_or(input, |at| &columns[at]);
                Call { inputs: call.inputs.iter().map(column).cloned().collect(), filter: mark.clone(), ..call.clone() }
            }
            None => {
                next_state += call.width;
                let inputs = (next_state - call.width..next_state).map(|at| column_at(&inner, at)).collect();
                Call { inputs, takes_states: true, filter: None, ..call.clone() }
            }
        };
        let calls = calls.iter().map(outer_call).collect();
        Ok((inner, outer_keys, calls))
    }
}
