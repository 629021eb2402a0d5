//! Aggregates that gather a group's values into an array or a string.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder};
use arrow::compute::{LexicographicalComparator, SortColumn, SortOptions};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::when;
use firesteel_common::{DataType, Result, bail};

use super::collected::{Collect, Groups, Keep, Summary};
use super::udaf::row;
use crate::collection::keys::Keys;
use crate::collection::lists::{child, pick};
use crate::collection::struct_of;
use crate::operator::key_array;
use crate::{Call, Function, Modifier, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        row("collect_list", 1..=1, |call| {
            let element = &call.args[0].data_type;
            let list = Collect::new(Keep::All, element, List);
            let array = call.accumulate("collect_list", list, &call.args, DataType::array(element.clone()));
            Ok(array.with_label(call.label_as("collect_list")).with_nullable(false))
        })
        .aliases(&["array_agg"])
        .doc("expr", "An array of the values that are not NULL."),
        row("collect_set", 1..=1, resolve_collect_set)
            .doc("expr", "An array of the distinct values that are not NULL."),
        row("listagg", 1..=2, resolve_listagg)
            .aliases(&["string_agg"])
            .takes(&[Modifier::WithinGroup])
            .doc("expr[, delimiter]", "The values that are not NULL as one string, in the order of WITHIN GROUP."),
    ]
}

#[derive(Debug)]
struct List;

impl Summary for List {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        groups.shape.list(groups.values)
    }
}

fn resolve_collect_set(call: Call<'_>) -> Result<Typed> {
    let element = &call.args[0].data_type;
    if element.contains(&|inner| matches!(inner, DataType::Map(..) | DataType::CollatedString(_))) {
        bail!(
            "DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE",
            "`collect_set` takes neither maps nor collated strings. Use `collect_list`."
        );
    }
    let set = Collect::new(Keep::Tally, element, SortedSet(element.clone()));
    Ok(call.accumulate("collect_set", set, &call.args, DataType::array(element.clone())).with_nullable(false))
}

/// Spark promises no order. This one is the same on every run.
#[derive(Debug)]
struct SortedSet(DataType);

impl Summary for SortedSet {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        let keys = Keys::new(&groups.values, &self.0)?;
        let order = sorted_within(&groups, |a, b| keys.compare(a, b));
        groups.shape.list(pick(&groups.values, &order)?)
    }
}

/// The positions of all the values, with those of each group in order.
pub(super) fn sorted_within(groups: &Groups, compare: impl Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..groups.values.len());
    groups.ranges().for_each(|range| order[range].sort_by(|&a, &b| compare(a, b)));
    order
}

fn resolve_listagg(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[Typed::null(DataType::Null)?]);
    let order = std::mem::take(&mut call.modifiers.within_group);
    if !call.args[0].data_type.is_string() && call.args[0].data_type != DataType::Binary {
        call.expect_at(0, &DataType::String)?;
    }
    let returns = call.args[0].data_type.clone();
    let delimiter = delimiter(&mut call)?;
    if !order.is_empty() {
        call.refuse_ordered_window()?;
    }
    if call.modifiers.distinct && !order.iter().all(|(key, ..)| key.expr == call.args[0].expr) {
        bail!(
            "INVALID_WITHIN_GROUP_EXPRESSION.MISMATCH_WITH_DISTINCT_INPUT",
            "With DISTINCT, `{}` can be ordered only by its own argument, as a string.",
            call.name
        );
    }
    let shown = order.iter().map(|(key, ascending, nulls_first)| {
        let (direction, nulls) = (if *ascending { "ASC" } else { "DESC" }, if *nulls_first { "FIRST" } else { "LAST" });
        format!("{} {direction} NULLS {nulls}", key.label)
    });
    let label = match order.is_empty() {
        true => call.label(),
        false => {
            format!("{} WITHIN GROUP (ORDER BY {})", call.label_as("listagg"), shown.collect::<Vec<_>>().join(", "))
        }
    };
    let mut fields = vec![("value", call.args[0].clone())];
    let mut join = Join { delimiter, order: Vec::new(), returns: returns.clone() };
    for (key, ascending, nulls_first) in order {
        call.check_orderable(&key.data_type)?;
        join.order.push((key.data_type.clone(), SortOptions::new(!ascending, nulls_first)));
        fields.push(("key", key));
    }
    let row = struct_of(fields, call.context)?;
    let row = Typed::new(when(call.args[0].expr.clone().is_not_null(), row.expr).end()?, row.data_type);
    Ok(call.accumulate("listagg", Collect::new(Keep::All, &row.data_type, join), &[row], returns).with_label(label))
}

fn delimiter(call: &mut Call<'_>) -> Result<Vec<u8>> {
    let binary = call.args[0].data_type == DataType::Binary;
    if !matches!(call.args[1].data_type, DataType::Null | DataType::Binary) && !call.args[1].data_type.is_string() {
        call.expect_at(1, &DataType::String)?;
    }
    match call.constant_at(1)? {
        ScalarValue::Null => Ok(Vec::new()),
        ScalarValue::Utf8View(text) if !binary => Ok(text.unwrap_or_default().into_bytes()),
        ScalarValue::Binary(bytes) if binary => Ok(bytes.unwrap_or_default()),
        _ => bail!(
            "DATATYPE_MISMATCH.DATA_DIFF_TYPES",
            "Cannot resolve \"{}\": the values and the delimiter must both be strings, or both binary.",
            call.label()
        ),
    }
}

/// Over structs of a value and its sort keys.
#[derive(Debug)]
struct Join {
    delimiter: Vec<u8>,
    order: Vec<(DataType, SortOptions)>,
    returns: DataType,
}

impl Summary for Join {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        let key = |(index, (data_type, options)): (usize, &(DataType, SortOptions))| {
            Ok(SortColumn {
                values: key_array(&child(&groups.values, index + 1)?, data_type)?,
                options: Some(*options),
            })
        };
        let keys =
            LexicographicalComparator::try_new(&self.order.iter().enumerate().map(key).collect::<Result<Vec<_>>>()?)?;
        let order = sorted_within(&groups, |a, b| keys.compare(a, b));
        let values = child(&groups.values, 0)?;
        let (texts, binaries) = (values.as_string_view_opt(), values.as_binary_opt::<i32>());
        let bytes =
            |&at: &usize| texts.map(|texts| texts.value(at).as_bytes()).or(binaries.map(|bytes| bytes.value(at)));
        let (mut joined, mut buffer) = (BinaryBuilder::new(), Vec::new());
        for range in groups.ranges() {
            buffer.clear();
            let parts = order[range.clone()].iter().filter_map(bytes);
            itertools::intersperse(parts, &self.delimiter).for_each(|part| buffer.extend_from_slice(part));
            if i32::try_from(joined.values_slice().len() + buffer.len()).is_err() {
                bail!("LIMIT_EXCEEDED", "The results of `listagg` come to more than 2 GB.");
            }
            joined.append_option((!range.is_empty()).then_some(&buffer));
        }
        let joined: ArrayRef = Arc::new(joined.finish());
        Ok(arrow::compute::cast(&joined, &self.returns.to_arrow())?)
    }
}
