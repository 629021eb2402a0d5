//! `histogram_numeric`, by Ben-Haim and Tom-Tov's streaming histogram: the two closest bins are joined to make room.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Field, Result, bail};

use super::java_random::JavaRandom;
use crate::aggregate::doubles::{from_doubles, to_doubles};
use crate::aggregate::fold::{Fold, State, load_numbers, save_numbers};
use crate::aggregate::udaf::row;
use crate::collection::lists::{Shape, pair};
use crate::{Call, Function, Typed};

/// Spark breaks ties between equally close bins at random, from this seed.
const SEED: i64 = 31183;

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("histogram_numeric", 2..=2, resolve)
            .doc("expr, bins", "An approximate histogram: an array of the centre `x` and the height `y` of each bin."),
    ]
}

fn resolve(mut call: Call<'_>) -> Result<Typed> {
    call.expect_linear(0)?;
    call.expect_at(1, &DataType::Int)?;
    let ScalarValue::Int32(Some(bins @ 2..)) = call.constant_at(1)? else {
        bail!("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "Cannot resolve \"{}\": it needs 2 bins or more.", call.label());
    };
    let input = call.args[0].data_type.clone();
    let bin = DataType::structure([Field::new("x", input.clone()), Field::new("y", DataType::Double)]);
    let binning = Binning { input, bins: bins as usize };
    Ok(call.accumulate("histogram_numeric", binning, &call.args[..1], DataType::array(bin)))
}

struct Histogram {
    /// Each centre and height, in order.
    bins: Vec<[f64; 2]>,
    random: JavaRandom,
}

impl Histogram {
    fn shrink_to(&mut self, count: usize) {
        while self.bins.len() > count {
            let first = self.closest();
            let ([right, right_height], [left, left_height]) = (self.bins.remove(first + 1), self.bins[first]);
            let height = left_height + right_height;
            self.bins[first] = [left * (left_height / height) + right / height * right_height, height];
        }
    }

    /// The first of the two neighbours that are closest.
    fn closest(&mut self) -> usize {
        let (mut closest, mut least, mut ties) = (0, self.bins[1][0] - self.bins[0][0], 1.0);
        for (index, pair) in self.bins.windows(2).enumerate().skip(1) {
            let gap = pair[1][0] - pair[0][0];
            if gap < least {
                (closest, least, ties) = (index, gap, 1.0);
            } else if gap == least {
                ties += 1.0;
                closest = if self.random.fraction() <= 1.0 / ties { index } else { closest };
            }
        }
        closest
    }
}

impl State for Histogram {
    const EMPTY: Self = Self { bins: Vec::new(), random: JavaRandom::new(SEED) };

    fn save(states: &[Self]) -> Result<ArrayRef> {
        Ok(save_numbers(states.iter().map(|state| state.bins.as_flattened().iter().copied())))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        |row| Self { bins: load_numbers(saved, row).to_vec(), ..Self::EMPTY }
    }

    fn heap_size(&self) -> usize {
        self.bins.capacity() * size_of::<[f64; 2]>()
    }
}

#[derive(Clone, Debug)]
struct Binning {
    input: DataType,
    bins: usize,
}

impl Fold for Binning {
    type State = Histogram;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Histogram, usize) -> Result<()>> {
        let values = to_doubles(&values[0], &self.input)?;
        Ok(move |histogram: &mut Histogram, row: usize| {
            let value = values[row];
            let place = histogram.bins.partition_point(|&[centre, _]| centre < value);
            match histogram.bins.get_mut(place) {
                Some([centre, height]) if *centre == value => *height += 1.0,
                _ => histogram.bins.insert(place, [value, 1.0]),
            }
            histogram.shrink_to(self.bins);
            Ok(())
        })
    }

    fn merge(&self, histogram: &mut Histogram, other: Histogram) -> Result<()> {
        histogram.bins.extend(other.bins);
        histogram.bins.sort_by(|a, b| a[0].total_cmp(&b[0]));
        histogram.shrink_to(self.bins);
        Ok(())
    }

    fn finish(&self, states: &[Histogram]) -> Result<ArrayRef> {
        let rows = states.iter().map(|state| Some(&state.bins).filter(|bins| !bins.is_empty()));
        let (shape, bins) = Shape::fill(rows, |bins, all: &mut Vec<[f64; 2]>| {
            all.extend(bins);
            Ok(())
        })?;
        let column = |index: usize| Float64Array::from_iter_values(bins.iter().map(|bin| bin[index]));
        shape.list(pair(["x", "y"], [from_doubles(column(0), &self.input)?, Arc::new(column(1))]))
    }
}
