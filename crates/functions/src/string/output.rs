//! Builds the results of string kernels: parts of an argument, and lists of strings.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListBuilder, StringViewBuilder};
use firesteel_common::Result;

use crate::Inputs;
use crate::kernel::Row;

/// A string view holds this many bytes itself.
const INLINE_BYTES: usize = 12;

/// As [`Inputs::map`], for a closure that gives a part of the first argument. The result shares that one's buffers.
pub(super) fn map_parts<'a, R: Row<'a>>(
    inputs: &'a Inputs<'_>,
    mut part: impl FnMut(R) -> Result<Option<&'a str>>,
) -> Result<ArrayRef> {
    if inputs.constant(0).is_some() {
        return inputs.map(part);
    }
    let source = inputs.array(0)?;
    let source = source.as_string_view();
    let mut builder = StringViewBuilder::with_capacity(inputs.rows);
    for buffer in source.data_buffers() {
        builder.append_block(buffer.clone());
    }
    let mut views = source.views().iter();
    R::each(inputs, |row| {
        let block = views.next().map_or(0, |view| (view >> 64) as u32);
        match row.map_or(Ok(None), &mut part)? {
            Some(part) if part.len() > INLINE_BYTES => {
                let start = part.as_ptr().addr() - source.data_buffers()[block as usize].as_ptr().addr();
                builder.try_append_view(block, start as u32, part.len() as u32)?;
            }
            short => builder.append_option(short),
        }
        Ok(())
    })?;
    Ok(Arc::new(builder.finish()))
}

/// An ARRAY<STRING> of what `fill` appends on each row.
pub(super) fn map_lists<'a, R: Row<'a>>(
    inputs: &'a Inputs<'_>,
    mut fill: impl FnMut(R, &mut StringViewBuilder) -> Result<()>,
) -> Result<ArrayRef> {
    let mut builder = ListBuilder::with_capacity(StringViewBuilder::new(), inputs.rows);
    R::each(inputs, |row| {
        let filled = row.map(|row| fill(row, builder.values())).transpose()?;
        builder.append(filled.is_some());
        Ok(())
    })?;
    Ok(Arc::new(builder.finish()))
}
