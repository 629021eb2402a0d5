//! The embedded catalog: one SQLite file, which several servers on a machine may share.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use firesteel_common::{Error, Result, TableName, bail, error};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Params, TransactionBehavior, params};
use serde::de::DeserializeOwned;
use serde_json::to_string as json;

use crate::{Catalog, Database, Function, Partition, PartitionValues, Table, database_not_found, table_not_found};

/// Step n takes a file from stored format n to n + 1. The format is the file's `user_version`; a new file has 0.
/// Each `definition` is the JSON of a type in `model`.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE databases (name TEXT PRIMARY KEY, definition TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE tables (
        id INTEGER PRIMARY KEY,
        database TEXT NOT NULL REFERENCES databases,
        name TEXT NOT NULL,
        definition TEXT NOT NULL,
        UNIQUE (database, name)
    );
    CREATE TABLE partitions (
        table_id INTEGER REFERENCES tables ON DELETE CASCADE,
        key TEXT,
        definition TEXT NOT NULL,
        PRIMARY KEY (table_id, key)
    ) WITHOUT ROWID;
    CREATE TABLE functions (
        database TEXT REFERENCES databases ON DELETE CASCADE,
        name TEXT,
        definition TEXT NOT NULL,
        PRIMARY KEY (database, name)
    ) WITHOUT ROWID;
"];

/// How long a change waits for another server's.
const LOCK_WAIT: Duration = Duration::from_secs(30);

/// Lookups have a connection of their own, so that they never wait for a commit to reach the disk.
pub struct SqliteCatalog {
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
}

impl SqliteCatalog {
    /// Creates the file if it is missing, and brings an older one up to date.
    pub fn open(path: &Path) -> Result<Self> {
        let in_file = |error: Error| match error.class() {
            "INTERNAL_ERROR" => error!("IO_ERROR", "Cannot open the catalog {}: {}.", path.display(), error.message()),
            _ => error,
        };
        let mut writer = connect(path).map_err(in_file)?;
        migrate(&mut writer, path).map_err(in_file)?;
        Ok(Self { reader: Mutex::new(connect(path).map_err(in_file)?), writer: Mutex::new(writer) })
    }

    fn read<T: DeserializeOwned>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>> {
        definitions(&self.reader.lock(), query, parameters)
    }

    fn change<T>(&self, steps: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate).map_err(not_written)?;
        let outcome = steps(&transaction)?;
        transaction.commit().map_err(not_written)?;
        Ok(outcome)
    }
}

fn not_written(error: rusqlite::Error) -> Error {
    error!("IO_ERROR", "Cannot write the catalog: {error}.")
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
    Ok(connection)
}

fn migrate(connection: &mut Connection, path: &Path) -> Result<()> {
    let missing_steps = |connection: &Connection| {
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        MIGRATIONS.get(format as usize..).ok_or_else(|| {
            let (path, known) = (path.display(), MIGRATIONS.len());
            error!(
                "STORED_FORMAT_TOO_NEW",
                "{path} has format {format}, and this release reads up to {known}. Upgrade Firesteel."
            )
        })
    };
    if missing_steps(connection)?.is_empty() {
        return Ok(());
    }
    // SQLite does not wait for the lock that this switch takes, and two new servers may ask for it at once.
    let deadline = Instant::now() + LOCK_WAIT;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&missing_steps(&transaction)?.concat())?;
    transaction.execute_batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))?;
    Ok(transaction.commit()?)
}

fn definitions<T: DeserializeOwned>(connection: &Connection, query: &str, parameters: impl Params) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(query)?;
    statement.query_and_then(parameters, |row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?))?.collect()
}

/// Returns whether any row changed.
fn execute(connection: &Connection, statement: &str, parameters: impl Params) -> Result<bool> {
    Ok(connection.prepare_cached(statement)?.execute(parameters).map_err(not_written)? > 0)
}

fn check_database(connection: &Connection, name: &str) -> Result<()> {
    let exists = connection.prepare_cached("SELECT 1 FROM databases WHERE name = ?")?.exists([name])?;
    if exists { Ok(()) } else { Err(database_not_found(name)) }
}

fn table_id(connection: &Connection, name: &TableName) -> Result<Option<i64>> {
    Ok(definitions(connection, "SELECT CAST(id AS TEXT) FROM tables WHERE database = ? AND name = ?", key(name))?.pop())
}

fn key(name: &TableName) -> [&str; 2] {
    [&name.database, &name.table]
}

