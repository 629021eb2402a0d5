//! Converts between strings and binaries: character sets, hexadecimal and Base64.

use std::borrow::Cow;
use std::fmt::Write;

use arrow::array::ArrayRef;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose};
use firesteel_common::DataType::{self, Binary, Boolean, Long, String as Text};
use firesteel_common::{Error, Result, bail, error};

use super::{is_binary, resolve, row, string_or_binary};
use crate::kernel::Compiled;
use crate::{Call, Fails, Function, Inputs, Typed};

pub(super) const LOWER_HEX: &[u8; 16] = b"0123456789abcdef";
const UPPER_HEX: &[u8; 16] = b"0123456789ABCDEF";
/// This many bytes make one of MIME's lines of 76 characters.
const MIME_LINE_BYTES: usize = 57;
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("hex", 1..=1, |call| match &call.args[0].data_type {
            number if number.is_numeric() || *number == DataType::Null => resolve(call, &[Long], &Text),
            Binary => call.run(Text),
            DataType::String => call.expect(&[Binary])?.run(Text),
            _ => resolve(call, &[Text], &Text),
        })
        .kernel(hex)
        .fails(Fails::Never)
        .doc("expr", "A number, a string or a binary in hexadecimal."),
        row("unhex", [Text], Binary, |inputs| inputs.map(|(text,)| Ok(from_hex(text))))
            .fails(Fails::Never)
            .doc("str", "The bytes that hexadecimal digits stand for, or NULL."),
        row("base64", [Binary], Text, base64).fails(Fails::Never).doc("bin", "The bytes in Base64, in lines of 76."),
        row("unbase64", [Text], Binary, |inputs| {
            inputs.map(|(text,)| from_base64(text).map(Some).ok_or_else(|| not_convertible(text, "base64")))
        })
        .doc("str", "The bytes that Base64 text stands for. Other characters are skipped."),
        row("encode", [Text, Text], Binary, encode).doc("str, charset", "The string's bytes in a character set."),
        Function::scalar("decode", 2..=usize::MAX, resolve_decode).kernel(decode).doc(
            "bin, charset | expr, search, result, ...[, default]",
            "The string that bytes stand for; or the result for the first search that equals the value.",
        ),
        Function::scalar("to_binary", 1..=2, resolve_to_binary)
            .kernel(|inputs| {
                inputs.map(|(text, format)| {
                    to_binary(text, format).map(Some).ok_or_else(|| not_convertible(text, format))
                })
            })
            .doc("str[, format]", "The bytes that the string stands for in 'hex', 'base64' or 'utf-8'."),
        Function::scalar("try_to_binary", 1..=2, resolve_to_binary)
            .kernel(|inputs| inputs.map(|(text, format)| Ok(to_binary(text, format))))
            .fails(Fails::Never)
            .doc("str[, format]", "As `to_binary`, but NULL for bad input."),
        utf8_row("is_valid_utf8", Boolean, |inputs| inputs.map(|(bytes,)| Ok(Some(str::from_utf8(bytes).is_ok()))))
            .doc("str", "Whether the bytes are valid UTF-8."),
        utf8_row("make_valid_utf8", Text, |inputs| inputs.map(|(bytes,)| Ok(Some(String::from_utf8_lossy(bytes)))))
            .doc("str", "The string, with U+FFFD in place of what is not valid UTF-8."),
        utf8_row("try_validate_utf8", Text, |inputs| inputs.map(|(bytes,)| Ok(str::from_utf8(bytes).ok())))
            .doc("str", "The string, or NULL if it is not valid UTF-8."),
        utf8_row("validate_utf8", Text, |inputs| {
            inputs.map(|(bytes,): (&[u8],)| match str::from_utf8(bytes) {
                Ok(text) => Ok(Some(text)),
                Err(_) => bail!("INVALID_UTF8_STRING", "{} is not valid UTF-8.", bytes.escape_ascii()),
            })
        })
        .fails(Fails::InAnyMode)
        .doc("str", "The string. Fails if it is not valid UTF-8."),
    ]
}

