//! Generators, such as `explode`, in the select list, in FROM and in LATERAL VIEW.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan};
use firesteel_common::{DataType, Error, Result, error};
use firesteel_functions::Kind;
use firesteel_plan::Generate;
use firesteel_syntax::ast;

use super::from::check_alias_count;
use crate::analyzer::Analyzer;
use crate::expression::{built_in, unresolved_routine};
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Scope};

pub(super) struct Generator {
    /// An array of structs.
    pub elements: Expr,
    pub columns: Vec<Attribute>,
    /// Whether an input row that gives no rows is kept, beside NULLs.
    pub outer: bool,
}

impl Generator {
    /// `mismatch` is the class of the error for a wrong number of aliases.
    pub fn aliased(mut self, aliases: &[String], mismatch: &'static str) -> Result<Self> {
        check_alias_count(aliases, self.columns.len(), mismatch)?;
        self.columns.iter_mut().zip(aliases).for_each(|(column, alias)| column.name.clone_from(alias));
        Ok(self)
    }

    pub fn under(mut self, alias: &ast::Alias, mismatch: &'static str) -> Result<Self> {
        let qualifier: Arc<[String]> = [alias.name.clone()].into();
        self.columns.iter_mut().for_each(|column| column.qualifier = Arc::clone(&qualifier));
        self.aliased(&alias.columns, mismatch)
    }

    pub fn over(self, input: LogicalPlan) -> Result<LogicalPlan> {
        let fields = self.columns.iter().map(|column| Arc::clone(&column.slot.field)).collect();
        Ok(Generate::new(input, self.elements, fields, self.outer)?.into())
    }

    /// The columns of `input`, and then the generator's.
    pub fn beside(self, mut input: Relation) -> Result<Relation> {
        input.columns.extend_from_slice(&self.columns);
        Ok(Relation { plan: self.over(input.plan)?, ..input })
    }
}

impl Analyzer<'_> {
    /// `None` if `call` is not of a generator.
    pub(super) fn generator(&self, call: &ast::Call, scope: Scope<'_>) -> Result<Option<Generator>> {
        let Some(function) = built_in(call).filter(|function| function.kind == Kind::Generator && call.over.is_none())
        else {
            return Ok(None);
        };
        let elements = self.plain_call(function, call, scope).map_err(|error| error.at(call.name.offset))?;
        let outer = call.name.last().to_ascii_lowercase().ends_with("_outer");
        self.generator_of(elements, outer).map(Some)
    }

    pub(super) fn generator_of(&self, elements: firesteel_functions::Typed, outer: bool) -> Result<Generator> {
        if let DataType::Array(element) = &elements.data_type
            && let DataType::Struct(fields) = &**element
        {
            let columns = fields.iter().map(|field| self.attribute(&field.name, &field.data_type, true)).collect();
            return Ok(Generator { elements: elements.expr, columns, outer });
        }
        Err(Error::internal(format!("the generator {} does not give an array of structs", elements.label)))
    }

    pub(super) fn lateral_view(&self, input: Relation, view: &ast::LateralView, env: Env<'_>) -> Result<Relation> {
        let name = &view.generator.name;
        let Some(mut generator) = self.generator(&view.generator, Scope::new(env, Clause::Other, &input.names()))?
        else {
            return Err(match built_in(&view.generator) {
                Some(_) => error!(
                    "UNSUPPORTED_GENERATOR.NOT_GENERATOR",
                    "LATERAL VIEW needs a generator, such as explode, but {name} is not one."
                )
                .at(name.offset),
                None => unresolved_routine(name),
            });
        };
        generator.outer |= view.outer;
        generator.under(&view.alias, "UDTF_ALIAS_NUMBER_MISMATCH").map_err(|error| error.at(name.offset))?.beside(input)
    }
}
