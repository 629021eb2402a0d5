//! `window` and `session_window`: a column of `start` and `end` times that is added to the rows before they are grouped.
//!
//! Times are worked out in microseconds since the epoch, so a day is always 24 hours, as in Spark.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFrame, WindowFrameBound, WindowFrameUnits};
use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Error, Result, bail, error};
use firesteel_functions::datetime::interval::parse_calendar;
use firesteel_functions::{Context, Over, Typed, cast};
use firesteel_syntax::ast::{self, ExprKind};

use super::Block;
use crate::analyzer::Analyzer;
use crate::expression::simple_name;
use crate::node;
use crate::relation::{Attribute, Relation};
use crate::scope::{Clause, Env, Scope};
use crate::slot::slots_read;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// The one time window of a block.
pub(crate) struct TimeWindow {
    column: Attribute,
    args: Vec<Typed>,
}

/// The call, if `expr` is a time window or a field of one.
fn time_window_call(expr: &ast::Expr) -> Option<&ast::Call> {
    match &expr.kind {
        ExprKind::Field { base, .. } => time_window_call(base),
        ExprKind::Call(call) => {
            let name = simple_name(call)?;
            (name.eq_ignore_ascii_case("window") || name.eq_ignore_ascii_case("session_window")).then_some(call)
        }
        _ => None,
    }
}

fn plain_keys(select: &ast::Select) -> impl Iterator<Item = &ast::Expr> {
    select.group_by.iter().flat_map(|group_by| &group_by.items).filter_map(|item| match item {
        ast::Grouping::Expr(expr) => Some(expr),
        _ => None,
    })
}

impl Analyzer<'_> {
    /// Adds the column of the time window in GROUP BY or the select list, if there is one.
    pub(super) fn add_time_window(
        &self,
        input: Relation,
        select: &ast::Select,
        env: Env<'_>,
    ) -> Result<(Relation, Option<TimeWindow>)> {
        let exprs = plain_keys(select).chain(select.items.iter().map(|item| &item.expr));
        let Some(call) = exprs.filter_map(time_window_call).next() else { return Ok((input, None)) };
        let (name, names) = (call.name.last().to_ascii_lowercase(), input.names());
        let scope = Scope::new(env, Clause::Other, &names);
        let args = self.expressions(&call.arguments, scope)?;
        let windowed = match name.as_str() {
            "window" => self.fixed_windows(input.plan.clone(), &args),
            _ => {
                let others = plain_keys(select).filter(|key| time_window_call(key).is_none());
                let keys = others.map(|key| Ok(self.grouping_key(self.session_key(key, select, scope)?)?.expr));
                self.session_windows(input.plan.clone(), &args, keys.collect::<Result<_>>()?)
            }
        };
        let (plan, window) = windowed.map_err(|error| error.at(call.name.offset))?;

        let column = self.attribute(&name, &window.data_type, false);
        let Relation { mut columns, hidden, .. } = input;
        columns.retain(|other| !self.same(&other.name, &name));
        columns.push(column.clone());
        let plan = node::extend(plan, [(window.expr, &column.slot)])?;
        Ok((Relation { plan, columns, hidden }, Some(TimeWindow { column, args })))
    }

    /// Another key of the GROUP BY, which may be a position in the select list.
    fn session_key(&self, key: &ast::Expr, select: &ast::Select, scope: Scope<'_>) -> Result<Typed> {
        let selected = match key.kind {
            ExprKind::Literal(ast::Literal::Int(position)) => super::group_by::at_position(&select.items, position),
            _ => None,
        };
        self.expression(selected.map_or(key, |item| &item.expr), scope)
    }

    /// What a call of `window` or `session_window` resolves to.
    pub fn time_window_column(&self, args: Vec<Typed>, scope: Scope<'_>) -> Result<Typed> {
        let Some(window) = scope.block.and_then(|block| block.time_window.as_ref()) else {
            return Err(Error::unsupported("a time window that is not a GROUP BY key or a select item"));
        };
        if !window.args.iter().map(|arg| &arg.expr).eq(args.iter().map(|arg| &arg.expr)) {
            bail!(
                "UNSUPPORTED_EXPR_FOR_OPERATOR",
                "A query can have only one time window. Use a subquery for the other."
            );
        }
        Ok(window.column.typed())
    }

    /// The last instant of a window.
    pub fn window_time(&self, args: Vec<Typed>) -> Result<Typed> {
        let [window] = args.as_slice() else {
            bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`window_time` takes one argument: the column of a window.");
        };
        let clock = Clock::of(self, self.fields_of(window.clone(), &["end".to_owned()])?)?;
        let last = clock.call("-", [clock.micros.clone(), Typed::long(1)])?;
        Ok(clock.time(last)?.with_label(format!("window_time({})", window.label)))
    }

    /// `window(time, duration[, slide[, offset]])`. A row is repeated for each window that holds its time.
    fn fixed_windows(&self, plan: LogicalPlan, args: &[Typed]) -> Result<Windowed> {
        let lengths = args.iter().skip(1).map(duration).collect::<Result<Vec<_>>>()?;
        let (length, slide, offset) = match *lengths {
            [length] => (length, length, 0),
            [length, slide] => (length, slide, 0),
            [length, slide, offset] => (length, slide, offset),
            _ => bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "Write window(time, duration[, slide[, offset]])."),
        };
        if slide <= 0 || slide > length || offset.unsigned_abs() >= slide.unsigned_abs() {
            bail!(
                "DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION",
                "A window's slide must be above 0, at most its duration, and longer than its offset."
            );
        }
        let clock = Clock::of(self, args[0].clone())?;
        let mut plan = node::filter(plan, clock.call("isnotnull", [clock.micros.clone()])?.expr);
        let since_offset = clock.call("-", [clock.micros.clone(), Typed::long(offset)])?;
        let mut start =
            clock.call("-", [clock.micros.clone(), clock.call("pmod", [since_offset, Typed::long(slide)])?])?;
        if slide < length {
            let earliest = clock.call("-", [clock.micros.clone(), Typed::long(length - 1)])?;
            let bounded = clock.call("least", [earliest, start.clone()])?;
            let starts = clock.call("sequence", [start, bounded, Typed::long(-slide)])?;
            let generator = self.generator_of(clock.call("explode", [starts])?, false)?;
            start = generator.columns[0].typed();
            plan = generator.over(plan)?;
        }
        let end = clock.call("+", [start.clone(), Typed::long(length)])?;
        Ok((plan, clock.window(start, end)?))
    }

    /// `session_window(time, gap)`. A session ends when no row with the same `keys` follows within the gap.
    fn session_windows(&self, plan: LogicalPlan, args: &[Typed], keys: Vec<Expr>) -> Result<Windowed> {
        let [time, gap] = args else {
            bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "Write session_window(time, gap).");
        };
        let clock = Clock::of(self, time.clone())?;
        let gap = match gap.data_type {
            DataType::DayTimeInterval(..) => gap.clone(),
            _ => self.coerce(gap.clone(), &DataType::CalendarInterval)?,
        };
        let expiry = Clock::of(self, self.context.call("+", vec![clock.time(clock.micros.clone())?, gap])?)?.micros;
        let plan = node::filter(plan, clock.call(">", [expiry.clone(), clock.micros.clone()])?.expr);

        let block = Block::default();
        let order_by = vec![Sort::new(clock.micros.expr.clone(), true, true)];
        let earlier = WindowFrame::new_bounds(
            WindowFrameUnits::Rows,
            WindowFrameBound::Preceding(ScalarValue::UInt64(None)),
            WindowFrameBound::Preceding(ScalarValue::UInt64(Some(1))),
        );
        let over = |frame| Over { partition_by: keys.clone(), order_by: order_by.clone(), frame };
        let open_until = self.window_over(&block, "max", vec![expiry.clone()], over(earlier))?;
        let continues = clock.call("<=", [clock.micros.clone(), open_until])?;
        let opening = clock.call("when", [continues, Typed::null(DataType::Long)?, clock.micros.clone()])?;
        let start = self.window_over(&block, "max", vec![opening], over(WindowFrame::new(Some(false))))?;
        let partition_by = keys.iter().cloned().chain([start.expr.clone()]).collect();
        let whole_session = Over { partition_by, order_by: Vec::new(), frame: WindowFrame::new(None) };
        let window = clock.window(start, self.window_over(&block, "max", vec![expiry], whole_session)?)?;
        Ok((block.supply(plan, slots_read(&window.expr)?)?, window))
    }
}

