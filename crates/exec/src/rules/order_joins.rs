//! Orders inner joins by cost, places semi joins among them, and chooses the side that each join holds in memory.

use datafusion::logical_expr::Expr;
use firesteel_plan::JoinStrategy;
use itertools::Itertools;
use recursive::recursive;

use super::estimate::{Estimator, Values, key_odds};
use super::join_graph::{JoinGraph, MAX_RELATIONS};
use crate::scalar::{self, Equality};
use crate::tree::{ColSet, Join, JoinKind, Node, Op, Plan, Side};

const ELEMENTS_PER_ARRAY: f64 = 4.0;

pub fn apply(plan: &mut Plan) -> Estimator {
    if !plan.trees().flat_map(Node::descendants).any(|node| matches!(node.op, Op::Join(_))) {
        return Estimator::default();
    }
    let mut orderer = Orderer { estimator: Estimator::new(plan), shared_rows: vec![0.0; plan.shared.len()] };
    for (id, definition) in plan.shared.iter_mut().enumerate() {
        if let Some(definition) = definition {
            let ordered = orderer.order(definition.take());
            (*definition, orderer.shared_rows[id]) = (ordered.node, ordered.rows);
        }
    }
    plan.root = orderer.order(plan.root.take()).node;
    orderer.estimator
}

/// A node, and about how many rows it has.
pub struct Relation {
    pub node: Node,
    pub rows: f64,
}

impl Relation {
    pub fn join(self, kind: JoinKind, right: Self, on: Vec<Expr>, rows: f64) -> Self {
        let builds_left = match (&kind, self.is_hinted(), right.is_hinted()) {
            (JoinKind::Single, ..) => false,
            _ if matches!(on.as_slice(), [Expr::IsNotFalse(_)]) => false,
            (_, left, right) if left != right => left,
            (JoinKind::Inner | JoinKind::Full, ..) => self.rows < right.rows,
            // The left rows are held whole and marked, where the right would need little more than their keys.
            _ => self.rows * 2.0 < right.rows,
        };
        let join =
            Join { kind, on, build: if builds_left { Side::Left } else { Side::Right }, rows: [self.rows, right.rows] };
        Self { node: Node { op: Op::Join(join), inputs: vec![self.node, right.node] }, rows: rows.max(1.0) }
    }

    /// Whether a hint asks for it to be held in memory.
    fn is_hinted(&self) -> bool {
        let mut node = &self.node;
        while let Op::Compute(_) | Op::Filter(_) = node.op {
            node = &node.inputs[0];
        }
        matches!(node.op, Op::Hint(JoinStrategy::Broadcast | JoinStrategy::ShuffleHash | JoinStrategy::NestedLoop))
    }
}

/// Joins that may run in any order.
#[derive(Default)]
struct Region {
    relations: Vec<Relation>,
    conditions: Vec<Expr>,
    semi_joins: Vec<(Relation, Vec<Expr>)>,
}

struct Orderer {
    estimator: Estimator,
    shared_rows: Vec<f64>,
}

impl Orderer {
    #[recursive]
    fn order(&mut self, node: Node) -> Relation {
        if can_move(&node) {
            let mut region = Region::default();
            self.gather(node, &mut region, MAX_RELATIONS);
            return self.order_region(region);
        }
        let mut inputs = node.inputs.into_iter().map(|input| self.order(input)).collect_vec();
        match node.op {
            Op::Join(Join { kind, on, .. }) => {
                let right = inputs.swap_remove(1);
                self.join(inputs.swap_remove(0), kind, right, on)
            }
            op => {
                let rows = self.rows(&op, inputs.iter().map(|input| input.rows).sum()).max(1.0);
                Relation { node: Node { op, inputs: inputs.into_iter().map(|input| input.node).collect() }, rows }
            }
        }
    }

