//! ALTER DATABASE, ALTER TABLE and ALTER VIEW.

use firesteel_common::{Error, Result, bail};

use super::Parser;
use super::statement::DATABASE;
use crate::ast::{AlterColumn, AlterDatabase, AlterTable, ColumnDefinition, Command, Name, PartitionSpec};

impl Parser<'_> {
    pub(super) fn alter(&mut self) -> Result<Command> {
        if self.eat_any(&DATABASE) {
            return Ok(Command::AlterDatabase { name: self.name()?, change: self.database_change()? });
        }
        let view = self.choose(&[("TABLE", false), ("VIEW", true)]);
        let view = view.ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let name = self.name()?;
        let change = match self.common_change()? {
            Some(change) => change,
            None if view => return self.view_change(name),
            None if self.eat("RECOVER PARTITIONS") => {
                return Ok(Command::Repair { table: name, add: true, drop: false });
            }
            None => self.table_change()?,
        };
        Ok(Command::AlterTable { name, view, change })
    }

    fn database_change(&mut self) -> Result<AlterDatabase> {
        if self.eat_any(&["SET DBPROPERTIES", "SET PROPERTIES"]) {
            return self.properties().map(AlterDatabase::SetProperties);
        }
        if self.eat_any(&["UNSET DBPROPERTIES", "UNSET PROPERTIES"]) {
            return self.tuple(Self::property_key).map(AlterDatabase::UnsetProperties);
        }
        self.expect("SET LOCATION")?;
        self.string().map(AlterDatabase::SetLocation)
    }

    /// A change that both tables and views take.
    fn common_change(&mut self) -> Result<Option<AlterTable>> {
        Ok(Some(if self.eat("RENAME TO") {
            AlterTable::Rename(self.name()?)
        } else if self.eat("SET TBLPROPERTIES") {
            AlterTable::SetProperties(self.properties()?)
        } else if self.eat("UNSET TBLPROPERTIES") {
            AlterTable::UnsetProperties { if_exists: self.eat("IF EXISTS"), keys: self.tuple(Self::property_key)? }
        } else {
            return Ok(None);
        }))
    }

    fn view_change(&mut self, name: Name) -> Result<Command> {
        if self.eat("WITH SCHEMA") {
            return Ok(Command::AlterViewSchemaMode { name, mode: self.schema_mode()? });
        }
        self.eat("AS");
        Ok(Command::AlterViewQuery { name, query: Box::new(self.sourced(Self::query)?) })
    }

    fn table_change(&mut self) -> Result<AlterTable> {
        let partition = self.partition_spec()?;
        if let Some(location) = self.after("SET LOCATION", Self::string)? {
            return Ok(AlterTable::SetLocation { partition, location });
        }
        if let Some(properties) = self.after("SET SERDEPROPERTIES", Self::properties)? {
            return Ok(AlterTable::SetSerde { partition, serde: None, properties });
        }
        if let Some(serde) = self.after("SET SERDE", Self::string)? {
            let properties = self.after("WITH SERDEPROPERTIES", Self::properties)?.unwrap_or_default();
            return Ok(AlterTable::SetSerde { partition, serde: Some(serde), properties });
        }
        if !partition.is_empty() {
            self.expect("RENAME TO")?;
            return Ok(AlterTable::RenamePartition { from: partition, to: self.required_partition()? });
        }
        Ok(if self.eat_any(&["ADD COLUMNS", "ADD COLUMN"]) {
            AlterTable::AddColumns(self.tuple_or_list(Self::new_column)?)
        } else if self.eat("REPLACE COLUMNS") {
            AlterTable::ReplaceColumns(self.column_definitions()?)
        } else if self.eat_any(&["DROP COLUMNS", "DROP COLUMN"]) {
            AlterTable::DropColumns { if_exists: self.eat("IF EXISTS"), columns: self.tuple_or_list(Self::name)? }
        } else if self.eat("RENAME COLUMN") {
            let column = self.name()?;
            self.expect("TO")?;
            AlterTable::RenameColumn { column, to: self.declared_identifier()? }
        } else if self.eat_any(&["ALTER", "CHANGE"]) {
            self.column_changes()?
        } else if self.eat("DEFAULT COLLATION") {
            AlterTable::SetCollation(self.collation()?)
        } else {
            self.partition_changes()?
        })
    }

    fn new_column(&mut self) -> Result<ColumnDefinition> {
        if self.peek(1) == "." {
            bail!("UNSUPPORTED_FEATURE.TABLE_OPERATION", "A field cannot be added to a struct. Add a whole column.");
        }
        let column = self.column_definition()?;
        self.refuse_position()?;
        Ok(column)
    }

    fn refuse_position(&self) -> Result<()> {
        if matches!(self.peek(0), "FIRST" | "AFTER") {
            bail!("UNSUPPORTED_FEATURE.TABLE_OPERATION", "Columns keep their order. Remove FIRST or AFTER.");
        }
        Ok(())
    }

    fn column_changes(&mut self) -> Result<AlterTable> {
        self.eat("COLUMN");
        let mut changes = Vec::new();
        loop {
            let column = self.name()?;
            self.refuse_position()?;
            match self.column_change()? {
                Some(change) => changes.push((column, change)),
                None if changes.is_empty() && !self.at_statement_end(0) => {
                    return Ok(AlterTable::ChangeColumn { column, to: self.new_column()? });
                }
                None => bail!("INVALID_STATEMENT_OR_CLAUSE", "Say what to change: TYPE, COMMENT, SET or DROP."),
            }
            if !self.eat(",") {
                return Ok(AlterTable::AlterColumns(changes));
            }
        }
    }

    fn column_change(&mut self) -> Result<Option<AlterColumn>> {
        Ok(if self.eat("TYPE") {
            Some(AlterColumn::Type(self.data_type()?))
        } else if self.is_string(1) && self.eat("COMMENT") {
            Some(AlterColumn::Comment(self.string()?))
        } else if self.eat("SET DEFAULT") {
            Some(AlterColumn::Default(Some(self.sourced(Self::expression)?)))
        } else if self.eat("DROP DEFAULT") {
            Some(AlterColumn::Default(None))
        } else {
            self.choose(&[("SET NOT NULL", false), ("DROP NOT NULL", true)]).map(AlterColumn::Nullable)
        })
    }

    fn partition_changes(&mut self) -> Result<AlterTable> {
        if matches!(self.peek(1), "CONSTRAINT" | "BY" | "FILEFORMAT") {
            return Err(Error::unsupported(format_args!("ALTER TABLE ... {} {}", self.peek(0), self.peek(1))));
        }
        if self.eat("DROP") {
            let if_exists = self.eat("IF EXISTS");
            let partitions = self.list(Self::required_partition)?;
            return Ok(AlterTable::DropPartitions { partitions, if_exists, purge: self.eat("PURGE") });
        }
        if !self.eat("ADD") {
            return Err(self.expected("ADD, DROP, ALTER, RENAME, SET or UNSET"));
        }
        let if_not_exists = self.eat("IF NOT EXISTS");
        let mut partitions = Vec::new();
        while partitions.is_empty() || self.sees("PARTITION") {
            partitions.push((self.required_partition()?, self.after("LOCATION", Self::string)?));
        }
        Ok(AlterTable::AddPartitions { partitions, if_not_exists })
    }

    fn required_partition(&mut self) -> Result<PartitionSpec> {
        if self.sees("PARTITION (") { self.partition_spec() } else { Err(self.expected("PARTITION (...)")) }
    }
}
