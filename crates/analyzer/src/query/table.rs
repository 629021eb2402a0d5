//! A name in FROM: a CTE, a view, or a table to scan.

use std::sync::Arc;

use datafusion::common::{Column, TableReference};
use datafusion::logical_expr::logical_plan::TableScanBuilder;
use datafusion::logical_expr::{Expr, LogicalPlan, TableSource};
use firesteel_catalog::{Body, Table};
use firesteel_common::{CATALOG, DataType, Error, Field, Result};
use firesteel_functions::Typed;
use firesteel_syntax::ast;

use crate::Found;
use crate::analyzer::Analyzer;
use crate::relation::{Attribute, Relation};
use crate::scope::Env;

impl Analyzer<'_> {
    pub(super) fn named_relation(&self, name: &ast::Name, options: &ast::Pairs, env: Env<'_>) -> Result<Relation> {
        if let Some(relation) = self.cte_reference(name, env)? {
            return Ok(relation.qualified([name.last().to_owned()]));
        }
        let Found { table, source } = self.readable(name, options)?;
        let (database, last) = (table.name.database.clone(), table.name.table.clone());
        let (qualifier, temporary) = match self.temporary_view(name) {
            Some(_) => (vec![last], true),
            None if database == firesteel_catalog::GLOBAL_TEMP => (vec![database, last], true),
            None => (vec![CATALOG.to_owned(), database, last], false),
        };
        self.read.borrow_mut().push((Arc::clone(&table), temporary));
        let relation = match (&table.body, source) {
            (Body::View(view), _) => self.view(&table, view, temporary)?,
            (Body::Files(_), Some(source)) => {
                if !options.is_empty() && !name.last().contains('/') {
                    return Err(Error::unsupported("options after a table's name. Set them on the table"));
                }
                self.table_scan(&table, source)?
            }
            (Body::Files(_), None) => return Err(Error::internal(format!("{name} has nothing to scan"))),
        };
        Ok(relation.qualified(qualifier))
    }

    fn table_scan(&self, table: &Table, source: Arc<dyn TableSource>) -> Result<Relation> {
        let metadata = table.has_metadata().then(Table::metadata_column);
        let fields = table.columns.iter().map(|column| &column.field).chain(&metadata);
        let mut relation = self.scan(&table.name.table, source, fields)?;
        let hidden = relation.columns.drain(table.columns.len()..);
        relation.hidden.extend(hidden.map(|column| Attribute { is_metadata: true, ..column }));
        Ok(relation)
    }

    /// A scan, and the projection that moves its columns into slots.
    pub(super) fn scan<'f>(
        &self,
        name: &str,
        source: Arc<dyn TableSource>,
        fields: impl IntoIterator<Item = &'f Field>,
    ) -> Result<Relation> {
        let scan = LogicalPlan::TableScan(TableScanBuilder::new(TableReference::bare(name), source).build()?);
        let columns = fields.into_iter().zip(scan.schema().columns()).map(|(field, column): (_, Column)| {
            let attribute = self.stored_attribute(field);
            let mut value = Typed::new(Expr::Column(column), attribute.data_type.clone());
            if let DataType::Char(length) = field.data_type {
                value = self.padded_if_short(value, length)?;
            }
            Ok((value.expr, attribute))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        Relation::projected(scan, columns)
    }

    /// Other engines may have written a CHAR column without its padding, or beyond its length.
    fn padded_if_short(&self, value: Typed, length: u32) -> Result<Typed> {
        let actual = self.context.call("length", vec![value.clone()])?;
        let is_short = self.context.call("<", vec![actual, Typed::int(i32::try_from(length)?)])?;
        self.context.call("when", vec![is_short, self.padded(value.clone(), length)?, value])
    }
}
