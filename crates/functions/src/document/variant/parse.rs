//! Encodes parsed JSON as variants. The general builder allocates several buffers for each row, and this none.

use std::borrow::Cow;
use std::collections::HashMap;

use arrow::array::BinaryBuilder;
use firesteel_common::{DataType, Result};
use itertools::Itertools;

use super::build::assemble;
use crate::cast::parse;
use crate::document::json::{Kind, Value, exact_type};
use crate::document::{Decoded, Fault};

const VERSION: u8 = 1;
const SEARCHED_IN_ORDER: usize = 16;
const MAX_SHORT_STRING_BYTES: usize = 63;

/// The low two bits of a value's first byte. For a primitive they are 0.
const SHORT_STRING: u8 = 1;
pub(super) const OBJECT: u8 = 2;
pub(super) const ARRAY: u8 = 3;

#[derive(Clone, Copy)]
enum Primitive {
    Null,
    True,
    False,
    Int8,
    Int16,
    Int32,
    Int64,
    Double,
    Decimal4,
    Decimal8,
    Decimal16,
    String = 16,
}

/// An object that names a member twice is a fault.
pub(crate) fn from_json(roots: &[Option<Value<'_>>]) -> Result<Decoded> {
    let (mut metadata, mut values, mut faults) = (BinaryBuilder::new(), BinaryBuilder::new(), Vec::new());
    let mut encoder = Encoder::default();
    for (row, root) in roots.iter().enumerate() {
        let encoded = root.and_then(|root| encoder.encode(root).map_err(|why| faults.push(Fault::new(row, why))).ok());
        metadata.append_option(encoded.map(|()| &encoder.metadata));
        values.append_option(encoded.map(|()| &encoder.value));
    }
    Ok(Decoded { array: assemble(metadata.finish(), values.finish())?, faults })
}

#[derive(Default)]
struct Encoder<'a> {
    metadata: Vec<u8>,
    value: Vec<u8>,
    names: Vec<Cow<'a, str>>,
    /// The ids of the names after the first few.
    ids: HashMap<Cow<'a, str>, usize>,
    /// The name's id and the offset of each member or element of the containers that are open.
    parts: Vec<(usize, usize)>,
}

impl<'a> Encoder<'a> {
    fn encode(&mut self, root: Value<'a>) -> Result<(), String> {
        self.start_over(root, Vec::new())?;
        // The reader takes an empty name only in a sorted dictionary.
        let must_sort = self.names.iter().any(|name| name.is_empty());
        if must_sort {
            self.start_over(root, self.names.iter().cloned().sorted().collect())?;
        }

        let width = width_of(self.names.iter().map(|name| name.len()).sum::<usize>().max(self.names.len()));
        self.metadata.clear();
        self.metadata.push(VERSION | u8::from(must_sort) << 4 | (width - 1) << 6);
        put(self.names.len(), width, &mut self.metadata);
        put(0, width, &mut self.metadata);
        let mut end = 0;
        for name in &self.names {
            end += name.len();
            put(end, width, &mut self.metadata);
        }
        self.names.iter().for_each(|name| self.metadata.extend_from_slice(name.as_bytes()));
        Ok(())
    }

    fn start_over(&mut self, root: Value<'a>, first_names: Vec<Cow<'a, str>>) -> Result<(), String> {
        self.value.clear();
        self.names.clear();
        self.ids.clear();
        self.parts.clear();
        for name in first_names {
            self.id_of(name);
        }
        self.append(root)
    }

