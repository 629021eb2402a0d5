//! Strings with bytes that are not UTF-8. Spark's may hold any bytes and Arrow's may not, so each such *stray* byte is
//! kept as one of the private-use characters U+10FE80 to U+10FEFF, and given back where the bytes are asked for.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, StringViewArray, make_array};
use firesteel_common::Result;
use memchr::memmem;

const BASE: u32 = 0x10_FE00;

/// How the UTF-8 of each of those characters starts.
const LEAD: [u8; 2] = [0xF4, 0x8F];

pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|byte| char::from_u32(BASE + u32::from(*byte))));
    }
    text.into()
}

#[inline]
pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() || !text.chars().any(|character| stray(character).is_some()) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::new();
    for character in text.chars() {
        match stray(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}

fn stray(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(BASE)?).ok().filter(|byte| !byte.is_ascii())
}

/// Whether a string in `array`, at any depth, has a stray byte.
pub fn are_in(array: &dyn Array) -> bool {
    let Some(strings) = array.as_string_view_opt() else {
        let is_in_child = || array.to_data().child_data().iter().any(|child| are_in(&make_array(child.clone())));
        return array.data_type().is_nested() && is_in_child();
    };
    let mut buffers = strings.data_buffers().iter().chain([strings.views().inner()]);
    buffers.any(|buffer| memmem::find(buffer, &LEAD).is_some())
        && strings.iter().flatten().any(|text| matches!(to_bytes(text), Cow::Owned(_)))
}

/// The bytes of each string.
pub fn restored(strings: &StringViewArray) -> ArrayRef {
    Arc::new(strings.iter().map(|text| text.map(to_bytes)).collect::<BinaryArray>())
}

/// As a client of Spark sees the values: with U+FFFD in place of stray bytes.
pub fn shown(array: &ArrayRef) -> Result<ArrayRef> {
    if !are_in(array) {
        return Ok(Arc::clone(array));
    }
    if let Some(strings) = array.as_string_view_opt() {
        let show = |text| String::from_utf8_lossy(&to_bytes(text)).into_owned();
        return Ok(Arc::new(strings.iter().map(|text| text.map(show)).collect::<StringViewArray>()));
    }
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| Ok(shown(&make_array(child.clone()))?.to_data()));
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().child_data(children).build()?))
}
