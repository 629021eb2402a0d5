//! Aggregates on booleans, on the bits of integers, and on the bitmaps that count distinct integers.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result, bail};

use super::extreme::extreme;
use super::fold::{Fold, State, build, open};
use super::udaf::row;
use crate::{Call, Fails, Function, Mode, Typed, cast};

/// The size of a bitmap.
const BYTES: usize = 4096;
const BITS: i64 = BYTES as i64 * 8;

pub(super) fn functions() -> Vec<Function> {
    let boolean = |name, better| {
        row(name, 1..=1, move |call| {
            let call = call.expect(&[DataType::Boolean])?;
            let label = call.label();
            Ok(extreme(call, better)?.with_label(label))
        })
    };
    let bitwise = |name, operator| row(name, 1..=1, move |call| resolve_bitwise(call, operator));
    let bitmap = |name, bitmap: Bitmap| {
        row(name, 1..=1, move |call| {
            let call = call.expect(&[if bitmap == Bitmap::Construct { DataType::Long } else { DataType::Binary }])?;
            Ok(call.accumulate(name, bitmap, &call.args, DataType::Binary).with_nullable(false))
        })
    };
    vec![
        boolean("bool_and", Ordering::Less).aliases(&["every"]).doc("condition", "Whether all the values are true."),
        boolean("bool_or", Ordering::Greater).aliases(&["any", "some"]).doc("condition", "Whether some value is true."),
        bitwise("bit_and", Bitwise::And).doc("expr", "The bitwise AND of the values."),
        bitwise("bit_or", Bitwise::Or).doc("expr", "The bitwise OR of the values."),
        bitwise("bit_xor", Bitwise::Xor).doc("expr", "The bitwise XOR of the values."),
        bitmap("bitmap_construct_agg", Bitmap::Construct)
            .doc("position", "A bitmap with the bits at these positions set."),
        bitmap("bitmap_or_agg", Bitmap::Or).doc("bitmap", "The bitwise OR of the bitmaps."),
        bitmap("bitmap_and_agg", Bitmap::And).doc("bitmap", "The bitwise AND of the bitmaps."),
        Function::simple("bitmap_bucket_number", [DataType::Long], DataType::Long, |inputs| {
            inputs.map(|(value,): (i64,)| Ok(Some(if value > 0 { 1 + (value - 1) / BITS } else { value / BITS })))
        })
        .fails(Fails::Never)
        .doc("value", "Which bitmap holds the bit for an integer."),
        Function::simple("bitmap_bit_position", [DataType::Long], DataType::Long, |inputs| {
            inputs.map(|(value,): (i64,)| Ok(Some(if value > 0 { (value - 1) % BITS } else { -(value % BITS) })))
        })
        .fails(Fails::Never)
        .doc("value", "The position of the bit for an integer in its bitmap."),
        Function::scalar("bitmap_count", 1..=1, |call| match call.args[0].data_type {
            DataType::Binary => call.run(DataType::Long),
            _ => Err(call.wrong_type(0, "BINARY")),
        })
        .kernel(|inputs| {
            inputs.map(|(bitmap,): (&[u8],)| {
                Ok(Some(bitmap.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()))
            })
        })
        .fails(Fails::Never)
        .doc("bitmap", "The number of bits that are set."),
    ]
}

fn resolve_bitwise(mut call: Call<'_>, operator: Bitwise) -> Result<Typed> {
    let returns = match &call.args[0].data_type {
        DataType::Null => DataType::Int,
        integral if integral.is_integral() => integral.clone(),
        _ => return Err(call.wrong_type(0, "an integer")),
    };
    call.cast_at(0, &DataType::Long)?;
    let bits = call.accumulate(call.function.name, operator, &call.args, DataType::Long);
    cast::cast(bits, &returns, &call.context.with_mode(Mode::Legacy))
}

#[derive(Clone, Copy, Debug)]
enum Bitwise {
    And,
    Or,
    Xor,
}

impl Fold for Bitwise {
    type State = Option<i64>;
    const ANY_ORDER: bool = true;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Option<i64>, usize) -> Result<()>> {
        let values = open::<i64>(&values[0])?;
        Ok(move |bits: &mut Option<i64>, row: usize| self.merge(bits, Some(values[row])))
    }

    #[inline]
    fn merge(&self, bits: &mut Option<i64>, other: Option<i64>) -> Result<()> {
        *bits = match (*bits, other, self) {
            (Some(a), Some(b), Self::And) => Some(a & b),
            (Some(a), Some(b), Self::Or) => Some(a | b),
            (Some(a), Some(b), Self::Xor) => Some(a ^ b),
            (a, b, _) => a.or(b),
        };
        Ok(())
    }

    fn finish(&self, states: &[Option<i64>]) -> Result<ArrayRef> {
        State::save(states)
    }
}

/// A state is empty until its group has a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bitmap {
    Construct,
    Or,
    And,
}

impl Bitmap {
    fn blank(self) -> u8 {
        if self == Self::And { u8::MAX } else { 0 }
    }

    /// A shorter bitmap has zeros at its end.
    fn combine(self, bitmap: &mut Vec<u8>, other: &[u8]) {
        bitmap.resize(BYTES, self.blank());
        let pairs = bitmap.iter_mut().zip(other);
        match self {
            Self::And => {
                pairs.for_each(|(byte, other)| *byte &= other);
                bitmap[other.len().min(BYTES)..].fill(0);
            }
            Self::Construct | Self::Or => pairs.for_each(|(byte, other)| *byte |= other),
        }
    }
}

impl Fold for Bitmap {
    type State = Vec<u8>;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut Vec<u8>, usize) -> Result<()>> {
        let (positions, bitmaps) = (open::<i64>(&values[0]).ok(), open::<&[u8]>(&values[0]).ok());
        Ok(move |bitmap: &mut Vec<u8>, row: usize| {
            if let Some(bitmaps) = bitmaps {
                self.combine(bitmap, bitmaps.value(row));
            } else if let Some(position) = positions.as_ref().map(|positions| positions[row]) {
                if !(0..BITS).contains(&position) {
                    bail!("INVALID_BITMAP_POSITION", "A bitmap has no bit {position}. Use `bitmap_bit_position`.");
                }
                bitmap.resize(BYTES, 0);
                bitmap[position as usize / 8] |= 1 << (position % 8);
            }
            Ok(())
        })
    }

    fn merge(&self, bitmap: &mut Vec<u8>, other: Vec<u8>) -> Result<()> {
        if !other.is_empty() {
            self.combine(bitmap, &other);
        }
        Ok(())
    }

    fn finish(&self, bitmaps: &[Vec<u8>]) -> Result<ArrayRef> {
        let blank = [self.blank(); BYTES];
        build(
            bitmaps.iter().map(|bitmap| Ok(Some(if bitmap.is_empty() { &blank[..] } else { bitmap }))),
            &DataType::Binary,
        )
    }
}
