//! `DESCRIBE`, `DESCRIBE HISTORY` and `SHOW CREATE TABLE`.

use std::sync::Arc;

use lakeql_name::{TableName, display_part, quote_part};
use lakeql_plan::type_name;
use lakeql_sql::{QueryText, Subject};
use lakeql_table::{ColumnDetails, FrameTable, Table, TableError};
use polars::df;
use polars::prelude::{DataFrame, PlSmallStr, PolarsError, Schema};

use super::InformationSchema;
use crate::tables::{Entry, View};
use crate::{Engine, Error, ErrorKind, Result, Sql};

/// One column as the statements about a table show it.
pub(super) struct DescribedColumn {
    pub name: PlSmallStr,
    pub type_name: String,
    pub details: ColumnDetails,
}

impl DescribedColumn {
    pub fn all_of(table: &dyn Table) -> Vec<Self> {
        let mut details = table.details().columns.into_iter();
        let describe = |(name, data_type): (&PlSmallStr, _)| Self {
            name: name.clone(),
            type_name: type_name(data_type),
            details: details.next().unwrap_or_default(),
        };
        table.schema().iter().map(describe).collect()
    }

    pub fn nullable(&self) -> &'static str {
        if self.details.required { "NO" } else { "YES" }
    }
}

impl Sql {
    pub(super) fn describe(&self, subject: &Subject) -> Result<DataFrame> {
        let columns = DescribedColumn::all_of(&*self.table_of(subject)?.1);
        let columns = || columns.iter();
        Ok(df!(
            "column_name" => columns().map(|it| it.name.as_str()).collect::<Vec<_>>(),
            "column_type" => columns().map(|it| it.type_name.as_str()).collect::<Vec<_>>(),
            "null" => columns().map(DescribedColumn::nullable).collect::<Vec<_>>(),
            "comment" => columns().map(|it| it.details.comment.as_deref()).collect::<Vec<_>>(),
        )?)
    }

    pub(super) fn describe_history(&self, subject: &Subject) -> Result<DataFrame> {
        let (name, table) = self.table_of(subject)?;
        let history = table.history().map_err(|cause| match &name {
            Some(name) => Error::in_table(name, cause),
            None => Error::caused_by(ErrorKind::Table, cause),
        })?;
        history.ok_or_else(|| {
            let name = name.map_or("this source".to_owned(), |name| format!("`{name}`"));
            Error::new(ErrorKind::Invalid, format!("{name} keeps no history"))
                .with_help("Delta and Iceberg tables do")
        })
    }

    pub(super) fn show_create(&self, subject: &Subject) -> Result<DataFrame> {
        let definition = if let Subject::Named(written) = subject
            && let Ok((name, Entry::View(view))) = self.engine.find(written)
        {
            create_view(&name, &view)
        } else {
            let (name, table) = self.table_of(subject)?;
            create_table(name.as_ref(), &*table)
        };
        Ok(df!("statement" => [definition])?)
    }

    /// The subject's table, or else an empty one with its columns.
    fn table_of(&self, subject: &Subject) -> Result<(Option<TableName>, Arc<dyn Table>)> {
        match subject {
            Subject::Named(written) => match self.engine.find(written) {
                Ok((name, entry)) => {
                    let table = self.engine.described_table(&name, &entry);
                    Ok((Some(name), table.map_err(|it| it.at(written.span.clone()))?))
                }
                Err(error) => InformationSchema::written_as(&written.parts)
                    .map(|schema| (Some(schema.name()), schema.table(&self.engine)))
                    .ok_or(error),
            },
            Subject::Source(query) => self.planned_table(query, true),
            Subject::Query(query) => self.planned_table(query, false),
        }
    }

