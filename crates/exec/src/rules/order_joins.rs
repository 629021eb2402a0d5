//! Orders inner joins by cost, places other joins among them, and chooses the side that each join holds in memory.

use datafusion::logical_expr::Expr;
use firesteel_plan::JoinStrategy;
use itertools::Itertools;
use recursive::recursive;

use super::estimate::{Estimator, Values, key_odds};
use super::join_graph::{JoinGraph, MAX_RELATIONS};
use crate::scalar::{self, Equality};
use crate::tree::{ColSet, Join, JoinKind, Node, Op, Plan, Side};

pub fn apply(plan: &mut Plan, estimator: &mut Estimator) {
    let mut orderer = Orderer { estimator };
    for (id, definition) in plan.shared.iter_mut().enumerate() {
        if let Some(definition) = definition {
            let ordered = orderer.order(definition.take());
            orderer.estimator.shared_rows.insert(id, ordered.rows);
            *definition = ordered.node;
        }
    }
    plan.root = orderer.order(plan.root.take()).node;
}

/// A node, about how many rows it has, and about how many are handled to make them.
pub struct Relation {
    pub node: Node,
    pub rows: f64,
    pub cost: f64,
}

impl Relation {
    /// Whether a hint asks for it to be held in memory.
    pub fn is_hinted(&self) -> bool {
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
    /// Semi, anti and left joins, with their right inputs. Each may read those before it.
    attached: Vec<(JoinKind, Relation, Vec<Expr>)>,
    /// Computed columns that no join reads. Each may read those before it.
    computed: Vec<Op>,
    /// What the inner joins read.
    read_by_inner: ColSet,
    /// What any join reads.
    read: ColSet,
    /// Whether a join's condition can fail, and so may rely on the rows that a join below it removes.
    can_fail: bool,
}

impl Region {
    /// Whether `node`, which is below all that was gathered so far, may be moved above it.
    fn takes(&self, node: &Node) -> bool {
        match &node.op {
            _ if node.op.is_volatile() => false,
            Op::Join(Join { kind: JoinKind::Inner, .. }) => true,
            Op::Join(Join { kind: JoinKind::Semi | JoinKind::Anti, .. }) => !self.can_fail,
            Op::Join(Join { kind: JoinKind::Left, .. }) => node.inputs[1].columns().is_disjoint(&self.read_by_inner),
            Op::Compute(values) => {
                values.iter().all(|(column, _)| !self.read.contains(column))
                    && matches!(node.inputs[0].op, Op::Join(_))
                    && self.takes(&node.inputs[0])
            }
            _ => false,
        }
    }
}

struct Orderer<'a> {
    estimator: &'a mut Estimator,
}

