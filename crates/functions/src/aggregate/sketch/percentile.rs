//! `percentile_approx`, by Greenwald and Khanna's summary.
//!
//! The summary is built, thinned and merged at the same moments as Spark's, so the same rows in the same order and
//! partitions give the same answer.

use arrow::array::{Array, ArrayRef};
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result, bail};

use crate::aggregate::doubles::{compare, to_doubles};
use crate::aggregate::fold::{Fold, State, load_numbers, save_numbers};
use crate::aggregate::percentile::Fractions;
use crate::aggregate::udaf::row;
use crate::{Call, Function, Typed};

const DEFAULT_ACCURACY: i32 = 10_000;

/// How many values wait before they are sorted into the samples.
const PENDING_LIMIT: usize = 50_000;

pub(super) fn functions() -> Vec<Function> {
    vec![row("percentile_approx", 2..=3, resolve).aliases(&["approx_percentile"]).doc(
        "expr, fraction | fractions[, accuracy]",
        "A value whose rank is within `1 / accuracy` of the percentile; `accuracy` is 10000 by default.",
    )]
}

impl Call<'_> {
    /// Checks that an argument lies on a line: a number, an interval, a date or a timestamp.
    pub(super) fn expect_linear(&mut self, index: usize) -> Result<()> {
        match self.args[index].data_type {
            DataType::Date | DataType::Timestamp | DataType::TimestampNtz => Ok(()),
            _ => self.expect_quantity(index),
        }
    }
}

fn resolve(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[Typed::int(DEFAULT_ACCURACY)]);
    call.expect_linear(0)?;
    let input = call.args[0].data_type.clone();
    let fractions = Fractions::at(&mut call, 1, input.clone())?;
    if !call.args[2].data_type.is_integral() && call.args[2].data_type != DataType::Null {
        return Err(call.wrong_type(2, "an integer"));
    }
    call.cast_at(2, &DataType::Long)?;
    let ScalarValue::Int64(Some(accuracy @ 1..=0x7fff_ffff)) = call.constant_at(2)? else {
        bail!(
            "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
            "Cannot resolve \"{}\": the accuracy must be from 1 to 2147483647.",
            call.label()
        );
    };
    let (returns, error) = (fractions.returns(), 1.0 / accuracy as f64);
    let found = call.accumulate("percentile_approx", Quantiles { input, fractions, error }, &call.args[..1], returns);
    Ok(found.with_label(call.label()))
}

#[derive(Clone, Copy)]
struct Sample {
    value: f64,
    /// How many rows it stands for.
    rows: i64,
    /// How much higher than the sum of `rows` so far its rank may be.
    doubt: i64,
}

#[derive(Clone)]
struct Digest {
    samples: Vec<Sample>,
    /// How many rows the samples stand for.
    rows: i64,
    pending: Vec<f64>,
    /// The error in a rank that is allowed, as a fraction of the rows.
    error: f64,
}

impl Digest {
    fn allowed_doubt(&self) -> f64 {
        2.0 * self.error * self.rows as f64
    }

    /// Sorts the pending values into the samples, and thins those.
    fn settle(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let mut pending = std::mem::take(&mut self.pending);
        pending.sort_unstable_by(|a, b| compare(*a, *b));
        let mut old = std::mem::take(&mut self.samples).into_iter().peekable();
        for (index, &value) in pending.iter().enumerate() {
            self.samples.extend(std::iter::from_fn(|| old.next_if(|sample| sample.value <= value)));
            self.rows += 1;
            let at_an_end = self.samples.is_empty() || (old.peek().is_none() && index + 1 == pending.len());
            let doubt = if at_an_end { 0 } else { self.allowed_doubt() as i64 };
            self.samples.push(Sample { value, rows: 1, doubt });
        }
        self.samples.extend(old);
        self.thin();
    }

    fn settled(&self) -> Self {
        let mut settled = self.clone();
        settled.settle();
        settled
    }

