//! The `kll_*` functions: DataSketches' sketch of quantiles, for each of BIGINT, FLOAT and DOUBLE.

use std::fmt::{Debug, Write};
use std::marker::PhantomData;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use datasketches::codec::Value;
use datasketches::common::{NonNanFloat, SearchCriteria};
use datasketches::kll::{KllSketch, SortedView};
use firesteel_common::{DataType, Error, Result, error};

use super::stored::{Family, Feed, Partial, SizeRule, Sketch, Sketches};
use crate::aggregate::fold::{build, open};
use crate::aggregate::udaf::row;
use crate::cast::text::{write_double, write_float};
use crate::collection::lists::{Lists, Shape, both};
use crate::kernel::{Column, Output};
use crate::{Call, Function, Inputs, Typed};

const DEFAULT_K: u16 = 200;
const K: SizeRule = SizeRule {
    range: 8..=65535,
    out_of_range: "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
    not_constant: "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT",
};

macro_rules! names {
    ($suffix:literal) => {
        [
            concat!("kll_sketch_agg_", $suffix),
            concat!("kll_merge_agg_", $suffix),
            concat!("kll_sketch_merge_", $suffix),
            concat!("kll_sketch_get_n_", $suffix),
            concat!("kll_sketch_get_quantile_", $suffix),
            concat!("kll_sketch_get_rank_", $suffix),
            concat!("kll_sketch_to_string_", $suffix),
        ]
    };
}

pub(super) fn functions() -> Vec<Function> {
    [rows::<i64>(names!("bigint")), rows::<f32>(names!("float")), rows::<f64>(names!("double"))]
        .into_iter()
        .flatten()
        .collect()
}

