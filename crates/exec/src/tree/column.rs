//! Columns: each has one number for the whole statement, so no rule tracks positions or qualifiers.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::{Column, ExprSchema, Result, ScalarValue, internal_datafusion_err};
use datafusion::logical_expr::{Expr, ExprSchemable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Col(usize);

pub type ColSet = BTreeSet<Col>;

/// Old columns, and the columns that take their places.
pub type Renames = HashMap<Col, Col>;

impl Col {
    /// Expressions name a column `label#number`.
    pub fn named(name: &str) -> Option<Self> {
        name.rsplit_once('#')?.1.parse().ok().map(Self)
    }

    /// The column that `expr` is, if it is just a column.
    pub fn of(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Column(column) => Self::named(&column.name),
            _ => None,
        }
    }
}

/// The name and type of every column of a statement.
#[derive(Debug, Default)]
pub struct Columns(Vec<FieldRef>);

impl Columns {
    pub fn add(&mut self, name: &str, data_type: DataType) -> Col {
        self.0.push(Arc::new(Field::new(format!("{}#{}", label(name), self.0.len()), data_type, true)));
        Col(self.0.len() - 1)
    }

    /// A new column for the values of `expr`.
    pub fn add_for(&mut self, name: &str, expr: &Expr) -> Result<Col> {
        Ok(self.add(name, expr.get_type(self)?))
    }

    /// A new column with the label and type of another.
    pub fn add_like(&mut self, other: Col) -> Col {
        let field = Arc::clone(self.field(other));
        self.add(field.name(), field.data_type().clone())
    }

    /// For a reader: the `shown` columns without their numbers, and a count where a label is repeated.
    pub(super) fn for_display(&self, shown: impl Iterator<Item = Col>) -> Self {
        let (mut fields, mut seen) = (self.0.clone(), HashMap::new());
        for column in shown {
            let label = label(self.name(column));
            let name = match *seen.entry(label).and_modify(|count| *count += 1).or_insert(1) {
                1 => label.to_owned(),
                count => format!("{label}#{count}"),
            };
            fields[column.0] = Arc::new(self.field(column).as_ref().clone().with_name(name));
        }
        Self(fields)
    }

    pub fn field(&self, column: Col) -> &FieldRef {
        &self.0[column.0]
    }

    pub fn name(&self, column: Col) -> &str {
        self.field(column).name()
    }

    pub fn data_type(&self, column: Col) -> &DataType {
        self.field(column).data_type()
    }

    /// Whether values that are equal are the same in every way. The two zeros of a float are not.
    pub fn has_exact_equality(&self, column: Col) -> bool {
        !self.data_type(column).is_floating() && !self.data_type(column).is_nested()
    }

    pub fn expr(&self, column: Col) -> Expr {
        Expr::Column(Column::new_unqualified(self.name(column)))
    }

    /// A NULL of the column's type.
    pub fn null(&self, column: Col) -> Result<Expr> {
        Ok(Expr::Literal(ScalarValue::try_new_null(self.data_type(column))?, None))
    }

    pub fn schema(&self, columns: impl IntoIterator<Item = Col>) -> SchemaRef {
        Arc::new(Schema::new(columns.into_iter().map(|column| Arc::clone(self.field(column))).collect::<Vec<_>>()))
    }
}

fn label(name: &str) -> &str {
    name.rsplit_once('#').map_or(name, |(label, _)| label)
}

impl ExprSchema for Columns {
    fn field_from_column(&self, column: &Column) -> Result<&FieldRef> {
        let field = Col::named(&column.name).and_then(|column| self.0.get(column.0));
        field.ok_or_else(|| internal_datafusion_err!("the plan has no column {column}"))
    }
}
