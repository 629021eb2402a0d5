//! One implementation of an aggregate, [`States`], behind all of DataFusion's kinds of accumulator.

use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType as Arrow, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};
use firesteel_common::{DataType, Result};

use super::collected::distinct;
use super::frames::one_by_one;
use crate::{Call, Function, Kind, Modifiers, Over, Typed, external};

/// The rows of a batch that count, and the group of each.
#[derive(Clone)]
pub(super) struct Rows<'a> {
    /// `None` where there is only one group.
    pub groups: Option<&'a [usize]>,
    pub len: usize,
    pub skipped: Option<NullBuffer>,
}

impl<'a> Rows<'a> {
    pub fn grouped(groups: &'a [usize], filter: Option<&BooleanArray>) -> Self {
        let rows = Self { groups: Some(groups), len: groups.len(), skipped: None };
        match filter {
            Some(filter) => rows.without(Some(filter.values().clone().into())).without(filter.nulls().cloned()),
            None => rows,
        }
    }

    pub fn ungrouped(len: usize) -> Self {
        Self { groups: None, len, skipped: None }
    }

    pub fn without(self, nulls: Option<NullBuffer>) -> Self {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        Self { skipped: NullBuffer::union(self.skipped.as_ref(), nulls.as_ref()), ..self }
    }

    pub fn without_nulls_in(self, values: &[ArrayRef]) -> Self {
        values.iter().fold(self, |rows, value| rows.without(value.logical_nulls()))
    }

    /// Calls `visit` with each row's group and position.
    #[inline]
    pub fn each(&self, mut visit: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
        match (self.groups, &self.skipped) {
            (Some(groups), None) => groups.iter().enumerate().try_for_each(|(row, &group)| visit(group, row)),
            (Some(groups), Some(skipped)) => skipped.valid_indices().try_for_each(|row| visit(groups[row], row)),
            (None, None) => (0..self.len).try_for_each(|row| visit(0, row)),
            (None, Some(skipped)) => skipped.valid_indices().try_for_each(|row| visit(0, row)),
        }
    }
}

/// What an aggregate knows so far of each group. `save`, `finish` and `forget` apply to the first `groups` groups.
pub(super) trait States: Send + Sync {
    fn groups(&self) -> usize;
    fn grow(&mut self, groups: usize);
    fn update(&mut self, values: &[ArrayRef], rows: Rows<'_>) -> Result<()>;
    /// Takes in what `save` gave.
    fn merge(&mut self, saved: &ArrayRef, rows: Rows<'_>) -> Result<()>;
    fn save(&self, groups: usize) -> Result<ArrayRef>;
    fn finish(&self, groups: usize) -> Result<ArrayRef>;
    fn forget(&mut self, groups: usize) -> Result<()>;
    /// The bytes that it holds.
    fn size(&self) -> usize;
}

/// An aggregate with its constants. Two that print alike with `Debug` are the same.
pub(super) trait Definition: Debug + Send + Sync {
    fn states(&self) -> Box<dyn States>;

    /// The result over each of these ranges of rows. Neither their starts nor their ends ever go back.
    fn over_frames(&self, values: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
        one_by_one(self, values, frames)
    }
}

pub(super) fn row(
    name: &'static str,
    arity: RangeInclusive<usize>,
    resolver: impl Fn(Call<'_>) -> Result<Typed> + Send + Sync + 'static,
) -> Function {
    Function::new(Kind::Aggregate, name, arity, resolver)
}

impl Call<'_> {
    /// `definition` over `args`, under this call's DISTINCT, FILTER and OVER.
    pub(super) fn accumulate(
        &self,
        name: &'static str,
        definition: impl Definition + 'static,
        args: &[Typed],
        returns: DataType,
    ) -> Typed {
        let (exprs, types) = args.iter().map(|arg| (arg.expr.clone(), arg.data_type.clone())).unzip();
        let aggregate = Udaf::new(name, definition, types, &returns);
        // The optimizer may replace DISTINCT by a GROUP BY on the values, which would not follow their collation.
        let collated =
            args.iter().any(|arg| arg.data_type.contains(&|inner| matches!(inner, DataType::CollatedString(_))));
        if self.modifiers.distinct && collated {
            let mut plain = Call::new(self.function, self.name, Vec::new(), self.context);
            plain.modifiers = Modifiers { distinct: false, ..self.modifiers.clone() };
            let definition = distinct(aggregate.definition, &aggregate.types);
            return plain.accumulate("distinct", definition, args, returns);
        }
        // A running total over the whole input is left to DataFusion, which does not hold the rows.
        let streams = |over: &&Over| over.partition_by.is_empty() && over.frame.start_bound.is_unbounded();
        match self.partial_frame().filter(|over| !streams(over)) {
            Some(over) => self.framed(aggregate, over, exprs, returns),
            None => self.aggregate(Arc::new(aggregate.into()), exprs, returns),
        }
    }
}

pub(super) struct Udaf {
    name: &'static str,
    identity: String,
    pub definition: Arc<dyn Definition>,
    types: Vec<DataType>,
    returns: Arrow,
    signature: Signature,
}

impl Udaf {
    pub fn new(
        name: &'static str,
        definition: impl Definition + 'static,
        types: Vec<DataType>,
        returns: &DataType,
    ) -> Self {
        Self {
            name,
            identity: format!("{definition:?}"),
            definition: Arc::new(definition),
            types,
            returns: returns.to_arrow(),
            signature: Signature::variadic_any(Volatility::Immutable),
        }
    }

    fn definition(&self, is_distinct: bool) -> Arc<dyn Definition> {
        let definition = Arc::clone(&self.definition);
        if is_distinct { Arc::new(distinct(definition, &self.types)) } else { definition }
    }
}

impl AggregateUDFImpl for Udaf {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[Arrow]) -> DataFusionResult<Arrow> {
        Ok(self.returns.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs<'_>) -> DataFusionResult<Vec<FieldRef>> {
        let saved = self.definition(args.is_distinct).states().save(0).map_err(external)?;
        Ok(vec![Arc::new(Field::new(format_state_name(args.name, "state"), saved.data_type().clone(), true))])
    }

    fn default_value(&self, _: &Arrow) -> DataFusionResult<ScalarValue> {
        Single::new(&*self.definition).evaluate()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs<'_>) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Single::new(&*self.definition(args.is_distinct))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs<'_>) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        let definition = self.definition(args.is_distinct);
        Ok(Box::new(Grouped { states: definition.states(), definition }))
    }
}

impl Debug for Udaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.identity)
    }
}

