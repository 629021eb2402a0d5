//! Checks and casts the arguments of functions on arrays and maps.

use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Error, Field, Result, bail, error};

use crate::{Call, Context, Typed, cast, coercion, operator};

/// The type of an array's elements, or of a map's entries.
pub(super) fn element_type(collection: &DataType) -> DataType {
    match collection {
        DataType::Array(element) => (**element).clone(),
        DataType::Map(key, value) => entry_type(key, value),
        _ => DataType::Null,
    }
}

pub(super) fn entry_type(key: &DataType, value: &DataType) -> DataType {
    DataType::structure([Field::new("key", key.clone()), Field::new("value", value.clone())])
}

/// The type that all these take in an array, a map or a concatenation.
pub(super) fn common_type<'a>(
    label: &str,
    values: impl Iterator<Item = &'a Typed> + Clone,
    context: &Context,
) -> Result<DataType> {
    let types = values.map(|value| &value.data_type);
    if types.clone().next().is_none() {
        return Ok(DataType::Null);
    }
    coercion::wider_type(types.clone(), context).ok_or_else(|| {
        let types: Vec<_> = types.map(DataType::sql).collect();
        error!(
            "DATATYPE_MISMATCH.DATA_DIFF_TYPES",
            "Cannot resolve \"{label}\": {} have no type in common. Cast them to one.",
            types.join(", ")
        )
    })
}

/// How two types are brought to one.
pub(super) type Widen = fn(&DataType, &DataType, &Context) -> Option<DataType>;

impl Call<'_> {
    /// The element type of an argument that must be an array.
    pub(super) fn array_at(&self, index: usize) -> Result<DataType> {
        match &self.args[index].data_type {
            DataType::Array(element) => Ok((**element).clone()),
            _ => Err(self.wrong_type(index, "an ARRAY")),
        }
    }

    /// The key and value types of an argument that must be a map.
    pub(super) fn map_at(&self, index: usize) -> Result<(DataType, DataType)> {
        match &self.args[index].data_type {
            DataType::Map(key, value) => Ok(((**key).clone(), (**value).clone())),
            _ => Err(self.wrong_type(index, "a MAP")),
        }
    }

    /// As [`Self::array_at`], where Spark takes an untyped NULL for an array.
    pub(super) fn array_or_null_at(&mut self, index: usize) -> Result<DataType> {
        if self.args[index].data_type == DataType::Null {
            self.cast_at(index, &DataType::array(DataType::Null))?;
        }
        self.array_at(index)
    }

    /// The same, for a map.
    pub(super) fn map_or_null_at(&mut self, index: usize) -> Result<(DataType, DataType)> {
        if self.args[index].data_type == DataType::Null {
            self.cast_at(index, &DataType::map(DataType::Null, DataType::Null))?;
        }
        self.map_at(index)
    }

    pub(crate) fn cast_at(&mut self, index: usize, to: &DataType) -> Result<()> {
        self.args[index] = cast::cast(self.args[index].clone(), to, self.context)?;
        Ok(())
    }

    /// The value of an argument that must be the same on every row.
    pub(crate) fn constant_at(&self, index: usize) -> Result<ScalarValue> {
        self.args[index].constant()?.ok_or_else(|| {
            error!(
                "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT",
                "Cannot resolve \"{}\": argument {} must be a constant.",
                self.label(),
                index + 1
            )
        })
    }

    pub(crate) fn check_orderable(&self, data_type: &DataType) -> Result<()> {
        operator::check_orderable(data_type, &self.label())
    }

    /// Brings the elements of the first argument, an array, and the argument `value` to one type.
    pub(super) fn match_element(&mut self, value: usize, widen: Widen) -> Result<DataType> {
        let element =
            widen(&self.array_at(0)?, &self.args[value].data_type, self.context).ok_or_else(|| self.mismatch(value))?;
        self.cast_at(0, &DataType::array(element.clone()))?;
        self.cast_at(value, &element)?;
        Ok(element)
    }

    /// As [`Call::match_element`], for a function that looks for its second argument.
    pub(super) fn match_sought(&mut self, widen: Widen) -> Result<DataType> {
        self.refuse_untyped_null()?;
        let element = self.match_element(1, widen)?;
        self.check_orderable(&element)?;
        Ok(element)
    }

    pub(super) fn refuse_untyped_null(&self) -> Result<()> {
        if self.args.iter().any(|arg| arg.data_type == DataType::Null) {
            bail!("DATATYPE_MISMATCH.NULL_TYPE", "Cannot resolve \"{}\": cast the NULL to a type.", self.label());
        }
        Ok(())
    }

    fn mismatch(&self, value: usize) -> Error {
        error!(
            "DATATYPE_MISMATCH.ARRAY_FUNCTION_DIFF_TYPES",
            "Cannot resolve \"{}\": {} cannot be an element of {}. Cast it.",
            self.label(),
            self.args[value].data_type.sql(),
            self.args[0].data_type.sql()
        )
    }

    /// Runs another row's kernel over the arguments.
    pub(super) fn run_as(self, kernel: &str, returns: DataType) -> Result<Typed> {
        self.context.run(kernel, self.args, returns)
    }
}
