//! INSERT: lines the columns of a query up with those of a table.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use firesteel_catalog::{Column, Table};
use firesteel_common::{DataType, Error, Field, Result, bail, error};
use firesteel_functions::{Typed, cast};
use firesteel_plan::{Write, WriteTarget};
use firesteel_syntax::ast::{self, ExprKind, InsertTarget, QueryBody, Source};
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::command::storage::storage_of;
use crate::relation::{Attribute, Relation};
use crate::scope::Env;

impl Analyzer<'_> {
    pub fn inserts(&self, with: Option<&ast::With>, inserts: &[ast::Insert]) -> Result<Vec<Write>> {
        let writes = self.with_ctes(with, Env::default(), |env| {
            inserts.iter().map(|insert| self.insert(insert, env).map_err(|error| error.at(insert.offset))).collect()
        });
        writes.inspect_err(|_| self.ask_for_mentions(with, inserts.iter().map(|insert| &insert.query)))
    }

    fn insert(&self, insert: &ast::Insert, env: Env<'_>) -> Result<Write> {
        match &insert.target {
            InsertTarget::Table(target) => self.insert_into_table(target, &insert.query, env),
            InsertTarget::Directory { path, format, .. } => {
                let source = self.relation(&insert.query, env)?.into_query()?;
                self.check_distinct(source.columns.iter().map(|column| &column.name))?;
                Ok(Write { target: WriteTarget::Directory(storage_of(format, path.as_ref())?), source })
            }
        }
    }

    fn insert_into_table(&self, target: &ast::InsertTable, query: &ast::Query, env: Env<'_>) -> Result<Write> {
        let table = self.table(&target.name)?.table;
        if table.storage().is_none() {
            bail!("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "{} is a view. Insert into the table under it.", target.name);
        }
        if !target.options.is_empty() {
            return Err(Error::unsupported("options after a table's name. Set them on the table"));
        }
        let static_partition = self.partition_filter(&table, &target.partition)?;
        let stored = table.split_columns().0.len();
        let constants: Vec<_> = std::iter::repeat_n(&None, stored).chain(&static_partition).collect();
        let is_static = |position: &usize| constants[*position].is_some();

        let listed = match target.columns.as_slice() {
            [] => (0..table.columns.len()).filter(|position| !is_static(position)).collect(),
            names => self.positions_of(names.iter(), &table, is_static)?,
        };
        let columns: Vec<_> = listed.iter().map(|position| &table.columns[*position]).collect();
        self.pass.takes_defaults.set(true);
        let source = match self.with_defaults(query, &columns)? {
            Some(query) => self.relation(&query, env)?,
            None => self.relation(query, env)?,
        };
        let positions = match target.by_name {
            true => self.positions_by_name(&source.columns, &table, is_static)?,
            false => check_width(&source.columns, &columns, &table).map(|()| listed)?,
        };

        let mut given = vec![None; table.columns.len()];
        positions.into_iter().zip(&source.columns).for_each(|(position, column)| given[position] = Some(column));
        let by_name = target.by_name || !target.columns.is_empty();
        let mut values = Vec::new();
        for ((column, given), constant) in table.columns.iter().zip(given).zip(constants) {
            let Field { name, data_type, .. } = &column.field;
            let value = match (given, constant) {
                (Some(given), _) if by_name => self.with_fields_by_name(given.typed(), data_type, name)?,
                (Some(given), _) => given.typed(),
                (None, Some(Some(text))) => self.coerce(Typed::string(text), &data_type.without_lengths())?,
                (None, Some(None)) => Typed::null(DataType::Null)?,
                (None, None) => self.standalone(&self.default_of(column)?).map_err(Error::without_place)?,
            };
            values.push((
                cast::assign(value, name, data_type, &self.context)?.expr,
                self.stored_attribute(&column.field),
            ));
        }
        let source = Relation::projected(source.plan, values)?.into_query()?;
        let (overwrite, only_if_absent) = (target.overwrite, target.if_not_exists);
        Ok(Write {
            target: WriteTarget::Insert { table: Arc::clone(&table), overwrite, static_partition, only_if_absent },
            source,
        })
    }

    /// The text under which a partition column holds this constant. `None` is NULL.
    pub fn static_partition_text(&self, value: &ast::Expr, column: &Field) -> Result<Option<String>> {
        if is_default(value) {
            bail!(
                "REF_DEFAULT_VALUE_IS_NOT_ALLOWED_IN_PARTITION",
                "A PARTITION clause cannot use DEFAULT. Give a value."
            );
        }
        let written = self.coerce(self.standalone(value)?, &DataType::String)?;
        let typed = self.coerce(written, &column.data_type.without_lengths())?;
        let stored = cast::assign(typed, &column.name, &column.data_type, &self.context)?;
        match self.coerce(stored, &DataType::String)?.constant().map_err(|error| error.at(value.offset))? {
            Some(ScalarValue::Utf8View(text)) => Ok(text),
            _ => bail!(
                "INVALID_PARTITION_VALUE",
                "The value of the partition column `{}` must be a constant.",
                column.name
            ),
        }
    }

    fn positions_of<'n>(
        &self,
        names: impl Iterator<Item = &'n String>,
        table: &Table,
        is_static: impl Fn(&usize) -> bool,
    ) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for name in names {
            let Some(position) = table.columns.iter().position(|column| self.same(&column.field.name, name)) else {
                let columns: Vec<_> = table.columns.iter().map(|column| self.stored_attribute(&column.field)).collect();
                return Err(crate::expression::unresolved_column(&ast::Name::single(name, 0), &columns).without_place());
            };
            if is_static(&position) {
                bail!(
                    "STATIC_PARTITION_COLUMN_IN_INSERT_COLUMN_LIST",
                    "The column `{name}` has a value in the PARTITION clause, so the query cannot give it another."
                );
            }
            if positions.contains(&position) {
                bail!("COLUMN_ALREADY_EXISTS", "The column `{name}` is given twice.");
            }
            positions.push(position);
        }
        Ok(positions)
    }

    fn positions_by_name(
        &self,
        given: &[Attribute],
        table: &Table,
        is_static: impl Fn(&usize) -> bool,
    ) -> Result<Vec<usize>> {
        let is_known = |name: &&String| table.columns.iter().any(|column| self.same(&column.field.name, name));
        let extra = given.iter().map(|column| &column.name).filter(|name| !is_known(name)).join(", ");
        if given.len() > table.columns.len() {
            check_width(given, &table.columns.iter().collect_vec(), table)?;
        }
        if !extra.is_empty() {
            bail!("INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS", "{} has no columns named: {extra}.", table.name);
        }
        self.positions_of(given.iter().map(|column| &column.name), table, is_static)
    }

    /// Where columns are matched by name, so are the fields of structs.
    fn with_fields_by_name(&self, value: Typed, wanted: &DataType, path: &str) -> Result<Typed> {
        if in_same_order(self, &value.data_type, wanted) {
            return Ok(value);
        }
        let (given, fields) = match (&value.data_type, wanted) {
            (DataType::Struct(given), DataType::Struct(fields)) => (given, fields),
            (_, DataType::Array(element)) => {
                return self.call_with_lambda("transform", value, 1, |parts| {
                    self.with_fields_by_name(parts[0].clone(), element, path)
                });
            }
            (_, DataType::Map(key, entry)) => {
                let keys = |parts: &[Typed]| self.with_fields_by_name(parts[0].clone(), key, path);
                let values = |parts: &[Typed]| self.with_fields_by_name(parts[1].clone(), entry, path);
                let value = self.call_with_lambda("transform_keys", value, 2, keys)?;
                return self.call_with_lambda("transform_values", value, 2, values);
            }
            _ => return Ok(value),
        };
        if let Some(extra) = given.iter().find(|it| !fields.iter().any(|field| self.same(&field.name, &it.name))) {
            bail!("INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_STRUCT_FIELDS", "`{path}` has no field `{}`.", extra.name);
        }
        let mut ordered = Vec::new();
        for Field { name, data_type, .. } in fields.iter() {
            if !given.iter().any(|it| self.same(&it.name, name)) {
                bail!("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA", "The query has no value for `{path}`.`{name}`.");
            }
            let field = self.fields_of(value.clone(), std::slice::from_ref(name))?;
            let field = self.with_fields_by_name(field, data_type, &format!("{path}`.`{name}"))?;
            ordered.push(Typed { name: Some(name.clone()), ..field });
        }
        self.context.call("when", vec![self.context.call("isnotnull", vec![value])?, self.row(ordered)?])
    }

    /// The column's default, or else NULL, in the column's type.
    fn default_of(&self, column: &Column) -> Result<ast::Expr> {
        let value =
            firesteel_syntax::parse_expression(column.default.as_deref().unwrap_or("NULL"), &self.context.settings)?;
        let kind = ExprKind::Cast { value: Box::new(value), to: column.field.data_type.clone(), is_try: false };
        Ok(ast::Expr { kind, offset: 0 })
    }

    /// The query with a value for each DEFAULT in its select list or VALUES, if it has any.
    fn with_defaults(&self, query: &ast::Query, columns: &[&Column]) -> Result<Option<ast::Query>> {
        let select = match &query.body {
            QueryBody::Select(select) => select,
            QueryBody::Nested(inner) => {
                let nested = |inner| ast::Query { body: QueryBody::Nested(Box::new(inner)), ..query.clone() };
                return Ok(self.with_defaults(inner, columns)?.map(nested));
            }
            QueryBody::SetOperation { .. } => return Ok(None),
        };
        let rows = match &select.from {
            Some(ast::Relation { source: Source::Values(rows), .. }) => rows.as_slice(),
            _ => &[],
        };
        if !rows.iter().flatten().chain(&select.items).any(|item| is_default(&item.expr)) {
            return Ok(None);
        }
        let mut select = select.clone();
        let rows = match &mut select.from {
            Some(ast::Relation { source: Source::Values(rows), .. }) => rows.as_mut_slice(),
            _ => &mut [],
        };
        for row in rows.iter_mut().chain([&mut select.items]) {
            for (item, column) in row.iter_mut().zip(columns).filter(|(item, _)| is_default(&item.expr)) {
                item.expr = self.default_of(column)?;
            }
        }
        Ok(Some(ast::Query { body: QueryBody::Select(select), ..query.clone() }))
    }
}

