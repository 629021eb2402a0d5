//! The limit on expressions that are larger than their text.
//!
//! A SQL function is replaced by its body, and CASE, BETWEEN and LIKE ANY repeat their operand. Nested, they double at
//! each level.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Expr;
use firesteel_common::{Result, bail};

use crate::analyzer::Analyzer;

/// How many nodes one statement may gain.
const MAX_EXPANSION: usize = 1_000_000;

pub(super) fn count_nodes(expr: &Expr, wanted: impl Fn(&Expr) -> bool) -> Result<usize> {
    let mut count = 0;
    expr.apply(|node| {
        count += usize::from(wanted(node));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(count)
}

impl Analyzer<'_> {
    pub(super) fn count_copies(&self, expr: &Expr, copies: usize) -> Result<()> {
        self.count_expansion(count_nodes(expr, |_| true)?.saturating_mul(copies))
    }

    pub(super) fn count_expansion(&self, nodes: usize) -> Result<()> {
        self.pass.expansion.set(self.pass.expansion.get().saturating_add(nodes));
        if self.pass.expansion.get() > MAX_EXPANSION {
            bail!(
                "LIMIT_EXCEEDED",
                "The statement's SQL functions and repeated operands expand too far. Compute the inner ones in a subquery."
            );
        }
        Ok(())
    }
}
