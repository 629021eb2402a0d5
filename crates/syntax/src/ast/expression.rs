//! Expressions and literals.

use firesteel_common::{DataType, IntervalUnit};
use recursive::recursive;

use super::{Name, Query};

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub offset: usize,
}

impl Clone for Expr {
    #[recursive]
    fn clone(&self) -> Self {
        Self { kind: self.kind.clone(), offset: self.offset }
    }
}

impl PartialEq for Expr {
    #[recursive]
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset && self.kind == other.kind
    }
}

/// Parentheses leave no node. A negated predicate (`NOT IN`, `NOT LIKE`, `NOT BETWEEN`, `IS DISTINCT FROM`) is `Not`
/// around the plain one, as in Spark.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Literal(Literal),
    /// A column, a field of one, a variable, a parameter of a lambda or a function, `DEFAULT`, or a function that
    /// needs no parentheses, such as `current_date`.
    Column(Name),
    Star(Box<Star>),
    /// `base.name`, where `base` is not a plain name.
    Field {
        base: Box<Expr>,
        name: String,
    },
    Subscript {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    /// `base:a.b[0]`, with the path as `$.a.b[0]`.
    VariantPath {
        base: Box<Expr>,
        path: String,
        /// The last field in the path, which names the column.
        name: Option<String>,
    },
    /// A form that is a row of the function registry, under this name:
    /// - `negative`, `positive`, `~`, `not`, `isnull`, `isnotnull` (also `IS [NOT] UNKNOWN`);
    /// - `+ - * / % div & | ^ << >> >>> = <=> < <= > >= !=`, and `concat` for `||`;
    /// - `<=>` against a boolean literal for `IS TRUE` and `IS FALSE`;
    /// - `between` (value, low, high); `like`, `ilike` (value, pattern[, escape]); `rlike`;
    /// - `extract` (field as a string, source); `timestampadd`, `timestampdiff` (unit as a string, ...);
    /// - `trim`, `ltrim`, `rtrim` ([characters,] value); `locate` for `POSITION(a IN b)`; `substring`; `overlay`;
    /// - `collate` (value, collation as a string).
    Operator {
        name: &'static str,
        operands: Vec<Expr>,
    },
    /// Two operands or more.
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// `value LIKE ANY (patterns)`, or ALL. `negated` applies to each pattern.
    LikeQuantified {
        value: Box<Expr>,
        patterns: Vec<Expr>,
        ignore_case: bool,
        all: bool,
        negated: bool,
    },
    InList {
        value: Box<Expr>,
        items: Vec<Expr>,
    },
    /// `value` is a `Row` for `(a, b) IN (SELECT ...)`.
    InSubquery {
        value: Box<Expr>,
        query: Box<Query>,
    },
    Exists(Box<Query>),
    Subquery(Box<Query>),
    Case {
        operand: Option<Box<Expr>>,
        branches: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// CAST, TRY_CAST and `::`.
    Cast {
        value: Box<Expr>,
        to: DataType,
        is_try: bool,
    },
    /// `(a, b AS c)`.
    Row(Vec<SelectItem>),
    /// `STRUCT(a, b AS c, t.*)`.
    Struct(Vec<SelectItem>),
    Call(Box<Call>),
    Lambda {
        parameters: Vec<String>,
        body: Box<Expr>,
    },
}

/// `*`, `t.*` or `s.field.* EXCEPT (a, b.c)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Star {
    pub qualifier: Vec<String>,
    pub except: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Boolean(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// `scale` is at most `precision`, which is at most 38.
    Decimal {
        unscaled: i128,
        precision: u8,
        scale: u8,
    },
    String(String),
    Binary(Vec<u8>),
    /// `kind` is DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ, TIMESTAMP_NTZ, or INTERVAL for `INTERVAL '1 day 2 hours'`.
    Typed {
        kind: &'static str,
        text: String,
    },
    /// `INTERVAL 1 DAY '-2.5' SECONDS`: each signed amount, and its unit in the singular and in lower case.
    IntervalUnits(Vec<(String, &'static str)>),
    /// `INTERVAL -'1 02:03' DAY TO MINUTE`, with the outer sign folded into `text`. The units are a valid pair.
    IntervalRange {
        text: String,
        from: IntervalUnit,
        to: IntervalUnit,
    },
}

/// An expression with its alias, if it has one.
#[derive(Clone, Debug, PartialEq)]
pub struct SelectItem {
    pub expr: Expr,
    /// More than one for a generator: `explode(m) AS (k, v)`.
    pub aliases: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: Name,
    /// `count(*)` has one argument, a `Star`.
    pub arguments: Vec<Expr>,
    /// `name => value`. They follow all the others.
    pub named: Vec<(String, Expr)>,
    pub distinct: bool,
    pub within_group: Vec<SortItem>,
    pub filter: Option<Expr>,
    /// `Some(true)` for IGNORE NULLS, inside the parentheses or after them; `Some(false)` for RESPECT NULLS.
    pub ignore_nulls: Option<bool>,
    pub over: Option<Window>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Window {
    Named(String),
    Spec(Box<WindowSpec>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct WindowSpec {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortItem>,
    pub frame: Option<Frame>,
}

/// A frame with no BETWEEN ends at the current row.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub units: FrameUnits,
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnits {
    Rows,
    Range,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortItem {
    pub expr: Expr,
    pub descending: bool,
    /// Where the statement does not say, NULLs come first in ascending order and last in descending order.
    pub nulls_first: bool,
}
