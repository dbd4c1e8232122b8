//! The relations of one statement. Each is opened once, so the statement sees one snapshot of it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use lakeql_name::TableName;
use lakeql_plan::{Relation, RelationRequest, Relations};
use lakeql_sql::{Rewrite, private_alias, restore_names, rewrite_with};
use lakeql_table::{Table, TableError, TimeTravel};
use polars::prelude::PolarsError;

use super::Sql;
use crate::statements::InformationSchema;
use crate::tables::{Entry, Registry, Stored};
use crate::{Error, ErrorKind, Result};

/// The most views inside one another.
const MAX_VIEW_DEPTH: usize = 64;

/// What a canonical name stood for when the statement began.
#[derive(Clone)]
enum Named {
    Entry(Entry),
    Information(InformationSchema),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Table(TableName, Option<TimeTravel>),
    /// A path, or a table function with its arguments.
    Files(String),
}

pub(crate) struct Scope<'a> {
    sql: &'a Sql,
    /// By private alias: what the query names, itself or through views.
    names: HashMap<String, (TableName, Named)>,
    opened: RefCell<HashMap<Key, Arc<dyn Table>>>,
    /// Failures met ahead of the planner. One counts only if the planner asks for its table.
    failures: RefCell<HashMap<Key, Error>>,
}

impl<'a> Scope<'a> {
    /// Resolves the names in `query` against one state of the registry.
    pub fn resolve(sql: &'a Sql, query: &str) -> Result<(Self, Rewrite)> {
        let registry = sql.engine.0.registry.read();
        let rewritten = rewrite_with(query, |written| match registry.index.resolve(written) {
            Ok((name, _)) => Ok(name.clone()),
            Err(error) => InformationSchema::written_as(written)
                .map(|it| it.name())
                .ok_or(error),
        })?;
        let mut scope = Self {
            sql,
            names: HashMap::new(),
            opened: RefCell::default(),
            failures: RefCell::default(),
        };
        for table in rewritten.tables() {
            let added = scope.add_name(&registry, &table.name, 0);
            added.map_err(|error| error.at(table.span.clone()))?;
        }
        Ok((scope, rewritten))
    }

