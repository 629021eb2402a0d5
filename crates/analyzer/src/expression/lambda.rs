//! Lambda arguments.

use firesteel_common::{Result, bail};
use firesteel_functions::{Lambda, Typed};
use firesteel_syntax::ast;
use itertools::Itertools;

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