    /// Folds each sample into the next greater one where that keeps the error in bounds. The least always stays.
    fn thin(&mut self) {
        let Some((&least, rest)) = self.samples.split_first() else { return };
        let mut kept: Vec<Sample> = Vec::new();
        for &sample in rest.iter().rev() {
            match kept.last_mut() {
                Some(next) if ((sample.rows + next.rows + next.doubt) as f64) < self.allowed_doubt() => {
                    next.rows += sample.rows;
                }
                _ => kept.push(sample),
            }
        }
        kept.push(least);
        kept.reverse();
        self.samples = kept;
    }

    /// A sample that falls among the other side's takes on that side's doubt.
    fn merge(&mut self, other: &Self) {
        let (own, mut ours, mut theirs) = (std::mem::take(&mut self.samples), 0, 0);
        while let (Some(&our), Some(&their)) = (own.get(ours), other.samples.get(theirs)) {
            let (sample, passed, doubt) = if our.value < their.value {
                ours += 1;
                (our, theirs, other.allowed_doubt())
            } else {
                theirs += 1;
                (their, ours, self.allowed_doubt())
            };
            self.samples.push(Sample { doubt: sample.doubt + if passed > 0 { doubt as i64 } else { 0 }, ..sample });
        }
        self.samples.extend(own[ours..].iter().chain(&other.samples[theirs..]));
        self.rows += other.rows;
        self.thin();
    }

    /// It must be settled, and not empty.
    fn find(&self, fraction: f64) -> f64 {
        let greatest = self.samples[self.samples.len() - 1].value;
        if fraction <= self.error {
            return self.samples[0].value;
        } else if fraction >= 1.0 - self.error {
            return greatest;
        }
        let tolerance = self.samples.iter().map(|sample| sample.rows + sample.doubt).max().unwrap_or(0) / 2;
        let (wanted, mut rank) = ((fraction * self.rows as f64).ceil() as i64, 0);
        let close = self.samples.iter().find(|sample| {
            rank += sample.rows;
            (rank + sample.doubt - tolerance..=rank + tolerance).contains(&wanted)
        });
        close.map_or(greatest, |sample| sample.value)
    }
}

impl State for Digest {
    const EMPTY: Self = Self { samples: Vec::new(), rows: 0, pending: Vec::new(), error: 0.0 };

    fn save(digests: &[Self]) -> Result<ArrayRef> {
        let numbers = |sample: Sample| [sample.value, sample.rows as f64, sample.doubt as f64];
        Ok(save_numbers(digests.iter().map(|digest| digest.settled().samples.into_iter().flat_map(numbers))))
    }

    fn loader(saved: &dyn Array) -> impl Fn(usize) -> Self {
        let sample = |&[value, rows, doubt]: &[f64; 3]| Sample { value, rows: rows as i64, doubt: doubt as i64 };
        move |row| {
            let samples: Vec<_> = load_numbers(saved, row).iter().map(sample).collect();
            Self { rows: samples.iter().map(|sample| sample.rows).sum(), samples, ..Self::EMPTY }
        }
    }

    fn heap_size(&self) -> usize {
        self.samples.capacity() * size_of::<Sample>() + self.pending.capacity() * size_of::<f64>()
    }
}

#[derive(Clone, Debug)]
struct Quantiles {
    input: DataType,
    fractions: Fractions,
    error: f64,
}

impl Fold for Quantiles {
    type State = Digest;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Digest, usize) -> Result<()>> {
        let values = to_doubles(&values[0], &self.input)?;
        Ok(move |digest: &mut Digest, row: usize| {
            digest.error = self.error;
            digest.pending.push(values[row]);
            if digest.pending.len() == PENDING_LIMIT {
                digest.settle();
            }
            Ok(())
        })
    }

    fn merge(&self, digest: &mut Digest, other: Digest) -> Result<()> {
        let other = Digest { error: self.error, ..other };
        digest.settle();
        match (digest.rows, other.rows) {
            (0, _) => *digest = other,
            (_, 0) => {}
            _ => digest.merge(&other),
        }
        Ok(())
    }

    fn finish(&self, digests: &[Digest]) -> Result<ArrayRef> {
        let settled = digests.iter().map(|digest| Some(digest.settled()).filter(|digest| digest.rows > 0));
        self.fractions.results(settled, Digest::find)
    }
}
