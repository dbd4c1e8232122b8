//! Files on web servers, and the requests that the GCS and Azure clients send.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

use lakeql_fixtures::S3Server;
use lakeql_source::{Location, SourceDiscovery, SourceError, StorageOptions, Stores};

/// A server that ignores ranges and sends the same body to all. It reports each request's head.
fn plain_server() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (
        format!("http://{}", listener.local_addr().unwrap()),
        channel(),
    );
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            _ = sender.send(
                lines
                    .take_while(|it| !it.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            let head = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\nETag: \"1\"\r\nLast-Modified: Mon, 01 Jan 2024 00:00:00 GMT";
            _ = write!(socket, "{head}\r\n\r\nrows");
        }
    });
    (url, requests)
}

#[test]
fn a_signed_link_on_a_server_without_ranges() {
    let ((url, requests), stores) = (plain_server(), Stores::default());
    let units = SourceDiscovery::new()
        .discover(&format!("{url}/a%20b.csv?sig=1").into(), &stores)
        .unwrap();
    assert_eq!(stores.read_unit(&units[0], 1..3).unwrap(), "ow");
    assert!(
        requests
            .recv()
            .unwrap()
            .starts_with("GET /a%20b.csv?sig=1 ")
    );
}

#[test]
fn a_server_with_ranges_cannot_list() {
    let (server, stores) = (S3Server::start(), Stores::default());
    server.put("public/t/a.csv", "rows");
    let find = |path: &str| {
        SourceDiscovery::new().discover(
            &format!("{}/public/{path}", server.endpoint()).into(),
            &stores,
        )
    };
    assert_eq!(
        stores
            .read_unit(&find("t/a.csv").unwrap()[0], 2..4)
            .unwrap(),
        "ws"
    );
    for path in ["t/", "t/*.csv"] {
        assert!(
            matches!(find(path), Err(SourceError::Unsupported { .. })),
            "{path}"
        );
    }
}

#[test]
fn gcs_and_azure_send_their_credentials() {
    let (url, requests) = plain_server();
    let options = StorageOptions::new()
        .with("google_base_url", &url)
        .with("google_token", "gcs-token")
        .with("azure_storage_endpoint", &url)
        .with("azure_storage_account_name", "account")
        .with("azure_storage_sas_key", "sig=azure-token");
    let stores = Stores::new(options);
    for (location, token) in [
        ("gs://lake/a", "Bearer gcs-token"),
        ("az://lake/a", "sig=azure-token"),
    ] {
        assert_eq!(
            stores.read(&Location::parse(location).unwrap()).unwrap(),
            "rows"
        );
        let request = requests.recv().unwrap();
        assert!(
            request.starts_with("GET /lake/a") && request.contains(token),
            "{request}"
        );
    }
}
