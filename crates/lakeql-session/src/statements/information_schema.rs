//! `information_schema.schemata`, `.tables` and `.columns`.

use std::sync::Arc;

use lakeql_name::{TableName, WrittenPart, display_parts};
use lakeql_table::{Comparison, Filter, FrameTable, Scan, ScanRequest, Table, TableError};
use polars::df;
use polars::prelude::{DataFrame, PolarsResult, SchemaRef};

use super::describe::DescribedColumn;
use super::show::schema_sizes;
use crate::run::map_on_workers;
use crate::{Engine, Result, TableInfo};

const SCHEMA: &str = "information_schema";

/// A table about the tables. Only its whole name reaches it, so it is never ambiguous.
#[derive(Clone, Copy)]
pub(crate) enum InformationSchema {
    Schemata,
    Tables,
    Columns,
}

impl InformationSchema {
    const ALL: [Self; 3] = [Self::Schemata, Self::Tables, Self::Columns];

    pub fn name(self) -> TableName {
        let table = match self {
            Self::Schemata => "schemata",
            Self::Tables => "tables",
            Self::Columns => "columns",
        };
        TableName::new([SCHEMA, table]).expect("two parts make a name")
    }

    pub fn named(name: &TableName) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == *name)
    }

    pub fn written_as(written: &[WrittenPart]) -> Option<Self> {
        let [schema, table] = written else {
            return None;
        };
        let mut all = Self::ALL.into_iter().filter(|_| schema.matches(SCHEMA));
        all.find(|it| table.matches(it.name().table()))
    }

    pub fn table(self, engine: &Engine) -> Arc<dyn Table> {
        Arc::new(Listing {
            kind: self,
            engine: engine.clone(),
            tables: engine.tables(),
        })
    }

    fn rows(self, engine: &Engine, tables: Vec<TableInfo>) -> PolarsResult<DataFrame> {
        match self {
            Self::Schemata => schemata(engine),
            Self::Tables => listed_tables(&tables),
            Self::Columns => columns(engine, &tables),
        }
    }
}

struct Listing {
    kind: InformationSchema,
    engine: Engine,
    tables: Vec<TableInfo>,
}

impl Table for Listing {
    fn schema(&self) -> SchemaRef {
        let empty = self.kind.rows(&self.engine, Vec::new());
        empty.map(|rows| rows.schema().clone()).unwrap_or_default()
    }

    /// The filter keeps a query about one table from opening all.
    fn scan(&self, request: &ScanRequest) -> std::result::Result<Scan, TableError> {
        let filter = request.filter.as_ref();
        let wanted = |table: &&TableInfo| filter.is_none_or(|it| may_pass(it, &table.name));
        let tables = self.tables.iter().filter(wanted).cloned().collect();
        FrameTable::from_data(self.kind.rows(&self.engine, tables)?).scan(request)
    }
}

const NAME_COLUMNS: [&str; 4] = ["table_catalog", "table_schema", "table_name", "full_name"];

/// A schema's last part is the standard's schema, and the parts before it are its catalog.
fn catalog_and_schema(schema: &[String]) -> [Option<String>; 2] {
    let Some((last, before)) = schema.split_last() else {
        return [None, None];
    };
    [
        (!before.is_empty()).then(|| before.join(".")),
        Some(last.clone()),
    ]
}

/// The values of [`NAME_COLUMNS`].
fn name_values(name: &TableName) -> [Option<String>; 4] {
    let [catalog, schema] = catalog_and_schema(name.schema());
    [
        catalog,
        schema,
        Some(name.table().to_owned()),
        Some(name.to_string()),
    ]
}

fn may_pass(filter: &Filter, name: &TableName) -> bool {
    let (column, values) = match filter {
        Filter::And(parts) => return parts.iter().all(|part| may_pass(part, name)),
        Filter::Or(parts) => return parts.iter().any(|part| may_pass(part, name)),
        Filter::Compare {
            column,
            comparison: Comparison::Equal,
            value,
        } => (column, std::slice::from_ref(value)),
        Filter::In { column, values } => (column, &values[..]),
        _ => return true,
    };
    NAME_COLUMNS
        .iter()
        .position(|it| *it == column.as_str())
        .is_none_or(|at| {
            let own = &name_values(name)[at];
            values
                .iter()
                .any(|value| value.value().get_str() == own.as_deref())
        })
}

