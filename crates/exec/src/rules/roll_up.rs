//! Computes each of the grouping sets of ROLLUP and CUBE from the result of a finer one, and only the finest from the
//! rows. It applies where results can be merged: sums, counts, averages and extremes.

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, lit};
use itertools::Itertools;

use super::share_repeats::column_of;
use crate::scalar;
use crate::tree::{Col, ColSet, Columns, Node, Op, Renames};

const MAX_SETS: usize = 64;

/// The groups of one set, as a shared subplan.
struct Level {
    keys: ColSet,
    id: usize,
    /// The subplan's columns for the input's keys, and for the aggregate's calls.
    there: Renames,
}

impl Level {
    /// Its rows in new columns, and those columns.
    fn read(&self, columns: &mut Columns) -> (Node, Renames) {
        let here: Renames = self.there.keys().sorted().map(|column| (*column, columns.add_like(*column))).collect();
        (Node::reuse(self.id, here.iter().sorted().map(|(column, here)| (self.there[column], *here))), here)
    }
}

pub fn apply(mut node: Node, columns: &mut Columns, shared: &mut Vec<Option<Node>>) -> Result<Node> {
    let Some(mut rows) = grouping_sets(&node, columns) else { return Ok(node) };
    let mut computed = Vec::new();
    for value in rows.iter_mut().flatten().filter(|value| !matches!(value, Expr::Column(_) | Expr::Literal(..))) {
        let like = columns.add_for("key", value)?;
        let column = column_of(value.clone(), like, &mut computed, columns);
        *value = columns.expr(column);
    }
    let sets = rows.iter().map(|row| row.iter().filter_map(Col::of).collect::<ColSet>()).collect_vec();
    let finest: ColSet = sets.iter().flatten().copied().collect();
    if finest.is_empty() || !sets.contains(&finest) {
        return Ok(node);
    }
    let input = node.take_input().take_input().compute(computed);
    let Op::Aggregate { keys, calls } = node.op else { return Ok(node) };

    let mut there = Renames::new();
    let grouped = input.under(Op::Aggregate { keys: finest.iter().copied().collect(), calls: calls.clone() });
    shared.push(Some(grouped.copy(&mut there, columns)?));
    let visible = grouped.columns();
    there.retain(|column, _| visible.contains(column));
    let mut levels = vec![Level { keys: finest, id: shared.len() - 1, there }];
    let (mut inputs, mut sources) = (Vec::new(), Vec::new());
    for (row, set) in rows.into_iter().zip(sets).sorted_by_key(|(_, set)| std::cmp::Reverse(set.len())) {
        let finer = levels.iter().rfind(|level| set.is_subset(&level.keys)).unwrap_or(&levels[0]);
        let (mut branch, mut here) = finer.read(columns);
        if set != finer.keys {
            let (coarser, there) = regroup(branch, &here, &set, &calls, columns)?;
            shared.push(Some(coarser));
            let level = Level { keys: set, id: shared.len() - 1, there };
            (branch, here) = level.read(columns);
            levels.push(level);
        }
        let mut constants = Vec::new();
        let mut source = Vec::new();
        for (key, value) in keys.iter().zip(row) {
            source.push(Col::of(&value).map(|column| here[&column]).unwrap_or_else(|| {
                constants.push((columns.add_like(*key), value));
                constants[constants.len() - 1].0
            }));
        }
        source.extend(calls.iter().map(|(column, _)| here[column]));
        inputs.push(branch.compute(constants));
        sources.push(source);
    }
    let columns = keys.into_iter().chain(calls.into_iter().map(|(column, _)| column)).collect();
    Ok(Node { op: Op::Union { columns, sources }, inputs })
}

/// For each set, the value of each key. `None` where the rule does not apply.
fn grouping_sets(node: &Node, columns: &Columns) -> Option<Vec<Vec<Expr>>> {
    let Op::Aggregate { keys, calls } = &node.op else { return None };
    let Op::Expand { columns: expanded, projections } = &node.inputs[0].op else { return None };
    let value = |row: &[Expr], key: &Col| match expanded.iter().position(|column| column == key) {
        Some(position) => Some(row[position].clone()).filter(|value| !value.is_volatile()),
        None => Some(columns.expr(*key)),
    };
    let rows = projections.iter().map(|row| keys.iter().map(|key| value(row, key)).collect());
    let rows: Vec<Vec<_>> = rows.collect::<Option<_>>()?;
    let labels =
        (0..keys.len()).filter(|key| rows.iter().all(|row| scalar::literal(&row[*key]).is_some())).collect_vec();
    let sets_stay_apart = rows.iter().map(|row| labels.iter().map(|key| &row[*key]).collect_vec()).all_unique();
    let expanded = expanded.iter().copied().collect();
    let can_merge = |call| scalar::merging_call(call, lit(0)).is_some() && !scalar::reads_any(call, &expanded);
    let applies = rows.len() <= MAX_SETS && sets_stay_apart && calls.iter().all(|(_, call)| can_merge(call));
    (applies && !node.op.is_volatile() && node.can_be_shared()).then_some(rows)
}

/// Merges the groups of `finer`, whose columns are `here`, into those of `set`. Gives the result's columns too.
fn regroup(
    mut finer: Node,
    here: &Renames,
    set: &ColSet,
    calls: &[(Col, Expr)],
    columns: &mut Columns,
) -> Result<(Node, Renames)> {
    let mut there: Renames = set.iter().map(|key| (*key, here[key])).collect();
    let mut keys = set.iter().map(|key| here[key]).collect_vec();
    if keys.is_empty() {
        // With no key at all, an empty input would give a row.
        keys.push(columns.add_for("all", &lit(true))?);
        finer = finer.compute(vec![(keys[0], lit(true))]);
    }
    let mut merging = Vec::new();
    for (column, call) in calls {
        let merged = *there.entry(*column).or_insert(columns.add_like(*column));
        let call = scalar::merging_call(call, columns.expr(here[column]));
        merging.extend(call.map(|call| (merged, Expr::AggregateFunction(call))));
    }
    Ok((finer.under(Op::Aggregate { keys, calls: merging }), there))
}
