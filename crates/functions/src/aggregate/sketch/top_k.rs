//! `approx_top_k`. It counts exactly, which is what Spark does up to its limit on the items that it tracks.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Field, Result, bail};

use crate::aggregate::collect::sorted_within;
use crate::aggregate::collected::{Collect, Groups, Keep, Summary};
use crate::aggregate::udaf::row;
use crate::collection::keys::Keys;
use crate::collection::lists::{Shape, child, pair, pick};
use crate::collection::struct_of;
use crate::{Call, Function, Typed};

const MAX_TRACKED: i32 = 1_000_000;

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("approx_top_k", 1..=3, resolve).doc(
            "expr[, k[, tracked]]",
            "The `k` most frequent values, 5 by default, each as an `item` and a `count`.",
        ),
    ]
}

fn resolve(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[5, 10_000].map(Typed::int));
    let item = call.args[0].data_type.clone();
    if item.is_nested() || matches!(item, DataType::Binary | DataType::Variant | DataType::CalendarInterval) {
        bail!(
            "DATATYPE_MISMATCH.TYPE_CHECK_FAILURE_WITH_HINT",
            "`approx_top_k` cannot count values of {}.",
            item.sql()
        );
    }
    let (k, tracked) = (positive_at(&mut call, 1)?, positive_at(&mut call, 2)?);
    if tracked > MAX_TRACKED {
        bail!("APPROX_TOP_K_MAX_ITEMS_TRACKED_EXCEEDS_LIMIT", "`approx_top_k` tracks at most {MAX_TRACKED} items.");
    } else if tracked < k {
        bail!("APPROX_TOP_K_MAX_ITEMS_TRACKED_LESS_THAN_K", "`approx_top_k` must track at least {k} items.");
    }
    // Inside a struct, a NULL is counted like any other value.
    let wrapped = struct_of([("item", call.args[0].clone())], call.context)?;
    let top = Collect::new(Keep::Tally, &wrapped.data_type, Top { k: k as usize, item: item.clone() });
    let returns = DataType::array(DataType::structure([Field::new("item", item), Field::new("count", DataType::Long)]));
    Ok(call.accumulate("approx_top_k", top, &[wrapped], returns).with_label(call.label()))
}

fn positive_at(call: &mut Call<'_>, index: usize) -> Result<i32> {
    call.expect_at(index, &DataType::Int)?;
    match call.constant_at(index)? {
        ScalarValue::Int32(Some(value @ 1..)) => Ok(value),
        ScalarValue::Int32(Some(_)) => {
            bail!("APPROX_TOP_K_NON_POSITIVE_ARG", "\"{}\" needs counts above 0.", call.label())
        }
        _ => bail!("APPROX_TOP_K_NULL_ARG", "\"{}\" needs counts that are not NULL.", call.label()),
    }
}

/// Of values that are as frequent, the least comes first.
#[derive(Debug)]
struct Top {
    k: usize,
    item: DataType,
}

impl Summary for Top {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        let (items, counts) = (child(&groups.values, 0)?, &groups.counts);
        let keys = Keys::new(&items, &self.item)?;
        let order = sorted_within(&groups, |a, b| counts[b].cmp(&counts[a]).then_with(|| keys.compare(a, b)));
        let (shape, top) = Shape::fill(groups.ranges().map(Some), |range, top: &mut Vec<usize>| {
            top.extend(order[range].iter().take(self.k));
            Ok(())
        })?;
        let counts = Arc::new(Int64Array::from_iter_values(top.iter().map(|&position| counts[position])));
        shape.list(pair(["item", "count"], [pick(&items, &top)?, counts]))
    }
}
