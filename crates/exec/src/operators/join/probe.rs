//! Joins one batch of the probe side to the table.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use firesteel_common::error;
use firesteel_functions::external;

use super::build::Facts;
use super::codes::bits;
use super::table::{END, Link, Lookup, Table};
use super::{HashJoin, PairExpr, Source};
use crate::operators::{BATCH_ROWS, batch_of, evaluate_all};
use crate::tree::JoinKind;

pub struct Probe<'a> {
    join: &'a HashJoin,
    table: &'a Table,
    facts: Facts,
    schema: &'a SchemaRef,
    batch: RecordBatch,
    keys: Vec<ArrayRef>,
    lookup: Lookup<'a>,
    /// For each row, the next row with equal keys that it has not been paired with yet.
    candidates: Vec<Link>,
    /// The first row that may have candidates left.
    position: usize,
    /// For each row, a match that passed every condition.
    found: Vec<Link>,
    is_done: bool,
}

/// Rows of the probe batch and of the table, side by side.
struct Pairs {
    probe: Vec<u32>,
    build: Vec<u32>,
}

/// Which rows of one side an output batch has.
enum Rows<'a> {
    All(&'a RecordBatch),
    At(&'a RecordBatch, UInt32Array),
    Nulls,
}

impl<'a> Probe<'a> {
    pub fn new(
        join: &'a HashJoin,
        table: &'a Table,
        facts: Facts,
        batch: RecordBatch,
        schema: &'a SchemaRef,
    ) -> Result<Self> {
        let keys = evaluate_all(&join.probe_keys, &batch)?;
        let (candidates, lookup) = table.lookup(&keys, &join.null_safe, batch.num_rows())?;
        let found = Vec::new();
        let mut probe =
            Self { join, table, facts, schema, batch, keys, lookup, candidates, position: 0, found, is_done: false };
        if probe.first_candidate_decides() {
            probe.found = std::mem::take(&mut probe.candidates);
        } else {
            probe.found = vec![END; probe.candidates.len()];
        }
        Ok(probe)
    }

    /// Whether a probe row gives one output row at most, so that the output waits until all its pairs are tried.
    fn answers_by_probe_row(&self) -> bool {
        match self.join.kind {
            _ if self.join.finishes_with_build() => false,
            JoinKind::Inner | JoinKind::Left => self.table.is_unique,
            _ => true,
        }
    }

    fn only_tests_for_match(&self) -> bool {
        matches!(self.join.kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_))
    }

    fn first_candidate_decides(&self) -> bool {
        self.answers_by_probe_row()
            && self.join.residual.is_none()
            && (self.table.is_unique || self.only_tests_for_match())
    }

    /// A batch of output, perhaps empty, after a bounded amount of work.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.position >= self.candidates.len() {
            return if std::mem::replace(&mut self.is_done, true) { Ok(None) } else { self.finish() };
        }
        let mut pairs = self.next_pairs();
        if let Some(residual) = &self.join.residual {
            let results = self.evaluate(residual, &pairs)?;
            pairs = pairs.passing(&results);
        }
        self.record(&pairs)?;
        if self.answers_by_probe_row() || self.only_tests_for_match() {
            return Ok(Some(RecordBatch::new_empty(self.schema.clone())));
        }
        let count = pairs.probe.len();
        let sides = (Rows::At(&self.table.rows, pairs.build.into()), Rows::At(&self.batch, pairs.probe.into()));
        gather(self.schema, &self.join.outputs, sides, None, count).map(Some)
    }

    fn next_pairs(&mut self) -> Pairs {
        let capacity = BATCH_ROWS.min(self.candidates.len() - self.position);
        let mut pairs = Pairs { probe: Vec::with_capacity(capacity), build: Vec::with_capacity(capacity) };
        let one_match_is_enough = self.only_tests_for_match() && !self.join.builds_left;
        // With no other condition, whoever marks the first row of a key goes on to mark them all.
        let marks_whole_keys = self.only_tests_for_match() && self.join.builds_left && self.join.residual.is_none();
        while self.position < self.candidates.len() && pairs.probe.len() < BATCH_ROWS {
            let (row, mut link) = (self.position, self.candidates[self.position]);
            if link == END {
                self.position += 1;
                continue;
            }
            if one_match_is_enough && self.found[row] != END {
                link = END;
            }
            while link != END
                && pairs.probe.len() < BATCH_ROWS
                && !(marks_whole_keys && self.table.is_matched(link - 1))
            {
                pairs.probe.push(row as u32);
                pairs.build.push(link - 1);
                link = if self.table.is_unique { END } else { self.lookup.match_after(link, row) };
            }
            self.candidates[row] = link;
            self.position += usize::from(link == END || pairs.probe.len() < BATCH_ROWS);
        }
        pairs
    }

    fn evaluate(&self, condition: &PairExpr, pairs: &Pairs) -> Result<BooleanArray> {
        if pairs.probe.is_empty() {
            return Ok(BooleanArray::new_null(0));
        }
        let sides =
            (Rows::At(&self.table.rows, pairs.build.clone().into()), Rows::At(&self.batch, pairs.probe.clone().into()));
        let batch = gather(&condition.schema, &condition.sources, sides, None, pairs.probe.len())?;
        Ok(condition.expr.evaluate(&batch)?.into_array(batch.num_rows())?.as_boolean().clone())
    }

    fn record(&mut self, pairs: &Pairs) -> Result<()> {
        if self.join.finishes_with_build() {
            pairs.build.iter().for_each(|row| self.table.mark(*row));
        }
        if !self.answers_by_probe_row() && !self.join.keeps_unmatched_probe() {
            return Ok(());
        }
        for (probe, build) in pairs.probe.iter().zip(&pairs.build) {
            let before = std::mem::replace(&mut self.found[*probe as usize], build + 1);
            if before != END && matches!(self.join.kind, JoinKind::Single) {
                return Err(external(error!(
                    "SCALAR_SUBQUERY_TOO_MANY_ROWS",
                    "A subquery that is used as a value returned more than one row. Add an aggregate or a LIMIT."
                )));
            }
        }
        Ok(())
    }

    /// The rows that depend on whether a probe row found a match.
    fn finish(&self) -> Result<Option<RecordBatch>> {
        let by_probe_row = self.answers_by_probe_row();
        if !by_probe_row && !self.join.keeps_unmatched_probe() {
            return Ok(None);
        }
        let (rows, table) = (self.found.len(), &self.table.rows);
        let matched = self.matched();
        let mut mark = None;
        let (build, kept) = match &self.join.kind {
            JoinKind::Inner => {
                let build: Vec<_> = match matched.count_set_bits() {
                    _ if !self.join.outputs.iter().any(|source| matches!(source, Source::Build(_))) => Vec::new(),
                    count if count == rows => self.found.iter().map(|link| link - 1).collect(),
                    _ => matched.set_indices().map(|row| self.found[row] - 1).collect(),
                };
                (Rows::At(table, build.into()), Some(matched))
            }
            JoinKind::Left | JoinKind::Single if by_probe_row && matched.count_set_bits() > 0 => {
                let build = self.found.iter().map(|link| link.saturating_sub(1)).collect();
                (Rows::At(table, UInt32Array::new(build, Some(NullBuffer::new(matched)))), None)
            }
            JoinKind::Left | JoinKind::Single | JoinKind::Full | JoinKind::Anti => (Rows::Nulls, Some(!&matched)),
            JoinKind::Semi => (Rows::Nulls, Some(matched)),
            JoinKind::Mark(_) => {
                mark = Some(BooleanArray::new(matched, None));
                (Rows::Nulls, None)
            }
        };
        let count = kept.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        let probe = match kept.filter(|_| count < rows) {
            Some(kept) => Rows::At(&self.batch, UInt32Array::from(kept.set_indices_u32().collect::<Vec<_>>())),
            None => Rows::All(&self.batch),
        };
        gather(self.schema, &self.join.outputs, (build, probe), mark, count).map(Some)
    }

    fn matched(&self) -> BooleanBuffer {
        let matched = bits(&self.found, |link| link != END);
        if !self.join.null_matches_all || !self.facts.has_rows {
            return matched;
        }
        match self.keys[0].logical_nulls() {
            _ if self.facts.has_null_key => BooleanBuffer::new_set(matched.len()),
            Some(valid) => &matched | &!valid.inner(),
            None => matched,
        }
    }
}

