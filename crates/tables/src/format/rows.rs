//! How a format hands rows to a scan: a window at a time, and of each column only the rows that still matter.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat, filter, take};
use firesteel_common::Result;
use itertools::Itertools;

use super::Selection;

/// The rows of a part of a file. A column is named by its position in [`super::ReadRequest::columns`].
pub trait Rows: Send {
    /// Moves to the next window, of about `rows` rows, and gives its length. It is `None` at the end.
    fn advance(&mut self, rows: usize) -> Result<Option<usize>>;

    /// Whether the file holds the column. The scan fills in one that it does not.
    fn has(&self, column: usize) -> bool;

    /// The values in the window's selected rows, of which there is at least one, in the Arrow type of the table's
    /// column. It is called at most once for a column in a window.
    fn column(&mut self, column: usize, selection: Option<&Selection>) -> Result<Values>;
}

#[derive(Clone, Debug)]
pub enum Values {
    Plain(ArrayRef),
    /// Kept apart so that a filter can test each entry once. Every key, NULL or not, is within the dictionary.
    Coded {
        dictionary: ArrayRef,
        keys: UInt32Array,
    },
}

impl Values {
    pub fn row_count(&self) -> usize {
        match self {
            Self::Plain(array) => array.len(),
            Self::Coded { keys, .. } => keys.len(),
        }
    }

    pub fn to_array(&self) -> Result<ArrayRef> {
        match self {
            Self::Plain(array) => Ok(Arc::clone(array)),
            Self::Coded { dictionary, keys } => Ok(take(dictionary, keys, None)?),
        }
    }

    #[must_use]
    pub fn slice(&self, offset: usize, length: usize) -> Self {
        match self {
            Self::Plain(array) => Self::Plain(array.slice(offset, length)),
            Self::Coded { dictionary, keys } => {
                Self::Coded { dictionary: Arc::clone(dictionary), keys: keys.slice(offset, length) }
            }
        }
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Self> {
        Ok(match self {
            Self::Plain(array) => Self::Plain(take(array, rows, None)?),
            Self::Coded { dictionary, keys } => {
                Self::Coded { dictionary: Arc::clone(dictionary), keys: take(keys, rows, None)?.as_primitive().clone() }
            }
        })
    }

    pub fn select(self, selection: Option<&Selection>) -> Result<Self> {
        match (selection, self) {
            (None, all) => Ok(all),
            (Some(selection), Self::Plain(array)) if array.data_type().is_nested() => {
                Ok(Self::Plain(filter(&array, &BooleanArray::new(selection.bits().clone(), None))?))
            }
            (Some(selection), values) => values.take(selection.rows()),
        }
    }

    /// Joins pieces of one column chunk, which has one dictionary at most.
    pub fn concat(pieces: &[Self]) -> Result<Self> {
        let keys = pieces.iter().map(|piece| match piece {
            Self::Coded { keys, .. } => Some(keys as &dyn Array),
            Self::Plain(_) => None,
        });
        match (pieces, keys.collect::<Option<Vec<_>>>()) {
            ([only], _) => Ok(only.clone()),
            ([Self::Coded { dictionary, .. }, ..], Some(keys)) => {
                Ok(Self::Coded { dictionary: Arc::clone(dictionary), keys: concat(&keys)?.as_primitive().clone() })
            }
            _ => {
                let arrays: Vec<_> = pieces.iter().map(Self::to_array).try_collect()?;
                Ok(Self::Plain(concat(&arrays.iter().map(AsRef::as_ref).collect_vec())?))
            }
        }
    }
}

/// [`Rows`] for a format that decodes whole batches. Their columns are those requested, in order.
pub struct Batches<I> {
    batches: I,
    current: Vec<ArrayRef>,
    missing: Vec<usize>,
}

impl<I: Iterator<Item = Result<RecordBatch>> + Send> Batches<I> {
    pub fn new(batches: I) -> Self {
        Self { batches, current: Vec::new(), missing: Vec::new() }
    }

    /// Says which of the requested columns the file does not hold. Batches keep a place for them.
    #[must_use]
    pub fn without(self, missing: Vec<usize>) -> Self {
        Self { missing, ..self }
    }
}

impl<I: Iterator<Item = Result<RecordBatch>> + Send> Rows for Batches<I> {
    fn advance(&mut self, _rows: usize) -> Result<Option<usize>> {
        let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
        let (_, columns, rows) = batch.into_parts();
        self.current = columns;
        Ok(Some(rows))
    }

    fn has(&self, column: usize) -> bool {
        !self.missing.contains(&column)
    }

    fn column(&mut self, column: usize, selection: Option<&Selection>) -> Result<Values> {
        Values::Plain(Arc::clone(&self.current[column])).select(selection)
    }
}
