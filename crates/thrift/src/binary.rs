//! Values in Thrift's binary protocol, and the macro that declares structs.

use std::collections::BTreeMap;
use std::io::Result;

use bytes::{BufMut, Bytes};

use crate::invalid;
use crate::scan::{Limits, Scanner};

/// The tag in front of a field or a collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool = 2,
    Byte = 3,
    Double = 4,
    I16 = 6,
    I32 = 8,
    I64 = 10,
    String = 11,
    Struct = 12,
    Map = 13,
    Set = 14,
    List = 15,
}

/// Ends the fields of a struct.
pub(crate) const STOP: u8 = 0;

impl Kind {
    pub(crate) fn from_tag(tag: u8) -> Result<Self> {
        use Kind::*;
        let kinds = [Struct, String, I32, I64, Bool, I16, Map, List, Double, Byte, Set];
        kinds.into_iter().find(|kind| *kind as u8 == tag).ok_or_else(|| invalid(format!("{tag} is not a Thrift type")))
    }

    /// The size of each value, where that is fixed.
    pub(crate) fn width(self) -> Option<usize> {
        match self {
            Self::Bool | Self::Byte => Some(1),
            Self::I16 => Some(2),
            Self::I32 => Some(4),
            Self::Double | Self::I64 => Some(8),
            Self::String | Self::Struct | Self::Map | Self::Set | Self::List => None,
        }
    }
}

/// The unread part of a whole message.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| invalid("the message ends early"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    fn length(&mut self) -> Result<usize> {
        usize::try_from(i32::read(self)?).map_err(|_| invalid("a length is negative"))
    }

    /// A string or binary value.
    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    fn expect(&mut self, kind: Kind) -> Result<()> {
        let [tag] = self.array()?;
        if tag == kind as u8 { Ok(()) } else { Err(invalid(format!("a collection holds type {tag}, not {kind:?}"))) }
    }

    /// The id and kind of a struct's next field, or `None` after its last.
    pub fn field_header(&mut self) -> Result<Option<(i16, Kind)>> {
        match self.array()? {
            [STOP] => Ok(None),
            [tag] => Ok(Some((i16::read(self)?, Kind::from_tag(tag)?))),
        }
    }

    /// The next value, as it is in the message.
    pub fn encoded(&mut self, kind: Kind) -> Result<&'a [u8]> {
        let end = Scanner::value(kind, Limits::NONE).advance(self.0)?;
        self.take(end.unwrap_or(usize::MAX))
    }

    pub fn skip(&mut self, kind: Kind) -> Result<()> {
        self.encoded(kind).map(drop)
    }
}

pub fn write_field_header(id: i16, kind: Kind, out: &mut Vec<u8>) {
    out.push(kind as u8);
    out.put_i16(id);
}

pub fn write_stop(out: &mut Vec<u8>) {
    out.push(STOP);
}

pub fn write_list_header(item: Kind, length: usize, out: &mut Vec<u8>) {
    out.push(item as u8);
    write_length(length, out);
}

#[inline]
pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_length(bytes.len(), out);
    out.extend_from_slice(bytes);
}

/// A length that does not fit makes the message too long as well, and the transport refuses to send that.
#[inline]
fn write_length(length: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(length as u32).to_be_bytes());
}

/// A type with a form in the protocol.
pub trait Wire: Sized {
    const KIND: Kind;
    fn write(&self, out: &mut Vec<u8>);
    fn read(reader: &mut Reader<'_>) -> Result<Self>;
}

macro_rules! numbers {
    ($($number:ty: $kind:ident),+) => {$(
        impl Wire for $number {
            const KIND: Kind = Kind::$kind;

            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }

            fn read(reader: &mut Reader<'_>) -> Result<Self> {
                reader.array().map(Self::from_be_bytes)
            }
        }
    )+};
}

numbers!(i8: Byte, i16: I16, i32: I32, i64: I64, f64: Double);

impl Wire for bool {
    const KIND: Kind = Kind::Bool;

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(reader.array()? != [0])
    }
}

/// As in Java, bytes that are not UTF-8 are read as U+FFFD.
impl Wire for String {
    const KIND: Kind = Kind::String;

    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self.as_bytes(), out);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self::from_utf8_lossy(reader.bytes()?).into_owned())
    }
}

impl Wire for Bytes {
    const KIND: Kind = Kind::String;

