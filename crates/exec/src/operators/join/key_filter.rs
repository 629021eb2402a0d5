//! Tells the scans of the probe side which keys the build side has, so that they skip the rows that cannot match.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Schema};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::{BinaryExpr, DynamicFilterPhysicalExpr, lit};
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef, conjunction};

use super::codes::{bits, integers, narrow_integers, spread};

/// An exact set may take this many bits however few its keys are.
const FREE_BITS: u64 = 1 << 23;

/// With two bits set for each key, about one absent key in fifty passes.
const BLOOM_BITS_PER_KEY: usize = 16;

pub struct KeyFilter {
    /// The key's position among the join's keys.
    pub key: usize,
    pub targets: Vec<Target>,
}

/// A column of a scan, and the filter on it that the scan has taken. It passes every row until it is published.
pub struct Target {
    pub column: PhysicalExprRef,
    pub filter: Arc<DynamicFilterPhysicalExpr>,
    /// The scan's rows. A filter from more rows than that costs more than it can save.
    pub rows: usize,
}

impl Target {
    pub fn new(column: PhysicalExprRef, rows: usize) -> Self {
        Self { filter: Arc::new(DynamicFilterPhysicalExpr::new(vec![column.clone()], lit(true))), column, rows }
    }
}

impl KeyFilter {
    pub fn publish(&self, keys: &[ArrayRef]) -> Result<()> {
        let keys = &keys[self.key];
        let mut targets = self.targets.iter().filter(|target| target.rows > keys.len()).peekable();
        if targets.peek().is_none() {
            return Ok(());
        }
        let (set, bounds) = KeySet::new(keys)?;
        let set = Arc::new(set);
        for Target { column, filter, .. } in targets {
            let bound = |(op, value): &(Operator, ScalarValue)| {
                Arc::new(BinaryExpr::new(column.clone(), *op, lit(value.clone()))) as PhysicalExprRef
            };
            let member = Arc::new(InKeySet { column: column.clone(), set: set.clone() });
            filter.update(conjunction(bounds.iter().map(bound).chain([member as PhysicalExprRef])))?;
            filter.mark_complete();
        }
        Ok(())
    }
}

#[derive(Debug)]
enum KeySet {
    /// A bit for each integer from `min` on.
    Exact { min: i64, words: Vec<u64> },
    /// A Bloom filter that keeps both bits of a key in one word.
    Bloom { words: Vec<u64> },
}

impl KeySet {
    /// The set, and for integers their bounds, by which a scan skips whole files and pages.
    fn new(keys: &ArrayRef) -> Result<(Self, Vec<(Operator, ScalarValue)>)> {
        let values = integers(keys)?;
        let Some((values, (min, max))) = values.as_ref().and_then(|it| Some((it, min(it).zip(max(it))?))) else {
            return Ok((Self::bloom(keys)?, Vec::new()));
        };
        let bound = |value| ScalarValue::from(value).cast_to(keys.data_type());
        let bounds = vec![(Operator::GtEq, bound(min)?), (Operator::LtEq, bound(max)?)];
        if max.abs_diff(min) > FREE_BITS.max(64 * keys.len() as u64) {
            return Ok((Self::bloom(keys)?, bounds));
        }
        let mut words = vec![0; (max.abs_diff(min) / 64 + 2) as usize];
        values
            .iter()
            .flatten()
            .map(|value| value.abs_diff(min))
            .for_each(|bit| words[bit as usize / 64] |= 1 << (bit % 64));
        Ok((Self::Exact { min, words }, bounds))
    }

    fn bloom(keys: &ArrayRef) -> Result<Self> {
        let mut words = vec![0; (keys.len() * BLOOM_BITS_PER_KEY / 64).next_power_of_two()];
        for hash in hashes(keys)? {
            let (word, bits) = bloom_place(hash, words.len());
            words[word] |= bits;
        }
        Ok(Self::Bloom { words })
    }

    fn contains(&self, keys: &ArrayRef) -> Result<BooleanBuffer> {
        Ok(match self {
            Self::Exact { min, words } => {
                // The last word is empty, and stands for every value out of range.
                let last = words.len() as u64 - 1;
                let has = |value: i64| {
                    let bit = value.wrapping_sub(*min).cast_unsigned();
                    words[(bit / 64).min(last) as usize] >> (bit % 64) & 1 == 1
                };
                match narrow_integers(keys) {
                    Some(values) => bits(values, |value| has(value.into())),
                    None => bits(integers(keys)?.unwrap_or_else(|| Int64Array::new_null(keys.len())).values(), has),
                }
            }
            Self::Bloom { words } => bits(&hashes(keys)?, |hash| {
                let (word, bits) = bloom_place(hash, words.len());
                words[word] & bits == bits
            }),
        })
    }
}

fn hashes(keys: &ArrayRef) -> Result<Vec<u64>> {
    let mut hashes = vec![0; keys.len()];
    create_hashes([keys], &RandomState::default(), &mut hashes)?;
    Ok(hashes)
}

fn bloom_place(hash: u64, words: usize) -> (usize, u64) {
    let hash = spread(hash);
    ((hash >> 20) as usize & (words - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
}

/// True for every key of the set, and perhaps for a few others.
#[derive(Debug)]
struct InKeySet {
    column: PhysicalExprRef,
    set: Arc<KeySet>,
}

impl PhysicalExpr for InKeySet {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys = self.column.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(self.set.contains(&keys)?, keys.logical_nulls()))))
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        vec![&self.column]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { column: children[0].clone(), set: self.set.clone() }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl fmt::Display for InKeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} IN join keys", self.column)
    }
}

impl PartialEq for InKeySet {
    fn eq(&self, other: &Self) -> bool {
        *self.column == *other.column && Arc::ptr_eq(&self.set, &other.set)
    }
}

impl Eq for InKeySet {}

impl Hash for InKeySet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.column.hash(state);
    }
}
