//! Aggregates that keep a group's values, or its distinct values and their counts, and summarize them at the end.

use std::fmt::Debug;
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt32Array, make_array, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::concat;
use arrow::datatypes::{Field as ArrowField, Int64Type, Schema};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use firesteel_common::{DataType, Field, Result, bail};
use parking_lot::Mutex;

use super::udaf::{Definition, Rows, States};
use crate::collection::lists::{Lists, NULL, Shape, child, pair, pick, structure};
use crate::operator::key_array;

/// The values of each group, in the order in which they came. None is NULL.
pub(super) struct Groups {
    pub shape: Shape,
    pub values: ArrayRef,
    /// How often each value came. It is empty unless they were tallied.
    pub counts: Vec<i64>,
}

impl Groups {
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.shape.offsets.windows(2).map(|bounds| bounds[0] as usize..bounds[1] as usize)
    }
}

pub(super) trait Summary: Debug + Send + Sync + 'static {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keep {
    /// Every row of the one argument.
    All,
    /// The distinct values of the first argument. A second, of BIGINT, says how many times each row counts.
    Tally,
    /// The distinct rows, as structs of the arguments, that hold no NULL.
    Rows,
}

#[derive(Clone, Debug)]
pub(super) struct Collect {
    keep: Keep,
    element: DataType,
    summary: Arc<dyn Summary>,
}

impl Collect {
    pub fn new(keep: Keep, element: &DataType, summary: impl Summary) -> Self {
        Self { keep, element: element.clone(), summary: Arc::new(summary) }
    }
}

impl Definition for Collect {
    fn states(&self) -> Box<dyn States> {
        Box::new(Collected::new(self.clone(), 0))
    }
}

/// `inner` over the distinct rows of arguments of these types.
pub(super) fn distinct(inner: Arc<dyn Definition>, types: &[DataType]) -> Collect {
    match types {
        [only] => Collect::new(Keep::Tally, only, Distinct { inner, spread: false }),
        _ => {
            let row = DataType::structure(types.iter().map(|data_type| Field::new("argument", data_type.clone())));
            Collect::new(Keep::Rows, &row, Distinct { inner, spread: true })
        }
    }
}

#[derive(Debug)]
struct Distinct {
    inner: Arc<dyn Definition>,
    /// Whether the values are structs of several arguments.
    spread: bool,
}

impl Summary for Distinct {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        let owners: Vec<_> =
            groups.ranges().enumerate().flat_map(|(group, range)| repeat_n(group, range.len())).collect();
        let arguments =
            if self.spread { groups.values.as_struct().columns() } else { std::slice::from_ref(&groups.values) };
        let mut states = self.inner.states();
        states.grow(groups.shape.offsets.len() - 1);
        states.update(arguments, Rows::grouped(&owners, None))?;
        states.finish(states.groups())
    }
}

struct Collected {
    definition: Collect,
    groups: usize,
    chunks: Vec<ArrayRef>,
    chunk_bytes: usize,
    /// The group of each value in `chunks`.
    owners: Vec<u32>,
    counts: Vec<i64>,
    /// Numbers the distinct pairs of group and value, as they stand in `chunks`. The lock only makes it `Sync`.
    index: Mutex<Option<Box<dyn GroupValues>>>,
}

impl Collected {
    fn new(definition: Collect, groups: usize) -> Self {
        let (chunks, owners, counts) = Default::default();
        Self { definition, groups, chunks, chunk_bytes: 0, owners, counts, index: Mutex::new(None) }
    }

    fn tallies(&self) -> bool {
        self.definition.keep != Keep::All
    }

    fn add(&mut self, values: &ArrayRef, weights: Option<&ArrayRef>, rows: &Rows<'_>) -> Result<()> {
        let weights = weights.map(|weights| weights.as_primitive::<Int64Type>().values());
        let (mut positions, mut owners) = (Vec::with_capacity(rows.len), Vec::with_capacity(rows.len));
        rows.each(|group, row| {
            match weights.map_or(1, |weights| weights[row]) {
                0 => {}
                1.. => {
                    positions.push(row);
                    owners.push(group as u32);
                }
                weight => bail!("NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION", "A frequency of {weight} is below 0."),
            }
            Ok(())
        })?;
        if positions.is_empty() {
            return Ok(());
        }
        if self.tallies() {
            let kept = if positions.len() == values.len() { Arc::clone(values) } else { pick(values, &positions)? };
            let known = self.counts.len();
            let (numbers, total) = self.number(&kept, rows.groups.map(|_| owners.as_slice()))?;
            self.counts.resize(total, 0);
            let mut firsts = vec![NULL; total - known];
            for (kept, &number) in numbers.iter().enumerate() {
                if self.counts[number] == 0 {
                    firsts[number - known] = kept;
                }
                let weight = weights.map_or(1, |weights| weights[positions[kept]]);
                self.counts[number] = self.counts[number].saturating_add(weight);
            }
            (positions, owners) = firsts.into_iter().map(|kept| (positions[kept], owners[kept])).unzip();
        }
        if !positions.is_empty() {
            let chunk = compact(pick(values, &positions)?)?;
            self.chunk_bytes += chunk.get_array_memory_size();
            self.chunks.push(chunk);
            self.owners.extend(owners);
        }
        Ok(())
    }

    /// The number of each pair of owner and value, and how many pairs there now are.
    fn number(&mut self, values: &ArrayRef, owners: Option<&[u32]>) -> Result<(Vec<usize>, usize)> {
        let mut columns = vec![key_array(values, &self.definition.element)?];
        columns.extend(owners.map(|owners| Arc::new(UInt32Array::from(owners.to_vec())) as ArrayRef));
        let index = match self.index.get_mut() {
            Some(index) => index,
            empty => {
                let fields = columns.iter().map(|column| ArrowField::new("key", column.data_type().clone(), true));
                let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
                empty.insert(new_group_values(schema, &GroupOrdering::None)?)
            }
        };
        let mut numbers = Vec::new();
        index.intern(&columns, &mut numbers)?;
        Ok((numbers, index.len()))
    }

