//! A PostgreSQL database, over one connection that is opened again if it has dropped.

use std::io::ErrorKind;
use std::time::Duration;

use lakeql_source::block_on;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgConnection};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{Database, Entry, SqlCatalog};
use crate::LakehouseError;
use crate::catalogs::{Settings, catalog_error};

const PATIENCE: Duration = Duration::from_secs(30);

struct Postgres {
    options: PgConnectOptions,
    connection: Mutex<Option<PgConnection>>,
}

impl SqlCatalog {
    pub fn postgres(settings: Settings<'_>) -> Result<Self, LakehouseError> {
        // SQLAlchemy names its driver in the scheme.
        let (_, rest) = settings.uri.split_once(':').unwrap_or_default();
        let options = format!("postgres:{rest}").parse::<PgConnectOptions>();
        let mut options =
            options.map_err(|_| catalog_error(settings.source, "its URI is not valid"))?;
        if let Some(user) = settings.options.get("user") {
            options = options.username(user);
        }
        if let Some(password) = settings.options.get("password") {
            options = options.password(password);
        }
        let database = Postgres {
            options: options.disable_statement_logging(),
            connection: Mutex::default(),
        };
        Self::new(&settings, Box::new(database))
    }
}

impl Database for Postgres {
    fn query(&self, sql: &str, parameters: &[&str]) -> Result<Vec<Entry>, sqlx::Error> {
        let query = || {
            let query = sqlx::query(sql).persistent(false);
            parameters.iter().fold(query, |query, it| query.bind(*it))
        };
        let rows = async {
            let mut kept = self.connection.lock().await;
            if let Some(mut connection) = kept.take()
                && let Ok(rows) = query().fetch_all(&mut connection).await
            {
                *kept = Some(connection);
                return Ok(rows);
            }
            query()
                .fetch_all(kept.insert(self.options.connect().await?))
                .await
        };
        let rows = block_on(async { timeout(PATIENCE, rows).await });
        let rows = rows.map_err(|_| sqlx::Error::Io(ErrorKind::TimedOut.into()))??;
        Ok(rows.iter().map(Entry::of).collect())
    }
}