fn check_name_is_free(connection: &Connection, name: &TableName) -> Result<()> {
    check_database(connection, &name.database)?;
    if table_id(connection, name)?.is_some() {
        return Err(crate::table_exists(name));
    }
    Ok(())
}

fn insert_table(connection: &Connection, table: &Table, partitions: &[Partition]) -> Result<()> {
    check_name_is_free(connection, &table.name)?;
    let row = params![table.name.database, table.name.table, json(table)?];
    execute(connection, "INSERT INTO tables (database, name, definition) VALUES (?, ?, ?)", row)?;
    put_partitions(connection, connection.last_insert_rowid(), partitions)
}

fn delete_table(connection: &Connection, name: &TableName) -> Result<bool> {
    execute(connection, "DELETE FROM tables WHERE database = ? AND name = ?", key(name))
}

fn put_partitions(connection: &Connection, table_id: i64, partitions: &[Partition]) -> Result<()> {
    for partition in partitions {
        let row = params![table_id, json(&partition.values)?, json(partition)?];
        execute(connection, "INSERT OR REPLACE INTO partitions VALUES (?, ?, ?)", row)?;
    }
    Ok(())
}

const TABLE: &str = "SELECT definition FROM tables WHERE database = ? AND name = ?";

impl Catalog for SqliteCatalog {
    fn databases(&self) -> Result<Vec<Database>> {
        self.read("SELECT definition FROM databases ORDER BY name", [])
    }

    fn database(&self, name: &str) -> Result<Option<Database>> {
        Ok(self.read("SELECT definition FROM databases WHERE name = ?", [name])?.pop())
    }

    fn create_database(&self, database: &Database) -> Result<()> {
        let row = [&database.name, &json(database)?];
        if !self.change(|connection| execute(connection, "INSERT OR IGNORE INTO databases VALUES (?, ?)", row))? {
            bail!(
                "SCHEMA_ALREADY_EXISTS",
                "The schema `{}` exists. Choose another name, or add IF NOT EXISTS.",
                database.name
            );
        }
        Ok(())
    }

    fn alter_database(&self, database: &Database) -> Result<()> {
        self.change(|connection| {
            check_database(connection, &database.name)?;
            let row = [&json(database)?, &database.name];
            execute(connection, "UPDATE databases SET definition = ? WHERE name = ?", row).map(drop)
        })
    }

    fn drop_database(&self, name: &str) -> Result<()> {
        self.change(|connection| {
            check_database(connection, name)?;
            if connection.prepare_cached("SELECT 1 FROM tables WHERE database = ?")?.exists([name])? {
                bail!("SCHEMA_NOT_EMPTY", "The schema `{name}` holds tables or views. Drop them, or add CASCADE.");
            }
            execute(connection, "DELETE FROM databases WHERE name = ?", [name]).map(drop)
        })
    }

    fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        check_database(&self.reader.lock(), database)?;
        self.read("SELECT definition FROM tables WHERE database = ? ORDER BY name", [database])
    }

    fn table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        Ok(self.read(TABLE, key(name))?.pop())
    }

    fn create_table(&self, table: &Table, partitions: &[Partition]) -> Result<()> {
        self.change(|connection| insert_table(connection, table, partitions))
    }

    fn alter_table(&self, name: &TableName, change: &mut dyn FnMut(&mut Table) -> Result<()>) -> Result<()> {
        self.change(|connection| {
            let mut table: Table =
                definitions(connection, TABLE, key(name))?.pop().ok_or_else(|| table_not_found(name))?;
            change(&mut table)?;
            if table.name != *name {
                check_name_is_free(connection, &table.name)?;
            }
            let update = "UPDATE tables SET database = ?, name = ?, definition = ? WHERE database = ? AND name = ?";
            let row = params![table.name.database, table.name.table, json(&table)?, name.database, name.table];
            execute(connection, update, row).map(drop)
        })
    }

    fn replace_table(&self, table: &Table, partitions: &[Partition]) -> Result<()> {
        self.change(|connection| {
            delete_table(connection, &table.name)?;
            insert_table(connection, table, partitions)
        })
    }

    fn drop_table(&self, name: &TableName) -> Result<()> {
        self.change(|connection| delete_table(connection, name))?.then_some(()).ok_or_else(|| table_not_found(name))
    }

    fn partitions(&self, table: &TableName) -> Result<Vec<Partition>> {
        let query = "SELECT partitions.definition FROM tables JOIN partitions ON table_id = id
                     WHERE database = ? AND name = ? ORDER BY key";
        self.read(query, key(table))
    }

    fn change_partitions(&self, table: &TableName, drop: &[PartitionValues], put: &[Partition]) -> Result<()> {
        self.change(|connection| {
            let id = table_id(connection, table)?.ok_or_else(|| table_not_found(table))?;
            for values in drop {
                execute(
                    connection,
                    "DELETE FROM partitions WHERE table_id = ? AND key = ?",
                    params![id, json(values)?],
                )?;
            }
            put_partitions(connection, id, put)
        })
    }

    fn functions(&self, database: &str) -> Result<Vec<Arc<Function>>> {
        self.read("SELECT definition FROM functions WHERE database = ? ORDER BY name", [database])
    }

    fn function(&self, name: &TableName) -> Result<Option<Arc<Function>>> {
        Ok(self.read("SELECT definition FROM functions WHERE database = ? AND name = ?", key(name))?.pop())
    }

    fn create_function(&self, function: &Function, replace: bool) -> Result<bool> {
        self.change(|connection| {
            check_database(connection, &function.name.database)?;
            let insert = "INSERT INTO functions VALUES (?, ?, ?)
                          ON CONFLICT DO UPDATE SET definition = excluded.definition WHERE ?";
            execute(connection, insert, params![function.name.database, function.name.table, json(function)?, replace])
        })
    }

    fn drop_function(&self, name: &TableName) -> Result<bool> {
        self.change(|connection| {
            execute(connection, "DELETE FROM functions WHERE database = ? AND name = ?", key(name))
        })
    }
}

