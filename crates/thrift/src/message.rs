//! Calls and replies: a header, then one struct that holds the arguments or the result.

use std::io::Result;

use crate::scan::VERSION;
use crate::{Field, Reader, Wire, invalid, structs, write_stop};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageKind {
    Call = 1,
    Reply = 2,
    Exception = 3,
}

#[derive(Clone, Debug)]
pub struct Header {
    pub kind: MessageKind,
    pub method: String,
    /// A reply repeats its call's.
    pub sequence: i32,
}

impl Header {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend(VERSION);
        out.push(self.kind as u8);
        self.method.write(out);
        self.sequence.write(out);
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let kind = match i32::read(reader)? & 0xff {
            1 => MessageKind::Call,
            2 => MessageKind::Reply,
            3 => MessageKind::Exception,
            other => return Err(invalid(format!("{other} is not a kind of message"))),
        };
        Ok(Self { kind, method: String::read(reader)?, sequence: i32::read(reader)? })
    }
}

structs! {
    /// The body of a [`MessageKind::Exception`].
    Exception { 1 message: String, 2 code: i32 }
    Arguments<T> { 1 first: T }
    Outcome<T> { 0 success: T }
}

impl Exception {
    pub const UNKNOWN_METHOD: i32 = 1;
    pub const INTERNAL_ERROR: i32 = 6;
}

/// A whole message, within the limits of its transport.
pub struct Message {
    pub header: Header,
    bytes: Vec<u8>,
    body_start: usize,
}

impl Message {
    /// The id of the field of a reply's body that holds what the method returns.
    pub const RESULT_FIELD: i16 = 0;

    pub(crate) fn parse(bytes: Vec<u8>) -> Result<Self> {
        let mut reader = Reader(&bytes);
        let header = Header::read(&mut reader)?;
        let body_start = bytes.len() - reader.0.len();
        Ok(Self { header, bytes, body_start })
    }

    fn body<T: Wire>(&self) -> Result<T> {
        T::read(&mut Reader(&self.bytes[self.body_start..]))
    }

    /// The argument of a call to a method that takes one.
    pub fn argument<T: Wire + Default>(&self) -> Result<T> {
        self.body::<Arguments<T>>().map(|arguments| arguments.first)
    }

    /// What a reply returns.
    pub fn result<T: Wire + Default>(&self) -> Result<T> {
        match self.header.kind {
            MessageKind::Exception => Err(std::io::Error::other(self.body::<Exception>()?.message)),
            _ => self.body::<Outcome<T>>().map(|outcome| outcome.success),
        }
    }

    /// The body of a call with one argument.
    pub fn call_body(argument: &impl Wire) -> Vec<u8> {
        body_with(1, argument)
    }

    /// The body of a reply that returns `result`.
    pub fn reply_body(result: &impl Wire) -> Vec<u8> {
        body_with(Self::RESULT_FIELD, result)
    }
}

fn body_with(id: i16, value: &impl Wire) -> Vec<u8> {
    let mut body = Vec::with_capacity(128);
    value.write_field(id, &mut body);
    write_stop(&mut body);
    body
}
