//! What the text formats share: compression, encodings, line ends, and the line numbers in errors.

use std::fmt::Display;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray};
use arrow::compute::kernels::zip::zip;
use datafusion::common::ScalarValue;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use firesteel_common::{Error, Field, Result, error};
use firesteel_functions::document::{Decoded, Options, Origin, ParseMode, Recovery, WriteValue};

use super::compression::Codec;
use super::{Assembler, Batches, Block, Encoder, InputFile, ReadRequest, Rows};

pub const BATCH_ROWS: usize = 8192;

/// Reads start small, since the first lines are often all that is wanted, and grow to this.
const READ_BYTES: Range<usize> = 16 << 10..1 << 20;

const MAX_RECORD_BYTES: usize = 128 << 20;

/// What becomes of bytes that are not UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invalid {
    Refuse,
    Replace,
    /// Each becomes a question mark, so that offsets stay those of the file.
    Mask,
}

#[derive(Clone, Debug)]
pub struct TextOptions {
    codec: Codec,
    encoding: &'static Encoding,
    line_end: String,
}

impl TextOptions {
    pub fn new(options: Options<'_>) -> Result<Self> {
        options.refuse("lineSep", &["\n", "\r\n", "\r"])?;
        let label = options.text("encoding").or(options.text("charset")).unwrap_or("UTF-8");
        Ok(Self {
            codec: options.text("compression").map_or(Ok(Codec::None), Codec::named)?,
            encoding: Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| Options::invalid("encoding", label, "a name such as UTF-8, UTF-16LE or windows-1252"))?,
            line_end: options.text("lineSep").unwrap_or("\n").to_owned(),
        })
    }

    pub fn can_split(&self, path: &str) -> bool {
        Codec::of_file(path) == Codec::None && self.encoding == UTF_8
    }

    /// The text in `range`, whose ends are the starts of records.
    pub fn open(&self, file: &InputFile, range: Range<u64>, invalid: Invalid) -> Result<TextInput> {
        let bytes = BufReader::new(file.reader_at(range.start).take(range.end.saturating_sub(range.start)));
        let mut reader = Codec::of_file(&file.path()).decompress(bytes).map_err(|cause| file.unreadable(cause))?;
        if range.start == 0 && invalid != Invalid::Mask {
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8));
            reader = Box::new(decoder.bom_override(true).strip_bom(true).utf8_passthru(true).build(reader));
        }
        Ok(TextInput {
            file: file.clone(),
            start: range.start,
            reader,
            invalid,
            text: String::new(),
            used: 0,
            partial_line: Vec::new(),
            lines_before: 0,
            read_size: READ_BYTES.start,
            last: false,
        })
    }

    /// The lines that start in `range`.
    pub fn open_lines(&self, file: &InputFile, range: &Range<u64>, invalid: Invalid) -> Result<TextInput> {
        self.open(file, record_range(file, range, |offset| next_line(file, offset))?, invalid)
    }

    /// Each file opens with the lines of `header`.
    pub fn encoder(
        &self,
        extension: &'static str,
        header: &[String],
        lines: impl LineWriter,
    ) -> Result<Arc<dyn Encoder>> {
        if self.encoding != UTF_8 {
            return Err(Error::unsupported(format_args!("writing files in {}", self.encoding.name())));
        }
        let header = header.iter().flat_map(|line| [line.as_str(), &self.line_end]).collect();
        Ok(Arc::new(TextEncoder { options: self.clone(), extension, header, lines }))
    }
}

/// `range` with each end moved on to where `next_record` says that a record starts.
pub fn record_range(
    file: &InputFile,
    range: &Range<u64>,
    next_record: impl Fn(u64) -> Result<u64>,
) -> Result<Range<u64>> {
    let boundary = |offset: u64| match offset {
        0 => Ok(0),
        // The first range takes all of a file whose mark says that it is UTF-16.
        _ if offset >= file.size() || byte_order_mark(file)?.is_some_and(|(encoding, _)| encoding != UTF_8) => {
            Ok(file.size())
        }
        _ => next_record(offset),
    };
    Ok(boundary(range.start)?..boundary(range.end)?)
}

/// The encoding that the file opens by naming, and the length of that mark.
pub fn byte_order_mark(file: &InputFile) -> Result<Option<(&'static Encoding, usize)>> {
    Ok(Encoding::for_bom(&file.read_at(0, file.size().min(3))?))
}

fn next_line(file: &InputFile, offset: u64) -> Result<u64> {
    let skipped = std::io::BufRead::skip_until(&mut BufReader::new(file.reader_at(offset - 1)), b'\n')?;
    Ok(offset - 1 + skipped as u64)
}

