//! Guesses how many rows pass a condition, and how many values a column has, from the statistics of files.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use itertools::Itertools;
use recursive::recursive;

use crate::scalar::{self, Equality};
use crate::tree::{Col, Join, JoinKind, Node, Op, Plan, Scan};

const UNKNOWN_TABLE_ROWS: f64 = 100_000.0;
const UNKNOWN_EQUALITY: f64 = 0.1;
const UNKNOWN_CONDITION: f64 = 0.3;
const ELEMENTS_PER_ARRAY: f64 = 4.0;

/// The values of a column in its whole table, before any filter.
#[derive(Clone, Copy)]
pub struct Values {
    pub table_rows: f64,
    /// The first column of its scan, which stands for the scan.
    scan: Option<Col>,
    distinct: Option<f64>,
    range: Option<(f64, f64)>,
    /// The share of the values that the filters on this column let through.
    kept: f64,
}

impl Values {
    fn new(statistics: &ColumnStatistics, table_rows: f64) -> Self {
        let bound = |bound: &Precision<ScalarValue>| bound.get_value().and_then(number);
        let range = bound(&statistics.min_value).zip(bound(&statistics.max_value));
        let is_whole = |value: &ScalarValue| value.data_type().is_integer() || value.data_type() == DataType::Date32;
        let slots =
            range.filter(|_| statistics.min_value.get_value().is_some_and(is_whole)).map(|(min, max)| max - min + 1.0);
        let distinct = statistics.distinct_count.get_value().map(|count| *count as f64).or(slots);
        Self { distinct: distinct.map(|count| count.min(table_rows).max(1.0)), range, ..Self::unknown(table_rows) }
    }

    /// Nothing is known of it but how many rows it has.
    pub fn unknown(rows: f64) -> Self {
        Self { table_rows: rows, scan: None, distinct: None, range: None, kept: 1.0 }
    }

    pub fn distinct(&self) -> f64 {
        self.distinct.unwrap_or(self.table_rows).max(1.0)
    }

    /// Whether its range is far wider than the other's, as a calendar's is than that of the sales in it.
    fn dwarfs(&self, other: &Self) -> bool {
        self.range
            .zip(other.range)
            .is_some_and(|((min, max), (other_min, other_max))| max - min > 2.0 * (other_max - other_min))
    }
}

/// One pair in this many has equal keys, given each key's values and the rows that its relation has left.
///
/// The key with fewer values is taken to refer to the other. If the other's range is far wider, and a filter has left
/// few of its rows, they are taken to be the ones referred to.
pub fn key_odds(first: (Values, f64), second: (Values, f64)) -> f64 {
    let ((more, rows), (fewer, _)) =
        if first.0.distinct() < second.0.distinct() { (second, first) } else { (first, second) };
    if more.dwarfs(&fewer) && rows > fewer.distinct() { more.distinct() } else { fewer.distinct() }
}

#[derive(Default)]
pub struct Estimator {
    values: HashMap<Col, Values>,
    /// By the address of the table.
    table_rows: HashMap<usize, f64>,
    /// For each scan, how many rows pass its filters and find a match in its joins.
    rows_left: HashMap<Option<Col>, f64>,
    pub shared_rows: HashMap<usize, f64>,
}