impl PartialEq for Udaf {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.identity, &self.types, &self.returns)
            == (other.name, &other.identity, &other.types, &other.returns)
    }
}

impl Eq for Udaf {}

impl Hash for Udaf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name, &self.identity).hash(state);
    }
}

struct Grouped {
    definition: Arc<dyn Definition>,
    states: Box<dyn States>,
}

impl Grouped {
    fn emit(&mut self, to: EmitTo, read: fn(&dyn States, usize) -> Result<ArrayRef>) -> DataFusionResult<ArrayRef> {
        let groups = match to {
            EmitTo::All => self.states.groups(),
            EmitTo::First(groups) => groups,
        };
        let emitted = read(&*self.states, groups).map_err(external)?;
        match groups == self.states.groups() {
            true => self.states = self.definition.states(),
            false => self.states.forget(groups).map_err(external)?,
        }
        Ok(emitted)
    }
}

impl GroupsAccumulator for Grouped {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> DataFusionResult<()> {
        self.states.grow(total);
        self.states.update(values, Rows::grouped(groups, filter)).map_err(external)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef], groups: &[usize], total: usize) -> DataFusionResult<()> {
        self.states.grow(total);
        self.states.merge(&saved[0], Rows::grouped(groups, None)).map_err(external)
    }

    fn evaluate(&mut self, to: EmitTo) -> DataFusionResult<ArrayRef> {
        self.emit(to, |states, groups| states.finish(groups))
    }

    fn state(&mut self, to: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        Ok(vec![self.emit(to, |states, groups| states.save(groups))?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> DataFusionResult<Vec<ArrayRef>> {
        let groups: Vec<_> = (0..values[0].len()).collect();
        let mut each_row = Self { definition: Arc::clone(&self.definition), states: self.definition.states() };
        each_row.update_batch(values, &groups, filter, groups.len())?;
        each_row.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.states.size()
    }
}

/// With no GROUP BY, or over a frame that only grows.
struct Single(Box<dyn States>);

impl Single {
    fn new(definition: &dyn Definition) -> Self {
        let mut states = definition.states();
        states.grow(1);
        Self(states)
    }
}

impl Debug for Single {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of state", self.0.size())
    }
}

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.update(values, Rows::ungrouped(values[0].len())).map_err(external)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> DataFusionResult<()> {
        self.0.merge(&saved[0], Rows::ungrouped(saved[0].len())).map_err(external)
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        ScalarValue::try_from_array(&self.0.finish(1).map_err(external)?, 0)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&self.0.save(1).map_err(external)?, 0)?])
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
