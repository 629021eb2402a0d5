//! `USING text`: each line is a row of one string.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringViewArray};
use firesteel_common::{DataType, Field, Result, bail};
use firesteel_functions::document::{Decoded, Options, WriteValue};

use super::text_file::{Invalid, LineWriter, Step, TextOptions, batch_of, requested_fields, split_lines};
use super::{Encoder, FileFormat, InputFile, ReadRequest, Rows, refuse_types};

#[derive(Debug)]
pub struct Lines(TextOptions);

impl Lines {
    pub fn new(options: Options<'_>) -> Result<Self> {
        options.refuse("wholetext", &["false"])?;
        TextOptions::new(options).map(Self)
    }
}

impl FileFormat for Lines {
    fn name(&self) -> &'static str {
        "Text"
    }

    fn check(&self, fields: &[Field]) -> Result<()> {
        if fields.len() > 1 {
            bail!("UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE", "Text files hold one column, not {}. Use CSV.", fields.len());
        }
        refuse_types(self.name(), fields, |data_type| !data_type.is_string())
    }

    fn infer(&self, _: Vec<InputFile>) -> Result<Vec<Field>> {
        Ok(vec![Field::new("value", DataType::String)])
    }

    fn can_split(&self, path: &str) -> bool {
        self.0.can_split(path)
    }

    fn read(&self, file: InputFile, request: &ReadRequest<'_>) -> Result<Box<dyn Rows>> {
        let fields = requested_fields(request);
        Ok(self.0.open_lines(&file, &request.range, Invalid::Replace)?.rows(move |text, _| {
            let (lines, left) = split_lines(text);
            let column = |_| Decoded::faultless(Arc::new(StringViewArray::from_iter_values(&lines)) as ArrayRef);
            let rows = Decoded::structs(&fields, fields.iter().map(column).collect(), lines.len(), None)?;
            Ok(Step { left, output: (!lines.is_empty()).then(|| batch_of(&rows.array)) })
        }))
    }

    fn encoder(&self, fields: &[Field]) -> Result<Arc<dyn Encoder>> {
        self.check(fields)?;
        self.0.encoder(".txt", &[], Verbatim)
    }
}

/// As in Spark, a NULL is an empty line, and a value with a line end is several lines.
struct Verbatim;

impl LineWriter for Verbatim {
    fn lines<'a>(&'a self, batch: &'a RecordBatch) -> Result<WriteValue<'a>> {
        Ok(Box::new(|row, out| {
            out.extend(
                batch
                    .columns()
                    .iter()
                    .filter(|column| column.is_valid(row))
                    .map(|column| column.as_string_view().value(row)),
            );
            Ok(())
        }))
    }
}
