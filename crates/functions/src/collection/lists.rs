//! Reads a column of arrays or maps as ranges of positions, and builds one from picked positions.
//!
//! A kernel works only on positions. One `take` then moves the elements, whatever their type.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, NullBufferBuilder, StructArray, UInt32Array, new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType as Arrow, Field};
use firesteel_common::{DataType, Error, Result, bail};

use crate::Inputs;
use crate::kernel::{MAX_BATCH_BYTES, prefer_small_batch};

/// The position that picks a NULL.
pub(crate) const NULL: usize = usize::MAX;

/// How many elements a function may pick, from arrays that exist, for one batch of rows.
const MAX_ELEMENTS: usize = 100_000_000;

/// What an element counts as in the limits on bytes.
const ELEMENT_BYTES: usize = 8;

#[inline]
pub(crate) fn check_size(elements: usize) -> Result<()> {
    check_limit(elements, MAX_ELEMENTS)
}

/// For elements that small arguments ask for. Call it before making them.
#[inline]
pub(crate) fn check_generated(elements: usize) -> Result<()> {
    prefer_small_batch(elements.saturating_mul(ELEMENT_BYTES))?;
    check_limit(elements, MAX_BATCH_BYTES / ELEMENT_BYTES)
}

#[inline]
fn check_limit(elements: usize, limit: usize) -> Result<()> {
    if elements > limit {
        bail!(
            "COLLECTION_SIZE_LIMIT_EXCEEDED.FUNCTION",
            "This would make {elements} array elements at once, and the limit is {limit}. \
             Make smaller arrays, or use range() to make rows."
        );
    }
    Ok(())
}

/// Where each row's elements begin and end, and which rows are NULL.
#[derive(Clone)]
pub(crate) struct Shape {
    pub offsets: OffsetBuffer<i32>,
    pub nulls: Option<NullBuffer>,
}

impl Shape {
    /// Calls `fill` to append the elements of each row. A row of `None` is NULL.
    pub fn fill<R, T>(
        rows: impl Iterator<Item = Option<R>>,
        mut fill: impl FnMut(R, &mut Vec<T>) -> Result<()>,
    ) -> Result<(Self, Vec<T>)> {
        let mut nulls = NullBufferBuilder::new(rows.size_hint().0);
        let mut offsets = Vec::with_capacity(rows.size_hint().0 + 1);
        let mut elements = Vec::new();
        offsets.push(0);
        for row in rows {
            nulls.append(row.is_some());
            if let Some(row) = row {
                fill(row, &mut elements)?;
                check_size(elements.len())?;
            }
            offsets.push(elements.len() as i32);
        }
        Ok((Self { offsets: OffsetBuffer::new(offsets.into()), nulls: nulls.finish() }, elements))
    }

    pub fn list(self, values: ArrayRef) -> Result<ArrayRef> {
        let element = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(element, self.offsets, values, self.nulls)?))
    }

    /// The keys must be neither NULL nor repeated.
    pub fn map(self, keys: ArrayRef, values: ArrayRef, map: &DataType) -> Result<ArrayRef> {
        let not_a_map = || Error::internal(format!("{map} is not a map"));
        let Arrow::Map(entry, _) = map.to_arrow() else { return Err(not_a_map()) };
        let Arrow::Struct(fields) = entry.data_type() else { return Err(not_a_map()) };
        let entries = StructArray::try_new(fields.clone(), vec![keys, values], None)?;
        Ok(Arc::new(MapArray::try_new(entry, self.offsets, entries, self.nulls, false)?))
    }
}

/// A column of arrays, or of maps seen as arrays of entries. A constant is held once, however many rows there are.
#[derive(Clone)]
pub(crate) struct Lists {
    /// Its offsets begin at 0, and are relative to `start`.
    shape: Shape,
    start: usize,
    rows: usize,
    pub values: ArrayRef,
}

