//! Opens the folders that hold a table format, or says that its feature is off.

use std::sync::Arc;

use lakeql_source::Location;
use lakeql_table::{Table, TableError, TimeTravel};

use crate::OpenContext;

#[cfg(feature = "delta")]
pub(crate) fn open_delta(
    folder: &Location,
    at: Option<&TimeTravel>,
    context: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    Ok(Arc::new(crate::delta::DeltaTable::open(
        folder, at, context,
    )?))
}

#[cfg(not(feature = "delta"))]
pub(crate) fn open_delta(
    folder: &Location,
    _: Option<&TimeTravel>,
    _: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    Err(Box::new(crate::LakehouseError::FeatureOff {
        place: format!("the Delta table at {folder}"),
        feature: "delta",
    }))
}

#[cfg(feature = "iceberg")]
pub(crate) fn open_iceberg(
    location: &Location,
    at: Option<&TimeTravel>,
    context: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    use crate::iceberg::{FolderOrigin, IcebergTable};
    let origin = FolderOrigin {
        location: location.clone(),
        stores: context.reader.stores.clone(),
    };
    Ok(Arc::new(IcebergTable::open(Arc::new(origin), at, context)?))
}

#[cfg(not(feature = "iceberg"))]
pub(crate) fn open_iceberg(
    location: &Location,
    _: Option<&TimeTravel>,
    _: &OpenContext,
) -> Result<Arc<dyn Table>, TableError> {
    Err(Box::new(crate::LakehouseError::FeatureOff {
        place: format!("the Iceberg table at {location}"),
        feature: "iceberg",
    }))
}
