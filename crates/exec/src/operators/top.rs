//! Drops each row that enough earlier rows of its group beat. It holds no rows, so some that rank too low still pass.
//!
//! With one group, it also tells the scans below which values can no longer rank.

use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, filter_record_batch};
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Operator as Comparison;
use datafusion::physical_expr::expressions::{BinaryExpr, is_null, lit};
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use futures::StreamExt;
use itertools::Itertools;

use super::join::Target;
use super::{Batches, Operator, Run, evaluate_all};

/// Keeping the best rows so far in order costs more than a sort would, above this many.
pub const MAX_RANK: usize = 1000;

/// Once it remembers this much, it only tests rows against what it has.
const MAX_BYTES: usize = 4 << 20;

/// What a remembered key costs besides its bytes.
const KEY_BYTES: usize = 48;

/// After this many rows it stops, if more than half have passed.
const TRIAL_ROWS: usize = 100_000;

pub struct Top {
    pub partition_by: Vec<PhysicalExprRef>,
    pub order_by: Vec<PhysicalSortExpr>,
    pub rank: usize,
    pub is_dense: bool,
    /// The scans' columns for the first of `order_by`. Only where there is one group.
    pub targets: Vec<Target>,
}

impl Top {
    /// Lets through the rows whose first key is no worse than that of `last`.
    fn publish(&self, order: &Encoder, last: &[u8]) -> Result<()> {
        let keys = order.converter.convert_rows([order.converter.parser().parse(last)])?;
        let (bound, options) = (ScalarValue::try_from_array(&keys[0], 0)?, self.order_by[0].options);
        for Target { column, filter, .. } in self.targets.iter().filter(|_| !bound.is_null()) {
            let op = if options.descending { Comparison::GtEq } else { Comparison::LtEq };
            let mut condition: PhysicalExprRef = Arc::new(BinaryExpr::new(column.clone(), op, lit(bound.clone())));
            if options.nulls_first {
                condition = Arc::new(BinaryExpr::new(condition, Comparison::Or, is_null(column.clone())?));
            }
            filter.update(condition)?;
        }
        Ok(())
    }
}

/// Keys as bytes that compare as the keys do.
struct Encoder {
    exprs: Vec<PhysicalExprRef>,
    converter: RowConverter,
}

impl Encoder {
    fn new(keys: impl Iterator<Item = (PhysicalExprRef, SortOptions)>, schema: &Schema) -> Result<Self> {
        let (exprs, options): (Vec<_>, Vec<_>) = keys.unzip();
        let field =
            |(key, options): (&PhysicalExprRef, _)| Ok(SortField::new_with_options(key.data_type(schema)?, options));
        Ok(Self { converter: RowConverter::new(exprs.iter().zip(options).map(field).collect::<Result<_>>()?)?, exprs })
    }

    fn encode(&self, batch: &RecordBatch) -> Result<Option<arrow::row::Rows>> {
        let keys = evaluate_all(&self.exprs, batch)?;
        Ok((!keys.is_empty()).then(|| self.converter.convert_columns(&keys)).transpose()?)
    }
}

#[derive(Default)]
struct Leaders {
    /// For each group, its best keys so far, in order.
    by_group: hashbrown::HashMap<Box<[u8]>, Vec<Box<[u8]>>>,
    published: Box<[u8]>,
    bytes: usize,
    seen: usize,
    passed: usize,
}

impl Leaders {
    fn filter(&mut self, top: &Top, [groups, order]: &[Encoder; 2], batch: RecordBatch) -> Result<RecordBatch> {
        if self.seen > TRIAL_ROWS && self.passed * 2 > self.seen {
            return Ok(batch);
        }
        let (groups, Some(keys)) = (groups.encode(&batch)?, order.encode(&batch)?) else { return Ok(batch) };
        let passes = BooleanBuffer::collect_bool(batch.num_rows(), |row| {
            self.admits(top, groups.as_ref().map_or(&[][..], |groups| groups.row(row).data()), keys.row(row).data())
        });
        self.seen += passes.len();
        self.passed += passes.count_set_bits();
        if !top.targets.is_empty()
            && let Some(last) = self.by_group.values().next().and_then(|best| best.get(top.rank - 1))
            && *last != self.published
        {
            top.publish(order, last)?;
            self.published.clone_from(last);
        }
        Ok(filter_record_batch(&batch, &BooleanArray::new(passes, None))?)
    }

    fn admits(&mut self, top: &Top, group: &[u8], key: &[u8]) -> bool {
        let has_room = self.bytes + group.len() + key.len() < MAX_BYTES;
        let Some(best) = self.by_group.get_mut(group) else {
            if has_room {
                self.bytes += group.len() + key.len() + 2 * KEY_BYTES;
                self.by_group.insert(group.into(), vec![key.into()]);
            }
            return true;
        };
        if let Some(last) = best.get(top.rank - 1)
            && *key >= **last
        {
            return *key == **last;
        }
        let place = best.partition_point(|known| **known < *key);
        if has_room && !(top.is_dense && best.get(place).is_some_and(|known| **known == *key)) {
            best.insert(place, key.into());
            self.bytes += key.len() + KEY_BYTES;
            if best.len() > top.rank {
                self.bytes -= best.pop().map_or(0, |last| last.len() + KEY_BYTES);
            }
        }
        true
    }
}

impl Operator for Top {
    type State = ();

    const NAME: &str = "Top";

    fn execute(run: Run<Self>) -> Result<Batches> {
        let (input, top) = (run.input(0)?, run.operator);
        let encoders = [
            Encoder::new(top.partition_by.iter().map(|key| (key.clone(), SortOptions::default())), &run.schema)?,
            Encoder::new(top.order_by.iter().map(|key| (key.expr.clone(), key.options)), &run.schema)?,
        ];
        let mut leaders = Leaders::default();
        Ok(input.map(move |batch| leaders.filter(&top, &encoders, batch?)).boxed())
    }
}

impl fmt::Display for Top {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by [{}], {}", self.rank, self.partition_by.iter().format(", "), self.order_by.iter().format(", "))
    }
}
