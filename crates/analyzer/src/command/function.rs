//! CREATE, DROP and DESCRIBE FUNCTION. Calls are in `expression/sql_function.rs`.

use std::sync::Arc;

use firesteel_catalog::{Column, Function, Returns};
use firesteel_common::{Error, Field, Result, TableName, bail, error};
use firesteel_functions::{cast, lookup};
use firesteel_plan::command::{Command, Show};
use firesteel_syntax::ast::{self, Existing, FunctionBody};
use itertools::Itertools;

use super::constant::has_subquery;
use crate::analyzer::Analyzer;
use crate::expression::unresolved_routine;
use crate::scope::Env;

impl Analyzer<'_> {
    fn function_name(&self, name: &ast::Name, temporary: bool) -> Result<TableName> {
        if temporary { Ok(TableName::new("", name.last())) } else { self.table_name(name) }
    }

    pub(super) fn create_function(&self, create: &ast::CreateFunction) -> Result<Command> {
        let name = self.function_name(&create.name, create.temporary)?;
        if create.temporary && lookup(&name.table).is_some() {
            bail!("ROUTINE_ALREADY_EXISTS", "{} is a built-in function. Choose another name.", create.name);
        }
        check_fields(create.parameters.iter().map(|parameter| &parameter.field), "DUPLICATE_ROUTINE_PARAMETER_NAMES")?;
        let parameters = self.parameters(&create.parameters)?;
        let arguments =
            parameters.iter().map(|Column { field, .. }| (field.name.clone(), self.stored_attribute(field).typed()));
        let mut body = self.for_function(&name, arguments.collect(), &self.database, &self.context.settings);
        body.sees_temporary = true;
        self.pass.open_functions.borrow_mut().push(name.clone());
        let (returns, volatile) = body.check_body(&create.returns, &create.body.node)?;
        if !create.temporary {
            body.check_nothing_temporary(&name)?;
        }
        let reads_data = body.uses.borrow().data || !body.tables_read().is_empty();
        if reads_data && create.reads_data == Some(false) {
            bail!(
                "INVALID_SQL_FUNCTION_DATA_ACCESS",
                "{} reads tables. Replace CONTAINS SQL with READS SQL DATA.",
                create.name
            );
        }
        let function = Function {
            name,
            parameters,
            returns,
            text: create.body.text.clone(),
            database: self.database.clone(),
            settings: self.settings_to_keep(),
            comment: create.comment.clone(),
            deterministic: create.deterministic.unwrap_or(!volatile),
            reads_data: create.reads_data.unwrap_or(reads_data),
            owner: self.session.user.clone(),
            created_at: self.context.now / 1_000_000,
        };
        let (if_not_exists, replace) = (create.existing == Existing::Keep, create.existing == Existing::Replace);
        Ok(Command::CreateFunction { function: Arc::new(function), if_not_exists, replace })
    }

    fn parameters(&self, written: &[ast::ColumnDefinition]) -> Result<Vec<Column>> {
        if let Some(last) = written.iter().skip_while(|it| it.default.is_none()).find(|it| it.default.is_none()) {
            bail!(
                "USER_DEFINED_FUNCTIONS.NOT_A_VALID_DEFAULT_PARAMETER_POSITION",
                "`{}` follows a parameter with a DEFAULT, so it needs one too.",
                last.field.name
            );
        }
        let parameter = |ast::ColumnDefinition { field, default }: &ast::ColumnDefinition| {
            let field = Field { data_type: field.data_type.without_lengths(), ..field.clone() };
            if let Some(default) = default {
                let value = cast::cast(self.standalone(&default.node)?, &field.data_type, &self.context)?;
                if has_subquery(&value.expr)? {
                    bail!(
                        "USER_DEFINED_FUNCTIONS.NOT_A_VALID_DEFAULT_EXPRESSION",
                        "The DEFAULT of `{}` has a subquery.",
                        field.name
                    );
                }
            }
            Ok(Column { default: default.as_ref().map(|default| default.text.clone()), ..field.into() })
        };
        written.iter().map(parameter).collect()
    }

    /// What the function returns, and whether its value is random.
    fn check_body(&self, returns: &ast::Returns, body: &FunctionBody) -> Result<(Returns, bool)> {
        match (returns, body) {
            (ast::Returns::Scalar(declared), _) => {
                let value = self.scalar_body(body.clone()).map_err(aggregate_in_body)?;
                let data_type = declared.as_ref().unwrap_or(&value.data_type).without_lengths();
                Ok((
                    Returns::Scalar(data_type.clone()),
                    cast::cast(value, &data_type, &self.context)?.expr.is_volatile(),
                ))
            }
            (ast::Returns::Table(declared), FunctionBody::Query(query)) => {
                let rows = self.relation(query, Env::default())?;
                let inferred =
                    || rows.columns.iter().map(|column| Field::new(&column.name, column.data_type.clone())).collect();
                let fields: Vec<_> = if declared.is_empty() { inferred() } else { declared.clone() };
                check_fields(&fields, "DUPLICATE_ROUTINE_RETURNS_COLUMNS")?;
                self.returned_rows(rows, &fields)?;
                Ok((Returns::Table(fields), false))
            }
            (ast::Returns::Table(_), FunctionBody::Expr(_)) => {
                bail!(
                    "USER_DEFINED_FUNCTIONS.SQL_TABLE_UDF_BODY_MUST_BE_A_QUERY",
                    "A table function must RETURN a query."
                )
            }
        }
    }

    pub(super) fn drop_function(&self, name: &ast::Name, if_exists: bool, temporary: bool) -> Result<Command> {
        Ok(Command::DropFunction { name: self.function_name(name, temporary)?, if_exists })
    }

    pub(super) fn describe_function(&self, name: &ast::Name, extended: bool) -> Result<Show> {
        if name.qualifier().is_empty() && lookup(name.last()).is_some() {
            return Ok(Show::BuiltInFunction(name.last().to_lowercase()));
        }
        Ok(Show::Function { function: self.sql_function(name)?.ok_or_else(|| unresolved_routine(name))?, extended })
    }
}

fn aggregate_in_body(error: Error) -> Error {
    match error.class() {
        "UNSUPPORTED_EXPR_FOR_OPERATOR" => {
            error!("USER_DEFINED_FUNCTIONS.CANNOT_CONTAIN_COMPLEX_FUNCTIONS", "{}", error.message())
        }
        _ => error,
    }
}

fn check_fields<'f>(fields: impl IntoIterator<Item = &'f Field> + Clone, if_repeated: &'static str) -> Result<()> {
    if let Some(name) = fields.clone().into_iter().map(|field| field.name.to_lowercase()).duplicates().next() {
        return Err(Error::new(if_repeated, format!("The name `{name}` comes twice. Rename one.")));
    }
    match fields.into_iter().find(|field| !field.nullable) {
        Some(field) => {
            bail!("USER_DEFINED_FUNCTIONS.NOT_NULL_ON_FUNCTION_PARAMETERS", "`{}` cannot be NOT NULL.", field.name)
        }
        None => Ok(()),
    }
}
