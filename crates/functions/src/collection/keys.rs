//! Spark's order and equality between the values of one array, of any type.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{ArrayRef, DynComparator, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use firesteel_common::{DataType, Result};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::operator::key_array;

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