    fn add_name(&mut self, registry: &Registry, name: &TableName, depth: usize) -> Result<()> {
        let Slot::Vacant(slot) = self.names.entry(private_alias(name)) else {
            return Ok(());
        };
        let named = registry.index.get(name).cloned().map(Named::Entry);
        let named = named.or(InformationSchema::named(name).map(Named::Information));
        let dropped = || format!("a view reads `{name}`, which no longer exists");
        let named = named.ok_or_else(|| Error::new(ErrorKind::UnknownTable, dropped()))?;
        slot.insert((name.clone(), named.clone()));
        let Named::Entry(Entry::View(view)) = named else {
            return Ok(());
        };
        if depth == MAX_VIEW_DEPTH {
            let message = format!("views are nested more than {MAX_VIEW_DEPTH} deep");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let mut reads = view.reads.iter();
        reads.try_for_each(|name| self.add_name(registry, name, depth + 1))
    }

    /// Opens the current snapshots that `query` names side by side, rather than as the planner
    /// comes to them.
    pub fn open_ahead(&self, query: &Rewrite) {
        let current = query.tables().iter().filter(|table| !table.time_travel);
        let mut tables: Vec<_> = current.filter_map(|it| self.stored(&it.name)).collect();
        tables.sort_unstable_by_key(|table| table.id);
        tables.dedup_by_key(|table| table.id);
        for (table, outcome) in tables.iter().zip(
            self.sql
                .engine
                .snapshots_of(tables.clone(), tables.len() > 1),
        ) {
            let key = Key::Table(table.name().clone(), None);
            match outcome {
                Ok(snapshot) => _ = self.opened.borrow_mut().insert(key, snapshot),
                Err(error) => _ = self.failures.borrow_mut().insert(key, error),
            }
        }
    }

    /// Whether the query reads `name`, itself or through views.
    pub fn reads(&self, name: &TableName) -> bool {
        self.names.contains_key(&private_alias(name))
    }

    /// The table that the planner was given, if that was all.
    pub fn only_table(&self) -> Option<Arc<dyn Table>> {
        let opened = self.opened.borrow();
        let table = opened.values().next().filter(|_| opened.len() == 1)?;
        (self.names.len() <= 1).then(|| table.clone())
    }

    /// Puts the tables' names in the place of their private aliases.
    pub fn restore(&self, text: &str) -> String {
        restore_names(text, |alias| self.names.get(alias).map(|(name, _)| name))
    }

    /// Gives each table the chance to be read better after `error`, and says whether one took it.
    pub fn recover(&self, error: &PolarsError) -> Result<bool> {
        let mut recovered = false;
        for (key, table) in self.opened.borrow_mut().iter_mut() {
            let better = table.recover(error).map_err(|cause| match key {
                Key::Table(name, _) => Error::in_table(name, cause),
                Key::Files(_) => Error::caused_by(ErrorKind::Table, cause),
            })?;
            let Some(better) = better else { continue };
            if let Key::Table(name, None) = key
                && let Some(stored) = self.stored(name)
            {
                self.sql.engine.0.snapshots.replace(&stored, better.clone());
            }
            *table = better;
            recovered = true;
        }
        Ok(recovered)
    }

    pub fn table_count(&self) -> usize {
        self.opened.borrow().len()
    }

    fn stored(&self, name: &TableName) -> Option<Arc<Stored>> {
        match &self.names.get(&private_alias(name))?.1 {
            Named::Entry(entry) => entry.stored().cloned(),
            Named::Information(_) => None,
        }
    }

    fn once(
        &self,
        key: Key,
        open: impl FnOnce() -> Result<Option<Arc<dyn Table>>>,
    ) -> Result<Option<Arc<dyn Table>>> {
        if let Some(error) = self.failures.borrow_mut().remove(&key) {
            return Err(error);
        }
        if let Some(table) = self.opened.borrow().get(&key) {
            return Ok(Some(table.clone()));
        }
        let table = open()?;
        self.opened
            .borrow_mut()
            .extend(table.clone().map(|table| (key, table)));
        Ok(table)
    }

    fn named(&self, alias: &str, at: Option<TimeTravel>) -> Result<Option<Relation>> {
        let Some((name, named)) = self.names.get(alias) else {
            return Ok(None);
        };
        let engine = &self.sql.engine;
        let key = Key::Table(name.clone(), at.clone());
        let table = match named {
            Named::Entry(Entry::Stored(stored)) => self.once(key, || {
                engine.0.snapshots.get(stored, at.as_ref()).map(Some)
            }),
            _ if at.is_some() => {
                let message = format!("`{name}` keeps no earlier versions");
                return Err(Error::new(ErrorKind::Invalid, message)
                    .with_help("time travel needs a Delta or an Iceberg table"));
            }
            Named::Entry(Entry::Memory { table, .. }) => self.once(key, || Ok(Some(table.clone()))),
            Named::Information(schema) => self.once(key, || Ok(Some(schema.table(engine)))),
            Named::Entry(Entry::View(view)) => {
                return Ok(Some(Relation::View {
                    name: name.to_string(),
                    query: view.query.clone(),
                    columns: view.columns.clone(),
                }));
            }
        };
        Ok(as_relation(name.to_string(), table?))
    }
}

fn as_relation(name: String, table: Option<Arc<dyn Table>>) -> Option<Relation> {
    table.map(|table| Relation::Table { name, table })
}

/// What plans call files that SQL names. The text as written may hold a signed URL.
fn files_relation(table: Option<Arc<dyn Table>>) -> Option<Relation> {
    let location = table.as_ref()?.details().location;
    as_relation(location.unwrap_or_else(|| "files".to_owned()), table)
}

impl Relations for Scope<'_> {
    fn relation(
        &self,
        request: RelationRequest<'_>,
    ) -> std::result::Result<Option<Relation>, TableError> {
        self.sql.check_cancellation()?;
        let engine = &self.sql.engine;
        Ok(match request {
            RelationRequest::Named { name: [alias], at } => self.named(&alias.value, at)?,
            RelationRequest::Named { .. } => None,
            RelationRequest::Path(path) => {
                let key = Key::Files(format!("{path:?}"));
                files_relation(self.once(key, || engine.open_sql_path(path).map(Some))?)
            }
            RelationRequest::Function { name, arguments } => {
                let mut call = name.to_owned();
                for argument in &arguments {
                    let mut value = String::new();
                    lakeql_table::write_value(&mut value, &argument.value);
                    call += &format!(" {:?} {value:?}", argument.name);
                }
                let open = || engine.open_function(name, &arguments);
                files_relation(self.once(Key::Files(call), open)?)
            }
        })
    }
}
