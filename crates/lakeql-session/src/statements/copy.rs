//! `COPY ... TO`

use lakeql_format::{OutputFormat, WriteOptions};
use lakeql_sql::QueryText;
use polars::df;
use polars::prelude::DataFrame;

use crate::{Result, Sql};

impl Sql {
    pub(super) fn copy(
        &self,
        query: &QueryText,
        path: &str,
        settings: &[(String, String)],
    ) -> Result<DataFrame> {
        let path = self.engine.output_path(path)?;
        let (formats, others): (Vec<_>, Vec<_>) = settings.iter().partition(|it| it.0 == "format");
        let format = formats
            .last()
            .map(|it| it.1.parse::<OutputFormat>())
            .transpose()?;
        let mut options = WriteOptions::for_path(&path, format)?;
        for (key, value) in others {
            options.set(key, value)?;
        }
        let inner = Self {
            text: query.sql().to_owned(),
            ..self.clone()
        };
        let rows = inner.save(path, &options).map_err(|error| {
            let span = error.span().map(|span| query.statement_span(span));
            error.at(span)
        })?;
        Ok(df!("count" => [rows as i64])?)
    }
}