fn rows<N: Number>([sketch, merge_all, merge, count, quantile, rank, describe]: [&'static str; 7]) -> [Function; 7] {
    let of_sketch = |name, returns: DataType| {
        Function::scalar(name, 1..=1, move |call| call.expect(&[DataType::Binary])?.run(returns.clone()))
    };
    [
        row(sketch, 1..=2, |call| match N::accepts(&call.args[0].data_type) {
            true => Ok(call.sketch(family::<N>(&call)?, Numbers)),
            false => Err(call.wrong_type(0, &N::TYPE.sql())),
        })
        .doc("expr[, k]", "A KLL sketch of the values. A greater `k`, 200 by default, is more exact."),
        row(merge_all, 1..=2, |call| {
            let call = call.require(&[DataType::Binary])?;
            Ok(call.sketch(family::<N>(&call)?, Sketches))
        })
        .doc("sketch[, k]", "KLL sketches merged into one."),
        Function::scalar(merge, 2..=2, |call| call.expect(&[DataType::Binary])?.run(DataType::Binary))
            .kernel(|inputs| inputs.map(|(a, b): (&[u8], &[u8])| Kll::<N>(None, PhantomData).combine([a, b]).map(Some)))
            .doc("sketch1, sketch2", "Two KLL sketches merged into one."),
        of_sketch(count, DataType::Long)
            .kernel(|inputs| inputs.map(|(sketch,): (&[u8],)| Ok(Some(read::<N>(sketch)?.total_weight() as i64))))
            .doc("sketch", "The number of values that went into a KLL sketch."),
        Function::scalar(quantile, 2..=2, |call| resolve_question(call, DataType::Double, N::TYPE))
            .kernel(|inputs| answer::<N, f64, N>(inputs, &N::TYPE, find_quantile))
            .doc("sketch, fraction | fractions", "The value at this fraction of a KLL sketch."),
        Function::scalar(rank, 2..=2, |call| resolve_question(call, N::TYPE, DataType::Double))
            .kernel(|inputs| {
                answer::<N, N, f64>(inputs, &DataType::Double, |view, value| {
                    Ok(value.item().and_then(|item| view.rank(&item, SearchCriteria::Inclusive)))
                })
            })
            .doc("sketch, value | values", "The fraction of a KLL sketch that is at most this value."),
        of_sketch(describe, DataType::String)
            .kernel(|inputs| inputs.map_text(|(sketch,): (&[u8],), text| summary::<N>(sketch, text).map(Some)))
            .doc("sketch", "A description of a KLL sketch."),
    ]
}

/// A type of value that has its own sketch.
trait Number: ArrowNativeType + Output + for<'a> Column<'a, Values = ScalarBuffer<Self>> {
    type Item: Clone + Ord + Value + Send + Sync;
    const TYPE: DataType;
    /// The name of the sketch's class in Java.
    const CLASS: &str;

    /// Whether all values of the type are among its own.
    fn accepts(data_type: &DataType) -> bool;
    /// A NaN has none.
    fn item(self) -> Option<Self::Item>;
    fn of(item: &Self::Item) -> Self;
    fn write(value: Option<Self>, text: &mut String);
}

impl Number for i64 {
    type Item = Self;
    const TYPE: DataType = DataType::Long;
    const CLASS: &str = "KllLongsSketch";

    fn accepts(data_type: &DataType) -> bool {
        data_type.is_integral()
    }

    fn item(self) -> Option<Self> {
        Some(self)
    }

    fn of(item: &Self) -> Self {
        *item
    }

    fn write(value: Option<Self>, text: &mut String) {
        text.push_str(&value.map_or_else(|| "Null".to_owned(), |value| value.to_string()));
    }
}

macro_rules! floats {
    ($($float:ty: $type:ident, $class:literal, $write:ident, [$accepts:pat]);+) => {$(
        impl Number for $float {
            type Item = NonNanFloat<Self>;
            const TYPE: DataType = DataType::$type;
            const CLASS: &str = $class;

            fn accepts(data_type: &DataType) -> bool {
                matches!(data_type, $accepts)
            }

            fn item(self) -> Option<Self::Item> {
                Self::Item::new(self).ok()
            }

            fn of(item: &Self::Item) -> Self {
                **item
            }

            fn write(value: Option<Self>, text: &mut String) {
                $write(value.unwrap_or(Self::NAN), text);
            }
        }
    )+};
}

floats!(
    f32: Float, "KllFloatsSketch", write_float, [DataType::Float];
    f64: Double, "KllDoublesSketch", write_double, [DataType::Float | DataType::Double]
);

fn invalid() -> Error {
    error!("KLL_INVALID_INPUT_SKETCH_BUFFER", "These bytes are not a KLL sketch of this type, or it is empty.")
}

fn read<N: Number>(stored: &[u8]) -> Result<KllSketch<N::Item>> {
    KllSketch::deserialize(stored).map_err(|_| invalid())
}

/// With no `k`, it takes that of the first sketch.
#[derive(Clone, Debug)]
struct Kll<N>(Option<u16>, PhantomData<N>);

fn family<N>(call: &Call<'_>) -> Result<Kll<N>> {
    Ok(Kll((call.args.len() == 2).then(|| K.constant(call, 1)).transpose()?, PhantomData))
}

impl<T: Clone + Ord + Value + Send + Sync + 'static> Sketch for KllSketch<T> {
    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(self.serialize())
    }

    fn size(&self) -> usize {
        self.estimated_size()
    }
}

impl<N: Number> Family for Kll<N> {
    type Sketch = KllSketch<N::Item>;

    fn start(&self, first: Option<&[u8]>) -> Result<Self::Sketch> {
        let first = first.map(read::<N>).transpose()?;
        Ok(KllSketch::new(self.0.or(first.map(|first| first.k())).unwrap_or(DEFAULT_K))?)
    }

    fn absorb(&self, sketch: &mut Self::Sketch, stored: &[u8]) -> Result<()> {
        sketch.merge(&read::<N>(stored)?);
        Ok(())
    }
}

#[derive(Clone, Debug)]
struct Numbers;

impl<N: Number> Feed<Kll<N>> for Numbers {
    fn feeder(
        &self,
        family: &Kll<N>,
        values: &ArrayRef,
    ) -> Result<impl FnMut(&mut Partial<KllSketch<N::Item>>, usize) -> Result<()>> {
        let values = open::<N>(&arrow::compute::cast(values, &N::TYPE.to_arrow())?)?;
        Ok(move |state: &mut Partial<KllSketch<N::Item>>, row: usize| {
            if let Some(item) = values[row].item() {
                state.open(family, None)?.update(item);
            }
            Ok(())
        })
    }
}

