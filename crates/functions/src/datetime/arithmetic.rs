//! Decides what `+`, `-`, `*`, `/` and `div` mean where an operand is a date, a timestamp or an interval.

use datafusion::logical_expr::Expr;
use firesteel_common::DataType::{
    self, CalendarInterval, Date, DayTimeInterval, Null, Timestamp, TimestampNtz, YearMonthInterval,
};
use firesteel_common::IntervalUnit::Day;
use firesteel_common::{Error, Result, error};

use crate::cast::cast;
use crate::{Context, Typed};

/// `left op right`, or `None` if no operand is a date, a timestamp or an interval.
pub fn resolve(op: &str, left: &Typed, right: &Typed, context: &Context) -> Result<Option<Typed>> {
    if ![left, right].iter().any(|operand| is_datetime(&operand.data_type) || is_interval(&operand.data_type)) {
        return Ok(None);
    }
    let operation = Operation { op, left, right, context };
    let result = match op {
        "+" => operation.add(),
        "-" => operation.subtract(),
        "*" if !is_interval(&left.data_type) && is_interval(&right.data_type) => operation.swapped().scale(),
        "*" | "/" if is_interval(&left.data_type) => operation.scale(),
        "div" => operation.quotient(),
        _ => Err(operation.mismatch()),
    };
    Ok(Some(fold(result?).with_nullable(left.nullable || right.nullable || op == "div")))
}

/// `-interval`, with no label.
pub fn negate(interval: Typed, context: &Context) -> Result<Typed> {
    let returns = interval.data_type.clone();
    context.run("interval_negate", vec![interval], returns).map(fold)
}

/// `abs(interval)` of a year-month or day-time interval, with no label.
pub fn abs(interval: Typed, context: &Context) -> Result<Typed> {
    let returns = interval.data_type.clone();
    context.run("interval_abs", vec![interval], returns).map(fold)
}

/// Works out a constant now, so that scans can prune by it. One that fails must fail only on a row that reaches it.
pub(super) fn fold(value: Typed) -> Typed {
    match value.constant() {
        Ok(Some(constant)) => Typed { expr: Expr::Literal(constant, None), ..value },
        _ => value,
    }
}

fn is_datetime(data_type: &DataType) -> bool {
    matches!(data_type, Date | Timestamp | TimestampNtz)
}

fn is_interval(data_type: &DataType) -> bool {
    matches!(data_type, YearMonthInterval(..) | DayTimeInterval(..) | CalendarInterval)
}

