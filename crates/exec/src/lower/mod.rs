//! From the tree to operators. Each node is told which columns its parent needs, and carries few others.
//!
//! This step places every repartition and sort itself. No DataFusion rule runs on the result.

mod aggregate;
mod distinct;
mod join;
mod order;
mod scan;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

pub use aggregate::{state_types, value_over_no_rows};
use arrow::array::new_empty_array;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{PhysicalExprRef, expressions};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use firesteel_common::Settings;
use firesteel_common::settings::execution::{RECURSION_LEVEL_LIMIT, RECURSION_ROW_LIMIT};
use itertools::Itertools;
use recursive::recursive;
use scan::{KeyRequest, Opened};

use crate::operators::exchange::{Exchange, Routing};
use crate::operators::expand::Expand;
use crate::operators::generate::Generate;
use crate::operators::join::Target;
use crate::operators::recursive::{LastLevel, Level, Recursive};
use crate::operators::select::Select;
use crate::operators::shared::{Reuse, Subplan};
use crate::operators::top::Top;
use crate::operators::union::Union;
use crate::operators::{Exec, Operator, batch_of, exec, partitions_of, slices};
use crate::scalar::{self, Compiler};
use crate::tree::{Col, ColSet, Columns, Node, Op, Plan};

pub async fn lower(mut plan: Plan, settings: &Settings, session: &dyn Session) -> Result<Exec> {
    let scans = scan::open_all(&plan, session).await?;
    let mut lowering = Lowering {
        scans,
        columns: std::mem::take(&mut plan.columns),
        settings,
        threads: session.config().target_partitions(),
        session,
        definitions: &plan.shared,
        subplans: HashMap::new(),
        levels: Vec::new(),
        limits_above: 0,
        targets: Vec::new(),
        reused: reused_columns(&plan),
    };
    let needed = plan.outputs.iter().map(|(column, _)| *column).collect();
    let root = lowering.node(&plan.root, &needed, Vec::new())?;
    lowering.name_outputs(root, &plan.outputs)
}

/// For each shared subplan, the columns that some reader reads.
fn reused_columns(plan: &Plan) -> Vec<ColSet> {
    let mut reused = vec![ColSet::new(); plan.shared.len()];
    for node in plan.trees().flat_map(Node::descendants) {
        if let Op::Reuse { id, columns } = &node.op {
            reused[*id].extend(columns.iter().map(|(there, _)| there));
        }
    }
    reused
}

struct Lowering<'a> {
    columns: Columns,
    settings: &'a Settings,
    session: &'a dyn Session,
    threads: usize,
    scans: Opened,
    definitions: &'a [Option<Node>],
    reused: Vec<ColSet>,
    subplans: HashMap<usize, Arc<Subplan>>,
    /// The recursive CTEs whose steps are being lowered, innermost last.
    levels: Vec<(String, LastLevel)>,
    /// How many LIMITs are above the node that is being lowered. One lifts the limit on the rows of a recursion.
    limits_above: usize,
    /// For each [`KeyRequest`], the scans that have taken it.
    targets: Vec<Vec<Target>>,
}

