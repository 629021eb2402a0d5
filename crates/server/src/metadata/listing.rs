//! The rows of a metadata call, built a cell at a time.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringViewArray};
use firesteel_common::{DataType, Field, Result};

pub struct Listing {
    pub columns: Vec<Field>,
    pub rows: RecordBatch,
}

pub enum Cell {
    Null,
    Text(String),
    Number(i32),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i32> for Cell {
    fn from(number: i32) -> Self {
        Self::Number(number)
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Self::Number(flag.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// The cells of a row that are not NULL, by the names of their columns.
pub type Row = Vec<(&'static str, Cell)>;

macro_rules! row {
    ($($column:ident: $value:expr),+ $(,)?) => { vec![$((stringify!($column), $value.into())),+] };
}

/// Makes a [`Listing`] of rows, under columns that are strings unless they name a type.
macro_rules! listing {
    ($rows:expr; $($column:ident $(: $kind:ident)?),+ $(,)?) => {
        Listing::new(vec![$(Field::new(stringify!($column), listing!(@type $($kind)?))),+], &$rows)
    };
    (@type) => { DataType::String };
    (@type $kind:ident) => { DataType::$kind };
}

impl Listing {
    pub fn new(columns: Vec<Field>, rows: &[Row]) -> Result<Self> {
        let arrays = columns.iter().map(|column| Ok((&column.name, array(column, rows)?)));
        let rows = RecordBatch::try_from_iter(arrays.collect::<Result<Vec<_>>>()?)?;
        Ok(Self { columns, rows })
    }
}

fn array(column: &Field, rows: &[Row]) -> Result<ArrayRef> {
    let cells = rows.iter().map(|row| row.iter().find(|(name, _)| *name == column.name).map(|(_, cell)| cell));
    if column.data_type == DataType::String {
        let texts = cells.map(|cell| if let Some(Cell::Text(text)) = cell { Some(text) } else { None });
        return Ok(Arc::new(texts.collect::<StringViewArray>()));
    }
    let numbers = cells.map(|cell| if let Some(Cell::Number(number)) = cell { Some(*number) } else { None });
    Ok(arrow::compute::cast(&numbers.collect::<Int32Array>(), &column.data_type.to_arrow())?)
}