pub(super) fn write_hex(bytes: &[u8], digits: &[u8; 16], out: &mut String) {
    let mut pairs = [[0; 2]; 32];
    for chunk in bytes.chunks(pairs.len()) {
        for (pair, byte) in pairs.iter_mut().zip(chunk) {
            *pair = [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]];
        }
        out.push_str(str::from_utf8(pairs[..chunk.len()].as_flattened()).unwrap_or_default());
    }
}

fn hex(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let write = |bytes: &[u8], out: &mut String| {
        write_hex(bytes, UPPER_HEX, out);
        Ok(Some(()))
    };
    match inputs.options.types[0] {
        Long => inputs.map_text(|(number,): (i64,), out| Ok(write!(out, "{number:X}").ok())),
        _ if is_binary(inputs, 0) => inputs.map_text(|(bytes,), out| write(bytes, out)),
        _ => inputs.map_text(|(text,): (&str,), out| write(text.as_bytes(), out)),
    }
}

/// An odd number of digits has a zero in front.
fn from_hex(text: &str) -> Option<Vec<u8>> {
    if text.len().is_multiple_of(2) { hex::decode(text) } else { hex::decode(format!("0{text}")) }.ok()
}

fn base64(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    inputs.map_text(|(bytes,): (&[u8],), out| {
        for line in bytes.chunks(MIME_LINE_BYTES) {
            out.push_str(if out.is_empty() { "" } else { "\r\n" });
            general_purpose::STANDARD.encode_string(line, out);
        }
        Ok(Some(()))
    })
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '+' || c == '/'
}

/// Reads as Java's MIME decoder does: padding is optional, but must be whole and last.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    let (data, padding) = text.split_at(text.find('=').unwrap_or(text.len()));
    let digits =
        if data.chars().all(is_base64) { Cow::from(data) } else { data.chars().filter(|c| is_base64(*c)).collect() };
    let padded = match digits.len() % 4 {
        2 => padding.starts_with("=="),
        rest => rest == 3,
    };
    (padding.is_empty() || padded && !padding.contains(is_base64)).then(|| LENIENT_BASE64.decode(&*digits).ok())?
}

fn not_convertible(text: &str, format: &str) -> Error {
    error!("CONVERSION_INVALID_INPUT", "'{text}' is not valid {format}. try_to_binary gives NULL instead.")
}

fn resolve_to_binary(call: Call<'_>) -> Result<Typed> {
    let label = call.label();
    let call = call.with_defaults(&[Typed::string("hex")]);
    let format = call.constant_at(1)?;
    let known = |name: &str| to_binary("", name).is_some();
    if call.name == "to_binary" && !format.is_null() && !format.try_as_str().flatten().is_some_and(known) {
        bail!("DATATYPE_MISMATCH.INVALID_ARG_VALUE", "The format of `to_binary` must be 'hex', 'base64' or 'utf-8'.");
    }
    Ok(resolve(call, &[Text], &Binary)?.with_label(label))
}

fn to_binary(text: &str, format: &str) -> Option<Vec<u8>> {
    let is = |name: &str| format.eq_ignore_ascii_case(name);
    if is("base64") {
        let plain = text.chars().all(|c| is_base64(c) || c == '=' || c.is_whitespace());
        let excess_padding = text.matches('=').count() > (4 - text.matches(is_base64).count() % 4) % 4;
        return from_base64(text).filter(|_| plain && !excess_padding);
    }
    if is("hex") { from_hex(text) } else { (is("utf-8") || is("utf8")).then(|| text.into()) }
}

fn utf8_row(name: &'static str, returns: DataType, kernel: fn(&Inputs<'_>) -> Result<ArrayRef>) -> Function {
    let row = Function::scalar(name, 1..=1, move |mut call| {
        if string_or_binary(&call.args) != Binary {
            super::expect_text(&mut call, 0)?;
        }
        let given = Some(call.args[0].data_type.clone()).filter(|given| given.is_string() && returns == Text);
        call.cast_at(0, &Binary)?;
        call.run(given.unwrap_or_else(|| returns.clone()))
    });
    row.kernel(kernel).fails(Fails::Never)
}

