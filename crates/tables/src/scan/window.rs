//! A run of a file's rows while filters narrow it. A column is decoded when it is first needed, for the rows left then.

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use firesteel_common::Result;

use crate::format::{InputFile, Rows, Selection, Values};

pub struct Window<'a> {
    file: &'a InputFile,
    rows: &'a mut dyn Rows,
    constants: &'a [Option<ScalarValue>],
    length: usize,
    /// The rows that are left. `None` is all of them.
    selection: Option<Rc<Selection>>,
    selected: usize,
    /// For each column that was decoded, its values and the selection that they belong to.
    decoded: Vec<Option<(Values, Option<Rc<Selection>>)>>,
}

impl<'a> Window<'a> {
    pub fn new(
        file: &'a InputFile,
        rows: &'a mut dyn Rows,
        constants: &'a [Option<ScalarValue>],
        length: usize,
    ) -> Self {
        Self { file, rows, constants, length, selection: None, selected: length, decoded: vec![None; constants.len()] }
    }

    pub fn selected(&self) -> usize {
        self.selected
    }

    /// Whether it is cheaper to test all rows of `columns` than to pick out the selected ones first.
    pub fn is_dense(&self, columns: &[usize]) -> bool {
        let whole = |&column: &usize| self.decoded[column].as_ref().is_none_or(|(_, selection)| selection.is_none());
        self.selected > self.length / 4 && columns.iter().all(whole)
    }

    /// The values in all rows of a column for which [`Window::is_dense`] holds.
    pub fn whole_column(&mut self, column: usize) -> Result<Values> {
        self.values(column, None, self.length)
    }

    /// The values in the selected rows.
    pub fn column(&mut self, column: usize) -> Result<Values> {
        self.values(column, self.selection.clone(), self.selected)
    }

    fn values(&mut self, column: usize, selection: Option<Rc<Selection>>, rows: usize) -> Result<Values> {
        if let Some(constant) = &self.constants[column] {
            return Ok(Values::Plain(constant.to_array_of_size(rows)?));
        }
        let values = match (self.decoded[column].take(), &selection) {
            (None, _) => self.file.reading(|| self.rows.column(column, selection.as_deref()))?,
            (Some((values, _)), _) if values.row_count() == rows => values,
            (Some((values, Some(earlier))), Some(now)) => values.take(now.among(&earlier).rows())?,
            (Some((values, _)), now) => values.select(now.as_deref())?,
        };
        self.decoded[column] = Some((values.clone(), selection));
        Ok(values)
    }

    /// Keeps the rows that `passed`, which has a bit for each row of the window, or else for each selected row.
    pub fn narrow(&mut self, passed: BooleanBuffer) {
        let selection = match &self.selection {
            None => Selection::new(passed),
            Some(selection) => selection.narrowed(passed),
        };
        if selection.count() < self.selected {
            self.selected = selection.count();
            self.selection = Some(Rc::new(selection));
        }
    }

    pub fn batch(&mut self, columns: &[usize], schema: &SchemaRef) -> Result<RecordBatch> {
        let arrays = columns.iter().map(|&column| self.column(column)?.to_array()).collect::<Result<_>>()?;
        let rows = RecordBatchOptions::new().with_row_count(Some(self.selected));
        Ok(RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &rows)?)
    }
}
