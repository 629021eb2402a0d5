//! Random values. A seed gives the sequence that Spark gives its first partition.

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use firesteel_common::{DataType, Error, Result, bail};
use parking_lot::{Mutex, MutexGuard};

use crate::cast::cast;
use crate::{Call, Fails, Function, Inputs, Typed, coercion};

const ALPHABET: &[u8; 62] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The most characters that `randstr` makes for one row.
const MAX_LENGTH: i32 = 1 << 16;

pub(super) fn functions() -> Vec<Function> {
    let row = |name, draw: fn(&mut XorShift) -> f64| {
        let kernel = move |inputs: &Inputs<'_>| {
            let mut random = generator(inputs, 0)?;
            Ok(std::sync::Arc::new(arrow::array::Float64Array::from_iter_values(
                (0..inputs.rows).map(|_| draw(&mut random)),
            )) as ArrayRef)
        };
        Function::scalar(name, 0..=1, rand).kernel(kernel).volatile().fails(Fails::Never)
    };
    vec![
        row("rand", XorShift::next_double).aliases(&["random"]).doc("[seed]", "A random number from 0 up to 1."),
        row("randn", XorShift::next_gaussian).doc("[seed]", "A random number from the standard normal distribution."),
        Function::scalar("uniform", 2..=3, uniform).doc("min, max[, seed]", "A random number from `min` up to `max`."),
        Function::scalar("randstr", 1..=2, randstr)
            .kernel(draw_strings)
            .volatile()
            .fails(Fails::Never)
            .doc("length[, seed]", "A random string of letters and digits."),
        Function::scalar("uuid", 0..=1, |call| match call.args.len() {
            0 => Ok(call.run(DataType::String)?.with_nullable(false)),
            _ => Err(Error::unsupported("a seed for `uuid`")),
        })
        .kernel(draw_uuids)
        .volatile()
        .fails(Fails::Never)
        .doc("", "A random version 4 UUID."),
    ]
}

/// Spark's `XORShiftRandom`, with the methods that it inherits from `java.util.Random`.
#[derive(Clone, Debug)]
pub struct XorShift {
    state: u64,
    spare_gaussian: Option<f64>,
}

impl XorShift {
    pub fn new(seed: i64) -> Self {
        let low = scala_murmur(seed, 0x3c07_4a61);
        Self { state: (u64::from(scala_murmur(seed, low)) << 32) | u64::from(low), spare_gaussian: None }
    }

    fn next_bits(&mut self, bits: u32) -> u64 {
        self.state ^= self.state << 21;
        self.state ^= self.state >> 35;
        self.state ^= self.state << 4;
        self.state & ((1 << bits) - 1)
    }

    pub fn next_int(&mut self) -> i32 {
        self.next_bits(32) as i32
    }

    pub fn next_double(&mut self) -> f64 {
        ((self.next_bits(26) << 27) + self.next_bits(27)) as f64 / (1_u64 << 53) as f64
    }

    /// Marsaglia's polar method, which draws two at a time.
    pub fn next_gaussian(&mut self) -> f64 {
        if let Some(spare) = self.spare_gaussian.take() {
            return spare;
        }
        loop {
            let (x, y) = (2.0 * self.next_double() - 1.0, 2.0 * self.next_double() - 1.0);
            let square = x * x + y * y;
            if square < 1.0 && square != 0.0 {
                let stretch = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_gaussian = Some(y * stretch);
                return x * stretch;
            }
        }
    }
}

/// MurmurHash3 of the big-endian bytes of `value`.
fn scala_murmur(value: i64, seed: u32) -> u32 {
    let words = [(value >> 32) as u32, value as u32].map(u32::swap_bytes);
    let mix = |hash: u32, word: u32| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let hash = words.into_iter().fold(seed, mix) ^ 8;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}

/// The generator of this expression, seeded by its argument at `index` if it has one.
fn generator<'a>(inputs: &'a Inputs<'_>, index: usize) -> Result<MutexGuard<'a, XorShift>> {
    let seed = || match inputs.constant(index) {
        Some(ScalarValue::Int64(seed)) => seed.unwrap_or(0),
        _ => rand::random(),
    };
    Ok(inputs.prepared(|| Ok(Mutex::new(XorShift::new(seed()))))?.lock())
}