#[cfg(test)]
mod tests {
    use firesteel_common::DataType;

    use super::*;

    /// Rows as the first release wrote them. Every later release must read them.
    const FORMAT_1: &str = r#"
        INSERT INTO databases VALUES ('d', '{"name":"d","location":"file:/w/d.db","comment":"","owner":"ann","properties":{}}');
        INSERT INTO tables VALUES (1, 'd', 't', '{"id":"1","name":{"database":"d","table":"t"},"columns":[
            {"name":"a","data_type":{"array":{"decimal":[9,2]}},"nullable":true,"default":"NULL"},
            {"name":"p","data_type":"date","nullable":true,"comment":"day"}],
            "body":{"files":{"location":"file:/w/d.db/t","external":false,"format":"hive_text","hive":true,"options":{},
            "partition_columns":1,"buckets":null}},"comment":null,"owner":"ann","created_at":1,"properties":{},"statistics":null}');
        INSERT INTO partitions VALUES (1, '[null]', '{"values":[null],"location":null,"statistics":{"bytes":7,"rows":null}}');
        PRAGMA user_version = 1;
    "#;

    fn file_with(rows: &str) -> tempfile::TempPath {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        Connection::open(&path).unwrap().execute_batch(&[MIGRATIONS[0], rows].concat()).unwrap();
        path
    }

    #[test]
    fn reads_format_1() {
        let path = file_with(FORMAT_1);
        let catalog = SqliteCatalog::open(&path).unwrap();
        let table = catalog.table(&TableName::new("d", "t")).unwrap().unwrap();
        assert_eq!(catalog.databases().unwrap()[0].location, "file:/w/d.db");
        assert_eq!(table.columns[0].field.data_type, DataType::array(DataType::Decimal(9, 2)));
        assert_eq!(table.split_columns().1[0].field.comment.as_deref(), Some("day"));
        assert_eq!(catalog.partitions(&table.name).unwrap()[0].values, [None]);
    }

    #[test]
    fn refuses_a_newer_format() {
        let path = file_with("PRAGMA user_version = 99");
        assert_eq!(SqliteCatalog::open(&path).err().map(|error| error.class()), Some("STORED_FORMAT_TOO_NEW"));
    }

    #[test]
    fn of_servers_that_start_together_one_creates_a_database() {
        let folder = tempfile::tempdir().unwrap();
        let empty = String::new;
        let database =
            Database { name: "d".into(), location: empty(), comment: empty(), owner: empty(), properties: [].into() };
        let create = || SqliteCatalog::open(&folder.path().join("catalog.db"))?.create_database(&database);
        let mut outcomes = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(create)).map(|thread| thread.join().unwrap().map_err(|error| error.class()))
        });
        outcomes.sort();
        assert_eq!(outcomes[..2], [Ok(()), Err("SCHEMA_ALREADY_EXISTS")]);
        assert_eq!(outcomes[1], outcomes[3]);
    }
}
