//! CREATE TABLE, with columns, with a query, or like another table.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use firesteel_catalog::{Body, Buckets, COLLATION, Column, PROVIDER, Storage, Table};
use firesteel_common::settings::files;
use firesteel_common::{DataType, Error, Field, Result, TableName, bail, error};
use firesteel_functions::{Typed, cast};
use firesteel_plan::command::Command;
use firesteel_plan::{Query, Statement, Write, WriteTarget};
use firesteel_syntax::ast::{self, Existing};

use super::storage::{storage_of, table_properties};
use crate::Need;
use crate::analyzer::Analyzer;

const MAX_BUCKETS: u32 = 100_000;

impl Analyzer<'_> {
    pub(super) fn create_table(&self, create: &ast::CreateTable) -> Result<Statement> {
        let (name, clauses) = (self.table_name(&create.name)?, &create.clauses);
        let if_not_exists = create.existing == Existing::Keep;
        let replace = matches!(create.existing, Existing::Replace | Existing::MustReplace);
        if replace {
            self.check_replaced(&name, create.existing)?;
        }
        let storage = storage_of(&self.or_default_format(&clauses.format), clauses.location.as_ref())?;
        if create.external && !storage.external {
            bail!("INVALID_STATEMENT_OR_CLAUSE", "An EXTERNAL table needs a LOCATION.");
        }
        let source = create.query.as_ref().map(|query| self.query(query)).transpose()?;
        let columns = match &source {
            Some(query) => query.columns.iter().map(|field| stored(field, None).into()).collect(),
            None => {
                let definitions = create.columns.iter().chain(&clauses.partition_columns);
                definitions.map(|column| self.column(column, clauses.collation.as_ref())).collect::<Result<Vec<_>>>()?
            }
        };
        if columns.is_empty() && !storage.external {
            bail!(
                "UNABLE_TO_INFER_SCHEMA",
                "List the columns of {name}, or give the LOCATION of files that have them."
            );
        }
        let (table, order) = self.laid_out(name, columns, storage, clauses)?;
        Ok(match source {
            Some(query) => {
                let target = WriteTarget::Create { table: Arc::new(table), if_not_exists, replace };
                Statement::Write(vec![Write { target, source: reordered(query, &order)? }])
            }
            None => Statement::Command(Command::Create { table: Box::new(table), if_not_exists, replace }),
        })
    }

    fn or_default_format(&self, written: &ast::FormatClauses) -> ast::FormatClauses {
        let is_given =
            written.using.is_some() || written.stored_as.is_some() || written.serde.is_some() || written.delimited;
        match self.context.settings.get(&files::HIVE_BY_DEFAULT) {
            _ if is_given => written.clone(),
            true => ast::FormatClauses { delimited: true, ..written.clone() },
            false => {
                ast::FormatClauses { using: Some(self.context.settings.get(&files::DEFAULT_SOURCE)), ..written.clone() }
            }
        }
    }

    fn check_replaced(&self, name: &TableName, existing: Existing) -> Result<()> {
        match (existing, self.catalog_table(name)?) {
            (Existing::MustReplace, None) => Err(firesteel_catalog::table_not_found(name)),
            (_, Some(old)) if old.is_view() => {
                bail!("WRONG_COMMAND_FOR_OBJECT_TYPE", "{name} is a view, so a table cannot replace it. Drop it first.")
            }
            _ => Ok(()),
        }
    }

    /// The table or view of this name, whatever temporary view may hide it.
    pub(super) fn catalog_table(&self, name: &TableName) -> Result<Option<Arc<Table>>> {
        Ok(self.need(Need::Table(name.clone()))?.map(|found| found.table))
    }

    /// The table with its partition columns moved to the end, and where each of its columns was in `columns`.
    fn laid_out(
        &self,
        name: TableName,
        columns: Vec<Column>,
        mut storage: Storage,
        clauses: &ast::TableClauses,
    ) -> Result<(Table, Vec<usize>)> {
        self.check_distinct(columns.iter().map(|column| &column.field.name))?;
        self.check_distinct(&clauses.partition_names)?;
        let typed = clauses.partition_columns.iter().map(|column| &column.field.name);
        let partitions =
            clauses.partition_names.iter().chain(typed).map(|name| self.defined(name, &columns, "partition"));
        let partitions = partitions.collect::<Result<Vec<_>>>()?;
        if !columns.is_empty() && partitions.len() == columns.len() {
            bail!("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "Files need a column too. Leave one out of PARTITIONED BY.");
        }
        let order: Vec<_> =
            (0..columns.len()).filter(|at| !partitions.contains(at)).chain(partitions.clone()).collect();
        let columns: Vec<_> = order.iter().map(|at| columns[*at].clone()).collect();
        storage.partition_columns = partitions.len();
        let in_files = &columns[..columns.len() - partitions.len()];
        storage.buckets = clauses.buckets.as_ref().map(|buckets| self.buckets(buckets, in_files)).transpose()?;
        let mut table = self.new_table(name, columns, Body::Files(storage));
        describe(&mut table, clauses)?;
        Ok((table, order))
    }

    pub(super) fn defined(&self, name: &str, columns: &[Column], role: &str) -> Result<usize> {
        columns.iter().position(|column| self.same(&column.field.name, name)).ok_or_else(|| {
            error!("COLUMN_NOT_DEFINED_IN_TABLE", "The {role} column `{name}` is not among the columns that it can be.")
        })
    }

    fn buckets(&self, buckets: &ast::Buckets, columns: &[Column]) -> Result<Buckets> {
        if !(1..=MAX_BUCKETS).contains(&buckets.count) {
            bail!("INVALID_BUCKET_COUNT", "A table has 1 to {MAX_BUCKETS} buckets, not {}.", buckets.count);
        }
        let resolve = |names: &[String], role| -> Result<Vec<String>> {
            self.check_distinct(names)?;
            names.iter().map(|name| Ok(columns[self.defined(name, columns, role)?].field.name.clone())).collect()
        };
        let (columns, sorted_by) = (resolve(&buckets.columns, "bucket")?, resolve(&buckets.sorted_by, "sort")?);
        Ok(Buckets { count: buckets.count, columns, sorted_by })
    }

    pub fn check_distinct<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Result<()> {
        let mut seen = HashSet::new();
        let key = |name: &String| if self.case_sensitive { name.clone() } else { name.to_lowercase() };
        match names.into_iter().find(|name| !seen.insert(key(name))) {
            Some(name) => bail!("COLUMN_ALREADY_EXISTS", "There are two columns named `{name}`. Rename one."),
            None => Ok(()),
        }
    }

    pub(super) fn column(&self, definition: &ast::ColumnDefinition, collation: Option<&String>) -> Result<Column> {
        let field = stored(&definition.field, collation);
        if field.data_type.contains(&|part| *part == DataType::CalendarInterval) {
            bail!("UNSUPPORTED_DATATYPE", "Give the INTERVAL of `{}` its units, such as DAY TO SECOND.", field.name);
        }
        if let Some(default) = &definition.default {
            self.default_value(default, &field)?;
        }
        Ok(Column { default: definition.default.as_ref().map(|default| default.text.clone()), ..field.into() })
    }

    /// A DEFAULT, in its column's type.
    pub(super) fn default_value(&self, default: &ast::Sourced<ast::Expr>, field: &Field) -> Result<Typed> {
        let invalid = |class, reason: &str| {
            let message = format!("The DEFAULT {} of `{}` is not valid: {reason}", default.text, field.name);
            Error::new(class, message).at(default.node.offset)
        };
        let mut analyzer = self.nested(&self.database, &self.context.settings);
        analyzer.sees_temporary = false;
        let value = analyzer.standalone(&default.node);
        let value = value.map_err(|error| invalid("INVALID_DEFAULT_VALUE.UNRESOLVED_EXPRESSION", error.message()))?;
        if !value.is_foldable() {
            return Err(invalid("INVALID_DEFAULT_VALUE.NOT_CONSTANT", "give a constant."));
        }
        let stored = cast::assign(value, &field.name, &field.data_type, &self.context);
        let checked = stored.and_then(|stored| stored.constant().map(|_| stored));
        checked.map_err(|error| match error.class() {
            "EXCEED_LIMIT_LENGTH" => error,
            _ => invalid("INVALID_DEFAULT_VALUE.DATA_TYPE", error.message()),
        })
    }

    pub(super) fn create_table_like(&self, create: &ast::CreateTableLike) -> Result<Command> {
        let (source, clauses) = (self.table(&create.source)?.table, &create.clauses);
        let mut storage = storage_of(&self.or_default_format(&clauses.format), clauses.location.as_ref())?;
        if let Some(like) = source.storage() {
            (storage.partition_columns, storage.buckets) = (like.partition_columns, like.buckets.clone());
            if clauses.format == ast::FormatClauses::default() {
                (storage.format, storage.hive, storage.options) = (like.format, like.hive, like.options.clone());
            }
        }
        let copy = |column: &Column| Column { default: column.default.clone(), ..stored(&column.field, None).into() };
        let columns = source.columns.iter().map(copy).collect();
        let mut table = self.new_table(self.table_name(&create.name)?, columns, Body::Files(storage));
        describe(&mut table, clauses)?;
        Ok(Command::Create { table: Box::new(table), if_not_exists: create.if_not_exists, replace: false })
    }
}

