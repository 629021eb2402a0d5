//! JSON tables: an object on each line, or with `multiLine`, objects and arrays of objects laid out in any way.

use std::sync::Arc;

use arrow::array::RecordBatch;
use firesteel_common::settings::sql;
use firesteel_common::{DataType, Field, Result, Settings, bail, same_name};
use firesteel_functions::document::json::{Dialect, Inference, Kind, Reader, Tape, Value, Writer};
use firesteel_functions::document::{Fault, Options, Origin, ParseMode, Recovery, WriteValue};

use super::text_file::{
    BATCH_ROWS, Invalid, LineWriter, Step, TextInput, TextOptions, fill_defaults, requested_fields, split_lines,
    strictness,
};
use super::{Encoder, FileFormat, InputFile, ReadRequest, Rows, refuse_types};

#[derive(Clone, Debug)]
pub struct Json {
    text: TextOptions,
    reader: Arc<Reader>,
    writer: Arc<Writer>,
    recovery: Recovery,
    invalid: Invalid,
    multi_line: bool,
    options: firesteel_catalog::Properties,
}

impl Json {
    pub fn new(properties: &firesteel_catalog::Properties, settings: &Settings) -> Result<Self> {
        let (options, zone) = (Options::new(properties), settings.get(&sql::TIME_ZONE));
        let (recovery, origin, invalid) = strictness(options)?;
        options.refuse("pretty", &["false"])?;
        Ok(Self {
            text: TextOptions::new(options)?,
            reader: Arc::new(Reader::new(options, zone, origin)?),
            writer: Arc::new(Writer::new(options, zone, origin)?),
            recovery,
            invalid,
            multi_line: options.flag("multiLine")?,
            options: properties.clone(),
        })
    }

    fn splitter(&self) -> Splitter {
        let strict = self.reader.forms.origin == Origin::File;
        let place = if self.multi_line { Place::BetweenDocuments } else { Place::Lines };
        Splitter { dialect: self.reader.dialect, strict, place, tape: Tape::default() }
    }
}

impl FileFormat for Json {
    fn name(&self) -> &'static str {
        "JSON"
    }

    fn check(&self, fields: &[Field]) -> Result<()> {
        self.recovery.check(fields)?;
        refuse_types(self.name(), fields, |data_type| match data_type {
            DataType::Map(key, _) => !key.is_string(),
            other => *other == DataType::CalendarInterval,
        })
    }

    fn infer(&self, files: Vec<InputFile>) -> Result<Vec<Field>> {
        let mut inference = Inference::new(Options::new(&self.options), &self.reader.forms)?;
        let mut corrupt = false;
        for file in &files {
            let mut splitter = self.splitter();
            self.text.open(file, 0..file.size(), self.invalid)?.next::<()>(|text, input| {
                let (records, left) = splitter.split(text, input)?;
                for record in records {
                    match record.object {
                        Ok(object) => inference.add(object),
                        Err(problem) if self.recovery.mode == ParseMode::FailFast => {
                            return Err(input.error(record.text, problem));
                        }
                        Err(_) => corrupt |= self.recovery.mode == ParseMode::Permissive,
                    }
                }
                Ok(Step { left, output: None })
            })?;
        }
        let mut fields = if let DataType::Struct(fields) = inference.finish() { fields.to_vec() } else { Vec::new() };
        if corrupt && fields.iter().all(|field| field.name != self.recovery.corrupt_field) {
            fields.push(Field::new(&self.recovery.corrupt_field, DataType::String));
            fields.sort_by(|a, b| a.name.cmp(&b.name));
        }
        if fields.is_empty() {
            bail!(
                "UNABLE_TO_INFER_SCHEMA",
                "The JSON files hold no member to take a column from. Declare the columns."
            );
        }
        Ok(fields)
    }

    fn can_split(&self, path: &str) -> bool {
        self.text.can_split(path) && !self.multi_line
    }

    fn read(&self, file: InputFile, request: &ReadRequest<'_>) -> Result<Box<dyn Rows>> {
        let (fields, defaults) = (requested_fields(request), request.defaults.to_vec());
        let row_type = DataType::structure(fields.clone());
        let (format, mut splitter) = (self.clone(), self.splitter());
        Ok(self.text.open_lines(&file, &request.range, self.invalid)?.rows(move |text, input| {
            let (records, left) = splitter.split(text, input)?;
            let roots: Vec<_> = records.iter().map(|record| Some(record.object.as_ref().ok().copied())).collect();
            let malformed = records
                .iter()
                .enumerate()
                .filter_map(|(row, record)| Some(Fault::new(row, record.object.as_ref().err()?)));
            let mut rows = format.reader.documents(&roots, &row_type)?.with_faults(malformed.collect());
            fill_defaults(&mut rows, &defaults, |row, column| {
                let is_column = |(name, _): (Value, _)| same_name(&name.string(), &fields[column].name);
                records[row].object.as_ref().is_ok_and(|object| !object.members().any(is_column))
            })?;
            let batch = input.recover(rows, &format.recovery, |row| records[row].text)?;
            Ok(Step { left, output: (batch.num_rows() > 0).then_some(batch) })
        }))
    }

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        self.check(fields)?;
        self.text.encoder(".json", &[], Objects { writer: Arc::clone(&self.writer), fields: fields.to_vec() })
    }
}

