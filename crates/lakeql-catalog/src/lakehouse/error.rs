//! What can go wrong with a Delta table, an Iceberg table or a catalog.

use lakeql_name::NameError;
use lakeql_scan::ScanError;
use lakeql_source::{Location, SourceError};

/// A failure to open a Delta or Iceberg table, or to reach a catalog. No variant holds a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LakehouseError {
    /// A file could not be fetched.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// The data or delete files could not be read.
    #[error(transparent)]
    Scan(#[from] ScanError),
    /// A prefix, a pattern or a table's name is not usable.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A log, a metadata file or a manifest is cut short or breaks its format's rules.
    #[error("cannot read {place}: {reason}")]
    Metadata {
        /// The file, or the table if no one file is at fault.
        place: String,
        /// What is wrong.
        reason: String,
    },
    /// The table needs something that lakeql does not implement.
    #[error("{place} uses {feature}, which lakeql cannot read")]
    UnsupportedFeature {
        /// The table, or the file that shows the feature.
        place: String,
        /// The feature, by name.
        feature: String,
    },
    /// A column has a type that lakeql does not read.
    #[error("column `{column}` has the type {type_name}, which lakeql cannot read")]
    UnsupportedType {
        /// The column, with a dotted path to the field inside it.
        column: String,
        /// The type, as its format spells it.
        type_name: String,
    },
    /// A column has a type that [`TypeProfile::Flat`](crate::TypeProfile::Flat) leaves out.
    #[error("column `{column}` has the type {type_name}, which the flat type profile refuses")]
    NotFlat {
        /// The column.
        column: String,
        /// The kind of type.
        type_name: String,
    },
    /// Metadata names a file in another store.
    #[error(
        "{origin} points to {path}, which is outside its own store; \
         register or allow that location to have it read"
    )]
    OutsideStore {
        /// The table or the catalog.
        origin: String,
        /// Where it points.
        path: Location,
    },
    /// The table has no state at the version, reference or time asked for.
    #[error("{table} has no {wanted}: {reason}")]
    NoSuchSnapshot {
        /// Where the table is.
        table: String,
        /// What was asked for.
        wanted: String,
        /// What the table has instead.
        reason: String,
    },
    /// A catalog could not be reached, refused a request or gave an unusable answer.
    #[error("catalog {catalog}: {reason}")]
    Catalog {
        /// Its URI, without credentials.
        catalog: String,
        /// What went wrong.
        reason: String,
    },
    /// The Cargo feature that reads this was turned off.
    #[error("cannot read {place}: lakeql was built without its `{feature}` feature")]
    FeatureOff {
        /// The table or the catalog.
        place: String,
        /// The feature to turn on.
        feature: &'static str,
    },
}

#[cfg(any(feature = "delta", feature = "iceberg"))]
impl LakehouseError {
    pub(crate) fn metadata(place: impl ToString, reason: impl ToString) -> Self {
        Self::Metadata {
            place: place.to_string(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn unsupported(place: impl ToString, feature: impl ToString) -> Self {
        Self::UnsupportedFeature {
            place: place.to_string(),
            feature: feature.to_string(),
        }
    }

    pub(crate) fn no_snapshot(
        table: &Location,
        at: &lakeql_table::TimeTravel,
        reason: impl ToString,
    ) -> Self {
        use lakeql_table::TimeTravel;
        let wanted = match at {
            TimeTravel::Version(version) => format!("version {version}"),
            TimeTravel::Reference(name) => format!("branch or tag `{name}`"),
            TimeTravel::Timestamp(micros) => format!("state at {}", super::history::time(*micros)),
        };
        Self::NoSuchSnapshot {
            table: table.to_string(),
            wanted,
            reason: reason.to_string(),
        }
    }
}
