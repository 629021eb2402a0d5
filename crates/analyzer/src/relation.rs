//! A plan together with what SQL calls its columns.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan};
use firesteel_common::{DataType, Field, Result};
use firesteel_functions::{Typed, datetime};
use firesteel_plan::Query;

use crate::analyzer::Analyzer;
use crate::node;
use crate::scope::Names;
use crate::slot::{Slot, SlotId};

/// A name for a slot.
#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub slot: Arc<Slot>,
    /// Attributes of one origin are the same column, so a name that matches several of them is not ambiguous.
    pub origin: SlotId,
    pub name: String,
    /// Such as an alias, or catalog, database and table.
    pub qualifier: Arc<[String]>,
    pub data_type: DataType,
    pub nullable: bool,
    pub comment: Option<String>,
    /// A table's `_metadata`. It is hidden, even from a qualified `*`, but its name needs no qualifier.
    pub is_metadata: bool,
}

impl Attribute {
    pub fn typed(&self) -> Typed {
        let mut typed = Typed::new(self.slot.column(), self.data_type.clone()).with_label(&self.name);
        typed.name = Some(self.name.clone());
        typed.with_nullable(self.nullable)
    }

    /// As a column of a result or a new table.
    pub fn field(&self) -> Field {
        let data_type = self.slot.declared.as_ref().unwrap_or(&self.data_type).clone();
        Field { name: self.name.clone(), data_type, nullable: self.nullable, comment: self.comment.clone() }
    }

    pub fn full_name(&self) -> Vec<&str> {
        self.qualifier.iter().chain([&self.name]).map(String::as_str).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Relation {
    /// It has the slot of each attribute, in any order, and may have more.
    pub plan: LogicalPlan,
    /// No two have the same slot.
    pub columns: Vec<Attribute>,
    /// Columns that `*` leaves out and only a qualified name finds, such as the right side's key in a USING join.
    pub hidden: Vec<Attribute>,
}

impl Relation {
    pub fn new(plan: LogicalPlan, columns: Vec<Attribute>) -> Self {
        Self { plan, columns, hidden: Vec::new() }
    }

    /// What a SELECT without FROM reads.
    pub fn one_row() -> Self {
        Self::new(node::one_row(), Vec::new())
    }

    /// The given values over `input`, each under its attribute.
    pub fn projected(input: LogicalPlan, values: impl IntoIterator<Item = (Expr, Attribute)>) -> Result<Self> {
        let (values, columns): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let plan = node::project(input, values.into_iter().zip(columns.iter().map(|column| &column.slot)))?;
        Ok(Self::new(plan, columns))
    }

    pub fn names(&self) -> Names<'_> {
        Names::new(&self.columns, &self.hidden)
    }

    pub fn map_plan(self, change: impl FnOnce(LogicalPlan) -> LogicalPlan) -> Self {
        Self { plan: change(self.plan), ..self }
    }

    /// Makes `qualifier` the only way to qualify the columns.
    pub fn qualified(mut self, qualifier: impl Into<Arc<[String]>>) -> Self {
        let qualifier = qualifier.into();
        self.hidden.retain(|column| column.is_metadata);
        self.columns.iter_mut().chain(&mut self.hidden).for_each(|column| column.qualifier = Arc::clone(&qualifier));
        self
    }

    /// Keeps a column that is no longer visible, if a qualified name can still find it.
    pub fn hiding(mut self, column: Attribute) -> Self {
        self.hidden.extend((!column.qualifier.is_empty()).then_some(column));
        self
    }

    /// Gives the first columns new names.
    pub fn renamed(mut self, names: &[String]) -> Self {
        self.columns.iter_mut().zip(names).for_each(|(column, name)| {
            column.name.clone_from(name);
            column.origin = column.slot.id;
        });
        self
    }

    /// With a plan that has just the visible columns, in order.
    pub fn narrowed(self) -> Result<Self> {
        let fields = self.plan.schema().fields().iter().map(|field| field.name());
        if fields.eq(self.columns.iter().map(|column| column.slot.field.name())) {
            return Ok(Self::new(self.plan, self.columns));
        }
        Self::projected(self.plan, self.columns.into_iter().map(|column| (column.slot.column(), column)))
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(Attribute::field).collect()
    }

    pub fn into_query(self) -> Result<Query> {
        if self.columns.iter().any(|column| column.data_type.contains(&|inner| matches!(inner, DataType::Time(_)))) {
            return Err(datetime::time_is_unsupported());
        }
        Ok(Query { columns: self.fields(), plan: self.narrowed()?.plan })
    }
}

impl Analyzer<'_> {
    /// A name for a new slot.
    pub fn attribute(&self, name: &str, data_type: &DataType, nullable: bool) -> Attribute {
        self.stored_attribute(&Field { nullable, ..Field::new(name, data_type.clone()) })
    }

    /// A name for a new slot that will hold `value`.
    pub fn attribute_for(&self, name: &str, value: &Typed) -> Attribute {
        self.attribute(name, &value.data_type, value.nullable)
    }

    /// A name for a new slot that holds a column of a table or view.
    pub fn stored_attribute(&self, field: &Field) -> Attribute {
        let has_length = field.data_type.contains(&|leaf| matches!(leaf, DataType::Char(_) | DataType::Varchar(_)));
        let slot = self.new_slot(&field.name, field.data_type.to_arrow(), has_length.then(|| field.data_type.clone()));
        Attribute {
            origin: slot.id,
            slot,
            name: field.name.clone(),
            qualifier: Arc::default(),
            data_type: if has_length { field.data_type.without_lengths() } else { field.data_type.clone() },
            nullable: field.nullable,
            comment: field.comment.clone(),
            is_metadata: false,
        }
    }

    /// The same name for a new slot of the same type.
    pub fn copy_of(&self, attribute: &Attribute) -> Attribute {
        let Slot { field, declared, .. } = &*attribute.slot;
        let slot = self.new_slot(&attribute.name, field.data_type().clone(), declared.clone());
        Attribute { slot, ..attribute.clone() }
    }
}