impl Lists {
    /// `array` holds `rows` values, or one that serves every row.
    pub fn new(array: &dyn Array, rows: usize) -> Result<Self> {
        let (offsets, values): (_, ArrayRef) = match (array.as_list_opt::<i32>(), array.as_map_opt()) {
            (Some(list), _) => (list.offsets(), Arc::clone(list.values())),
            (_, Some(map)) => (map.offsets(), pair(["key", "value"], [map.keys().clone(), map.values().clone()])),
            _ => return Err(Error::internal(format!("{} has no elements", array.data_type()))),
        };
        let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
        let offsets = match first {
            0 => offsets.clone(),
            _ => OffsetBuffer::new(offsets.iter().map(|offset| offset - first).collect()),
        };
        let values = values.slice(first as usize, (last - first) as usize);
        Ok(Self { shape: Shape { offsets, nulls: array.nulls().cloned() }, start: 0, rows, values })
    }

    pub fn argument(inputs: &Inputs<'_>, index: usize) -> Result<Self> {
        Self::new(&unrepeated(inputs, index)?, inputs.rows)
    }

    /// An argument of any type, as arrays of one element.
    pub fn singles(inputs: &Inputs<'_>, index: usize) -> Result<Self> {
        let values = unrepeated(inputs, index)?;
        let shape = Shape { offsets: OffsetBuffer::from_repeated_length(1, values.len()), nulls: None };
        Ok(Self { shape, start: 0, rows: inputs.rows, values })
    }

    /// Moves the elements of all these, which have one type, into one array that they then share as `values`.
    pub fn pool(all: &mut [Self]) -> Result<ArrayRef> {
        let pool = concat(&all.iter().map(|lists| lists.values.as_ref()).collect::<Vec<_>>())?;
        let mut start = 0;
        for lists in all {
            lists.start = start;
            start += lists.values.len();
            lists.values = Arc::clone(&pool);
        }
        Ok(pool)
    }

    pub fn pooled(first: Self, second: Self) -> Result<[Self; 2]> {
        let mut both = [first, second];
        Self::pool(&mut both)?;
        Ok(both)
    }

    /// The positions in `values` of a row's elements, or `None` if it is NULL.
    #[inline]
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let Shape { offsets, nulls } = &self.shape;
        let row = if offsets.len() == 2 { 0 } else { row };
        let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        valid.then(|| self.start + offsets[row] as usize..self.start + offsets[row + 1] as usize)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        (0..self.rows).map(|row| self.range(row))
    }

    /// The rows' own elements and no others: a constant is repeated, and what hides under a NULL row is dropped.
    pub fn dense(&self) -> Result<(Shape, ArrayRef)> {
        let Shape { offsets, nulls } = &self.shape;
        let hides = |nulls: &NullBuffer| nulls.iter().zip(offsets.lengths()).any(|(valid, len)| !valid && len > 0);
        let whole = offsets.len() == self.rows + 1 && offsets[self.rows] as usize == self.values.len();
        if whole && !nulls.as_ref().is_some_and(hides) {
            return Ok((self.shape.clone(), Arc::clone(&self.values)));
        }
        let (shape, picks) = Shape::fill(self.ranges(), |range, picks| {
            picks.extend(range);
            Ok(())
        })?;
        Ok((shape, repeat(&self.values, &picks)?))
    }
}

/// An argument with one value for each row, or with one value if it is constant.
fn unrepeated(inputs: &Inputs<'_>, index: usize) -> Result<ArrayRef> {
    match inputs.constant(index) {
        Some(value) => Ok(value.to_array()?),
        None => inputs.array(index),
    }
}

/// The values at these positions, some of which may be [`NULL`].
pub(crate) fn pick(values: &dyn Array, positions: &[usize]) -> Result<ArrayRef> {
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), positions.len()));
    }
    let valid = || BooleanBuffer::collect_bool(positions.len(), |index| positions[index] != NULL).into();
    let indices = positions.iter().map(|&position| if position == NULL { 0 } else { position as u32 });
    Ok(take(values, &UInt32Array::new(indices.collect(), positions.contains(&NULL).then(valid)), None)?)
}