struct Objects {
    writer: Arc<Writer>,
    fields: Vec<Field>,
}

impl LineWriter for Objects {
    fn lines<'a>(&'a self, batch: &'a RecordBatch) -> Result<WriteValue<'a>> {
        self.writer.object(batch.columns(), &self.fields)
    }
}

struct Record<'a> {
    text: &'a str,
    /// Or what is wrong with it.
    object: Result<Value<'a>, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Each line is a document.
    Lines,
    BetweenDocuments,
    /// In an array that is a whole document. Its elements are read one by one, since it may be as large as the file.
    InArray,
    /// Past a syntax error in a multi-line file, where there is no telling where a record starts.
    Lost,
}

struct Splitter {
    dialect: Dialect,
    /// Whether text after a line's document is an error. Spark ignores it.
    strict: bool,
    place: Place,
    tape: Tape,
}

impl Splitter {
    /// A batch of records, and the length of the text after them.
    fn split<'a>(&'a mut self, text: &'a str, input: &TextInput) -> Result<(Vec<Record<'a>>, usize)> {
        let (mut documents, left) =
            if self.place == Place::Lines { split_lines(text) } else { self.documents(text, input)? };
        documents.retain(|document| !self.dialect.skip_space(document).is_empty());
        let by_line = self.place == Place::Lines;
        let cure = if by_line { "; if records span lines, give the option multiLine 'true'" } else { "" };
        let object = |value: Value<'a>| match value.kind() {
            Kind::Object => Ok(value),
            _ => Err("a record must be a JSON object".to_owned()),
        };
        let mut records = Vec::with_capacity(documents.len());
        let parsed = self.tape.parse_all(documents.iter().copied().map(Some), self.dialect);
        for (text, parsed) in documents.into_iter().zip(parsed.into_iter().flatten()) {
            match parsed {
                Err(malformed) => {
                    let place = text.get(malformed.offset..).filter(|_| self.strict).unwrap_or(text);
                    records.push(Record { text: place, object: Err(format!("{malformed}{cure}")) });
                }
                Ok(value) if self.strict && !self.dialect.skip_space(value.rest()).is_empty() => {
                    records.push(Record { text, object: Err(format!("text follows the record{cure}")) });
                }
                Ok(array) if by_line && array.kind() == Kind::Array => {
                    records.extend(array.elements().map(|element| Record { text, object: object(element) }));
                }
                Ok(value) => records.push(Record { text, object: object(value) }),
            }
        }
        Ok((records, left))
    }

    /// Finds where the records of a multi-line file begin and end.
    fn documents<'a>(&mut self, mut text: &'a str, input: &TextInput) -> Result<(Vec<&'a str>, usize)> {
        let mut documents = Vec::new();
        while documents.len() < BATCH_ROWS && !text.is_empty() {
            let next = self.dialect.skip_space(text);
            let (place, rest) = match (self.place, next.as_bytes().first()) {
                (Place::Lost, _) => (Place::Lost, ""),
                // A comment may go on in the lines that follow.
                (_, None) if !input.last => break,
                (place, None) => (place, ""),
                (Place::BetweenDocuments, Some(b'[')) | (Place::InArray, Some(b',')) => (Place::InArray, &next[1..]),
                (Place::InArray, Some(b']')) => (Place::BetweenDocuments, &next[1..]),
                (place, Some(_)) => {
                    let (place, length) = match self.tape.parse_one(next, self.dialect) {
                        Ok(value) => (place, value.source().len()),
                        Err(malformed) if malformed.incomplete && !input.last => break,
                        Err(_) => (Place::Lost, next.len()),
                    };
                    documents.push(&next[..length]);
                    (place, &next[length..])
                }
            };
            if self.strict && input.last && place == Place::InArray && rest.is_empty() {
                return Err(input.error(&text[text.len()..], "the file ends before its array does"));
            }
            (self.place, text) = (place, rest);
        }
        Ok((documents, text.len()))
    }
}
