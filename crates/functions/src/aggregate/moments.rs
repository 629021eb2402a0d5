//! Variance, skewness, correlation and linear regression, from moments that are updated row by row (Welford's method).
//!
//! The operations come in the order in which Spark does them, so that the last digits agree.

use arrow::array::ArrayRef;
use datafusion::logical_expr::when;
use firesteel_common::{DataType, Result, error};

use super::count::count;
use super::fold::{Fold, build, open};
use super::sum::average;
use super::udaf::row;
use crate::{Call, Function, Mode, Typed};

pub(super) fn functions() -> Vec<Function> {
    use {Relation as R, Spread as S};
    vec![
        spread::<3>("var_samp", S::SampleVariance).aliases(&["variance"]).doc("expr", "The sample variance."),
        spread::<3>("var_pop", S::Variance).doc("expr", "The population variance."),
        spread::<3>("stddev_samp", S::SampleDeviation)
            .aliases(&["stddev", "std"])
            .doc("expr", "The sample standard deviation."),
        spread::<3>("stddev_pop", S::Deviation).doc("expr", "The population standard deviation."),
        spread::<5>("skewness", S::Skewness).doc("expr", "The skewness."),
        spread::<5>("kurtosis", S::Kurtosis).doc("expr", "The excess kurtosis."),
        relation("corr", R::Correlation).doc("x, y", "Pearson's correlation coefficient."),
        relation("covar_pop", R::Covariance).doc("x, y", "The population covariance."),
        relation("covar_samp", R::SampleCovariance).doc("x, y", "The sample covariance."),
        relation("regr_slope", R::Slope).doc("y, x", "The slope of the least-squares line."),
        relation("regr_intercept", R::Intercept).doc("y, x", "Where the least-squares line meets the y axis."),
        relation("regr_r2", R::Determination).doc("y, x", "The coefficient of determination."),
        relation("regr_sxx", R::Sxx).doc("y, x", "The sum of the squared deviations of `x`."),
        relation("regr_syy", R::Syy).doc("y, x", "The sum of the squared deviations of `y`."),
        relation("regr_sxy", R::Sxy).doc("y, x", "The sum of the products of the deviations of `x` and `y`."),
        row("regr_count", 2..=2, |call| numbers(call).map(|call| count(&call, &call.args)))
            .doc("y, x", "The number of rows where neither is NULL."),
        row("regr_avgx", 2..=2, |call| paired_average(call, 1)).doc("y, x", "The mean of `x` where neither is NULL."),
        row("regr_avgy", 2..=2, |call| paired_average(call, 0)).doc("y, x", "The mean of `y` where neither is NULL."),
    ]
}

fn spread<const N: usize>(name: &'static str, statistic: Spread) -> Function {
    row(name, 1..=1, move |call| {
        let call = call.expect(&[DataType::Double])?;
        Ok(call.accumulate(name, Moments::<N>(statistic), &call.args, DataType::Double))
    })
}

fn relation(name: &'static str, statistic: Relation) -> Function {
    row(name, 2..=2, move |call| {
        let call = call.expect(&[DataType::Double])?;
        Ok(call.accumulate(name, Comoments(statistic, call.context.mode), &call.args, DataType::Double))
    })
}

fn numbers(mut call: Call<'_>) -> Result<Call<'_>> {
    for index in 0..call.args.len() {
        if !call.args[index].data_type.is_numeric() {
            call.expect_at(index, &DataType::Double)?;
        }
    }
    Ok(call)
}

fn paired_average(call: Call<'_>, index: usize) -> Result<Typed> {
    let call = numbers(call)?;
    let (value, other) = (call.args[index].clone(), call.args[1 - index].expr.clone());
    average(&call, Typed::new(when(other.is_not_null(), value.expr).end()?, value.data_type), call.context.mode)
}

#[derive(Clone, Copy, Debug)]
enum Spread {
    Variance,
    SampleVariance,
    Deviation,
    SampleDeviation,
    Skewness,
    Kurtosis,
}

/// The state is the count, the mean, and the sums of the powers of the deviations from the second on: `N` in all.
#[derive(Clone, Debug)]
struct Moments<const N: usize>(Spread);

/// With zeros for the moments that are not kept. The compiler drops the work on those.
#[inline]
fn padded<const N: usize>(state: &[f64; N]) -> [f64; 5] {
    std::array::from_fn(|index| state.get(index).copied().unwrap_or(0.0))
}

impl<const N: usize> Fold for Moments<N> {
    type State = [f64; N];

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut [f64; N], usize) -> Result<()>> {
        let values = open::<f64>(&values[0])?;
        Ok(move |state: &mut [f64; N], row: usize| {
            let [n, mean, m2, m3, m4] = padded(state);
            let gap = values[row] - mean;
            let step = gap / (n + 1.0);
            let (gap2, step2) = (gap * gap, step * step);
            let m2 = m2 + gap * (gap - step);
            let m3 = m3 - 3.0 * step * m2 + gap * (gap2 - step2);
            let m4 = m4 - 4.0 * step * m3 - 6.0 * step2 * m2 + gap * (gap * gap2 - step * step2);
            state.copy_from_slice(&[n + 1.0, mean + step, m2, m3, m4][..N]);
            Ok(())
        })
    }

    fn merge(&self, state: &mut [f64; N], other: [f64; N]) -> Result<()> {
        let ([a, mean, a2, a3, a4], [b, other_mean, b2, b3, b4]) = (padded(state), padded(&other));
        if a == 0.0 || b == 0.0 {
            *state = if a == 0.0 { other } else { *state };
            return Ok(());
        }
        let gap = other_mean - mean;
        let step = gap / (a + b);
        let m2 = a2 + b2 + gap * step * a * b;
        let m3 = a3 + b3 + step * step * gap * a * b * (a - b) + 3.0 * step * (a * b2 - b * a2);
        let m4 = a4
            + b4
            + step * step * step * gap * a * b * (a * a - a * b + b * b)
            + 6.0 * step * step * (a * a * b2 + b * b * a2)
            + 4.0 * step * (a * b3 - b * a3);
        state.copy_from_slice(&[a + b, mean + step * b, m2, m3, m4][..N]);
        Ok(())
    }

    fn finish(&self, states: &[[f64; N]]) -> Result<ArrayRef> {
        let result = |[n, _, m2, m3, m4]: [f64; 5]| match self.0 {
            _ if n == 0.0 => None,
            Spread::Variance => Some(m2 / n),
            Spread::Deviation => Some((m2 / n).sqrt()),
            Spread::SampleVariance => (n > 1.0).then(|| m2 / (n - 1.0)),
            Spread::SampleDeviation => (n > 1.0).then(|| (m2 / (n - 1.0)).sqrt()),
            Spread::Skewness => (m2 != 0.0).then(|| n.sqrt() * m3 / (m2 * m2 * m2).sqrt()),
            Spread::Kurtosis => (m2 != 0.0).then(|| n * m4 / (m2 * m2) - 3.0),
        };
        build(states.iter().map(|state| Ok(result(padded(state)))), &DataType::Double)
    }
}

