//! `CREATE` and `DROP`, for views and tables that live in the engine's memory.

use std::sync::Arc;

use lakeql_name::TableName;
use lakeql_plan::Parameters;
use lakeql_sql::{Create, IfTaken, NameOrigin, ObjectKind, WrittenName, parse_query_without_spans};
use lakeql_table::FrameTable;
use polars::prelude::{PlSmallStr, Schema};

use crate::run::Planned;
use crate::tables::{Entry, Registry, View, name_taken};
use crate::{Error, ErrorKind, Result, Sql};

impl Sql {
    pub(super) fn create(&self, create: &Create) -> Result<()> {
        let registry = &self.engine.0.registry;
        let Some(name) = free_name(&registry.read(), create)? else {
            return Ok(());
        };
        let entry = match create.kind {
            ObjectKind::Table => {
                self.with_plan(&create.query, || true, |it| self.table(it, create))
            }
            // A view outlives the values of this statement's parameters.
            ObjectKind::View => (self.clone().parameters(Parameters::new())).with_plan(
                &create.query,
                || true,
                |it| view(it, &name, create),
            ),
        }?;
        self.check_cancellation()?;
        let mut registry = registry.write();
        if let Some(name) = free_name(&registry, create)? {
            registry.index.insert(name, NameOrigin::Chosen, entry);
        }
        Ok(())
    }

    fn table(&self, planned: Planned, create: &Create) -> Result<Entry> {
        let names = column_names(&planned.plan.schema, create)?;
        let mut rows = self.collect_frame(planned.plan.frame)?;
        rows.set_column_names(&names)?;
        Ok(Entry::Memory {
            table: Arc::new(FrameTable::from_data(rows)),
            from_sql: true,
        })
    }

    pub(super) fn drop(&self, kind: ObjectKind, name: &WrittenName, if_exists: bool) -> Result<()> {
        let mut registry = self.engine.0.registry.write();
        let is_whole_name = !registry.index.named(&name.parts).is_empty();
        let found = registry.index.resolve(&name.parts).map_err(Error::from);
        let droppable = found.and_then(|(found, entry)| {
            check_replaceable(found, entry, kind).map(|()| found.clone())
        });
        match droppable {
            Ok(canonical) => _ = registry.index.remove(&canonical),
            // Lake tables that only end in these parts are not what a script means to clear away.
            Err(_) if if_exists && !is_whole_name => {}
            Err(error) => return Err(error.at(name.span.clone())),
        }
        Ok(())
    }
}

fn view(planned: Planned, name: &TableName, create: &Create) -> Result<Entry> {
    if planned.scope.reads(name) {
        let message = format!("the view `{name}` would read itself");
        return Err(Error::new(ErrorKind::Invalid, message).at(create.name.span.clone()));
    }
    column_names(&planned.plan.schema, create)?;
    let tables = planned.rewritten.tables().iter();
    Ok(Entry::View(Arc::new(View {
        sql: create.query.sql().to_owned(),
        query: parse_query_without_spans(planned.rewritten.sql())?.into(),
        reads: tables.map(|table| table.name.clone()).collect(),
        columns: create.columns.clone(),
    })))
}

/// The query's column names, with the leading ones as the statement gives them.
fn column_names(schema: &Schema, create: &Create) -> Result<Vec<PlSmallStr>> {
    let (given, found) = (create.columns.len(), schema.len());
    let names = create.columns.iter().map(PlSmallStr::from);
    let names: Vec<_> = names
        .chain(schema.iter_names().skip(given).cloned())
        .collect();
    let repeated = (0..given).find(|at| names[at + 1..].contains(&names[*at]));
    let message = match repeated {
        Some(at) => format!("the column name `{}` stands twice", names[at]),
        None if given > found => format!("{given} columns are named, and the query has {found}"),
        None => return Ok(names),
    };
    Err(Error::new(ErrorKind::Invalid, message).at(create.name.span.clone()))
}

/// The name under which to register, or nothing if what has the name is to be kept.
fn free_name(registry: &Registry, create: &Create) -> Result<Option<TableName>> {
    let written = &create.name;
    let holder = registry.index.named(&written.parts).first().copied();
    let outcome = match holder.and_then(|name| Some((name, registry.index.get(name)?))) {
        None => TableName::new(written.parts.iter().map(|part| &part.text))
            .map(Some)
            .map_err(Error::from),
        Some(_) if create.if_taken == IfTaken::Keep => Ok(None),
        Some((name, entry)) if create.if_taken == IfTaken::Replace => {
            check_replaceable(name, entry, create.kind).map(|()| Some(name.clone()))
        }
        Some((name, entry)) => Err(name_taken(name, entry).with_help(
            match check_replaceable(name, entry, create.kind) {
                Ok(()) => "CREATE OR REPLACE replaces it",
                Err(_) => "choose another name",
            },
        )),
    };
    outcome.map_err(|error| error.at(written.span.clone()))
}

/// SQL removes only what SQL made, and only by its own kind.
fn check_replaceable(name: &TableName, entry: &Entry, kind: ObjectKind) -> Result<()> {
    let (message, help) = match (entry, kind) {
        (Entry::View(_), ObjectKind::View)
        | (Entry::Memory { from_sql: true, .. }, ObjectKind::Table) => return Ok(()),
        (Entry::View(_), _) => ("is a view", "DROP VIEW removes it"),
        (Entry::Memory { from_sql: true, .. }, _) => ("is a table", "DROP TABLE removes it"),
        _ => (
            "is a registered table, which SQL only reads",
            "only what CREATE made can be dropped or replaced",
        ),
    };
    Err(Error::new(ErrorKind::Invalid, format!("`{name}` {message}")).with_help(help))
}