impl Pairs {
    fn passing(self, results: &BooleanArray) -> Self {
        let passes = results.nulls().map_or_else(|| results.values().clone(), |valid| results.values() & valid.inner());
        let keep = |rows: &[u32]| passes.set_indices().map(|pair| rows[pair]).collect();
        Self { probe: keep(&self.probe), build: keep(&self.build) }
    }
}

/// The rows that depend on whether a build row found a match.
pub fn finish_build<'a>(
    join: &'a HashJoin,
    table: &'a Table,
    schema: &'a SchemaRef,
) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
    (0..table.len()).step_by(BATCH_ROWS).map(move |start| {
        let all = start as u32..table.len().min(start + BATCH_ROWS) as u32;
        let (rows, mark): (Vec<u32>, _) = match join.kind {
            JoinKind::Mark(_) => (all.clone().collect(), Some(all.map(|row| Some(table.is_matched(row))).collect())),
            _ => (all.filter(|row| table.is_matched(*row) == matches!(join.kind, JoinKind::Semi)).collect(), None),
        };
        let count = rows.len();
        gather(schema, &join.outputs, (Rows::At(&table.rows, rows.into()), Rows::Nulls), mark, count)
    })
}

fn gather(
    schema: &SchemaRef,
    sources: &[Source],
    (build, probe): (Rows<'_>, Rows<'_>),
    mark: Option<BooleanArray>,
    count: usize,
) -> Result<RecordBatch> {
    let columns = sources.iter().zip(schema.fields()).map(|(source, field)| {
        let (rows, column) = match (source, &mark) {
            (Source::Build(column), _) => (&build, *column),
            (Source::Probe(column), _) => (&probe, *column),
            (Source::Mark, Some(mark)) => return Ok(Arc::new(mark.clone()) as ArrayRef),
            (Source::Mark, None) => (&Rows::Nulls, 0),
        };
        Ok(match rows {
            Rows::All(batch) => batch.column(column).clone(),
            Rows::At(batch, rows) => take(batch.column(column), rows, None)?,
            Rows::Nulls => new_null_array(field.data_type(), count),
        })
    });
    batch_of(schema, columns.collect::<Result<_>>()?, count)
}
