//! Aggregates that fold each row into a state of their group.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, Float64Array, Int64Array, LargeBinaryArray, LargeListArray,
};
use arrow::datatypes::{DataType as Arrow, Field, Float64Type, Int64Type};
use firesteel_common::{DataType, Error, Result};

use super::frames::{one_by_one, slide};
use super::udaf::{Definition, Rows, States};
use crate::kernel::{Column, Output};

pub(super) trait Fold: Clone + Debug + Send + Sync + 'static {
    type State: State;
    /// Whether the result is the same, to the last digit, in whatever order the rows are added.
    const ANY_ORDER: bool = false;

    /// What adds one row of these arguments to a state.
    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Self::State, usize) -> Result<()>>;
    fn merge(&self, state: &mut Self::State, other: Self::State) -> Result<()>;
    fn finish(&self, states: &[Self::State]) -> Result<ArrayRef>;

    /// Those of `rows` that it adds: by default, the ones with no NULL.
    fn counted<'a>(&self, values: &[ArrayRef], rows: Rows<'a>) -> Rows<'a> {
        rows.without_nulls_in(values)
    }
}

/// What a [`Fold`] keeps for a group, and how that travels between the steps of a plan.
pub(super) trait State: Sized + Send + Sync + 'static {
    const EMPTY: Self;
    /// For a state that is small enough to keep one for each row of a window.
    const COPY: Option<fn(&Self) -> Self> = None;

    fn save(states: &[Self]) -> Result<ArrayRef>;
    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self;

    fn heap_size(&self) -> usize {
        0
    }
}

/// The values of an argument.
pub(super) fn open<'a, C: Column<'a>>(array: &'a dyn Array) -> Result<C::Values> {
    C::open(array).ok_or_else(|| Error::internal(format!("an aggregate misread a column of {}", array.data_type())))
}

/// An array of this type.
pub(super) fn build<O: Output>(
    values: impl Iterator<Item = Result<Option<O>>>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    let mut builder = O::builder(values.size_hint().0);
    for value in values {
        O::push(&mut builder, value?);
    }
    O::finish(builder, data_type.to_arrow())
}

impl<F: Fold> Definition for F {
    fn states(&self) -> Box<dyn States> {
        Box::new(Folded { fold: self.clone(), states: Vec::new(), heap_size: 0 })
    }

    fn over_frames(&self, values: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
        match F::State::COPY {
            Some(copy) => slide(self, copy, values, frames),
            None => one_by_one(self, values, frames),
        }
    }
}

struct Folded<F: Fold> {
    fold: F,
    states: Vec<F::State>,
    heap_size: usize,
}

/// Changes the state of each row's group, and returns the new total of their heap sizes.
#[inline]
fn change<S: State>(
    states: &mut [S],
    mut heap_size: usize,
    rows: &Rows<'_>,
    mut step: impl FnMut(&mut S, usize) -> Result<()>,
) -> Result<usize> {
    if rows.groups.is_none() {
        // A local state stays in registers.
        let mut state = std::mem::replace(&mut states[0], S::EMPTY);
        rows.each(|_, row| step(&mut state, row))?;
        states[0] = state;
        return Ok(states[0].heap_size());
    }
    rows.each(|group, row| {
        let state = &mut states[group];
        heap_size -= state.heap_size();
        step(state, row)?;
        heap_size += state.heap_size();
        Ok(())
    })?;
    Ok(heap_size)
}

impl<F: Fold> States for Folded<F> {
    fn groups(&self) -> usize {
        self.states.len()
    }

    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups, || F::State::EMPTY);
    }

    fn update(&mut self, values: &[ArrayRef], rows: Rows<'_>) -> Result<()> {
        let rows = self.fold.counted(values, rows);
        self.heap_size = change(&mut self.states, self.heap_size, &rows, self.fold.adder(values)?)?;
        Ok(())
    }

    fn merge(&mut self, saved: &ArrayRef, rows: Rows<'_>) -> Result<()> {
        let load = F::State::loader(saved);
        self.heap_size =
            change(&mut self.states, self.heap_size, &rows, |state, row| self.fold.merge(state, load(row)))?;
        Ok(())
    }

    fn save(&self, groups: usize) -> Result<ArrayRef> {
        F::State::save(&self.states[..groups])
    }

    fn finish(&self, groups: usize) -> Result<ArrayRef> {
        self.fold.finish(&self.states[..groups])
    }

    fn forget(&mut self, groups: usize) -> Result<()> {
        self.heap_size -= self.states.drain(..groups).map(|state| state.heap_size()).sum::<usize>();
        Ok(())
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F::State>() + self.heap_size
    }
}

impl State for i64 {
    const EMPTY: Self = 0;
    const COPY: Option<fn(&Self) -> Self> = Some(Self::clone);

    fn save(states: &[Self]) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(states.to_vec())))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        let saved = saved.as_primitive::<Int64Type>();
        |row| saved.value(row)
    }
}

macro_rules! optional_states {
    ($($native:ty: $array:ty, $arrow:ty);+) => {$(
        impl State for Option<$native> {
            const EMPTY: Self = None;
            const COPY: Option<fn(&Self) -> Self> = Some(Self::clone);

            fn save(states: &[Self]) -> Result<ArrayRef> {
                Ok(Arc::new(states.iter().collect::<$array>()))
            }

            fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
                let saved = saved.as_primitive::<$arrow>();
                |row| saved.is_valid(row).then(|| saved.value(row))
            }
        }
    )+};
}

optional_states!(i64: Int64Array, Int64Type; f64: Float64Array, Float64Type);

impl<const N: usize> State for [f64; N] {
    const EMPTY: Self = [0.0; N];
    const COPY: Option<fn(&Self) -> Self> = Some(Self::clone);

    fn save(states: &[Self]) -> Result<ArrayRef> {
        let values = Arc::new(Float64Array::from(states.as_flattened().to_vec()));
        Ok(Arc::new(FixedSizeListArray::new(
            Arc::new(Field::new_list_field(Arrow::Float64, true)),
            N as i32,
            values,
            None,
        )))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        let (states, _) = saved.as_fixed_size_list().values().as_primitive::<Float64Type>().values().as_chunks::<N>();
        |row| states[row]
    }
}

impl State for Vec<u8> {
    const EMPTY: Self = Vec::new();

    fn save(states: &[Self]) -> Result<ArrayRef> {
        Ok(Arc::new(LargeBinaryArray::from_iter_values(states)))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        let saved = saved.as_binary::<i64>();
        |row| saved.value(row).to_vec()
    }

    fn heap_size(&self) -> usize {
        self.capacity()
    }
}

/// Saves states that are each a run of numbers.
pub(super) fn save_numbers(states: impl Iterator<Item = impl IntoIterator<Item = f64>>) -> ArrayRef {
    let lists = states.map(|numbers| Some(numbers.into_iter().map(Some)));
    Arc::new(LargeListArray::from_iter_primitive::<Float64Type, _, _>(lists))
}

/// The numbers that [`save_numbers`] saved for one state, `N` at a time.
pub(super) fn load_numbers<const N: usize>(saved: &dyn Array, row: usize) -> &[[f64; N]] {
    let lists = saved.as_list::<i64>();
    let (start, end) = (lists.offsets()[row] as usize, lists.offsets()[row + 1] as usize);
    lists.values().as_primitive::<Float64Type>().values()[start..end].as_chunks().0
}
