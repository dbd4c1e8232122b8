//! Every kind of table on S3, whole or refused.

use lakeql_catalog::{OnError, OpenContext, RegisterOptions, discover_lake};
use lakeql_fixtures::{Fault, RemoteLake, S3Server};
use lakeql_format::FileReader;

fn context(server: &S3Server) -> OpenContext {
    OpenContext {
        reader: FileReader::new(server.stores()),
        ..OpenContext::default()
    }
}

#[test]
fn tables_are_whole_or_fail_clearly() {
    let (lake, server, url) = (
        RemoteLake::new().unwrap(),
        S3Server::start(),
        "s3://lake/prod",
    );
    server.upload(lake.path(), "lake/prod");
    let found = discover_lake(url, &RegisterOptions::new(), &context(&server)).unwrap();
    assert_eq!(found.tables.len(), lake.tables());
    assert!(
        server
            .requests()
            .iter()
            .all(|it| it.contains("list-type") || it.starts_with("HEAD /lake/prod"))
    );

    server.inject(Fault::PageSize(7));
    lake.check(url, server.stores()).unwrap();
    server.heal();
    lake.check_under_faults(url, &server).unwrap();
    server.inject(Fault::Denied(format!(
        "lake/prod/{}",
        RemoteLake::PARTITION
    )));
    lake.check_denied(url, server.stores()).unwrap();
}

#[test]
fn a_folder_that_cannot_be_listed_is_raised_skipped_or_excluded() {
    let server = S3Server::start();
    (0..1000).for_each(|it| server.put(&format!("lake/big/part-{it}.csv"), "a\n1\n"));
    server.put("lake/secret/pay.csv", "a\n1\n");
    server.inject(Fault::Denied("lake/secret/".into()));
    let discover = |options| discover_lake("s3://lake", &options, &context(&server));

    assert!(
        discover(RegisterOptions::new())
            .unwrap_err()
            .to_string()
            .contains("s3://lake/secret was denied")
    );
    let found = discover(RegisterOptions::new().on_error(OnError::Skip)).unwrap();
    assert_eq!(
        (found.tables.len(), &*found.skipped[0].path),
        (1, "s3://lake/secret")
    );
    assert!(
        discover(RegisterOptions::new().exclude("secret.**"))
            .unwrap()
            .skipped
            .is_empty()
    );
}

#[test]
fn large_tables_are_told_without_paging_through_them() {
    let server = S3Server::start();
    for it in 0..2500 {
        for table in ["d/t/_delta_log", "i/t/data", "p/t"] {
            server.put(&format!("lake/{table}/k={it}/0.parquet"), "x");
        }
    }
    server.put("lake/i/t/metadata/v1.metadata.json", "x");
    server.put("lake/file", "a\n1\n");
    for (root, format, most) in [
        ("d", "delta", 2),
        ("i", "iceberg", 5),
        ("p", "parquet", 8),
        ("file", "files", 4),
    ] {
        let found = discover_lake(
            &format!("s3://lake/{root}"),
            &RegisterOptions::new(),
            &context(&server),
        );
        assert_eq!(found.unwrap().tables[0].format, format);
        let requests = server.requests();
        // A request that was given up may arrive late.
        assert!(requests.len() <= most + 1, "{requests:#?}");
    }
}
