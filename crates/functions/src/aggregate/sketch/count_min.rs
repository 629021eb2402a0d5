//! `count_min_sketch`, in the bytes that Spark's `CountMinSketch.readFrom` reads.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result, bail};

use super::java_random::JavaRandom;
use crate::aggregate::fold::{Fold, State, build, load_numbers, open, save_numbers};
use crate::aggregate::udaf::row;
use crate::string::hash::murmur3_bytes;
use crate::{Call, Function, Typed};

const FORMAT_VERSION: i32 = 1;
const PRIME: i64 = i32::MAX as i64;
const MAX_COUNTERS: f64 = 16_000_000.0;

pub(super) fn functions() -> Vec<Function> {
    vec![row("count_min_sketch", 4..=4, resolve).parameters(&["column", "epsilon", "confidence", "seed"]).doc(
        "column, epsilon, confidence, seed",
        "A count-min sketch of the values, as bytes that Spark's `CountMinSketch` reads.",
    )]
}

fn resolve(mut call: Call<'_>) -> Result<Typed> {
    match &call.args[0].data_type {
        integral if integral.is_integral() => call.cast_at(0, &DataType::Long)?,
        DataType::String | DataType::Binary => {}
        _ => return Err(call.wrong_type(0, "an integer, STRING or BINARY")),
    }
    let fraction = |index| match call.constant_at(index)? {
        ScalarValue::Float64(Some(fraction)) => Ok(fraction),
        _ => Err(call.wrong_type(index, "DOUBLE")),
    };
    let (epsilon, confidence) = (fraction(1)?, fraction(2)?);
    let mut random = JavaRandom::new(match call.constant_at(3)? {
        ScalarValue::Int32(Some(seed)) => seed.into(),
        ScalarValue::Int64(Some(seed)) => seed,
        _ => return Err(call.wrong_type(3, "INT or BIGINT")),
    });
    let (width, depth) = ((2.0 / epsilon).ceil(), (-(-confidence).ln_1p() / 2_f64.ln()).ceil());
    if !(width >= 1.0 && depth >= 1.0 && width * depth <= MAX_COUNTERS) {
        bail!(
            "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
            "Cannot resolve \"{}\": epsilon must be above 0, the confidence between 0 and 1, \
             and the sketch within {MAX_COUNTERS} counters.",
            call.label()
        );
    }
    let multipliers = std::iter::repeat_with(|| random.bits(31)).filter(|&bits| bits < PRIME).take(depth as usize);
    let sketch = CountMin { width: width as usize, multipliers: multipliers.collect() };
    Ok(call.accumulate("count_min_sketch", sketch, &call.args[..1], DataType::Binary).with_nullable(false))
}

/// One line of `width` counters for each multiplier. They are doubles, which count exactly to 2^53.
#[derive(Clone, Debug)]
struct CountMin {
    width: usize,
    multipliers: Vec<i64>,
}

impl CountMin {
    fn counters(&self) -> usize {
        self.width * self.multipliers.len()
    }

    fn add(&self, counters: &mut Vec<f64>, hash: impl Fn(usize) -> i32) {
        counters.resize(self.counters(), 0.0);
        for (index, line) in counters.chunks_mut(self.width).enumerate() {
            line[hash(index).unsigned_abs() as usize % self.width] += 1.0;
        }
    }

    fn bytes(&self, counters: &[f64]) -> Vec<u8> {
        let counters = (0..self.counters()).map(|index| counters.get(index).map_or(0, |&count| count as i64));
        let mut bytes = FORMAT_VERSION.to_be_bytes().to_vec();
        bytes.extend(counters.clone().take(self.width).sum::<i64>().to_be_bytes());
        bytes.extend([self.multipliers.len() as i32, self.width as i32].into_iter().flat_map(i32::to_be_bytes));
        bytes.extend(self.multipliers.iter().copied().chain(counters).flat_map(i64::to_be_bytes));
        bytes
    }
}

impl State for Vec<f64> {
    const EMPTY: Self = Vec::new();

    fn save(states: &[Self]) -> Result<ArrayRef> {
        Ok(save_numbers(states.iter().map(|state| state.iter().copied())))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        |row| load_numbers::<1>(saved, row).as_flattened().to_vec()
    }

    fn heap_size(&self) -> usize {
        self.capacity() * size_of::<f64>()
    }
}

impl Fold for CountMin {
    type State = Vec<f64>;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Vec<f64>, usize) -> Result<()>> {
        let numbers = open::<i64>(&values[0]).ok();
        let binaries = numbers.is_none().then(|| arrow::compute::cast(&values[0], &Arrow::Binary)).transpose()?;
        Ok(move |counters: &mut Vec<f64>, row: usize| {
            if let Some(binaries) = &binaries {
                let bytes = open::<&[u8]>(binaries)?.value(row);
                let first = murmur3_bytes(bytes, 0);
                let second = murmur3_bytes(bytes, first);
                self.add(counters, |line| first.wrapping_add(second.wrapping_mul(line as i32)));
            } else if let Some(numbers) = &numbers {
                self.add(counters, |line| {
                    let product = self.multipliers[line].wrapping_mul(numbers[row]);
                    (product.wrapping_add(product >> 32) & PRIME) as i32
                });
            }
            Ok(())
        })
    }

    fn merge(&self, counters: &mut Vec<f64>, other: Vec<f64>) -> Result<()> {
        counters.resize(counters.len().max(other.len()), 0.0);
        counters.iter_mut().zip(other).for_each(|(counter, count)| *counter += count);
        Ok(())
    }

    fn finish(&self, states: &[Vec<f64>]) -> Result<ArrayRef> {
        build(states.iter().map(|counters| Ok(Some(self.bytes(counters)))), &DataType::Binary)
    }
}
