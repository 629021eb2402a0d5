//! Checks what is written around a call's arguments against what its function takes.

use firesteel_common::{Error, Result, bail};

use crate::{Call, Kind, Typed};

/// What only some functions take. Every aggregate takes DISTINCT, FILTER and OVER.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    Lambda,
    IgnoreNulls,
    WithinGroup,
}

impl Call<'_> {
    pub(crate) fn check_modifiers(&self) -> Result<()> {
        let (name, modifiers, kind) = (self.name, &self.modifiers, self.function.kind);
        let takes = |modifier| self.function.takes.contains(&modifier);
        if !self.lambdas.is_empty() && !takes(Modifier::Lambda) {
            bail!("INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "`{name}` does not take a lambda.");
        }
        let refused = [
            ("WITHIN GROUP", !modifiers.within_group.is_empty() && !takes(Modifier::WithinGroup)),
            ("DISTINCT", modifiers.distinct && kind != Kind::Aggregate),
            ("FILTER", modifiers.filter.is_some() && kind != Kind::Aggregate),
            ("IGNORE NULLS", modifiers.ignore_nulls == Some(true) && !takes(Modifier::IgnoreNulls)),
        ];
        if let Some((syntax, _)) = refused.iter().find(|(_, refused)| *refused) {
            bail!("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", "`{name}` does not take {syntax}.");
        }
        match (&modifiers.over, kind) {
            (Some(over), Kind::Window) if over.order_by.is_empty() => {
                bail!("WINDOW_FUNCTION_FRAME_NOT_ORDERED", "`{name}` needs an ORDER BY in its window.")
            }
            // With WITHIN GROUP, the function has its own rule for DISTINCT.
            (Some(_), Kind::Aggregate) if modifiers.distinct && modifiers.within_group.is_empty() => {
                bail!("DISTINCT_WINDOW_FUNCTION_UNSUPPORTED", "`{name}` cannot have both DISTINCT and OVER.")
            }
            (Some(_), Kind::Aggregate) if modifiers.filter.is_some() => {
                Err(Error::unsupported("FILTER together with OVER; put a CASE in the argument"))
            }
            _ => Ok(()),
        }
    }

    /// The one value of WITHIN GROUP, and whether it ascends, for a function that needs that.
    pub(crate) fn only_within_group(&self) -> Result<(Typed, bool)> {
        let name = self.name;
        match self.modifiers.within_group.as_slice() {
            [] => bail!("INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING", "`{name}` needs WITHIN GROUP."),
            _ if self.modifiers.distinct => bail!(
                "INVALID_WITHIN_GROUP_EXPRESSION.DISTINCT_UNSUPPORTED",
                "`{name}` cannot have both DISTINCT and WITHIN GROUP."
            ),
            [(value, ascending, _)] => Ok((value.clone(), *ascending)),
            _ => bail!("INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS", "`{name}` is ordered by one value only."),
        }
    }

    /// For a function that has an order of its own, and so takes only whole partitions.
    pub(crate) fn refuse_ordered_window(&self) -> Result<()> {
        if self.modifiers.over.as_ref().is_some_and(|over| !over.order_by.is_empty()) || self.partial_frame().is_some()
        {
            bail!(
                "INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC",
                "The window of `{}` can have neither ORDER BY nor a frame.",
                self.name
            );
        }
        Ok(())
    }
}