/// A part of a file, offered a run of whole lines at a time.
pub struct TextInput {
    file: InputFile,
    start: u64,
    reader: Box<dyn Read + Send>,
    invalid: Invalid,
    text: String,
    /// How much of `text` has been dealt with.
    used: usize,
    /// What was read past the last line end.
    partial_line: Vec<u8>,
    /// The line ends between `start` and `text`.
    lines_before: usize,
    read_size: usize,
    /// Whether `text` reaches the end.
    pub last: bool,
}

/// What a parser made of the start of the text that it was offered.
pub struct Step<T> {
    /// The length of the text that it leaves. If it leaves everything, it is offered more.
    pub left: usize,
    pub output: Option<T>,
}

impl TextInput {
    /// Offers the text to `parse` until that gives an output, or the text ends.
    pub fn next<T>(&mut self, mut parse: impl FnMut(&str, &Self) -> Result<Step<T>>) -> Result<Option<T>> {
        let mut stalled = false;
        loop {
            if !self.last && (stalled || self.text.len() - self.used < self.read_size / 2) {
                self.fill()?;
            }
            let text = &self.text[self.used..];
            if self.last && text.is_empty() {
                return Ok(None);
            }
            let Step { left, output } = parse(text, self)?;
            stalled = left == text.len();
            self.used = self.text.len() - left;
            if output.is_some() || (stalled && self.last) {
                return Ok(output);
            }
        }
    }

    pub fn skip_lines(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            if self
                .next(|text, _| Ok(Step { left: split_line(text).1.len(), output: (!text.is_empty()).then_some(()) }))?
                .is_none()
            {
                break;
            }
        }
        Ok(())
    }

    fn fill(&mut self) -> Result<()> {
        self.lines_before += count_lines(&self.text.as_bytes()[..self.used]);
        self.text.drain(..std::mem::take(&mut self.used));
        let held = self.text.len() + self.partial_line.len();
        if held > MAX_RECORD_BYTES {
            return Err(self.error(&self.text, "the record is longer than 128 MB; look for a quote that is not closed"));
        }
        let wanted = self.read_size.max(held);
        self.read_size = (self.read_size * 2).min(READ_BYTES.end);
        let mut bytes = std::mem::take(&mut self.partial_line);
        bytes.reserve(wanted);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut bytes);
        self.last = read.map_err(|cause| self.file.unreadable(cause))? < wanted;
        // A carriage return at the very end may be half of a line end.
        let line_end = || memchr::memrchr(b'\n', &bytes).or_else(|| memchr::memrchr(b'\r', &bytes[..bytes.len() - 1]));
        let whole = if self.last { bytes.len() } else { line_end().map_or(0, |end| end + 1) };
        self.append(&bytes[..whole])?;
        bytes.drain(..whole);
        self.partial_line = bytes;
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
            self.text.push_str(text);
            return Ok(());
        }
        for chunk in bytes.utf8_chunks() {
            self.text.push_str(chunk.valid());
            match self.invalid {
                _ if chunk.invalid().is_empty() => {}
                Invalid::Replace => self.text.push(char::REPLACEMENT_CHARACTER),
                Invalid::Mask => self.text.extend(chunk.invalid().iter().map(|_| '?')),
                Invalid::Refuse => {
                    let problem =
                        "the text is not UTF-8; name its encoding in the option encoding, such as 'windows-1252'";
                    return Err(self.error(&self.text[self.text.len()..], problem));
                }
            }
        }
        Ok(())
    }

    /// An error on the line where `place`, a part of the text on offer, starts.
    pub fn error(&self, place: &str, problem: impl Display) -> Error {
        let offset = (place.as_ptr() as usize).saturating_sub(self.text.as_ptr() as usize).min(self.text.len());
        match self.lines_before_start() {
            Err(cause) => self.file.unreadable(cause),
            Ok(earlier) => {
                let line = earlier + self.lines_before + count_lines(&self.text.as_bytes()[..offset]) + 1;
                error!("FAILED_READ_FILE.NO_HINT", "Cannot read line {line} of {}: {problem}.", self.file.path())
            }
        }
    }

    fn lines_before_start(&self) -> std::io::Result<usize> {
        let mut lines = 0;
        for offset in (0..self.start).step_by(READ_BYTES.end) {
            lines += count_lines(&self.file.read_at(offset, (self.start - offset).min(READ_BYTES.end as u64))?);
        }
        Ok(lines)
    }

    /// The batch of `records`, which are structs, once the bad ones are dealt with. `text` gives one as it is written.
    pub fn recover<'a>(
        &self,
        records: Decoded,
        recovery: &Recovery,
        text: impl Fn(usize) -> &'a str,
    ) -> Result<RecordBatch> {
        let records = recovery.apply(records, &text, |fault| {
            self.error(
                text(fault.row),
                format_args!("{}. The option mode 'PERMISSIVE' reads it as NULL", fault.problem),
            )
        })?;
        Ok(batch_of(&records))
    }

    /// The rows of the batches that `parse` gives.
    pub fn rows(
        mut self,
        mut parse: impl FnMut(&str, &Self) -> Result<Step<RecordBatch>> + Send + 'static,
    ) -> Box<dyn Rows> {
        Box::new(Batches::new(std::iter::from_fn(move || self.next(&mut parse).transpose())))
    }
}