impl Estimator {
    pub fn new(plan: &Plan) -> Self {
        let mut estimator = Self::default();
        let ops = || plan.trees().flat_map(Node::descendants).map(|node| &node.op);
        for op in ops() {
            if let Op::Scan(scan) = op {
                estimator.add_scan(scan);
            }
        }
        for tree in plan.trees() {
            tree.descendants().collect_vec().into_iter().rev().for_each(|node| estimator.note(&node.op));
        }
        for op in ops() {
            let Op::Join(Join { kind, on, .. }) = op else { continue };
            for (left, right) in on.iter().filter_map(Equality::of).filter_map(|it| it.columns()) {
                estimator.link(left, right);
                if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
                    estimator.restrict(left, right);
                    estimator.restrict(right, left);
                }
            }
        }
        estimator
    }

    fn add_scan(&mut self, scan: &Scan) {
        let statistics = scan.table.statistics();
        for (column, position) in &scan.columns {
            let known = statistics
                .as_ref()
                .and_then(|all| Some((all.column_statistics.get(*position)?, all.num_rows.get_value()?)));
            self.values.extend(known.map(|(statistics, rows)| (*column, Values::new(statistics, *rows as f64))));
        }
        let rows = statistics.and_then(|statistics| statistics.num_rows.get_value().copied());
        self.table_rows.extend(rows.map(|rows| (address(scan), rows as f64)));
        let (first, rows_left) = (scan.columns.first().map(|(column, _)| *column), self.scan_rows(scan));
        self.rows_left.extend(first.map(|_| (first, rows_left)));
        for (column, _) in &scan.columns {
            self.values.entry(*column).and_modify(|values| values.scan = first);
        }
        for (reads, filters) in scan.filters.iter().into_group_map_by(|filter| scalar::reads(filter)) {
            let kept = self.selectivity(filters);
            if let Some(values) = reads.iter().exactly_one().ok().and_then(|column| self.values.get_mut(column)) {
                values.kept = kept;
            }
        }
    }

    /// Columns that are joined and span one range have the same values. A sparse key has fewer than its range suggests.
    fn link(&mut self, left: Col, right: Col) {
        if let (Some(&a), Some(&b)) = (self.values.get(&left), self.values.get(&right))
            && let Some(distinct) = a.distinct.zip(b.distinct).map(|(a, b)| a.min(b))
            && !a.dwarfs(&b)
            && !b.dwarfs(&a)
        {
            self.values.extend(
                [(left, a), (right, b)].map(|(column, it)| (column, Values { distinct: Some(distinct), ..it })),
            );
        }
    }

    /// A join leaves `column` no more values than `other` has.
    fn restrict(&mut self, column: Col, other: Col) {
        let Some(most) = self.values.get(&other).map(|values| self.distinct_left(values)) else { return };
        let Some(values) = self.values.get_mut(&column) else { return };
        values.kept = values.kept.min(most / values.distinct());
        let rows = values.table_rows * most / values.distinct();
        self.rows_left.entry(values.scan).and_modify(|left| *left = left.min(rows));
    }

    fn rows_left(&self, values: &Values) -> f64 {
        self.rows_left.get(&values.scan).copied().unwrap_or(values.table_rows).max(1.0)
    }

    /// How many distinct values pass the filters and the joins.
    fn distinct_left(&self, values: &Values) -> f64 {
        (values.distinct() * values.kept).clamp(1.0, self.rows_left(values))
    }

    /// A function of one column is taken to have about as many values as the column.
    pub fn values_of(&self, expr: &Expr) -> Option<Values> {
        match expr {
            Expr::Column(_) => self.values.get(&Col::of(expr)?).copied(),
            Expr::Cast(cast) => self.values_of(&cast.expr),
            _ => {
                let reads = scalar::reads(expr);
                let values = self.values.get(reads.first().filter(|_| reads.len() == 1)?)?;
                let distinct = values.distinct.map(|count| count.min(most_values(expr)));
                Some(Values { range: None, distinct, ..*values })
            }
        }
    }

    fn compute(&mut self, column: Col, value: &Expr) {
        let constant = scalar::literal(value).map(|_| Values { distinct: Some(1.0), ..Values::unknown(1.0) });
        self.values.extend(constant.or(self.values_of(value)).map(|values| (column, values)));
    }

    /// `column` has the values of all of `sources`.
    fn inherit(&mut self, column: Col, sources: impl Iterator<Item = Col>) {
        let known = sources.filter_map(|source| self.values.get(&source).copied());
        let most = known.max_by(|a, b| a.distinct().total_cmp(&b.distinct()));
        self.values.extend(most.map(|values| (column, values)));
    }

    /// Notes the values of the columns that `op` adds.
    fn note(&mut self, op: &Op) {
        match op {
            Op::Reuse { columns, .. } => {
                columns.iter().for_each(|(there, here)| self.inherit(*here, [*there].into_iter()))
            }
            Op::Compute(values) => values.iter().for_each(|(column, value)| self.compute(*column, value)),
            Op::Union { columns, sources } => {
                for (position, column) in columns.iter().enumerate() {
                    self.inherit(*column, sources.iter().map(|source| source[position]));
                }
            }
            _ => {}
        }
    }

    fn scan_rows(&self, scan: &Scan) -> f64 {
        self.table_rows.get(&address(scan)).unwrap_or(&UNKNOWN_TABLE_ROWS) * self.selectivity(&scan.filters)
    }

    /// How many rows `node` gives, once its joins are ordered.
    #[recursive]
    pub fn rows(&self, node: &Node) -> f64 {
        let inputs = if matches!(node.op, Op::Join(_)) { &[] } else { &node.inputs[..] };
        self.rows_from(&node.op, inputs.iter().map(|input| self.rows(input)).sum())
    }

    /// How many rows `op` makes of `input` rows.
    pub fn rows_from(&self, op: &Op, input: f64) -> f64 {
        let rows = match op {
            Op::Scan(scan) => self.scan_rows(scan),
            Op::Values { rows, .. } => rows.len() as f64,
            Op::Reuse { id, .. } => self.shared_rows.get(id).copied().unwrap_or(UNKNOWN_TABLE_ROWS),
            Op::Join(join) => join.output,
            Op::Filter(conditions) => input * self.selectivity(conditions),
            Op::Aggregate { keys, .. } | Op::Partial { keys, .. } | Op::Merge { keys, .. } => self.groups(keys, input),
            Op::Limit { fetch: Some(fetch), .. } => input.min(*fetch as f64),
            Op::Generate { .. } => input * ELEMENTS_PER_ARRAY,
            Op::Expand { projections, .. } => input * projections.len() as f64,
            _ => input,
        };
        rows.max(1.0)
    }

    /// How many groups `rows` rows make. Keys of one table make no more than it has rows.
    pub fn groups(&self, keys: &[Col], rows: f64) -> f64 {
        let mut by_table: HashMap<(Option<Col>, u64), f64> = HashMap::new();
        for key in keys {
            let values = self.values.get(key).copied().unwrap_or(Values::unknown(rows));
            let groups = by_table.entry((values.scan, values.table_rows.to_bits())).or_insert(1.0);
            *groups = (*groups * self.distinct_left(&values)).min(self.rows_left(&values));
        }
        by_table.values().product::<f64>().min(rows).max(1.0)
    }

    /// The share of rows that pass all `conditions`.
    pub fn selectivity<'a>(&self, conditions: impl IntoIterator<Item = &'a Expr>) -> f64 {
        // For each column, the shares of its range that are cut off below and above.
        let mut cuts: HashMap<Option<Col>, [f64; 2]> = HashMap::new();
        // Lists of values for one column are likely to say the same thing.
        let mut lists: HashMap<Col, f64> = HashMap::new();
        let mut share = 1.0_f64;
        for condition in conditions {
            if let Expr::InList(list) = condition
                && let Some(column) = Col::of(&list.expr)
            {
                let known = lists.entry(column).or_insert(1.0);
                *known = known.min(self.share_passing(condition));
                continue;
            }
            match self.cut(condition) {
                Some((column, end, cut)) => {
                    let known = &mut cuts.entry(column).or_default()[end];
                    *known = known.max(cut);
                }
                None => share *= self.share_passing(condition),
            }
        }
        share *= lists.values().product::<f64>();
        cuts.values().fold(share, |share, [below, above]| share * (1.0 - below - above).max(1e-4))
    }

    fn cut(&self, condition: &Expr) -> Option<(Option<Col>, usize, f64)> {
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
        let (column, op, bound) = match scalar::literal(right) {
            Some(bound) => (left, *op, bound),
            None => (right, op.swap()?, scalar::literal(left)?),
        };
        let (min, max) = self.values_of(column)?.range?;
        let step = if bound.data_type().is_floating() || bound.data_type().is_decimal() { 0.0 } else { 1.0 };
        let below = |bound: f64| ((bound - min) / (max - min + step).max(f64::EPSILON)).clamp(0.0, 1.0);
        let (column, bound) = (scalar::reads(column).first().copied(), number(bound)?);
        match op {
            Operator::GtEq => Some((column, 0, below(bound))),
            Operator::Gt => Some((column, 0, below(bound + step))),
            Operator::Lt => Some((column, 1, 1.0 - below(bound))),
            Operator::LtEq => Some((column, 1, 1.0 - below(bound + step))),
            _ => None,
        }
    }

    #[recursive]
    fn share_passing(&self, condition: &Expr) -> f64 {
        let one_value = |expr: &Expr| {
            let is_known = |values: &Values| values.range.is_some() || Col::of(expr).is_some();
            self.values_of(expr)
                .filter(is_known)
                .and_then(|values| values.distinct)
                .map_or(UNKNOWN_EQUALITY, f64::recip)
        };
        match condition {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::And => self.selectivity([&**left, &**right]),
                Operator::Or => (self.selectivity([&**left]) + self.selectivity([&**right])).min(1.0),
                Operator::Eq | Operator::IsNotDistinctFrom => {
                    one_value(if scalar::literal(left).is_some() { right } else { left })
                }
                Operator::NotEq | Operator::IsDistinctFrom => 1.0 - UNKNOWN_EQUALITY,
                _ => UNKNOWN_CONDITION,
            },
            Expr::InList(list) if !list.negated => (one_value(&list.expr) * list.list.len() as f64).min(0.8),
            Expr::InList(_) | Expr::IsNotNull(_) | Expr::Like(Like { negated: true, .. }) => 1.0 - UNKNOWN_EQUALITY,
            Expr::IsNull(_) | Expr::Like(_) | Expr::ScalarFunction(_) => UNKNOWN_EQUALITY,
            Expr::Not(inner) => (1.0 - self.share_passing(inner)).max(UNKNOWN_EQUALITY),
            _ => UNKNOWN_CONDITION,
        }
    }
}

fn address(scan: &Scan) -> usize {
    std::sync::Arc::as_ptr(&scan.table).addr()
}

/// A bound on the distinct values of an expression, whatever it reads.
fn most_values(expr: &Expr) -> f64 {
    match expr {
        Expr::Case(case) => {
            let mut results = case.when_then_expr.iter().map(|(_, then)| then).chain(&case.else_expr);
            let is_choice = results.all(|result| scalar::literal(result).is_some());
            if is_choice { case.when_then_expr.len() as f64 + 1.0 } else { f64::INFINITY }
        }
        Expr::Like(_) | Expr::InList(_) | Expr::IsNull(_) | Expr::IsNotNull(_) => 2.0,
        _ => f64::INFINITY,
    }
}

fn number(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Int32(value) | ScalarValue::Date32(value) => value.map(f64::from),
        ScalarValue::Int64(value) | ScalarValue::TimestampMicrosecond(value, _) => value.map(|value| value as f64),
        ScalarValue::Float64(value) => value.filter(|value| value.is_finite()),
        other if other.data_type().is_numeric() => number(&other.cast_to(&DataType::Float64).ok()?),
        _ => None,
    }
}
