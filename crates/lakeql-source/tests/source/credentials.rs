//! Where credentials come from, and that they are never shown.
//!
//! The environment is a process's own, so each case runs [`child`] in a new one.

use std::process::Command;

use lakeql_fixtures::S3Server;
use lakeql_source::{Location, StorageOptions, Stores};

const URL: &str = "LAKEQL_TEST_URL";

#[test]
#[ignore = "the other tests run it, each with its own environment"]
fn child() {
    if let Ok(url) = std::env::var(URL) {
        match Stores::default().read(&url.parse().unwrap()) {
            Ok(bytes) => println!("read {}", String::from_utf8_lossy(&bytes)),
            Err(error) => println!("failed: {error}"),
        }
    }
}

fn read_with(url: &str, variables: &[(&str, &str)]) -> String {
    let server = S3Server::start();
    server.put("lake/a", "private rows");
    server.put("public/a", "public rows");
    let home = tempfile::tempdir().unwrap();
    let (key, secret) = (S3Server::KEY, S3Server::SECRET);
    let profiles = format!(
        "[first]\naws_access_key_id = WRONG\naws_secret_access_key = wrong-secret\n\
         [second]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n"
    );
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    std::fs::write(home.path().join(".aws/credentials"), profiles).unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["credentials::child", "--exact", "--ignored", "--nocapture"])
        .env_clear()
        .env("HOME", home.path())
        .envs([
            (URL, url),
            ("AWS_ENDPOINT_URL", server.endpoint()),
            ("AWS_REGION", "us-east-1"),
        ])
        .envs(variables.iter().copied())
        .output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn the_environment_and_profiles() {
    let keys = [
        ("AWS_ACCESS_KEY_ID", S3Server::KEY),
        ("AWS_SECRET_ACCESS_KEY", S3Server::SECRET),
    ];
    for (url, variables, expected) in [
        ("s3://lake/a", &keys[..], "read private rows"),
        (
            "s3://lake/a",
            &[("AWS_PROFILE", "second")],
            "read private rows",
        ),
        ("s3://lake/a", &[("AWS_PROFILE", "first")], "was denied"),
        ("s3://lake/a", &[("AWS_PROFILE", "third")], "`third`"),
        ("s3://public/a", &[], "read public rows"),
        ("s3://lake/a", &[], "no credentials were found"),
    ] {
        let output = read_with(url, variables);
        assert!(
            output.contains(expected) && !output.contains("-secret"),
            "{variables:?}: {output}"
        );
    }
}

#[test]
fn secrets_are_never_shown() {
    let server = S3Server::start();
    let stores = Stores::new(
        server
            .storage_options()
            .with("secret_access_key", "hunter2")
            .with("token", "hunter2"),
    );
    let denied = stores.read(&"s3://lake/a".parse().unwrap()).unwrap_err();
    let link = Location::parse("https://al:hunter2@localhost/a.csv?sig=hunter2").unwrap();
    let in_url = Location::parse("s3://key:hunter2@lake/a").unwrap_err();
    let shown = format!("{denied} {denied:?} {stores:?} {link} {link:?} {in_url}");
    assert!(
        shown.contains("denied") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn a_misspelled_option_is_refused() {
    let stores = Stores::new(
        StorageOptions::new()
            .with("endpoint", "http://127.0.0.1:1")
            .with("acess_key", "x"),
    );
    let error = stores.store(&"s3://lake".parse().unwrap()).unwrap_err();
    assert!(error.to_string().contains("`acess_key`"), "{error}");
}
