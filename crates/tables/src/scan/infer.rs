//! Works out a table from its files and folders, for `parquet.`/path`` and for CREATE TABLE without columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use firesteel_catalog::{Body, Format, Properties, Storage, Table};
use firesteel_common::settings::{Zone, files, sql};
use firesteel_common::{DataType, Field, MAX_DECIMAL_PRECISION, Result, Settings, TableName, bail, same_name};
use firesteel_functions::Mode;
use firesteel_functions::cast::cast_array;
use itertools::Itertools;

use super::partitions;
use super::pin::list_files;
use crate::format::{self, InputFile};
use crate::warehouse::Warehouse;

/// An external table over `location`, with an empty id: its partitions are whatever folders are there. It blocks.
pub fn infer(
    warehouse: &Arc<Warehouse>,
    format: Format,
    location: &str,
    options: &Properties,
    settings: &Settings,
) -> Result<Table> {
    let mut storage = Storage {
        location: warehouse.check_location(location)?,
        external: true,
        format,
        hive: false,
        options: options.clone(),
        partition_columns: 0,
        buckets: None,
    };
    let format = format::open(storage.format, &storage.options, settings)?;
    let files = list_files(warehouse, &table(storage.clone(), Vec::new()), &|all| Ok(vec![true; all.len()]))?;
    if files.is_empty() {
        bail!(
            "UNABLE_TO_INFER_SCHEMA",
            "There is no {} file at {} to take the columns from. Declare them.",
            format.name(),
            storage.location
        );
    }
    let mut fields = format.infer(files.into_iter().map(|file| InputFile::new(warehouse, file.meta)).collect())?;
    let partition_fields = match format::Options::new(&storage.options).get("recursiveFileLookup")? {
        Some(true) => Vec::new(),
        _ => partition_fields(warehouse, &storage.location, settings)?,
    };
    fields.retain(|field| !partition_fields.iter().any(|partition| same_name(&partition.name, &field.name)));
    storage.partition_columns = partition_fields.len();
    fields.extend(partition_fields);
    if let Some(name) = fields.iter().map(|field| field.name.to_lowercase()).duplicates().next() {
        bail!("COLUMN_ALREADY_EXISTS", "{} has two columns named `{name}`. Declare the columns.", storage.location);
    }
    Ok(table(storage, fields))
}

fn table(storage: Storage, fields: Vec<Field>) -> Table {
    Table {
        id: String::new(),
        name: TableName { database: format!("{:?}", storage.format).to_lowercase(), table: storage.location.clone() },
        columns: fields.into_iter().map(Into::into).collect(),
        body: Body::Files(storage),
        comment: None,
        owner: String::new(),
        created_at: 0,
        properties: Properties::new(),
        statistics: None,
    }
}

fn partition_fields(warehouse: &Warehouse, location: &str, settings: &Settings) -> Result<Vec<Field>> {
    let found = warehouse.discover(location)?;
    let values = found.partitions.iter().map(|partition| &partition.values).collect_vec();
    let field = |(index, name)| match settings.get(&files::INFER_PARTITION_TYPES) {
        true => Field::new(name, partition_type(&partitions::texts(&values, index), settings.get(&sql::TIME_ZONE))),
        false => Field::new(name, DataType::String),
    };
    Ok(found.columns.iter().enumerate().map(field).collect())
}

/// The narrowest type that holds all of `texts`. Spark accepts fewer spellings here than its casts do.
fn partition_type(texts: &ArrayRef, zone: Zone) -> DataType {
    let all = |test: &dyn Fn(&str) -> bool| texts.as_string_view().iter().flatten().all(test);
    let casts_to = |to: &DataType| {
        cast_array(texts, &DataType::String, to, Mode::Try, zone)
            .is_ok_and(|cast| cast.null_count() == texts.null_count())
    };
    let digits = |text: &str| text.strip_prefix(['-', '+']).unwrap_or(text).to_owned();
    let is_whole = |text: &str| !digits(text).is_empty() && digits(text).bytes().all(|byte| byte.is_ascii_digit());
    let is_double = |text: &str| match text.parse::<f64>() {
        // A long integer would lose digits as a double.
        Ok(_) if is_whole(text) => text.parse::<i32>().is_ok(),
        Ok(value) => value.is_finite() || ["NaN", "Infinity"].contains(&digits(text).as_str()),
        Err(_) => false,
    };
    let is_date = |text: &str| has_shape(text, "0000-00-00");
    let is_timestamp = |text: &str| {
        is_date(text) || ["", ".0"].iter().any(|end| has_shape(text, &format!("0000-00-00 00:00:00{end}")))
    };
    let longest = texts.as_string_view().iter().flatten().map(|text| digits(text).len()).max();
    match longest {
        None => DataType::Null,
        _ if all(&|text| text.parse::<i32>().is_ok()) => DataType::Int,
        _ if all(&|text| text.parse::<i64>().is_ok()) => DataType::Long,
        Some(length) if all(&is_whole) && length <= MAX_DECIMAL_PRECISION.into() => DataType::Decimal(length as u8, 0),
        _ if all(&is_double) => DataType::Double,
        _ if all(&is_date) && casts_to(&DataType::Date) => DataType::Date,
        _ if all(&is_timestamp) && casts_to(&DataType::Timestamp) => DataType::Timestamp,
        _ => DataType::String,
    }
}

/// Whether `text` is `shape` with any digit in the place of each 0.
fn has_shape(text: &str, shape: &str) -> bool {
    text.chars().map(|c| if c.is_ascii_digit() { '0' } else { c }).eq(shape.chars())
}
