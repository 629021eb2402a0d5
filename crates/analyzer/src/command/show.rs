//! SHOW and DESCRIBE: finding what they report on.

use std::sync::Arc;

use firesteel_catalog::{Table, database_not_found};
use firesteel_common::{CATALOG, Error, Result, TableName, bail, same_name};
use firesteel_plan::command::Show;
use firesteel_syntax::ast;

use super::database_name;
use super::partition::check_partitioned;
use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub(super) fn show(&self, show: &ast::Show) -> Result<Show> {
        let within = |database: &Option<ast::Name>| self.database_or_current(database.as_ref());
        Ok(match show.clone() {
            ast::Show::Catalogs { pattern } => Show::Catalogs { pattern },
            ast::Show::CurrentDatabase => Show::CurrentDatabase,
            ast::Show::Databases { catalog: Some(name), .. } if !same_name(&name.parts.join("."), CATALOG) => {
                return Err(database_not_found(name.last()));
            }
            ast::Show::Databases { pattern, .. } => Show::Databases { pattern },
            ast::Show::Tables { database, pattern } => {
                Show::Tables { database: within(&database)?, pattern, only_views: false }
            }
            ast::Show::Views { database, pattern } => {
                Show::Tables { database: within(&database)?, pattern, only_views: true }
            }
            ast::Show::TableExtended { database, pattern, partition } if partition.is_empty() => {
                Show::TableDetails { database: within(&database)?, pattern }
            }
            ast::Show::TableExtended { database, pattern, partition } => {
                let name = ast::Name { parts: vec![within(&database)?, pattern], offset: 0 };
                let table = self.base_table(&name, "SHOW TABLE EXTENDED ... PARTITION")?;
                Show::PartitionDetails { partition: self.whole_partition(&table, &partition)?, table }
            }
            ast::Show::Properties { table, key } => Show::Properties { table: self.table(&table)?.table, key },
            ast::Show::Columns { table, database } => {
                Show::Columns(self.described(&self.placed_in(table, database.as_ref())?)?)
            }
            ast::Show::Partitions { table, partition } => {
                let table = self.base_table(&table, "SHOW PARTITIONS")?;
                check_partitioned(&table)?;
                Show::Partitions { filter: self.partition_filter(&table, &partition)?, table }
            }
            ast::Show::Functions { user, system, database, pattern } => {
                Show::Functions { database: within(&database)?, pattern, user, system }
            }
            ast::Show::CreateTable { table: name, as_serde } => {
                let table = self.described(&name)?;
                if table.is_temporary() {
                    bail!("EXPECT_PERMANENT_VIEW_NOT_TEMP", "{name} is temporary. SHOW TABLE EXTENDED shows its text.");
                }
                if as_serde && table.storage().is_some_and(|storage| !storage.hive) {
                    bail!(
                        "UNSUPPORTED_SHOW_CREATE_TABLE.ON_DATA_SOURCE_TABLE_WITH_AS_SERDE",
                        "{name} has no SerDe. Remove AS SERDE."
                    );
                }
                Show::CreateTable(table)
            }
        })
    }

    fn placed_in(&self, mut table: ast::Name, database: Option<&ast::Name>) -> Result<ast::Name> {
        let Some(database) = database.map(database_name).transpose()? else { return Ok(table) };
        if table.qualifier().is_empty() {
            table.parts.insert(0, database);
        } else if self.table_name(&table)? != TableName::new(&database, table.last()) {
            bail!("SHOW_COLUMNS_WITH_CONFLICT_NAMESPACE", "{table} is not in `{database}`. Name its database once.");
        }
        Ok(table)
    }

    /// A table, or a view with the columns that it has now.
    fn described(&self, name: &ast::Name) -> Result<Arc<Table>> {
        let table = self.table(name)?.table;
        if !table.evolves() {
            return Ok(table);
        }
        let fields = self.query(&ast::Query::table(name, None))?.columns;
        Ok(Arc::new(Table { columns: fields.into_iter().map(Into::into).collect(), ..Table::clone(&table) }))
    }

    pub(super) fn describe(&self, describe: &ast::Describe) -> Result<Show> {
        Ok(match describe {
            ast::Describe::Database { name, extended } => {
                Show::Database { name: database_name(name)?, extended: *extended }
            }
            ast::Describe::Query(query) => {
                let mut columns = self.query(query)?.columns;
                columns.iter_mut().for_each(|column| column.data_type = column.data_type.without_lengths());
                Show::Query(columns)
            }
            ast::Describe::Function { name, extended } => self.describe_function(name, *extended)?,
            ast::Describe::Table { name, extended, column: Some(column), .. } => {
                let table = self.described(name)?;
                let position = self.column_position(&table, column).map_err(|error| match error.class() {
                    "UNRESOLVED_COLUMN.WITH_SUGGESTION" if !table.is_view() => {
                        Error::new("COLUMN_NOT_FOUND", error.message())
                    }
                    _ => error,
                })?;
                Show::Column { table, position, written: column.last().to_owned(), extended: *extended }
            }
            ast::Describe::Table { name, extended, partition, json, .. } => {
                let table = self.described(name)?;
                if table.is_view() && !partition.is_empty() {
                    bail!("FORBIDDEN_OPERATION", "{name} is a view, and a view has no partitions.");
                }
                let partition = (!partition.is_empty()).then(|| self.whole_partition(&table, partition)).transpose()?;
                Show::Table { table, partition, extended: *extended, json: *json }
            }
        })
    }
}
