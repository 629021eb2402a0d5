//! Functions that make a map or take one apart. Every new map is made from an array of entries, in one place.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use firesteel_common::settings::sql::{self, DuplicateKeys};
use firesteel_common::{DataType, Error, Result, bail};

use super::construct::{array_of, struct_of};
use super::extract::match_key;
use super::higher_order::transform_with;
use super::keys::{KeySet, Keys};
use super::lists::{Lists, NULL, Shape, both, child, pair, pick, structure};
use super::operands::{common_type, element_type, entry_type};
use crate::operator::normalize_floats;
use crate::{Call, Context, Fails, Function, Inputs, Typed, cast};

pub(super) fn functions() -> Vec<Function> {
    let side = |name, side: usize| {
        Function::scalar(name, 1..=1, move |mut call| {
            let (key, value) = call.map_or_null_at(0)?;
            call.run(DataType::array(if side == 0 { key } else { value }))
        })
        .kernel(move |inputs| {
            let (shape, entries) = Lists::argument(inputs, 0)?.dense()?;
            shape.list(child(&entries, side)?)
        })
        .fails(Fails::Never)
    };
    vec![
        Function::internal("entries_as_map", entries_as_map).fails(Fails::Never),
        Function::internal("map_join", map_join).fails(Fails::Never),
        Function::scalar("map", 0..=usize::MAX, resolve_map)
            .doc("[key, value, ...]", "A map of these keys and values."),
        Function::scalar("map_from_arrays", 2..=2, |mut call| {
            let entry = entry_type(&call.array_or_null_at(0)?, &call.array_or_null_at(1)?);
            let context = call.context;
            checked_map(call.run(DataType::array(entry))?, context)
        })
        .kernel(pair_up)
        .doc("keys, values", "A map from each element of `keys` to the element of `values` in the same place."),
        Function::scalar("map_from_entries", 1..=1, |mut call| match call.array_at(0) {
            Ok(DataType::Struct(ref fields)) if fields.len() == 2 => checked_map(call.args.remove(0), call.context),
            _ => Err(call.wrong_type(0, "an ARRAY of structs with two fields")),
        })
        .kernel(map_from_entries)
        .doc("entries", "A map from an array of structs, each of a key and a value."),
        Function::scalar("map_concat", 0..=usize::MAX, resolve_map_concat)
            .doc("map, ...", "A map with the entries of all these."),
        Function::scalar("str_to_map", 1..=3, resolve_str_to_map)
            .doc("text[, entry_regex[, key_regex]]", "A map from text, split into entries at `,` and then at `:`."),
        side("map_keys", 0).doc("map", "The keys, as an array."),
        side("map_values", 1).doc("map", "The values, as an array."),
        Function::scalar("map_entries", 1..=1, |mut call| {
            call.map_or_null_at(0)?;
            entries(call.args.remove(0), call.context)
        })
        .kernel(|inputs| Lists::argument(inputs, 0)?.dense().and_then(|(shape, entries)| shape.list(entries)))
        .fails(Fails::Never)
        .doc("map", "The entries, as an array of structs of `key` and `value`."),
        Function::scalar("map_contains_key", 2..=2, |mut call| {
            call.refuse_untyped_null()?;
            match_key(&mut call)?;
            call.run(DataType::Boolean)
        })
        .kernel(map_contains_key)
        .fails(Fails::Never)
        .doc("map, key", "Whether the map has the key."),
    ]
}

pub(super) fn entries(map: Typed, context: &Context) -> Result<Typed> {
    let returns = DataType::array(element_type(&map.data_type));
    context.run("map_entries", vec![map], returns)
}

fn key_and_value(entries: &DataType) -> Result<(DataType, DataType)> {
    match &element_type(entries) {
        DataType::Struct(fields) if let [key, value] = &**fields => {
            Ok((key.data_type.clone(), value.data_type.clone()))
        }
        other => Err(Error::internal(format!("{other} is not an entry"))),
    }
}