impl Lowering<'_> {
    /// Operators for `node`, with at least the columns `needed`. The parent drops rows that fail the `requests`.
    #[recursive]
    fn node(&mut self, node: &Node, needed: &ColSet, requests: Vec<KeyRequest>) -> Result<Exec> {
        match &node.op {
            Op::Scan(scan) => self.scan(scan, needed, &requests),
            Op::Values { columns, rows } => self.values(columns, rows),
            Op::Reuse { id, columns } => self.reuse(*id, columns),
            Op::Compute(values) => {
                let input = self.input(node, needed, requests)?;
                let values = self.kept(&input, needed).into_iter().chain(values.iter().cloned()).collect_vec();
                self.select(input, None, &values)
            }
            Op::Filter(conditions) => {
                let input = self.input(node, needed, requests)?;
                let condition = scalar::all_in_turn(compiler(&input)?.values(conditions)?)?;
                let kept = self.kept(&input, needed);
                self.select(input, condition, &kept)
            }
            Op::Join(join) => self.join(join, &node.inputs, needed, requests),
            Op::Aggregate { keys, calls } | Op::Partial { keys, calls, .. } => {
                self.aggregate(node, keys, calls, requests)
            }
            Op::Merge { keys, calls, states } => self.merge_states(node, keys, calls, states, requests),
            Op::Window(calls) => self.window(node, calls, needed),
            Op::Top(top) => {
                let input = self.narrow_input(node, needed, Vec::new())?;
                let (compiler, schema) = (compiler(&input)?, input.schema());
                let (partition_by, order_by) = (compiler.keys(&top.partition_by)?, compiler.order(&top.order_by)?);
                let top = Top { partition_by, order_by, rank: top.rank, is_dense: top.is_dense, targets: Vec::new() };
                Ok(over(input, top, schema))
            }
            Op::Sort(keys) => self.sort(node, keys, None, needed),
            Op::Limit { skip, fetch } => self.limit(&node.inputs[0], *skip, *fetch, needed),
            Op::Union { columns, sources } => self.union(&node.inputs, columns, sources, &requests),
            Op::Generate { elements, generated, outer } => {
                let input = self.input(node, needed, requests)?;
                let (kept, compiler) = (self.kept(&input, needed), compiler(&input)?);
                let fields = generated.iter().positions(|column| needed.contains(column)).collect_vec();
                let outputs = kept.iter().map(|(column, _)| *column).chain(fields.iter().map(|it| generated[*it]));
                let schema = self.columns.schema(outputs);
                let kept = compiler.values(kept.iter().map(|(_, expr)| expr))?;
                let generate = Generate { elements: compiler.value(elements)?, kept, fields, outer: *outer };
                Ok(over(input, generate, schema))
            }
            Op::Expand { columns, projections } => {
                let input = self.input(node, needed, requests)?;
                let (kept, compiler) = (self.kept(&input, needed), compiler(&input)?);
                let projection = |row| compiler.values(kept.iter().map(|(_, expr)| expr).chain(row));
                let expand = Expand { projections: projections.iter().map(projection).try_collect()? };
                let outputs = kept.iter().map(|(column, _)| column).chain(columns).copied();
                Ok(over(input, expand, self.columns.schema(outputs)))
            }
            Op::Exchange(exchange) => self.exchange(node, exchange, needed),
            Op::Hint(_) => self.node(&node.inputs[0], needed, requests),
            Op::Recursive { name, columns, sources, max_levels } => {
                self.levels.push((name.clone(), LastLevel::default()));
                let inputs = self.branches(&node.inputs, columns, sources, &[])?.into_iter().map(merged).collect();
                let limit = |key| usize::try_from(self.settings.get::<i64>(key)).ok();
                let (max_levels, max_rows) = (
                    max_levels.or(limit(&RECURSION_LEVEL_LIMIT)),
                    limit(&RECURSION_ROW_LIMIT).filter(|_| self.limits_above == 0),
                );
                let (name, last_level) = self.levels.pop().unwrap_or_default();
                let recursive = Recursive { name, last_level, max_levels, max_rows };
                Ok(exec(recursive, inputs, self.columns.schema(columns.iter().copied()), 1))
            }
            Op::Level { name, columns } => match self.levels.iter().rfind(|(candidate, _)| candidate == name) {
                Some((_, level)) => Ok(exec(Level(level.clone()), vec![], self.columns.schema(columns.clone()), 1)),
                None => internal_err!("{name} is read outside its recursion"),
            },
        }
    }

    /// The input of a node that passes its input's columns on.
    fn input(&mut self, node: &Node, needed: &ColSet, mut requests: Vec<KeyRequest>) -> Result<Exec> {
        let mut needed = needed.clone();
        node.op.add_reads(&mut needed);
        if node.op.is_volatile() {
            requests.clear();
        }
        self.node(&node.inputs[0], &needed, requests)
    }

    /// The columns of `input` that are needed.
    fn kept(&self, input: &Exec, needed: &ColSet) -> Vec<(Col, Expr)> {
        let kept = columns_of(input).into_iter().filter(|column| needed.contains(column));
        kept.map(|column| (column, self.columns.expr(column))).collect()
    }

    fn select(&self, input: Exec, condition: Option<PhysicalExprRef>, values: &[(Col, Expr)]) -> Result<Exec> {
        let outputs = compiler(&input)?.values(values.iter().map(|(_, expr)| expr))?;
        Ok(over(input, Select { condition, outputs }, self.columns.schema(values.iter().map(|(column, _)| *column))))
    }

    /// Drops the columns that are not needed, before an operator that keeps its rows.
    fn narrow(&self, input: Exec, needed: &ColSet) -> Result<Exec> {
        let kept = self.kept(&input, needed);
        if kept.len() == input.schema().fields().len() { Ok(input) } else { self.select(input, None, &kept) }
    }

    fn name_outputs(&self, root: Exec, outputs: &[(Col, String)]) -> Result<Exec> {
        let fields = outputs.iter().map(|(column, name)| self.columns.field(*column).as_ref().clone().with_name(name));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let outputs = positions(&root, outputs.iter().map(|(column, _)| *column))?;
        Ok(pick(root, &outputs, schema))
    }

    fn values(&self, columns: &[Col], rows: &[Vec<Expr>]) -> Result<Exec> {
        let schema = self.columns.schema(columns.iter().copied());
        let column = |(position, column): (usize, &Col)| match rows {
            [] => Ok(new_empty_array(self.columns.data_type(*column))),
            _ => rows
                .iter()
                .map(|row| scalar::evaluate(&row[position]))
                .process_results(|it| ScalarValue::iter_to_array(it))?,
        };
        let batch = batch_of(&schema, columns.iter().enumerate().map(column).try_collect()?, rows.len())?;
        Ok(MemorySourceConfig::try_new_exec(&[slices(batch).collect()], schema, None)?)
    }

    fn reuse(&mut self, id: usize, pairs: &[(Col, Col)]) -> Result<Exec> {
        let mut inputs = Vec::new();
        if let (false, Some(definition)) = (self.subplans.contains_key(&id), &self.definitions[id]) {
            let needed = self.reused[id].clone();
            let plan = self.node(definition, &needed, Vec::new())?;
            let plan = self.narrow(plan, &needed)?;
            // A recursion makes new operators for each level, but this one must still run once.
            inputs.extend(self.levels.is_empty().then(|| plan.clone()));
            self.subplans.insert(id, Subplan::new(id, plan));
        }
        let Some(subplan) = self.subplans.get(&id).cloned() else { return internal_err!("no shared subplan {id}") };
        let (columns, partitions) =
            (positions(&subplan.plan, pairs.iter().map(|it| it.0))?, partitions_of(&subplan.plan));
        Ok(exec(Reuse { subplan, columns }, inputs, self.columns.schema(pairs.iter().map(|it| it.1)), partitions))
    }

    fn union(
        &mut self,
        inputs: &[Node],
        columns: &[Col],
        sources: &[Vec<Col>],
        requests: &[KeyRequest],
    ) -> Result<Exec> {
        let inputs = self.branches(inputs, columns, sources, requests)?;
        let partitions = inputs.iter().map(partitions_of).max().unwrap_or(1);
        Ok(exec(Union, inputs, self.columns.schema(columns.iter().copied()), partitions))
    }

    /// Each input with exactly its `sources`, in order.
    fn branches(
        &mut self,
        inputs: &[Node],
        columns: &[Col],
        sources: &[Vec<Col>],
        requests: &[KeyRequest],
    ) -> Result<Vec<Exec>> {
        let schema = self.columns.schema(columns.iter().copied());
        let branch = |(input, source): (&Node, &Vec<Col>)| {
            let translate = |request: &KeyRequest| {
                Some(KeyRequest { column: source[columns.iter().position(|it| *it == request.column)?], ..*request })
            };
            let input =
                self.node(input, &source.iter().copied().collect(), requests.iter().filter_map(translate).collect())?;
            let outputs = positions(&input, source.iter().copied())?;
            Ok(pick(input, &outputs, schema.clone()))
        };
        inputs.iter().zip(sources).map(branch).collect()
    }

    /// Rows with equal keys in one partition, with a partition for each thread.
    fn by_hash(&self, input: Exec, keys: Vec<PhysicalExprRef>) -> Result<Exec> {
        if partitions_of(&input) == 1 {
            return Ok(input);
        }
        // DataFusion's RepartitionExec can deadlock once it spills.
        let exchange = Exchange { routing: Routing::Hash(keys), sizing: None };
        Ok(exec(exchange, vec![Arc::clone(&input)], input.schema(), self.threads))
    }
}

