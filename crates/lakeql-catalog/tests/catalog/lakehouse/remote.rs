//! Tables on S3: which requests they take, and where they may not lead.

use lakeql_fixtures::{Fault, S3Server, write_delta};
use lakeql_source::Location;
use serde_json::json;
use tempfile::tempdir;

use super::*;

fn context(server: &S3Server) -> OpenContext {
    let mut context = OpenContext::default();
    context.reader.stores = server.stores();
    context
}

/// Both formats, each with ids 0 to 39 in four commits of ten partitions.
fn forty_files(server: &S3Server) -> Result<(tempfile::TempDir, DeltaWriter, IcebergWriter)> {
    let root = tempdir()?;
    let rows = |first: i64| df!("id" => Vec::from_iter(first..first + 10), "day" => Vec::from_iter(first..first + 10));
    let mut delta = delta_like(&root.path().join("delta"), &rows(0)?, &["day"])?;
    let mut iceberg = iceberg_like(&root.path().join("iceberg"), &rows(0)?, 2)?;
    iceberg.partition_by(&[("day", "identity")])?;
    for first in [0, 10, 20, 30] {
        delta.append(&rows(first)?)?;
        iceberg.append(&rows(first)?)?;
    }
    server.upload(root.path(), "lake");
    Ok((root, delta, iceberg))
}

fn count(requests: &[String], ending: &str) -> usize {
    requests.iter().filter(|it| it.ends_with(ending)).count()
}

#[test]
fn a_filter_a_limit_and_a_count_fetch_only_what_they_need() -> Result {
    let server = S3Server::start();
    forty_files(&server)?;
    for (url, manifests) in [("s3://lake/delta", 0), ("s3://lake/iceberg", 1)] {
        let table = open_path(url, None, &context(&server))?;
        assert_eq!(table.exact_rows()?, Some(40));
        let requests = server.requests();
        assert_eq!(
            count(&requests, ".parquet") + count(&requests, "manifest.avro"),
            0
        );

        let on_day = Filter::compare("day", Comparison::Equal, 25i64);
        assert_eq!(filtered(&*table, on_day)?, (vec!["25,25".into()], 1));
        assert_eq!(server.requests().len(), 1 + manifests);

        let limited = ScanRequest {
            limit: Some(2),
            ..everything(&*table)
        };
        let scan = table.scan(&limited)?;
        assert_eq!((scan.report.files_read, scan.report.files_skipped), (2, 38));
        assert_eq!(scan.frame.run()?.height(), 2);
        assert_eq!(server.requests().len(), 2 + manifests);

        let by_id = Filter::compare("id", Comparison::Equal, 17i64);
        assert_eq!(filtered(&*table, by_id)?, (vec!["17,17".into()], 1));
        assert_eq!(count(&server.requests(), ".parquet"), 1);
    }
    Ok(())
}

#[test]
fn a_refresh_reads_only_what_is_new() -> Result {
    let server = S3Server::start();
    let (root, mut delta, mut iceberg) = forty_files(&server)?;
    let urls = ["s3://lake/delta", "s3://lake/iceberg"];
    let tables = urls.map(|url| open_path(url, None, &context(&server)));
    let tables = tables.into_iter().collect::<Result<Vec<_>>>()?;
    for table in &tables {
        rows_of(&**table)?;
        server.requests();
        assert!(table.refresh()?.is_none());
        assert!(server.requests().len() <= 2);
    }
    let before = contents(root.path())?;
    let row = df!("id" => [40i64], "day" => [40i64])?;
    delta.append(&row)?;
    iceberg.append(&row)?;
    for (file, bytes) in contents(root.path())?
        .into_iter()
        .filter(|it| !before.contains(it))
    {
        server.put(
            &format!("lake/{}", file.strip_prefix(root.path())?.display()),
            bytes,
        );
    }
    for table in tables {
        assert_eq!(
            rows_of(&*table.refresh()?.expect("a new snapshot"))?.len(),
            41
        );
        let mut requests = server.requests();
        requests.retain(|it| it.starts_with("GET") && !it.contains('?'));
        assert_eq!(count(&requests, ".json"), 1, "{requests:?}");
        assert!(count(&requests, "manifest.avro") <= 1, "{requests:?}");
    }
    Ok(())
}

#[test]
fn a_log_of_many_pages_is_listed_from_its_checkpoint() -> Result {
    let (server, root) = (S3Server::start(), tempdir()?);
    let mut table = delta_like(root.path(), &ids([]), &[])?;
    table.append(&ids([1]))?;
    (0..1100).try_for_each(|_| table.commit("NOTHING").map(drop))?;
    table.checkpoint()?;
    table.append(&ids([2]))?;
    server.upload(root.path(), "lake/t");
    assert_eq!(
        rows_of(&*open_path("s3://lake/t", None, &context(&server))?)?,
        ["1", "2"]
    );
    let requests = server.requests();
    assert_eq!(
        (
            count(&requests, ".json"),
            count(&requests, "_last_checkpoint")
        ),
        (1, 1)
    );
    Ok(())
}

