//! INSERT, CREATE TABLE AS SELECT and INSERT OVERWRITE DIRECTORY: stage the files, then commit them.

use std::sync::Arc;

use firesteel_catalog::{Body, PartitionValues, Storage, Table};
use firesteel_common::settings::Value;
use firesteel_common::settings::files::{self, PartitionOverwrite};
use firesteel_common::{Field, Result, Settings, TableName, same_name};
use firesteel_plan::{Query, Write, WriteTarget};
use firesteel_tables::format;
use firesteel_tables::warehouse::{PartitionFilter, Replaces, StagedFile, Transaction, Warehouse};
use firesteel_tables::write::{WriteSpec, WrittenFile, write_files};

use crate::execution::{Execution, Prepared};
use crate::result::Output;

/// How a transaction ends.
enum Ending {
    Insert { named: Option<PartitionValues> },
    Create { replace: bool },
    ReplaceFolder,
}

/// The branches of a multi-insert all stage their files before the first commits.
pub(crate) async fn run(writes: Vec<Write>, execution: &Execution) -> Result<Output> {
    let settings = execution.settings()?;
    let mut begun = Vec::new();
    for Write { target, source } in writes {
        let transaction =
            execution.share().blocking(|| begin(target, &source.columns, execution.warehouse(), &settings))?;
        begun.extend(transaction.map(|(transaction, ending)| (transaction, ending, source)));
    }
    let mut staged = Vec::new();
    for (transaction, ending, source) in begun {
        let files = stage(&transaction, source, execution).await?;
        staged.push((transaction, ending, files));
    }
    execution.change(|_| {
        staged.into_iter().try_for_each(|(transaction, ending, written)| {
            let (summary, files) = (summary(transaction.table(), &written), staged_files(written));
            match ending {
                Ending::Insert { named } => transaction.commit(&files, named)?,
                Ending::Create { replace } => transaction.create(&files, replace)?,
                Ending::ReplaceFolder => transaction.replace_folder(&files)?,
            }
            execution.log(summary);
            Ok(())
        })
    })?;
    Ok(Output::nothing())
}

/// `None` where IF NOT EXISTS leaves nothing to do.
fn begin(
    target: WriteTarget,
    columns: &[Field],
    warehouse: &Arc<Warehouse>,
    settings: &Settings,
) -> Result<Option<(Transaction, Ending)>> {
    Ok(Some(match target {
        WriteTarget::Insert { table, overwrite, static_partition, only_if_absent } => {
            let named: Option<PartitionValues> = static_partition.iter().cloned().collect();
            if only_if_absent
                && warehouse.catalog().partitions(&table.name)?.iter().any(|old| Some(&old.values) == named.as_ref())
            {
                return Ok(None);
            }
            let replaces = match overwrite {
                true => overwritten(&table, static_partition, settings),
                false => Replaces::Nothing,
            };
            (warehouse.begin(table, replaces)?, Ending::Insert { named })
        }
        WriteTarget::Create { table, if_not_exists, replace } => {
            if if_not_exists && warehouse.catalog().table(&table.name)?.is_some() {
                return Ok(None);
            }
            let mut table = Arc::unwrap_or_clone(table);
            if let Body::Files(storage) = &mut table.body
                && !storage.location.is_empty()
            {
                let database = warehouse.table_location(&table.name)?;
                storage.location = warehouse.check_location_under(&format!("{database}/.."), &storage.location)?;
            }
            check_format(&table)?;
            (warehouse.begin_create(table, replace)?, Ending::Create { replace })
        }
        WriteTarget::Directory(storage) => {
            let table =
                folder_table(Storage { location: warehouse.check_location(&storage.location)?, ..storage }, columns);
            check_format(&table)?;
            (warehouse.begin_folder(table)?, Ending::ReplaceFolder)
        }
    }))
}

/// A Hive table is always overwritten dynamically. For others, the table's own option goes before the setting.
fn overwritten(table: &Table, filter: PartitionFilter, settings: &Settings) -> Replaces {
    let dynamic = table.storage().is_some_and(|storage| {
        let option = storage.options.iter().find(|(key, _)| same_name(key, "partitionOverwriteMode"));
        let mode = option.and_then(|(_, mode)| PartitionOverwrite::parse(mode).ok());
        storage.hive || mode.unwrap_or_else(|| settings.get(&files::PARTITION_OVERWRITE)) == PartitionOverwrite::Dynamic
    });
    if dynamic { Replaces::WrittenPartitions(filter) } else { Replaces::Partitions(filter) }
}

fn check_format(table: &Table) -> Result<()> {
    table.storage().map_or(Ok(()), |storage| format::check(storage, &table.columns))
}

fn folder_table(storage: Storage, columns: &[Field]) -> Table {
    Table {
        id: String::new(),
        name: TableName::new("", ""),
        columns: columns.iter().cloned().map(Into::into).collect(),
        body: Body::Files(storage),
        comment: None,
        owner: String::new(),
        created_at: 0,
        properties: Default::default(),
        statistics: None,
    }
}

pub(crate) async fn stage(transaction: &Transaction, source: Query, execution: &Execution) -> Result<Vec<WrittenFile>> {
    let spec = WriteSpec {
        table: Arc::clone(transaction.table()),
        settings: execution.settings()?,
        folder: transaction.folder().to_owned(),
        user_distributed: firesteel_exec::is_user_distributed(&source.plan),
    };
    let Prepared { plan, context } = execution.prepare(source).await?;
    write_files(plan, context, spec).await
}

pub(crate) fn staged_files(written: Vec<WrittenFile>) -> Vec<StagedFile> {
    written.into_iter().map(|file| StagedFile { partition: file.partition, path: file.path }).collect()
}

/// The line that a write leaves in its operation log.
pub(crate) fn summary(table: &Table, files: &[WrittenFile]) -> String {
    let mut sizes: Vec<_> = files.iter().map(|file| file.bytes).collect();
    sizes.sort_unstable();
    let size = |index: usize| sizes.get(index).copied().unwrap_or(0);
    format!(
        "Wrote {} rows in {} files to {}: {} bytes in all; smallest {}, median {}, largest {}.",
        files.iter().map(|file| file.rows).sum::<u64>(),
        files.len(),
        table.storage().map_or("", |storage| &storage.location),
        sizes.iter().sum::<u64>(),
        size(0),
        size(sizes.len() / 2),
        size(sizes.len().saturating_sub(1)),
    )
}
