//! WITH RECURSIVE: `seed UNION ALL step`, where the step reads the rows of the level before under the CTE's name.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{JoinType, LogicalPlan};
use firesteel_common::{Field, Result, bail, error};
use firesteel_plan::Recursive;
use firesteel_syntax::ast::{self, QueryBody, SetOperator};

use super::cte::{Cte, Ctes, with_cte_columns};
use super::without_parentheses;
use crate::analyzer::Analyzer;
use crate::node;
use crate::relation::Relation;
use crate::scope::Env;

impl Analyzer<'_> {
    /// A CTE of a WITH RECURSIVE clause, which need not refer to itself.
    pub(super) fn recursive_cte(&self, cte: &ast::Cte, env: Env<'_>) -> Result<Relation> {
        let misplaced = error!(
            "INVALID_RECURSIVE_CTE",
            "`{}` may refer to itself only in the step of: start UNION ALL step. Put ORDER BY and LIMIT outside it.",
            cte.name
        );
        let forbidden = binding(Cte::new(&cte.name, Err(misplaced)), env);
        let env = Env { ctes: Some(&forbidden), ..env };
        let query = &cte.query;
        match without_parentheses(&query.body) {
            QueryBody::SetOperation { operator: SetOperator::Union, all, inputs, .. }
                if query.pipes.is_empty() && query.organization == ast::Organization::default() =>
            {
                self.with_ctes(query.with.as_ref(), env, |env| self.recursive_union(cte, *all, inputs, env))
            }
            _ => self.relation(query, env),
        }
    }

    fn recursive_union(&self, cte: &ast::Cte, all: bool, inputs: &[QueryBody], env: Env<'_>) -> Result<Relation> {
        let Some((step, seeds)) = inputs.split_last() else { return Ok(Relation::one_row()) };
        let seed = self.union_all(seeds.iter().map(|seed| self.body(seed, env)).collect::<Result<_>>()?)?;
        let mut seed = with_cte_columns(seed, cte)?;
        seed.columns.iter_mut().for_each(|column| column.nullable = true);

        let name = format!("{}#{}", cte.name, self.new_id());
        let bound = binding(Cte::new(&cte.name, Ok(self.level_before(&name, &seed)?)), env);
        let step = self.body(step, Env { ctes: Some(&bound), ..env })?;
        if bound.tables.iter().all(|table| table.uses.get() == 0) {
            return self.set_operation(SetOperator::Union, all, vec![seed, step]);
        }
        if !all {
            bail!("UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE", "The recursive CTE `{}` needs UNION ALL.", cte.name);
        }
        check_placement(&step.plan, &name, &cte.name)?;
        self.pass.has_recursion.set(true);
        let step = Arc::new(self.in_types_of(&seed, step)?);
        let max_levels = cte.max_recursion.map(usize::try_from).transpose()?;
        Ok(seed.map_plan(|seed| Recursive { name, seed: Arc::new(seed), step, max_levels }.into()))
    }

    fn level_before(&self, name: &str, seed: &Relation) -> Result<Relation> {
        let fields: Vec<_> =
            seed.columns.iter().map(|column| Field::new(&column.name, column.data_type.clone())).collect();
        let schema = Schema::new(seed.plan.schema().fields().clone());
        self.scan(name, provider_as_source(Arc::new(CteWorkTable::new(name, Arc::new(schema)))), &fields)
    }

    fn in_types_of(&self, seed: &Relation, step: Relation) -> Result<LogicalPlan> {
        if step.columns.len() != seed.columns.len() {
            bail!("NUM_COLUMNS_MISMATCH", "The two parts of a recursive CTE must have the same number of columns.");
        }
        let mut values = Vec::new();
        for (wanted, given) in seed.columns.iter().zip(&step.columns) {
            if self.comparable_type(&wanted.data_type, &given.data_type).as_ref() != Some(&wanted.data_type) {
                bail!(
                    "CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE",
                    "`{}` starts as {}, but the recursive step makes it {}. Cast one of them.",
                    wanted.name,
                    wanted.data_type.sql(),
                    given.data_type.sql()
                );
            }
            values.push((self.coerce(given.typed(), &wanted.data_type)?.expr, &wanted.slot));
        }
        node::project(step.plan, values)
    }
}

fn binding<'a>(cte: Cte, env: Env<'a>) -> Ctes<'a> {
    Ctes { tables: vec![cte], enclosing: env.ctes, outer: env.outer }
}

/// A level must follow from each row of the level before, so those rows are neither aggregated nor tested for absence.
fn check_placement(step: &LogicalPlan, scan: &str, cte: &str) -> Result<()> {
    let is_scan = |node: &LogicalPlan| matches!(node, LogicalPlan::TableScan(it) if it.table_name.table() == scan);
    let reads = |plan: &LogicalPlan| any_node(plan, |node| Ok(is_scan(node)));
    let misplaced = any_node(step, |node| match node {
        LogicalPlan::Aggregate(aggregate) if !aggregate.aggr_expr.is_empty() => reads(&aggregate.input),
        LogicalPlan::Window(window) => reads(&window.input),
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Left | JoinType::LeftAnti => reads(&join.right),
            JoinType::Right => reads(&join.left),
            JoinType::Full => reads(node),
            _ => Ok(false),
        },
        _ => Ok(false),
    })?;
    if misplaced {
        bail!(
            "INVALID_RECURSIVE_REFERENCE.PLACE",
            "`{cte}` cannot refer to itself under an aggregate, a window function or the optional side of a join."
        );
    }
    Ok(())
}

fn any_node(
    plan: &LogicalPlan,
    test: impl Fn(&LogicalPlan) -> datafusion::common::Result<bool>,
) -> datafusion::common::Result<bool> {
    let visit = |node: &_| Ok(if test(node)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    Ok(plan.apply_with_subqueries(visit)? == TreeNodeRecursion::Stop)
}
