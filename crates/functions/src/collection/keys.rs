//! Spark's order and equality between the values of one array, of any type.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, make_array, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType as Arrow, Float32Type, Float64Type};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use firesteel_common::{DataType, Result};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// NULL equals NULL, and comes before every value.
pub(crate) struct Keys {
    array: ArrayRef,
    nulls: Option<NullBuffer>,
    compare: DynComparator,
}

impl Keys {
    pub fn new(values: &ArrayRef, data_type: &DataType) -> Result<Self> {
        let array = key_array(values, data_type)?;
        let compare = make_comparator(&array, &array, SortOptions::default())?;
        Ok(Self { nulls: array.logical_nulls(), array, compare })
    }

    #[inline]
    pub fn compare(&self, left: usize, right: usize) -> Ordering {
        (self.compare)(left, right)
    }

    #[inline]
    pub fn equal(&self, left: usize, right: usize) -> bool {
        self.compare(left, right).is_eq()
    }

    #[inline]
    pub fn is_null(&self, position: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(position))
    }

    /// The first position in `range` whose value equals the one at `wanted`.
    #[inline]
    pub fn find(&self, mut range: Range<usize>, wanted: usize) -> Option<usize> {
        range.find(|&position| self.equal(position, wanted))
    }
}

/// A set of the values of one array, each held by its position and tagged with a number.
pub(crate) struct KeySet {
    pub keys: Keys,
    hashes: Vec<u64>,
    table: HashTable<(usize, usize)>,
}

impl KeySet {
    pub fn new(values: &ArrayRef, data_type: &DataType) -> Result<Self> {
        let keys = Keys::new(values, data_type)?;
        let mut hashes = vec![0; values.len()];
        create_hashes([&keys.array], &RandomState::default(), &mut hashes)?;
        Ok(Self { keys, hashes, table: HashTable::new() })
    }

    pub fn clear(&mut self) {
        self.table.clear();
    }

    /// Adds a value, or returns the tag of the equal one that is there.
    pub fn tag(&mut self, position: usize, tag: usize) -> Option<usize> {
        let equal = |entry: &(usize, usize)| self.keys.equal(entry.0, position);
        match self.table.entry(self.hashes[position], equal, |entry| self.hashes[entry.0]) {
            Entry::Occupied(entry) => Some(entry.get().1),
            Entry::Vacant(entry) => {
                entry.insert((position, tag));
                None
            }
        }
    }

    /// Adds a value, and says whether it is new.
    pub fn insert(&mut self, position: usize) -> bool {
        self.tag(position, position).is_none()
    }

    /// Removes a value, and says whether it was there.
    pub fn remove(&mut self, position: usize) -> bool {
        let entry = self.table.find_entry(self.hashes[position], |entry| self.keys.equal(entry.0, position));
        entry.map(|entry| entry.remove()).is_ok()
    }

    pub fn reset_to(&mut self, range: Range<usize>) {
        self.clear();
        for position in range {
            self.insert(position);
        }
    }
}

/// An array whose plain order and equality are Spark's for `values`.
pub(crate) fn key_array(values: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if data_type.contains(&|inner| matches!(inner, DataType::CollatedString(_))) {
        return Err(firesteel_common::Error::unsupported("comparing collated strings in this function"));
    }
    without_negative_zeros(values, data_type)
}

/// The values with each -0.0 as 0.0, and all NaNs alike.
pub(crate) fn without_negative_zeros(values: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if !data_type.contains(&DataType::is_floating) {
        return Ok(Arc::clone(values));
    }
    map_leaves(Arc::clone(values), &|leaf| match leaf.data_type() {
        Arrow::Float32 => {
            let floats = leaf.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value + 0.0 }))
        }
        Arrow::Float64 => {
            let doubles = leaf.as_primitive::<Float64Type>();
            Arc::new(doubles.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value + 0.0 }))
        }
        _ => leaf,
    })
}

/// The array with `change`, which keeps types and lengths, applied to each array in it that is not nested.
pub(crate) fn map_leaves(array: ArrayRef, change: &impl Fn(ArrayRef) -> ArrayRef) -> Result<ArrayRef> {
    if !array.data_type().is_nested() {
        return Ok(change(array));
    }
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| Ok(map_leaves(make_array(child.clone()), change)?.to_data()));
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}
