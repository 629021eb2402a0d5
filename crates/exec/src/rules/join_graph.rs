//! Finds the cheapest order for a set of inner joins: exactly for a few relations, and greedily for more.
//!
//! The keys of a join's build side filter the scans of its probe side. So a selective build side also saves the work
//! of all the joins that the probe side streams through first, and the cost allows for that.

use std::collections::HashMap;
use std::rc::Rc;

use datafusion::logical_expr::{Expr, Operator, binary_expr};
use itertools::Itertools;

use super::estimate::{Estimator, Values, key_odds};
use super::order_joins::Relation;
use crate::scalar::{self, Equality};
use crate::tree::{Col, Join, JoinKind, Node, Op, Side};

pub const MAX_RELATIONS: usize = Set::BITS as usize;

/// The exact search tries 3 to the power of this many splits.
const MAX_EXACT: usize = 10;

/// What a row costs to build and to probe, where one of output costs 1.
const BUILD_COST: f64 = 3.0;
const PROBE_COST: f64 = 0.5;

/// The share of a row's cost that is paid even if a key filter drops it. It breaks ties, for selective joins first.
const FILTER_COST: f64 = 0.001;

/// A bit for each relation.
type Set = u64;

pub struct JoinGraph {
    rows: Vec<f64>,
    costs: Vec<f64>,
    /// The relations that a hint asks to hold in memory.
    hinted: Set,
    classes: Vec<Class>,
    others: Vec<Condition>,
}

/// Values that the conditions make all equal, so that any two may be the keys of a join.
struct Class {
    op: Operator,
    /// Those with the fewest distinct values first.
    members: Vec<Member>,
}

struct Member {
    relation: usize,
    expr: Expr,
    values: Values,
}

struct Condition {
    relations: Set,
    expr: Expr,
    selectivity: f64,
}

pub struct Order {
    relations: Set,
    pub rows: f64,
    /// The cost of the build sides along the way of the rows that stream.
    fixed_cost: f64,
    /// The cost that falls in proportion if a key filter drops some of the rows that stream.
    streamed_cost: f64,
    /// The build side, then the probe side.
    inputs: Option<[Rc<Order>; 2]>,
}

impl Order {
    fn cost(&self) -> f64 {
        self.fixed_cost + self.streamed_cost
    }
}

