//! Functions in FROM: `range`, `sql_keywords` and the generators.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::datasource::provider_as_source;
use firesteel_common::{DataType, Error, Field, Result, bail, closest};
use firesteel_functions::{Function, Kind, Typed, all_functions, coercion};
use firesteel_plan::Range;
use firesteel_syntax::ast;

use crate::analyzer::Analyzer;
use crate::expression::simple_name;
use crate::node;
use crate::relation::Relation;
use crate::scope::{Clause, Env, Names, Scope};

impl Analyzer<'_> {
    pub(super) fn table_function(&self, call: &ast::Call, env: Env<'_>) -> Result<Relation> {
        let no_columns = Names::default();
        let scope = Scope::new(env, Clause::Other, &no_columns);
        match simple_name(call).map(str::to_ascii_lowercase).as_deref() {
            Some("range") => return self.range(call, scope),
            Some("sql_keywords") => return self.keywords(call),
            Some(name @ ("collations" | "python_worker_logs")) => {
                return Err(Error::unsupported(format_args!("the table function `{name}`")));
            }
            _ => {}
        }
        match self.generator(call, scope)? {
            Some(generator) => generator.beside(Relation::one_row()),
            None => self.unknown_table_function(call, scope),
        }
    }

    fn unknown_table_function(&self, call: &ast::Call, scope: Scope<'_>) -> Result<Relation> {
        if let Some(function) = self.sql_function(&call.name)? {
            return self.call_table(&function, call, scope);
        }
        let generators = all_functions().filter(|function| function.kind == Kind::Generator).flat_map(Function::names);
        let nearest = closest(call.name.last(), generators.chain(["range", "sql_keywords"]), 1).concat();
        bail!(
            "UNRESOLVABLE_TABLE_VALUED_FUNCTION",
            "There is no table function {}. Did you mean `{nearest}`? CREATE FUNCTION ... RETURNS TABLE defines one.",
            call.name
        )
    }

    fn keywords(&self, call: &ast::Call) -> Result<Relation> {
        if !call.arguments.is_empty() || !call.named.is_empty() {
            bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`sql_keywords` takes no arguments.");
        }
        let columns = vec![
            self.attribute("keyword", &DataType::String, false),
            self.attribute("reserved", &DataType::Boolean, false),
        ];
        let row = |(keyword, reserved)| vec![Typed::string(keyword).expr, Typed::boolean(reserved).expr];
        let rows = firesteel_syntax::keywords(&self.context.settings).map(row).collect();
        Ok(Relation::new(node::values(rows, columns.iter().map(|column| &column.slot))?, columns))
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
        self.scan("range", provider_as_source(Arc::new(Range { start, end, step })), [&id])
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
