//! Compiles an argument such as a pattern or a zone id: once if it is constant, and otherwise when it changes.

use firesteel_common::Result;

use super::Inputs;

/// A kernel's compilers must all be of one type and function, as they share its place for [`Inputs::prepared`].
pub struct Compiled<'a, T, F> {
    inputs: &'a Inputs<'a>,
    compile: F,
    /// The first text that any batch met.
    first: Option<&'a (String, T)>,
    latest: Option<(String, T)>,
}

impl<'a, T: Send + Sync + 'static, F: Fn(&str) -> Result<T>> Compiled<'a, T, F> {
    pub fn new(inputs: &'a Inputs<'a>, compile: F) -> Self {
        Self { inputs, compile, first: None, latest: None }
    }

    #[inline]
    pub fn get(&mut self, text: &str) -> Result<&T> {
        let compile = || (self.compile)(text).map(|value| (text.to_owned(), value));
        let first = match self.first {
            Some(first) => first,
            None => *self.first.insert(self.inputs.prepared(compile)?),
        };
        if first.0 == text {
            return Ok(&first.1);
        }
        let latest = self.latest.take().filter(|latest| latest.0 == text).map_or_else(compile, Ok)?;
        Ok(&self.latest.insert(latest).1)
    }
}
