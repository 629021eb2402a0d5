//! Finds where records start in the middle of a file, so that its ranges can be read in parallel.
//!
//! A line end may be inside quotes, and only the text before it can tell. So the file is passed over once from the top,
//! at the speed of `memchr` where it has no quotes, and the ranges share what that finds.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use firesteel_common::Result;
use firesteel_functions::document::csv::Records;
use parking_lot::Mutex;

use super::Csv;
use crate::format::InputFile;
use crate::format::text_file::{Invalid, Step, byte_order_mark};

/// For each offset that was asked about, the start of the first record at or after it.
type Starts = Mutex<BTreeMap<u64, u64>>;

#[derive(Debug, Default)]
pub struct Boundaries(Mutex<HashMap<String, Arc<Starts>>>);

impl Boundaries {
    pub fn next_record(&self, format: &Csv, file: &InputFile, offset: u64) -> Result<u64> {
        let starts = Arc::clone(self.0.lock().entry(file.path()).or_default());
        let mut starts = starts.lock();
        let known = match starts.range(..=offset).next_back() {
            Some((_, start)) => *start,
            None => byte_order_mark(file)?.map_or(0, |(_, length)| length as u64),
        };
        let start = if known < offset { scan(format, file, known, offset)? } else { known };
        starts.insert(offset, start);
        Ok(start)
    }
}

fn scan(format: &Csv, file: &InputFile, mut position: u64, target: u64) -> Result<u64> {
    let dialect = &format.reader.dialect;
    format.text.open(file, position..file.size(), Invalid::Mask)?.next(|mut text, input| {
        let mut records = Records::default();
        while position < target {
            let before = &text.as_bytes()[..text.len().min((target - position) as usize)];
            let plain = dialect.quote.and_then(|quote| memchr::memchr(quote, before)).unwrap_or(before.len());
            let rest = match memchr::memrchr(b'\n', &before[..plain]) {
                Some(line_end) => &text[line_end + 1..],
                None => records.push_lines(text, records.count() + 1, input.last, dialect),
            };
            if rest.len() == text.len() {
                break;
            }
            position += (text.len() - rest.len()) as u64;
            text = rest;
        }
        Ok(Step { left: text.len(), output: (position >= target).then_some(()) })
    })?;
    Ok(position)
}
