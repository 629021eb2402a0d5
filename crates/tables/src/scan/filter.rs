//! Runs a scan's filters over each window, cheapest and most selective first, by what it has measured so far.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, Literal, NotExpr,
};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExpr, conjunction, split_conjunction};
use datafusion::physical_expr_common::physical_expr::{snapshot_generation, snapshot_physical_expr};
use firesteel_common::{Error, Result};
use itertools::Itertools;

use super::window::Window;
use crate::format::Values;

/// A dynamic filter that keeps more than this share of the rows costs more than it saves.
const USEFUL_SHARE: f64 = 0.7;
/// How many windows such a filter sits out before it is tried again: the data may be in order of its column.
const PAUSE_WINDOWS: usize = 15;
/// A dictionary is tested in place of the rows if it has at most this many entries for each row in hand. Its verdicts
/// then serve the rest of the column chunk.
const ENTRIES_PER_ROW: usize = 6;

pub struct RowFilter {
    schema: SchemaRef,
    steps: Vec<Step>,
    /// Each dynamic filter, and the generation of it that `steps` holds.
    dynamic: Vec<(Arc<dyn PhysicalExpr>, u64)>,
    /// Goes up whenever `steps` comes to mean something else.
    generation: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Comparisons of columns and literals. They are so cheap that they may see rows that are out already.
    Simple,
    /// Anything else that cannot fail.
    Safe,
    /// Part of the dynamic filter with this number. It may be skipped.
    Dynamic(usize),
    /// It may fail on a row. These run last and in the order given, since one may guard the next against an error.
    Guarded,
}

struct Step {
    role: Role,
    /// Over the scan's schema.
    original: Arc<dyn PhysicalExpr>,
    columns: Vec<usize>,
    /// `original`, over only its own columns.
    expr: Arc<dyn PhysicalExpr>,
    schema: SchemaRef,
    /// The last dictionary that was tested, and the verdicts on it, unless testing it failed.
    tested: Option<(ArrayRef, Option<Verdicts>)>,
    /// Nanoseconds spent and rows removed, with recent windows counting most.
    spent: f64,
    removed: f64,
    paused: usize,
}

struct Verdicts {
    /// Padded to a power of two.
    entries: Vec<bool>,
    /// The verdict on every entry, if that is the same for all.
    unanimous: Option<bool>,
    null: bool,
}

impl RowFilter {
    pub fn new(
        schema: &SchemaRef,
        safe: &[Arc<dyn PhysicalExpr>],
        fallible: &[Arc<dyn PhysicalExpr>],
        dynamic: &[Arc<dyn PhysicalExpr>],
    ) -> Result<Self> {
        let (simple, other): (Vec<_>, Vec<_>) = safe.iter().partition(|filter| is_simple(filter));
        let mut steps = steps_by_columns(Role::Simple, simple, schema)?;
        steps.extend(steps_by_columns(Role::Safe, other, schema)?);
        for filter in fallible {
            steps.push(Step::new(Role::Guarded, Arc::clone(filter), schema)?);
        }
        let dynamic = dynamic.iter().map(|filter| (Arc::clone(filter), 0)).collect();
        Ok(Self { schema: Arc::clone(schema), steps, dynamic, generation: 0 })
    }