impl Orderer<'_> {
    #[recursive]
    fn order(&mut self, node: Node) -> Relation {
        if matches!(node.op, Op::Join(Join { kind: JoinKind::Inner | JoinKind::Semi, .. })) && !node.op.is_volatile() {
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
            op => self.over(inputs, op),
        }
    }

    fn over(&mut self, inputs: Vec<Relation>, op: Op) -> Relation {
        let rows = self.estimator.rows_from(&op, inputs.iter().map(|input| input.rows).sum());
        let cost = inputs.iter().map(|input| input.cost).sum::<f64>() + rows;
        Relation { node: Node { op, inputs: inputs.into_iter().map(|input| input.node).collect() }, rows, cost }
    }

    /// A join whose inputs stay on their sides.
    fn join(&self, left: Relation, kind: JoinKind, right: Relation, on: Vec<Expr>) -> Relation {
        let left_columns = left.node.columns();
        let values = |key, rows| (self.estimator.values_of(key).unwrap_or(Values::unknown(rows)), rows);
        let keys = on.iter().filter_map(|condition| Equality::between(condition, &left_columns));
        let odds = keys.map(|key| key_odds(values(key.left, left.rows), values(key.right, right.rows))).collect_vec();
        let matches = right.rows / odds.iter().product::<f64>();
        let rows = match kind {
            JoinKind::Inner => left.rows * matches,
            JoinKind::Left => left.rows * matches.max(1.0),
            JoinKind::Full => left.rows * matches.max(1.0) + right.rows,
            JoinKind::Semi => left.rows * matches.clamp(0.01, 0.5),
            JoinKind::Anti => left.rows * 0.5,
            JoinKind::Single | JoinKind::Mark(_) => left.rows,
        };
        let builds_left = match (&kind, left.is_hinted(), right.is_hinted()) {
            (JoinKind::Single, ..) => false,
            _ if matches!(on.as_slice(), [Expr::IsNotFalse(_)]) => false,
            (_, left, right) if left != right => left,
            (JoinKind::Inner | JoinKind::Full, ..) => left.rows < right.rows,
            // The left rows are held whole and marked, where the right would need little more than their keys.
            _ => left.rows * 2.0 < right.rows,
        };
        let (rows, build) = (rows.max(1.0), if builds_left { Side::Left } else { Side::Right });
        let join = Join { kind, on, build, rows: [left.rows, right.rows], output: rows };
        let node = Node { op: Op::Join(join), inputs: vec![left.node, right.node] };
        Relation { node, rows, cost: left.cost + right.cost + rows }
    }

    /// Adds at most `room` relations.
    #[recursive]
    fn gather(&mut self, mut node: Node, region: &mut Region, room: usize) {
        if room < 2 || !region.takes(&node) {
            return region.relations.push(self.order(node));
        }
        let left = node.take_input();
        if matches!(node.op, Op::Compute(_)) {
            self.gather(left, region, room);
            return region.computed.push(node.op);
        }
        node.op.add_reads(&mut region.read);
        region.can_fail |= node.op.can_fail();
        let Op::Join(Join { kind, on, .. }) = node.op else { return };
        let right = node.inputs[1].take();
        if kind == JoinKind::Inner {
            on.iter().for_each(|condition| scalar::add_reads(condition, &mut region.read_by_inner));
            let before = region.relations.len();
            self.gather(left, region, room - 1);
            self.gather(right, region, room - (region.relations.len() - before));
            region.conditions.extend(on);
        } else {
            self.gather(left, region, room);
            region.attached.push((kind, self.order(right), on));
        }
    }

    /// An attached join goes below the inner joins if those would give it more rows, or if it is a selective one.
    fn order_region(&mut self, Region { mut relations, conditions, attached, computed, .. }: Region) -> Relation {
        let graph = |relations: &[Relation]| JoinGraph::new(relations, &conditions, self.estimator);
        let (mut on_top, mut joined_rows) = (Vec::new(), None);
        for (kind, right, on) in attached {
            let mut reads = ColSet::new();
            on.iter().for_each(|condition| scalar::add_reads(condition, &mut reads));
            let reads = &reads - &right.node.columns();
            let owner = relations.iter().position(|relation| reads.is_subset(&relation.node.columns()));
            let gains = |owner: &usize| {
                let joined = *joined_rows.get_or_insert_with(|| graph(&relations).best_order().rows);
                let alone = relations[*owner].rows;
                alone < joined || kind == JoinKind::Semi && right.rows < alone && right.rows <= 2.0 * joined
            };
            match owner.filter(|_| relations.len() > 1 && !on.iter().any(scalar::can_fail)).filter(gains) {
                Some(owner) => {
                    let relation = relations.remove(owner);
                    relations.insert(owner, self.join(relation, kind, right, on));
                    joined_rows.take_if(|_| kind != JoinKind::Left);
                }
                None => on_top.push((kind, right, on)),
            }
        }
        let graph = graph(&relations);
        let joined = graph.build(&graph.best_order(), &mut relations);
        let joined = on_top.into_iter().fold(joined, |left, (kind, right, on)| self.join(left, kind, right, on));
        computed.into_iter().fold(joined, |input, op| self.over(vec![input], op))
    }
}
