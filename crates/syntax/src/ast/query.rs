//! Queries and what they read from.

use recursive::recursive;

use super::{Call, Expr, Name, Pairs, SelectItem, SortItem, Window};

#[derive(Debug, PartialEq)]
pub struct Query {
    pub with: Option<With>,
    pub body: QueryBody,
    pub organization: Organization,
    /// The `|>` operators that follow, in order.
    pub pipes: Vec<Pipe>,
    /// Equal for queries that differ only in spaces, comments and the case of words.
    pub fingerprint: u64,
    pub offset: usize,
}

impl Clone for Query {
    #[recursive]
    fn clone(&self) -> Self {
        let Self { with, body, organization, pipes, fingerprint, offset } = self;
        Self {
            with: with.clone(),
            body: body.clone(),
            organization: organization.clone(),
            pipes: pipes.clone(),
            fingerprint: *fingerprint,
            offset: *offset,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct With {
    pub recursive: bool,
    /// No name comes twice.
    pub tables: Vec<Cte>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cte {
    pub name: String,
    pub columns: Vec<String>,
    /// `MAX RECURSION LEVEL n`.
    pub max_recursion: Option<u64>,
    pub query: Query,
    pub offset: usize,
}

/// `TABLE t`, `VALUES ...` and a bare `FROM t` are a `Select` of `*`. `FROM t SELECT a` is a `Select` too.
#[derive(Clone, Debug, PartialEq)]
pub enum QueryBody {
    Select(Box<Select>),
    /// A query in parentheses.
    Nested(Box<Query>),
    /// Two inputs or more, combined from the left.
    SetOperation {
        operator: SetOperator,
        all: bool,
        inputs: Vec<QueryBody>,
        offset: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

/// The clauses that end a query. CLUSTER BY appears as both `distribute_by` and `sort_by`. ORDER BY excludes both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Organization {
    /// `ORDER BY ALL` is one item, a column named `ALL`.
    pub order_by: Vec<SortItem>,
    pub distribute_by: Vec<Expr>,
    pub sort_by: Vec<SortItem>,
    pub windows: Vec<(String, Window)>,
    /// `None` for LIMIT ALL too.
    pub limit: Option<Expr>,
    /// LIMIT ALL was written, which lifts the row limit of a recursive CTE.
    pub limit_all: bool,
    pub offset: Option<Expr>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    pub hints: Vec<Hint>,
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    /// Commas are inner joins without a condition.
    pub from: Option<Relation>,
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<(String, Window)>,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hint {
    /// In upper case.
    pub name: String,
    pub arguments: Vec<Expr>,
    pub offset: usize,
}

/// `GROUP BY ALL` is one item, a column named `ALL`. `a, b WITH ROLLUP` is one `Rollup` item, and likewise for CUBE.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupBy {
    pub items: Vec<Grouping>,
    /// The `a, b` of `GROUP BY a, b GROUPING SETS (...)`, which fixes the columns and their order. `items` has the sets.
    pub columns: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Grouping {
    Expr(Expr),
    /// `(a, b)` or `()`, inside one of the others.
    Set(Vec<Expr>),
    Rollup(Vec<Vec<Expr>>),
    Cube(Vec<Vec<Expr>>),
    /// GROUPING SETS. No element is an `Expr`.
    Sets(Vec<Grouping>),
}

/// A source, and the steps applied to it from left to right.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    pub source: Source,
    /// Applies to the source alone, like `alias`.
    pub sample: Option<Sample>,
    pub alias: Option<Alias>,
    pub steps: Vec<Step>,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A table, view or CTE, or ``parquet.`/path` ``. `options` are those of `t WITH (k = v)`.
    Table {
        name: Name,
        options: Pairs,
    },
    Query(Box<Query>),
    /// A relation in parentheses.
    Nested(Box<Relation>),
    /// The rows of VALUES. They may differ in length.
    Values(Vec<Vec<SelectItem>>),
    Function(Box<Call>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Alias {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub size: SampleSize,
    pub seed: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SampleSize {
    /// From 0 to 1: PERCENT, or BUCKET x OUT OF y.
    Fraction(f64),
    Rows(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Join(Box<Join>),
    LateralView(Box<LateralView>),
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub lateral: bool,
    pub right: Relation,
    pub criteria: JoinCriteria,
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Cross,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JoinCriteria {
    None,
    On(Expr),
    Using(Vec<String>),
    Natural,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LateralView {
    pub outer: bool,
    pub generator: Call,
    pub alias: Alias,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pivot {
    pub aggregates: Vec<SelectItem>,
    pub columns: Vec<Name>,
    /// With several columns, each value is a `Row`.
    pub values: Vec<SelectItem>,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unpivot {
    pub include_nulls: bool,
    pub value_columns: Vec<String>,
    pub name_column: String,
    /// The columns that make each output row, and the name to give it.
    pub groups: Vec<(Vec<Name>, Option<String>)>,
    pub alias: Option<String>,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pipe {
    pub operator: PipeOperator,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PipeOperator {
    /// Has only hints, DISTINCT, items and windows.
    Select(Box<Select>),
    Extend(Vec<SelectItem>),
    Set(Vec<(String, Expr)>),
    Drop(Vec<Name>),
    As(String),
    Where(Expr),
    /// JOIN, PIVOT or UNPIVOT.
    Step(Step),
    Sample(Sample),
    SetOperation {
        operator: SetOperator,
        all: bool,
        right: QueryBody,
    },
    Organization(Box<Organization>),
    Aggregate {
        aggregates: Vec<SelectItem>,
        group_by: Vec<SelectItem>,
    },
}
