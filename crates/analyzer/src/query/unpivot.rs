//! UNPIVOT: each group of columns becomes a row.

use std::collections::HashSet;

use firesteel_common::{DataType, Result, bail, error};
use firesteel_functions::Typed;
use firesteel_syntax::ast;
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Scope};

impl Analyzer<'_> {
    pub(super) fn unpivot(&self, input: Relation, unpivot: &ast::Unpivot, env: Env<'_>) -> Result<Relation> {
        let groups = self.unpivoted_groups(unpivot, Scope::new(env, Clause::Other, &input.names()))?;
        let unpivoted: HashSet<_> = groups.iter().flatten().map(|column| column.slot.id).collect();
        let mut columns: Vec<_> = input.columns.into_iter().filter(|it| !unpivoted.contains(&it.slot.id)).collect();

        let mut projections = Vec::new();
        for (group, (_, alias)) in groups.iter().zip(&unpivot.groups) {
            let name = alias.clone().unwrap_or_else(|| group.iter().map(|column| &column.name).join("_"));
            projections.push(columns.iter().map(|it| it.slot.column()).chain([Typed::string(name).expr]).collect_vec());
        }
        columns.push(self.attribute(&unpivot.name_column, &DataType::String, false));
        let mut present = Vec::new();
        for (index, name) in unpivot.value_columns.iter().enumerate() {
            let values: Vec<_> = groups.iter().map(|group| group[index].typed()).collect();
            let data_type = self.common_type_without_strings(&values).ok_or_else(|| {
                let found =
                    values.iter().map(|value| format!("`{}` {}", value.label, value.data_type.sql())).join(", ");
                error!("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "These columns have no type in common: {found}. Cast them.")
            })?;
            for (projection, value) in projections.iter_mut().zip(values) {
                projection.push(self.coerce(value, &data_type)?.expr);
            }
            let column = self.attribute(name, &data_type, true);
            present.push(self.context.call("isnotnull", vec![column.typed()])?);
            columns.push(column);
        }

        let mut plan = node::expand(input.plan, projections, columns.iter().map(|column| &column.slot))?;
        if !unpivot.include_nulls {
            plan = node::filter(plan, self.combine("or", present)?.expr);
        }
        let relation = Relation::new(plan, columns);
        Ok(match &unpivot.alias {
            Some(alias) => relation.qualified([alias.clone()]),
            None => relation,
        })
    }

    /// Each group has one column for each value column.
    fn unpivoted_groups(&self, unpivot: &ast::Unpivot, scope: Scope<'_>) -> Result<Vec<Vec<Attribute>>> {
        let column = |name: &ast::Name| {
            self.name(name, scope)?.attribute.ok_or_else(|| {
                error!("UNPIVOT_REQUIRES_ATTRIBUTES", "UNPIVOT takes whole columns, but {name} is not one.")
                    .at(name.offset)
            })
        };
        let group = |(names, _): &(Vec<ast::Name>, _)| {
            if names.len() != unpivot.value_columns.len() {
                bail!(
                    "UNPIVOT_VALUE_SIZE_MISMATCH",
                    "Each group of UNPIVOT needs {} columns, but ({}) has {}.",
                    unpivot.value_columns.len(),
                    names.iter().join(", "),
                    names.len()
                );
            }
            names.iter().map(column).collect()
        };
        unpivot.groups.iter().map(group).collect()
    }
}