    /// Takes up what the dynamic filters have learned.
    pub fn refresh(&mut self) -> Result<()> {
        for (number, (filter, known)) in self.dynamic.iter_mut().enumerate() {
            let generation = snapshot_generation(filter);
            if generation != std::mem::replace(known, generation) {
                let current = snapshot_physical_expr(Arc::clone(filter))?;
                let mut conjuncts = split_conjunction(&current);
                conjuncts
                    .retain(|conjunct| conjunct.downcast_ref::<Literal>().is_none_or(|it| *it.value() != true.into()));
                self.steps.retain(|step| step.role != Role::Dynamic(number));
                self.steps.extend(steps_by_columns(Role::Dynamic(number), conjuncts, &self.schema)?);
                self.generation += 1;
            }
        }
        Ok(())
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The conjuncts as they are now, over the scan's schema.
    pub fn conjuncts(&self) -> impl Iterator<Item = &Arc<dyn PhysicalExpr>> {
        self.steps.iter().map(|step| &step.original)
    }

    /// False if the values of a file's partition columns alone fail a dynamic filter.
    pub fn admits(&self, constants: &[Option<ScalarValue>]) -> bool {
        let fails = |step: &Step| {
            let values = step.columns.iter().map(|&column| constants[column].as_ref()?.to_array().ok());
            let verdict = values.collect::<Option<_>>().and_then(|values| step.evaluate(values, 1).ok());
            verdict.is_some_and(|passed| passed.count_set_bits() == 0)
        };
        !self.steps.iter().filter(|step| step.role != Role::Guarded).any(fails)
    }

    pub fn apply(&mut self, window: &mut Window) -> Result<()> {
        self.steps.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
        for step in &mut self.steps {
            if window.selected() == 0 {
                break;
            }
            match step.paused {
                0 => step.apply(window)?,
                _ => step.paused -= 1,
            }
        }
        Ok(())
    }
}

/// One step for all the conjuncts over the same columns, such as the two ends of a range.
fn steps_by_columns(role: Role, conjuncts: Vec<&Arc<dyn PhysicalExpr>>, schema: &SchemaRef) -> Result<Vec<Step>> {
    let groups = conjuncts.into_iter().cloned().into_group_map_by(columns_of).into_iter();
    let groups = groups.sorted_by(|a, b| a.0.cmp(&b.0));
    groups.map(|(_, group)| Step::new(role, conjunction(group), schema)).collect()
}

impl Step {
    fn new(role: Role, original: Arc<dyn PhysicalExpr>, schema: &SchemaRef) -> Result<Self> {
        let columns = columns_of(&original);
        let schema = Arc::new(schema.project(&columns)?);
        let mut tested = split_conjunction(&original);
        // A join's bounds are for skipping blocks. Its set of keys says at least as much of a row.
        if matches!(role, Role::Dynamic(_)) && !is_simple(&original) {
            tested.retain(|conjunct| !is_simple(conjunct));
        }
        let expr = reassign_expr_columns(conjunction(tested.into_iter().cloned()), &schema)?;
        Ok(Self { role, original, columns, expr, schema, tested: None, spent: 0.0, removed: 0.0, paused: 0 })
    }

    /// Lower runs sooner. A step that has not run yet goes first, and so gets measured.
    fn rank(&self) -> f64 {
        match self.role {
            Role::Guarded => f64::INFINITY,
            _ => self.spent / (self.removed + 1.0),
        }
    }

    fn apply(&mut self, window: &mut Window) -> Result<()> {
        let (started, before) = (Instant::now(), window.selected());
        let dense = self.role == Role::Simple && window.is_dense(&self.columns);
        let read = |&column: &usize| if dense { window.whole_column(column) } else { window.column(column) };
        let values: Vec<_> = self.columns.iter().map(read).try_collect()?;
        match self.test(&values, values.first().map_or(before, Values::row_count)) {
            Ok(passed) => window.narrow(passed),
            // A join's key may fail on a row that would never have reached the join.
            Err(_) if matches!(self.role, Role::Dynamic(_)) => {}
            Err(error) => return Err(error),
        }
        self.spent = 0.9 * self.spent + started.elapsed().as_nanos() as f64;
        self.removed = 0.9 * self.removed + (before - window.selected()) as f64;
        if matches!(self.role, Role::Dynamic(_)) && window.selected() as f64 > USEFUL_SHARE * before as f64 {
            self.paused = PAUSE_WINDOWS;
        }
        Ok(())
    }

    fn test(&mut self, values: &[Values], rows: usize) -> Result<BooleanBuffer> {
        if let [Values::Coded { dictionary, keys }] = values
            && let Some(verdicts) = self.verdicts(dictionary, rows)
        {
            return Ok(verdicts.of(keys));
        }
        self.evaluate(values.iter().map(Values::to_array).try_collect()?, rows)
    }

