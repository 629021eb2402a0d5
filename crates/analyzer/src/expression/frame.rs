//! Window frames: `ROWS` and `RANGE BETWEEN ... AND ...`.

use std::cmp::Ordering;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use firesteel_common::{DataType, Error, Result, bail, error};
use firesteel_functions::{Typed, cast};
use firesteel_syntax::ast::{self, FrameBound, FrameUnits};

use super::SortValue;
use crate::analyzer::Analyzer;
use crate::scope::Scope;

/// One end of a frame.
enum Bound {
    First,
    /// A distance that is not negative, towards the first row or the last.
    Before(ScalarValue),
    Current,
    After(ScalarValue),
    Last,
}

impl Bound {
    fn is_past(&self, end: &Self) -> bool {
        match (self, end) {
            (Self::Before(start), Self::Before(end)) => start < end,
            (Self::After(start), Self::After(end)) => start > end,
            (Self::After(_), Self::Before(_)) => true,
            _ => false,
        }
    }

    fn into_datafusion(self, units: FrameUnits) -> Result<WindowFrameBound> {
        let distance = |value: ScalarValue| match units {
            FrameUnits::Rows => value.cast_to(&datafusion::arrow::datatypes::DataType::UInt64),
            FrameUnits::Range => Ok(value),
        };
        Ok(match self {
            Self::First => WindowFrameBound::Preceding(ScalarValue::UInt64(None)),
            Self::Before(value) => WindowFrameBound::Preceding(distance(value)?),
            Self::Current => WindowFrameBound::CurrentRow,
            Self::After(value) => WindowFrameBound::Following(distance(value)?),
            Self::Last => WindowFrameBound::Following(ScalarValue::UInt64(None)),
        })
    }
}

