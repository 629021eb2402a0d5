//! Expressions: from the syntax tree to a typed DataFusion expression.

mod aggregate;
mod call;
mod expansion;
mod frame;
mod input_file;
mod lambda;
mod literal;
mod name;
mod predicate;
mod sort;
mod sql_function;
mod star;
mod subquery;
mod window;

pub(crate) use call::{built_in, simple_name, unresolved_routine};
use firesteel_common::{DataType, Result, bail};
use firesteel_functions::{Mode, Typed, cast, collection};
use firesteel_syntax::ast::{self, ExprKind};
pub(crate) use name::{Reference, unresolved_column};
use recursive::recursive;
pub(crate) use sort::SortValue;
pub(crate) use subquery::{Correlated, subquery_node};

use crate::analyzer::Analyzer;
use crate::scope::Scope;

impl Analyzer<'_> {
    #[recursive]
    pub fn expression(&self, expr: &ast::Expr, scope: Scope<'_>) -> Result<Typed> {
        let mut typed = self.expression_kind(&expr.kind, scope).map_err(|error| error.at(expr.offset))?;
        if !matches!(expr.kind, ExprKind::Column(_) | ExprKind::Field { .. }) {
            typed.name = None;
        }
        Ok(typed)
    }

    pub fn expressions(&self, exprs: &[ast::Expr], scope: Scope<'_>) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.expression(expr, scope)).collect()
    }

    fn expression_kind(&self, kind: &ExprKind, scope: Scope<'_>) -> Result<Typed> {
        let context = &self.context;
        match kind {
            ExprKind::Literal(literal) => self.literal(literal),
            ExprKind::Column(name) => Ok(self.name(name, scope)?.value),
            ExprKind::Field { base, name } => collection::field(self.expression(base, scope)?, name, context),
            ExprKind::Subscript { base, index } => {
                collection::subscript(self.expression(base, scope)?, self.expression(index, scope)?, context)
            }
            ExprKind::VariantPath { base, path, name } => {
                let mut value = self.variant_path(self.expression(base, scope)?, path)?;
                value.label.extend(name.as_ref().map(|name| format!(" AS {name}")));
                Ok(value)
            }
            ExprKind::Operator { name, operands } => self.operator(name, self.expressions(operands, scope)?),
            ExprKind::And(operands) => context.call("and", self.expressions(operands, scope)?),
            ExprKind::Or(operands) => context.call("or", self.expressions(operands, scope)?),
            ExprKind::LikeQuantified { value, patterns, ignore_case, all, negated } => {
                let like = predicate::QuantifiedLike { ignore_case: *ignore_case, all: *all, negated: *negated };
                self.quantified_like(like, self.expression(value, scope)?, self.expressions(patterns, scope)?)
            }
            ExprKind::InList { value, items } => {
                self.operator("in", self.arguments(std::iter::once(&**value).chain(items), scope)?)
            }
            ExprKind::InSubquery { value, query } => self.in_subquery(value, query, scope),
            ExprKind::Exists(query) => self.exists(query, scope),
            ExprKind::Subquery(query) => self.scalar_subquery(query, scope),
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref(), scope)
            }
            ExprKind::Cast { value, to, is_try } => self.written_cast(self.expression(value, scope)?, to, *is_try),
            ExprKind::Struct(items) => context.call("struct", self.struct_fields(items, scope)?),
            ExprKind::Row(items) => self.row(self.struct_fields(items, scope)?),
            ExprKind::Call(call) => self.call(call, scope),
            ExprKind::Star(_) => bail!(
                "INVALID_USAGE_OF_STAR_OR_REGEX",
                "`*` can only be a select item or an argument of a function. Name the columns."
            ),
            ExprKind::Lambda { .. } => bail!(
                "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
                "A lambda can only be an argument of a function that takes one, such as transform."
            ),
        }
    }

    fn case(
        &self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
        scope: Scope<'_>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expression(operand, scope)).transpose()?;
        operand.iter().try_for_each(|operand| self.count_copies(&operand.expr, branches.len().saturating_sub(1)))?;
        let mut args = Vec::with_capacity(2 * branches.len() + 1);
        for (when, then) in branches {
            let when = self.expression(when, scope)?;
            args.push(match &operand {
                Some(operand) => self.operator("=", vec![operand.clone(), when])?,
                None => when,
            });
            args.push(self.expression(then, scope)?);
        }
        args.extend(otherwise.map(|otherwise| self.expression(otherwise, scope)).transpose()?);
        self.context.call("when", args)
    }

    fn written_cast(&self, value: Typed, to: &DataType, is_try: bool) -> Result<Typed> {
        let to = self.with_default_collation(to).without_lengths();
        match is_try {
            true => cast::written(value, &to, &self.context.with_mode(Mode::Try)),
            false => cast::written(value, &to, &self.context),
        }
    }

    /// A cast that the statement does not show.
    pub fn coerce(&self, value: Typed, to: &DataType) -> Result<Typed> {
        if value.data_type == *to { Ok(value) } else { cast::cast(value, to, &self.context) }
    }

    fn with_default_collation(&self, data_type: &DataType) -> DataType {
        data_type.map_leaves(&|leaf| match (leaf, &self.collation) {
            (DataType::String, Some(collation)) => DataType::CollatedString(collation.clone()),
            _ => leaf.clone(),
        })
    }

    fn variant_path(&self, base: Typed, path: &str) -> Result<Typed> {
        if base.data_type != DataType::Variant {
            bail!(
                "COLUMN_IS_NOT_VARIANT_TYPE",
                "The `:` operator needs a VARIANT, but \"{}\" is {}. Use parse_json first.",
                base.label,
                base.data_type.sql()
            );
        }
        self.context.call("variant_get", vec![base, Typed::string(path)])
    }

    fn struct_fields(&self, items: &[ast::SelectItem], scope: Scope<'_>) -> Result<Vec<Typed>> {
        let mut fields = Vec::new();
        for item in items {
            fields.extend(self.arguments([&item.expr], scope)?);
            if let (Some(field), Some(alias)) = (fields.last_mut(), item.aliases.first()) {
                field.label = format!("{} AS {alias}", field.label);
                field.name = Some(alias.clone());
            }
        }
        Ok(fields)
    }

    /// `(a, b)`, which Spark shows as a call of `named_struct`.
    pub fn row(&self, fields: Vec<Typed>) -> Result<Typed> {
        let named = fields.into_iter().enumerate().flat_map(|(index, field)| {
            [Typed::string(field.name.clone().unwrap_or_else(|| format!("col{}", index + 1))), field]
        });
        self.context.call("named_struct", named.collect())
    }
}