/// As [`pick`], for positions that may name a large value many times, and none of which is [`NULL`].
pub(super) fn repeat(values: &dyn Array, positions: &[usize]) -> Result<ArrayRef> {
    if values.data_type().is_nested() || values.as_binary_opt::<i32>().is_some() {
        let elements: usize = positions.iter().map(|&position| elements_in(values, position..position + 1)).sum();
        prefer_small_batch(elements.saturating_mul(ELEMENT_BYTES))?;
        check_size(elements)?;
    }
    pick(values, positions)
}

/// How many elements these rows hold at any depth. Eight bytes of a binary value count as one.
pub(super) fn elements_in(array: &dyn Array, rows: Range<usize>) -> usize {
    let inner = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    match array.data_type() {
        Arrow::List(_) => {
            let lists = array.as_list::<i32>();
            rows.len() + elements_in(lists.values(), inner(lists.offsets()))
        }
        Arrow::Map(..) => rows.len() + elements_in(array.as_map().entries(), inner(array.as_map().offsets())),
        Arrow::Struct(_) if array.as_struct().num_columns() > 0 => {
            array.as_struct().columns().iter().map(|column| elements_in(column, rows.clone())).sum()
        }
        Arrow::Binary => rows.len() + inner(array.as_binary::<i32>().offsets()).len() / ELEMENT_BYTES,
        _ => rows.len(),
    }
}

/// As [`elements_in`] all of `array`, with the bytes of its strings too.
pub(crate) fn weight(array: &dyn Array) -> usize {
    elements_in(array, 0..array.len())
        + array.as_string_view_opt().map_or(0, |texts| texts.total_buffer_bytes_used()) / ELEMENT_BYTES
}

/// For each row, the array of the values whose positions `fill` appends.
pub(crate) fn gather<R>(
    values: &dyn Array,
    rows: impl Iterator<Item = Option<R>>,
    mut fill: impl FnMut(R, &mut Vec<usize>),
) -> Result<ArrayRef> {
    try_gather(values, rows, |row, picks| {
        fill(row, picks);
        Ok(())
    })
}

pub(crate) fn try_gather<R>(
    values: &dyn Array,
    rows: impl Iterator<Item = Option<R>>,
    fill: impl FnMut(R, &mut Vec<usize>) -> Result<()>,
) -> Result<ArrayRef> {
    let (shape, picks) = Shape::fill(rows, fill)?;
    shape.list(pick(values, &picks)?)
}

/// Pairs up two columns. A row is NULL if it is in either.
pub(crate) fn both<A, B>(
    first: impl Iterator<Item = Option<A>>,
    second: impl IntoIterator<Item = Option<B>>,
) -> impl Iterator<Item = Option<(A, B)>> {
    first.zip(second).map(|(first, second)| first.zip(second))
}

/// A struct of two columns of one length.
pub(crate) fn pair(names: [&str; 2], columns: [ArrayRef; 2]) -> ArrayRef {
    let field =
        |(name, column): (&str, ArrayRef)| (Arc::new(Field::new(name, column.data_type().clone(), true)), column);
    Arc::new(StructArray::from(names.into_iter().zip(columns).map(field).collect::<Vec<_>>()))
}

/// The struct of this type that has these columns.
pub(crate) fn structure(data_type: &DataType, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
    match data_type.to_arrow() {
        Arrow::Struct(fields) => Ok(Arc::new(StructArray::try_new_with_length(fields, columns, None, rows)?)),
        _ => Err(Error::internal(format!("{data_type} is not a struct"))),
    }
}

/// One field of a column of structs. It is NULL where the struct is.
pub(crate) fn child(structs: &dyn Array, index: usize) -> Result<ArrayRef> {
    let column = structs.as_struct_opt().and_then(|structs| structs.columns().get(index));
    let column = column.ok_or_else(|| Error::internal(format!("{} has no field {index}", structs.data_type())))?;
    if structs.null_count() == 0 || column.data_type().is_null() {
        return Ok(Arc::clone(column));
    }
    Ok(arrow::compute::nullif(column, &arrow::compute::is_null(structs)?)?)
}
