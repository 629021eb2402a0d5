//! ALTER TABLE, and the forms of ALTER VIEW that are the same.

use std::sync::Arc;

use firesteel_catalog::{Body, COLLATION, Column, Format, Storage, Table};
use firesteel_common::{DataType, Error, Result, TableName, bail, closest, error};
use firesteel_plan::command::Command;
use firesteel_syntax::ast::{self, AlterColumn, AlterTable};

use super::storage::{check_table_key, hive_format, location, table_properties};
use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub(super) fn alter_table(&self, name: &ast::Name, view: bool, change: &AlterTable) -> Result<Command> {
        let from = match (view, change) {
            (true, _) => self.existing_view(name)?,
            (false, AlterTable::Rename(_)) => self.table(name)?.table,
            (false, _) => self.base_table(name, "ALTER TABLE")?,
        };
        if let AlterTable::Rename(to) = change {
            return self.rename(from, to);
        }
        if from.is_temporary() {
            bail!("EXPECT_PERMANENT_VIEW_NOT_TEMP", "{name} is temporary, and so has no properties.");
        }
        if let Some(task) = self.partition_change(&from, change)? {
            return Ok(Command::Maintain { table: from, task });
        }
        let mut to = Table::clone(&from);
        self.redefine(&mut to, change)?;
        Ok(Command::Redefine { from, to: Box::new(to) })
    }

    fn rename(&self, table: Arc<Table>, to: &ast::Name) -> Result<Command> {
        let new = TableName::new(&table.name.database, to.last());
        if !to.qualifier().is_empty() && self.table_name(to)? != new {
            return Err(Error::unsupported("moving a table to another database. Use CREATE TABLE ... AS SELECT"));
        }
        Ok(Command::Rename { table, to: new })
    }

    fn redefine(&self, table: &mut Table, change: &AlterTable) -> Result<()> {
        match change {
            AlterTable::SetProperties(pairs) => {
                table.properties.extend(table_properties(pairs)?);
                table.comment = table.properties.remove("comment").or(table.comment.take());
            }
            AlterTable::UnsetProperties { keys, .. } => {
                keys.iter().try_for_each(|key| check_table_key(key))?;
                table.properties.retain(|key, _| !keys.contains(key));
                table.comment.take_if(|_| keys.iter().any(|key| key == "comment"));
            }
            AlterTable::SetComment(comment) => table.comment.clone_from(comment),
            AlterTable::SetCollation(name) => drop(table.properties.insert(COLLATION.to_owned(), name.clone())),
            AlterTable::AddColumns(columns) => self.add_columns(table, columns)?,
            AlterTable::AlterColumns(changes) => {
                changes.iter().try_for_each(|(name, change)| self.alter_column(table, name, change))?;
            }
            AlterTable::ChangeColumn { column, to } => {
                if !self.same(column.last(), &to.field.name) {
                    bail!("NOT_SUPPORTED_CHANGE_COLUMN", "The files know {column} by its name, so it cannot change.");
                }
                let comment = to.field.comment.clone().map(AlterColumn::Comment);
                for change in [AlterColumn::Type(to.field.data_type.clone())].iter().chain(&comment) {
                    self.alter_column(table, column, change)?;
                }
            }
            AlterTable::SetSerde { partition, serde, properties } if partition.is_empty() => {
                let storage = storage_mut(table)?;
                if serde.as_deref().map(hive_format).transpose()?.is_some_and(|format| format != storage.format) {
                    return Err(Error::unsupported("a change of a table's format. Use CREATE TABLE ... AS SELECT"));
                }
                storage.options.extend(properties.iter().cloned());
            }
            AlterTable::SetSerde { .. } => return Err(Error::unsupported("a partition with a format of its own")),
            AlterTable::SetLocation { location: to, .. } => storage_mut(table)?.location = location(Some(to))?,
            _ => bail!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "The columns of {} cannot be dropped, renamed or replaced. Use CREATE OR REPLACE TABLE ... AS SELECT.",
                table.name
            ),
        }
        Ok(())
    }

    fn add_columns(&self, table: &mut Table, definitions: &[ast::ColumnDefinition]) -> Result<()> {
        if storage_mut(table)?.format == Format::Lines {
            bail!("UNSUPPORTED_FEATURE.TABLE_OPERATION", "A table made with USING text has one column.");
        }
        for definition in definitions {
            let mut column = self.column(definition, table.properties.get(COLLATION))?;
            if let Some(default) = &definition.default {
                column.existing_default = Some(self.constant_text(self.default_value(default, &column.field)?)?);
            }
            table.columns.insert(table.split_columns().0.len(), column);
        }
        self.check_distinct(table.columns.iter().map(|column| &column.field.name))
    }

    pub(super) fn column_position(&self, table: &Table, name: &ast::Name) -> Result<usize> {
        let first = name.parts.first().map_or("", String::as_str);
        let names = table.columns.iter().map(|column| column.field.name.as_str());
        let position = names.clone().position(|column| self.same(column, first)).ok_or_else(|| {
            let similar = closest(first, names, 5).join("`, `");
            error!("UNRESOLVED_COLUMN.WITH_SUGGESTION", "There is no column {name}. Did you mean one of `{similar}`?")
        })?;
        if name.parts.len() > 1 {
            bail!("UNSUPPORTED_FEATURE.TABLE_OPERATION", "{name} is a field of a column. Name the whole column.");
        }
        Ok(position)
    }

    fn alter_column(&self, table: &mut Table, name: &ast::Name, change: &AlterColumn) -> Result<()> {
        let position = self.column_position(table, name)?;
        if position >= table.split_columns().0.len() {
            bail!(
                "CANNOT_ALTER_PARTITION_COLUMN",
                "{name} is a partition column of {}, and cannot change.",
                table.name
            );
        }
        let buckets = table.storage().and_then(|storage| storage.buckets.as_ref());
        let is_bucketed = buckets.is_some_and(|buckets| buckets.columns.contains(&table.columns[position].field.name));
        let Column { field, default, .. } = &mut table.columns[position];
        match change {
            AlterColumn::Type(to) if is_bucketed && *to != field.data_type => {
                bail!("CANNOT_ALTER_COLLATION_BUCKET_COLUMN", "The buckets follow {name}, so its type cannot change.")
            }
            AlterColumn::Type(to) if uncollated(to) == uncollated(&field.data_type) => field.data_type = to.clone(),
            AlterColumn::Type(to) => {
                let (from, to) = (field.data_type.sql(), to.sql());
                bail!("NOT_SUPPORTED_CHANGE_COLUMN", "The files hold {name} as {from}, so it cannot become {to}.")
            }
            AlterColumn::Comment(comment) => field.comment = Some(comment.clone()),
            AlterColumn::Nullable(true) => {}
            AlterColumn::Nullable(false) => {
                bail!("UNSUPPORTED_FEATURE.TABLE_OPERATION", "Tables of plain files have no NOT NULL constraint.")
            }
            AlterColumn::Default(new) => {
                new.iter().try_for_each(|new| self.default_value(new, field).map(drop))?;
                *default = new.as_ref().map(|new| new.text.clone());
            }
        }
        Ok(())
    }
}

fn uncollated(data_type: &DataType) -> DataType {
    data_type
        .map_leaves(&|leaf| if matches!(leaf, DataType::CollatedString(_)) { DataType::String } else { leaf.clone() })
}

fn storage_mut(table: &mut Table) -> Result<&mut Storage> {
    match &mut table.body {
        Body::Files(storage) => Ok(storage),
        Body::View(_) => Err(Error::internal("a view has no files")),
    }
}