/// The rows, and the window of each.
type Windowed = (LogicalPlan, Typed);

/// A time column as a number, and the way back.
struct Clock {
    micros: Typed,
    data_type: DataType,
    /// In UTC, where a TIMESTAMP_NTZ and a TIMESTAMP are the same number.
    context: Context,
}

impl Clock {
    fn of(analyzer: &Analyzer<'_>, time: Typed) -> Result<Self> {
        let time = match time.data_type {
            DataType::Timestamp | DataType::TimestampNtz => time,
            DataType::Struct(_) => analyzer.window_time(vec![time])?,
            DataType::Date | DataType::String | DataType::Null => analyzer.coerce(time, &DataType::Timestamp)?,
            _ => bail!(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                "A time window needs a timestamp, but \"{}\" is {}. Cast it.",
                time.label,
                time.data_type.sql()
            ),
        };
        let (data_type, mut context) = (time.data_type.clone(), analyzer.context.clone());
        context.zone = Zone::UTC;
        let instant = cast::cast(time, &DataType::Timestamp, &context)?;
        Ok(Self { micros: context.call("unix_micros", vec![instant])?, data_type, context })
    }

    fn call<const N: usize>(&self, name: &str, args: [Typed; N]) -> Result<Typed> {
        self.context.call(name, args.into())
    }

    fn time(&self, micros: Typed) -> Result<Typed> {
        cast::cast(self.call("timestamp_micros", [micros])?, &self.data_type, &self.context)
    }

    fn window(&self, start: Typed, end: Typed) -> Result<Typed> {
        self.call("named_struct", [Typed::string("start"), self.time(start)?, Typed::string("end"), self.time(end)?])
    }
}

/// In microseconds.
fn duration(arg: &Typed) -> Result<i64> {
    let micros = match arg.constant()? {
        Some(ScalarValue::Utf8View(Some(text))) => {
            let interval = parse_calendar(&text)?;
            let days = i64::from(interval.days).checked_mul(MICROS_PER_DAY).filter(|_| interval.months == 0);
            days.and_then(|days| days.checked_add(interval.nanoseconds / 1000))
        }
        Some(ScalarValue::Int32(micros)) => micros.map(i64::from),
        Some(ScalarValue::Int64(micros) | ScalarValue::DurationMicrosecond(micros)) => micros,
        _ => None,
    };
    micros.ok_or_else(|| {
        error!(
            "CANNOT_PARSE_INTERVAL",
            "\"{}\" is not a duration. Give a constant such as '10 minutes', in units of a week or less.", arg.label
        )
    })
}
