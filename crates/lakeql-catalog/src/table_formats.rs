//! Opens the folders that hold a table format.

use std::sync::Arc;

use lakeql_source::Location;
use lakeql_table::{Table, TableError, TimeTravel};

use crate::OpenContext;

pub(crate) fn open_delta(
    folder: &Location,
    _: Option<&TimeTravel>,
    _: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    Err(format!("{folder} is a Delta table, which this build cannot read").into())
}

pub(crate) fn open_iceberg(
    location: &Location,
    _: Option<&TimeTravel>,
    _: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    Err(format!("{location} is an Iceberg table, which this build cannot read").into())
}
