//! What Kyuubi's JDBC driver adds to the protocol.

use firesteel_common::settings::server::{RESULT_FORMAT, ResultFormat};
use firesteel_common::{Result, quote_identifier};
use firesteel_thrift::hive::Properties;

use crate::handles::ClientSession;
use crate::rowset::Shape;

/// The driver gets and sets the catalog and the database through a key in the overlay, with a dummy statement.
pub fn statement(overlay: &mut Properties) -> Option<String> {
    let (key, sql) = overlay.iter().find_map(|(key, value)| {
        let sql = match key.strip_prefix("kyuubi.operation.")? {
            "get.current.catalog" => "SELECT current_catalog() AS TABLE_CAT".to_owned(),
            "get.current.database" => "SELECT current_database() AS TABLE_SCHEM".to_owned(),
            "set.current.catalog" => format!("SET CATALOG {}", quote_identifier(value)),
            "set.current.database" => format!("USE {}", quote_identifier(value)),
            _ => return None,
        };
        Some((key.clone(), sql))
    })?;
    overlay.remove(&key);
    Some(sql)
}

/// The shape of a statement's rows, by the settings that it starts with. Arrow needs a protocol that has columns.
pub fn shape(session: &ClientSession, overlay: &Properties) -> Result<Shape> {
    let (mut settings, key) = (session.engine.settings(), RESULT_FORMAT.row.key);
    if let Some(format) = overlay.get(key) {
        settings.set(key, format)?;
    }
    Ok(match (Shape::of(session.protocol), settings.get(&RESULT_FORMAT)) {
        (Shape::Columns, ResultFormat::Arrow) => Shape::Arrow,
        (plain, _) => plain,
    })
}

/// Tells the driver how to read a result. It keeps the last format that it was told, so Thrift is named too.
pub fn format_notes(shape: Shape) -> Vec<String> {
    let notes: &[_] = match shape {
        Shape::Arrow => &["format__=arrow", "arrow_timestampAsString__=false"],
        Shape::Rows | Shape::Columns => &["format__=thrift"],
    };
    notes.iter().map(|note| format!("__kyuubi_operation_result_{note}")).collect()
}
