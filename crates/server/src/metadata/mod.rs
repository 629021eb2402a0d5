//! The calls behind JDBC's DatabaseMetaData and ODBC's catalog functions.

#[macro_use]
mod listing;
mod jdbc;
mod pattern;

use std::sync::Arc;

use firesteel_catalog::Table;
use firesteel_common::{DataType, Field, Result};
use firesteel_engine::Session;
use firesteel_thrift::hive::{ColumnsRequest, NamesRequest, SessionHandle, SessionRequest, TablesRequest, TypeId};
pub use listing::Listing;
use listing::Row;
use pattern::Pattern;

use crate::schema::type_id;

const GLOBAL_TEMP: &str = "global_temp";

pub trait Request: Send + 'static {
    fn session(&self) -> &SessionHandle;
}

macro_rules! requests {
    ($($request:ty),+) => {$(
        impl Request for $request {
            fn session(&self) -> &SessionHandle {
                &self.session
            }
        }
    )+};
}

requests!(SessionRequest, NamesRequest, TablesRequest, ColumnsRequest);

pub fn types(_: &Session, _: &SessionRequest) -> Result<Listing> {
    let describe = |&id: &TypeId| {
        let is_nested = matches!(id, TypeId::Array | TypeId::Map | TypeId::Struct);
        row![
            TYPE_NAME: id.name(), DATA_TYPE: jdbc::sql_type(id), PRECISION: jdbc::max_precision(id), NULLABLE: true,
            CASE_SENSITIVE: id == TypeId::String, SEARCHABLE: if is_nested { 0 } else { 3 },
            UNSIGNED_ATTRIBUTE: jdbc::radix(id).is_none(), FIXED_PREC_SCALE: false, AUTO_INCREMENT: false,
            MINIMUM_SCALE: 0, MAXIMUM_SCALE: 0, NUM_PREC_RADIX: jdbc::radix(id),
        ]
    };
    listing![TypeId::ALL.iter().map(describe).collect::<Vec<Row>>();
        TYPE_NAME, DATA_TYPE: Int, PRECISION: Int, LITERAL_PREFIX, LITERAL_SUFFIX, CREATE_PARAMS, NULLABLE: Short,
        CASE_SENSITIVE: Boolean, SEARCHABLE: Short, UNSIGNED_ATTRIBUTE: Boolean, FIXED_PREC_SCALE: Boolean,
        AUTO_INCREMENT: Boolean, LOCAL_TYPE_NAME, MINIMUM_SCALE: Short, MAXIMUM_SCALE: Short, SQL_DATA_TYPE: Int,
        SQL_DATETIME_SUB: Int, NUM_PREC_RADIX: Int,
    ]
}

/// Spark lists none, and clients then leave the catalog out of their names.
pub fn catalogs(_: &Session, _: &SessionRequest) -> Result<Listing> {
    listing![[]; TABLE_CAT]
}

pub fn schemas(session: &Session, request: &NamesRequest) -> Result<Listing> {
    let names = schema_names(session, request.schema.as_deref())?;
    let rows: Vec<Row> = names.iter().map(|name| row![TABLE_SCHEM: name.as_str(), TABLE_CATALOG: ""]).collect();
    listing![rows; TABLE_SCHEM, TABLE_CATALOG]
}

pub fn table_types(_: &Session, _: &SessionRequest) -> Result<Listing> {
    listing![[row![TABLE_TYPE: "TABLE"], row![TABLE_TYPE: "VIEW"]]; TABLE_TYPE]
}

pub fn tables(session: &Session, request: &TablesRequest) -> Result<Listing> {
    let mut rows = Vec::new();
    for (schema, table) in find_tables(session, request.schema.as_deref(), request.table.as_deref())? {
        let is_temporary = schema.as_deref().is_none_or(|schema| schema == GLOBAL_TEMP);
        let kind = if is_temporary || table.storage().is_none() { "VIEW" } else { "TABLE" };
        if request.types.is_empty() || request.types.iter().any(|wanted| wanted.eq_ignore_ascii_case(kind)) {
            rows.push(row![
                TABLE_CAT: "", TABLE_SCHEM: schema.as_deref(), TABLE_NAME: table.name.table.as_str(), TABLE_TYPE: kind,
                REMARKS: table.comment.as_deref().unwrap_or_default(),
            ]);
        }
    }
    listing![rows;
        TABLE_CAT, TABLE_SCHEM, TABLE_NAME, TABLE_TYPE, REMARKS, TYPE_CAT, TYPE_SCHEM, TYPE_NAME,
        SELF_REFERENCING_COL_NAME, REF_GENERATION,
    ]
}

