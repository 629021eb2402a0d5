//! Turns the cells of CSV records into arrays, and works out their types.

use firesteel_common::settings::Zone;
use firesteel_common::{DataType, Field, Result};

use super::{Dialect, Records};
use crate::document::json::merge;
use crate::document::{Decoded, Forms, Options, Origin, Recovery};

#[derive(Debug)]
pub struct Reader {
    pub dialect: Dialect,
    forms: Forms,
    null: String,
    empty: String,
    infers_dates: bool,
}

impl Reader {
    pub fn new(options: Options<'_>, zone: Zone, origin: Origin) -> Result<Self> {
        options.refuse("singleVariantColumn", &[])?;
        Ok(Self {
            dialect: Dialect::new(options, origin)?,
            forms: Forms::new(options, zone, origin)?,
            null: options.text("nullValue").unwrap_or_default().to_owned(),
            empty: options.text("emptyValue").unwrap_or_default().to_owned(),
            infers_dates: options.get("preferDate")?.unwrap_or(true),
        })
    }

    /// Each field's place in a record, when they come in order. The field for bad records has none.
    pub fn places(&self, fields: &[Field], recovery: &Recovery) -> Vec<Option<usize>> {
        let mut places = 0..;
        fields.iter().map(|field| (field.name != recovery.corrupt_field).then(|| places.next())?).collect()
    }

    /// The text of a cell, or `None` if it stands for NULL.
    #[inline]
    fn value<'a>(&'a self, records: &'a Records<'_>, row: usize, place: usize) -> Option<&'a str> {
        let text = records.cells(row).get(place)?.as_deref()?;
        Some(if text.is_empty() { &self.empty } else { text }).filter(|text| *text != self.null)
    }

    /// A column for each of `fields`, from the cells at its place.
    pub fn columns(&self, records: &Records<'_>, fields: &[Field], places: &[Option<usize>]) -> Result<Vec<Decoded>> {
        let column = |(field, place): (&Field, &Option<usize>)| {
            let cells: Vec<_> = (0..records.count()).map(|row| self.value(records, row, (*place)?)).collect();
            self.forms.read(&cells, &field.data_type)
        };
        fields.iter().zip(places).map(column).collect()
    }

    /// Widens each of `types`, which start as VOID, to hold the cells at its place.
    pub fn infer(&self, records: &Records<'_>, places: &[Option<usize>], types: &mut [DataType]) -> Result<()> {
        let type_of = self.forms.type_reader(self.infers_dates)?;
        for (place, seen) in places.iter().zip(types) {
            for text in (0..records.count()).filter_map(|row| self.value(records, row, (*place)?)) {
                if *seen == DataType::String {
                    break;
                }
                *seen = merge(seen, type_of(text));
            }
        }
        Ok(())
    }
}
