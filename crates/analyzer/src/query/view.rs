//! Reading a view: its text is resolved anew, then fitted to the columns that the view was made with.

use std::sync::Arc;

use firesteel_catalog::{SchemaMode, Table, View};
use firesteel_common::{Error, Field, Result, Settings, bail};
use firesteel_functions::{Mode, Typed, cast};
use itertools::Itertools;

use crate::analyzer::Analyzer;
use crate::relation::{Attribute, Relation};

const MAX_VIEW_DEPTH: usize = 100;

impl Analyzer<'_> {
    pub fn view(&self, table: &Arc<Table>, view: &View, temporary: bool) -> Result<Relation> {
        self.check_nesting(table)?;
        self.pass.open_views.borrow_mut().push(Arc::clone(table));
        let relation = self.view_body(table, view, temporary).and_then(|body| self.fit_to_view(body, table, view));
        self.pass.open_views.borrow_mut().pop();
        relation.map_err(Error::without_place)
    }

    fn check_nesting(&self, table: &Table) -> Result<()> {
        let open = self.pass.open_views.borrow();
        if open.iter().any(|outer| outer.name == table.name && outer.body == table.body) {
            let path = open.iter().map(|view| &view.name.table).join(" -> ");
            bail!("RECURSIVE_VIEW", "The view {} reads itself: {path} -> {}.", table.name, table.name.table);
        }
        if open.len() >= MAX_VIEW_DEPTH {
            bail!(
                "VIEW_EXCEED_MAX_NESTED_DEPTH",
                "The view {} lies under {MAX_VIEW_DEPTH} other views, which is too many. Store one of them as a table.",
                table.name
            );
        }
        Ok(())
    }

    fn view_body(&self, table: &Table, view: &View, temporary: bool) -> Result<Relation> {
        let settings = Settings::of(&view.settings)?;
        let mut analyzer = self.nested(&view.database, &settings);
        analyzer.sees_temporary = temporary;
        analyzer.collation =
            table.properties.get("collation").filter(|name| *name != "UTF8_BINARY").map(|name| name.as_str().into());
        let query = firesteel_syntax::parse_query_with(&view.text, &settings, &|name| analyzer.identifier_text(name))?;
        analyzer.outermost(&query)
    }

    fn fit_to_view(&self, body: Relation, table: &Table, view: &View) -> Result<Relation> {
        if view.schema_mode == SchemaMode::Evolution {
            return Ok(body);
        }
        let names = body.names();
        let mut columns = Vec::new();
        for (position, (name, column)) in view.query_columns.iter().zip(&table.columns).enumerate() {
            let found: Vec<_> = names.named(name).into_iter().filter(|found| self.same(&found.name, name)).collect();
            let occurrence = match found.len() {
                1 => 0,
                _ => view.query_columns[..position].iter().filter(|earlier| self.same(earlier, name)).count(),
            };
            let expected = || view.query_columns.iter().filter(|other| self.same(other, name)).count();
            let Some(found) = found.get(occurrence).filter(|_| found.len() == 1 || found.len() == expected()) else {
                bail!(
                    "INCOMPATIBLE_VIEW_SCHEMA_CHANGE",
                    "The view {} needs a column `{name}`, but its query now has {} of that name. Run CREATE OR REPLACE \
                     VIEW again.",
                    table.name,
                    found.len()
                );
            };
            let (value, attribute) = self.view_column(found, &column.field, view.schema_mode)?;
            columns.push((value.expr, attribute));
        }
        Relation::projected(body.plan.clone(), columns)
    }

    fn view_column(&self, found: &Attribute, stored: &Field, mode: SchemaMode) -> Result<(Typed, Attribute)> {
        let (value, wanted) = (found.typed(), stored.data_type.without_lengths());
        if value.data_type == wanted || mode == SchemaMode::TypeEvolution {
            let field = Field { name: stored.name.clone(), comment: stored.comment.clone(), ..found.field() };
            return Ok((value, self.stored_attribute(&field)));
        }
        if mode == SchemaMode::Binding && !cast::can_up_cast(&value.data_type, &wanted) {
            bail!(
                "CANNOT_UP_CAST_DATATYPE",
                "The view's column `{}` is {}, but its query now gives {}. Run CREATE OR REPLACE VIEW again.",
                stored.name,
                wanted.sql(),
                value.data_type.sql()
            );
        }
        let value = cast::cast(value, &wanted, &self.context.with_mode(Mode::Ansi))?;
        let field = Field { nullable: value.nullable, data_type: wanted, ..stored.clone() };
        Ok((value, self.stored_attribute(&field)))
    }
}