    /// `None` if the dictionary is too large to be worth testing, or if an entry, which no row may need, fails.
    fn verdicts(&mut self, dictionary: &ArrayRef, rows: usize) -> Option<&Verdicts> {
        if !self.tested.as_ref().is_some_and(|(tested, _)| Arc::ptr_eq(tested, dictionary)) {
            if dictionary.len() > ENTRIES_PER_ROW * rows {
                return None;
            }
            let entries = self.evaluate(vec![Arc::clone(dictionary)], dictionary.len());
            let null = self.evaluate(vec![new_null_array(dictionary.data_type(), 1)], 1);
            let verdicts = entries.ok().zip(null.ok()).map(|(entries, null)| Verdicts::new(&entries, null.value(0)));
            self.tested = Some((Arc::clone(dictionary), verdicts));
        }
        self.tested.as_ref()?.1.as_ref()
    }

    fn evaluate(&self, arrays: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer> {
        let rows = RecordBatchOptions::new().with_row_count(Some(rows));
        passing(&self.expr, &RecordBatch::try_new_with_options(Arc::clone(&self.schema), arrays, &rows)?)
    }
}

impl Verdicts {
    fn new(passed: &BooleanBuffer, null: bool) -> Self {
        let mut entries = vec![false; passed.len().next_power_of_two()];
        passed.set_indices().for_each(|entry| entries[entry] = true);
        let count = passed.count_set_bits();
        Self { entries, unanimous: (count == 0 || count == passed.len()).then_some(count > 0), null }
    }

    fn of(&self, keys: &UInt32Array) -> BooleanBuffer {
        let passed = match self.unanimous {
            Some(true) => BooleanBuffer::new_set(keys.len()),
            Some(false) => BooleanBuffer::new_unset(keys.len()),
            None => self.look_up(keys.values()),
        };
        match keys.nulls() {
            Some(nulls) if self.null => &passed | &!nulls.inner(),
            Some(nulls) => &passed & nulls.inner(),
            None => passed,
        }
    }

    fn look_up(&self, keys: &[u32]) -> BooleanBuffer {
        // A mask in place of a test of each key's bounds.
        let entries = &self.entries[..1 << self.entries.len().ilog2()];
        let verdict = |key: u32| entries[key as usize & (entries.len() - 1)];
        let byte = |keys: &[u32]| keys.iter().rev().fold(0, |byte, &key| byte * 2 + u32::from(verdict(key))) as u8;
        let (groups, rest) = keys.as_chunks::<8>();
        let mut bytes = Vec::with_capacity(groups.len() + 1);
        bytes.extend(groups.iter().map(|group| byte(group)));
        bytes.push(byte(rest));
        BooleanBuffer::new(bytes.into(), 0, keys.len())
    }
}

/// The rows for which `filter` is true.
pub fn passing(filter: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let result = filter.evaluate(batch)?.into_array(batch.num_rows())?;
    let result = result.as_boolean_opt().ok_or_else(|| Error::internal(format!("{filter} is not a condition")))?;
    Ok(result.nulls().map_or_else(|| result.values().clone(), |nulls| result.values() & nulls.inner()))
}

pub fn columns_of(expr: &Arc<dyn PhysicalExpr>) -> Vec<usize> {
    collect_columns(expr).iter().map(Column::index).sorted().dedup().collect()
}

fn is_simple(filter: &Arc<dyn PhysicalExpr>) -> bool {
    use Operator::*;
    let is_simple_node = |node: &Arc<dyn PhysicalExpr>| match node.downcast_ref::<BinaryExpr>() {
        Some(binary) => {
            matches!(binary.op(), Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom | And | Or)
        }
        None => {
            node.is::<Column>()
                || node.is::<Literal>()
                || node.is::<InListExpr>()
                || node.is::<IsNullExpr>()
                || node.is::<IsNotNullExpr>()
                || node.is::<NotExpr>()
        }
    };
    matches!(filter.exists(|node| Ok(!is_simple_node(node))), Ok(false))
}
