//! The `theta_*` functions: DataSketches' sketch of a set, with union, intersection and difference.

use datasketches::theta::{
    CompactThetaSketch, ThetaANotB, ThetaIntersection, ThetaSketch, ThetaSketchBuilder, ThetaUnion, ThetaUnionBuilder,
};
use firesteel_common::{DataType, Result, error};

use super::stored::{Counting, Family, Items, SizeRule, Sketch, Sketches};
use crate::aggregate::udaf::row;
use crate::{Call, Function, Typed};

const DEFAULT_LG_K: i32 = 12;
const LG_K: SizeRule = SizeRule {
    range: 4..=26,
    out_of_range: "THETA_INVALID_LG_NOM_ENTRIES",
    not_constant: "THETA_LG_NOM_ENTRIES_MUST_BE_CONSTANT",
};

pub(super) fn functions() -> Vec<Function> {
    let of_two = |name| {
        Function::scalar(name, 2..=2, |call| call.require(&[DataType::Binary, DataType::Binary])?.run(DataType::Binary))
    };
    vec![
        row("theta_sketch_agg", 1..=2, resolve_sketch)
            .doc("expr[, lg_k]", "A theta sketch of the values, with `2^lg_k` entries; `lg_k` is 12 by default."),
        row("theta_union_agg", 1..=2, |call| {
            let call = call.with_defaults(&[Typed::int(DEFAULT_LG_K)]).require(&[DataType::Binary, DataType::Int])?;
            Ok(call.sketch(Union(LG_K.constant(&call, 1)? as u8), Sketches))
        })
        .doc("sketch[, lg_k]", "The union of theta sketches."),
        row("theta_intersection_agg", 1..=1, |call| {
            Ok(call.require(&[DataType::Binary])?.sketch(Intersection, Sketches))
        })
        .doc("sketch", "The intersection of theta sketches."),
        Function::scalar("theta_union", 2..=3, |call| {
            let types = [DataType::Binary, DataType::Binary, DataType::Int];
            call.with_defaults(&[Typed::int(DEFAULT_LG_K)]).require(&types)?.run_labelled(DataType::Binary)
        })
        .kernel(|inputs| {
            inputs
                .map(|(a, b, lg_k): (&[u8], &[u8], i32)| Union(LG_K.check(Some(lg_k))? as u8).combine([a, b]).map(Some))
        })
        .doc("sketch1, sketch2[, lg_k]", "The union of two theta sketches."),
        of_two("theta_intersection")
            .kernel(|inputs| inputs.map(|(a, b): (&[u8], &[u8])| Intersection.combine([a, b]).map(Some)))
            .doc("sketch1, sketch2", "The intersection of two theta sketches."),
        of_two("theta_difference")
            .kernel(|inputs| {
                inputs.map(|(a, b): (&[u8], &[u8])| {
                    Ok(Some(ThetaANotB::new().compute(&read(a)?, &read(b)?, true)?.serialize_compressed()))
                })
            })
            .doc("sketch1, sketch2", "A theta sketch of what is in the first and not in the second."),
        Function::scalar("theta_sketch_estimate", 1..=1, |call| call.require(&[DataType::Binary])?.run(DataType::Long))
            .kernel(|inputs| inputs.map(|(sketch,): (&[u8],)| Ok(Some(read(sketch)?.estimate().round() as i64))))
            .doc("sketch", "The number of distinct values that a theta sketch estimates."),
    ]
}

fn resolve_sketch(call: Call<'_>) -> Result<Typed> {
    let call = call.with_defaults(&[Typed::int(DEFAULT_LG_K)]);
    let item = call.args[0].data_type.clone();
    let known = match &item {
        DataType::Array(element) => matches!(**element, DataType::Int | DataType::Long),
        other => {
            other.is_string()
                || other.is_floating()
                || matches!(other, DataType::Int | DataType::Long | DataType::Binary)
        }
    };
    if !known {
        return Err(call.wrong_type(0, "INT, BIGINT, an array of those, FLOAT, DOUBLE, STRING or BINARY"));
    }
    Ok(call.sketch(Union(LG_K.constant(&call, 1)? as u8), Items(item)))
}

fn read(stored: &[u8]) -> Result<CompactThetaSketch> {
    CompactThetaSketch::deserialize(stored).map_err(|_| {
        error!("THETA_INVALID_INPUT_SKETCH_BUFFER", "These bytes are not a theta sketch. Use `theta_sketch_agg`.")
    })
}

/// Keeps the 2 to this power least hashes.
#[derive(Clone, Debug)]
struct Union(u8);

/// The library takes values and sketches into two different things, which are joined at the end.
struct Gathered {
    lg_k: u8,
    values: ThetaSketch,
    sketches: ThetaUnion,
}

impl Sketch for Gathered {
    fn bytes(&self) -> Result<Vec<u8>> {
        let mut all = ThetaUnionBuilder::default().lg_k(self.lg_k).build()?;
        all.update(&self.values)?;
        all.update(&self.sketches.to_sketch(false))?;
        Ok(all.serialize_compressed())
    }

    fn size(&self) -> usize {
        self.values.estimated_size() + self.sketches.estimated_size()
    }
}

impl Family for Union {
    type Sketch = Gathered;

    fn start(&self, _: Option<&[u8]>) -> Result<Gathered> {
        let values = ThetaSketchBuilder::default().lg_k(self.0).build()?;
        Ok(Gathered { lg_k: self.0, values, sketches: ThetaUnionBuilder::default().lg_k(self.0).build()? })
    }

    fn absorb(&self, gathered: &mut Gathered, stored: &[u8]) -> Result<()> {
        Ok(gathered.sketches.update(&read(stored)?)?)
    }
}

impl Counting for Union {
    fn count(gathered: &mut Gathered, item: impl std::hash::Hash) {
        gathered.values.update(item);
    }
}

#[derive(Clone, Debug)]
struct Intersection;

impl Sketch for ThetaIntersection {
    fn bytes(&self) -> Result<Vec<u8>> {
        let nothing = || error!("THETA_INVALID_INPUT_SKETCH_BUFFER", "An intersection needs at least one sketch.");
        Ok(self.to_sketch(true).ok_or_else(nothing)?.serialize_compressed())
    }

    fn size(&self) -> usize {
        self.estimated_size()
    }
}

impl Family for Intersection {
    type Sketch = ThetaIntersection;

    fn start(&self, _: Option<&[u8]>) -> Result<ThetaIntersection> {
        Ok(ThetaIntersection::new())
    }

    fn absorb(&self, intersection: &mut ThetaIntersection, stored: &[u8]) -> Result<()> {
        Ok(intersection.update(&read(stored)?)?)
    }
}
