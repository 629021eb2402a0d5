//! How a lambda is resolved and labelled, and how a kernel runs it over whole arrays of elements.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::{DataType as Arrow, Field, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::expr::{self, HigherOrderFunction, LambdaVariable};
use datafusion::logical_expr::{
    ColumnarValue, Expr, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature, HigherOrderUDF,
    HigherOrderUDFImpl, LambdaArgument, LambdaParametersProgress, ValueOrLambda, Volatility,
};
use firesteel_common::{DataType, Error, Result, bail};

use super::lists::{Lists, check_size, repeat, weight};
use crate::kernel::{check_cancelled, with_smaller_batches};
use crate::{Call, Context, Lambda, Typed, external};

/// How Spark shows any variable of a lambda.
pub(super) const VARIABLE: &str = "namedlambdavariable()";

/// How many elements a lambda is given at once, at most. Each gets its own copy of the columns that the lambda uses.
const CHUNK: usize = 8192;

/// A resolved lambda.
pub(super) struct Body {
    pub variables: Vec<Typed>,
    pub value: Typed,
}

/// Resolves the lambdas of one call, in order, and puts its label together.
pub(super) struct Lambdas<'a> {
    pub call: Call<'a>,
    /// Plain values that stand where lambdas belong. Spark takes each as a lambda that ignores its variables.
    plain: VecDeque<Typed>,
    written: VecDeque<&'a dyn Lambda>,
    labels: Vec<String>,
}

impl<'a> Lambdas<'a> {
    /// `values` is how many arguments come before the first lambda.
    pub fn new(mut call: Call<'a>, values: usize) -> Result<Self> {
        if call.args.len() < values {
            bail!(
                "INVALID_LAMBDA_FUNCTION_CALL.PARAMETER_DOES_NOT_ACCEPT_LAMBDA_FUNCTION",
                "`{}` has a lambda where it needs a value. Write {}({}).",
                call.name,
                call.name,
                call.function.usage
            );
        }
        let (plain, written) = (call.args.split_off(values).into(), std::mem::take(&mut call.lambdas).into());
        Ok(Self { labels: call.args.iter().map(|arg| arg.label.clone()).collect(), call, plain, written })
    }

    pub fn context(&self) -> &'a Context {
        self.call.context
    }

    pub fn argument(&self, index: usize) -> Typed {
        self.call.args[index].clone()
    }

    /// Resolves the next lambda. The kernel will give it variables of these `types`, from which `parameters` makes
    /// what its own parameters stand for. It must name at least `least` of them. With no lambda left, it is `x -> x`.
    pub fn next(
        &mut self,
        types: &[DataType],
        least: usize,
        parameters: impl FnOnce(&[Typed]) -> Result<Vec<Typed>>,
    ) -> Result<Body> {
        let variables: Vec<_> = types.iter().map(variable).collect();
        let shown = |parameter: Typed| Typed { name: None, ..parameter.with_label(VARIABLE) };
        let parameters: Vec<_> = parameters(&variables)?.into_iter().map(shown).collect();
        let (value, arity) = if let Some(value) = self.plain.pop_front() {
            (value, least)
        } else if let Some(lambda) = self.written.pop_front() {
            let Some(named) = parameters.get(..lambda.arity()).filter(|named| named.len() >= least) else {
                bail!(
                    "INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
                    "This lambda cannot have {} parameters. Write {}({}).",
                    lambda.arity(),
                    self.call.name,
                    self.call.function.usage
                );
            };
            (lambda.resolve(named)?, named.len())
        } else {
            (parameters[0].clone(), least)
        };
        self.labels.push(format!("lambdafunction({}{})", value.label, format!(", {VARIABLE}").repeat(arity)));
        Ok(Body { variables, value })
    }

    pub fn label(&self) -> String {
        format!("{}({})", self.call.name, self.labels.join(", "))
    }
}

/// `kernel` over these values and lambdas.
pub(super) fn apply(
    name: &'static str,
    kernel: Kernel,
    values: Vec<Typed>,
    bodies: Vec<Body>,
    returns: DataType,
) -> Result<Typed> {
    let fields = |body: &Body| body.variables.iter().map(|variable| variable_field(&variable.data_type)).collect();
    let function = HigherOrder {
        name,
        kernel,
        parameters: bodies.iter().map(fields).collect(),
        returns: returns.clone(),
        signature: HigherOrderSignature::variadic_any(Volatility::Immutable),
    };
    let args = values.into_iter().map(|value| Ok(value.expr)).chain(bodies.into_iter().map(close));
    let call = HigherOrderFunction::new(Arc::new(HigherOrderUDF::from(function)), args.collect::<Result<_>>()?);
    Ok(Typed::new(Expr::HigherOrderFunction(call), returns))
}

fn variable_field(data_type: &DataType) -> FieldRef {
    Arc::new(Field::new("variable", data_type.to_arrow(), true))
}

/// A variable whose name no other has.
pub(super) fn variable(data_type: &DataType) -> Typed {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let name = format!("open#{}", COUNT.fetch_add(1, Ordering::Relaxed));
    Typed::new(Expr::LambdaVariable(LambdaVariable::new(name, Some(variable_field(data_type)))), data_type.clone())
}

