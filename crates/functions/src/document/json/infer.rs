//! Works out the type of JSON documents, by Spark's rules.

use std::collections::BTreeMap;

use firesteel_common::{DataType, Field, MAX_DECIMAL_PRECISION, Result};

use super::{Kind, Value};
use crate::decimal;
use crate::document::{Forms, Options};

/// What has been seen at one place in the documents.
enum Seen {
    Leaf(DataType),
    Array(Box<Seen>),
    Object(BTreeMap<String, Seen>),
}

impl Default for Seen {
    fn default() -> Self {
        Self::Leaf(DataType::Null)
    }
}

pub struct Inference<'a> {
    rules: Rules<'a>,
    seen: Seen,
}

type ReadTimestamp<'a> = Box<dyn Fn(&str) -> Option<i64> + 'a>;

struct Rules<'a> {
    only_strings: bool,
    decimals: bool,
    drops_nulls: bool,
    timestamps: Option<ReadTimestamp<'a>>,
}

impl<'a> Inference<'a> {
    pub fn new(options: Options<'_>, forms: &'a Forms) -> Result<Self> {
        let rules = Rules {
            only_strings: options.flag("primitivesAsString")?,
            decimals: options.flag("prefersDecimal")?,
            drops_nulls: options.flag("dropFieldIfAllNull")?,
            timestamps: match options.flag("inferTimestamp")? {
                true => Some(Box::new(forms.timestamp_reader(&DataType::Timestamp)?)),
                false => None,
            },
        };
        Ok(Self { rules, seen: Seen::default() })
    }

    pub fn add(&mut self, value: Value<'_>) {
        self.rules.add(&mut self.seen, value);
    }

    pub fn finish(self) -> DataType {
        let empty = || DataType::structure([]);
        match &self.seen {
            Seen::Object(_) => self.rules.settle(&self.seen).unwrap_or_else(empty),
            Seen::Array(element) if matches!(**element, Seen::Object(_)) => {
                DataType::array(self.rules.settle(element).unwrap_or_else(empty))
            }
            seen => self.rules.settle(seen).unwrap_or(DataType::String),
        }
    }
}

impl Rules<'_> {
    fn add(&self, seen: &mut Seen, value: Value<'_>) {
        match (&*seen, value.kind()) {
            (Seen::Leaf(DataType::Null), Kind::Array) => *seen = Seen::Array(Box::default()),
            (Seen::Leaf(DataType::Null), Kind::Object) => *seen = Seen::Object(BTreeMap::new()),
            _ => {}
        }
        match (&mut *seen, value.kind()) {
            (Seen::Array(element), Kind::Array) => value.elements().for_each(|value| self.add(element, value)),
            (Seen::Object(members), Kind::Object) => {
                for (name, value) in value.members() {
                    match members.get_mut(&*name.string()) {
                        Some(member) => self.add(member, value),
                        None => self.add(members.entry(name.string().into_owned()).or_default(), value),
                    }
                }
            }
            (Seen::Leaf(leaf), _) => *leaf = merge(leaf, self.leaf(value)),
            _ if self.leaf(value) == DataType::Null => {}
            _ => *seen = Seen::Leaf(DataType::String),
        }
    }

    fn leaf(&self, value: Value<'_>) -> DataType {
        let text = value.string();
        let as_decimal = || exact_type(&text).filter(|_| self.decimals);
        match value.kind() {
            Kind::Null => DataType::Null,
            Kind::String if text.is_empty() => DataType::Null,
            Kind::String if self.timestamps.as_ref().is_some_and(|read| read(&text).is_some()) => {
                as_decimal().unwrap_or(DataType::Timestamp)
            }
            Kind::String => as_decimal().unwrap_or(DataType::String),
            _ if self.only_strings => DataType::String,
            Kind::Boolean => DataType::Boolean,
            Kind::Integer if text.parse::<i64>().is_ok() => DataType::Long,
            Kind::Integer => exact_type(&text).unwrap_or(DataType::Double),
            Kind::Fraction => as_decimal().unwrap_or(DataType::Double),
            Kind::Word | Kind::Array | Kind::Object => DataType::String,
        }
    }

    /// `None` for a place that is left out of the type, such as one that held only empty objects.
    fn settle(&self, seen: &Seen) -> Option<DataType> {
        match seen {
            Seen::Leaf(DataType::Null) => (!self.drops_nulls).then_some(DataType::String),
            Seen::Leaf(leaf) => Some(leaf.clone()),
            Seen::Array(element) => self.settle(element).map(DataType::array),
            Seen::Object(members) => {
                let named = members.iter().filter(|(name, _)| !name.is_empty());
                let fields: Vec<_> =
                    named.filter_map(|(name, seen)| Some(Field::new(name, self.settle(seen)?))).collect();
                (!fields.is_empty()).then(|| DataType::structure(fields))
            }
        }
    }
}

/// The narrowest decimal type that holds the number.
pub(in crate::document) fn exact_type(text: &str) -> Option<DataType> {
    let text = Some(text.strip_prefix(['-', '+']).unwrap_or(text)).filter(|text| text.len() < 100)?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    (digits().next().is_some() && digits().all(|byte| byte.is_ascii_digit())).then_some(())?;
    let scale = u8::try_from(fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?)).ok()?;
    let precision = (digits().skip_while(|digit| *digit == b'0').count() as u8).max(scale).max(1);
    (precision <= MAX_DECIMAL_PRECISION).then_some(DataType::Decimal(precision, scale))
}

/// The type of a place that has held values of both types.
pub(in crate::document) fn merge(a: &DataType, b: DataType) -> DataType {
    use DataType::*;
    match (a, &b) {
        _ if *a == b || *a == Null => b,
        (_, Null) => a.clone(),
        (Int, Long) | (Long, Int) => Long,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        _ if !a.is_numeric() || !b.is_numeric() => String,
        _ => match decimal::type_for(a).zip(decimal::type_for(&b)).map(|(a, b)| decimal::wider_type(a, b)) {
            Some(wider) if decimal::holds(&wider, a) && decimal::holds(&wider, &b) => wider,
            _ => Double,
        },
    }
}