pub fn columns(session: &Session, request: &ColumnsRequest) -> Result<Listing> {
    let pattern = Pattern::new(request.column.as_deref())?;
    let mut rows = Vec::new();
    for (schema, table) in find_tables(session, request.schema.as_deref(), request.table.as_deref())? {
        let columns = table.columns.iter().map(|column| &column.field).zip(1_i32..);
        for (Field { name, data_type, nullable, comment }, position) in columns {
            if pattern.matches(name) {
                let id = type_id(data_type);
                rows.push(row![
                    TABLE_SCHEM: schema.as_deref(), TABLE_NAME: table.name.table.as_str(), COLUMN_NAME: name.as_str(),
                    DATA_TYPE: jdbc::sql_type(id), TYPE_NAME: data_type.sql().as_str(),
                    COLUMN_SIZE: jdbc::column_size(data_type), DECIMAL_DIGITS: jdbc::decimal_digits(data_type),
                    NUM_PREC_RADIX: jdbc::radix(id), NULLABLE: *nullable,
                    REMARKS: comment.as_deref().unwrap_or_default(), ORDINAL_POSITION: position,
                    IS_NULLABLE: if *nullable { "YES" } else { "NO" }, IS_AUTO_INCREMENT: "NO",
                ]);
            }
        }
    }
    listing![rows;
        TABLE_CAT, TABLE_SCHEM, TABLE_NAME, COLUMN_NAME, DATA_TYPE: Int, TYPE_NAME, COLUMN_SIZE: Int,
        BUFFER_LENGTH: Byte, DECIMAL_DIGITS: Int, NUM_PREC_RADIX: Int, NULLABLE: Int, REMARKS, COLUMN_DEF,
        SQL_DATA_TYPE: Int, SQL_DATETIME_SUB: Int, CHAR_OCTET_LENGTH: Int, ORDINAL_POSITION: Int, IS_NULLABLE,
        SCOPE_CATALOG, SCOPE_SCHEMA, SCOPE_TABLE, SOURCE_DATA_TYPE: Short, IS_AUTO_INCREMENT,
    ]
}

/// As in Spark, the built-in functions are listed under every schema.
pub fn functions(session: &Session, request: &NamesRequest) -> Result<Listing> {
    let pattern = Pattern::new(request.name.as_deref())?;
    let named = firesteel_functions::all_functions().flat_map(|row| row.names().map(move |name| (name, row)));
    let mut functions: Vec<_> = named.filter(|(name, _)| pattern.matches(name)).collect();
    functions.sort_by_key(|(name, _)| *name);
    let mut rows = Vec::new();
    for schema in schema_names(session, request.schema.as_deref())?.iter().filter(|name| *name != GLOBAL_TEMP) {
        rows.extend(functions.iter().map(|&(name, function)| {
            row![
                FUNCTION_CAT: "", FUNCTION_SCHEM: schema.as_str(), FUNCTION_NAME: name, FUNCTION_TYPE: 0,
                REMARKS: format!("Usage: {name}({}) - {}", function.usage, function.help).as_str(),
                SPECIFIC_NAME: function.name,
            ]
        }));
    }
    listing![rows; FUNCTION_CAT, FUNCTION_SCHEM, FUNCTION_NAME, REMARKS, FUNCTION_TYPE: Int, SPECIFIC_NAME]
}

/// Tables have no keys.
pub fn primary_keys(_: &Session, _: &SessionRequest) -> Result<Listing> {
    listing![[]; TABLE_CAT, TABLE_SCHEM, TABLE_NAME, COLUMN_NAME, KEY_SEQ: Int, PK_NAME]
}

pub fn foreign_keys(_: &Session, _: &SessionRequest) -> Result<Listing> {
    listing![[];
        PKTABLE_CAT, PKTABLE_SCHEM, PKTABLE_NAME, PKCOLUMN_NAME, FKTABLE_CAT, FKTABLE_SCHEM, FKTABLE_NAME,
        FKCOLUMN_NAME, KEY_SEQ: Int, UPDATE_RULE: Int, DELETE_RULE: Int, FK_NAME, PK_NAME, DEFERRABILITY: Int,
    ]
}

fn schema_names(session: &Session, pattern: Option<&str>) -> Result<Vec<String>> {
    let pattern = Pattern::new(pattern)?;
    let names = session.databases()?.into_iter().map(|database| database.name).chain([GLOBAL_TEMP.to_owned()]);
    Ok(names.filter(|name| pattern.matches(name)).collect())
}

/// Each table with its schema. The session's temporary views have none, and are listed whatever schema is asked for.
fn find_tables(
    session: &Session,
    schema: Option<&str>,
    table: Option<&str>,
) -> Result<Vec<(Option<String>, Arc<Table>)>> {
    let pattern = Pattern::new(table)?;
    let mut found = Vec::new();
    for schema in schema_names(session, schema)? {
        match session.tables(&schema) {
            Ok(tables) => found.extend(tables.into_iter().map(|table| (Some(schema.clone()), table))),
            Err(dropped_meanwhile) if dropped_meanwhile.class() == "SCHEMA_NOT_FOUND" => {}
            Err(error) => return Err(error),
        }
    }
    found.extend(session.temporary_views().into_iter().map(|view| (None, view)));
    found.retain(|(_, table)| pattern.matches(&table.name.table));
    Ok(found)
}
