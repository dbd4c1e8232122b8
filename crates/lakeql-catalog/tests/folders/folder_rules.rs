//! Which folders and files are tables, and what they are called.

use std::fs;

use lakeql_catalog::{
    Discovery, DiscoveryError, OnError, OpenContext, RegisterOptions, describe_table,
    discover_lake, open_path,
};
use lakeql_fixtures::S3Server;
use lakeql_format::FileReader;
use lakeql_table::TimeTravel;
use tempfile::TempDir;

/// A folder `lake` whose files each hold one row of CSV.
struct Lake(TempDir);

impl Lake {
    fn new(files: &str) -> Self {
        let lake = Self(tempfile::tempdir().unwrap());
        files
            .split_whitespace()
            .for_each(|name| lake.put(name, "a\n1\n"));
        lake
    }

    fn path(&self, name: &str) -> String {
        format!("{}/lake/{name}", self.0.path().display())
    }

    fn put(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).rsplit_once('/').unwrap().0).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn discover(&self, root: &str, options: RegisterOptions) -> Result<Discovery, DiscoveryError> {
        discover_lake(&self.path(root), &options, &OpenContext::default())
    }

    fn only_table(&self) -> lakeql_catalog::TableDescriptor {
        self.discover("", RegisterOptions::new())
            .unwrap()
            .tables
            .remove(0)
    }
}

fn names(found: &Discovery) -> String {
    let names: Vec<_> = found
        .tables
        .iter()
        .map(|it| format!("{}:{}", it.name, it.format))
        .collect();
    names.join(" ")
}

