//! Exact percentiles: `percentile`, `median`, `percentile_cont` and `percentile_disc`.

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Result, bail};

use super::collected::{Collect, Groups, Keep, Summary};
use super::doubles::{compare, from_doubles, to_doubles};
use super::udaf::row;
use crate::collection::lists::Shape;
use crate::{Call, Function, Modifier, Typed};

pub(super) fn functions() -> Vec<Function> {
    let ordered = |name, discrete| {
        row(name, 1..=1, move |call| resolve_within_group(call, discrete)).takes(&[Modifier::WithinGroup])
    };
    vec![
        row("percentile", 2..=3, resolve_percentile)
            .doc("expr, fraction | fractions[, frequency]", "The exact percentile, between two values if need be."),
        row("median", 1..=1, |mut call| {
            call.refuse_ordered_window()?;
            let label = call.label();
            call.args.push(Typed::literal(0.5.into(), DataType::Double));
            Ok(percentile(call, false, false)?.with_label(label))
        })
        .doc("expr", "The middle value, or the mean of the middle two."),
        ordered("percentile_cont", false)
            .doc("fraction", "The exact percentile of WITHIN GROUP's values, between two of them if need be."),
        ordered("percentile_disc", true)
            .doc("fraction", "The first of WITHIN GROUP's values that reaches this fraction of the rows."),
    ]
}

fn resolve_percentile(call: Call<'_>) -> Result<Typed> {
    let mut call = call.with_defaults(&[Typed::long(1)]);
    if !call.args[2].data_type.is_integral() && call.args[2].data_type != DataType::Null {
        return Err(call.wrong_type(2, "an integer"));
    }
    call.cast_at(2, &DataType::Long)?;
    let label = call.label();
    Ok(percentile(call, false, false)?.with_label(label))
}

fn resolve_within_group(mut call: Call<'_>, discrete: bool) -> Result<Typed> {
    let (value, ascending) = call.only_within_group()?;
    call.refuse_ordered_window()?;
    let label =
        format!("{} WITHIN GROUP (ORDER BY {}{})", call.label(), value.label, if ascending { "" } else { " DESC" });
    call.args.insert(0, value);
    Ok(percentile(call, discrete, !ascending)?.with_label(label))
}

/// Over a value, the fractions, and perhaps a frequency.
fn percentile(mut call: Call<'_>, discrete: bool, descending: bool) -> Result<Typed> {
    call.expect_quantity(0)?;
    let input = call.args[0].data_type.clone();
    let output = match input {
        DataType::YearMonthInterval(..) => DataType::YEAR_TO_MONTH,
        DataType::DayTimeInterval(..) => DataType::DAY_TO_SECOND,
        _ => DataType::Double,
    };
    let fractions = Fractions::at(&mut call, 1, output)?;
    call.args.remove(1);
    let returns = fractions.returns();
    let definition = Collect::new(Keep::Tally, &input.clone(), Percentile { input, fractions, discrete, descending });
    Ok(call.accumulate("percentile", definition, &call.args, returns))
}

/// The percentiles that a call asks for, and how their values are returned.
#[derive(Clone, Debug)]
pub(super) struct Fractions {
    values: Vec<f64>,
    as_array: bool,
    output: DataType,
}

impl Fractions {
    pub fn at(call: &mut Call<'_>, index: usize, output: DataType) -> Result<Self> {
        let as_array = matches!(call.args[index].data_type, DataType::Array(_));
        call.expect_at(index, &if as_array { DataType::array(DataType::Double) } else { DataType::Double })?;
        let values = match call.constant_at(index)? {
            ScalarValue::List(list) if list.is_valid(0) => list.value(0).as_primitive::<Float64Type>().iter().collect(),
            ScalarValue::Float64(value) => value.map(|value| vec![value]),
            _ => None,
        };
        let Some(values) = values else {
            bail!("DATATYPE_MISMATCH.UNEXPECTED_NULL", "Cannot resolve \"{}\": a fraction is NULL.", call.label());
        };
        if let Some(value) = values.iter().find(|value: &&f64| !(0.0..=1.0).contains(*value)) {
            bail!(
                "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE",
                "Cannot resolve \"{}\": a fraction must be from 0 to 1, but it is {value}.",
                call.label()
            );
        }
        Ok(Self { values, as_array, output })
    }

    pub fn returns(&self) -> DataType {
        if self.as_array { DataType::array(self.output.clone()) } else { self.output.clone() }
    }

    /// The results, given what `find` says for each fraction. A group of `None` has no rows.
    pub fn results<G>(
        &self,
        groups: impl Iterator<Item = Option<G>>,
        find: impl Fn(&G, f64) -> f64,
    ) -> Result<ArrayRef> {
        if !self.as_array {
            return from_doubles(groups.map(|group| Some(find(&group?, self.values[0]))).collect(), &self.output);
        }
        let (shape, values) =
            Shape::fill(groups.map(|group| group.filter(|_| !self.values.is_empty())), |group, values| {
                values.extend(self.values.iter().map(|&fraction| find(&group, fraction)));
                Ok(())
            })?;
        shape.list(from_doubles(Float64Array::from(values), &self.output)?)
    }
}

#[derive(Debug)]
struct Percentile {
    input: DataType,
    fractions: Fractions,
    discrete: bool,
    descending: bool,
}

impl Percentile {
    /// `ranked` has each value in order, with the number of rows up to and including it.
    fn find(&self, ranked: &[(f64, i64)], fraction: f64) -> f64 {
        let last = ranked.len() - 1;
        let at = |position: f64| ranked[ranked.partition_point(|&(_, rows)| rows <= position as i64).min(last)].0;
        let rows = ranked[last].1;
        if self.discrete {
            return at((rows as f64 * fraction).ceil() - 1.0);
        }
        let position = (rows - 1) as f64 * fraction;
        let (below, above) = (at(position.floor()), at(position.ceil()));
        match compare(below, above).is_eq() {
            true => below,
            false => (position.ceil() - position) * below + (position - position.floor()) * above,
        }
    }
}

impl Summary for Percentile {
    fn summarize(&self, groups: Groups) -> Result<ArrayRef> {
        let values = to_doubles(&groups.values, &self.input)?;
        let mut ranked: Vec<_> = values.into_iter().zip(groups.counts.iter().copied()).collect();
        for range in groups.ranges() {
            let group = &mut ranked[range];
            group.sort_unstable_by(|a, b| compare(a.0, b.0));
            if self.descending {
                group.reverse();
            }
            for index in 1..group.len() {
                group[index].1 = group[index].1.saturating_add(group[index - 1].1);
            }
        }
        let groups = groups.ranges().map(|range| Some(&ranked[range]).filter(|group| !group.is_empty()));
        self.fractions.results(groups, |group, fraction| self.find(group, fraction))
    }
}