#[test]
fn a_prepared_table_of_few_files_needs_no_more_requests() -> Result {
    let (server, root) = (S3Server::start(), tempdir()?);
    write_delta(&root.path().join("delta"), &ids([1]))?;
    lakeql_fixtures::write_iceberg(&root.path().join("iceberg"), &ids([1]))?;
    server.upload(root.path(), "lake");
    for url in ["s3://lake/delta", "s3://lake/iceberg"] {
        let table = open_path(url, None, &context(&server))?;
        table.prepare();
        server.requests();
        assert_eq!(table.column_statistics("id").max, Some(1i64.into()));
        assert_eq!(rows_of(&*table)?, ["1"]);
        assert_eq!(server.requests(), [""; 0]);
    }
    Ok(())
}

#[test]
fn a_failing_store_gives_every_row_or_an_error() -> Result {
    let server = S3Server::start();
    forty_files(&server)?;
    let read = |url| rows_of(&*open_path(url, None, &context(&server))?);
    for (url, denied) in [
        ("s3://lake/delta", "lake/delta/day=7"),
        ("s3://lake/iceberg", "lake/iceberg/data"),
    ] {
        for fault in [
            Fault::Unavailable { every: 5 },
            Fault::Cut { every: 5 },
            Fault::PageSize(2),
        ] {
            server.inject(fault);
            assert_eq!(read(url)?.len(), 40);
            server.heal();
        }
        server.inject(Fault::Denied(denied.into()));
        assert_fails(read(url), &["denied", denied]);
        server.heal();
    }
    Ok(())
}

#[test]
fn metadata_cannot_lead_out_of_its_store_unless_that_is_allowed() -> Result {
    let (server, root) = (S3Server::start(), tempdir()?);
    let local = root.path().join("local");
    let add = delta_like(&local, &ids([]), &[])?
        .append(&ids([1]))?
        .remove(0);
    server.upload(&local, "other/t");
    let name = add["path"].as_str().expect("a path");
    let places = [format!("file://{}", local.display()), "s3://other/t".into()];
    for (nth, place) in places.iter().enumerate() {
        let folder = root.path().join(nth.to_string());
        let mut pointing = add.clone();
        pointing["path"] = format!("{place}/{name}").into();
        let mut table = delta_like(&folder, &ids([]), &[])?;
        table.action("add", pointing);
        table.commit("CLONE")?;
        server.upload(&folder, &format!("lake/{nth}"));

        let (url, context) = (format!("s3://lake/{nth}"), context(&server));
        assert_fails(
            open_path(&*url, None, &context),
            &[name, "outside its own store"],
        );
        context.allowed.allow(Location::parse(place)?);
        assert_eq!(rows_of(&*open_path(&*url, None, &context)?)?, ["1"]);
    }

    let folder = root.path().join("iceberg");
    let mut table = iceberg_like(&folder, &ids([]), 2)?;
    table.append(&ids([1]))?;
    table.metadata["location"] = "s3://lake/iceberg".into();
    table.save()?;
    server.upload(&folder, "lake/iceberg");
    let opened = open_path("s3://lake/iceberg", None, &context(&server));
    assert_fails(opened, &["snapshot.avro", "outside its own store"]);
    Ok(())
}

#[test]
fn neither_a_vector_nor_a_sidecar_can_lead_out_of_the_store() -> Result {
    let (server, root) = (S3Server::start(), tempdir()?);
    let elsewhere = format!("file://{}/elsewhere", root.path().display());
    let mut table = delta_like(&root.path().join("vector"), &ids([]), &[])?;
    let mut add = table.write_files(&ids([1]))?.remove(0);
    add["deletionVector"] = json!({
        "storageType": "p", "pathOrInlineDv": elsewhere, "offset": 1, "sizeInBytes": 34, "cardinality": 1,
    });
    table.require(&["deletionVectors"]);
    table.action("add", add);
    table.commit("WRITE")?;

    let folder = root.path().join("sidecar");
    write_delta(&folder, &ids([1]))?;
    let mut table = delta_like(&folder, &ids([]), &[])?;
    table.require(&["v2Checkpoint"]);
    table.action("checkpointMetadata", json!({"version": 0}));
    table.action(
        "sidecar",
        json!({"path": elsewhere, "sizeInBytes": 9, "modificationTime": 0}),
    );
    table.commit("CHECKPOINT")?;
    let name = format!(
        "{:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json",
        0
    );
    std::fs::copy(table.commit_file(0), folder.join("_delta_log").join(name))?;

    server.upload(root.path(), "lake");
    for url in ["s3://lake/vector", "s3://lake/sidecar"] {
        assert_fails(
            open_path(url, None, &context(&server)),
            &["elsewhere", "outside its own store"],
        );
    }
    Ok(())
}
