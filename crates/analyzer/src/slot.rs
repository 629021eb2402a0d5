//! The columns of plans. Each is named `name#number`, and no two in a statement have the same number.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType as Arrow, Field as ArrowField, FieldRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ExprSchema, internal_datafusion_err};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Expr, ExprSchemable, Subquery};
use firesteel_common::{DataType, Error, Result};

use crate::analyzer::Analyzer;

/// How much of a column's name its slot keeps. The name is only there for those who read plans.
const NAME_LENGTH: usize = 24;

pub(crate) type SlotId = usize;

#[derive(Debug)]
pub(crate) struct Slot {
    pub id: SlotId,
    /// Always nullable: Spark's nullability is kept in attributes.
    pub field: FieldRef,
    /// The type of a stored column, where it holds a CHAR or VARCHAR, which expressions see as STRING.
    pub declared: Option<DataType>,
}

impl Slot {
    pub fn column(&self) -> Expr {
        Expr::Column(Column::new_unqualified(self.field.name()))
    }

    pub fn is(&self, expr: &Expr) -> bool {
        matches!(expr, Expr::Column(column) if column.name == *self.field.name())
    }

    /// `value` as the expression that fills this slot.
    pub fn fill(&self, value: Expr) -> Expr {
        if self.is(&value) { value } else { value.alias(self.field.name()) }
    }
}

/// Every slot of the statement, by number.
#[derive(Debug, Default)]
pub(crate) struct Slots(Vec<Arc<Slot>>);

impl Slots {
    fn of(&self, column: &Column) -> Option<&Arc<Slot>> {
        self.0.get(id_of(column)?)
    }
}

impl ExprSchema for Slots {
    fn field_from_column(&self, column: &Column) -> datafusion::common::Result<&FieldRef> {
        self.of(column).map(|slot| &slot.field).ok_or_else(|| internal_datafusion_err!("{column} is not a slot"))
    }
}

fn id_of(column: &Column) -> Option<SlotId> {
    column.name.rsplit_once('#')?.1.parse().ok()
}

impl Analyzer<'_> {
    pub fn new_slot(&self, name: &str, arrow: Arrow, declared: Option<DataType>) -> Arc<Slot> {
        let slots = &mut self.pass.slots.borrow_mut().0;
        let id = slots.len();
        let name = &name[..name.floor_char_boundary(NAME_LENGTH)];
        let slot = Arc::new(Slot { id, field: ArrowField::new(format!("{name}#{id}"), arrow, true).into(), declared });
        slots.push(Arc::clone(&slot));
        slot
    }

    /// A number that nothing else in the statement has.
    pub fn new_id(&self) -> SlotId {
        self.new_slot("", Arrow::Null, None).id
    }

    /// A slot for the value of `expr`.
    pub fn slot_for(&self, name: &str, expr: &Expr) -> Result<Arc<Slot>> {
        let arrow = expr.get_type(&*self.pass.slots.borrow())?;
        Ok(self.new_slot(name, arrow, None))
    }

    pub fn slot(&self, id: SlotId) -> Result<Arc<Slot>> {
        self.pass.slots.borrow().0.get(id).cloned().ok_or_else(|| Error::internal(format!("there is no slot {id}")))
    }

    /// The slot that `expr` reads, if it does nothing else.
    pub fn as_slot(&self, expr: &Expr) -> Option<Arc<Slot>> {
        let Expr::Column(column) = expr else { return None };
        self.pass.slots.borrow().of(column).cloned()
    }

    /// `expr` as a subquery must write it.
    pub fn seen_from_subquery(&self, expr: Expr) -> Result<Expr> {
        let slots = self.pass.slots.borrow();
        let outer = expr.transform_up(|node| match node {
            Expr::Column(column) => {
                Ok(Transformed::yes(Expr::OuterReferenceColumn(Arc::clone(slots.field_from_column(&column)?), column)))
            }
            other => Ok(Transformed::no(other)),
        });
        Ok(outer.data()?)
    }
}

/// The reverse of [`Analyzer::seen_from_subquery`].
pub(crate) fn seen_from_outer_query(expr: Expr) -> Result<Expr> {
    let local = expr.transform_up(|node| match node {
        Expr::OuterReferenceColumn(_, column) => Ok(Transformed::yes(Expr::Column(column))),
        other => Ok(Transformed::no(other)),
    });
    Ok(local.data()?)
}

pub(crate) fn subquery_of(expr: &mut Expr) -> Option<&mut Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. }) => Some(subquery),
        _ => None,
    }
}

/// The slots that `expr` reads from its own rows, with repeats. Its subqueries' outer references count.
pub(crate) fn slots_read(expr: &Expr) -> Result<Vec<SlotId>> {
    let mut ids = Vec::new();
    expr.apply(|node| {
        match node {
            Expr::Column(column) => ids.extend(id_of(column)),
            Expr::ScalarSubquery(subquery)
            | Expr::Exists(Exists { subquery, .. })
            | Expr::InSubquery(InSubquery { subquery, .. }) => {
                ids.extend(subquery.outer_ref_columns.iter().filter_map(outer_slot));
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(ids)
}

/// The slot that `expr` names, if it is an outer reference.
pub(crate) fn outer_slot(expr: &Expr) -> Option<SlotId> {
    let Expr::OuterReferenceColumn(_, column) = expr else { return None };
    id_of(column)
}
