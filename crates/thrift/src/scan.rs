//! Finds where a message ends, as its bytes arrive. Without SASL's frames nothing else says so.

use std::io::Result;

use crate::binary::{Kind, STOP};
use crate::invalid;

/// How deep structs and collections may nest.
const MAX_DEPTH: usize = 64;

/// The first three bytes of every message: version 1 of the strict binary protocol.
pub(crate) const VERSION: [u8; 3] = [0x80, 0x01, 0x00];

/// What a peer may send. A message is refused as soon as it declares more.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub message_bytes: usize,
    /// Items in one collection. Decoded items are several times the size of their bytes.
    pub items: usize,
}

impl Limits {
    pub const NONE: Self = Self { message_bytes: i32::MAX as usize, items: i32::MAX as usize };

    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes > self.message_bytes {
            return Err(invalid(format!("a message is over the limit of {} bytes", self.message_bytes)));
        }
        Ok(())
    }
}

/// What is still to come.
#[derive(Clone, Copy)]
enum Expected {
    Version,
    Value(Kind),
    Fields,
    /// `left` values, whose kinds alternate. A list has the same kind twice.
    Items {
        kinds: [Kind; 2],
        left: usize,
    },
}

/// Looks at each byte once, however the message is cut up.
pub(crate) struct Scanner {
    position: usize,
    stack: Vec<Expected>,
    limits: Limits,
}

impl Scanner {
    pub fn message(limits: Limits) -> Self {
        let [name, sequence, body] = [Kind::String, Kind::I32, Kind::Struct].map(Expected::Value);
        Self { position: 0, stack: vec![body, sequence, name, Expected::Version], limits }
    }

    pub fn value(kind: Kind, limits: Limits) -> Self {
        Self { position: 0, stack: vec![Expected::Value(kind)], limits }
    }

    /// The length, once all of it is in `bytes`. Each call passes what the last one did, and more.
    pub fn advance(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        while let Some(expected) = self.stack.pop() {
            let Some(length) = self.step(expected, bytes.get(self.position..).unwrap_or_default())? else {
                self.stack.push(expected);
                return Ok(None);
            };
            self.position += length;
            self.limits.check_size(self.position)?;
            if self.stack.len() > MAX_DEPTH {
                return Err(invalid(format!("a message nests more than {MAX_DEPTH} deep")));
            }
        }
        Ok((self.position <= bytes.len()).then_some(self.position))
    }

    /// How many bytes `expected` covers, which may be more than have arrived. `None` if `rest` is too short to tell.
    fn step(&mut self, expected: Expected, rest: &[u8]) -> Result<Option<usize>> {
        let length = match (expected, rest) {
            (Expected::Version, &[a, b, c, _, ..]) if [a, b, c] == VERSION => 4,
            (Expected::Version, [_, _, _, _, ..]) => return Err(invalid("this is not Thrift's binary protocol")),
            (Expected::Fields, [STOP, ..]) => 1,
            (Expected::Fields, &[tag, ..]) => {
                self.stack.extend([Expected::Fields, Expected::Value(Kind::from_tag(tag)?)]);
                3
            }
            (Expected::Items { left: 0, .. }, _) => 0,
            (Expected::Items { kinds: [this, next], left }, _) => {
                self.stack.extend([Expected::Items { kinds: [next, this], left: left - 1 }, Expected::Value(this)]);
                0
            }
            (Expected::Value(Kind::Struct), _) => {
                self.stack.push(Expected::Fields);
                0
            }
            (Expected::Value(Kind::String), &[a, b, c, d, ..]) => 4 + u32::from_be_bytes([a, b, c, d]) as usize,
            (Expected::Value(Kind::List | Kind::Set), &[item, a, b, c, d, ..]) => {
                self.expect_items([item, item], [a, b, c, d], 1)?;
                5
            }
            (Expected::Value(Kind::Map), &[key, value, a, b, c, d, ..]) => {
                self.expect_items([key, value], [a, b, c, d], 2)?;
                6
            }
            (Expected::Value(kind), _) => return Ok(kind.width()),
            (Expected::Version | Expected::Fields, _) => return Ok(None),
        };
        Ok(Some(length))
    }

    fn expect_items(&mut self, [first, second]: [u8; 2], count: [u8; 4], values_in_each: usize) -> Result<()> {
        let count = u32::from_be_bytes(count) as usize;
        if count > self.limits.items {
            return Err(invalid(format!("a collection is over the limit of {} items", self.limits.items)));
        }
        let kinds = [Kind::from_tag(first)?, Kind::from_tag(second)?];
        self.stack.push(Expected::Items { kinds, left: count * values_in_each });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Wire;

    const LIMITS: Limits = Limits { message_bytes: 1000, items: 10 };

    fn problem(kind: Kind, bytes: &[u8]) -> String {
        Scanner::value(kind, LIMITS).advance(bytes).unwrap_err().to_string()
    }

    #[test]
    fn finds_the_end_a_byte_at_a_time() {
        let mut bytes = Vec::new();
        BTreeMap::from([(1_i16, vec!["a".to_owned(), String::new()]), (2, vec!["last".to_owned()])]).write(&mut bytes);
        let end = bytes.len();
        bytes.extend(b"the next message");
        let mut scanner = Scanner::value(Kind::Map, LIMITS);
        for length in 0..end {
            assert_eq!(scanner.advance(&bytes[..length]).unwrap(), None, "{length}");
        }
        assert_eq!(scanner.advance(&bytes).unwrap(), Some(end));
    }

    #[test]
    fn refuses_before_the_bytes_arrive() {
        assert_eq!(problem(Kind::String, &[0xff; 4]), "a message is over the limit of 1000 bytes");
        assert_eq!(problem(Kind::List, &[2, 0, 0, 0, 11]), "a collection is over the limit of 10 items");
        assert_eq!(problem(Kind::Struct, &[12, 0, 1].repeat(100)), "a message nests more than 64 deep");
        assert_eq!(problem(Kind::Struct, &[99]), "99 is not a Thrift type");
    }
}