/// The map of an array of entries whose keys are known to be sound.
pub(super) fn as_map(entries: Typed, context: &Context) -> Result<Typed> {
    let (key, value) = key_and_value(&entries.data_type)?;
    context.run("entries_as_map", vec![entries], DataType::map(key, value))
}

/// The map of an array of entries, whose keys are checked for NULLs and repeats.
pub(super) fn checked_map(entries: Typed, context: &Context) -> Result<Typed> {
    let (key, value) = key_and_value(&entries.data_type)?;
    if key.contains(&|inner| matches!(inner, DataType::Map(..) | DataType::Variant)) {
        bail!("DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE", "The keys of a map cannot be {}.", key.sql());
    }
    let last_wins = Typed::boolean(context.settings.get(&sql::DUPLICATE_MAP_KEYS) == DuplicateKeys::LastWin);
    context.run("map_from_entries", vec![entries, last_wins], DataType::map(key, value))
}

fn resolve_map(call: Call<'_>) -> Result<Typed> {
    if !call.args.len().is_multiple_of(2) {
        bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`map` takes a value for each key, but the last key has none.");
    }
    let side =
        |first| array_of(&call.label(), call.args.iter().skip(first).step_by(2).cloned().collect(), call.context);
    Ok(call.context.call("map_from_arrays", vec![side(0)?, side(1)?])?.with_label("").with_nullable(false))
}

fn resolve_map_concat(call: Call<'_>) -> Result<Typed> {
    let context = call.context;
    if call.args.is_empty() {
        let empty = context.call("map", Vec::new())?.with_label("");
        return cast::cast(empty, &DataType::map(DataType::String, DataType::String), context);
    }
    if call.args.iter().any(|arg| !matches!(arg.data_type, DataType::Map(..))) {
        bail!("DATATYPE_MISMATCH.MAP_CONCAT_DIFF_TYPES", "Cannot resolve \"{}\": it takes only maps.", call.label());
    }
    let map = common_type(&call.label(), call.args.iter(), context)?;
    let maps = call.args.into_iter().map(|arg| cast::cast(arg, &map, context)).collect::<Result<_>>()?;
    checked_map(context.run("array_concat", maps, DataType::array(element_type(&map)))?, context)
}

fn resolve_str_to_map(call: Call<'_>) -> Result<Typed> {
    call.refuse_cast(0..3, &DataType::String)?;
    let call = call.with_defaults(&[",", ":"].map(Typed::string));
    let (args, context) = (&call.args, call.context);
    let entries = context.call("split", args[..2].to_vec())?;
    let pairs = transform_with(entries, |entry| context.call("split", vec![entry, args[2].clone(), Typed::int(2)]))?;
    let entries = transform_with(pairs, |pair| {
        let part = |index| context.call("get", vec![pair.clone(), Typed::int(index)]);
        struct_of([("key", part(0)?), ("value", part(1)?)], context)
    })?;
    Ok(checked_map(entries, context)?.with_label(call.label()))
}

fn pair_up(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (keys, values) = (Lists::argument(inputs, 0)?, Lists::argument(inputs, 1)?);
    let (shape, entries) = Shape::fill(both(keys.ranges(), values.ranges()), |(keys, values), entries| {
        if keys.len() != values.len() {
            bail!(
                "INVALID_PARAMETER_VALUE.LENGTH",
                "`map_from_arrays` has {} keys but {} values. Give it as many of each.",
                keys.len(),
                values.len()
            );
        }
        entries.extend(keys.zip(values));
        Ok(())
    })?;
    let (key_picks, value_picks): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    shape.list(pair(["key", "value"], [pick(&keys.values, &key_picks)?, pick(&values.values, &value_picks)?]))
}

fn entries_as_map(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (shape, entries) = Lists::argument(inputs, 0)?.dense()?;
    shape.map(child(&entries, 0)?, child(&entries, 1)?, &inputs.options.returns)
}

