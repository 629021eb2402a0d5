//! A statement's rows on their way to the client.

mod buffer;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use arrow::datatypes::Schema;
pub(crate) use buffer::Buffer;
use firesteel_common::{DataType, Field, Result};
use futures::StreamExt;
use futures::stream::{self, BoxStream};

pub(crate) struct Output {
    pub columns: Vec<Field>,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Output {
    /// What a command without a result gives. Spark declares one column even so.
    pub fn nothing() -> Self {
        Self { columns: vec![Field::new("Result", DataType::String)], batches: stream::empty().boxed() }
    }

    /// Rows that are already computed, with an array for each column.
    pub fn rows(columns: Vec<Field>, arrays: Vec<ArrayRef>) -> Result<Self> {
        let schema = Schema::new(columns.iter().map(Field::to_arrow).collect::<Vec<_>>());
        let batch = RecordBatch::try_new(Arc::new(schema), arrays)?;
        Ok(Self { columns, batches: stream::iter([Ok(batch)]).boxed() })
    }

    /// The same rows, once the first of them have been computed.
    pub async fn started(mut self) -> Result<Self> {
        Ok(match self.batches.next().await.transpose()? {
            Some(first) => Self { batches: stream::iter([Ok(first)]).chain(self.batches).boxed(), ..self },
            None => Self { batches: stream::empty().boxed(), ..self },
        })
    }

    /// One row with one string.
    pub fn text(column: &str, text: String) -> Result<Self> {
        Self::rows(vec![Field::new(column, DataType::String)], vec![Arc::new(StringViewArray::from(vec![text]))])
    }
}
