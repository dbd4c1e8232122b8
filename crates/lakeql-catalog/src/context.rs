//! What every table needs in order to be opened.

use lakeql_format::FileReader;

/// Stores, formats and settings. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct OpenContext {
    /// The stores, the format handlers and the scan options.
    pub reader: FileReader,
}