/// A sketch and a constant, or an array of them, which gives an array.
fn resolve_question(call: Call<'_>, asked: DataType, answer: DataType) -> Result<Typed> {
    let call = match call.args[1].data_type {
        DataType::Array(_) => call.expect(&[DataType::Binary, DataType::array(asked)])?,
        _ => call.expect(&[DataType::Binary, asked])?,
    };
    call.constant_at(1)?;
    let returns = if call.args[1].data_type.is_nested() { DataType::array(answer) } else { answer };
    call.run(returns)
}

fn answer<N: Number, Q: Number, A: Output>(
    inputs: &Inputs<'_>,
    answer: &DataType,
    find: impl Fn(&SortedView<N::Item>, Q) -> Result<Option<A>>,
) -> Result<ArrayRef> {
    let view = |stored| {
        Some(read::<N>(stored)?)
            .filter(|sketch| !sketch.is_empty())
            .map(|sketch| sketch.sorted_view())
            .ok_or_else(invalid)
    };
    if !inputs.options.returns.is_nested() {
        return inputs.map(|(stored, question): (&[u8], Q)| find(&view(stored)?, question));
    }
    let (sketches, lists) = (inputs.array(0)?, Lists::argument(inputs, 1)?);
    let questions = open::<Q>(&lists.values)?;
    let (shape, answers) =
        Shape::fill(both(lists.ranges(), sketches.as_binary::<i32>()), |(range, stored), answers| {
            let view = view(stored)?;
            answers
                .extend(range.map(|at| if lists.values.is_valid(at) { find(&view, questions[at]) } else { Ok(None) }));
            Ok(())
        })?;
    shape.list(build(answers.into_iter(), answer)?)
}

fn find_quantile<N: Number>(view: &SortedView<N::Item>, fraction: f64) -> Result<Option<N>> {
    let out_of_range =
        |_| error!("KLL_SKETCH_INVALID_QUANTILE_RANGE", "A fraction must be from 0 to 1, not {fraction}.");
    Ok(view.quantile(fraction, SearchCriteria::Inclusive).map_err(out_of_range)?.map(|item| N::of(&item)))
}

/// The text of Java's `toString`. What the library does not tell is in the sketch's header.
fn summary<N: Number>(stored: &[u8], text: &mut String) -> Result<()> {
    let sketch = read::<N>(stored)?;
    let (levels, free) = match stored.get(18..24) {
        Some(&[levels, _, a, b, c, d]) => (usize::from(levels), u32::from_le_bytes([a, b, c, d]) as usize),
        _ => (1, usize::from(sketch.k()) - sketch.num_retained()),
    };
    let capacity = free + sketch.num_retained();
    let item = |item: Option<&N::Item>| {
        let mut text = String::new();
        N::write(item.map(N::of), &mut text);
        text
    };
    let lines: [(&str, &dyn std::fmt::Display); 18] = [
        ("K", &sketch.k()),
        ("Dynamic min K", &sketch.min_k()),
        ("M", &stored[6]),
        ("N", &sketch.total_weight()),
        ("Epsilon", &format!("{:.3}%", sketch.normalized_rank_error() * 100.0)),
        ("Epsilon PMF", &format!("{:.3}%", sketch.normalized_pmf_error() * 100.0)),
        ("Empty", &sketch.is_empty()),
        ("Estimation Mode", &sketch.is_estimation_mode()),
        ("Levels", &levels),
        ("Level 0 Sorted", &(stored[3] & 2 != 0)),
        ("Capacity Items", &capacity),
        ("Retained Items", &sketch.num_retained()),
        ("Free Space", &free),
        ("ReadOnly", &false),
        ("Updatable Storage Bytes", &(24 + 4 * levels + (capacity + 2) * size_of::<N>())),
        ("Compact Storage Bytes", &stored.len()),
        ("Min Item", &item(sketch.min_item())),
        ("Max Item", &item(sketch.max_item())),
    ];
    writeln!(text, "\n### Kll{} Summary:", N::CLASS)?;
    lines.iter().try_for_each(|(name, value)| writeln!(text, "   {name:<23}: {value}"))?;
    Ok(writeln!(text, "### End sketch summary")?)
}