    /// The values of these groups, brought together by a counting sort.
    fn gathered(&self, groups: Range<usize>) -> Result<Groups> {
        if i32::try_from(self.owners.len()).is_err() {
            bail!("COLLECTION_SIZE_LIMIT_EXCEEDED.FUNCTION", "An aggregate holds more than 2^31 values at once.");
        }
        let wanted = || {
            let owners = self.owners.iter().map(|&owner| owner as usize).enumerate();
            owners.filter(|(_, owner)| groups.contains(owner)).map(|(position, owner)| (position, owner - groups.start))
        };
        let mut lengths = vec![0; groups.len()];
        wanted().for_each(|(_, group)| lengths[group] += 1);
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let mut next = offsets.to_vec();
        let mut positions = vec![0; offsets[groups.len()] as usize];
        for (position, group) in wanted() {
            positions[next[group] as usize] = position;
            next[group] += 1;
        }
        let values = match self.chunks.is_empty() {
            true => new_empty_array(&self.definition.element.to_arrow()),
            false => pick(&concat(&self.chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, &positions)?,
        };
        let counts = positions.iter().filter_map(|&position| self.counts.get(position).copied()).collect();
        Ok(Groups { shape: Shape { offsets, nulls: None }, values, counts })
    }

    fn saved(&self, groups: Range<usize>) -> Result<ArrayRef> {
        let Groups { shape, values, counts } = self.gathered(groups)?;
        match self.tallies() {
            true => shape.list(pair(["value", "count"], [values, Arc::new(Int64Array::from(counts))])),
            false => shape.list(values),
        }
    }
}

impl States for Collected {
    fn groups(&self) -> usize {
        self.groups
    }

    fn grow(&mut self, groups: usize) {
        self.groups = groups;
    }

    fn update(&mut self, values: &[ArrayRef], rows: Rows<'_>) -> Result<()> {
        let rows = rows.without_nulls_in(values);
        match self.definition.keep {
            Keep::Rows => self.add(&structure(&self.definition.element, values.to_vec(), rows.len)?, None, &rows),
            Keep::All | Keep::Tally => self.add(&values[0], values.get(1), &rows),
        }
    }

    fn merge(&mut self, saved: &ArrayRef, rows: Rows<'_>) -> Result<()> {
        let (shape, elements) = Lists::new(saved, rows.len)?.dense()?;
        let spread = |groups: &[usize]| -> Vec<usize> {
            shape.offsets.lengths().zip(groups).flat_map(|(length, &group)| repeat_n(group, length)).collect()
        };
        let groups = rows.groups.map(spread);
        let rows = Rows { groups: groups.as_deref(), len: elements.len(), skipped: None };
        match self.tallies() {
            true => self.add(&child(&elements, 0)?, Some(&child(&elements, 1)?), &rows),
            false => self.add(&elements, None, &rows),
        }
    }

    fn save(&self, groups: usize) -> Result<ArrayRef> {
        self.saved(0..groups)
    }

    fn finish(&self, groups: usize) -> Result<ArrayRef> {
        self.definition.summary.summarize(self.gathered(0..groups)?)
    }

    fn forget(&mut self, groups: usize) -> Result<()> {
        let rest = self.saved(groups..self.groups)?;
        *self = Self::new(self.definition.clone(), rest.len());
        self.merge(&rest, Rows::grouped(&Vec::from_iter(0..rest.len()), None))
    }

    fn size(&self) -> usize {
        let index = self.index.lock().as_ref().map_or(0, |index| index.size());
        self.chunk_bytes + self.owners.capacity() * size_of::<u32>() + self.counts.capacity() * size_of::<i64>() + index
    }
}

/// The array with its own copy of its strings, which would otherwise keep whole buffers of their batch alive.
fn compact(array: ArrayRef) -> Result<ArrayRef> {
    if let Some(strings) = array.as_string_view_opt() {
        return Ok(Arc::new(strings.gc()));
    } else if !array.data_type().is_nested() {
        return Ok(array);
    }
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| Ok(compact(make_array(child.clone()))?.to_data()));
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;

    use super::*;

    #[derive(Debug)]
    struct Values;

    impl Summary for Values {
        fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
            Ok(groups.values)
        }
    }

    const ROWS: usize = 1000;
    const BYTES: usize = 1000;

    fn size_after(keep: Keep, batches: usize, rows: &Rows<'_>) -> usize {
        let texts: ArrayRef = Arc::new(StringViewArray::from_iter_values((0..ROWS).map(|row| format!("{row:BYTES$}"))));
        let mut states = Collect::new(keep, &DataType::String, Values).states();
        states.grow(1);
        for _ in 0..batches {
            states.update(std::slice::from_ref(&texts), rows.clone()).unwrap();
        }
        states.size()
    }

    #[test]
    fn the_size_follows_the_values_that_are_held() {
        let (all, batch) = (Rows::ungrouped(ROWS), ROWS * BYTES);
        assert!((10 * batch..11 * batch).contains(&size_after(Keep::All, 10, &all)));
        assert!((batch..4 * batch).contains(&size_after(Keep::Tally, 10, &all)));
        let only_first = all.without(Some((0..ROWS).map(|row| row == 0).collect()));
        assert!((BYTES..3 * BYTES).contains(&size_after(Keep::All, 1, &only_first)));
    }
}
