//! The table of functions. One row feeds resolution, SHOW and DESCRIBE FUNCTION, and the reference page.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use arrow::array::ArrayRef;
use firesteel_common::{DataType, Result};

use crate::kernel::Options;
use crate::{Call, FAMILIES, Inputs, Modifier, Typed};

type Resolver = Box<dyn Fn(Call<'_>) -> Result<Typed> + Send + Sync>;
type Kernel = Box<dyn Fn(&Inputs<'_>) -> Result<ArrayRef> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    /// Resolves through [`Call::aggregate`], with or without OVER. The result may wrap several aggregates in scalars.
    Aggregate,
    /// Resolves through [`Call::window`], and needs OVER.
    Window,
    /// Resolves to an array of structs: each element becomes a row, and each field a column.
    Generator,
    /// A kernel that other rows use. SQL cannot name it.
    Internal,
}

/// Whether a kernel can fail on some row. One that can is never run on rows that an AND, OR or CASE rules out.
#[derive(Clone, Copy, Debug)]
pub enum Fails {
    Never,
    InAnsiMode,
    InAnyMode,
    /// It depends on the types as well.
    If(fn(&Options) -> bool),
}

pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: Kind,
    /// How many arguments it takes, lambdas included.
    pub arity: RangeInclusive<usize>,
    /// The names of its parameters, where Spark allows `name => value`.
    pub parameters: &'static [&'static str],
    pub takes: &'static [Modifier],
    pub fails: Fails,
    pub volatile: bool,
    /// The arguments as the reference shows them: `str, pos[, len]`.
    pub usage: &'static str,
    /// One sentence.
    pub help: &'static str,
    pub(crate) resolver: Option<Resolver>,
    pub(crate) kernel: Option<Kernel>,
}

impl Function {
    pub(crate) fn new(
        kind: Kind,
        name: &'static str,
        arity: RangeInclusive<usize>,
        resolver: impl Fn(Call<'_>) -> Result<Typed> + Send + Sync + 'static,
    ) -> Self {
        Self { arity, resolver: Some(Box::new(resolver)), ..Self::bare(kind, name) }
    }

    pub fn scalar(
        name: &'static str,
        arity: RangeInclusive<usize>,
        resolver: impl Fn(Call<'_>) -> Result<Typed> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Kind::Scalar, name, arity, resolver)
    }

    /// A scalar function whose arguments are implicitly cast to fixed types.
    pub fn simple<const N: usize>(
        name: &'static str,
        parameters: [DataType; N],
        returns: DataType,
        kernel: impl Fn(&Inputs<'_>) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::scalar(name, N..=N, move |call| call.expect(&parameters)?.run(returns.clone())).kernel(kernel)
    }

    /// A kernel with no SQL name, for [`crate::Context::run`].
    pub fn internal(
        name: &'static str,
        kernel: impl Fn(&Inputs<'_>) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self::bare(Kind::Internal, name).kernel(kernel)
    }

    fn bare(kind: Kind, name: &'static str) -> Self {
        Self {
            name,
            aliases: &[],
            kind,
            arity: 0..=usize::MAX,
            parameters: &[],
            takes: &[],
            fails: Fails::InAnyMode,
            volatile: false,
            usage: "",
            help: "",
            resolver: None,
            kernel: None,
        }
    }

    /// The kernel captures nothing from a statement, so that the row's name and [`Inputs`] are enough to run it.
    #[must_use]
    pub fn kernel(self, kernel: impl Fn(&Inputs<'_>) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self { kernel: Some(Box::new(kernel)), ..self }
    }

    #[must_use]
    pub fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    #[must_use]
    pub fn parameters(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }

    #[must_use]
    pub fn takes(self, takes: &'static [Modifier]) -> Self {
        Self { takes, ..self }
    }

    #[must_use]
    pub fn fails(self, fails: Fails) -> Self {
        Self { fails, ..self }
    }

    #[must_use]
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    #[must_use]
    pub fn doc(self, usage: &'static str, help: &'static str) -> Self {
        Self { usage, help, ..self }
    }

    /// The name, then the aliases.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }
}

static ROWS: LazyLock<Vec<Function>> = LazyLock::new(|| FAMILIES.iter().flat_map(|(_, rows)| rows()).collect());

static BY_NAME: LazyLock<HashMap<&str, &Function>> =
    LazyLock::new(|| ROWS.iter().flat_map(|row| row.names().map(move |name| (name, row))).collect());

/// The function or operator that SQL knows by this name, in any case.
pub fn lookup(name: &str) -> Option<&'static Function> {
    row(&name.to_ascii_lowercase()).filter(|row| row.kind != Kind::Internal)
}

/// Every function and operator that SQL can name.
pub fn all_functions() -> impl Iterator<Item = &'static Function> {
    ROWS.iter().filter(|row| row.kind != Kind::Internal)
}

pub(crate) fn row(name: &str) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_has_two_rows() {
        for function in ROWS.iter() {
            for name in function.names() {
                assert!(std::ptr::eq(row(name).unwrap(), function), "{name}");
            }
        }
    }

    #[test]
    fn every_function_is_documented() {
        let undocumented: Vec<_> = all_functions().filter(|row| row.help.is_empty()).map(|row| row.name).collect();
        assert_eq!(undocumented, [""; 0]);
    }
}