fn compiler(input: &Exec) -> Result<Compiler> {
    Compiler::new(input.schema())
}

/// An operator that works on each partition of its input.
fn over(input: Exec, operator: impl Operator, schema: SchemaRef) -> Exec {
    let partitions = partitions_of(&input);
    exec(operator, vec![input], schema, partitions)
}

fn merged(input: Exec) -> Exec {
    if partitions_of(&input) == 1 { input } else { Arc::new(CoalescePartitionsExec::new(input)) }
}

fn columns_of(input: &Exec) -> Vec<Col> {
    input.schema().fields().iter().filter_map(|field| Col::named(field.name())).collect()
}

fn positions(input: &Exec, columns: impl Iterator<Item = Col>) -> Result<Vec<usize>> {
    let all: HashMap<_, _> = input.schema().fields().iter().map(|field| Col::named(field.name())).zip(0..).collect();
    columns.map(|column| all.get(&Some(column)).copied().map_or_else(|| internal_err!("lost {column:?}"), Ok)).collect()
}

fn column_at(input: &Exec, position: usize) -> PhysicalExprRef {
    Arc::new(expressions::Column::new(input.schema().field(position).name(), position))
}

/// The columns at `positions`, under the names of `schema`.
fn pick(input: Exec, positions: &[usize], schema: SchemaRef) -> Exec {
    let outputs = positions.iter().map(|position| column_at(&input, *position)).collect();
    over(input, Select { condition: None, outputs }, schema)
}
