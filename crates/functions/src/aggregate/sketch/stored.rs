//! What the Apache DataSketches families share: a sketch is a BINARY value, in bytes that Spark reads too.

use std::fmt::Debug;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::datatypes::{DataType as Arrow, Float64Type, Int64Type};
use datafusion::common::ScalarValue;
use datasketches::hash::value::canonical_float;
use firesteel_common::{DataType, Error, Result};

use crate::aggregate::fold::{Fold, State, build};
use crate::collection::lists::Lists;
use crate::operator::key_array;
use crate::{Call, Typed};

/// A sketch that is being built.
pub(super) trait Sketch: Send + Sync + 'static {
    fn bytes(&self) -> Result<Vec<u8>>;
    fn size(&self) -> usize;
}

/// One aggregate whose result is a sketch.
pub(super) trait Family: Clone + Debug + Send + Sync + 'static {
    type Sketch: Sketch;

    /// An empty sketch. `first` is the stored sketch that it is about to take in, if there is one.
    fn start(&self, first: Option<&[u8]>) -> Result<Self::Sketch>;
    fn absorb(&self, sketch: &mut Self::Sketch, stored: &[u8]) -> Result<()>;

    /// All of these stored sketches in one.
    fn combine(&self, stored: [&[u8]; 2]) -> Result<Vec<u8>> {
        let mut sketch = self.start(Some(stored[0]))?;
        stored.into_iter().try_for_each(|stored| self.absorb(&mut sketch, stored))?;
        sketch.bytes()
    }
}

/// How the rows of a column go into a sketch.
pub(super) trait Feed<F: Family>: Clone + Debug + Send + Sync + 'static {
    fn feeder(&self, family: &F, values: &ArrayRef)
    -> Result<impl FnMut(&mut Partial<F::Sketch>, usize) -> Result<()>>;
}

pub(super) enum Partial<S> {
    Empty,
    Open(Box<S>),
    /// On its way from one step of a plan to the next.
    Stored(Vec<u8>),
}

impl<S: Sketch> Partial<S> {
    pub fn open<F: Family<Sketch = S>>(&mut self, family: &F, first: Option<&[u8]>) -> Result<&mut S> {
        if let Self::Empty = self {
            *self = Self::Open(Box::new(family.start(first)?));
        }
        match self {
            Self::Open(sketch) => Ok(sketch),
            _ => Err(Error::internal("a stored sketch was changed")),
        }
    }

    fn absorb<F: Family<Sketch = S>>(&mut self, family: &F, stored: &[u8]) -> Result<()> {
        family.absorb(self.open(family, Some(stored))?, stored)
    }

    fn bytes(&self) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Empty => Ok(None),
            Self::Open(sketch) => sketch.bytes().map(Some),
            Self::Stored(bytes) => Ok(Some(bytes.clone())),
        }
    }
}

impl<S: Sketch> State for Partial<S> {
    const EMPTY: Self = Self::Empty;

    fn save(states: &[Self]) -> Result<ArrayRef> {
        build(states.iter().map(Self::bytes), &DataType::Binary)
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        let saved = saved.as_binary::<i32>();
        |row| if saved.is_valid(row) { Self::Stored(saved.value(row).to_vec()) } else { Self::Empty }
    }

    fn heap_size(&self) -> usize {
        if let Self::Open(sketch) = self { sketch.size() } else { 0 }
    }
}

#[derive(Clone, Debug)]
struct Sketching<F, I>(F, I);

impl<F: Family, I: Feed<F>> Fold for Sketching<F, I> {
    type State = Partial<F::Sketch>;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Self::State, usize) -> Result<()>> {
        self.1.feeder(&self.0, &values[0])
    }

    fn merge(&self, state: &mut Self::State, other: Self::State) -> Result<()> {
        other.bytes()?.map_or(Ok(()), |stored| state.absorb(&self.0, &stored))
    }

    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef> {
        let bytes = |state: &Self::State| state.bytes()?.map_or_else(|| self.0.start(None)?.bytes(), Ok).map(Some);
        build(states.iter().map(bytes), &DataType::Binary)
    }
}

/// The column holds stored sketches.
#[derive(Clone, Debug)]
pub(super) struct Sketches;

impl<F: Family> Feed<F> for Sketches {
    fn feeder(
        &self,
        family: &F,
        values: &ArrayRef,
    ) -> Result<impl FnMut(&mut Partial<F::Sketch>, usize) -> Result<()>> {
        let stored = values.as_binary::<i32>();
        Ok(move |state: &mut Partial<F::Sketch>, row: usize| state.absorb(family, stored.value(row)))
    }
}

