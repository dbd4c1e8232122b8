//! REST catalogs, against a server that follows the OpenAPI document.

use std::collections::BTreeSet;
use std::time::Duration;

use lakeql_catalog::{IcebergCatalog, OnError, RegisterOptions};
use lakeql_fixtures::{RestServer, S3Server};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::*;

fn server_with(names: &[&str]) -> Result<(RestServer, IcebergWriter, TempDir)> {
    let (server, folder) = (RestServer::start()?, tempdir()?);
    let mut table = iceberg_like(folder.path(), &ids([]), 2)?;
    table.append(&ids([1]))?;
    names
        .iter()
        .try_for_each(|name| server.register(name, &table.metadata_file()))?;
    Ok((server, table, folder))
}

fn connect(server: &RestServer, options: &[(&str, &str)]) -> Result<IcebergCatalog> {
    let context = OpenContext::default();
    Ok(IcebergCatalog::connect(
        "ice",
        server.uri(),
        options.iter().copied(),
        &context,
    )?)
}

fn names(catalog: &IcebergCatalog, options: &RegisterOptions) -> Result<Vec<String>> {
    Ok(catalog
        .discover(options)?
        .tables
        .iter()
        .map(|it| it.name.to_string())
        .collect())
}

fn first_table(catalog: &IcebergCatalog) -> Result<Arc<dyn Table>> {
    catalog.discover(&RegisterOptions::new())?.tables[0]
        .opener
        .open(None)
}

fn token_requests(server: &RestServer) -> usize {
    server
        .take_requests()
        .iter()
        .filter(|it| it.starts_with("POST"))
        .count()
}

#[test]
fn a_thousand_tables_are_listed_page_by_page_and_none_is_loaded() -> Result {
    let (server, ..) = server_with(&[])?;
    for nth in 0..1000 {
        let id = (vec![format!("n{}", nth % 10)], format!("t{nth}"));
        server.state().tables.insert(id, json!({}));
    }
    server.state().page_size = Some(7);
    server.state().latency = Duration::from_millis(20);
    assert_eq!(
        names(&connect(&server, &[])?, &RegisterOptions::new())?.len(),
        1000
    );
    assert!(
        server
            .take_requests()
            .iter()
            .all(|it| !it.contains("/tables/"))
    );
    assert!(server.state().most_in_flight > 1);
    Ok(())
}

#[test]
fn nested_namespaces_are_name_parts() -> Result {
    let (server, _, _folder) = server_with(&["a.t", "a.b c/é.t?", "a.b.c.deep", "z.t"])?;
    let catalog = connect(&server, &[])?;
    assert_fails(
        catalog.discover(&RegisterOptions::new()),
        &["deep", "--exclude 'ice.a.b.c.**'"],
    );

    let found = catalog.discover(&RegisterOptions::new().exclude("ice.a.b.c.**"))?;
    assert_eq!(found.tables.len(), 3);
    assert_eq!(found.tables[0].name.parts(), ["ice", "a", "b c/é", "t?"]);
    assert_eq!(rows_of(&*found.tables[0].opener.open(None)?)?, ["1"]);
    let unprefixed = RegisterOptions::new().logical_prefix("").include("deep");
    assert_eq!(names(&catalog, &unprefixed)?, ["a.b.c.deep"]);
    Ok(())
}

#[test]
fn a_forbidden_namespace_fails_or_is_reported() -> Result {
    let (server, ..) = server_with(&["open.t", "secret.t"])?;
    server.state().forbidden.push(vec!["secret".into()]);
    let catalog = connect(&server, &[])?;
    assert_fails(
        catalog.discover(&RegisterOptions::new()),
        &["cannot list secret", "403"],
    );
    assert_eq!(
        names(&catalog, &RegisterOptions::new().exclude("secret.**"))?,
        ["ice.open.t"]
    );
    let found = catalog.discover(&RegisterOptions::new().on_error(OnError::Skip))?;
    assert_eq!(
        (found.tables.len(), &*found.skipped[0].path),
        (1, "ice.secret")
    );
    Ok(())
}

#[test]
fn asking_whether_a_table_exists_loads_nothing() -> Result {
    let (server, ..) = server_with(&["a.t"])?;
    let catalog = connect(&server, &[])?;
    server.take_requests();
    assert!(catalog.table_exists(&["a".into()], "t")?);
    assert!(!catalog.table_exists(&["a".into()], "u")?);
    let expected = ["t", "u"].map(|it| format!("HEAD /v1/main/namespaces/a/tables/{it}"));
    assert_eq!(server.take_requests(), expected);
    Ok(())
}

#[test]
fn the_catalog_alone_says_what_is_current() -> Result {
    let (server, mut writer, _folder) = server_with(&["a.t"])?;
    let table = first_table(&connect(&server, &[])?)?;
    writer.append(&ids([2]))?;
    assert!(table.refresh()?.is_none());
    server.register("a.t", &writer.metadata_file())?;
    server.state().unavailable = 2;
    assert_eq!(
        rows_of(&*table.refresh()?.expect("a new snapshot"))?,
        ["1", "2"]
    );
    server.state().tables.clear();
    assert_fails(table.refresh(), &["no longer has the table a.t"]);
    Ok(())
}