/// Files may hold NULL anywhere, so, as in Spark, NOT NULL is not kept.
fn stored(field: &Field, collation: Option<&String>) -> Field {
    let data_type = field.data_type.map_leaves(&|leaf| match (leaf, collation) {
        (DataType::String, Some(collation)) => DataType::collated(collation),
        _ => leaf.clone(),
    });
    Field { data_type, nullable: true, ..field.clone() }
}

fn describe(table: &mut Table, clauses: &ast::TableClauses) -> Result<()> {
    table.properties = table_properties(&clauses.properties)?;
    table.comment = table.properties.remove("comment").or_else(|| clauses.comment.clone());
    table.properties.extend(clauses.collation.clone().map(|name| (COLLATION.to_owned(), name)));
    table.properties.extend(clauses.format.using.clone().map(|name| (PROVIDER.to_owned(), name)));
    Ok(())
}

fn reordered(query: Query, order: &[usize]) -> Result<Query> {
    if order.is_sorted() {
        return Ok(query);
    }
    let slots = query.plan.schema().columns();
    let exprs = order.iter().map(|at| Expr::Column(slots[*at].clone())).collect();
    let plan = LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(query.plan))?);
    Ok(Query { plan, columns: order.iter().map(|at| query.columns[*at].clone()).collect() })
}
