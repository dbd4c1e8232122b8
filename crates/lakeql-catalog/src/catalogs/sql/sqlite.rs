//! A SQLite file, opened for each query so that no lock is held and a replaced file is seen.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use lakeql_source::block_on;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::{Database, Entry, SqlCatalog};
use crate::LakehouseError;
use crate::catalogs::{Settings, catalog_error};

/// The byte of the header that is 2 in a database with a write-ahead log.
const WRITE_VERSION: usize = 18;

struct Sqlite(PathBuf);

impl SqlCatalog {
    pub fn sqlite(settings: Settings<'_>) -> Result<Self, LakehouseError> {
        let (_, path) = settings.source.split_once(':').unwrap_or_default();
        let path = std::path::absolute(path.strip_prefix("//").unwrap_or(path));
        let path = path.map_err(|error| catalog_error(settings.source, error))?;
        if !path.is_file() {
            let reason = format!("there is no file {}", path.display());
            return Err(catalog_error(settings.source, reason));
        }
        Self::new(&settings, Box::new(Sqlite(path)))
    }
}

impl Sqlite {
    /// Even a read-only connection would create the log of such a database, and leave it behind.
    fn lacks_its_log(&self) -> std::io::Result<bool> {
        let mut header = Vec::new();
        File::open(&self.0)?.take(100).read_to_end(&mut header)?;
        let mut log = self.0.clone().into_os_string();
        log.push("-wal");
        Ok(header.get(WRITE_VERSION) == Some(&2) && !PathBuf::from(log).exists())
    }
}

impl Database for Sqlite {
    fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Entry>, sqlx::Error> {
        let options = SqliteConnectOptions::new()
            .filename(&self.0)
            .read_only(true)
            .immutable(self.lacks_its_log()?)
            .disable_statement_logging();
        block_on(async {
            let mut connection = options.connect().await?;
            let query = parameters
                .iter()
                .fold(sqlx::query(sql), |query, it| query.bind(*it));
            let rows = query.fetch_all(&mut connection).await;
            connection.close().await?;
            Ok(rows?.iter().map(Entry::of).collect())
        })
    }
}