/// A family that counts distinct values by their hashes.
pub(super) trait Counting: Family {
    fn count(sketch: &mut Self::Sketch, item: impl std::hash::Hash);
}

/// The column holds values of this type, to be hashed as DataSketches does in Java. Empty ones are left out.
#[derive(Clone, Debug)]
pub(super) struct Items(pub DataType);

impl<F: Counting> Feed<F> for Items {
    fn feeder(
        &self,
        family: &F,
        values: &ArrayRef,
    ) -> Result<impl FnMut(&mut Partial<F::Sketch>, usize) -> Result<()>> {
        let items = match &self.0 {
            integral if integral.is_integral() => arrow::compute::cast(values, &Arrow::Int64)?,
            floating if floating.is_floating() => arrow::compute::cast(values, &Arrow::Float64)?,
            DataType::Array(_) => element_bytes(values)?,
            DataType::CollatedString(_) => collation_keys(values, &self.0)?,
            _ => arrow::compute::cast(values, &Arrow::Binary)?,
        };
        Ok(move |state: &mut Partial<F::Sketch>, row: usize| {
            let sketch = state.open(family, None)?;
            if let Some(numbers) = items.as_primitive_opt::<Int64Type>() {
                F::count(sketch, numbers.value(row));
            } else if let Some(numbers) = items.as_primitive_opt::<Float64Type>() {
                F::count(sketch, canonical_float::from_f64(numbers.value(row)));
            } else if let bytes @ [_, ..] = items.as_binary::<i32>().value(row) {
                F::count(sketch, datasketches::hash::value::raw_bytes::from_slice(bytes));
            }
            Ok(())
        })
    }
}

/// A string that its collation takes for the empty one has an empty key.
fn collation_keys(strings: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    let (keys, empty) =
        (key_array(strings, data_type)?, key_array(&ScalarValue::new_utf8view("").to_array()?, data_type)?);
    let empty = empty.as_binary::<i32>().value(0);
    let keys = keys.as_binary::<i32>().iter().map(|key| key.map(|key| if key == empty { &[] } else { key }));
    Ok(Arc::new(keys.collect::<BinaryArray>()))
}

/// Arrays of integers as their little-endian bytes. A NULL element counts as 0.
fn element_bytes(arrays: &ArrayRef) -> Result<ArrayRef> {
    let arrays = Lists::new(arrays, arrays.len())?;
    let width = arrays.values.data_type().primitive_width().unwrap_or_default();
    let elements = arrow::compute::cast(&arrays.values, &Arrow::Int64)?;
    let elements: Vec<_> =
        elements.as_primitive::<Int64Type>().iter().map(|value| value.unwrap_or(0).to_le_bytes()).collect();
    let bytes =
        |range: Range<usize>| elements[range].iter().flat_map(|bytes| &bytes[..width]).copied().collect::<Vec<_>>();
    Ok(Arc::new(arrays.ranges().map(|row| row.map(bytes)).collect::<BinaryArray>()))
}

impl Call<'_> {
    /// The aggregate of the first argument into a sketch.
    pub(super) fn sketch<F: Family>(&self, family: F, feed: impl Feed<F>) -> Typed {
        let sketch = self.accumulate(self.function.name, Sketching(family, feed), &self.args[..1], DataType::Binary);
        sketch.with_label(self.label()).with_nullable(false)
    }

    /// Checks that the arguments have exactly these types: these functions cast nothing but an untyped NULL.
    pub(super) fn require(mut self, types: &[DataType]) -> Result<Self> {
        for (index, data_type) in types.iter().enumerate().take(self.args.len()) {
            self.refuse_cast([index], data_type)?;
            self.cast_at(index, data_type)?;
        }
        Ok(self)
    }
}

/// The limits on the number that sets a sketch's size, and the error classes for breaking them.
pub(super) struct SizeRule {
    pub range: RangeInclusive<i32>,
    pub out_of_range: &'static str,
    pub not_constant: &'static str,
}

impl SizeRule {
    pub fn check(&self, size: Option<i32>) -> Result<u16> {
        let (least, most) = (self.range.start(), self.range.end());
        let refusal =
            || Error::new(self.out_of_range, format!("The size of this sketch must be from {least} to {most}."));
        size.filter(|size| self.range.contains(size)).map(|size| size as u16).ok_or_else(refusal)
    }

    pub fn constant(&self, call: &Call<'_>, index: usize) -> Result<u16> {
        match call.args[index].constant()? {
            Some(ScalarValue::Int32(size)) => self.check(size),
            Some(_) => Err(call.wrong_type(index, "INT")),
            None => Err(Error::new(self.not_constant, "The size of a sketch must be a constant.")),
        }
    }
}
