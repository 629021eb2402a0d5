//! The hidden column `_metadata`, which says where each row comes from.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, StructArray, TimestampMicrosecondArray};
use arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;
use datafusion::datasource::listing::PartitionedFile;
use firesteel_catalog::Table;
use firesteel_common::{Error, Result};
use url::Url;

use crate::warehouse::file_path;

/// Its value for the rows of `range`.
pub fn of(range: &PartitionedFile) -> Result<ScalarValue> {
    let (file, (start, end)) = (&range.object_meta, range.range());
    let (Arrow::Struct(fields), Ok(url)) =
        (Table::metadata_column().data_type.to_arrow(), Url::from_file_path(file_path(&file.location)))
    else {
        return Err(Error::internal("a file has no URL"));
    };
    let text = |text: &str| Arc::new(StringViewArray::from(vec![text])) as ArrayRef;
    let number = |number: u64| Arc::new(Int64Array::from(vec![number.cast_signed()])) as ArrayRef;
    let modified = TimestampMicrosecondArray::from(vec![file.last_modified.timestamp_millis() * 1000]);
    let values = vec![
        text(&format!("file:{}", url.path())),
        text(url.path().rsplit('/').next().unwrap_or_default()),
        number(file.size),
        number(start),
        number(end - start),
        Arc::new(modified.with_timezone("UTC")),
    ];
    Ok(ScalarValue::Struct(Arc::new(StructArray::try_new(fields, values, None)?)))
}
