//! Functions in FROM: `range`, and the generators.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::ScalarValue;
use datafusion::datasource::provider_as_source;
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};
use firesteel_common::{DataType, Field, Result, bail};
use firesteel_functions::{Typed, coercion};
use firesteel_syntax::ast;

use crate::analyzer::Analyzer;
use crate::expression::simple_name;
use crate::relation::Relation;
use crate::scope::{Clause, Env, Names, Scope};

impl Analyzer<'_> {
    pub(super) fn table_function(&self, call: &ast::Call, env: Env<'_>) -> Result<Relation> {
        let no_columns = Names::default();
        let scope = Scope::new(env, Clause::Other, &no_columns);
        if simple_name(call).is_some_and(|name| name.eq_ignore_ascii_case("range")) {
            return self.range(call, scope);
        }
        match self.generator(call, scope)? {
            Some(generator) => generator.beside(Relation::one_row()),
            None => self.unknown_table_function(call, scope),
        }
    }

    fn unknown_table_function(&self, call: &ast::Call, _scope: Scope<'_>) -> Result<Relation> {
        bail!(
            "UNRESOLVABLE_TABLE_VALUED_FUNCTION",
            "There is no table function {}. Check its spelling, or define it with CREATE FUNCTION ... RETURNS TABLE.",
            call.name
        )
    }

    /// `range([start,] end[, step[, partitions]])`. The number of partitions is checked, and left to the engine.
    fn range(&self, call: &ast::Call, scope: Scope<'_>) -> Result<Relation> {
        if !call.named.is_empty() {
            bail!("NAMED_PARAMETERS_NOT_SUPPORTED", "`range` takes no named arguments. Give them by position.");
        }
        let args = self.expressions(&call.arguments, scope)?;
        let (start, end, step) = match *args.iter().map(|arg| self.range_argument(arg)).collect::<Result<Vec<_>>>()? {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [_, _, 0, ..] => bail!("FAILED_FUNCTION_CALL", "The step of `range` cannot be 0."),
            [start, end, step] | [start, end, step, _] => (start, end, step),
            _ => bail!(
                "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                "`range` cannot take {} arguments. Write range([start,] end[, step[, partitions]]).",
                args.len()
            ),
        };
        let id = Field { nullable: false, ..Field::new("id", DataType::Long) };
        let series = GenSeriesArgs::Int64Args { start, end, step, include_end: false, name: "range" };
        let table = GenerateSeriesTable::new(Arc::new(Schema::new(vec![id.to_arrow()])), series);
        self.scan("range", provider_as_source(Arc::new(table)), [&id])
    }

    fn range_argument(&self, arg: &Typed) -> Result<i64> {
        if !arg.is_foldable() {
            bail!("NON_FOLDABLE_ARGUMENT", "The argument \"{}\" of `range` must be a constant.", arg.label);
        }
        match coercion::implicit_cast(arg, &DataType::Long, &self.context)?.map(|it| it.constant()).transpose()? {
            Some(Some(ScalarValue::Int64(Some(value)))) => Ok(value),
            _ => bail!(
                "UNEXPECTED_INPUT_TYPE",
                "The argument \"{}\" of `range` must be a BIGINT, and not NULL.",
                arg.label
            ),
        }
    }
}
