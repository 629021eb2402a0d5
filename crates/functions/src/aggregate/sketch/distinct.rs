//! `approx_count_distinct`, by HyperLogLog++ over the same hash as Spark's, so that the estimates are the same.

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::when;
use firesteel_common::{DataType, Error, Result, bail};
use hyperloglog::HyperLogLog;

use crate::aggregate::fold::{Fold, build, open};
use crate::aggregate::udaf::row;
use crate::{Call, Function, Typed, operator};

const DEFAULT_ERROR: f64 = 0.05;

/// The most bits of a hash that may choose a register: 16 MB for each group.
const MAX_BITS: u32 = 24;

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("approx_count_distinct", 1..=2, resolve).doc(
            "expr[, error]",
            "An estimate of the number of distinct values; the relative `error` is 0.05 by default.",
        ),
    ]
}

fn resolve(mut call: Call<'_>) -> Result<Typed> {
    let error = match call.args.get(1).map(|error| &error.data_type) {
        None => ScalarValue::from(DEFAULT_ERROR),
        Some(DataType::Double | DataType::Decimal(..)) => {
            call.cast_at(1, &DataType::Double).and_then(|()| call.constant_at(1))?
        }
        Some(_) => return Err(call.wrong_type(1, "DOUBLE")),
    };
    let bits = match error {
        ScalarValue::Float64(Some(error)) => (2.0 * (1.106 / error).ln() / 2_f64.ln()).ceil() as u32,
        _ => 0,
    };
    if !(4..=MAX_BITS).contains(&bits) {
        bail!("FAILED_FUNCTION_CALL", "The relative error of `approx_count_distinct` must be from 0.0003 to 0.39.");
    }
    call.args.truncate(1);
    let value = call.args[0].clone();
    let hash = call.context.call("xxhash64", vec![operator::sort_key(value.clone(), call.context)?])?;
    let hash = Typed::new(when(value.expr.is_not_null(), hash.expr).end()?, DataType::Long);
    let estimate = call.accumulate("approx_count_distinct", Registers { bits }, &[hash], DataType::Long);
    Ok(estimate.with_label(call.label()).with_nullable(false))
}

/// The first `bits` of a hash choose a register, which keeps the latest first 1 bit that it has seen in the rest.
#[derive(Clone, Debug)]
struct Registers {
    bits: u32,
}

impl Registers {
    fn estimate(&self, registers: &[u8]) -> Result<f64> {
        if registers.is_empty() {
            return Ok(0.0);
        }
        let size = registers.len() as f64;
        let weight: f64 = registers.iter().map(|&rank| 1.0 / (1_u64 << rank) as f64).sum();
        let unused = registers.iter().filter(|&&rank| rank == 0).count() as f64;
        let alpha = match self.bits {
            4 => 0.673,
            5 => 0.697,
            6 => 0.709,
            _ => 0.7213 / (1.0 + 1.079 / size),
        };
        match alpha * size * size / weight {
            raw if raw <= 2.5 * size && unused > 0.0 => Ok(size * (size / unused).ln()),
            raw if raw >= 5.0 * size || self.bits > 18 => Ok(raw),
            _ => self.corrected(weight),
        }
    }

    /// The estimate less its bias, by the published measurements, which the `hyperloglog` crate holds.
    ///
    /// The crate consults them only if no register is unused, and reads nothing else of the registers but their weight.
    /// So it is given other registers of the same weight, all in use.
    fn corrected(&self, mut weight: f64) -> Result<f64> {
        if self.bits > 16 {
            return Err(Error::unsupported("`approx_count_distinct` of this many values with an error under 0.0044"));
        }
        let error_for_bits = 1.04 / ((f64::from(self.bits) - 0.5) / 2.0).exp();
        let mut sketch = HyperLogLog::new_deterministic(error_for_bits, 0);
        for register in 0..1_u64 << self.bits {
            let rank = (-weight.log2()).ceil().clamp(1.0, f64::from(64 - self.bits)) as u32;
            weight = (weight - 1.0 / (1_u64 << rank) as f64).max(0.0);
            sketch.insert_by_hash_value(1 << (64 - rank) | register);
        }
        Ok(sketch.len())
    }
}

impl Fold for Registers {
    type State = Vec<u8>;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Vec<u8>, usize) -> Result<()>> {
        let (hashes, bits) = (open::<i64>(&values[0])?, self.bits);
        Ok(move |registers: &mut Vec<u8>, row: usize| {
            registers.resize(1 << bits, 0);
            let hash = hashes[row].cast_unsigned();
            let rank = (hash << bits | 1 << (bits - 1)).leading_zeros() as u8 + 1;
            let register = &mut registers[(hash >> (64 - bits)) as usize];
            *register = rank.max(*register);
            Ok(())
        })
    }

    fn merge(&self, registers: &mut Vec<u8>, other: Vec<u8>) -> Result<()> {
        registers.resize(registers.len().max(other.len()), 0);
        registers.iter_mut().zip(other).for_each(|(register, rank)| *register = rank.max(*register));
        Ok(())
    }

    fn finish(&self, states: &[Vec<u8>]) -> Result<ArrayRef> {
        build(states.iter().map(|registers| Ok(Some(self.estimate(registers)?.round() as i64))), &DataType::Long)
    }
}