fn map_from_entries(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let (arrays, (key, _)) = (Lists::argument(inputs, 0)?, key_and_value(&inputs.options.types[0])?);
    let (keys, values) = (normalize_floats(&child(&arrays.values, 0)?)?, child(&arrays.values, 1)?);
    let last_wins = inputs.constant(1) == Some(&ScalarValue::Boolean(Some(true)));
    let mut seen = KeySet::new(&keys, &key)?;
    let rows = arrays.ranges().map(|row| row.filter(|range| range.clone().all(|entry| arrays.values.is_valid(entry))));
    let (shape, entries) = Shape::fill(rows, |range, entries: &mut Vec<(usize, usize)>| {
        seen.clear();
        for entry in range {
            if seen.keys.is_null(entry) {
                bail!("NULL_MAP_KEY", "A key of a map cannot be NULL.");
            }
            match seen.tag(entry, entries.len()) {
                None => entries.push((entry, entry)),
                Some(earlier) if last_wins => entries[earlier].1 = entry,
                Some(_) => bail!(
                    "DUPLICATED_MAP_KEY",
                    "A map has the key {} twice. To keep the last value, set {} to LAST_WIN.",
                    array_value_to_string(&keys, entry)?,
                    sql::DUPLICATE_MAP_KEYS.row.key
                ),
            }
        }
        Ok(())
    })?;
    let (key_picks, value_picks): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    shape.map(pick(&keys, &key_picks)?, pick(&values, &value_picks)?, &inputs.options.returns)
}

/// An argument that is a map: its keys as arrays, and its values at the same positions.
pub(super) fn keys_and_values(inputs: &Inputs<'_>, index: usize) -> Result<(Lists, ArrayRef)> {
    let mut keys = Lists::argument(inputs, index)?;
    let values = child(&keys.values, 1)?;
    keys.values = child(&keys.values, 0)?;
    Ok((keys, values))
}

fn map_contains_key(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let [maps, wanted] = Lists::pooled(keys_and_values(inputs, 0)?.0, Lists::singles(inputs, 1)?)?;
    let keys = Keys::new(&maps.values, &inputs.options.types[1])?;
    let found = both(maps.ranges(), wanted.ranges()).map(|row| {
        row.filter(|(_, wanted)| !keys.is_null(wanted.start))
            .map(|(map, wanted)| keys.find(map, wanted.start).is_some())
    });
    Ok(Arc::new(found.collect::<BooleanArray>()))
}

/// For each key of either of two maps, a struct of the key and its value in each.
fn map_join(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let ((left, left_values), (right, right_values)) = (keys_and_values(inputs, 0)?, keys_and_values(inputs, 1)?);
    let [left, right] = Lists::pooled(left, right)?;
    let mut seen = KeySet::new(&left.values, &key_and_value(&inputs.options.types[0])?.0)?;
    let rows = both(left.ranges(), right.ranges());
    let (shape, joined) = Shape::fill(rows, |(left, right), joined: &mut Vec<[usize; 3]>| {
        seen.clear();
        for key in left {
            seen.tag(key, joined.len());
            joined.push([key, key, NULL]);
        }
        for key in right {
            let value = key - left_values.len();
            match seen.tag(key, joined.len()) {
                Some(earlier) => joined[earlier][2] = value,
                None => joined.push([key, NULL, value]),
            }
        }
        Ok(())
    })?;
    let column =
        |(index, source)| pick(source, &joined.iter().map(|picks: &[usize; 3]| picks[index]).collect::<Vec<_>>());
    let sources: [&dyn Array; 3] = [&left.values, &left_values, &right_values];
    let columns = (0..3usize).zip(sources).map(column).collect::<Result<_>>()?;
    shape.list(structure(&element_type(&inputs.options.returns), columns, joined.len())?)
}
