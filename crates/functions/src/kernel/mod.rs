//! How a row's kernel becomes a DataFusion expression, and what it is given when it runs.

mod compiled;
mod limits;
mod numbers;
mod rows;

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType as Arrow;
pub use compiled::Compiled;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Result};
pub(crate) use limits::{Generated, MAX_BATCH_BYTES, check_cancelled, check_value_size, prefer_small_batch};
pub use limits::{watch_cancellation, with_smaller_batches};
pub(crate) use numbers::with_integer;
pub use numbers::{Number, choose, map_numbers, map_values, open};
pub use rows::{Column, Output, Row, write_column};

use crate::{Context, Fails, Function, Mode, Typed, external};

/// Everything that a kernel depends on besides its arguments. With the row's name, it is enough to rebuild it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub types: Vec<DataType>,
    pub returns: DataType,
    pub mode: Mode,
    pub zone: Zone,
}

/// One batch of a kernel's arguments.
pub struct Inputs<'a> {
    pub options: &'a Options,
    /// How many values the kernel returns. It is 1 when every argument is constant.
    pub rows: usize,
    /// Each holds `rows` values, or one if it is constant.
    arrays: Vec<ArrayRef>,
    columns: &'a [ColumnarValue],
    prepared: &'a OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Inputs<'_> {
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// The argument's value, if it is the same on every row of this batch.
    pub fn constant(&self, index: usize) -> Option<&ScalarValue> {
        match self.columns.get(index)? {
            ColumnarValue::Scalar(value) => Some(value),
            ColumnarValue::Array(_) => None,
        }
    }

    /// The argument with one value for each row. This copies a constant out; [`Inputs::map`] does not.
    pub fn array(&self, index: usize) -> Result<ArrayRef> {
        Ok(self.columns[index].to_array(self.rows)?)
    }

    /// What is worth working out only once from arguments that are literals, such as a compiled pattern.
    pub fn prepared<T: Any + Send + Sync>(&self, prepare: impl FnOnce() -> Result<T>) -> Result<&T> {
        let value = match self.prepared.get() {
            Some(value) => value,
            None => {
                let value = Box::new(prepare()?);
                self.prepared.get_or_init(|| value)
            }
        };
        value.downcast_ref().ok_or_else(|| Error::internal("a kernel prepared values of two types"))
    }

    /// The outcome of bad input on one row: the error in ANSI mode, and otherwise NULL.
    pub fn fail<T>(&self, error: impl FnOnce() -> Error) -> Result<Option<T>> {
        if self.options.mode == Mode::Ansi { Err(error()) } else { Ok(None) }
    }
}

/// A row's kernel as a DataFusion function.
pub struct Udf {
    pub function: &'static Function,
    pub options: Options,
    signature: Signature,
    prepared: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Udf {
    /// The kernel that `call` runs, if it is one of ours.
    pub fn of(call: &ScalarFunction) -> Option<&Self> {
        call.func.inner().downcast_ref()
    }

    pub fn can_fail(&self) -> bool {
        match self.function.fails {
            Fails::Never => false,
            Fails::InAnsiMode => self.options.mode == Mode::Ansi,
            Fails::InAnyMode => true,
            Fails::If(can_fail) => can_fail(&self.options),
        }
    }

    fn run(&self, columns: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
        let constant = !self.function.volatile && columns.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        if rows == 0 {
            return Ok(ColumnarValue::Array(arrow::array::new_empty_array(&self.options.returns.to_arrow())));
        }
        let arrays = columns.iter().map(|column| match column {
            ColumnarValue::Array(array) => Ok(Arc::clone(array)),
            ColumnarValue::Scalar(value) => value.to_array(),
        });
        let inputs = Inputs {
            options: &self.options,
            rows: if constant { 1 } else { rows },
            arrays: arrays.collect::<Result<_, _>>()?,
            columns,
            prepared: &self.prepared,
        };
        let kernel = self.function.kernel.as_ref();
        let result = kernel.ok_or_else(|| Error::internal(format!("{} has no kernel", self.name())))?(&inputs)?;
        Ok(match constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    }
}

pub(crate) fn apply(
    function: &'static Function,
    args: Vec<Typed>,
    returns: DataType,
    context: &Context,
) -> Result<Typed> {
    let (args, types) = args.into_iter().map(|arg| (arg.expr, arg.data_type)).unzip();
    let volatility = if function.volatile { Volatility::Volatile } else { Volatility::Immutable };
    let udf = Udf {
        function,
        options: Options { types, returns: returns.clone(), mode: context.mode, zone: context.zone },
        signature: Signature::user_defined(volatility),
        prepared: OnceLock::new(),
    };
    let call = ScalarFunction::new_udf(Arc::new(ScalarUDF::new_from_impl(udf)), args);
    Ok(Typed::new(Expr::ScalarFunction(call), returns))
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.function.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[Arrow]) -> datafusion::error::Result<Vec<Arrow>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[Arrow]) -> datafusion::error::Result<Arrow> {
        Ok(self.options.returns.to_arrow())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        self.run(&args.args, args.number_rows).map_err(external)
    }
}

impl fmt::Debug for Udf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.name(), self.options)
    }
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.options == other.options
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name(), &self.options).hash(state);
    }
}