pub fn batch_of(structs: &ArrayRef) -> RecordBatch {
    let (fields, columns, _) = structs.as_struct().clone().into_parts();
    match fields.is_empty() {
        true => StructArray::new_empty_fields(structs.len(), None).into(),
        false => StructArray::new(fields, columns, None).into(),
    }
}

/// Puts each column's default in the `records` that lack it. `lacks` takes a row and a column.
pub fn fill_defaults(
    records: &mut Decoded,
    defaults: &[ScalarValue],
    lacks: impl Fn(usize, usize) -> bool,
) -> Result<()> {
    for (column, default) in defaults.iter().enumerate().filter(|(_, default)| !default.is_null()) {
        let (fields, mut columns, nulls) = records.array.as_struct().clone().into_parts();
        let lacking: BooleanArray = (0..records.array.len()).map(|row| Some(lacks(row, column))).collect();
        columns[column] = zip(&lacking, &default.to_scalar()?, &columns[column])?;
        records.array = Arc::new(StructArray::try_new(fields, columns, nulls)?);
    }
    Ok(())
}

fn count_lines(bytes: &[u8]) -> usize {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count(),
        lines => lines,
    }
}

/// The first line, and what follows its end, which is LF, CRLF or CR.
#[inline]
pub fn split_line(text: &str) -> (&str, &str) {
    match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
        Some(end) => (&text[..end], text[end..].strip_prefix("\r\n").unwrap_or(&text[end + 1..])),
        None => (text, ""),
    }
}

/// A batch of lines, and the length of the text after them.
pub fn split_lines(mut text: &str) -> (Vec<&str>, usize) {
    let mut lines = Vec::new();
    while !text.is_empty() && lines.len() < BATCH_ROWS {
        let line;
        (line, text) = split_line(text);
        lines.push(line);
    }
    (lines, text.len())
}

pub fn requested_fields(request: &ReadRequest<'_>) -> Vec<Field> {
    request.columns.iter().map(|index| request.fields[*index].clone()).collect()
}

/// How a CSV or JSON table treats bad records: as errors, unless its options say otherwise.
pub fn strictness(options: Options<'_>) -> Result<(Recovery, Origin, Invalid)> {
    let recovery = Recovery::new(options, ParseMode::FailFast)?;
    Ok(match recovery.mode {
        ParseMode::FailFast => (recovery, Origin::File, Invalid::Refuse),
        _ => (recovery, Origin::PermissiveFile, Invalid::Replace),
    })
}

pub trait LineWriter: Send + Sync + 'static {
    /// The writer of each row of `batch`, without a line end.
    fn lines<'a>(&'a self, batch: &'a RecordBatch) -> Result<WriteValue<'a>>;
}

struct TextEncoder<W> {
    options: TextOptions,
    extension: &'static str,
    header: String,
    lines: W,
}

impl<W: LineWriter> Encoder for TextEncoder<W> {
    fn extension(&self) -> String {
        format!("{}{}", self.extension, self.options.codec.extension())
    }

    /// Lines gain nothing from a large block, and small ones use the same memory again and again.
    fn block_bytes(&self) -> usize {
        2 << 20
    }

    fn encode(&self, batches: &[RecordBatch]) -> Result<Block> {
        let mut text = String::new();
        for batch in batches {
            let write = self.lines.lines(batch)?;
            for row in 0..batch.num_rows() {
                write(row, &mut text)?;
                text.push_str(&self.options.line_end);
            }
        }
        self.options.codec.block(text.into_bytes())
    }

    fn begin_file(&self) -> Result<Box<dyn Assembler>> {
        self.options.codec.begin_file(self.header.clone().into_bytes())
    }
}