#[test]
fn a_bearer_token_is_sent_and_never_shown() -> Result {
    let (server, _, _folder) = server_with(&["a.t"])?;
    server.state().tokens = Some(BTreeSet::from(["right-token".into()]));
    let catalog = connect(&server, &[("token", "right-token")])?;
    assert_eq!(rows_of(&*first_table(&catalog)?)?, ["1"]);
    assert!(!format!("{catalog:?}").contains("right-token"));

    let refusal = connect(&server, &[("token", "wrong-token")]).expect_err("a refusal");
    assert!(!format!("{refusal} {refusal:?}").contains("wrong-token"));
    assert_fails::<()>(Err(refusal), &["401", "Not a valid token"]);
    assert_fails(connect(&server, &[("token", "a\nb")]), &["not allowed"]);
    assert_fails(
        connect(&server, &[("tokne", "x")]),
        &["`tokne` is not one of its options"],
    );
    Ok(())
}

#[test]
fn an_oauth_token_is_renewed_when_it_expires_or_is_refused() -> Result {
    let (server, ..) = server_with(&["a.t"])?;
    server.state().tokens = Some(BTreeSet::new());
    server.state().client = Some(("app".into(), "s&cret:1".into()));
    assert_fails(
        connect(&server, &[("credential", "app:other")]),
        &["invalid_client"],
    );
    server.take_requests();

    let catalog = connect(&server, &[("credential", "app:s&cret:1")])?;
    names(&catalog, &RegisterOptions::new())?;
    assert_eq!(token_requests(&server), 1);
    server.state().tokens = Some(BTreeSet::new());
    server.state().token_life = Some(0);
    assert!(catalog.table_exists(&["a".into()], "t")?);
    assert_eq!(token_requests(&server), 1);
    assert!(catalog.table_exists(&["a".into()], "t")?);
    let requests = server.take_requests();
    assert!(
        requests.len() == 2 && requests[0].starts_with("POST"),
        "{requests:?}"
    );
    Ok(())
}

#[test]
fn requests_are_signed_for_the_named_service() -> Result {
    let (server, ..) = server_with(&["a.t"])?;
    let options = [
        ("rest.sigv4-enabled", "true"),
        ("rest.signing-name", "glue"),
        ("rest.signing-region", "eu-west-1"),
        ("rest.access-key-id", "AKIATEST"),
        ("rest.secret-access-key", "secret"),
        ("rest.session-token", "session"),
    ];
    names(&connect(&server, &options)?, &RegisterOptions::new())?;
    let state = server.state();
    assert_eq!(state.requests.len(), 4);
    for (_, headers) in &state.requests {
        let signature = headers["authorization"].to_str()?;
        assert!(signature.starts_with("AWS4-HMAC-SHA256 Credential=AKIATEST/"));
        assert!(signature.contains("/eu-west-1/glue/aws4_request"));
        assert_eq!(headers["x-amz-security-token"], "session");
    }
    Ok(())
}

#[test]
fn vended_credentials_reach_the_store_and_are_renewed() -> Result {
    let ((server, _, folder), store) = (server_with(&["a.t"])?, S3Server::start());
    store.upload(folder.path(), "lake/t");
    let vend = |secret: &str, expires_at: i64| {
        let keys = |secret: &str| {
            json!({
                "s3.access-key-id": S3Server::KEY,
                "s3.secret-access-key": secret,
                "s3.session-token-expires-at-ms": expires_at.to_string(),
            })
        };
        let mut state = server.state();
        let answer = state.tables.values_mut().next().expect("a table");
        answer["metadata-location"] = "s3://lake/t/metadata/v1.metadata.json".into();
        answer["config"] = json!({"s3.endpoint": store.endpoint(), "s3.region": "us-east-1"});
        answer["storage-credentials"] = json!([
            {"prefix": "s3://lake", "config": keys("too wide")},
            {"prefix": "s3://lake/t", "config": keys(secret)},
            {"prefix": "s3://lake/t/elsewhere", "config": keys("another place")},
        ]);
    };
    let catalog = connect(&server, &[])?;
    vend("wrong", 0);
    assert_fails(first_table(&catalog), &["denied"]);
    vend(S3Server::SECRET, 0);
    let table = first_table(&catalog)?;
    assert_eq!(rows_of(&*table)?, ["1"]);
    vend(S3Server::SECRET, i64::MAX / 1_000_000);
    let table = table.refresh()?.expect("new credentials");
    assert!(table.refresh()?.is_none());
    Ok(())
}

#[test]
fn a_catalog_cannot_send_a_reader_to_a_web_address() -> Result {
    let (server, ..) = server_with(&["a.t"])?;
    let address = format!("{}/t/metadata/v1.metadata.json", server.uri());
    for answer in server.state().tables.values_mut() {
        answer["metadata-location"] = address.clone().into();
    }
    assert_fails(
        first_table(&connect(&server, &[])?),
        &[&address, "outside its own store"],
    );
    Ok(())
}

#[test]
fn the_iceberg_projects_client_agrees_with_the_server() -> Result {
    use ::iceberg::io::LocalFsStorageFactory;
    use ::iceberg::{Catalog, CatalogBuilder, NamespaceIdent};
    let (server, _, _folder) = server_with(&["a.b.t", "a.b.u"])?;
    server.state().page_size = Some(1);
    let snapshot = lakeql_source::block_on(async {
        let builder = iceberg_catalog_rest::RestCatalogBuilder::default();
        let builder = builder.with_storage_factory(Arc::new(LocalFsStorageFactory));
        let catalog = builder
            .load("ice", [("uri".into(), server.uri().into())].into())
            .await?;
        let below = catalog
            .list_namespaces(Some(&NamespaceIdent::new("a".into())))
            .await?;
        let tables = catalog.list_tables(&below[0]).await?;
        Ok::<_, ::iceberg::Error>(
            catalog
                .load_table(&tables[1])
                .await?
                .metadata()
                .current_snapshot_id(),
        )
    })?;
    assert_eq!(snapshot, Some(IcebergWriter::snapshot_id(1)));
    Ok(())
}