impl JoinGraph {
    pub fn new(relations: &[Relation], conditions: &[Expr], estimator: &Estimator) -> Self {
        let owners = relations
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.node.columns().into_iter().map(move |column| (column, index)));
        let owners: HashMap<Col, usize> = owners.collect();
        let read_by = |expr: &Expr| {
            scalar::reads(expr).iter().filter_map(|it| owners.get(it)).fold(0, |all: Set, it| all | 1 << it)
        };
        let mut graph = Self {
            rows: relations.iter().map(|it| it.rows).collect(),
            costs: relations.iter().map(|it| it.cost).collect(),
            hinted: relations.iter().positions(Relation::is_hinted).map(|index| 1_u64 << index).sum(),
            classes: Vec::new(),
            others: Vec::new(),
        };
        for condition in conditions {
            let member = |expr: &Expr| {
                let relation = Some(read_by(expr)).filter(|it| it.is_power_of_two())?.trailing_zeros() as usize;
                let values = estimator.values_of(expr).unwrap_or(Values::unknown(relations[relation].rows));
                Some(Member { relation, expr: expr.clone(), values })
            };
            match Equality::of(condition).and_then(|it| Some((it.null_safe, member(it.left)?, member(it.right)?))) {
                Some((null_safe, left, right)) if left.relation != right.relation => {
                    graph.equate(if null_safe { Operator::IsNotDistinctFrom } else { Operator::Eq }, [left, right]);
                }
                _ => {
                    let (relations, selectivity) = (read_by(condition), estimator.selectivity([condition]));
                    graph.others.push(Condition { relations, expr: condition.clone(), selectivity });
                }
            }
        }
        graph
    }

    /// Equalities do not chain through a value that can fail.
    fn equate(&mut self, op: Operator, pair: [Member; 2]) {
        let is_linked =
            |member: &Member| pair.iter().any(|new| new.expr == member.expr) && !scalar::can_fail(&member.expr);
        let linked =
            self.classes.extract_if(.., |class| class.op == op && class.members.iter().any(is_linked)).collect_vec();
        let members =
            linked.into_iter().flat_map(|class| class.members).chain(pair).unique_by(|member| member.expr.clone());
        let members = members.sorted_by(|a, b| a.values.distinct().total_cmp(&b.values.distinct())).collect();
        self.classes.push(Class { op, members });
    }

    pub fn best_order(&self) -> Rc<Order> {
        let leaf = |(index, (&rows, &streamed_cost)): (usize, (&f64, &f64))| {
            Rc::new(Order { relations: 1 << index, rows, fixed_cost: 0.0, streamed_cost, inputs: None })
        };
        let leaves = self.rows.iter().zip(&self.costs).enumerate().map(leaf).collect_vec();
        self.exact(&leaves).unwrap_or_else(|| self.greedy(leaves))
    }

    /// `None` if there are too many relations, or if they cannot be joined without a cross product.
    fn exact(&self, leaves: &[Rc<Order>]) -> Option<Rc<Order>> {
        if leaves.len() > MAX_EXACT {
            return None;
        }
        let mut best: Vec<Option<Rc<Order>>> = vec![None; 1 << leaves.len()];
        leaves.iter().for_each(|leaf| best[leaf.relations as usize] = Some(Rc::clone(leaf)));
        for set in (1..best.len()).filter(|set| !set.is_power_of_two()) {
            let subsets =
                std::iter::successors(Some(set), |subset| Some((subset - 1) & set).filter(|it| *it > set ^ *it));
            let splits = subsets.filter_map(|subset| best[subset].as_ref().zip(best[set ^ subset].as_ref()));
            let joins = splits.map(|(left, right)| self.join(left, right)).filter(|(_, connected)| *connected);
            best[set] = joins.map(|(order, _)| order).min_by(|a, b| a.cost().total_cmp(&b.cost())).map(Rc::new);
        }
        best.pop().flatten()
    }

    /// Each step makes the connected join that most shrinks its larger input, or else the smallest cross product.
    fn greedy(&self, mut parts: Vec<Rc<Order>>) -> Rc<Order> {
        loop {
            let candidates = parts.iter().array_combinations().map(|[left, right]| {
                let (order, connected) = self.join(left, right);
                let score = if connected { order.rows / left.rows.max(right.rows) } else { order.rows };
                (!connected, score, order)
            });
            let best =
                candidates.min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.rows.total_cmp(&b.2.rows)));
            let Some((_, _, joined)) = best else { return parts.swap_remove(0) };
            parts.retain(|part| part.relations & joined.relations == 0);
            parts.push(Rc::new(joined));
        }
    }

    /// The join, and whether any condition connects its inputs.
    fn join(&self, left: &Rc<Order>, right: &Rc<Order>) -> (Order, bool) {
        // For each pair of relations, the odds of their keys. Together, those are at most the smaller table's rows.
        let mut odds: Vec<((usize, usize), f64)> = Vec::new();
        // For each side, the share of the other's rows that its key filters would pass.
        let mut passed = [1.0_f64; 2];
        for (a, b) in
            self.classes.iter().filter_map(|class| class.first_in(left.relations).zip(class.first_in(right.relations)))
        {
            let of_key = key_odds((a.values, self.rows[a.relation]), (b.values, self.rows[b.relation]));
            for (passed, (side, member)) in passed.iter_mut().zip([(left, a), (right, b)]) {
                *passed = passed.min(side.rows.min(self.rows[member.relation]) / of_key);
            }
            match odds.iter_mut().find(|(pair, _)| *pair == (a.relation, b.relation)) {
                Some((_, known)) => {
                    *known = (*known * of_key).min(a.values.table_rows.min(b.values.table_rows).max(*known))
                }
                None => odds.push(((a.relation, b.relation), of_key)),
            }
        }
        let conditions = self.others_between(left.relations, right.relations);
        let (count, selectivity) = conditions.fold((0, 1.0), |(count, all), it| (count + 1, all * it.selectivity));
        let pairs = left.rows * right.rows / odds.iter().map(|(_, odds)| odds).product::<f64>();
        let relations = left.relations | right.relations;
        let building = |build: &Order, probe: &Order, passed: f64| {
            let passed = FILTER_COST + (1.0 - FILTER_COST) * passed.max((pairs / probe.rows).min(1.0));
            let streamed = passed * (probe.streamed_cost + PROBE_COST * probe.rows);
            (build.cost() + BUILD_COST * build.rows + probe.fixed_cost, streamed + pairs)
        };
        let costs = [building(left, right, passed[0]), building(right, left, passed[1])];
        let is_hinted = |side: &Order| side.relations.is_power_of_two() && side.relations & self.hinted != 0;
        let builds_left = match (is_hinted(left), is_hinted(right)) {
            (left, right) if left != right => left,
            _ => costs[0].0 + costs[0].1 < costs[1].0 + costs[1].1,
        };
        let ((fixed_cost, streamed_cost), inputs) =
            if builds_left { (costs[0], [left, right]) } else { (costs[1], [right, left]) };
        let rows = (pairs * selectivity).max(1.0);
        let order = Order { relations, rows, fixed_cost, streamed_cost, inputs: Some(inputs.map(Rc::clone)) };
        (order, count + odds.len() > 0)
    }

    /// The conditions that can first be applied when these two are joined.
    fn others_between(&self, left: Set, right: Set) -> impl Iterator<Item = &Condition> {
        let is_applied =
            move |condition: &Condition, side: Set| condition.relations & !side == 0 && !side.is_power_of_two();
        self.others
            .iter()
            .filter(move |it| it.relations & !(left | right) == 0 && !is_applied(it, left) && !is_applied(it, right))
    }

    /// The joins of `order`. It takes its relations from `relations`.
    pub fn build(&self, order: &Order, relations: &mut [Relation]) -> Relation {
        let Some([build, probe]) = &order.inputs else {
            let node = relations[order.relations.trailing_zeros() as usize].node.take();
            return Relation { node, rows: order.rows, cost: order.cost() };
        };
        // The relations that were written first stay on the left.
        let (left, right, side) = match build.relations.trailing_zeros() < probe.relations.trailing_zeros() {
            true => (build, probe, Side::Left),
            false => (probe, build, Side::Right),
        };
        let mut on =
            self.classes.iter().flat_map(|class| class.equalities(left.relations, right.relations)).collect_vec();
        on.extend(self.others_between(left.relations, right.relations).map(|condition| condition.expr.clone()));
        let join = Join { kind: JoinKind::Inner, on, build: side, rows: [left.rows, right.rows], output: order.rows };
        let inputs = [left, right].map(|input| self.build(input, relations).node).into();
        Relation { node: Node { op: Op::Join(join), inputs }, rows: order.rows, cost: order.cost() }
    }
}

impl Class {
    fn within(&self, relations: Set) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| relations >> member.relation & 1 == 1)
    }

    fn first_in(&self, relations: Set) -> Option<&Member> {
        self.within(relations).next()
    }

    /// One equality joins the sides. A side whose own members no join has equated yet needs one for each.
    fn equalities(&self, left: Set, right: Set) -> Vec<Expr> {
        let Some((a, b)) = self.first_in(left).zip(self.first_in(right)) else { return Vec::new() };
        let unequated = |side| {
            let is_one_relation = self.within(side).map(|member| member.relation).all_equal();
            self.within(side).skip(1).filter(move |_| is_one_relation)
        };
        let pairs =
            [(a, b)].into_iter().chain(unequated(left).map(|it| (it, b))).chain(unequated(right).map(|it| (a, it)));
        pairs.map(|(left, right)| binary_expr(left.expr.clone(), self.op, right.expr.clone())).collect()
    }
}
