//! Damaged statements, and calls with odd arguments, give a result or a clear error.
//!
//! `LAKEQL_FUZZ_CASES` makes the run longer.

use std::collections::BTreeSet;

use lakeql::sql::classify_tokens;
use lakeql::{Engine, ErrorKind};
use rand::prelude::*;

use crate::lake::Lake;

const SEEDS: &[&str] = &[
    "SELECT c.name, sum(o.total) AS t FROM sales.orders o LEFT JOIN customers c USING (customer_id) GROUP BY ALL HAVING t > 1 ORDER BY 2 DESC LIMIT 3 OFFSET 1",
    "WITH a (n) AS (VALUES (1), (NULL)) SELECT n, n IN (SELECT id FROM eu.items), (SELECT max(id) FROM orders WHERE id > a.n) FROM a",
    "SELECT id, rank() OVER w, sum(total) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM orders WINDOW w AS (PARTITION BY customer_id ORDER BY total) QUALIFY id <> 2",
    "SELECT * EXCLUDE (id) REPLACE (total * 1.5 AS total) FROM orders WHERE EXISTS (FROM us.items WHERE us.items.id = orders.id) UNION ALL BY NAME FROM customers",
    "SELECT CASE WHEN id % 2 = 0 THEN 'é' || id::VARCHAR ELSE upper(substr('abc', id, 2)) END, [id, 2][1], {'a': id}.a, coalesce(total, -1) / 0 FROM orders",
    "SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, date_trunc('day', TIMESTAMP '2024-01-01 10:00:00'), round(1.255, 2), TRY_CAST('x' AS DECIMAL(5, 2)), regexp_matches(name, '^A') FROM customers WHERE name LIKE '%a'",
    "SELECT customer_id, id, count(DISTINCT total) FILTER (WHERE id > 1), string_agg(id, ',' ORDER BY id) FROM orders GROUP BY ROLLUP (customer_id, id)",
    "SELECT DISTINCT ON (o.id) o.id, u FROM orders o FULL JOIN eu.items i ON o.id < i.id, UNNEST([1, 2]) AS x (u) ORDER BY o.id NULLS FIRST",
    "CREATE OR REPLACE VIEW v (a) AS SELECT id FROM orders EXCEPT SELECT id FROM eu.items",
    "EXPLAIN ANALYZE FROM information_schema.columns WHERE table_name IN ('orders', 'v')",
    "SUMMARIZE SELECT id, total > 1 FROM orders",
    "DESCRIBE orders VERSION AS OF 1",
    "SHOW TABLES FROM sales LIKE 'o%'",
];

fn tokens(sql: &str) -> Vec<&str> {
    let tokens = classify_tokens(sql)
        .into_iter()
        .map(|(_, bytes)| &sql[bytes]);
    tokens.filter(|token| *token != " ").collect()
}

fn mutated(random: &mut StdRng) -> String {
    let mut words = tokens(SEEDS.choose(random).unwrap());
    for _ in 0..random.random_range(1..=2) {
        let others = tokens(SEEDS.choose(random).unwrap());
        let (at, other) = (
            random.random_range(0..words.len()),
            *others.choose(random).unwrap(),
        );
        let values = [
            "NULL",
            "0",
            "-1",
            "''",
            "1e308",
            "9223372036854775807",
            "[]",
            "id",
            "true",
        ];
        let value = *values.choose(random).unwrap();
        match random.random_range(0..6) {
            0 => _ = words.remove(at),
            1 => words.insert(at, other),
            2 => words[at] = other,
            _ => {
                let is_value = |word: &&mut &str| {
                    word.starts_with(|c: char| c == '\'' || c.is_ascii_digit())
                        || ["id", "total"].contains(word)
                };
                words
                    .iter_mut()
                    .filter(is_value)
                    .choose(random)
                    .into_iter()
                    .for_each(|it| *it = value);
            }
        }
    }
    words.join(" ").replace(" . ", ".")
}

fn fault(engine: &Engine, sql: &str) -> Option<String> {
    let error = engine.query(sql).err()?;
    let is_placed = error.span().is_none_or(|span| sql.get(span).is_some());
    let is_clear =
        error.kind() != ErrorKind::Internal && !format!("{error:?}").contains("__lakeql");
    (!is_placed || !is_clear).then(|| format!("{sql}\n  {error:?}"))
}

fn fuzz(engine: &Engine, mut statement: impl FnMut(&mut StdRng) -> String) {
    let cases = std::env::var("LAKEQL_FUZZ_CASES").map_or(600, |it| it.parse().unwrap());
    let mut random = StdRng::seed_from_u64(6);
    let faults: Vec<_> = (0..cases)
        .filter_map(|_| fault(engine, &statement(&mut random)))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Every function that the `.slt` files call.
fn functions() -> Vec<String> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sql");
    let mut names = BTreeSet::new();
    for file in std::fs::read_dir(folder).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let before_brackets = text.split('(').filter_map(|before| {
            before
                .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        });
        let is_name = |word: &&str| word.starts_with(char::is_lowercase);
        names.extend(before_brackets.filter(is_name).map(str::to_owned));
    }
    names.into_iter().collect()
}

#[test]
fn no_mutation_panics_or_leaks_an_alias() {
    let lake = Lake::sample();
    fuzz(&lake.engine(), mutated);
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let engine = Engine::new();
    let table = "CREATE TABLE t (i, f, m, s, d, l) AS VALUES \
        (0, 0.0::DOUBLE, 0.00, '', DATE '0001-01-01', []), \
        (-9223372036854775807, 'nan'::DOUBLE, -99999999.99, 'é😀%', DATE '9999-12-31', [NULL, 1]), \
        (NULL, NULL, NULL, NULL, NULL, NULL)";
    engine.query(table).unwrap();
    let arguments: Vec<_> =
        "i|f|m|s|d|l|s|i|NULL|0|-1|2|40|9223372036854775807|1e308|0.5|''|'é'|'%'|\
        '$.a'|'day'|true|[]|['a']|{'a': i}|d::TIMESTAMP|INTERVAL 99999 YEAR|x -> x"
            .split('|')
            .collect();
    let functions = functions();
    fuzz(&engine, |random| {
        let count = *[1, 1, 2, 2, 2, 3].choose(random).unwrap();
        let chosen: Vec<_> = (0..count)
            .map(|_| *arguments.choose(random).unwrap())
            .collect();
        let call = format!(
            "{}({})",
            functions.choose(random).unwrap(),
            chosen.join(", ")
        );
        let ending = [
            "FROM t",
            "FROM t",
            "FROM t WHERE i > 0",
            "OVER (ORDER BY i) FROM t",
        ];
        format!("SELECT {call} {}", ending.choose(random).unwrap())
    });
}
