//! `input_file_name()` and its like, which are parts of the `_metadata` column of the one table in FROM.

use firesteel_common::{Error, Result, bail};
use firesteel_functions::Typed;
use firesteel_syntax::ast;
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::scope::Scope;

const FIELDS: [(&str, &str); 3] = [
    ("input_file_name", "file_path"),
    ("input_file_block_start", "file_block_start"),
    ("input_file_block_length", "file_block_length"),
];

impl Analyzer<'_> {
    /// `None` if `name` is none of these functions.
    pub(super) fn input_file(&self, name: &str, call: &ast::Call, scope: Scope<'_>) -> Result<Option<Typed>> {
        let Some(&(name, field)) = FIELDS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            return Ok(None);
        };
        if !call.arguments.is_empty() {
            bail!("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{name}` takes no argument.");
        }
        let Ok(metadata) = scope.input.hidden.iter().filter(|column| column.is_metadata).exactly_one() else {
            let cure = "Call it in the query that reads the table, or use `table._metadata`";
            return Err(Error::unsupported(format_args!("`{name}` where FROM is not one table of files. {cure}")));
        };
        let mut value = self.fields_of(metadata.typed(), &[field.to_owned()])?;
        if field == "file_path" {
            // The function writes `file:///a` where the column has `file:/a`.
            let arguments = vec![value, Typed::string("^file:"), Typed::string("file://")];
            value = self.context.call("regexp_replace", arguments)?;
        }
        Ok(Some(Typed { name: None, ..value.with_label(format!("{name}()")) }))
    }
}