/// The lambda as an expression. Its variables are named after the number of lambdas inside it, so that none of those
/// hides them, and so that the same text always gives an equal expression, as GROUP BY needs.
fn close(body: Body) -> Result<Expr> {
    let mut inside = 0;
    body.value.expr.apply(|node| {
        inside += usize::from(matches!(node, Expr::Lambda(_)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let names: Vec<_> = (0..body.variables.len()).map(|index| format!("x{inside}_{index}")).collect();
    let renamed = body.value.expr.transform(|node| {
        let index = body.variables.iter().position(|variable| variable.expr == node);
        Ok(match (index, node) {
            (Some(index), Expr::LambdaVariable(variable)) => {
                Transformed::yes(Expr::LambdaVariable(LambdaVariable { name: names[index].clone(), ..variable }))
            }
            (_, node) => Transformed::no(node),
        })
    })?;
    Ok(Expr::Lambda(expr::Lambda::new(names, renamed.data)))
}

pub(super) type Kernel = fn(&Application<'_>) -> Result<ArrayRef>;

/// One batch of the arguments of a function that takes lambdas.
pub(super) struct Application<'a> {
    pub rows: usize,
    values: Vec<&'a ColumnarValue>,
    /// Each with the type that it gives.
    lambdas: Vec<(&'a LambdaArgument, &'a Arrow)>,
}

impl Application<'_> {
    /// The first argument, which is an array.
    pub fn lists(&self) -> Result<Lists> {
        match self.values[0] {
            ColumnarValue::Array(arrays) => Lists::new(arrays, self.rows),
            ColumnarValue::Scalar(array) => Lists::new(&array.to_array()?, self.rows),
        }
    }

    pub fn value(&self, index: usize) -> Result<ArrayRef> {
        Ok(self.values[index].to_array(self.rows)?)
    }

    /// Runs a lambda over columns of variables. If it uses the query's columns, `rows` says which row each is from.
    pub fn call(&self, lambda: usize, variables: &[ArrayRef], rows: impl FnOnce() -> Vec<usize>) -> Result<ArrayRef> {
        let ((lambda, returns), count) = (self.lambdas[lambda], variables[0].len());
        if count == 0 {
            return Ok(new_empty_array(returns));
        }
        let rows = LazyCell::new(rows);
        let chunk = |start: usize, len: usize| -> Result<ArrayRef> {
            let getters: Vec<_> = variables.iter().map(|variable| move || Ok(variable.slice(start, len))).collect();
            let getters: Vec<&dyn Fn() -> DataFusionResult<ArrayRef>> = getters.iter().map(|get| get as _).collect();
            let result = lambda.evaluate(&getters, |captured| {
                captured.iter().map(|column| repeat(column, &rows[start..][..len]).map_err(external)).collect()
            })?;
            Ok(result.into_array(len)?)
        };
        let (mut chunks, mut made) = (Vec::new(), 0);
        let (mut start, mut size) = (0, CHUNK);
        while start < count {
            check_cancelled()?;
            let len = size.min(count - start);
            match if len > 1 { with_smaller_batches(|| chunk(start, len)) } else { chunk(start, len) } {
                Err(error) if len > 1 && error.class() == "BATCH_TOO_LARGE" => size = len / 2,
                result => {
                    let result = result?;
                    made += weight(&result);
                    check_size(made)?;
                    chunks.push(result);
                    start += len;
                }
            }
        }
        Ok(concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

struct HigherOrder {
    name: &'static str,
    kernel: Kernel,
    parameters: Vec<Vec<FieldRef>>,
    returns: DataType,
    signature: HigherOrderSignature,
}

impl HigherOrder {
    fn run(&self, args: &HigherOrderFunctionArgs) -> Result<ArrayRef> {
        let mut application = Application { rows: args.number_rows, values: Vec::new(), lambdas: Vec::new() };
        for argument in args.args.iter().zip(&args.arg_fields) {
            match argument {
                (ValueOrLambda::Value(value), _) => application.values.push(value),
                (ValueOrLambda::Lambda(lambda), ValueOrLambda::Lambda(result)) => {
                    application.lambdas.push((lambda, result.data_type()));
                }
                _ => return Err(Error::internal("a lambda has the type of a value")),
            }
        }
        (self.kernel)(&application)
    }
}

impl HigherOrderUDFImpl for HigherOrder {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &HigherOrderSignature {
        &self.signature
    }

    fn lambda_parameters(
        &self,
        _: usize,
        _: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> DataFusionResult<LambdaParametersProgress> {
        Ok(LambdaParametersProgress::Complete(self.parameters.clone()))
    }

    fn return_field_from_args(&self, _: HigherOrderReturnFieldArgs<'_>) -> DataFusionResult<FieldRef> {
        Ok(Arc::new(Field::new(self.name, self.returns.to_arrow(), true)))
    }

    /// [`Lists::dense`] does that, and only where it is needed.
    fn clear_null_values(&self) -> bool {
        false
    }

    /// A lambda never runs for an empty array, so no part of it may be computed ahead.
    fn short_circuits(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, args: HigherOrderFunctionArgs) -> DataFusionResult<ColumnarValue> {
        self.run(&args).map(ColumnarValue::Array).map_err(external)
    }
}

impl fmt::Debug for HigherOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", self.name, self.returns)
    }
}

impl PartialEq for HigherOrder {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.parameters, &self.returns) == (other.name, &other.parameters, &other.returns)
    }
}

impl Eq for HigherOrder {}

impl Hash for HigherOrder {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name, &self.returns).hash(state);
    }
}
