//! Turns parsed JSON values into arrays, a column at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray, StructArray};
use arrow::buffer::NullBuffer;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Field, Result};
use itertools::Itertools;

use super::{Dialect, Kind, Value};
use crate::cast::parse;
use crate::datetime::calendar::MICROS_PER_SECOND;
use crate::document::{Decoded, Fault, Forms, Options, Origin, variant};
use crate::kernel::{Output, with_integer};

#[derive(Debug)]
pub struct Reader {
    pub dialect: Dialect,
    pub forms: Forms,
}

/// A value that is missing is `None`.
type Cell<'a> = Option<Value<'a>>;

impl Reader {
    pub fn new(options: Options<'_>, zone: Zone, origin: Origin) -> Result<Self> {
        options.refuse("singleVariantColumn", &[])?;
        options.refuse("explodeEmbeddedArray", &[])?;
        Ok(Self { dialect: Dialect::new(options)?, forms: Forms::new(options, zone, origin)? })
    }

    /// Reads whole documents. `Some(None)` is a malformed one: as a struct, it has NULL in every field.
    pub fn documents(&self, roots: &[Option<Cell<'_>>], to: &DataType) -> Result<Decoded> {
        let values: Vec<_> = roots.iter().map(|root| root.flatten()).collect();
        match to {
            DataType::Struct(_) => {
                let nulls = values.iter().positions(|value| value.is_some_and(|value| value.kind() == Kind::Null));
                let faults =
                    nulls.filter(|_| self.forms.origin == Origin::Function).map(|row| Fault::misfit(row, "null", to));
                let Decoded { array, faults } = self.read(&values, to)?.with_faults(faults.collect());
                let (fields, columns, _) = array.as_struct().clone().into_parts();
                let nulls = Some(roots.iter().map(Option::is_some).collect());
                Ok(Decoded {
                    array: Arc::new(StructArray::try_new_with_length(fields, columns, nulls, roots.len())?),
                    faults,
                })
            }
            DataType::Array(element) if matches!(**element, DataType::Struct(_)) => {
                let wanted = |kind| kind == Kind::Array || kind == Kind::Object;
                let (values, faults) = of_kind(&values, wanted, to);
                let parts = |value, elements: &mut Vec<_>| match Value::kind(value) {
                    Kind::Object => elements.push(Some(value)),
                    _ => elements.extend(value.elements().map(Some)),
                };
                Ok(Decoded::collections(&values, to, parts, |elements| self.read(elements, element))?
                    .with_faults(faults))
            }
            _ => self.read(&values, to),
        }
    }

    fn read<'a>(&self, values: &[Cell<'a>], to: &DataType) -> Result<Decoded> {
        let wanted = match to {
            DataType::Variant => return variant::from_json(values),
            DataType::Array(_) => Some(Kind::Array),
            DataType::Struct(_) | DataType::Map(..) => Some(Kind::Object),
            _ => None,
        };
        let (values, faults) = of_kind(values, |kind| wanted.is_none_or(|wanted| kind == wanted), to);
        let decoded = match to {
            DataType::Struct(fields) => self.structs(&values, fields),
            DataType::Map(_, value_type) => Decoded::collections(&values, to, distinct_members, |members| {
                let names: ArrayRef = Arc::new(StringViewArray::from_iter_values(members.iter().map(|(name, _)| name)));
                let values: Vec<_> = members.iter().map(|(_, value)| Some(*value)).collect();
                Ok(Decoded::entries(names, self.read(&values, value_type)?))
            }),
            DataType::Array(element) => {
                let parts = |array: Value<'a>, elements: &mut Vec<_>| elements.extend(array.elements().map(Some));
                Decoded::collections(&values, to, parts, |elements| self.read(elements, element))
            }
            _ => self.leaves(&values, to),
        };
        Ok(decoded?.with_faults(faults))
    }

    fn structs(&self, objects: &[Cell<'_>], fields: &[Field]) -> Result<Decoded> {
        let index = FieldIndex::new(fields, self.forms.origin == Origin::File);
        let mut columns = vec![vec![None; objects.len()]; fields.len()];
        // Objects mostly have the same names in the same order, so each place remembers its last look-up.
        let mut places: Vec<(&str, Option<(usize, bool)>)> = Vec::new();
        for (row, object) in objects.iter().enumerate() {
            for (place, (name, value)) in object.iter().flat_map(|object| object.members()).enumerate() {
                if place == places.len() {
                    places.push(("", None));
                }
                if places[place].0 != name.source() {
                    places[place] = (name.source(), index.find(&name.string()));
                }
                if let Some((field, exact)) = places[place].1
                    && (exact || columns[field][row].is_none())
                {
                    columns[field][row] = Some(value);
                }
            }
        }
        let columns = columns.iter().zip(fields).map(|(column, field)| self.read(column, &field.data_type));
        let nulls =
            Some(objects.iter().map(Option::is_some).collect::<NullBuffer>()).filter(|nulls| nulls.null_count() > 0);
        Decoded::structs(fields, columns.collect::<Result<_>>()?, objects.len(), nulls)
    }

    fn leaves(&self, values: &[Cell<'_>], to: &DataType) -> Result<Decoded> {
        let forms = &self.forms;
        match *to {
            _ if to.is_string() => each(values, to, |value| Some(self.text(value))),
            // Spark takes 128 to 255 for the bytes that Java makes of them.
            DataType::Byte if forms.origin != Origin::File => each(values, to, |value| {
                value.source().parse::<i16>().ok().filter(|byte| (-128..=255).contains(byte)).map(|byte| byte as i8)
            }),
            _ if to.is_integral() => with_integer!(to, T => each(values, to, |value| value.source().parse::<T>().ok())),
            DataType::Boolean => each(values, to, |value| value.source().parse::<bool>().ok()),
            DataType::Float => each(values, to, |value| self.float::<f32>(value)),
            DataType::Double => each(values, to, |value| self.float::<f64>(value)),
            DataType::Decimal(precision, scale) => {
                each(values, to, |value| forms.decimal(&value.string(), precision, scale))
            }
            DataType::Binary => each(values, to, |value| BASE64.decode(string(value)?.trim_ascii()).ok()),
            DataType::Date => {
                // Spark 1.5 wrote a date as a count of days in quotes.
                let (read, days) = (forms.date_reader()?, forms.origin != Origin::File && !forms.has_date_pattern());
                each(values, to, |value| {
                    string(value).and_then(|text| read(&text).or_else(|| text.parse().ok().filter(|_| days)))
                })
            }
            DataType::Timestamp | DataType::TimestampNtz => {
                let read = forms.timestamp_reader(to)?;
                each(values, to, |value| match value.kind() {
                    Kind::Integer if *to == DataType::Timestamp => {
                        value.source().parse::<i64>().ok()?.checked_mul(MICROS_PER_SECOND)
                    }
                    _ => read(&string(value)?),
                })
            }
            _ => {
                let texts: Vec<_> = values.iter().map(|value| value.map(Value::string)).collect();
                forms.read(&texts.iter().map(Option::as_deref).collect::<Vec<_>>(), to)
            }
        }
    }

    /// In quotes, only NaN and the infinities are numbers.
    fn float<F: std::str::FromStr + num_traits::Float>(&self, value: Value<'_>) -> Option<F> {
        let text = value.string();
        let special = || ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"].contains(&&*text);
        match value.kind() {
            Kind::String if !self.dialect.special_numbers || !special() => None,
            Kind::Integer => parse::float::<F>(&text).map(|whole| whole + F::zero()),
            _ => parse::float(&text),
        }
    }

    fn text<'a>(&self, value: Value<'a>) -> Cow<'a, str> {
        if value.kind() == Kind::String || self.forms.origin != Origin::Function {
            return value.string();
        }
        let mut text = String::new();
        value.write(&mut text);
        text.into()
    }
}