    fn planned_table(
        &self,
        query: &QueryText,
        is_source: bool,
    ) -> Result<(Option<TableName>, Arc<dyn Table>)> {
        self.with_plan(
            query,
            || true,
            |planned| {
                let schema = planned.plan.schema;
                let name = planned.rewritten.tables().first().map(|it| it.name.clone());
                Ok(match planned.scope.only_table() {
                    Some(table) if is_source && table.schema() == schema => {
                        let whole = with_every_column(table);
                        (
                            name,
                            whole.map_err(|it| Error::caused_by(ErrorKind::Table, it))?,
                        )
                    }
                    _ => (None, without_rows(&schema)),
                })
            },
        )
    }
}

impl Engine {
    /// The entry's current snapshot; for a view, a table that has its columns.
    pub(super) fn described_table(
        &self,
        name: &TableName,
        entry: &Entry,
    ) -> Result<Arc<dyn Table>> {
        match entry {
            Entry::Stored(stored) => {
                let table = self.0.snapshots.get(stored, None)?;
                let whole =
                    with_every_column(table.clone()).map_err(|it| Error::in_table(name, it))?;
                if !Arc::ptr_eq(&table, &whole) {
                    self.0.snapshots.replace(stored, whole.clone());
                }
                Ok(whole)
            }
            Entry::Memory { table, .. } => Ok(table.clone()),
            Entry::View(_) => {
                let parts: Vec<_> = name.parts().iter().map(|part| quote_part(part)).collect();
                let query = self.sql(format!("FROM {}", parts.join(".")));
                let table = query.run(|| true, |_, schema| Ok(without_rows(&schema)));
                table.map_err(|error| error.at(None))
            }
        }
    }
}

/// A large table takes its schema from a sample of its files, until a column is missed.
fn with_every_column(table: Arc<dyn Table>) -> std::result::Result<Arc<dyn Table>, TableError> {
    let missed = PolarsError::ColumnNotFound("".into());
    Ok(table.recover(&missed)?.unwrap_or(table))
}

fn without_rows(schema: &Schema) -> Arc<dyn Table> {
    Arc::new(FrameTable::from_data(DataFrame::empty_with_schema(schema)))
}

fn create_view(name: &TableName, view: &View) -> String {
    let columns: Vec<_> = view.columns.iter().map(|it| display_part(it)).collect();
    match columns.is_empty() {
        true => format!("CREATE VIEW {name} AS {}", view.sql),
        false => format!(
            "CREATE VIEW {name} ({}) AS {}",
            columns.join(", "),
            view.sql
        ),
    }
}

/// The table in the DDL that lake engines share. It describes; lakeql does not run it.
fn create_table(name: Option<&TableName>, table: &dyn Table) -> String {
    let comment = |text: &String| format!("COMMENT {}", literal(text));
    let column = |column: &DescribedColumn| {
        let mut words = vec![
            display_part(&column.name).into_owned(),
            column.type_name.clone(),
        ];
        words.extend(column.details.required.then(|| "NOT NULL".to_owned()));
        words.extend(column.details.comment.as_ref().map(comment));
        words.join(" ")
    };
    let block = |lines: Vec<String>| format!("(\n  {}\n)", lines.join(",\n  "));
    let columns = block(DescribedColumn::all_of(table).iter().map(column).collect());
    let name = name.map_or("source".to_owned(), ToString::to_string);
    let details = table.details();

    let mut clauses = vec![format!("CREATE TABLE {name} {columns}")];
    clauses.extend(details.format.map(|format| format!("USING {format}")));
    if !details.options.is_empty() {
        let option = |(key, value): &(String, String)| format!("{key} = {}", literal(value));
        clauses.push(format!(
            "OPTIONS {}",
            block(details.options.iter().map(option).collect())
        ));
    }
    if !details.partitioning.is_empty() {
        clauses.push(format!(
            "PARTITIONED BY ({})",
            details.partitioning.join(", ")
        ));
    }
    clauses.extend(
        details
            .location
            .map(|it| format!("LOCATION {}", literal(&it))),
    );
    clauses.extend(details.comment.as_ref().map(comment));
    clauses.join("\n")
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
