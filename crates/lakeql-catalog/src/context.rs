//! What every table needs in order to be opened.

use lakeql_format::FileReader;

use crate::{AllowedRoots, TypeProfile};

/// Stores, formats and settings. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct OpenContext {
    /// The stores, the format handlers and the scan options.
    pub reader: FileReader,
    /// The column types that Delta and Iceberg tables may have.
    pub types: TypeProfile,
    /// Where their metadata may point, beside a table's own store.
    pub allowed: AllowedRoots,
}
