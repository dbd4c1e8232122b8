//! What is timed: a lake, and one query or a suite of them.

pub struct Workload {
    pub name: String,
    /// The lake's name, which `lakes.py` or `tpc.py` knows how to write.
    pub lake: String,
    pub format: &'static str,
    pub on_s3: bool,
    pub queries: Queries,
}

#[derive(Clone, Copy)]
pub enum Queries {
    One(&'static str),
    Suite(&'static str),
    /// A folder of queries beside the benchmark's scripts, in DuckDB's dialect.
    Own(&'static str),
}

const FIND: &str = "SELECT count(*), sum(amount) FROM table1234 WHERE id % 2 = 0";

/// On a table of 5,000 files, each one day with 1,000 consecutive ids.
const ON_MANY_FILES: [(&str, &str); 4] = [
    (
        "row",
        "SELECT id, day, category, amount FROM events WHERE id = 2345678",
    ),
    (
        "range",
        "SELECT count(*), sum(amount) FROM events WHERE day BETWEEN 2500 AND 2509",
    ),
    ("count", "SELECT count(*) FROM events"),
    (
        "group",
        "SELECT category, count(*), sum(amount) FROM events GROUP BY category ORDER BY category",
    ),
];

const ON_CSV: &str = "SELECT l_returnflag, l_linestatus, count(*), sum(l_extendedprice) \
    FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' \
    GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus";

pub fn all() -> Vec<Workload> {
    let workload = |name: &str, data: &str, format, on_s3, queries| Workload {
        name: if on_s3 {
            format!("s3/{name}")
        } else {
            name.to_owned()
        },
        lake: format!(
            "{data}-{format}{}",
            if on_s3 && format == "iceberg" {
                "-s3"
            } else {
                ""
            }
        ),
        format,
        on_s3,
        queries,
    };
    let on_every_store = |on_s3| {
        let mut workloads = Vec::new();
        for format in ["delta", "iceberg"] {
            workloads.extend(ON_MANY_FILES.map(|(name, sql)| {
                workload(
                    &format!("{format}/{name}"),
                    "files",
                    format,
                    on_s3,
                    Queries::One(sql),
                )
            }));
        }
        workloads.extend(["parquet", "delta", "iceberg"].map(|format| {
            workload(
                &format!("tpch/{format}"),
                "tpch",
                format,
                on_s3,
                Queries::Suite("tpch"),
            )
        }));
        workloads
    };
    let mut all = vec![workload("find", "many", "delta", false, Queries::One(FIND))];
    all.extend(on_every_store(false));
    all.push(workload(
        "csv",
        "lineitem",
        "csv",
        false,
        Queries::One(ON_CSV),
    ));
    all.push(workload(
        "tpcds",
        "tpcds",
        "parquet",
        false,
        Queries::Suite("tpcds"),
    ));
    all.push(workload(
        "features",
        "tpch",
        "parquet",
        false,
        Queries::Own("features"),
    ));
    all.extend(on_every_store(true));
    all
}
