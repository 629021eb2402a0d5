//! Aggregates that have the same input and keys are computed together, once: `(SELECT min(x) FROM t WHERE p)` and
//! `(SELECT max(x) FROM t WHERE p)`, or a subquery that is written out twice.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};

use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use recursive::recursive;

use crate::scalar;
use crate::tree::{Col, Columns, Node, Op, Plan, Renames};

/// Comparing larger aggregates, each with those inside it, would take time that is quadratic in the plan.
const MAX_NODES: usize = 100;

pub fn apply(plan: &mut Plan) -> Result<()> {
    plan.rewrite_sharing(|mut tree, columns, shared| {
        let repeated = tree.descendants().filter_map(shape).duplicates().map(|shape| (shape, Vec::new())).collect();
        Sharer { repeated, shared, columns }.visit(&mut tree).map(|()| tree)
    })
}

struct Sharer<'a> {
    /// For each shape that occurs twice, the shared subplans that have it so far.
    repeated: HashMap<u64, Vec<usize>>,
    shared: &'a mut Vec<Option<Node>>,
    columns: &'a mut Columns,
}

impl Sharer<'_> {
    #[recursive]
    fn visit(&mut self, node: &mut Node) -> Result<()> {
        if self.repeated.is_empty() {
            return Ok(());
        }
        let Some(candidates) = shape(node).and_then(|shape| self.repeated.get_mut(&shape)) else {
            return node.inputs.iter_mut().try_for_each(|input| self.visit(input));
        };
        for id in candidates.iter().copied() {
            if let Some(definition) = &mut self.shared[id]
                && let Some(renames) = merge_into(definition, node, self.columns)?
            {
                *node = reuse(id, node, &renames);
                return Ok(());
            }
        }
        let mut renames = Renames::new();
        candidates.push(self.shared.len());
        self.shared.push(Some(node.copy(&mut renames, self.columns)?));
        *node = reuse(self.shared.len() - 1, node, &renames);
        Ok(())
    }
}

pub fn reuse(id: usize, node: &Node, renames: &Renames) -> Node {
    Node::reuse(id, node.columns().into_iter().map(|here| (renames[&here], here)))
}

/// A hash that is equal for aggregates that can be merged, whatever their columns' numbers.
fn shape(node: &Node) -> Option<u64> {
    let Op::Aggregate { keys, .. } = &node.op else { return None };
    let is_worth_it =
        node.descendants().nth(MAX_NODES).is_none() && node.descendants().any(|it| matches!(it.op, Op::Scan(_)));
    if !is_worth_it || !node.can_be_shared() || node.descendants().any(|it| it.op.is_volatile()) {
        return None;
    }
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    keys.len().hash(&mut hasher);
    for below in node.inputs[0].descendants() {
        (std::mem::discriminant(&below.op), below.op.defined().len()).hash(&mut hasher);
        for expr in below.op.exprs() {
            scalar::walk(expr, |part| scalar::literal(part).hash(&mut hasher));
        }
    }
    Some(hasher.finish())
}

/// If the two have the same input and keys, adds the calls of `node` to `definition`, and gives its columns there.
fn merge_into(definition: &mut Node, node: &Node, columns: &mut Columns) -> Result<Option<Renames>> {
    let mut renames = counterparts(&node.inputs[0], &definition.inputs[0]);
    let renamed = node.renamed(&renames, columns)?;
    let (Op::Aggregate { keys, calls }, Op::Aggregate { keys: new_keys, calls: new_calls }) =
        (&mut definition.op, renamed.op)
    else {
        return Ok(None);
    };
    if *keys != new_keys || definition.inputs != renamed.inputs {
        return Ok(None);
    }
    for (here, call) in new_calls {
        renames.insert(here, column_of(call, here, calls, columns));
    }
    Ok(Some(renames))
}

/// For each column that `node` defines, the one in the same place in `other`.
pub fn counterparts(node: &Node, other: &Node) -> Renames {
    let defined = |node: &Node| node.descendants().flat_map(|it| it.op.defined()).copied().collect_vec();
    defined(node).into_iter().zip(defined(other)).collect()
}

/// The column of `call` among `calls`, to which it is added if it is new.
pub fn column_of(call: Expr, like: Col, calls: &mut Vec<(Col, Expr)>, columns: &mut Columns) -> Col {
    if let Some((column, _)) = calls.iter().find(|(_, known)| *known == call) {
        return *column;
    }
    let column = columns.add_like(like);
    calls.push((column, call));
    column
}
