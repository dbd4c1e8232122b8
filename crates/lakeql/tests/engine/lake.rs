//! A small lake in a temporary folder, and results as text.

use std::fs;
use std::path::{Path, PathBuf};

use lakeql::{Engine, EngineOptions, Error, OutputFormat, RegisterOptions};
use tempfile::TempDir;

pub struct Lake(TempDir);

impl Lake {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let lake = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| lake.write(name, text));
        lake
    }

    /// `sales.orders`, `crm.customers`, and `items` in both `eu` and `us`.
    pub fn sample() -> Self {
        Self::with(&[
            (
                "sales/orders.csv",
                "id,customer_id,total\n1,1,10\n2,1,20\n3,2,\n",
            ),
            ("crm/customers.csv", "customer_id,name\n1,Ada\n2,Bo\n"),
            ("eu/items.csv", "id\n1\n"),
            ("us/items.csv", "id\n2\n"),
        ])
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Replaces the file in one step, as a careful writer does.
    pub fn write(&self, name: &str, text: &str) {
        let (draft, path) = (self.path(".draft"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, text).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub fn engine(&self) -> Engine {
        self.engine_with(EngineOptions::new())
    }

    pub fn engine_with(&self, options: EngineOptions) -> Engine {
        let engine = Engine::with_options(options);
        engine
            .register_lake(self.root(), RegisterOptions::new())
            .unwrap();
        engine
    }
}

/// The result as CSV, with `|` between its lines.
#[track_caller]
pub fn csv(engine: &Engine, sql: &str) -> String {
    let mut bytes = Vec::new();
    let written = engine.sql(sql).write(&mut bytes, &OutputFormat::Csv.into());
    written.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    String::from_utf8(bytes)
        .unwrap()
        .trim_end()
        .replace('\n', "|")
}

#[track_caller]
pub fn error(engine: &Engine, sql: &str) -> Error {
    engine.query(sql).expect_err(sql)
}

/// The text that the statement's error underlines.
#[track_caller]
pub fn underlined<'a>(engine: &Engine, sql: &'a str) -> &'a str {
    let error = error(engine, sql);
    &sql[error
        .span()
        .unwrap_or_else(|| panic!("{error:?} has no span"))]
}

pub fn names(engine: &Engine) -> Vec<String> {
    engine
        .tables()
        .iter()
        .map(|table| table.name.to_string())
        .collect()
}
