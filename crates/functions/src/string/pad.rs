//! Makes long strings and binaries from short ones.

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use firesteel_common::DataType::{self, Binary, Int};
use firesteel_common::Result;

use super::{is_binary, length, offset, resolve, row, string_or_binary};
use crate::kernel::Generated;
use crate::{Call, Function, Inputs, Typed};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::scalar("lpad", 2..=3, resolve_pad)
            .kernel(|inputs| pad(inputs, true))
            .doc("str, len[, pad]", "The string or binary, padded at its start or cut at its end to `len`."),
        Function::scalar("rpad", 2..=3, resolve_pad)
            .kernel(|inputs| pad(inputs, false))
            .doc("str, len[, pad]", "The string or binary, padded or cut at its end to `len`."),
        row("repeat", [DataType::String, Int], DataType::String, |inputs| {
            let mut generated = Generated::default();
            inputs.map(|(text, times)| repeat(text, times, &mut generated))
        })
        .doc("str, n", "The string `n` times over."),
        row("space", [Int], DataType::String, |inputs| {
            let mut generated = Generated::default();
            inputs.map(|(times,)| repeat(" ", times, &mut generated))
        })
        .doc("n", "A string of `n` spaces."),
    ]
}

fn repeat(text: &str, times: i32, generated: &mut Generated) -> Result<Option<String>> {
    let times = usize::try_from(times).unwrap_or(0);
    generated.reserve(text.len() * times)?;
    Ok(Some(text.repeat(times)))
}

fn resolve_pad(call: Call<'_>) -> Result<Typed> {
    let kind = string_or_binary(call.args.iter().step_by(2));
    let default = match kind {
        Binary => Typed::literal(ScalarValue::Binary(Some(vec![0])), Binary).with_label("X'00'"),
        _ => Typed::string(" "),
    };
    resolve(call.with_defaults(&[default]), &[kind.clone(), Int, kind.clone()], &kind)
}

fn pad(inputs: &Inputs<'_>, at_start: bool) -> Result<ArrayRef> {
    let mut generated = Generated::default();
    if is_binary(inputs, 0) {
        return inputs.map(|(bytes, width, pad): (&[u8], i32, &[u8])| {
            let width = usize::try_from(width).unwrap_or(0);
            let kept = bytes[..width.min(bytes.len())].iter().copied();
            let filler = pad.iter().copied().cycle().take(width - kept.len());
            generated.reserve(if pad.is_empty() { 0 } else { width })?;
            Ok(Some(if at_start { filler.chain(kept).collect::<Vec<_>>() } else { kept.chain(filler).collect() }))
        });
    }
    inputs.map_text(|(text, width, pad): (&str, i32, &str), out| {
        let width = usize::try_from(width).unwrap_or(0);
        let kept = &text[..offset(text, width)];
        let (missing, pad_length) = (width - length(kept), length(pad));
        let (whole, rest) = missing.checked_div(pad_length).map_or((0, 0), |whole| (whole, missing % pad_length));
        generated.reserve(whole * pad.len())?;
        out.push_str(if at_start { "" } else { kept });
        out.extend(std::iter::repeat_n(pad, whole));
        out.extend([&pad[..offset(pad, rest)], if at_start { kept } else { "" }]);
        Ok(Some(()))
    })
}
