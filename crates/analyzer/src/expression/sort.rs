//! The keys that rows are sorted and grouped by.

use datafusion::logical_expr::expr::Sort;
use firesteel_common::{DataType, Result, bail};
use firesteel_functions::{Typed, operator};
use firesteel_syntax::ast;

use crate::analyzer::Analyzer;
use crate::scope::Scope;

/// One item of an ORDER BY.
pub(crate) struct SortValue {
    pub value: Typed,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortValue {
    pub fn new(value: Typed, item: &ast::SortItem) -> Self {
        Self { value, descending: item.descending, nulls_first: item.nulls_first }
    }

    pub fn label(&self) -> String {
        let direction = if self.descending { "DESC" } else { "ASC" };
        format!("{} {direction} NULLS {}", self.value.label, if self.nulls_first { "FIRST" } else { "LAST" })
    }
}

impl Analyzer<'_> {
    pub fn sort_values(&self, items: &[ast::SortItem], scope: Scope<'_>) -> Result<Vec<SortValue>> {
        items.iter().map(|item| Ok(SortValue::new(self.expression(&item.expr, scope)?, item))).collect()
    }

    pub fn sort_key(&self, item: SortValue) -> Result<Sort> {
        Ok(Sort::new(operator::sort_key(item.value, &self.context)?.expr, !item.descending, item.nulls_first))
    }

    /// A value that is the same for exactly those values that belong in one group.
    pub fn grouping_key(&self, value: Typed) -> Result<Typed> {
        if value.data_type.contains(&|inner| *inner == DataType::Variant) {
            bail!(
                "GROUP_EXPRESSION_TYPE_IS_NOT_ORDERABLE",
                "Rows cannot be grouped by \"{}\", which is {}. Cast it to another type.",
                value.label,
                value.data_type.sql()
            );
        }
        match value.data_type {
            DataType::CalendarInterval => Ok(value),
            DataType::Map(..) => {
                let entries = self.context.call("map_entries", vec![value])?;
                operator::sort_key(self.context.call("sort_array", vec![entries])?, &self.context)
            }
            _ => operator::sort_key(value, &self.context),
        }
    }
}