impl Analyzer<'_> {
    /// The frame and Spark's text for it. The sort key of a RANGE frame is changed to one that its distances apply to.
    pub(super) fn frame(
        &self,
        frame: Option<&ast::Frame>,
        order_by: &mut [SortValue],
        scope: Scope<'_>,
    ) -> Result<(WindowFrame, String)> {
        let default = match order_by {
            [] => (FrameUnits::Rows, FrameBound::UnboundedFollowing),
            _ => (FrameUnits::Range, FrameBound::CurrentRow),
        };
        let default = ast::Frame { units: default.0, start: FrameBound::UnboundedPreceding, end: default.1 };
        let ast::Frame { units, start, end } = frame.unwrap_or(&default);
        let whole = matches!((start, end), (FrameBound::UnboundedPreceding, FrameBound::UnboundedFollowing));
        if *units == FrameUnits::Range && order_by.is_empty() && !whole {
            bail!("DATATYPE_MISMATCH.RANGE_FRAME_WITHOUT_ORDER", "A RANGE frame needs an ORDER BY in its window.");
        }

        let mut distances = Vec::new();
        let (start, start_label) = self.bound(start, *units, order_by, &mut distances, scope)?;
        let (end, end_label) = self.bound(end, *units, order_by, &mut distances, scope)?;
        if let [first, second] = distances.as_slice()
            && first.to_arrow() != second.to_arrow()
        {
            bail!("DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_DIFF_TYPES", "The bounds of a frame must be of one type.");
        }
        if matches!(start, Bound::Last) || matches!(end, Bound::First) || start.is_past(&end) {
            bail!(
                "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_INVALID_BOUND",
                "A frame cannot start at {start_label} and end at {end_label}. Swap its bounds."
            );
        }
        if let (FrameUnits::Range, Some(distance), [key]) = (units, distances.first(), order_by) {
            key.value = self.measurable(key.value.clone(), distance)?;
        }

        let word = if *units == FrameUnits::Rows { "ROWS" } else { "RANGE" };
        let kind = if *units == FrameUnits::Rows || whole { WindowFrameUnits::Rows } else { WindowFrameUnits::Range };
        let frame = WindowFrame::new_bounds(kind, start.into_datafusion(*units)?, end.into_datafusion(*units)?);
        Ok((frame, format!("{word} BETWEEN {start_label} AND {end_label}")))
    }

    /// Adds the type of the bound's distance, if it has one, to `distances`.
    fn bound(
        &self,
        bound: &FrameBound,
        units: FrameUnits,
        order_by: &[SortValue],
        distances: &mut Vec<DataType>,
        scope: Scope<'_>,
    ) -> Result<(Bound, String)> {
        let (expr, preceding) = match bound {
            FrameBound::UnboundedPreceding => return Ok((Bound::First, "UNBOUNDED PRECEDING".into())),
            FrameBound::CurrentRow => return Ok((Bound::Current, "CURRENT ROW".into())),
            FrameBound::UnboundedFollowing => return Ok((Bound::Last, "UNBOUNDED FOLLOWING".into())),
            FrameBound::Preceding(expr) => (expr, true),
            FrameBound::Following(expr) => (expr, false),
        };
        let written = self.expression(expr, scope)?;
        let data_type = match (units, order_by) {
            (FrameUnits::Rows, _) if written.data_type == DataType::Int => DataType::Int,
            (FrameUnits::Rows, _) => return Err(unaccepted(&written, "an INT")),
            (FrameUnits::Range, [key]) => self.distance_type(&key.value.data_type, &written)?,
            (FrameUnits::Range, _) => bail!(
                "DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER",
                "A RANGE frame with a distance needs exactly one ORDER BY expression."
            ),
        };
        let label = match (preceding, written.data_type == data_type) {
            (true, true) => format!("{} PRECEDING", written.label),
            (true, false) => format!("(- {}) FOLLOWING", written.label),
            (false, _) => format!("{} FOLLOWING", written.label),
        };
        let Some(distance) = self.coerce(written, &data_type)?.constant()?.filter(|value| !value.is_null()) else {
            bail!(
                "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WITHOUT_FOLDABLE",
                "The frame bound {label} must be a constant that is not NULL."
            );
        };
        distances.push(data_type);
        let negative = distance.partial_cmp(&ScalarValue::new_zero(&distance.data_type())?) == Some(Ordering::Less);
        let distance = if negative { distance.arithmetic_negate()? } else { distance };
        Ok((if preceding == negative { Bound::After(distance) } else { Bound::Before(distance) }, label))
    }

    /// The type that the distance of a RANGE frame takes.
    fn distance_type(&self, key: &DataType, distance: &Typed) -> Result<DataType> {
        use DataType::{CalendarInterval, Date, DayTimeInterval, Int, Timestamp, TimestampNtz, YearMonthInterval};
        match (key, &distance.data_type) {
            (Date, Int | YearMonthInterval(..))
            | (Timestamp | TimestampNtz, CalendarInterval | YearMonthInterval(..) | DayTimeInterval(..))
            | (YearMonthInterval(..), YearMonthInterval(..))
            | (DayTimeInterval(..), DayTimeInterval(..)) => Ok(distance.data_type.clone()),
            (Date, DayTimeInterval(_, firesteel_common::IntervalUnit::Day)) => Ok(distance.data_type.clone()),
            (key, from) if key.is_numeric() && cast::can_cast(from, key, self.context.mode) => Ok(key.clone()),
            (Date | Timestamp | TimestampNtz | YearMonthInterval(..) | DayTimeInterval(..), _) => bail!(
                "DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE",
                "A RANGE frame over {} cannot have a distance of type {}.",
                key.sql(),
                distance.data_type.sql()
            ),
            _ => Err(unaccepted(distance, "a number or an interval that fits the type of the ORDER BY expression")),
        }
    }

    /// `key` in a type that DataFusion adds a distance of type `distance` to as Spark does.
    fn measurable(&self, key: Typed, distance: &DataType) -> Result<Typed> {
        match (&key.data_type, distance) {
            (DataType::Date, DataType::Int) => self.context.call("unix_date", vec![key]),
            (DataType::Date, DataType::DayTimeInterval(..))
            | (DataType::Timestamp, DataType::YearMonthInterval(..) | DataType::CalendarInterval) => {
                self.coerce(key, &DataType::TimestampNtz)
            }
            _ => Ok(key),
        }
    }
}

fn unaccepted(distance: &Typed, expected: &str) -> Error {
    error!(
        "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE",
        "The frame bound \"{}\" is {}, but must be {expected}.",
        distance.label,
        distance.data_type.sql()
    )
}
