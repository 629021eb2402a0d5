//! Reads Hive text, a level of nesting at a time.

use std::borrow::Cow;
use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use firesteel_common::{DataType, Field, Result};
use firesteel_functions::cast::parse;
use firesteel_functions::document::{Decoded, Forms, Origin};

use super::HiveText;

type Cell<'a> = Option<&'a str>;

impl HiveText {
    fn cell<'a>(&self, text: &'a str) -> Cell<'a> {
        (text != self.null).then_some(text)
    }

    /// The parts of `text` between the separators of this level that are not escaped.
    #[inline]
    fn split<'a>(&self, text: &'a str, level: usize) -> impl Iterator<Item = &'a str> + use<'a> {
        let (separator, escape, mut rest) = (self.separators[level], self.escape, Some(text));
        std::iter::from_fn(move || {
            let text = rest?;
            let mut escaped = false;
            let end = text.bytes().position(|byte| {
                let ends = byte == separator && !escaped;
                escaped = !escaped && Some(byte) == escape;
                ends
            });
            rest = end.map(|end| &text[end + 1..]);
            Some(&text[..end.unwrap_or(text.len())])
        })
    }

    /// Structs of `fields`, which stand at the ascending `places` in each cell.
    pub(super) fn read_structs(
        &self,
        cells: &[Cell<'_>],
        fields: &[Field],
        places: &[usize],
        level: usize,
    ) -> Result<Decoded> {
        let mut columns = vec![Vec::with_capacity(cells.len()); fields.len()];
        for cell in cells {
            let (mut parts, mut next) = (cell.map(|text| self.split(text, level)), 0);
            for (column, place) in columns.iter_mut().zip(places) {
                column.push(parts.as_mut().and_then(|parts| self.cell(parts.nth(place - next)?)));
                next = place + 1;
            }
        }
        let columns =
            columns.iter().zip(fields).map(|(cells, field)| self.read_column(cells, &field.data_type, level + 1));
        let nulls = Some(cells.iter().map(Option::is_some).collect());
        Decoded::structs(fields, columns.collect::<Result<_>>()?, cells.len(), nulls)
    }

    fn read_column<'a>(&self, cells: &[Cell<'a>], to: &DataType, level: usize) -> Result<Decoded> {
        let elements = |text: &'a str| self.split(text, level).filter(move |_| !text.is_empty());
        match to {
            DataType::Struct(fields) => self.read_structs(cells, fields, &(0..fields.len()).collect::<Vec<_>>(), level),
            DataType::Array(element) => Decoded::collections(
                cells,
                to,
                |text, all| all.extend(elements(text).map(|text| self.cell(text))),
                |all| self.read_column(all, element, level + 1),
            ),
            DataType::Map(key, value) => {
                let entries = |text, all: &mut Vec<_>| {
                    let mut seen = HashSet::new();
                    let entry = |entry: &'a str| {
                        let key = self.split(entry, level + 1).next()?;
                        Some((self.cell(key)?, entry.get(key.len() + 1..).and_then(|value| self.cell(value))))
                    };
                    all.extend(elements(text).filter_map(entry).filter(|(key, _)| seen.insert(*key)));
                };
                Decoded::collections(cells, to, entries, |all| {
                    let (keys, values): (Vec<_>, Vec<_>) = all.iter().map(|(key, value)| (Some(*key), *value)).unzip();
                    let keys = self.read_column(&keys, key, level + 2)?.array;
                    if keys.null_count() > 0 {
                        firesteel_common::bail!(
                            "NULL_MAP_KEY",
                            "A key of a map in a Hive text file is not a valid {}.",
                            key.sql()
                        );
                    }
                    Ok(Decoded::entries(keys, self.read_column(&values, value, level + 2)?))
                })
            }
            _ if self.escape.is_some() => {
                let plain: Vec<_> = cells.iter().map(|cell| cell.map(|text| self.unescape(text))).collect();
                self.read_leaves(&plain.iter().map(Option::as_deref).collect::<Vec<_>>(), to)
            }
            _ => self.read_leaves(cells, to),
        }
    }

    fn read_leaves<'a>(&self, cells: &[Cell<'a>], to: &DataType) -> Result<Decoded> {
        let forms = Forms::plain(self.zone, Origin::PermissiveFile);
        let reworded = |reword: fn(&'a str) -> Cell<'a>| {
            forms.read(&cells.iter().map(|cell| cell.and_then(reword)).collect::<Vec<_>>(), to)
        };
        let decoded = match *to {
            DataType::Binary => {
                let bytes = |text: &str| Some(BASE64.decode(text).unwrap_or_else(|_| text.into()));
                Decoded::leaves(cells, to, |text| text, bytes)
            }
            DataType::Decimal(precision, scale) => {
                Decoded::leaves(cells, to, |text| text, |text| parse::decimal(text, precision, scale).ok())
            }
            _ if to.is_integral() => reworded(|text| match text.split_once('.') {
                Some((whole, fraction)) => fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(whole),
                None => Some(text).filter(|text| !text.is_empty()),
            }),
            DataType::Date => reworded(|text| Some(text).filter(|text| text.len() >= "yyyy-m-d".len())),
            DataType::Timestamp | DataType::TimestampNtz => {
                reworded(|text| Some(text).filter(|text| text.contains(' ')))
            }
            _ => forms.read(cells, to),
        };
        Ok(Decoded::faultless(decoded?.array))
    }

    fn unescape<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(escape) = self.escape.map(char::from).filter(|escape| text.contains(*escape)) else {
            return text.into();
        };
        let mut characters = text.chars();
        let next = || {
            Some(match characters.next()? {
                plain if plain != escape => plain,
                _ => match characters.next().unwrap_or(escape) {
                    'n' if self.escapes_line_ends => '\n',
                    'r' if self.escapes_line_ends => '\r',
                    other => other,
                },
            })
        };
        std::iter::from_fn(next).collect::<String>().into()
    }
}
