//! From the analyzer's plan to our tree. Every column gets its number, and expressions are simplified on the way.

mod decorrelate;
mod expression;
mod join;

use std::collections::HashMap;

use arrow::datatypes::FieldRef;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::{Result, internal_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{self as logical, Distinct, Expr, FetchType, LogicalPlan, SkipType};
use firesteel_plan::{self as plan, Distribution};
use itertools::Itertools;
use recursive::recursive;

use crate::scalar;
use crate::tree::{Col, Columns, Exchange, Node, Op, Plan, Scan};

pub fn import(plan: &LogicalPlan) -> Result<Plan> {
    let mut importer = Importer::default();
    let root = importer.node(plan)?;
    let names = plan.schema().fields().iter().map(|field| field.name().clone());
    let outputs = importer.outputs(plan)?.into_iter().zip(names).collect();
    Ok(Plan { root, outputs, shared: importer.shared, columns: importer.columns })
}

#[derive(Default)]
struct Importer {
    columns: Columns,
    /// What the analyzer's names stand for. A subplan that it repeats binds its names again.
    names: HashMap<String, Col>,
    shared: Vec<Option<Node>>,
    /// For the id of each [`plan::Shared`] seen so far: its place in `shared`, and its columns there.
    shared_by_id: HashMap<usize, (usize, Vec<Col>)>,
}

impl Importer {
    #[recursive]
    fn node(&mut self, plan: &LogicalPlan) -> Result<Node> {
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::EmptyRelation(empty) => {
                let columns = self.define(empty.schema.fields());
                let nulls = columns.iter().map(|column| self.columns.null(*column)).try_collect()?;
                Ok(Node::leaf(Op::Values { columns, rows: if empty.produce_one_row { vec![nulls] } else { vec![] } }))
            }
            LogicalPlan::Values(values) => self.values(values),
            LogicalPlan::Projection(projection) => {
                let input = self.node(&projection.input)?;
                Ok(self.project(input, &projection.expr, projection.schema.fields())?.0)
            }
            LogicalPlan::Filter(filter) => {
                let input = self.node(&filter.input)?;
                self.filter(input, &filter.predicate)
            }
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let node = self.node(input)?;
                let keys = self.outputs(input)?.into_iter().unique().collect_vec();
                Ok(node.under(match keys.is_empty() {
                    true => Op::Limit { skip: 0, fetch: Some(1) },
                    false => Op::Aggregate { keys, calls: Vec::new() },
                }))
            }
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Sort(sort) => {
                let mut input = self.node(&sort.input)?;
                let keys = self.sort_keys(&sort.expr, &mut input)?;
                let sorted = if keys.is_empty() { input } else { input.under(Op::Sort(keys)) };
                Ok(if sort.fetch.is_some() { sorted.under(Op::Limit { skip: 0, fetch: sort.fetch }) } else { sorted })
            }
            LogicalPlan::Limit(limit) => match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                (SkipType::Literal(skip), FetchType::Literal(fetch)) => {
                    Ok(self.node(&limit.input)?.under(Op::Limit { skip, fetch }))
                }
                _ => internal_err!("LIMIT and OFFSET must be literals"),
            },
            LogicalPlan::Union(union) => self.union(union),
            LogicalPlan::Subquery(subquery) => self.node(&subquery.subquery),
            LogicalPlan::SubqueryAlias(alias) => self.node(&alias.input),
            LogicalPlan::Extension(extension) => self.extension(extension.node.as_ref()),
            other => internal_err!("the optimizer does not take {}", other.display()),
        }
    }

    fn extension(&mut self, node: &dyn logical::UserDefinedLogicalNode) -> Result<Node> {
        let any = node.as_any();
        if let Some(shared) = any.downcast_ref() {
            self.shared(shared)
        } else if let Some(generate) = any.downcast_ref::<plan::Generate>() {
            let mut input = self.node(&generate.input)?;
            let elements = self.expression(&generate.elements, &mut input)?;
            let generated = self.define(&generate.generated);
            Ok(input.under(Op::Generate { elements, generated, outer: generate.outer }))
        } else if let Some(expand) = any.downcast_ref() {
            self.expand(expand)
        } else if let Some(exchange) = any.downcast_ref() {
            self.exchange(exchange)
        } else if let Some(hint) = any.downcast_ref::<plan::Hint>() {
            Ok(self.node(&hint.input)?.under(Op::Hint(hint.strategy)))
        } else if let Some(recursive) = any.downcast_ref::<plan::Recursive>() {
            let (inputs, sources) = self.branches([&*recursive.seed, &*recursive.step])?;
            let columns = self.define(recursive.seed.schema().fields());
            let op = Op::Recursive { name: recursive.name.clone(), columns, sources, max_levels: recursive.max_levels };
            Ok(Node { op, inputs })
        } else {
            internal_err!("the optimizer does not take {}", node.name())
        }
    }

    /// New columns, bound to the fields' names.
    fn define(&mut self, fields: &[FieldRef]) -> Vec<Col> {
        let columns: Vec<_> = fields.iter().map(|field| self.add(field)).collect();
        self.bind(fields, &columns);
        columns
    }

    fn add(&mut self, field: &FieldRef) -> Col {
        self.columns.add(field.name(), field.data_type().clone())
    }

    fn bind(&mut self, fields: &[FieldRef], columns: &[Col]) {
        self.names.extend(fields.iter().map(|field| field.name().clone()).zip(columns.iter().copied()));
    }

    fn lookup(&self, name: &str) -> Result<Col> {
        self.names.get(name).map_or_else(|| internal_err!("nothing in the plan defines {name}"), |column| Ok(*column))
    }

    /// The columns of a plan that was just imported, by position.
    fn outputs(&self, plan: &LogicalPlan) -> Result<Vec<Col>> {
        plan.schema().fields().iter().map(|field| self.lookup(field.name())).collect()
    }

    fn scan(&mut self, scan: &logical::TableScan) -> Result<Node> {
        let table = source_as_provider(&scan.source)?;
        let columns = self.define(table.schema().fields());
        let mut node = Node::leaf(if table.is::<CteWorkTable>() {
            Op::Level { name: scan.table_name.table().to_owned(), columns }
        } else {
            let columns = columns.into_iter().zip(0..).collect();
            Op::Scan(Scan { name: scan.table_name.clone(), table, columns, filters: Vec::new(), limit: None })
        });
        for filter in &scan.filters {
            node = self.filter(node, filter)?;
        }
        Ok(node)
    }

    /// Rows that hold subqueries or outer columns become a union of one-row queries.
    fn values(&mut self, values: &logical::Values) -> Result<Node> {
        let fields = values.schema.fields();
        let is_plain = |expr: &Expr| !expr.contains_outer() && !expression::has_subquery(expr);
        if values.values.iter().flatten().all(is_plain) {
            let mut row = |row: &Vec<Expr>| row.iter().map(|cell| self.expression(cell, &mut Node::unit())).collect();
            let rows = values.values.iter().map(&mut row).collect::<Result<_>>()?;
            return Ok(Node::leaf(Op::Values { columns: self.define(fields), rows }));
        }
        let rows = values.values.iter().map(|row| self.project(Node::unit(), row, fields));
        let (inputs, sources) = rows.collect::<Result<_>>()?;
        Ok(Node { op: Op::Union { columns: self.define(fields), sources }, inputs })
    }

    /// Binds each field to its expression's column, and computes those that are not columns of `input` yet.
    fn project(&mut self, mut input: Node, exprs: &[Expr], fields: &[FieldRef]) -> Result<(Node, Vec<Col>)> {
        let (mut outputs, mut computed) = (Vec::new(), Vec::new());
        for (expr, field) in exprs.iter().zip(fields) {
            let value = self.expression(expr, &mut input)?;
            outputs.push(match Col::of(&value) {
                Some(column) if !expr.contains_outer() => column,
                _ => {
                    let column = self.add(field);
                    computed.push((column, value));
                    column
                }
            });
        }
        self.bind(&fields[..outputs.len()], &outputs);
        Ok((input.compute(computed), outputs))
    }

    fn aggregate(&mut self, aggregate: &logical::Aggregate) -> Result<Node> {
        let mut input = self.node(&aggregate.input)?;
        let calls = self.expressions(&aggregate.aggr_expr, &mut input)?;
        let (key_fields, call_fields) = aggregate.schema.fields().split_at(aggregate.group_expr.len());
        let (input, keys) = self.project(input, &aggregate.group_expr, key_fields)?;
        let calls = self.define(call_fields).into_iter().zip(calls).collect();
        Ok(input.under(Op::Aggregate { keys: keys.into_iter().unique().collect(), calls }))
    }

    fn window(&mut self, window: &logical::Window) -> Result<Node> {
        let mut node = self.node(&window.input)?;
        let calls = self.expressions(&window.window_expr, &mut node)?;
        let columns = self.define(&window.schema.fields()[window.input.schema().fields().len()..]);
        let layout = |call: &Expr| match call {
            Expr::WindowFunction(call) => Some((call.params.partition_by.clone(), call.params.order_by.clone())),
            _ => None,
        };
        let mut calls: Vec<_> = columns.into_iter().zip(calls).collect();
        while let Some((_, first)) = calls.first() {
            let first = layout(first);
            node = node.under(Op::Window(calls.extract_if(.., |(_, call)| layout(call) == first).collect()));
        }
        Ok(node)
    }

    /// A key that is computed gets a column, so that it is evaluated once however often it is compared.
    fn sort_keys(&mut self, keys: &[Sort], input: &mut Node) -> Result<Vec<Sort>> {
        let mut sorted = Vec::new();
        for key in keys {
            let value = self.expression(&key.expr, input)?;
            if scalar::literal(&value).is_none() {
                sorted.push(key.with_expr(self.in_column(value, input)?));
            }
        }
        Ok(sorted)
    }

    fn union(&mut self, union: &logical::Union) -> Result<Node> {
        let (mut branches, mut pending) = (Vec::new(), union.inputs.iter().rev().collect_vec());
        while let Some(branch) = pending.pop() {
            match &**branch {
                LogicalPlan::Union(nested) => pending.extend(nested.inputs.iter().rev()),
                other => branches.push(other),
            }
        }
        let (inputs, sources) = self.branches(branches)?;
        Ok(Node { op: Op::Union { columns: self.define(union.schema.fields()), sources }, inputs })
    }

    fn branches<'a>(&mut self, plans: impl IntoIterator<Item = &'a LogicalPlan>) -> Result<(Vec<Node>, Vec<Vec<Col>>)> {
        plans.into_iter().map(|plan| Ok((self.node(plan)?, self.outputs(plan)?))).collect()
    }

    fn expand(&mut self, expand: &plan::Expand) -> Result<Node> {
        let mut input = self.node(&expand.input)?;
        let given = expand.projections.iter().map(|row| self.expressions(row, &mut input));
        let given: Vec<_> = given.try_collect()?;
        let (mut outputs, mut columns, mut projections) = (Vec::new(), Vec::new(), vec![Vec::new(); given.len()]);
        let available = input.columns();
        for (position, field) in expand.schema.fields().iter().enumerate() {
            let same_in_all = given.iter().map(|row| Col::of(&row[position])).all_equal_value().ok().flatten();
            outputs.push(same_in_all.filter(|column| available.contains(column)).unwrap_or_else(|| {
                projections.iter_mut().zip(&given).for_each(|(kept, row)| kept.push(row[position].clone()));
                columns.push(self.add(field));
                columns[columns.len() - 1]
            }));
        }
        self.bind(expand.schema.fields(), &outputs);
        Ok(input.under(Op::Expand { columns, projections }))
    }

    fn exchange(&mut self, exchange: &plan::Exchange) -> Result<Node> {
        let mut input = self.node(&exchange.input)?;
        let distribution = match &exchange.distribution {
            Distribution::Hash(keys) => Distribution::Hash(self.expressions(keys, &mut input)?),
            Distribution::Rebalance(keys) => Distribution::Rebalance(self.expressions(keys, &mut input)?),
            Distribution::Range(keys) => Distribution::Range(self.sort_keys(keys, &mut input)?),
            other => other.clone(),
        };
        let sort_by = self.sort_keys(&exchange.sort_by, &mut input)?;
        Ok(input.under(Op::Exchange(Exchange { distribution, partitions: exchange.partitions, sort_by })))
    }

    fn shared(&mut self, shared: &plan::Shared) -> Result<Node> {
        let (id, there) = match self.shared_by_id.get(&shared.id) {
            Some(known) => known.clone(),
            None => {
                let node = self.node(&shared.input)?;
                if !node.can_be_shared() {
                    return Ok(node);
                }
                let known = (self.shared.len(), self.outputs(&shared.input)?);
                self.shared.push(Some(node));
                self.shared_by_id.insert(shared.id, known.clone());
                known
            }
        };
        let columns: Vec<_> = there.iter().unique().map(|there| (*there, self.columns.add_like(*there))).collect();
        let here: HashMap<_, _> = columns.iter().copied().collect();
        self.bind(shared.input.schema().fields(), &there.iter().map(|there| here[there]).collect_vec());
        Ok(Node::leaf(Op::Reuse { id, columns }))
    }
}
