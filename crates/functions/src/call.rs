//! One use of a function in a statement, and the steps that a row takes to resolve it.

use std::sync::Arc;

use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment, Sort, WindowFunction};
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFrame, WindowFunctionDefinition};
use firesteel_common::{DataType, Error, Result, bail, error};

use crate::{Context, Function, Typed, coercion, kernel, registry};

/// A lambda argument. Its body can be resolved only once the function has said what its parameters are.
pub trait Lambda {
    fn arity(&self) -> usize;
    /// Resolves the body, with each of the lambda's parameter names standing for one of `parameters`.
    fn resolve(&self, parameters: &[Typed]) -> Result<Typed>;
}

#[derive(Clone, Debug)]
pub struct Over {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub frame: WindowFrame,
}

/// What SQL can write around the arguments of an aggregate or window function.
#[derive(Clone, Debug, Default)]
pub struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// IGNORE NULLS or RESPECT NULLS.
    pub ignore_nulls: Option<bool>,
    /// WITHIN GROUP (ORDER BY ...): each value, whether it ascends, and whether NULLs come first.
    pub within_group: Vec<(Typed, bool, bool)>,
    pub over: Option<Over>,
}

pub struct Call<'a> {
    pub function: &'static Function,
    /// The name or alias that was written, in lower case.
    pub name: &'a str,
    /// The arguments that are not lambdas.
    pub args: Vec<Typed>,
    /// Arguments given as `name => value`, under names in the row's `parameters`. They follow `args`.
    pub named: Vec<(&'static str, Typed)>,
    pub lambdas: Vec<&'a dyn Lambda>,
    pub modifiers: Modifiers,
    pub context: &'a Context,
}

impl<'a> Call<'a> {
    pub fn new(function: &'static Function, name: &'a str, args: Vec<Typed>, context: &'a Context) -> Self {
        Self { function, name, args, named: Vec::new(), lambdas: Vec::new(), modifiers: Modifiers::default(), context }
    }

    /// Checks the number of arguments and runs the row's resolver. Unless that sets one, the label is `name(args)`.
    pub fn resolve(mut self) -> Result<Typed> {
        let (function, name) = (self.function, self.name);
        let given = self.args.len() + self.named.len() + self.lambdas.len();
        if !function.arity.contains(&given) {
            bail!(
                "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                "`{name}` cannot take {given} arguments. Write {name}({}).",
                function.usage
            );
        }
        self.check_modifiers()?;
        crate::string::collation::unify(&mut self)?;
        let resolver = function.resolver.as_ref().ok_or_else(|| Error::internal(format!("{name} is only a kernel")))?;
        let label = self.label();
        // `string('')` goes by the name of its argument, which is empty.
        let is_nameless =
            matches!(function.name, "string" | "binary") && self.args.iter().all(|arg| arg.label.is_empty());
        let typed = resolver(self)?;
        Ok(if typed.label.is_empty() && !is_nameless { typed.with_label(label) } else { typed })
    }

    /// `name(args)`, for the arguments as they are now. Take it after filling in defaults that Spark shows.
    pub fn label(&self) -> String {
        self.label_as(self.name)
    }

    pub fn label_as(&self, name: &str) -> String {
        let args: Vec<_> = self.args.iter().map(|arg| arg.label.as_str()).collect();
        let distinct = if self.modifiers.distinct { "DISTINCT " } else { "" };
        format!("{name}({distinct}{})", args.join(", "))
    }

    /// Implicitly casts each argument to its type. The last type also serves any further arguments.
    pub fn expect(mut self, types: &[DataType]) -> Result<Self> {
        for index in 0..self.args.len() {
            if let Some(to) = types.get(index).or(types.last()) {
                self.expect_at(index, to)?;
            }
        }
        Ok(self)
    }

    /// Fills in the optional arguments that were left out. `defaults` are those of the row's last parameters.
    #[must_use]
    pub fn with_defaults(mut self, defaults: &[Typed]) -> Self {
        let missing = self.function.arity.end().saturating_sub(self.args.len());
        self.args.extend_from_slice(&defaults[defaults.len().saturating_sub(missing)..]);
        self
    }

