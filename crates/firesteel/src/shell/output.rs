//! Prints a result: as tables for a person, or as `spark-sql`'s tab-separated lines for a script.

use std::io::{BufWriter, Write};

use arrow::array::RecordBatch;
use comfy_table::presets::UTF8_FULL_CONDENSED;
use comfy_table::{CellAlignment, ContentArrangement, Table};
use firesteel_common::settings::{Zone, server};
use firesteel_common::{Field, Result, Settings};
use firesteel_engine::Operation;
use firesteel_functions::cast::text::{Style, ValueWriter};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table,
    Tabs,
}

pub struct Printer {
    format: Format,
    /// The columns to show, each with its place in the result.
    columns: Vec<(usize, Field)>,
    zone: Zone,
    header_due: bool,
}

impl Printer {
    pub fn new(format: Format, operation: &Operation, settings: &Settings) -> Self {
        let mut columns: Vec<_> = operation.columns().into_iter().enumerate().collect();
        let names: Vec<_> = columns.iter().map(|(_, column)| column.name.as_str()).collect();
        let header_due = names != ["Result"] && (format == Format::Table || settings.get(&server::PRINT_HEADER));
        // Scripts loop over SHOW TABLES and SHOW VIEWS, of which `spark-sql` prints only the names.
        if format == Format::Tabs && matches!(names[..], ["namespace", "tableName" | "viewName", "isTemporary"]) {
            columns.retain(|(index, _)| *index == 1);
        }
        Self { format, columns, zone: operation.zone(), header_due }
    }

    pub fn print(&mut self, batches: &[RecordBatch]) -> Result<()> {
        let mut rows = Vec::new();
        for batch in batches {
            self.add_rows(batch, &mut rows)?;
        }
        let header_due = std::mem::take(&mut self.header_due);
        let names: Vec<_> = self.columns.iter().map(|(_, column)| column.name.clone()).collect();
        let mut out = BufWriter::new(std::io::stdout().lock());
        match self.format {
            Format::Table if header_due || !rows.is_empty() => writeln!(out, "{}", self.table(names, rows))?,
            Format::Table => {}
            Format::Tabs => {
                for row in header_due.then_some(names).into_iter().chain(rows) {
                    writeln!(out, "{}", row.join("\t"))?;
                }
            }
        }
        Ok(out.flush()?)
    }

    fn add_rows(&self, batch: &RecordBatch, rows: &mut Vec<Vec<String>>) -> Result<()> {
        let first = rows.len();
        rows.resize(first + batch.num_rows(), Vec::new());
        for (index, column) in &self.columns {
            let array = batch.column(*index);
            let writer = ValueWriter::new(array, &column.data_type, Style::Hive, self.zone)?;
            for (row, cells) in rows[first..].iter_mut().enumerate() {
                cells.push(writer.text(row));
            }
        }
        Ok(())
    }

    fn table(&self, names: Vec<String>, rows: Vec<Vec<String>>) -> Table {
        let mut table = Table::new();
        table.load_preset(UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_header(names).add_rows(rows);
        for (shown, (_, column)) in table.column_iter_mut().zip(&self.columns) {
            if column.data_type.is_numeric() {
                shown.set_cell_alignment(CellAlignment::Right);
            }
        }
        table
    }
}
