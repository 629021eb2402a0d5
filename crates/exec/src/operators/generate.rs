//! Repeats each row for each element of its array, in batches of bounded length.

use std::fmt;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, UInt32Array};
use arrow::compute::{is_null, nullif, take, take_arrays};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::execution::async_try_stream;
use datafusion::physical_expr::PhysicalExprRef;
use futures::{StreamExt, TryStreamExt};

use super::{BATCH_ROWS, Batches, Operator, Run, batch_of, evaluate_all, in_fitting_slices};

/// Its columns are `kept`, then the chosen `fields` of the elements.
pub struct Generate {
    pub elements: PhysicalExprRef,
    pub kept: Vec<PhysicalExprRef>,
    pub fields: Vec<usize>,
    pub outer: bool,
}

impl Generate {
    fn evaluate(&self, batch: &RecordBatch) -> Result<(ListArray, Vec<ArrayRef>)> {
        let lists = self.elements.evaluate(batch)?.into_array(batch.num_rows())?;
        Ok((lists.as_list().clone(), evaluate_all(&self.kept, batch)?))
    }

    /// Each output row's input row, and its element if it has one.
    fn pairs(&self, lists: ListArray) -> impl Iterator<Item = (u32, Option<u32>)> + use<> {
        let outer = self.outer;
        (0..lists.len()).flat_map(move |row| {
            let (start, end) = (lists.value_offsets()[row] as u32, lists.value_offsets()[row + 1] as u32);
            let elements = if lists.is_valid(row) { start..end } else { 0..0 };
            let padding = (outer && elements.is_empty()).then_some(None);
            elements.map(Some).chain(padding).map(move |element| (row as u32, element))
        })
    }

    /// The chosen fields, NULL where their element is.
    fn field_values(&self, lists: &ListArray) -> Result<Vec<ArrayRef>> {
        let elements = lists.values().as_struct();
        let field = |field: &usize| match elements.column(*field) {
            values if elements.null_count() == 0 || *values.data_type() == DataType::Null => Ok(values.clone()),
            values => Ok(nullif(values, &is_null(elements)?)?),
        };
        self.fields.iter().map(field).collect()
    }
}

fn gather(
    schema: &SchemaRef,
    (kept, fields): (&[ArrayRef], &[ArrayRef]),
    (rows, elements): (Vec<u32>, Vec<Option<u32>>),
) -> Result<RecordBatch> {
    let (rows, elements) = (UInt32Array::from(rows), UInt32Array::from(elements));
    let mut columns = take_arrays(kept, &rows, None)?;
    for field in fields {
        columns.push(take(field, &elements, None)?);
    }
    batch_of(schema, columns, rows.len())
}

impl Operator for Generate {
    type State = ();

    const NAME: &str = "Generate";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let mut input = run.input(0)?;
        let batches = async_try_stream(move |mut output| async move {
            let generate = &run.operator;
            while let Some(batch) = input.try_next().await? {
                for evaluated in in_fitting_slices(batch, |batch| generate.evaluate(batch)) {
                    let (lists, kept) = evaluated?;
                    let fields = generate.field_values(&lists)?;
                    let mut pairs = generate.pairs(lists).peekable();
                    while pairs.peek().is_some() {
                        let chunk = pairs.by_ref().take(BATCH_ROWS).unzip();
                        output.emit(gather(&run.schema, (&kept, &fields), chunk)?).await;
                    }
                }
            }
            Ok(())
        });
        Ok(batches.boxed())
    }
}

impl fmt::Display for Generate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.outer { "OUTER " } else { "" }, self.elements)
    }
}
