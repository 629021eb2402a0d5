//! `count` and `count_if`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::{AggregateUDF, Expr, lit, when};
use firesteel_common::{DataType, Result};

use super::fold::{Fold, open};
use super::udaf::{Udaf, row};
use crate::{Call, Function, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("count", 0..=usize::MAX, |mut call| {
            if call.args.is_empty() {
                call.args.push(Typed::int(1));
            }
            Ok(count(&call, &call.args).with_label(call.label()))
        })
        .doc("* | [DISTINCT] expr, ...", "The number of rows, or of those in which no argument is NULL."),
        row("count_if", 1..=1, |call| {
            let call = call.expect(&[DataType::Boolean])?;
            let one_if_true = when(call.args[0].expr.clone(), lit(1)).end()?;
            Ok(count(&call, &[Typed::new(one_if_true, DataType::Int)]))
        })
        .doc("condition", "The number of rows that meet the condition."),
    ]
}

/// DataFusion's own `count` where it serves, because the optimizer answers that one from statistics.
pub(super) fn count(call: &Call<'_>, args: &[Typed]) -> Typed {
    let distinct = call.modifiers.distinct;
    let counted = match args {
        _ if call.partial_frame().is_some() => call.accumulate("count", Count::Rows, args, DataType::Long),
        [Typed { expr: Expr::Literal(value, _), .. }] if !distinct && !value.is_null() => {
            call.aggregate(count_udaf(), vec![lit(1_i64)], DataType::Long)
        }
        [only] if !distinct || only.data_type.is_integral() => {
            call.aggregate(count_udaf(), vec![only.expr.clone()], DataType::Long)
        }
        _ => call.accumulate("count", Count::Rows, args, DataType::Long),
    };
    counted.with_nullable(false)
}

pub(super) fn sum_of_counts() -> Arc<AggregateUDF> {
    Arc::new(Udaf::new("sum_of_counts", Count::Counts, vec![DataType::Long], &DataType::Long).into())
}

#[derive(Clone, Debug)]
enum Count {
    Rows,
    /// Like `sum`, but 0 where there are no rows.
    Counts,
}

impl Fold for Count {
    type State = i64;
    const ANY_ORDER: bool = true;

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut i64, usize) -> Result<()>> {
        let counts = matches!(self, Self::Counts).then(|| open::<i64>(&values[0])).transpose()?;
        Ok(move |count: &mut i64, row: usize| self.merge(count, counts.as_ref().map_or(1, |counts| counts[row])))
    }

    fn merge(&self, count: &mut i64, other: i64) -> Result<()> {
        *count += other;
        Ok(())
    }

    fn finish(&self, counts: &[i64]) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(counts.to_vec())))
    }
}
