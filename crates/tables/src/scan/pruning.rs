//! Finds the blocks of a file whose bounds show that no row in them can pass the filters.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_expr::conjunction_opt;
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder, PruningStatistics};
use firesteel_common::{Field, Result};
use itertools::Itertools;
use object_store::path::Path;

use super::filter::{RowFilter, columns_of};
use super::source::Reading;
use crate::format::{Bounds, InputFile, Summary};

/// Testing the rows of a file smaller than this is about as quick as testing its bounds.
const MIN_FILE_BYTES: u64 = 16 << 10;

/// Keeps the last predicate and the last answer, since one file is read in many ranges.
#[derive(Default)]
pub struct Pruner {
    /// The filter's generation that the rest was made for.
    generation: Option<u64>,
    /// `None` if bounds cannot decide anything.
    predicate: Option<Arc<PruningPredicate>>,
    /// The positions in the table of the predicate's columns.
    columns: Vec<usize>,
    answer: Option<(Path, Option<Vec<bool>>)>,
}

impl Pruner {
    /// For each block of `file`, whether it must be read. `None` is all of them.
    pub fn blocks(&mut self, reading: &Reading, file: &InputFile, filter: &RowFilter) -> Result<Option<&[bool]>> {
        if file.size() < MIN_FILE_BYTES {
            return Ok(None);
        }
        if self.generation != Some(filter.generation()) {
            *self = Self::new(reading, filter);
        }
        let Some(predicate) = &self.predicate else { return Ok(None) };
        if self.answer.as_ref().is_none_or(|(path, _)| *path != file.meta().location) {
            let summary = reading.format.summarize(file, &reading.fields, &self.columns)?;
            let fields = self.columns.iter().map(|&column| &reading.fields[column]).collect();
            // A bound may fail a cast that no row would reach. The blocks are then simply read.
            let blocks = summary.and_then(|summary| predicate.prune(&Blocks { summary, fields }).ok());
            self.answer = Some((file.meta().location.clone(), blocks));
        }
        Ok(self.answer.as_ref().and_then(|(_, blocks)| blocks.as_deref()))
    }

    fn new(reading: &Reading, filter: &RowFilter) -> Self {
        let columns = filter.conjuncts().flat_map(columns_of).filter_map(|column| reading.file_columns.get(column));
        let builder = PruningPredicateBuilder::new().with_file_schema(Arc::clone(&reading.schema));
        Self {
            generation: Some(filter.generation()),
            predicate: conjunction_opt(filter.conjuncts().cloned()).and_then(|all| builder.build(all)),
            columns: columns.copied().unique().collect(),
            answer: None,
        }
    }
}

struct Blocks<'a> {
    summary: Summary,
    fields: Vec<&'a Field>,
}

impl Blocks<'_> {
    fn bounds(&self, column: &Column) -> Option<&Bounds> {
        self.summary.columns.get(self.fields.iter().position(|field| field.name == column.name)?)
    }
}

impl PruningStatistics for Blocks<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column)?.min.clone()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column)?.max.clone()
    }

    fn num_containers(&self) -> usize {
        self.summary.rows.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.bounds(column)?.nulls.clone()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.summary.rows.clone()))
    }

    fn contained(&self, _column: &Column, _values: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