    fn write(&self, out: &mut Vec<u8>) {
        write_bytes(self, out);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        reader.bytes().map(Self::copy_from_slice)
    }
}

impl<T: Wire> Wire for Vec<T> {
    const KIND: Kind = Kind::List;

    fn write(&self, out: &mut Vec<u8>) {
        write_list_header(T::KIND, self.len(), out);
        self.iter().for_each(|item| item.write(out));
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        reader.expect(T::KIND)?;
        (0..reader.length()?).map(|_| T::read(reader)).collect()
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    const KIND: Kind = Kind::Map;

    fn write(&self, out: &mut Vec<u8>) {
        out.extend([K::KIND as u8, V::KIND as u8]);
        write_length(self.len(), out);
        for (key, value) in self {
            key.write(out);
            value.write(out);
        }
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        reader.expect(K::KIND)?;
        reader.expect(V::KIND)?;
        (0..reader.length()?).map(|_| Ok((K::read(reader)?, V::read(reader)?))).collect()
    }
}

/// A field of a struct: a value, which is always written, or an `Option` of one.
pub trait Field {
    fn write_field(&self, id: i16, out: &mut Vec<u8>);
    /// As in generated Thrift code, a field of another kind than the declared one is skipped.
    fn read_field(&mut self, kind: Kind, reader: &mut Reader<'_>) -> Result<()>;
}

impl<T: Wire> Field for T {
    fn write_field(&self, id: i16, out: &mut Vec<u8>) {
        write_field_header(id, T::KIND, out);
        self.write(out);
    }

    fn read_field(&mut self, kind: Kind, reader: &mut Reader<'_>) -> Result<()> {
        if kind == T::KIND { T::read(reader).map(|value| *self = value) } else { reader.skip(kind) }
    }
}

impl<T: Wire> Field for Option<T> {
    fn write_field(&self, id: i16, out: &mut Vec<u8>) {
        if let Some(value) = self {
            value.write_field(id, out);
        }
    }

    fn read_field(&mut self, kind: Kind, reader: &mut Reader<'_>) -> Result<()> {
        if kind == T::KIND { T::read(reader).map(|value| *self = Some(value)) } else { reader.skip(kind) }
    }
}

/// Declares Thrift structs and unions, with the fields that are used. Reading skips any other field, and leaves an
/// absent one at its default.
#[macro_export]
macro_rules! structs {
    ($($(#[$meta:meta])* $name:ident $(<$item:ident>)? { $($id:literal $field:ident: $kind:ty),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name $(<$item>)? { $(pub $field: $kind),+ }

        impl $(<$item: $crate::Wire + Default>)? $crate::Wire for $name $(<$item>)? {
            const KIND: $crate::Kind = $crate::Kind::Struct;

            fn write(&self, out: &mut Vec<u8>) {
                $($crate::Field::write_field(&self.$field, $id, out);)+
                $crate::write_stop(out);
            }

            fn read(reader: &mut $crate::Reader<'_>) -> std::io::Result<Self> {
                let mut value = Self::default();
                while let Some((id, kind)) = reader.field_header()? {
                    match id {
                        $($id => $crate::Field::read_field(&mut value.$field, kind, reader)?,)+
                        _ => reader.skip(kind)?,
                    }
                }
                Ok(value)
            }
        }
    )+};
}

#[cfg(test)]
mod tests {
    use super::*;

    structs! {
        Newer { 1 name: String, 2 sizes: BTreeMap<String, Vec<i64>>, 3 flag: Option<bool>, 4 count: i64 }
        Older { 3 flag: Option<bool>, 4 count: i32, 5 note: Option<String> }
    }

    #[test]
    fn unknown_and_mistyped_fields_are_skipped() {
        let sizes = BTreeMap::from([("é".to_owned(), vec![1, -2])]);
        let newer = Newer { name: "n".into(), sizes, flag: Some(true), count: 7 };
        let mut bytes = Vec::new();
        newer.write(&mut bytes);
        assert_eq!(Newer::read(&mut Reader(&bytes)).unwrap(), newer);
        assert_eq!(Older::read(&mut Reader(&bytes)).unwrap(), Older { flag: Some(true), count: 0, note: None });
        for length in 0..bytes.len() {
            assert!(Older::read(&mut Reader(&bytes[..length])).is_err(), "{length}");
        }
    }
}
