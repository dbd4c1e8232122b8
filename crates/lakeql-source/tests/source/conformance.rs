//! One suite that every store must pass.

use std::sync::Arc;

use lakeql_fixtures::{Fault, S3Server};
use lakeql_source::object_store::ObjectStoreExt;
use lakeql_source::object_store::memory::InMemory;
use lakeql_source::{
    Folder, Location, ParseUnitExpansion, SourceDiscovery, SourceError, SourceTarget, Stores,
    block_on,
};

/// In byte order, which is not that of a walk: `a-b` sorts before `a/`.
const VISIBLE: [&str; 13] = [
    "#1.csv",
    "100%.csv",
    "Z.csv",
    "[foo].csv",
    "_k=1/x.csv",
    "a b.csv",
    "a%20b.csv",
    "a-b.csv",
    "a/1.json",
    "a/deep/2.csv",
    "f.csv",
    "é.csv",
    "日本/語.csv",
];
const HIDDEN: [&str; 3] = [".part.crc", "_SUCCESS", "_temporary/0/x.csv"];

fn suite(stores: &Stores, root: &Location, put: impl Fn(&str, &str)) {
    for name in VISIBLE.iter().chain(&HIDDEN) {
        put(&format!("t/{name}"), name);
    }
    put("t/marker", "");
    put("t2/other.csv", "x");
    let base = root.join("t");
    let find = |discovery: SourceDiscovery, target: SourceTarget| {
        let units = discovery.discover(&target, stores)?;
        Ok::<Vec<_>, SourceError>(
            units
                .iter()
                .map(|it| it.location.relative_to(&base).unwrap().to_owned())
                .collect(),
        )
    };
    let text = |path: &str| SourceTarget::from(format!("{base}{path}"));
    let plain = SourceDiscovery::new;

    assert_eq!(find(plain(), text("")).unwrap(), VISIBLE);
    for name in VISIBLE {
        assert_eq!(find(plain(), text(&format!("/{name}"))).unwrap(), [name]);
        assert_eq!(stores.read(&base.join(name)).unwrap(), name);
    }
    assert_eq!(find(plain(), text("/[fg].csv")).unwrap(), ["f.csv"]);
    assert_eq!(
        find(plain(), text("/*/*.csv")).unwrap(),
        ["_k=1/x.csv", "日本/語.csv"]
    );
    assert_eq!(
        find(plain(), text("/a/**/*.{csv,json}")).unwrap(),
        ["a/1.json", "a/deep/2.csv"]
    );
    let listed = SourceTarget::Files(
        ["f.csv", "_SUCCESS", "f.csv"]
            .map(|it| base.join(it))
            .into(),
    );
    assert_eq!(find(plain(), listed).unwrap(), ["_SUCCESS", "f.csv"]);

    assert_eq!(
        find(plain().recursive(false), text("/a")).unwrap(),
        ["a/1.json"]
    );
    assert_eq!(
        find(plain().file_filter("*.json"), text("/")).unwrap(),
        ["a/1.json"]
    );
    assert_eq!(
        find(plain().hidden_files(true), text("")).unwrap().len(),
        VISIBLE.len() + HIDDEN.len() + 1
    );

    assert!(matches!(
        find(plain(), text("/none.csv")),
        Err(SourceError::NotFound { .. })
    ));
    assert!(matches!(
        find(plain(), text("/*.orc")),
        Err(SourceError::NoUnits { .. })
    ));
    for refused in [
        find(plain().expansion(ParseUnitExpansion::Single), text("")),
        find(
            plain().expansion(ParseUnitExpansion::ArchiveMembers),
            text("/f.csv"),
        ),
        find(plain().recursive(true), text("/f.csv")),
    ] {
        assert!(
            matches!(refused, Err(SourceError::Unsupported { .. })),
            "{refused:?}"
        );
    }

    let unit = stores.stat(&base.join("f.csv")).unwrap();
    assert_eq!(stores.read_unit(&unit, 1..99).unwrap(), ".csv");
    put("t/f.csv", "longer");
    assert!(
        stores
            .read_unit(&unit, 0..2)
            .unwrap_err()
            .to_string()
            .contains("changed")
    );

    // More than one probe of a listing can see.
    (0..1100).for_each(|it| put(&format!("many/{}/{it}.csv", it % 70), "x"));
    let many = root.join("many");
    assert_eq!(
        Folder::new(many.clone())
            .list(stores)
            .unwrap()
            .folders
            .len(),
        70
    );
    assert_eq!(
        plain()
            .discover(&format!("{many}/*/*.csv").into(), stores)
            .unwrap()
            .len(),
        1100
    );
}

#[test]
fn local() {
    let folder = tempfile::tempdir().unwrap();
    suite(
        &Stores::default(),
        &Location::from_path(folder.path()).unwrap(),
        |name, content| {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        },
    );
}

#[test]
fn in_memory() {
    let root = Location::parse("memory://lake").unwrap();
    let stores = Stores::default().with_store(&root, Arc::new(InMemory::new()));
    suite(&stores, &root, |name, content| {
        let (store, path) = stores.resolve(&root.join(name)).unwrap();
        block_on(store.put(&path, content.to_owned().into())).unwrap();
    });
}

#[test]
fn s3_with_short_pages_and_failures() {
    let server = S3Server::start();
    server.inject(Fault::PageSize(11));
    server.inject(Fault::Unavailable { every: 41 });
    server.inject(Fault::Cut { every: 37 });
    suite(
        &server.stores(),
        &Location::parse("s3://lake").unwrap(),
        |name, content| {
            server.put(&format!("lake/{name}"), content.to_owned());
        },
    );
}

#[test]
fn a_denied_folder_fails_a_glob() {
    let server = S3Server::start();
    server.put("lake/t/a.csv", "x");
    server.inject(Fault::Denied("lake/t/".into()));
    let found = SourceDiscovery::new().discover(&"s3://lake/t/*.csv".into(), &server.stores());
    assert!(
        matches!(found, Err(SourceError::Denied { .. })),
        "{found:?}"
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_without_looping() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for name in ["t", "other"] {
        std::fs::create_dir(path(name)).unwrap();
    }
    std::fs::write(path("other/a.csv"), "x").unwrap();
    std::os::unix::fs::symlink(path("other"), path("t/out")).unwrap();
    std::os::unix::fs::symlink(path("t"), path("other/back")).unwrap();
    let units = SourceDiscovery::new()
        .discover(&path("t").into(), &Stores::default())
        .unwrap();
    assert_eq!(units.len(), 1);
}

#[tokio::test]
async fn blocking_calls_work_inside_a_runtime() {
    let server = S3Server::start();
    server.put("lake/a", "x");
    assert_eq!(
        server
            .stores()
            .read(&"s3://lake/a".parse().unwrap())
            .unwrap(),
        "x"
    );
}