fn is_default(expr: &ast::Expr) -> bool {
    matches!(&expr.kind, ExprKind::Column(name) if name.is_default())
}

/// Whether every struct in `given` has the fields of the one in `wanted`, in the same order.
fn in_same_order(analyzer: &Analyzer<'_>, given: &DataType, wanted: &DataType) -> bool {
    match (given, wanted) {
        (DataType::Array(a), DataType::Array(b)) => in_same_order(analyzer, a, b),
        (DataType::Map(a, x), DataType::Map(b, y)) => in_same_order(analyzer, a, b) && in_same_order(analyzer, x, y),
        (DataType::Struct(a), DataType::Struct(b)) => {
            let same = |(a, b): (&Field, &Field)| {
                analyzer.same(&a.name, &b.name) && in_same_order(analyzer, &a.data_type, &b.data_type)
            };
            a.len() == b.len() && a.iter().zip(b.iter()).all(same)
        }
        _ => true,
    }
}

fn check_width(given: &[Attribute], wanted: &[&Column], table: &Table) -> Result<()> {
    let detail = || {
        let wanted = wanted.iter().map(|column| &column.field.name).join(", ");
        let given = given.iter().map(|column| &column.name).join(", ");
        format!("{} takes the columns ({wanted}), but the query gives ({given}).", table.name)
    };
    match given.len().cmp(&wanted.len()) {
        std::cmp::Ordering::Equal => Ok(()),
        std::cmp::Ordering::Less => Err(error!("INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS", "{}", detail())),
        std::cmp::Ordering::Greater => {
            Err(error!("INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS", "{}", detail()))
        }
    }
}