#[derive(Clone, Copy, Debug)]
enum Relation {
    Correlation,
    Covariance,
    SampleCovariance,
    Slope,
    Intercept,
    Determination,
    Sxx,
    Syy,
    Sxy,
}

/// Over `(y, x)`. The state is the count, the two means, and the sums of the products of the deviations.
#[derive(Clone, Debug)]
struct Comoments(Relation, Mode);

impl Fold for Comoments {
    type State = [f64; 6];

    fn adder(&self, values: &[ArrayRef]) -> Result<impl FnMut(&mut [f64; 6], usize) -> Result<()>> {
        let (ys, xs) = (open::<f64>(&values[0])?, open::<f64>(&values[1])?);
        Ok(move |[n, y_mean, x_mean, yy, xx, xy]: &mut [f64; 6], row: usize| {
            let (y, x) = (ys[row], xs[row]);
            let (y_gap, x_gap) = (y - *y_mean, x - *x_mean);
            *n += 1.0;
            *y_mean += y_gap / *n;
            *x_mean += x_gap / *n;
            *yy += y_gap * (y - *y_mean);
            *xx += x_gap * (x - *x_mean);
            *xy += y_gap * (x - *x_mean);
            Ok(())
        })
    }

    fn merge(&self, state: &mut [f64; 6], other: [f64; 6]) -> Result<()> {
        let ([a, y_mean, x_mean, yy, xx, xy], b) = (*state, other[0]);
        if a == 0.0 || b == 0.0 {
            *state = if a == 0.0 { other } else { *state };
            return Ok(());
        }
        let (y_gap, x_gap) = (other[1] - y_mean, other[2] - x_mean);
        let (y_step, x_step) = (y_gap / (a + b), x_gap / (a + b));
        *state = [
            a + b,
            y_mean + y_step * b,
            x_mean + x_step * b,
            yy + other[3] + y_gap * y_step * a * b,
            xx + other[4] + x_gap * x_step * a * b,
            xy + other[5] + y_gap * x_step * a * b,
        ];
        Ok(())
    }

    fn finish(&self, states: &[[f64; 6]]) -> Result<ArrayRef> {
        let result = |&[n, y_mean, x_mean, yy, xx, xy]: &[f64; 6]| {
            let deviations = (yy * xx).sqrt();
            Ok(match self.0 {
                _ if n == 0.0 => None,
                Relation::Correlation if n > 1.0 && deviations == 0.0 && self.1 == Mode::Ansi => {
                    return Err(error!("DIVIDE_BY_ZERO", "`corr` is undefined where a column has only one value."));
                }
                Relation::Correlation => (n > 1.0 && deviations != 0.0).then(|| xy / deviations),
                Relation::Covariance => Some(xy / n),
                Relation::SampleCovariance => (n > 1.0).then(|| xy / (n - 1.0)),
                Relation::Slope => (xx != 0.0).then(|| xy / xx),
                Relation::Intercept => (xx != 0.0).then(|| y_mean - xy / xx * x_mean),
                Relation::Determination => (xx != 0.0).then(|| if yy == 0.0 { 1.0 } else { (xy / deviations).powi(2) }),
                Relation::Sxx => Some(xx),
                Relation::Syy => Some(yy),
                Relation::Sxy => Some(xy),
            })
        };
        build(states.iter().map(result), &DataType::Double)
    }
}
