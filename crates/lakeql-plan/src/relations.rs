//! How the planner asks its caller for whatever a `FROM` clause names.

use std::sync::Arc;

use lakeql_table::{Table, TableError, TimeTravel};
use polars::prelude::AnyValue;
use sqlparser::ast::{Ident, Query};

/// Supplies the relations of a query. CTEs, `range`, `generate_series` and `unnest` never get here.
pub trait Relations {
    /// The relation for `request`, or `None` if there is no such name.
    ///
    /// A name that a query uses twice is asked for twice, and should give the same snapshot.
    fn relation(&self, request: RelationRequest<'_>) -> Result<Option<Relation>, TableError>;
}

/// One source in a `FROM` clause.
#[derive(Debug)]
pub enum RelationRequest<'a> {
    /// `FROM name`, perhaps with `VERSION AS OF` or `TIMESTAMP AS OF`.
    Named {
        /// The parts of the name as written.
        name: &'a [Ident],
        /// The earlier state asked for.
        at: Option<TimeTravel>,
    },
    /// `FROM 'path'`
    Path(&'a str),
    /// `FROM function(arguments)`
    Function {
        /// The function's name in lower case.
        name: &'a str,
        /// Its arguments, evaluated.
        arguments: Vec<Argument>,
    },
}

/// A constant argument of a table function.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The name in `name => value`, `name := value` or `name = value`, in lower case.
    pub name: Option<String>,
    /// The value.
    pub value: AnyValue<'static>,
}

/// What a source stands for.
#[derive(Clone)]
pub enum Relation {
    /// Stored rows.
    Table {
        /// The name by which plans and errors call the table.
        name: String,
        /// The snapshot to read.
        table: Arc<dyn Table>,
    },
    /// A query, planned in place so that filters reach its tables.
    View {
        /// The name by which errors call the view.
        name: String,
        /// The definition. Its relations are requested like the outer query's.
        query: Arc<Query>,
        /// New names for its leading columns.
        columns: Vec<String>,
    },
}
