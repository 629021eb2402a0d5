//! The keys that rows are sorted and grouped by.

use datafusion::logical_expr::expr::Sort;
use firesteel_common::{DataType, Result, bail};
use firesteel_functions::{Typed, collection, operator};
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
            _ => operator::sort_key(self.without_maps(value)?, &self.context),
        }
    }

    /// `value` with each map in it replaced by its entries, in order.
    fn without_maps(&self, value: Typed) -> Result<Typed> {
        let context = &self.context;
        match &value.data_type {
            other if !other.contains(&|inner| matches!(inner, DataType::Map(..))) => Ok(value),
            DataType::Struct(fields) => {
                let field = |index| self.without_maps(collection::field_at(value.clone(), index, context)?);
                let fields = self.row((0..fields.len()).map(field).collect::<Result<_>>()?)?;
                context.call("when", vec![context.call("isnotnull", vec![value])?, fields])
            }
            DataType::Array(_) => {
                self.call_with_lambda("transform", value, 1, |element| self.without_maps(element[0].clone()))
            }
            _ => context.call("sort_array", vec![self.without_maps(context.call("map_entries", vec![value])?)?]),
        }
    }
}
