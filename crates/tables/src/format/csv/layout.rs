//! Works out from the top of a file which cell belongs to which column, and refuses a file that leaves that in doubt.

use firesteel_common::{Field, Result, same_name};
use firesteel_functions::document::csv::Records;
use itertools::Itertools;

use super::Csv;
use crate::format::InputFile;
use crate::format::text_file::Step;
use crate::warehouse::first_name;

/// How many records are looked at.
const TOP: usize = 8;

const COMMON_SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];

#[derive(Default)]
pub struct Layout {
    /// For each column, its place in a record.
    pub places: Vec<Option<usize>>,
    /// How many cells each record has.
    pub width: usize,
}

impl Csv {
    /// What `look` makes of the first records, if there are any. An error is one on the first of them.
    fn at_top<T>(&self, file: &InputFile, look: impl Fn(&Records<'_>) -> Result<T, String>) -> Result<Option<T>> {
        self.open_top(file, file.size())?.next(|text, input| {
            let (records, _) = self.split(text, input, TOP);
            let enough = records.count() == TOP || (input.last && records.count() > 0);
            let output = enough.then(|| look(&records).map_err(|problem| input.error(records.text(0), problem)));
            Ok(Step { left: text.len(), output: output.transpose()? })
        })
    }

    /// The names that Spark infers: those in the header, or `_c0` and so on.
    pub(super) fn column_names(&self, file: &InputFile) -> Result<Option<Vec<String>>> {
        self.at_top(file, |records| {
            let header = names(records, 0);
            if self.is_strict() {
                self.check_separator(records, None)?;
                check_title(records, self.header == Some(true))?;
            }
            let name =
                |(index, name): (usize, &&str)| match header.iter().filter(|other| same_name(other, name)).count() {
                    _ if name.is_empty() || self.header != Some(true) => format!("_c{index}"),
                    1 => (*name).to_owned(),
                    _ => format!("{name}{index}"),
                };
            Ok(header.iter().enumerate().map(name).collect())
        })
    }

    /// `None` for a file without records.
    pub(super) fn layout(&self, file: &InputFile, fields: &[Field]) -> Result<Option<Layout>> {
        let in_order = self.reader.places(fields, &self.recovery);
        let columns: Vec<_> = fields
            .iter()
            .zip(&in_order)
            .filter(|(_, place)| place.is_some())
            .map(|(field, _)| field.name.as_str())
            .collect();
        // A table's own files may hold a row that only looks like a header, and lack columns that were added later.
        let foreign = !file.meta().location.filename().is_some_and(|name| first_name(name).starts_with("part-"));
        self.at_top(file, |records| {
            let first = names(records, 0);
            let find = |column: &str| first.iter().position(|name| same_name(name, column));
            let found = columns.iter().filter(|column| find(column).is_some()).count();
            let misplaced =
                columns.iter().enumerate().any(|(place, column)| find(column).is_some_and(|other| other != place));
            let named = first.iter().filter(|name| !name.is_empty()).count();
            let positional = |width| Ok(Layout { places: in_order.clone(), width });
            if self.header == Some(true) && !self.by_position && found > 0 && (found == columns.len() || found == named)
            {
                if let Some(lacking) = columns.iter().find(|column| find(column).is_none())
                    && foreign
                    && self.is_strict()
                {
                    return Err(format!(
                        "the header has no column `{lacking}`; the option mode 'PERMISSIVE' reads it as NULL"
                    ));
                }
                let places = fields.iter().zip(&in_order).map(|(field, place)| place.and_then(|_| find(&field.name)));
                return Ok(Layout { places: places.collect(), width: first.len() });
            }
            if !self.is_strict() {
                return positional(columns.len());
            }
            self.check_separator(records, Some(columns.len()))?;
            match self.header {
                Some(true) if self.by_position => positional(first.len()),
                Some(true)
                    if first.len() == columns.len()
                        && !misplaced
                        && check_title(records, true).is_ok()
                        && !has_header_below(records, &columns) =>
                {
                    positional(first.len())
                }
                Some(true) => Err(format!(
                    "the header ({}) does not match the columns ({}); give the option skipRows to pass over a title, \
                     or enforceSchema 'true' to go by position",
                    first.iter().take(20).join(", "),
                    columns.iter().take(20).join(", ")
                )),
                None if foreign && found == columns.len() => Err(
                    "it holds the names of the columns; give the option header 'true', or 'false' to read it as a row"
                        .to_owned(),
                ),
                _ if foreign => positional(columns.len()),
                _ => positional(first.len().min(columns.len())),
            }
        })
    }

    /// Fails if the file seems to use another separator. `columns` is how many the table has, if that is known.
    fn check_separator(&self, records: &Records<'_>, columns: Option<usize>) -> Result<(), String> {
        let width = records.cells(0).len();
        let fits = |separator: &&str| {
            let cells = |row: usize| records.text(row).split(*separator).count();
            match columns {
                Some(columns) => width < columns && (cells(0) == columns || (width == 1 && cells(0) > 1)),
                None => {
                    width == 1
                        && cells(0) > 1
                        && !self.separator_given
                        && (0..records.count()).all(|row| cells(row) >= cells(0))
                }
            }
        };
        match COMMON_SEPARATORS.into_iter().filter(|other| *other != self.reader.dialect.separator).find(fits) {
            Some(other) => Err(format!("its fields seem to be separated by {other:?}; say which in the option sep")),
            None => Ok(()),
        }
    }
}

fn names<'a>(records: &'a Records<'_>, row: usize) -> Vec<&'a str> {
    records.cells(row).iter().map(|cell| cell.as_deref().unwrap_or_default().trim()).collect()
}

/// Fails if the first record is a title: one cell above wider records, perhaps padded to their width if it is a `header`.
fn check_title(records: &Records<'_>, header: bool) -> Result<(), String> {
    let filled = |row: usize| names(records, row).iter().filter(|name| !name.is_empty()).count();
    let lone = records.cells(0).len() == 1
        || (header && filled(0) <= 1 && !names(records, 0)[1..].iter().any(|name| !name.is_empty()));
    match lone && (1..records.count()).any(|row| filled(row) > 1) {
        true => Err("it seems to be a title; give the number of lines to pass over in the option skipRows".to_owned()),
        false => Ok(()),
    }
}

fn has_header_below(records: &Records<'_>, columns: &[&str]) -> bool {
    (1..records.count())
        .any(|row| columns.iter().all(|column| names(records, row).iter().any(|name| same_name(name, column))))
}
