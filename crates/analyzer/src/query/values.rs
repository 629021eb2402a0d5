//! VALUES.

use datafusion::logical_expr::Expr;
use firesteel_common::{DataType, Result, bail, error};
use firesteel_functions::{Typed, coercion};
use firesteel_syntax::ast;
use itertools::Itertools;

use super::set_operation::collations_differ;
use crate::analyzer::Analyzer;
use crate::command::has_subquery;
use crate::node;
use crate::relation::Relation;
use crate::scope::{Clause, Env, Names, Scope};

impl Analyzer<'_> {
    pub(super) fn values(&self, rows: &[Vec<ast::SelectItem>], env: Env<'_>) -> Result<Relation> {
        let no_columns = Names::default();
        let scope = Scope::new(env, Clause::Other, &no_columns);
        let width = rows.first().map_or(0, Vec::len);
        let mut cells: Vec<Vec<Typed>> = vec![Vec::with_capacity(rows.len()); width];
        for (number, row) in rows.iter().enumerate() {
            if row.len() != width {
                bail!(
                    "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH",
                    "Row {} of VALUES has {} columns, but the first has {width}.",
                    number + 1,
                    row.len()
                );
            }
            for (column, item) in cells.iter_mut().zip(row) {
                column.push(self.cell(&item.expr, scope)?);
            }
        }

        let mut values: Vec<Vec<Expr>> = vec![Vec::with_capacity(width); rows.len()];
        let mut columns = Vec::with_capacity(width);
        for (index, column) in cells.into_iter().enumerate() {
            let name = format!("col{}", index + 1);
            let data_type = self.common_type_without_strings(&column).ok_or_else(|| {
                let types = column.iter().map(|cell| &cell.data_type).unique().map(DataType::sql).join(", ");
                error!(
                    "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE",
                    "Column {} of VALUES mixes the types {types}. Cast them to one.",
                    index + 1
                )
            })?;
            columns.push(self.attribute(&name, &data_type, column.iter().any(|cell| cell.nullable)));
            for (row, cell) in values.iter_mut().zip(column) {
                row.push(self.coerce(cell, &data_type)?.expr);
            }
        }
        Ok(Relation::new(node::values(values, columns.iter().map(|column| &column.slot))?, columns))
    }

    fn cell(&self, expr: &ast::Expr, scope: Scope<'_>) -> Result<Typed> {
        let not_constant = || {
            error!(
                "INVALID_INLINE_TABLE.CANNOT_EVALUATE_EXPRESSION_IN_INLINE_TABLE",
                "VALUES takes only constants. Use SELECT ... UNION ALL for other expressions."
            )
            .at(expr.offset)
        };
        match self.expression(expr, scope) {
            Ok(cell) if matches!(cell.expr, Expr::Literal(..)) => Ok(cell),
            Ok(cell) if has_subquery(&cell.expr)? => Err(error!(
                "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.SCALAR_SUBQUERY_IN_VALUES",
                "VALUES cannot hold a subquery. Use SELECT."
            )
            .at(expr.offset)),
            Ok(cell) => match cell.constant() {
                Ok(Some(value)) => Ok(Typed { nullable: value.is_null(), expr: Expr::Literal(value, None), ..cell }),
                Ok(None) => Err(not_constant()),
                Err(cause) => Err(error!(
                    "INVALID_INLINE_TABLE.FAILED_SQL_EXPRESSION_EVALUATION",
                    "\"{}\" in VALUES fails with {}: {}",
                    cell.label,
                    cause.class(),
                    cause.message()
                )
                .at(expr.offset)),
            },
            Err(error) if error.class() != "UNSUPPORTED_EXPR_FOR_OPERATOR" => Err(error),
            Err(_) => Err(not_constant()),
        }
    }

    /// The widest type of the values. Unlike in a UNION, nothing becomes a string or is read from one.
    pub(super) fn common_type_without_strings(&self, values: &[Typed]) -> Option<DataType> {
        let mut types = values.iter().map(|value| &value.data_type).dedup();
        types.try_fold(DataType::Null, |wide, next| {
            coercion::wider_type_without_strings(&wide, next, &self.context).filter(|_| !collations_differ(&wide, next))
        })
    }
}
