//! UNION, INTERSECT and EXCEPT.

use std::sync::Arc;

use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{LogicalPlan, Union, WindowFrame, lit};
use firesteel_common::{DataType, Result, bail, error};
use firesteel_functions::{Over, Typed, coercion};
use firesteel_syntax::ast::{JoinKind, SetOperator};

use super::Block;
use super::grouping::check_comparable;
use super::join::joined;
use crate::analyzer::Analyzer;
use crate::node;
use crate::relation::{Attribute, Relation};

/// The types that a column takes as inputs are added from the left, each with the first input that has it.
type Widening = Vec<(usize, DataType)>;

impl Analyzer<'_> {
    pub(super) fn set_operation(&self, operator: SetOperator, all: bool, inputs: Vec<Relation>) -> Result<Relation> {
        let kind = match operator {
            SetOperator::Union if all => return self.union_all(inputs),
            SetOperator::Union => return self.distinct(self.union_all(inputs)?),
            SetOperator::Intersect => JoinKind::Semi,
            SetOperator::Except => JoinKind::Anti,
        };
        let mut inputs = inputs.into_iter();
        let first = inputs.next().unwrap_or_else(Relation::one_row);
        let result = inputs.try_fold(first, |left, right| self.matching_rows(left, right, kind, all))?;
        if all { Ok(result) } else { self.distinct(result) }
    }

    pub(super) fn union_all(&self, inputs: Vec<Relation>) -> Result<Relation> {
        let widenings = self.widenings(&inputs)?;
        let mut columns = self.widened_columns(&inputs[0], &widenings);
        let mut plans = Vec::with_capacity(inputs.len());
        for (position, input) in inputs.into_iter().enumerate() {
            let values = self.widened_values(&input, position, &widenings)?;
            columns.iter_mut().zip(&values).for_each(|(column, value)| column.nullable |= value.nullable);
            let values = values.into_iter().zip(&columns).map(|(value, column)| (value.expr, &column.slot));
            plans.push(Arc::new(node::project(input.plan, values)?));
        }
        let schema = node::schema(columns.iter().map(|column| &column.slot.field))?;
        Ok(Relation::new(LogicalPlan::Union(Union { inputs: plans, schema }), columns))
    }

    /// The rows of `left` that `right` has (a semi join) or lacks. With `all`, a row matches only one copy of itself.
    fn matching_rows(&self, left: Relation, right: Relation, kind: JoinKind, all: bool) -> Result<Relation> {
        let inputs = [left, right];
        let widenings = self.widenings(&inputs)?;
        let side = |position: usize, input: Relation| {
            let values = self.widened_values(&input, position, &widenings)?;
            let mut columns = self.widened_columns(&input, &widenings);
            columns.iter_mut().zip(&values).for_each(|(column, value)| column.nullable = value.nullable);
            check_comparable(&columns)?;
            let side = Relation::projected(input.plan, values.into_iter().map(|value| value.expr).zip(columns))?;
            let keys = side.columns.iter().map(|column| self.grouping_key(column.typed())).collect::<Result<_>>()?;
            if all { self.number_copies(side, keys) } else { Ok((side, keys)) }
        };
        let [left, right] = inputs;
        let ((left, left_keys), (right, right_keys)) = (side(0, left)?, side(1, right)?);
        let tests =
            left_keys.into_iter().zip(right_keys).map(|(ours, theirs)| self.context.call("<=>", vec![ours, theirs]));
        let condition = self.combine("and", tests.collect::<Result<_>>()?)?;
        joined(left, right, kind, Some(condition.expr))
    }

    /// Adds a key that counts the rows that have the same `keys`.
    fn number_copies(&self, input: Relation, mut keys: Vec<Typed>) -> Result<(Relation, Vec<Typed>)> {
        let over = Over {
            partition_by: keys.iter().map(|key| key.expr.clone()).collect(),
            order_by: vec![Sort::new(lit(1), true, true)],
            frame: WindowFrame::new(Some(true)),
        };
        let block = Block::default();
        let number = self.window_over(&block, "row_number", Vec::new(), over)?;
        let plan = block.supply(input.plan, crate::slot::slots_read(&number.expr)?)?;
        keys.push(number);
        Ok((Relation { plan, ..input }, keys))
    }

    fn widenings(&self, inputs: &[Relation]) -> Result<Vec<Widening>> {
        let first = inputs.first().map_or(&[][..], |first| &first.columns);
        let mut widenings: Vec<Widening> = first.iter().map(|column| vec![(0, column.data_type.clone())]).collect();
        for (position, input) in inputs.iter().enumerate().skip(1) {
            if input.columns.len() != first.len() {
                bail!(
                    "NUM_COLUMNS_MISMATCH",
                    "The inputs of a set operation must be equally wide, but the first has {} columns and input {} has {}.",
                    first.len(),
                    position + 1,
                    input.columns.len()
                );
            }
            for (index, (steps, column)) in widenings.iter_mut().zip(&input.columns).enumerate() {
                let (_, so_far) = &steps[steps.len() - 1];
                let wider = self.comparable_type(so_far, &column.data_type);
                let wider = wider.filter(|_| !collations_differ(so_far, &column.data_type)).ok_or_else(|| {
                    error!(
                        "INCOMPATIBLE_COLUMN_TYPE",
                        "Column {} of input {} of a set operation is {}, which does not go with {}. Cast it.",
                        index + 1,
                        position + 1,
                        column.data_type.sql(),
                        so_far.sql()
                    )
                })?;
                if wider != *so_far {
                    steps.push((position, wider));
                }
            }
        }
        Ok(widenings)
    }

    /// The type in which values of both types are compared by position. The names of fields do not count.
    pub fn comparable_type(&self, ours: &DataType, theirs: &DataType) -> Option<DataType> {
        coercion::wider_type([ours, theirs], &self.context)
            .or_else(|| same_but_for_names(ours, theirs).then(|| ours.clone()))
    }

    /// New slots of the widest types, named as the columns of `input`.
    fn widened_columns(&self, input: &Relation, widenings: &[Widening]) -> Vec<Attribute> {
        let widest = widenings.iter().map(|steps| &steps[steps.len() - 1].1);
        let column = |(column, data_type): (&Attribute, &DataType)| match column.data_type == *data_type {
            // It keeps its comment, and its CHAR length.
            true => Attribute { nullable: false, ..self.copy_of(column) },
            false => Attribute {
                origin: column.origin,
                qualifier: Arc::clone(&column.qualifier),
                ..self.attribute(&column.name, data_type, false)
            },
        };
        input.columns.iter().zip(widest).map(column).collect()
    }

    /// Spark combines two inputs at a time, so a value goes through each type that its column takes after it.
    fn widened_values(&self, input: &Relation, position: usize, widenings: &[Widening]) -> Result<Vec<Typed>> {
        let widen = |(column, steps): (&Attribute, &Widening)| {
            let first = steps.partition_point(|(from, _)| *from <= position).saturating_sub(1);
            steps[first..].iter().try_fold(column.typed(), |value, (_, data_type)| self.coerce(value, data_type))
        };
        input.columns.iter().zip(widenings).map(widen).collect()
    }
}

/// Rows of two collations are not combined, even where one of them is the default.
pub(super) fn collations_differ(ours: &DataType, theirs: &DataType) -> bool {
    ours.is_string() && theirs.is_string() && ours != theirs
}

fn same_but_for_names(ours: &DataType, theirs: &DataType) -> bool {
    match (ours, theirs) {
        (DataType::Array(a), DataType::Array(b)) => same_but_for_names(a, b),
        (DataType::Map(a, x), DataType::Map(b, y)) => same_but_for_names(a, b) && same_but_for_names(x, y),
        (DataType::Struct(a), DataType::Struct(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same_but_for_names(&a.data_type, &b.data_type))
        }
        _ => ours == theirs,
    }
}
