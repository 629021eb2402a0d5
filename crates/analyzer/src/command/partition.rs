//! Commands on a table's partitions and files.

use firesteel_catalog::{Partition, PartitionValues, Table};
use firesteel_common::{Result, bail, error};
use firesteel_plan::command::{Command, Maintenance, PartitionFilter};
use firesteel_syntax::ast::{self, AlterTable, AnalyzeScope};

use super::storage::location;
use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    /// A column that is named without a value selects every partition, like one that is not named.
    pub(crate) fn partition_filter(&self, table: &Table, spec: &ast::PartitionSpec) -> Result<PartitionFilter> {
        let columns = table.split_columns().1;
        if !spec.is_empty() {
            check_partitioned(table)?;
        }
        let mut filter = vec![None; columns.len()];
        for (name, value) in spec {
            let position = columns.iter().position(|column| self.same(&column.field.name, name));
            let position = position.ok_or_else(|| {
                error!("PARTITIONS_NOT_FOUND", "`{name}` is not a partition column of {}.", table.name)
            })?;
            filter[position] =
                value.as_ref().map(|value| self.static_partition_text(value, &columns[position].field)).transpose()?;
        }
        Ok(filter)
    }

    pub(super) fn whole_partition(&self, table: &Table, spec: &ast::PartitionSpec) -> Result<PartitionValues> {
        self.partition_filter(table, spec)?.into_iter().collect::<Option<_>>().ok_or_else(|| {
            error!(
                "INVALID_PARTITION_OPERATION",
                "Give a value to every partition column of {}, in PARTITION (...).", table.name
            )
        })
    }

    /// `None` for a change to the table itself.
    pub(super) fn partition_change(&self, table: &Table, change: &AlterTable) -> Result<Option<Maintenance>> {
        let values = |spec| self.whole_partition(table, spec);
        Ok(Some(match change {
            AlterTable::AddPartitions { partitions, if_not_exists } => {
                let partitions = partitions.iter().map(|(spec, location)| {
                    Ok(Partition { values: values(spec)?, location: location.clone(), statistics: None })
                });
                Maintenance::AddPartitions {
                    partitions: partitions.collect::<Result<_>>()?,
                    if_not_exists: *if_not_exists,
                }
            }
            AlterTable::DropPartitions { partitions, if_exists, .. } => {
                let filters = partitions.iter().map(|spec| self.valued_filter(table, spec)).collect::<Result<_>>()?;
                Maintenance::DropPartitions { filters, if_exists: *if_exists }
            }
            AlterTable::RenamePartition { from, to } => {
                Maintenance::RenamePartition { from: values(from)?, to: values(to)? }
            }
            AlterTable::SetLocation { partition, location: to } if !partition.is_empty() => {
                Maintenance::RelocatePartition { partition: values(partition)?, location: location(Some(to))? }
            }
            _ => return Ok(None),
        }))
    }

    /// For commands that delete, where a forgotten value must not select everything.
    fn valued_filter(&self, table: &Table, spec: &ast::PartitionSpec) -> Result<PartitionFilter> {
        if let Some((name, _)) = spec.iter().find(|(_, value)| value.is_none()) {
            bail!("INVALID_SQL_SYNTAX.EMPTY_PARTITION_VALUE", "Give the partition column `{name}` a value.");
        }
        self.partition_filter(table, spec)
    }

    pub(super) fn truncate(&self, name: &ast::Name, partition: &ast::PartitionSpec) -> Result<Command> {
        let table = self.base_table(name, "TRUNCATE TABLE")?;
        if table.storage().is_some_and(|storage| storage.external) {
            bail!(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "{name} is external, and an external table's files are never deleted."
            );
        }
        Ok(Command::Maintain { task: Maintenance::Truncate(self.valued_filter(&table, partition)?), table })
    }

    pub(super) fn repair(&self, name: &ast::Name, add: bool, drop: bool) -> Result<Command> {
        let table = self.base_table(name, "REPAIR TABLE")?;
        if table.split_columns().1.is_empty() {
            bail!("NOT_A_PARTITIONED_TABLE", "{name} has no partition columns, so there is nothing to repair.");
        }
        Ok(Command::Maintain { table, task: Maintenance::Repair { add, drop } })
    }

    pub(super) fn load(
        &self,
        name: &ast::Name,
        partition: &ast::PartitionSpec,
        path: &str,
        overwrite: bool,
        keep_source: bool,
    ) -> Result<Command> {
        let table = self.base_table(name, "LOAD DATA")?;
        let partition = self.whole_partition(&table, partition)?;
        Ok(Command::Maintain {
            table,
            task: Maintenance::Load { path: path.to_owned(), partition, overwrite, keep_source },
        })
    }

    pub(super) fn analyze_table(
        &self,
        name: &ast::Name,
        partition: &ast::PartitionSpec,
        scope: &AnalyzeScope,
    ) -> Result<Command> {
        let table = self.table(name)?.table;
        if table.is_view() {
            bail!("UNSUPPORTED_FEATURE.ANALYZE_VIEW", "{name} is a view. Analyze the tables under it.");
        }
        let columns = match scope {
            AnalyzeScope::Size | AnalyzeScope::Rows => Vec::new(),
            AnalyzeScope::AllColumns => table.fields(),
            AnalyzeScope::Columns(names) => {
                let field =
                    |name: &String| Ok(table.columns[self.defined(name, &table.columns, "analyzed")?].field.clone());
                names.iter().map(field).collect::<Result<_>>()?
            }
        };
        if let Some(field) = columns.iter().find(|field| field.data_type.is_nested()) {
            bail!("UNSUPPORTED_FEATURE.ANALYZE_UNSUPPORTED_COLUMN_TYPE", "`{}` is nested. Leave it out.", field.name);
        }
        let by_partition = !partition.is_empty() && columns.is_empty();
        let partitions = by_partition.then(|| self.partition_filter(&table, partition)).transpose()?;
        Ok(Command::Maintain {
            table,
            task: Maintenance::Analyze { partitions, count_rows: *scope != AnalyzeScope::Size, columns },
        })
    }

    pub(super) fn optimize(&self, name: &ast::Name, filter: Option<&ast::Expr>) -> Result<Command> {
        let table = self.base_table(name, "OPTIMIZE")?;
        if let Some(filter) = filter {
            let condition = self.over_table(filter, &table)?.expr;
            let in_files = |name: &str| table.split_columns().0.iter().any(|column| column.field.name == name);
            if condition.is_volatile() || condition.column_refs().iter().any(|column| in_files(&column.name)) {
                bail!(
                    "NON_PARTITION_COLUMN",
                    "OPTIMIZE takes whole partitions, so WHERE can depend only on partition columns."
                );
            }
        }
        Ok(Command::Maintain {
            table,
            task: Maintenance::Optimize(self.query(&ast::Query::table(name, filter.cloned()))?),
        })
    }
}

pub(super) fn check_partitioned(table: &Table) -> Result<()> {
    if table.split_columns().1.is_empty() {
        bail!("INVALID_PARTITION_OPERATION.PARTITION_SCHEMA_IS_EMPTY", "{} has no partition columns.", table.name);
    }
    Ok(())
}
