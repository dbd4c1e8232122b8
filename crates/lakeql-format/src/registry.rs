//! Format handlers by key.

use std::fmt;
use std::sync::Arc;

use crate::compression::Compression;
use crate::{FormatError, FormatHandler};

/// Handlers by key. The default holds `csv`, `parquet`, `json` and `arrow`.
#[derive(Clone)]
pub struct FormatRegistry {
    handlers: Arc<Vec<Arc<dyn FormatHandler>>>,
}

impl Default for FormatRegistry {
    fn default() -> Self {
        let handlers: Vec<Arc<dyn FormatHandler>> = vec![
            Arc::new(crate::csv::CsvHandler),
            Arc::new(crate::parquet::ParquetHandler),
            Arc::new(crate::json::JsonHandler),
            Arc::new(crate::arrow::ArrowHandler),
        ];
        let handlers = Arc::new(handlers);
        Self { handlers }
    }
}

impl FormatRegistry {
    /// Adds a handler under its key. Where two claim an extension, the later one has it.
    pub fn register(&mut self, handler: Arc<dyn FormatHandler>) -> Result<(), FormatError> {
        if self.get(handler.key()).is_ok() {
            let key = handler.key().to_owned();
            return Err(FormatError::DuplicateFormat { key });
        }
        Arc::make_mut(&mut self.handlers).push(handler);
        Ok(())
    }

    /// The handler with this key, in any case.
    pub fn get(&self, key: &str) -> Result<&Arc<dyn FormatHandler>, FormatError> {
        let mut handlers = self.handlers.iter();
        let found = handlers.find(|it| it.key().eq_ignore_ascii_case(key));
        found.ok_or_else(|| FormatError::UnknownFormat {
            key: key.to_owned(),
            known: self.keys().map(str::to_owned).collect(),
        })
    }

    /// Every key, in the order of registration.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.handlers.iter().map(|handler| handler.key())
    }

    /// The stem of a file's name and the handler that claims its extension, looking past
    /// `.gz`, `.zst` and the codec in names such as `part-0.snappy.parquet`.
    pub fn claim<'a>(&self, file_name: &'a str) -> Option<(&'a str, &Arc<dyn FormatHandler>)> {
        const CODECS: [&str; 6] = ["snappy", "gz", "gzip", "zstd", "lz4", "brotli"];
        let (stem, extension) = Compression::split_name(file_name).0.rsplit_once('.')?;
        let is_in =
            |names: &[&str], name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        let mut handlers = self.handlers.iter();
        let handler = handlers.rfind(|it| is_in(it.extensions(), extension))?;
        let inner = stem
            .rsplit_once('.')
            .filter(|(_, codec)| is_in(&CODECS, codec));
        Some((inner.map_or(stem, |(stem, _)| stem), handler))
    }

    /// Whether a file's name has no extension but perhaps a compression's, so that only its
    /// bytes can tell its format.
    pub fn is_bare(file_name: &str) -> bool {
        !Compression::split_name(file_name).0.contains('.')
    }

    pub(crate) fn recognize(&self, head: &[u8]) -> Option<&Arc<dyn FormatHandler>> {
        self.handlers.iter().rfind(|it| it.recognizes(head))
    }
}

impl fmt::Debug for FormatRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.keys()).finish()
    }
}
