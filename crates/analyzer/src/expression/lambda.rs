//! Lambda arguments.

use firesteel_common::{Result, bail};
use firesteel_functions::{Call, Lambda, Typed};
use firesteel_syntax::ast;
use itertools::Itertools;

use super::call::known_function;
use crate::analyzer::Analyzer;
use crate::scope::{LambdaParameters, Scope};

/// A lambda that waits for its function to say what its parameters are.
pub(super) struct WrittenLambda<'a> {
    pub analyzer: &'a Analyzer<'a>,
    pub scope: Scope<'a>,
    pub names: &'a [String],
    pub body: &'a ast::Expr,
}

impl Lambda for WrittenLambda<'_> {
    fn arity(&self) -> usize {
        self.names.len()
    }

    fn resolve(&self, values: &[Typed]) -> Result<Typed> {
        if let Some([name, _]) = self.names.iter().array_combinations().find(|[a, b]| self.analyzer.same(a, b)) {
            bail!("INVALID_LAMBDA_FUNCTION_CALL.DUPLICATE_ARG_NAMES", "A lambda has two parameters named `{name}`.");
        }
        let parameters = LambdaParameters { names: self.names, values, enclosing: self.scope.lambda };
        self.analyzer.expression(self.body, Scope { lambda: Some(&parameters), ..self.scope })
    }
}

/// A lambda that the statement does not show.
struct BuiltLambda<F> {
    arity: usize,
    body: F,
}

impl<F: Fn(&[Typed]) -> Result<Typed>> Lambda for BuiltLambda<F> {
    fn arity(&self) -> usize {
        self.arity
    }

    fn resolve(&self, values: &[Typed]) -> Result<Typed> {
        (self.body)(values)
    }
}

impl Analyzer<'_> {
    /// `function(collection, lambda)`, where the lambda has `arity` parameters and `body` builds its result from them.
    pub fn call_with_lambda(
        &self,
        function: &str,
        collection: Typed,
        arity: usize,
        body: impl Fn(&[Typed]) -> Result<Typed>,
    ) -> Result<Typed> {
        let lambda = BuiltLambda { arity, body };
        let mut call = Call::new(known_function(function)?, function, vec![collection], &self.context);
        call.lambdas = vec![&lambda];
        call.resolve()
    }
}
