//! Queries: WITH, set operations, and the clauses that order and limit a result.

use std::hash::{DefaultHasher, Hash, Hasher};

use firesteel_common::{Result, bail};

use super::{Parser, first_repeat};
use crate::ast::{Cte, Organization, Query, QueryBody, Relation, Select, SetOperator, SortItem, With};
use crate::lexer::Kind;

impl Parser<'_> {
    /// Whether a query starts at `ahead`. One that starts with `(` is told from an expression or a relation that starts
    /// with a subquery by what follows the `)`.
    pub(super) fn is_query(&self, mut ahead: usize) -> bool {
        let limit = ahead + crate::MAX_DEPTH;
        while self.peek(ahead) == "(" && ahead < limit {
            let after = self.past_parentheses(ahead);
            let continues = matches!(
                self.peek(after),
                "" | ";" | ")" | "|>" | "UNION" | "EXCEPT" | "MINUS" | "INTERSECT" | "LIMIT" | "OFFSET"
            );
            if !continues && self.peek(after + 1) != "BY" {
                return false;
            }
            ahead += 1;
        }
        matches!(self.peek(ahead), "SELECT" | "WITH" | "FROM" | "TABLE" | "VALUES")
            && !matches!(self.peek(ahead + 1), "" | ";" | "," | ")" | "." | "=" | "[")
    }

    pub(crate) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let offset = parser.offset();
            let with = parser.with()?;
            let first = parser.query_primary()?;
            parser.rest_of_query(with, first, offset)
        })
    }

    pub(super) fn rest_of_query(&mut self, with: Option<With>, first: QueryBody, offset: usize) -> Result<Query> {
        let body = self.set_operations(first)?;
        let organization = self.organization()?;
        let pipes = self.pipes()?;
        Ok(Query { with, body, organization, pipes, fingerprint: self.fingerprint(offset), offset })
    }

    /// A hash of the tokens that were read from `offset` on.
    fn fingerprint(&self, offset: usize) -> u64 {
        let mut hasher = DefaultHasher::new();
        for token in self.tokens[..self.position].iter().rev().take_while(|token| token.start >= offset) {
            let text = if token.kind == Kind::Word { self.upper } else { self.text };
            text[token.start..token.end].hash(&mut hasher);
        }
        hasher.finish()
    }

    pub(super) fn with(&mut self) -> Result<Option<With>> {
        if !self.eat("WITH") {
            return Ok(None);
        }
        let recursive = !matches!(self.peek(1), "AS" | "(") && self.eat("RECURSIVE");
        let tables = self.list(Self::cte)?;
        if let Some(name) = first_repeat(tables.iter().map(|table| table.name.to_lowercase())) {
            bail!("DUPLICATED_CTE_NAMES", "WITH defines `{name}` twice. Rename one.");
        }
        Ok(Some(With { recursive, tables }))
    }

    fn cte(&mut self) -> Result<Cte> {
        let offset = self.offset();
        let name = self.declared_identifier()?;
        let columns = if self.is_query(1) { Vec::new() } else { self.identifiers_if_any()? };
        let max_recursion = self.after("MAX RECURSION LEVEL", Self::unsigned)?;
        self.eat("AS");
        Ok(Cte { name, columns, max_recursion, query: self.parenthesized(Self::query)?, offset })
    }

    /// INTERSECT binds more tightly than UNION and EXCEPT.
    fn set_operations(&mut self, first: QueryBody) -> Result<QueryBody> {
        let first = self.intersections(first)?;
        self.combine(first, &["UNION", "EXCEPT", "MINUS"], |parser| {
            let first = parser.query_primary()?;
            parser.intersections(first)
        })
    }

    fn intersections(&mut self, first: QueryBody) -> Result<QueryBody> {
        self.combine(first, &["INTERSECT"], Self::query_primary)
    }

    fn combine(
        &mut self,
        mut left: QueryBody,
        words: &[&str],
        operand: impl Fn(&mut Self) -> Result<QueryBody>,
    ) -> Result<QueryBody> {
        while words.contains(&self.peek(0)) {
            let offset = self.offset();
            let Some((operator, all)) = self.set_operator() else { break };
            let right = self.nested(&operand)?;
            match &mut left {
                QueryBody::SetOperation { operator: same, all: same_all, inputs, .. }
                    if (*same, *same_all) == (operator, all) =>
                {
                    inputs.push(right);
                }
                _ => {
                    self.deepen()?;
                    left = QueryBody::SetOperation { operator, all, inputs: vec![left, right], offset };
                }
            }
        }
        Ok(left)
    }

    /// The operator, and whether ALL follows it.
    pub(super) fn set_operator(&mut self) -> Option<(SetOperator, bool)> {
        let operator = self.choose(&[
            ("UNION", SetOperator::Union),
            ("INTERSECT", SetOperator::Intersect),
            ("EXCEPT", SetOperator::Except),
            ("MINUS", SetOperator::Except),
        ])?;
        Some((operator, self.choose(&[("ALL", true), ("DISTINCT", false)]) == Some(true)))
    }

    pub(super) fn query_primary(&mut self) -> Result<QueryBody> {
        let select = match self.peek(0) {
            "(" => return Ok(QueryBody::Nested(Box::new(self.parenthesized(Self::query)?))),
            "SELECT" => self.select(None)?,
            "VALUES" => Select::all_of(self.relation_primary()?),
            "TABLE" => {
                self.skip(1);
                Select::all_of(self.table_relation()?)
            }
            "FROM" => {
                let from = self.relations_of_from()?;
                return self.selects_after(from);
            }
            _ => return Err(self.expected("a query")),
        };
        Ok(QueryBody::Select(Box::new(select)))
    }

    /// What follows a leading FROM clause. Several SELECTs over it make a UNION ALL.
    pub(super) fn selects_after(&mut self, from: Relation) -> Result<QueryBody> {
        let (offset, mut inputs) = (self.offset(), Vec::new());
        while self.sees("SELECT") {
            inputs.push(QueryBody::Select(Box::new(self.select(Some(from.clone()))?)));
        }
        Ok(match inputs.len() {
            0 | 1 => inputs.pop().unwrap_or_else(|| QueryBody::Select(Box::new(Select::all_of(from)))),
            _ => QueryBody::SetOperation { operator: SetOperator::Union, all: true, inputs, offset },
        })
    }

    pub(super) fn organization(&mut self) -> Result<Organization> {
        let order_by = self.list_after("ORDER BY", Self::sort_item)?;
        let cluster_by = self.list_after("CLUSTER BY", Self::expression)?;
        let mut distribute_by = self.list_after("DISTRIBUTE BY", Self::expression)?;
        let mut sort_by = self.list_after("SORT BY", Self::sort_item)?;
        let used = [!order_by.is_empty(), !cluster_by.is_empty(), !distribute_by.is_empty() || !sort_by.is_empty()];
        if used.into_iter().filter(|used| *used).count() > 1 {
            bail!(
                "UNSUPPORTED_FEATURE.COMBINATION_QUERY_RESULT_CLAUSES",
                "Use one of ORDER BY, CLUSTER BY, and DISTRIBUTE BY with SORT BY."
            );
        }
        for expr in cluster_by {
            distribute_by.push(expr.clone());
            sort_by.push(SortItem { expr, descending: false, nulls_first: true });
        }
        let windows = self.window_clause()?;
        let limit_all = self.eat("LIMIT ALL");
        let limit = if limit_all { None } else { self.after("LIMIT", Self::expression)? };
        let offset = self.after("OFFSET", Self::expression)?;
        Ok(Organization { order_by, distribute_by, sort_by, windows, limit, limit_all, offset })
    }
}