    /// Implicitly casts one argument.
    pub fn expect_at(&mut self, index: usize, to: &DataType) -> Result<()> {
        if self.args[index].data_type != *to {
            let cast = coercion::implicit_cast(&self.args[index], to, self.context)?;
            self.args[index] = cast.ok_or_else(|| self.wrong_type(index, &to.sql()))?;
        }
        Ok(())
    }

    /// For the arguments that Spark does not cast: each must be an untyped NULL, or of its type in any collation.
    pub fn refuse_cast(&self, indices: impl IntoIterator<Item = usize>, to: &DataType) -> Result<()> {
        let fits = |given: &DataType| given == to || *given == DataType::Null || given.is_string() && to.is_string();
        let mut wrong =
            indices.into_iter().filter(|index| self.args.get(*index).is_some_and(|arg| !fits(&arg.data_type)));
        wrong.next().map_or(Ok(()), |index| Err(self.wrong_type(index, &to.sql())))
    }

    pub fn wrong_type(&self, index: usize, expected: &str) -> Error {
        let arg = &self.args[index];
        error!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "Cannot resolve \"{}\": argument {} must be {expected}, but \"{}\" is {}. Cast it.",
            self.label(),
            index + 1,
            arg.label,
            arg.data_type.sql()
        )
    }

    /// The row's kernel over the arguments.
    pub fn run(self, returns: DataType) -> Result<Typed> {
        kernel::apply(self.function, self.args, returns, self.context)
    }

    /// As [`Call::run`], with a label that shows the defaults that were filled in.
    pub fn run_labelled(self, returns: DataType) -> Result<Typed> {
        let label = self.label();
        Ok(self.run(returns)?.with_label(label))
    }

    /// An aggregate under this call's DISTINCT, FILTER and OVER.
    pub fn aggregate(&self, function: Arc<AggregateUDF>, args: Vec<Expr>, returns: DataType) -> Typed {
        if self.modifiers.over.is_some() {
            return self.window(function.into(), args, returns);
        }
        let Modifiers { distinct, filter, .. } = &self.modifiers;
        let filter = filter.clone().map(Box::new);
        let aggregate = AggregateFunction::new_udf(function, args, *distinct, filter, Vec::new(), self.nulls());
        Typed::new(Expr::AggregateFunction(aggregate), returns)
    }

    /// A window function under this call's OVER.
    pub fn window(&self, function: WindowFunctionDefinition, args: Vec<Expr>, returns: DataType) -> Typed {
        let mut window = WindowFunction::new(function, args);
        window.params.distinct = self.modifiers.distinct;
        window.params.filter = self.modifiers.filter.clone().map(Box::new);
        window.params.null_treatment = self.nulls();
        if let Some(over) = self.modifiers.over.clone() {
            window.params.partition_by = over.partition_by;
            window.params.order_by = over.order_by;
            window.params.window_frame = over.frame;
        }
        Typed::new(window.into(), returns)
    }

    fn nulls(&self) -> Option<NullTreatment> {
        (self.modifiers.ignore_nulls == Some(true)).then_some(NullTreatment::IgnoreNulls)
    }
}

impl Context {
    /// Resolves a scalar function or an operator, such as `"coalesce"` or `"+"`, as if a statement had called it.
    pub fn call(&self, name: &str, args: Vec<Typed>) -> Result<Typed> {
        Call::new(known(name)?, name, args, self).resolve()
    }

    /// The kernel of the row `name` over `args`, which already have the types that it needs.
    pub fn run(&self, name: &str, args: Vec<Typed>, returns: DataType) -> Result<Typed> {
        kernel::apply(known(name)?, args, returns, self)
    }
}

fn known(name: &str) -> Result<&'static Function> {
    registry::row(name).ok_or_else(|| Error::unsupported(format_args!("the function `{name}`")))
}
