//! Keys in which -0.0 is 0.0 and all NaNs are one, so that equal values hash and sort together.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use firesteel_functions::external;
use firesteel_functions::operator::normalize_floats;

pub fn normalized(key: PhysicalExprRef, schema: &Schema) -> Result<PhysicalExprRef> {
    Ok(if holds_floats(&key.data_type(schema)?) { Arc::new(Normalized([key])) } else { key })
}

fn holds_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(element) | DataType::Map(element, _) => holds_floats(element.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_floats(field.data_type())),
        other => other.is_floating(),
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Normalized([PhysicalExprRef; 1]);

impl PhysicalExpr for Normalized {
    fn data_type(&self, schema: &Schema) -> Result<DataType> {
        self.0[0].data_type(schema)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let values = self.0[0].evaluate(batch)?.into_array(batch.num_rows())?;
        Ok(ColumnarValue::Array(normalize_floats(&values).map_err(external)?))
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        self.0.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self([children[0].clone()])))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl fmt::Display for Normalized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "normalized({})", self.0[0])
    }
}