#[derive(Clone, Copy)]
enum Charset {
    /// One byte for each character up to this one.
    Bytes(char),
    Utf8,
    /// Big-endian unless a byte order mark says otherwise.
    Utf16,
    Utf16Big,
    Utf16Little,
    Utf32,
}

impl Charset {
    fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "US-ASCII" => Self::Bytes('\x7f'),
            "ISO-8859-1" => Self::Bytes('\u{ff}'),
            "UTF-8" => Self::Utf8,
            "UTF-16" => Self::Utf16,
            "UTF-16BE" => Self::Utf16Big,
            "UTF-16LE" => Self::Utf16Little,
            "UTF-32" => Self::Utf32,
            _ => bail!(
                "INVALID_PARAMETER_VALUE.CHARSET",
                "'{name}' is not one of US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE, UTF-16 and UTF-32."
            ),
        })
    }

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        Some(match self {
            Self::Bytes(last) => return text.chars().map(|c| (c <= last).then_some(c as u8)).collect(),
            Self::Utf8 => text.into(),
            Self::Utf16 if !text.is_empty() => {
                [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect()
            }
            Self::Utf16 | Self::Utf16Big => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Self::Utf16Little => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf32 => text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
        })
    }

    fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        let utf32 = |bytes: &[u8], read: fn([u8; 4]) -> u32| match bytes.as_chunks() {
            (units, []) => units.iter().map(|unit| char::from_u32(read(*unit))).collect(),
            _ => None,
        };
        match (self, bytes) {
            (Self::Bytes(last), _) => bytes.iter().map(|byte| Some(char::from(*byte)).filter(|c| *c <= last)).collect(),
            (Self::Utf8, _) => str::from_utf8(bytes).ok().map(Cow::from),
            (Self::Utf16, [0xff, 0xfe, rest @ ..]) | (Self::Utf16Little, rest) => {
                encoding_rs::UTF_16LE.decode_without_bom_handling_and_without_replacement(rest)
            }
            (Self::Utf16, [0xfe, 0xff, rest @ ..]) | (Self::Utf16 | Self::Utf16Big, rest) => {
                encoding_rs::UTF_16BE.decode_without_bom_handling_and_without_replacement(rest)
            }
            (Self::Utf32, [0xff, 0xfe, 0, 0, rest @ ..]) => utf32(rest, u32::from_le_bytes),
            (Self::Utf32, [0, 0, 0xfe, 0xff, rest @ ..] | rest) => utf32(rest, u32::from_be_bytes),
        }
    }
}

fn malformed(charset: &str) -> Error {
    error!("MALFORMED_CHARACTER_CODING", "The value is not valid in the character set {charset}.")
}

fn encode(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut charsets = Compiled::new(inputs, Charset::named);
    inputs.map(|(text, name)| charsets.get(name)?.encode(text).map(Some).ok_or_else(|| malformed(name)))
}

fn decode(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut charsets = Compiled::new(inputs, Charset::named);
    inputs.map(|(bytes, name)| charsets.get(name)?.decode(bytes).map(Some).ok_or_else(|| malformed(name)))
}

fn resolve_decode(call: Call<'_>) -> Result<Typed> {
    if call.args.len() == 2 {
        return call.expect(&[Binary, Text])?.run(Text);
    }
    let (pairs, default) = call.args[1..].as_chunks();
    let mut branches = Vec::new();
    for [search, result] in pairs {
        branches.extend([call.context.call("<=>", vec![call.args[0].clone(), search.clone()])?, result.clone()]);
    }
    branches.push(default.first().cloned().map_or_else(|| Typed::null(Text), Ok)?);
    Ok(call.context.call("when", branches)?.with_label(call.label()))
}