/// The type that holds both, if they are intervals of one kind, or an interval and NULL.
fn common_interval(left: &DataType, right: &DataType) -> Option<DataType> {
    match (left, right) {
        (YearMonthInterval(a, b), YearMonthInterval(c, d)) => Some(YearMonthInterval(*a.min(c), *b.max(d))),
        (DayTimeInterval(a, b), DayTimeInterval(c, d)) => Some(DayTimeInterval(*a.min(c), *b.max(d))),
        (CalendarInterval, CalendarInterval) => Some(CalendarInterval),
        (Null, other) | (other, Null) if is_interval(other) => Some(other.clone()),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Operation<'a> {
    op: &'a str,
    left: &'a Typed,
    right: &'a Typed,
    context: &'a Context,
}

impl Operation<'_> {
    fn add(self) -> Result<Typed> {
        let (left, right) = (&self.left.data_type, &self.right.data_type);
        if let Some(common) = common_interval(left, right) {
            return self.run("interval_add", [&common, &common], common.clone());
        }
        match (left, right) {
            (_, Null) => self.shift_by_null(),
            (Null, _) => self.swapped().shift_by_null(),
            (_, DayTimeInterval(..) | CalendarInterval) => self.shift(),
            (_, YearMonthInterval(..)) if is_datetime(left) => self.shift(),
            (DayTimeInterval(..) | CalendarInterval, _) => self.swapped().shift(),
            (YearMonthInterval(..), _) if is_datetime(right) => self.swapped().shift(),
            (Date, _) => self.shift_days("date_add"),
            (_, Date) => self.swapped().shift_days("date_add"),
            _ => Err(self.mismatch()),
        }
    }

    fn subtract(self) -> Result<Typed> {
        let (left, right) = (&self.left.data_type, &self.right.data_type);
        if let Some(common) = common_interval(left, right) {
            return self.run("interval_subtract", [&common, &common], common.clone());
        }
        let ansi = self.context.ansi_coercion();
        let converts = |other: &DataType| is_datetime(other) || *other == Null || ansi && other.is_string();
        match (left, right) {
            (_, DayTimeInterval(..) | CalendarInterval) => self.shift(),
            (_, YearMonthInterval(..)) if is_datetime(left) => self.shift(),
            (TimestampNtz, other) | (other, TimestampNtz) if converts(other) => self.between(&TimestampNtz),
            (Timestamp, other) | (other, Timestamp) if converts(other) => self.between(&Timestamp),
            (Timestamp | TimestampNtz, _) | (_, Timestamp | TimestampNtz) => Err(self.unexpected("two timestamps")),
            (_, Date) if converts(left) || left.is_string() => self.between(&Date),
            (_, Date) => Err(self.unexpected("two dates")),
            (Date, _) if converts(right) => self.between(&Date),
            (Date, _) => self.shift_days("date_sub"),
            _ => Err(self.mismatch()),
        }
    }

    /// The date or timestamp on the left, moved by the interval on the right.
    fn shift(self) -> Result<Typed> {
        let (start, interval) = (&self.left.data_type, &self.right.data_type);
        let moved = match (start, interval) {
            (Date, DayTimeInterval(Day, Day) | YearMonthInterval(..) | CalendarInterval) => Date,
            (TimestampNtz, _) => TimestampNtz,
            _ if is_datetime(start) || start.is_string() => Timestamp,
            _ => return Err(self.unexpected("a date or timestamp, and an interval")),
        };
        let kernel = if self.op == "+" { "add_interval" } else { "subtract_interval" };
        let result = self.run(kernel, [&moved, interval], moved.clone())?;
        let (left, right) = (&self.left.label, &self.right.label);
        let label = match (start, interval, self.op) {
            (Date, DayTimeInterval(Day, Day), "+") => format!("date_add({left}, extractansiintervaldays({right}))"),
            (Date, DayTimeInterval(Day, Day), _) => format!("date_add({left}, (- extractansiintervaldays({right})))"),
            _ => format!("{left} {} {right}", self.op),
        };
        Ok(if start.is_string() { cast(result, start, self.context)? } else { result }.with_label(label))
    }

    fn shift_by_null(self) -> Result<Typed> {
        let null = Typed::null(DataType::DAY_TO_SECOND)?.with_label(&self.right.label);
        Operation { right: &null, ..self }.shift()
    }

    fn shift_days(self, function: &str) -> Result<Typed> {
        if self.right.data_type.is_string() {
            return Err(self.unexpected("a date, and a whole number or an interval"));
        }
        self.context.call(function, vec![self.left.clone(), self.right.clone()])
    }

    fn between(self, common: &DataType) -> Result<Typed> {
        let returns = if *common == Date { DayTimeInterval(Day, Day) } else { DataType::DAY_TO_SECOND };
        self.run("interval_between", [common, common], returns)
    }

    /// The interval on the left, multiplied or divided by the number on the right.
    fn scale(self) -> Result<Typed> {
        let (interval, number) = (&self.left.data_type, &self.right.data_type);
        let factor = match number {
            _ if !(number.is_numeric() || number.is_string() || *number == Null) => {
                return Err(self.unexpected("an interval and a number"));
            }
            _ if *interval == CalendarInterval => DataType::Double,
            DataType::Decimal(..) => number.clone(),
            _ if number.is_integral() => DataType::Long,
            _ => DataType::Double,
        };
        let kernel = if self.op == "*" { "multiply_interval" } else { "divide_interval" };
        Ok(match interval {
            YearMonthInterval(..) => self.run(kernel, [interval, &factor], DataType::YEAR_TO_MONTH)?,
            DayTimeInterval(..) => self.run(kernel, [interval, &factor], DataType::DAY_TO_SECOND)?,
            _ => self
                .run(kernel, [interval, &factor], CalendarInterval)?
                .with_label(format!("{kernel}({}, {})", self.left.label, self.right.label)),
        })
    }

    fn quotient(self) -> Result<Typed> {
        match common_interval(&self.left.data_type, &self.right.data_type) {
            None | Some(CalendarInterval) => Err(self.mismatch()),
            Some(common) => self.run("interval_quotient", [&common, &common], DataType::Long),
        }
    }

    fn run(self, kernel: &str, types: [&DataType; 2], returns: DataType) -> Result<Typed> {
        let operands = [self.left, self.right].into_iter().zip(types);
        let args = operands.map(|(operand, to)| cast(operand.clone(), to, self.context)).collect::<Result<_>>()?;
        Ok(self.context.run(kernel, args, returns)?.with_label(self.label()))
    }

    fn swapped(self) -> Self {
        Self { left: self.right, right: self.left, ..self }
    }

    fn label(self) -> String {
        format!("({} {} {})", self.left.label, self.op, self.right.label)
    }

    fn operand_types(self) -> String {
        format!("{} and {}", self.left.data_type.sql(), self.right.data_type.sql())
    }

    fn mismatch(self) -> Error {
        let class = match self.left.data_type == self.right.data_type {
            true => "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE",
            false => "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES",
        };
        let (label, types) = (self.label(), self.operand_types());
        Error::new(class, format!("Cannot resolve \"{label}\": {} does not apply to {types}.", self.op))
    }

    fn unexpected(self, expected: &str) -> Error {
        let (label, types) = (self.label(), self.operand_types());
        error!(
            "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
            "Cannot resolve \"{label}\": it needs {expected}, not {types}."
        )
    }
}