/// Turns the argument at `index`, if there is one, into a literal of the integral type `to`.
fn fold_integer(call: &mut Call<'_>, index: usize, to: &DataType, varies: &'static str) -> Result<()> {
    let Some(arg) = call.args.get(index) else { return Ok(()) };
    if !arg.data_type.is_integral() && arg.data_type != DataType::Null {
        return Err(call.wrong_type(index, "an integer"));
    }
    let Some(value) = cast(arg.clone(), to, call.context)?.constant()? else {
        return Err(Error::new(varies, format!("Argument {} of \"{}\" must be a constant.", index + 1, call.label())));
    };
    call.args[index] = Typed::literal(value, to.clone());
    Ok(())
}

fn rand(mut call: Call<'_>) -> Result<Typed> {
    let label = call.label_as(call.function.name);
    fold_integer(&mut call, 0, &DataType::Long, "SEED_EXPRESSION_IS_UNFOLDABLE")?;
    Ok(call.run(DataType::Double)?.with_label(label).with_nullable(false))
}

fn uniform(mut call: Call<'_>) -> Result<Typed> {
    let context = call.context;
    fold_integer(&mut call, 2, &DataType::Long, "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT")?;
    for (index, bound) in call.args[..2].iter().enumerate() {
        if !bound.data_type.is_numeric() && bound.data_type != DataType::Null {
            return Err(call.wrong_type(index, "a number"));
        }
        if !bound.is_foldable() {
            bail!("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "The bounds of \"{}\" must be constants.", call.label());
        }
    }
    let types = [&call.args[0].data_type, &call.args[1].data_type];
    let returns = match types {
        [DataType::Null, _] | [_, DataType::Null] | [DataType::Double, _] | [_, DataType::Double] => DataType::Double,
        [DataType::Float, _] | [_, DataType::Float] => DataType::Float,
        [decimal @ DataType::Decimal(..), other] | [other, decimal @ DataType::Decimal(..)] if other.is_integral() => {
            decimal.clone()
        }
        _ => coercion::wider_type(types, context).unwrap_or(DataType::Double),
    };
    let fraction = context.call("rand", call.args.split_off(2))?;
    let bound = |index: usize| cast(call.args[index].clone(), &DataType::Double, context);
    let offset = context.call("*", vec![context.call("-", vec![bound(1)?, bound(0)?])?, fraction])?;
    Ok(cast(context.call("+", vec![bound(0)?, offset])?, &returns, context)?.with_label(""))
}

fn randstr(mut call: Call<'_>) -> Result<Typed> {
    fold_integer(&mut call, 0, &DataType::Int, "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT")?;
    fold_integer(&mut call, 1, &DataType::Long, "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT")?;
    if let Some(ScalarValue::Int32(Some(length))) = call.args[0].constant()?
        && !(0..=MAX_LENGTH).contains(&length)
    {
        bail!("INVALID_PARAMETER_VALUE.LENGTH", "The length of `randstr` is from 0 to {MAX_LENGTH}, not {length}.");
    }
    Ok(call.run(DataType::String)?.with_nullable(false))
}

fn draw_strings(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut random = generator(inputs, 1)?;
    inputs.map_text(|(length,): (Option<i32>,), out| {
        let letter = |_| char::from(ALPHABET[(random.next_int() % 62).unsigned_abs() as usize]);
        out.extend((0..length.unwrap_or(0)).map(letter));
        Ok(Some(()))
    })
}

fn draw_uuids(inputs: &Inputs<'_>) -> Result<ArrayRef> {
    let mut builder = arrow::array::StringViewBuilder::with_capacity(inputs.rows);
    let mut buffer = uuid::Uuid::encode_buffer();
    for _ in 0..inputs.rows {
        let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
        builder.append_value(uuid.hyphenated().encode_lower(&mut buffer));
    }
    Ok(std::sync::Arc::new(builder.finish()))
}
