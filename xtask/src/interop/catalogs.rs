//! Tables that PyIceberg writes into a REST catalog and into PostgreSQL, read back.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use lakeql_catalog::{IcebergCatalog, OpenContext, RegisterOptions};
use lakeql_fixtures::S3Server;
use lakeql_table::{ScanRequest, Table};
use polars::prelude::{ParquetReader, SerReader};

use super::Args;
use super::postgres::{PASSWORD, Postgres};
use super::seaweed::Seaweed;
use crate::Result;
use crate::conformance::tables::compare;

/// One set of options serves PyIceberg and lakeql alike.
type Options<'a> = BTreeMap<&'a str, &'a str>;

pub fn check_rest(args: &Args) -> Result {
    let server = Seaweed::start(&args.weed, Vec::new())?;
    server.shell("s3tables.bucket -create -name lake -account 000000000000")?;
    let (uri, endpoint) = (server.catalog_uri(), server.endpoint());
    let mut options = Options::from([
        ("warehouse", "s3://lake/"),
        ("prefix", "lake"),
        ("rest.sigv4-enabled", "true"),
        ("rest.signing-name", "s3"),
        ("rest.signing-region", "us-east-1"),
        ("s3.endpoint", &endpoint),
        ("s3.region", "us-east-1"),
        ("s3.access-key-id", S3Server::KEY),
        ("s3.secret-access-key", S3Server::SECRET),
    ]);
    round_trip(args, &uri, &options, || Ok(()))?;
    options.insert("s3.secret-access-key", "wrong-secret");
    check_refusal(&uri, &options, "wrong-secret")
}

pub fn check_postgres(args: &Args) -> Result {
    let server = Postgres::start(&args.postgres.clone().unwrap_or_default())?;
    let warehouse = tempfile::tempdir()?;
    let location = format!("file://{}", warehouse.path().display());
    let options = Options::from([("warehouse", &*location)]);
    let uri = server.uri(PASSWORD).replacen("://", "+psycopg2://", 1);
    round_trip(args, &uri, &options, || server.control("restart"))?;
    check_refusal(&server.uri("wrong-secret"), &options, "wrong-secret")
}

fn connect(uri: &str, options: &Options<'_>) -> Result<IcebergCatalog> {
    Ok(IcebergCatalog::connect(
        "ice",
        uri,
        options.clone(),
        &OpenContext::default(),
    )?)
}

/// Reads the tables, has PyIceberg change one, runs `disturb`, and reads them again.
fn round_trip(
    args: &Args,
    uri: &str,
    options: &Options<'_>,
    disturb: impl Fn() -> Result,
) -> Result {
    let expected = tempfile::tempdir()?;
    let write = |step: &str| -> Result {
        let mut properties = options.clone();
        properties.insert("uri", uri);
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("interop/write_tables.py");
        let status = Command::new(&args.python)
            .arg(script)
            .args([step, &serde_json::to_string(&properties)?])
            .arg(expected.path())
            .env("AWS_ACCESS_KEY_ID", S3Server::KEY)
            .env("AWS_SECRET_ACCESS_KEY", S3Server::SECRET)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .status()?;
        let hint = "PyIceberg failed; --python needs xtask/interop/requirements.txt";
        status.success().then_some(()).ok_or(hint.into())
    };
    let check = |name: &str, table: &dyn Table| -> Result {
        let file = File::open(expected.path().join(format!("{name}.parquet")))?;
        let expected = ParquetReader::new(file).finish()?;
        let request = ScanRequest::columns(expected.get_column_names_owned());
        compare(name, &table.scan(&request)?.frame.collect()?, &expected)?;
        println!("{name} has PyIceberg's {} rows", expected.height());
        Ok(())
    };

    write("create")?;
    let catalog = connect(uri, options)?;
    let found = catalog.discover(&RegisterOptions::new())?.tables;
    let names: Vec<_> = found.iter().map(|it| it.name.to_string()).collect();
    let exists = |table| catalog.table_exists(&["sales".into()], table);
    if names != ["ice.crm.nobody", "ice.sales.orders"] || !exists("orders")? || exists("other")? {
        return Err(format!("the catalog is wrong about its tables: {names:?}").into());
    }
    check(&names[0], &*found[0].opener.open(None)?)?;
    let orders = found[1].opener.open(None)?;
    check(&names[1], &*orders)?;
    if orders.refresh()?.is_some() {
        return Err("an unchanged table was opened again".into());
    }
    write("change")?;
    disturb()?;
    check(
        &names[1],
        &*orders.refresh()?.ok_or("a change went unnoticed")?,
    )
}

/// SeaweedFS's catalog answers whatever the signature, so there the refusal is its store's.
fn check_refusal(uri: &str, options: &Options<'_>, secret: &str) -> Result {
    let open_all = || -> Result {
        for table in connect(uri, options)?
            .discover(&RegisterOptions::new())?
            .tables
        {
            table.opener.open(None)?;
        }
        Ok(())
    };
    match open_all() {
        Ok(()) => Err("a wrong secret was accepted".into()),
        Err(error) if format!("{error} {error:?}").contains(secret) => {
            Err("a secret was shown".into())
        }
        Err(error) => {
            println!("a wrong secret is refused: {error}");
            Ok(())
        }
    }
}