    fn append(&mut self, value: Value<'a>) -> Result<(), String> {
        let (start, first) = (self.value.len(), self.parts.len());
        match value.kind() {
            Kind::Null => self.primitive(Primitive::Null, &[]),
            Kind::Boolean if value.source() == "true" => self.primitive(Primitive::True, &[]),
            Kind::Boolean => self.primitive(Primitive::False, &[]),
            Kind::Integer | Kind::Fraction => self.number(value.source()),
            Kind::String | Kind::Word => self.string(&value.string()),
            Kind::Array => {
                for element in value.elements() {
                    self.parts.push((0, self.value.len() - start));
                    self.append(element)?;
                }
                self.close(ARRAY, start, first);
            }
            Kind::Object => {
                for (name, member) in value.members() {
                    let id = self.id_of(name.string());
                    self.parts.push((id, self.value.len() - start));
                    self.append(member)?;
                }
                let members = &mut self.parts[first..];
                members.sort_unstable_by_key(|(id, _)| &self.names[*id]);
                if let Some(pair) = members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                    return Err(format!("an object has two members named {:?}", self.names[pair[0].0]));
                }
                self.close(OBJECT, start, first);
            }
        }
        Ok(())
    }

    fn id_of(&mut self, name: Cow<'a, str>) -> usize {
        let next = self.names.len();
        let id = match self.names.iter().take(SEARCHED_IN_ORDER).position(|other| *other == name) {
            Some(id) => id,
            None if next < SEARCHED_IN_ORDER => next,
            None => *self.ids.entry(name.clone()).or_insert(next),
        };
        if id == next {
            self.names.push(name);
        }
        id
    }

    /// Puts a container's header before its values, which begin at `start`, and whose `parts` begin at `first`.
    fn close(&mut self, kind: u8, start: usize, first: usize) {
        let (parts, out) = (&self.parts[first..], &mut self.value);
        let (bytes, is_large) = (out.len() - start, parts.len() > usize::from(u8::MAX));
        let (width, id_width) = (width_of(bytes), width_of(self.names.len()));
        let sizes = if kind == OBJECT { u8::from(is_large) << 2 | (id_width - 1) } else { is_large.into() };
        out.push(sizes << 4 | (width - 1) << 2 | kind);
        put(parts.len(), if is_large { 4 } else { 1 }, out);
        if kind == OBJECT {
            parts.iter().for_each(|(id, _)| put(*id, id_width, out));
        }
        parts.iter().for_each(|(_, offset)| put(*offset, width, out));
        put(bytes, width, out);
        out[start..].rotate_left(bytes);
        self.parts.truncate(first);
    }

    #[inline]
    fn primitive(&mut self, kind: Primitive, bytes: &[u8]) {
        self.value.push((kind as u8) << 2);
        self.value.extend_from_slice(bytes);
    }

    fn string(&mut self, text: &str) {
        match text.len() {
            length @ ..=MAX_SHORT_STRING_BYTES => self.value.push((length as u8) << 2 | SHORT_STRING),
            length => self.primitive(Primitive::String, &(length as u32).to_le_bytes()),
        }
        self.value.extend_from_slice(text.as_bytes());
    }

    /// An integer if it fits one, else a decimal if it has no exponent and fits one, else a double.
    fn number(&mut self, text: &str) {
        if let Ok(whole) = text.parse::<i64>() {
            let (kind, width) = match whole.leading_zeros().max(whole.leading_ones()) {
                57.. => (Primitive::Int8, 1),
                49.. => (Primitive::Int16, 2),
                33.. => (Primitive::Int32, 4),
                _ => (Primitive::Int64, 8),
            };
            self.primitive(kind, &whole.to_le_bytes()[..width]);
        } else if let Some(DataType::Decimal(precision, scale)) =
            exact_type(text).filter(|_| !text.contains(['e', 'E']))
            && let Ok(unscaled) = parse::decimal(text, precision, scale)
        {
            let (kind, width) = match precision {
                ..=9 => (Primitive::Decimal4, 4),
                10..=18 => (Primitive::Decimal8, 8),
                _ => (Primitive::Decimal16, 16),
            };
            self.primitive(kind, &[scale]);
            self.value.extend_from_slice(&unscaled.to_le_bytes()[..width]);
        } else {
            self.primitive(Primitive::Double, &parse::float(text).unwrap_or(f64::NAN).to_le_bytes());
        }
    }
}

/// The bytes that a number needs.
fn width_of(number: usize) -> u8 {
    number.max(1).ilog2() as u8 / 8 + 1
}

#[inline]
fn put(number: usize, width: u8, out: &mut Vec<u8>) {
    match width {
        1 => out.push(number as u8),
        _ => out.extend_from_slice(&number.to_le_bytes()[..usize::from(width)]),
    }
}