/// The columns that name each row's table, then `rest`.
fn with_names<'a>(
    names: impl Iterator<Item = &'a TableName>,
    rest: DataFrame,
) -> PolarsResult<DataFrame> {
    let values: Vec<_> = names.map(name_values).collect();
    let column = |at: usize| {
        values
            .iter()
            .map(|it| it[at].as_deref())
            .collect::<Vec<_>>()
    };
    let [catalog, schema, table, full] = NAME_COLUMNS;
    df!(catalog => column(0), schema => column(1), table => column(2), full => column(3))?
        .hstack(rest.columns())
}

fn schemata(engine: &Engine) -> PolarsResult<DataFrame> {
    let schemas: Vec<_> = schema_sizes(engine).into_keys().collect();
    let part = |at: usize| {
        schemas
            .iter()
            .map(move |it| catalog_and_schema(it)[at].take())
    };
    df!(
        "catalog_name" => part(0).collect::<Vec<_>>(),
        "schema_name" => part(1).collect::<Vec<_>>(),
        "full_name" => schemas.iter().map(|it| display_parts(it)).collect::<Vec<_>>(),
    )
}

fn listed_tables(tables: &[TableInfo]) -> PolarsResult<DataFrame> {
    let kind = |table: &TableInfo| {
        if table.format == "view" {
            "VIEW"
        } else {
            "BASE TABLE"
        }
    };
    let rest = df!(
        "table_type" => tables.iter().map(kind).collect::<Vec<_>>(),
        "format" => tables.iter().map(|it| it.format.as_str()).collect::<Vec<_>>(),
        "location" => tables.iter().map(|it| it.location.as_deref()).collect::<Vec<_>>(),
    )?;
    with_names(tables.iter().map(|table| &table.name), rest)
}

/// A table that cannot be opened has one row, with the reason, so that it neither hides nor
/// stands in the way of the rest.
fn columns(engine: &Engine, tables: &[TableInfo]) -> PolarsResult<DataFrame> {
    let engine = engine.clone();
    let names = tables.iter().map(|table| table.name.clone()).collect();
    let described: Vec<Result<_>> = map_on_workers(names, move |name| {
        let table = engine.described_table(name, &engine.entry(name)?)?;
        Ok(DescribedColumn::all_of(&*table))
    });
    let mut rows = Vec::new();
    for (table, columns) in tables.iter().zip(&described) {
        match columns {
            Ok(columns) => rows.extend((1..).zip(columns).map(|it| (&table.name, Ok(it)))),
            Err(error) => {
                tracing::warn!("{error}");
                rows.push((&table.name, Err(error)));
            }
        }
    }
    let columns = || rows.iter().map(|(_, column)| column.ok());
    let errors = rows
        .iter()
        .map(|(_, column)| column.err().map(ToString::to_string));
    let rest = df!(
        "column_name" => columns().map(|it| Some(it?.1.name.as_str())).collect::<Vec<_>>(),
        "ordinal_position" => columns().map(|it| Some(it?.0)).collect::<Vec<Option<i32>>>(),
        "data_type" => columns().map(|it| Some(it?.1.type_name.as_str())).collect::<Vec<_>>(),
        "is_nullable" => columns().map(|it| Some(it?.1.nullable())).collect::<Vec<_>>(),
        "comment" => columns().map(|it| it?.1.details.comment.as_deref()).collect::<Vec<_>>(),
        "field_id" => columns().map(|it| it?.1.details.field_id).collect::<Vec<_>>(),
        "error" => errors.collect::<Vec<_>>(),
    )?;
    with_names(rows.iter().map(|(name, _)| *name), rest)
}