fn each<'a, O: Output>(values: &[Cell<'a>], to: &DataType, read: impl Fn(Value<'a>) -> Option<O>) -> Result<Decoded> {
    Decoded::leaves(values, to, Value::source, read)
}

fn string(value: Value<'_>) -> Option<Cow<'_, str>> {
    (value.kind() == Kind::String).then(|| value.string())
}

/// `values` with `None` for JSON's null. One that is not of a wanted kind is `None` too, and a fault.
fn of_kind<'a>(values: &[Cell<'a>], wanted: impl Fn(Kind) -> bool, to: &DataType) -> (Vec<Cell<'a>>, Vec<Fault>) {
    let mut faults = Vec::new();
    let kept = values.iter().enumerate().map(|(row, value)| match value {
        Some(value) if value.kind() == Kind::Null => None,
        Some(value) if !wanted(value.kind()) => {
            faults.push(Fault::misfit(row, value.source(), to));
            None
        }
        _ => *value,
    });
    (kept.collect(), faults)
}

/// Appends an object's members. Of those with one name, the last one's value takes the first one's place.
fn distinct_members<'a>(object: Value<'a>, members: &mut Vec<(Cow<'a, str>, Value<'a>)>) {
    const SEARCHED_IN_ORDER: usize = 16;
    let first = members.len();
    let mut later = HashMap::new();
    for (name, value) in object.members() {
        let name = name.string();
        let early = members[first..].iter().take(SEARCHED_IN_ORDER).position(|(other, _)| *other == name);
        let place = match early {
            Some(place) => first + place,
            None if members.len() - first < SEARCHED_IN_ORDER => members.len(),
            None => *later.entry(name.clone()).or_insert(members.len()),
        };
        match members.get_mut(place) {
            Some(member) => member.1 = value,
            None => members.push((name, value)),
        }
    }
}

/// Finds the field that a member belongs to.
struct FieldIndex<'a> {
    exact: HashMap<&'a str, usize>,
    lower_case: HashMap<String, usize>,
}

impl<'a> FieldIndex<'a> {
    fn new(fields: &'a [Field], any_case: bool) -> Self {
        let names = || fields.iter().map(|field| field.name.as_str()).zip(0..);
        let lower_case = names().filter(|_| any_case).map(|(name, index)| (name.to_lowercase(), index)).collect();
        Self { exact: names().collect(), lower_case }
    }

    /// The field's position, and whether its name has the same case.
    fn find(&self, name: &str) -> Option<(usize, bool)> {
        match self.exact.get(name) {
            Some(index) => Some((*index, true)),
            None if self.lower_case.is_empty() => None,
            None => self.lower_case.get(&name.to_lowercase()).map(|index| (*index, false)),
        }
    }
}