    /// How many rows `op` makes of `input` rows. It notes the values of the columns that `op` adds.
    fn rows(&mut self, op: &Op, input: f64) -> f64 {
        let estimator = &mut self.estimator;
        match op {
            Op::Scan(scan) => estimator.scan_rows(scan),
            Op::Values { rows, .. } => rows.len() as f64,
            Op::Reuse { id, columns } => {
                columns.iter().for_each(|(there, here)| estimator.inherit(*here, [*there].into_iter()));
                self.shared_rows[*id]
            }
            Op::Compute(values) => {
                values.iter().for_each(|(column, value)| estimator.compute(*column, value));
                input
            }
            Op::Union { columns, sources } => {
                for (position, column) in columns.iter().enumerate() {
                    estimator.inherit(*column, sources.iter().map(|source| source[position]));
                }
                input
            }
            Op::Filter(conditions) => input * estimator.selectivity(conditions),
            Op::Aggregate { keys, .. } => estimator.groups(keys, input),
            Op::Limit { fetch: Some(fetch), .. } => input.min(*fetch as f64),
            Op::Generate { .. } => input * ELEMENTS_PER_ARRAY,
            Op::Expand { projections, .. } => input * projections.len() as f64,
            _ => input,
        }
    }

    /// A join whose inputs stay on their sides.
    fn join(&self, left: Relation, kind: JoinKind, right: Relation, on: Vec<Expr>) -> Relation {
        let left_columns = left.node.columns();
        let values = |key, rows| (self.estimator.values_of(key).unwrap_or(Values::unknown(rows)), rows);
        let keys = on.iter().filter_map(|condition| Equality::between(condition, &left_columns));
        let odds =
            keys.map(|key| key_odds(values(key.left, left.rows), values(key.right, right.rows))).product::<f64>();
        let matches = right.rows / odds;
        let rows = match kind {
            JoinKind::Inner => left.rows * matches,
            JoinKind::Left => left.rows * matches.max(1.0),
            JoinKind::Full => left.rows * matches.max(1.0) + right.rows,
            JoinKind::Semi => left.rows * matches.clamp(0.01, 0.5),
            JoinKind::Anti => left.rows * 0.5,
            JoinKind::Single | JoinKind::Mark(_) => left.rows,
        };
        left.join(kind, right, on, rows)
    }

    /// Adds at most `room` relations.
    #[recursive]
    fn gather(&mut self, mut node: Node, region: &mut Region, room: usize) {
        if room < 2 || !can_move(&node) {
            return region.relations.push(self.order(node));
        }
        let (left, right) = (node.inputs[0].take(), node.inputs[1].take());
        let Op::Join(join) = node.op else { return };
        if join.kind == JoinKind::Semi {
            self.gather(left, region, room);
            region.semi_joins.push((self.order(right), join.on));
        } else {
            let before = region.relations.len();
            self.gather(left, region, room - 1);
            self.gather(right, region, room - (region.relations.len() - before));
            region.conditions.extend(join.on);
        }
    }

    /// A semi join goes below the inner joins if it is selective, or if those would give it more rows to test.
    fn order_region(&self, Region { mut relations, conditions, semi_joins }: Region) -> Relation {
        let graph = |relations: &[Relation]| JoinGraph::new(relations, &conditions, &self.estimator);
        let mut on_top = Vec::new();
        for (right, on) in semi_joins {
            let mut reads = ColSet::new();
            on.iter().for_each(|condition| scalar::add_reads(condition, &mut reads));
            let owner =
                relations.iter().positions(|relation| !relation.node.columns().is_disjoint(&reads)).exactly_one().ok();
            let gains = |relation: &Relation| {
                right.rows < relation.rows || relation.rows <= graph(&relations).best_order().rows
            };
            match owner.filter(|owner| gains(&relations[*owner])) {
                Some(owner) => {
                    let relation = relations.remove(owner);
                    relations.insert(owner, self.join(relation, JoinKind::Semi, right, on));
                }
                None => on_top.push((right, on)),
            }
        }
        let graph = graph(&relations);
        let joined = graph.build(&graph.best_order(), &mut relations);
        on_top.into_iter().fold(joined, |left, (right, on)| self.join(left, JoinKind::Semi, right, on))
    }
}

fn can_move(node: &Node) -> bool {
    matches!(node.op, Op::Join(Join { kind: JoinKind::Inner | JoinKind::Semi, .. })) && !node.op.is_volatile()
}
