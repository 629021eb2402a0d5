//! The most frequent value.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result, bail};

use super::collected::{Collect, Groups, Keep, Summary};
use super::udaf::row;
use crate::collection::keys::Keys;
use crate::collection::lists::{NULL, pick};
use crate::{Call, Function, Modifier, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("mode", 0..=2, resolve_mode)
            .takes(&[Modifier::WithinGroup])
            .doc("expr[, deterministic]", "The most frequent value; of several, the least, or the first WITHIN GROUP."),
    ]
}

fn resolve_mode(mut call: Call<'_>) -> Result<Typed> {
    // Spark shows the direction the other way round from how it is written.
    let shown = |value: &Typed, ascending| {
        format!("mode() WITHIN GROUP (ORDER BY {}{})", value.label, if ascending { " DESC" } else { "" })
    };
    let (value, ascending, label) = if call.args.is_empty() {
        let (value, ascending) = call.only_within_group()?;
        let label = shown(&value, ascending);
        (value, ascending, label)
    } else if !call.modifiers.within_group.is_empty() {
        bail!(
            "INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS",
            "Give `mode` an argument or WITHIN GROUP, not both."
        );
    } else {
        let deterministic = call.args.len() == 2 && deterministic(&call)?;
        call.args.truncate(1);
        (call.args[0].clone(), true, if deterministic { shown(&call.args[0], true) } else { call.label() })
    };
    let element = value.data_type.clone();
    let mode = Mode { element: element.clone(), better: if ascending { Ordering::Less } else { Ordering::Greater } };
    Ok(call.accumulate("mode", Collect::new(Keep::Tally, &element, mode), &[value], element).with_label(label))
}

fn deterministic(call: &Call<'_>) -> Result<bool> {
    match call.args[1].constant()? {
        Some(ScalarValue::Boolean(Some(deterministic))) => Ok(deterministic),
        Some(_) => bail!("UNEXPECTED_INPUT_TYPE", "The second argument of `mode` must be true or false."),
        None => bail!("NON_FOLDABLE_ARGUMENT", "The second argument of `mode` must be a constant."),
    }
}

#[derive(Debug)]
struct Mode {
    element: DataType,
    /// Which of two values that are as frequent wins.
    better: Ordering,
}

impl Summary for Mode {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        let keys = Keys::new(&groups.values, &self.element)?;
        let wins = |next: usize, best: usize| match groups.counts[next].cmp(&groups.counts[best]) {
            Ordering::Equal => keys.compare(next, best) == self.better,
            order => order.is_gt(),
        };
        let mode = |range: Range<usize>| range.reduce(|best, next| if wins(next, best) { next } else { best });
        pick(&groups.values, &groups.ranges().map(|range| mode(range).unwrap_or(NULL)).collect::<Vec<_>>())
    }
}
