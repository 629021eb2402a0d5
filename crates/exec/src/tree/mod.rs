//! The tree that the rules work on.
//!
//! It has no projections. A node passes on all the columns of its input and may add some; only an aggregate, a union
//! and a join that tests for a match hide any. The columns that each operator really carries are worked out when the
//! tree is lowered. A subquery is the right input of a join, and it is correlated if it reads columns of the left.

mod column;
mod display;
mod node;

use std::sync::Arc;

pub use column::{Col, ColSet, Columns, Renames};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, TableScan, TableScanBuilder};
use firesteel_plan::{Distribution, JoinStrategy};
pub use node::Node;

/// A query on its way from the analyzer's plan to operators.
#[derive(Debug)]
pub struct Plan {
    pub(crate) root: Node,
    /// The result's columns, and the analyzer's names for them.
    pub(crate) outputs: Vec<(Col, String)>,
    /// What [`Op::Reuse`] reads. Each may reuse only earlier ones, and is `None` once nothing reads it.
    pub(crate) shared: Vec<Option<Node>>,
    pub(crate) columns: Columns,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Scan(Scan),
    Values {
        columns: Vec<Col>,
        rows: Vec<Vec<Expr>>,
    },
    /// The rows of a shared subplan. Each pair is a column's number there, and its number here.
    Reuse {
        id: usize,
        columns: Vec<(Col, Col)>,
    },
    /// Adds columns. The expressions read only the input.
    Compute(Vec<(Col, Expr)>),
    /// A condition that can fail sees only the rows that pass those before it.
    Filter(Vec<Expr>),
    Join(Join),
    Aggregate {
        keys: Vec<Col>,
        calls: Vec<(Col, Expr)>,
    },
    /// The first half of an aggregate. It gives the `states` of the calls, perhaps several times for one group.
    Partial {
        keys: Vec<Col>,
        calls: Vec<(Col, Expr)>,
        states: Vec<Col>,
    },
    /// The second half. It reads the `states`, and not the calls' arguments.
    Merge {
        keys: Vec<Col>,
        calls: Vec<(Col, Expr)>,
        states: Vec<Col>,
    },
    /// The calls share one PARTITION BY and one ORDER BY.
    Window(Vec<(Col, Expr)>),
    /// Drops some of the rows that cannot be among the first of their group.
    Top(Top),
    Sort(Vec<Sort>),
    Limit {
        skip: usize,
        fetch: Option<usize>,
    },
    /// `sources` has, for each input, the columns that feed `columns`.
    Union {
        columns: Vec<Col>,
        sources: Vec<Vec<Col>>,
    },
    Generate {
        elements: Expr,
        generated: Vec<Col>,
        outer: bool,
    },
    /// Repeats each row once for each projection, which gives the values of the added columns.
    Expand {
        columns: Vec<Col>,
        projections: Vec<Vec<Expr>>,
    },
    Exchange(Exchange),
    Hint(JoinStrategy),
    /// A union of the first input with each level of the second, which reads the level before as an [`Op::Level`].
    Recursive {
        name: String,
        columns: Vec<Col>,
        sources: Vec<Vec<Col>>,
        max_levels: Option<usize>,
    },
    Level {
        name: String,
        columns: Vec<Col>,
    },
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub name: TableReference,
    pub table: Arc<dyn TableProvider>,
    /// Each with its position in the table.
    pub columns: Vec<(Col, usize)>,
    pub filters: Vec<Expr>,
    /// The scan may stop after this many rows.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub on: Vec<Expr>,
    /// The input that is held in memory while the other streams past.
    pub build: Side,
    /// About how many rows each input has, or zero before that is estimated.
    pub rows: [f64; 2],
    /// Likewise, about how many rows it gives.
    pub output: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Top {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    /// The last rank that is wanted.
    pub rank: usize,
    /// Whether rows that tie count once, as for `dense_rank`.
    pub is_dense: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Full,
    /// A left join that fails if a left row has two matches: a scalar subquery.
    Single,
    Semi,
    Anti,
    /// Adds to each left row whether it has a match.
    Mark(Col),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    pub distribution: Distribution,
    pub partitions: Option<usize>,
    pub sort_by: Vec<Sort>,
}

impl JoinKind {
    /// Whether the join has the columns of its right input.
    pub fn shows_right(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Full | Self::Single)
    }
}

impl PartialEq for Scan {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table)
            && (&self.columns, &self.filters, self.limit) == (&other.columns, &other.filters, other.limit)
    }
}

impl Scan {
    /// `expr` with the table's own names for its columns.
    pub fn in_table_terms(&self, expr: &Expr) -> Result<Expr> {
        let schema = self.table.schema();
        let renamed = expr.clone().transform_up(|expr| {
            let position = Col::of(&expr).and_then(|column| self.position(column));
            Ok(match position {
                Some(position) => Transformed::yes(Column::new_unqualified(schema.field(position).name()).into()),
                None => Transformed::no(expr),
            })
        });
        Ok(renamed?.data)
    }

    pub fn table_filters(&self) -> Result<Vec<Expr>> {
        self.filters.iter().map(|filter| self.in_table_terms(filter)).collect()
    }

    fn position(&self, column: Col) -> Option<usize> {
        self.columns.iter().find(|(candidate, _)| *candidate == column).map(|(_, position)| *position)
    }
}

impl Plan {
    /// Every scan, with the columns that it reads and the filters that it applies.
    pub fn scans(&self) -> firesteel_common::Result<Vec<TableScan>> {
        let nodes = self.trees().flat_map(Node::descendants);
        let scans = nodes.filter_map(|node| if let Op::Scan(scan) = &node.op { Some(scan) } else { None });
        let describe = |scan: &Scan| {
            TableScanBuilder::new(scan.name.clone(), provider_as_source(Arc::clone(&scan.table)))
                .with_projection(Some(scan.columns.iter().map(|(_, position)| *position).collect()))
                .with_filters(scan.table_filters()?)
                .with_fetch(scan.limit)
                .build()
        };
        Ok(scans.map(describe).collect::<Result<_>>()?)
    }

    /// The shared subplans, then the root.
    pub(crate) fn trees(&self) -> impl Iterator<Item = &Node> {
        self.shared.iter().flatten().chain([&self.root])
    }

    /// Like [`Plan::rewrite`], for a rule that may add shared subplans. They come before the tree that reads them.
    pub(crate) fn rewrite_sharing(
        &mut self,
        mut rule: impl FnMut(Node, &mut Columns, &mut Vec<Option<Node>>) -> Result<Node>,
    ) -> Result<()> {
        let (definitions, mut ids) = (std::mem::take(&mut self.shared), Vec::new());
        for tree in definitions.into_iter().chain([Some(self.root.take())]) {
            let mut renumber = |mut node: Node| {
                if let Op::Reuse { id, .. } = &mut node.op {
                    *id = ids[*id];
                }
                Ok(node)
            };
            let rewrite = |tree: Node| rule(tree.rewrite_up(&mut renumber)?, &mut self.columns, &mut self.shared);
            let tree = tree.map(rewrite).transpose()?;
            ids.push(self.shared.len());
            self.shared.push(tree);
        }
        self.root = self.shared.pop().flatten().unwrap_or_else(Node::unit);
        Ok(())
    }

    /// Replaces each tree with what `rule` makes of it.
    pub(crate) fn rewrite(&mut self, mut rule: impl FnMut(Node, &mut Columns) -> Result<Node>) -> Result<()> {
        for tree in self.shared.iter_mut().flatten().chain([&mut self.root]) {
            *tree = rule(tree.take(), &mut self.columns)?;
        }
        Ok(())
    }
}
