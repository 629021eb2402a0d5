//! An aggregate over window frames that are less than the whole partition, computed for a partition at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{SortOptions, concat, partition};
use arrow::datatypes::{Field, FieldRef};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::window_state::WindowFrameContext;
use datafusion::logical_expr::{
    AggregateUDFImpl, Expr, PartitionEvaluator, Signature, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowUDF,
    WindowUDFImpl,
};
use firesteel_common::{DataType, Result};

use super::fold::{Fold, State};
use super::udaf::{Definition, Rows, Udaf};
use crate::collection::lists::{check_size, weight};
use crate::kernel::check_cancelled;
use crate::operator::normalize_floats;
use crate::{Call, Over, Typed, external};

const QUICK_FRAME_ROWS: usize = 256;

impl Call<'_> {
    /// The window, unless every row's frame is its whole partition.
    pub(crate) fn partial_frame(&self) -> Option<&Over> {
        let over = self.modifiers.over.as_ref()?;
        (!over.frame.start_bound.is_unbounded() || !over.frame.end_bound.is_unbounded()).then_some(over)
    }

    pub(super) fn framed(&self, aggregate: Udaf, over: &Over, mut args: Vec<Expr>, returns: DataType) -> Typed {
        let keys = if over.frame.units == WindowFrameUnits::Rows { &[][..] } else { &over.order_by };
        args.extend(keys.iter().map(|key| key.expr.clone()));
        let order = keys.iter().map(|key| SortOptions::new(!key.asc, key.nulls_first)).collect();
        let framed = Framed { aggregate: Arc::new(aggregate), frame: Arc::new(over.frame.clone()), order };
        self.window(Arc::new(WindowUDF::from(framed)).into(), args, returns)
    }
}

/// Its arguments are the aggregate's, and then one for each of `order`, by which a RANGE frame is measured.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Framed {
    aggregate: Arc<Udaf>,
    frame: Arc<WindowFrame>,
    order: Vec<SortOptions>,
}

impl Framed {
    fn run(&self, args: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let (values, keys) = args.split_at(args.len() - self.order.len());
        let keys = keys.iter().map(normalize_floats).collect::<Result<Vec<_>>>()?;
        self.aggregate.definition.over_frames(values, &self.frames(&keys, rows)?)
    }

    fn frames(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<Range<usize>>> {
        let (start, end) = (&self.frame.start_bound, &self.frame.end_bound);
        let needs_no_values = |bound: &WindowFrameBound| bound.is_unbounded() || *bound == WindowFrameBound::CurrentRow;
        let mut frames: Vec<Range<usize>> = Vec::with_capacity(rows);
        if self.frame.units == WindowFrameUnits::Range
            && !keys.is_empty()
            && needs_no_values(start)
            && needs_no_values(end)
        {
            for peers in partition(keys)?.ranges() {
                let first = if start.is_unbounded() { 0 } else { peers.start };
                let last = if end.is_unbounded() { rows } else { peers.end };
                frames.resize(peers.end, first..last);
            }
            return Ok(frames);
        }
        let mut finder = WindowFrameContext::new(Arc::clone(&self.frame), self.order.clone());
        for row in 0..rows {
            frames.push(finder.calculate_range(keys, frames.last().unwrap_or(&(0..0)), rows, row)?);
        }
        Ok(frames)
    }
}

impl WindowUDFImpl for Framed {
    fn name(&self) -> &str {
        self.aggregate.name()
    }

    fn signature(&self) -> &Signature {
        self.aggregate.signature()
    }

    fn field(&self, args: WindowUDFFieldArgs<'_>) -> DataFusionResult<FieldRef> {
        Ok(Arc::new(Field::new(args.name(), self.aggregate.return_type(&[])?, true)))
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs<'_>) -> DataFusionResult<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }
}

impl PartitionEvaluator for Framed {
    fn evaluate_all(&mut self, args: &[ArrayRef], rows: usize) -> DataFusionResult<ArrayRef> {
        self.run(args, rows).map_err(external)
    }
}

/// The result for each frame, for any aggregate. It begins again whenever the start moves, as Spark does.
pub(super) fn one_by_one(
    definition: &(impl Definition + ?Sized),
    values: &[ArrayRef],
    frames: &[Range<usize>],
) -> Result<ArrayRef> {
    let (mut states, mut held) = (definition.states(), 0..0);
    let mut results = vec![states.finish(0)?];
    let mut made = 0;
    for frame in frames {
        check_cancelled()?;
        if frame.start != held.start {
            (states, held) = (definition.states(), frame.start..frame.start);
        }
        let added = held.end..frame.end.max(held.end);
        let values: Vec<_> = values.iter().map(|value| value.slice(added.start, added.len())).collect();
        states.grow(1);
        states.update(&values, Rows::ungrouped(added.len()))?;
        held.end = added.end;
        let result = states.finish(1)?;
        made += weight(&result);
        check_size(made)?;
        results.push(result);
    }
    Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// The result for each frame, for a fold whose states are cheap to `copy`.
///
/// A frame is cut at a pivot. The rows after it are added as they come; for those before it, there is a state ready
/// for each possible start. So a row is added at most twice, however wide the frames are. Where the order of the rows
/// affects rounding, the pivot is always the start.
pub(super) fn slide<F: Fold>(
    fold: &F,
    copy: fn(&F::State) -> F::State,
    values: &[ArrayRef],
    frames: &[Range<usize>],
) -> Result<ArrayRef> {
    let (skipped, mut add) = (fold.counted(values, Rows::ungrouped(0)).skipped, fold.adder(values)?);
    let mut add = |state: &mut F::State, row| match skipped.as_ref().is_some_and(|skipped| skipped.is_null(row)) {
        true => Ok(()),
        false => add(state, row),
    };
    let (mut before, mut pivot) = (vec![F::State::EMPTY], 0);
    let (mut after, mut end) = (F::State::EMPTY, 0);
    let mut results = Vec::with_capacity(frames.len());
    for frame in frames {
        if frame.start > pivot {
            if frame.len() > QUICK_FRAME_ROWS {
                check_cancelled()?;
            }
            pivot = if F::ANY_ORDER { frame.end.max(frame.start) } else { frame.start };
            (after, end) = (F::State::EMPTY, pivot);
            before.truncate(1);
            let mut state = F::State::EMPTY;
            for row in (frame.start..pivot).rev() {
                add(&mut state, row)?;
                before.push(copy(&state));
            }
        }
        (end..frame.end).try_for_each(|row| add(&mut after, row))?;
        end = end.max(frame.end);
        let mut state = copy(&before[pivot - frame.start]);
        fold.merge(&mut state, copy(&after))?;
        results.push(state);
    }
    fold.finish(&results)
}