#[test]
fn the_rules_are_the_same_on_disk_and_in_a_bucket() {
    const UUID: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";
    let shards = format!(
        "t/part-00000-{UUID}-c000.csv t/data.csv t/data_0.csv t/7.csv.gz t/2024-01-15.csv t/{UUID}-0.csv t/T_2.CSV \
         t/part.3.csv t/00000-0-{UUID}.csv t/20240115T120000Z.csv t/000000_0_copy_1 t/README.md t/docs/schema.yml"
    );
    for (files, expected) in [
        (&*shards, "t:csv"),
        (
            "s/t/_delta_log/0.json s/t/metadata/v1.metadata.json s/t/x.csv",
            "s.t:delta",
        ),
        (
            "t/metadata/00001-a.metadata.json t/data/x.parquet",
            "t:iceberg",
        ),
        ("t/metadata/notes.json", "t.metadata.notes:json"),
        (
            "h/.hoodie/x h/0.parquet a/k=1/delta_1_1/bucket_0 s/_spark_metadata/0",
            "a:hive_acid h:hudi s:spark_stream",
        ),
        (
            "t/_SUCCESS t/.part-0.parquet.crc t/_temporary/0/x.csv t/part-0.snappy.parquet",
            "t:parquet",
        ),
        ("t/_SUCCESS t/output", "t:files"),
        ("t/_k=1/0.csv u/2024/01/15/data.json", "t:csv u:json"),
        (
            "dumps/customers_2024-01-01.csv survey/table_1.csv",
            r#"dumps."customers_2024-01-01":csv survey.table_1:csv"#,
        ),
        (
            "tpch/part.parquet tpch/partsupp.parquet",
            "tpch.part:parquet tpch.partsupp:parquet",
        ),
        ("t/0.csv t/1.json", r#"t."0":csv t."1":json"#),
        (
            "t/0.csv t/2024/_delta_log/0.json",
            r#"t."0":csv t."2024":delta"#,
        ),
        ("t/0.csv t/old/0.csv", r#"t."0":csv t.old:csv"#),
        ("2023.csv 2024.csv", r#""2023":csv "2024":csv"#),
        ("k=1/part-0.csv", "lake:csv"),
        ("_SUCCESS part-0.csv", "lake:csv"),
        ("_delta_log/0.json", "lake:delta"),
        (
            "a.csv a.csv.gz a.parquet b.csv b/0.csv",
            "a_csv:csv a_csv_gz:csv a_parquet:parquet b:csv b_csv:csv",
        ),
        (
            "sales.db/x.csv v1.2/y.z.tsv",
            r#"sales.x:csv "v1.2"."y.z":csv"#,
        ),
    ] {
        let (lake, server) = (Lake::new(files), S3Server::start());
        assert_eq!(
            names(&lake.discover("", RegisterOptions::new()).unwrap()),
            expected
        );
        server.upload(lake.path(""), "bucket/lake");
        let context = OpenContext {
            reader: FileReader::new(server.stores()),
            ..OpenContext::default()
        };
        assert_eq!(
            names(&discover_lake("s3://bucket/lake", &RegisterOptions::new(), &context).unwrap()),
            expected
        );
    }
}

#[test]
fn prefixes_filters_and_the_report() {
    let lake = Lake::new("sales/orders.csv sales/tmp_1.csv hr/pay.csv notes.md");
    let found = lake
        .discover(
            "",
            RegisterOptions::new()
                .logical_prefix("prod")
                .include("sales.*")
                .exclude("**.tmp_*"),
        )
        .unwrap();
    assert_eq!(
        (&*names(&found), found.named_by_user),
        ("prod.sales.orders:csv", false)
    );
    assert_eq!(found.unclaimed[0].file_name(), "notes.md");

    assert_eq!(
        names(&lake.discover("hr/pay.csv", RegisterOptions::new()).unwrap()),
        "pay:csv"
    );
    let found = lake
        .discover("hr/pay.csv", RegisterOptions::new().logical_prefix("a.b"))
        .unwrap();
    assert_eq!((&*names(&found), found.named_by_user), ("a.b:csv", true));

    assert!(matches!(
        lake.discover("none", RegisterOptions::new()),
        Err(DiscoveryError::Source(_))
    ));
    assert!(matches!(
        lake.discover("*/*.csv", RegisterOptions::new()),
        Err(DiscoveryError::UnnamedGlob { .. })
    ));
    assert!(matches!(
        Lake::new("notes.md").discover("", RegisterOptions::new()),
        Err(DiscoveryError::NoTables { .. })
    ));
}

#[test]
fn a_table_that_is_too_deep_says_what_would_settle_it() {
    let lake = Lake::new("a/b/c/d/e.csv a/b/c/d.csv");
    let Err(DiscoveryError::TooDeep { root, exclude, .. }) =
        lake.discover("", RegisterOptions::new())
    else {
        panic!("the table has five parts");
    };
    assert_eq!(root, lake.path("a"));
    assert_eq!(
        lake.discover("a", RegisterOptions::new())
            .unwrap()
            .tables
            .len(),
        2
    );
    assert_eq!(
        lake.discover("", RegisterOptions::new().exclude(exclude))
            .unwrap()
            .tables
            .len(),
        1
    );
    let found = lake
        .discover("", RegisterOptions::new().on_error(OnError::Skip))
        .unwrap();
    assert_eq!(found.skipped[0].path, lake.path("a/b/c/d/e.csv"));
}

#[test]
fn two_tables_never_share_a_name() {
    let found = Lake::new("a.csv a.json a_csv.json").discover("", RegisterOptions::new());
    assert!(matches!(found, Err(DiscoveryError::SameName { .. })));
}

#[test]
fn a_table_is_whole_or_refused() {
    let error = |lake: &Lake| {
        lake.only_table()
            .opener
            .open(None)
            .err()
            .unwrap()
            .to_string()
    };
    assert!(error(&Lake::new("t/.hoodie/x")).contains("a Hudi table"));
    assert!(error(&Lake::new("t/part-0.csv t/part-1.csv.bz2")).contains("part-1.csv.bz2"));
    let lake = Lake::new("t/1.csv");
    lake.put("t/2.csv", "b\n1\n");
    assert!(error(&lake).contains("share no column"));

    let chosen = describe_table(
        "t".parse().unwrap(),
        lake.path("t/*.csv"),
        &RegisterOptions::new(),
        &OpenContext::default(),
    );
    assert_eq!(
        chosen.unwrap().tables[0]
            .opener
            .open(None)
            .unwrap()
            .schema()
            .len(),
        2
    );
    let error = lake
        .only_table()
        .opener
        .open(Some(&TimeTravel::Version(1)))
        .err()
        .unwrap();
    assert!(error.to_string().contains("no earlier versions"));

    let lake = Lake::new("0.parquet t/_delta_log/0.json");
    let error = open_path(lake.path(""), None, &OpenContext::default())
        .err()
        .unwrap();
    assert!(error.to_string().contains("a table of its own"));
}

#[test]
fn a_folder_of_shards_stays_fresh() {
    let lake = Lake::new("t/k=1/0.csv");
    let table = lake.only_table().opener.open(None).unwrap();
    lake.put("t/notes.md", "");
    assert!(table.refresh().unwrap().is_none());
    lake.put("t/k=2/0.csv", "a\n2\n");
    assert_eq!(
        table.refresh().unwrap().unwrap().exact_rows().unwrap(),
        Some(2)
    );
    lake.put("t/customers.csv", "a\n3\n");
    assert!(
        table
            .refresh()
            .err()
            .unwrap()
            .to_string()
            .contains("FLUSH TABLES")
    );
}

#[test]
fn read_options_reach_the_tables_that_match() {
    let options = RegisterOptions::new().read_option("sales.*", "all_text", "true");
    let found = Lake::new("hr/a.csv sales/a.csv");
    let tables = found.discover("", options).unwrap().tables;
    let is_text = tables.iter().map(|it| {
        it.opener
            .open(None)
            .unwrap()
            .schema()
            .get("a")
            .unwrap()
            .is_string()
    });
    assert!(is_text.eq([false, true]));
}
