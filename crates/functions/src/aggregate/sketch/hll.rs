//! The `hll_*` functions: DataSketches' HyperLogLog.

use datafusion::common::ScalarValue;
use datasketches::hll::{HllSketch, HllType, HllUnion};
use firesteel_common::{DataType, Result, bail, error};

use super::stored::{Counting, Family, Items, SizeRule, Sketch, Sketches};
use crate::aggregate::udaf::row;
use crate::{Call, Function, Typed};

const DEFAULT_LG_K: u8 = 12;
const LG_K: SizeRule =
    SizeRule { range: 4..=21, out_of_range: "HLL_INVALID_LG_K", not_constant: "HLL_K_MUST_BE_CONSTANT" };

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("hll_sketch_agg", 1..=2, resolve_sketch)
            .doc("expr[, lg_k]", "A HyperLogLog sketch of the values, with `2^lg_k` buckets; `lg_k` is 12 by default."),
        row("hll_union_agg", 1..=2, |call| {
            let call = call.with_defaults(&[Typed::boolean(false)]).require(&[DataType::Binary, DataType::Boolean])?;
            let mixed = call.constant_at(1)? == ScalarValue::Boolean(Some(true));
            Ok(call.sketch(Hll { lg_k: DEFAULT_LG_K, mixed }, Sketches))
        })
        .doc("sketch[, mixed_sizes]", "The union of HyperLogLog sketches."),
        Function::scalar("hll_union", 2..=3, |call| {
            let types = [DataType::Binary, DataType::Binary, DataType::Boolean];
            call.with_defaults(&[Typed::boolean(false)]).require(&types)?.run_labelled(DataType::Binary)
        })
        .kernel(|inputs| {
            inputs
                .map(|(a, b, mixed): (&[u8], &[u8], bool)| Hll { lg_k: DEFAULT_LG_K, mixed }.combine([a, b]).map(Some))
        })
        .doc("sketch1, sketch2[, mixed_sizes]", "The union of two HyperLogLog sketches."),
        Function::scalar("hll_sketch_estimate", 1..=1, |call| call.require(&[DataType::Binary])?.run(DataType::Long))
            .kernel(|inputs| inputs.map(|(sketch,): (&[u8],)| Ok(Some(read(sketch)?.estimate().round() as i64))))
            .doc("sketch", "The number of distinct values that a HyperLogLog sketch estimates."),
    ]
}

fn resolve_sketch(call: Call<'_>) -> Result<Typed> {
    let call = call.with_defaults(&[Typed::int(DEFAULT_LG_K.into())]);
    let item = call.args[0].data_type.clone();
    if !item.is_string() && !matches!(item, DataType::Int | DataType::Long | DataType::Binary) {
        return Err(call.wrong_type(0, "INT, BIGINT, STRING or BINARY"));
    }
    Ok(call.sketch(Hll { lg_k: LG_K.constant(&call, 1)? as u8, mixed: false }, Items(item)))
}

fn read(stored: &[u8]) -> Result<HllSketch> {
    HllSketch::deserialize(stored).map_err(|_| {
        error!("HLL_INVALID_INPUT_SKETCH_BUFFER", "These bytes are not a HyperLogLog sketch. Use `hll_sketch_agg`.")
    })
}

#[derive(Clone, Debug)]
struct Hll {
    /// For a sketch that does not begin from another.
    lg_k: u8,
    /// Whether sketches of different sizes may be joined.
    mixed: bool,
}

impl Sketch for HllUnion {
    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(self.serialize(HllType::Hll8))
    }

    fn size(&self) -> usize {
        self.estimated_size()
    }
}

impl Family for Hll {
    type Sketch = HllUnion;

    fn start(&self, first: Option<&[u8]>) -> Result<HllUnion> {
        Ok(HllUnion::new(first.map(read).transpose()?.map_or(self.lg_k, |first| first.lg_config_k()))?)
    }

    fn absorb(&self, union: &mut HllUnion, stored: &[u8]) -> Result<()> {
        let sketch = read(stored)?;
        if !self.mixed && sketch.lg_config_k() != union.lg_config_k() {
            bail!(
                "HLL_UNION_DIFFERENT_LG_K",
                "The sketches have an lg_k of {} and of {}. To join them anyway, pass true as the last argument.",
                union.lg_config_k(),
                sketch.lg_config_k()
            );
        }
        union.update(&sketch);
        Ok(())
    }
}

impl Counting for Hll {
    fn count(union: &mut HllUnion, item: impl std::hash::Hash) {
        union.update_value(item);
    }
}
