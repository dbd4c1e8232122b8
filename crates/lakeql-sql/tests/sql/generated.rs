//! Seeded random text: queries whose rewrite is known, and damaged ones that must not panic.
//!
//! `LAKEQL_FUZZ_CASES` sets how many of each are tried.

use lakeql_sql::{
    classify_tokens, parse_query, parse_statement, private_alias, rewrite, split_statements,
};
use rand::prelude::*;

const TABLES: &[&str] = &["prod.ventes.été", "prod.\"v1.2\".orders", "日本.items"];

/// Ways to write each table: the canonical name, the schema as written, and the last part.
const SPELLINGS: &[(usize, &str, &str)] = &[
    (0, "", "ÉTÉ"),
    (0, "prod.ventes.", "été"),
    (1, "", "orders"),
    (1, "`v1.2`.", "\"orders\""),
    (2, "", "Items"),
    (2, "日本.", "items"),
];

const GAPS: &[&str] = &[
    " ",
    "\r\n",
    "\n\t",
    "\r",
    " /* orders 𝄞 */ ",
    " -- FROM été\r\n",
    " /*! items\n/* é */ */ ",
];

fn cases() -> u64 {
    std::env::var("LAKEQL_FUZZ_CASES").map_or(500, |cases| cases.parse().unwrap())
}

/// Writes a query and its expected rewrite side by side.
struct Writer {
    random: StdRng,
    sql: String,
    expected: String,
    ctes: Vec<String>,
}

impl Writer {
    fn query_for(seed: u64) -> Self {
        let random = StdRng::seed_from_u64(seed);
        let mut writer = Self {
            random,
            sql: String::new(),
            expected: String::new(),
            ctes: Vec::new(),
        };
        writer.query(3);
        writer
    }

    fn differing(&mut self, sql: &str, expected: &str) {
        let gap = GAPS.choose(&mut self.random).unwrap();
        self.sql.extend([sql, gap]);
        self.expected.extend([expected, gap]);
    }

    fn words(&mut self, words: &str) {
        words.split(' ').for_each(|word| self.differing(word, word));
    }

    fn subquery(&mut self, depth: u32) {
        self.words("(");
        self.query(depth - 1);
        self.words(")");
    }

    fn query(&mut self, depth: u32) {
        let outer_ctes = self.ctes.len();
        for at in 0..self.random.random_range(0..=depth.min(2)) {
            let name = ["Orders", "été", "items"][(depth + at) as usize % 3];
            self.words(&format!("{} {name} AS", if at == 0 { "WITH" } else { "," }));
            self.subquery(depth);
            self.ctes.push(name.to_lowercase());
        }
        let &(table, schema, last) = SPELLINGS.choose(&mut self.random).unwrap();
        let is_cte = schema.is_empty() && self.ctes.contains(&last.to_lowercase());
        let has_alias: bool = self.random.random();
        self.words("SELECT 'é;orders''' AS orders ,");
        if !has_alias {
            self.differing(&format!("{schema}{last}.id,"), &format!("{last}.id,"));
        }
        self.words("1 FROM");
        let alias = private_alias(&TABLES[table].parse().unwrap());
        let expected = match (is_cte, has_alias) {
            (true, _) => last.to_owned(),
            (false, true) => format!("\"{alias}\""),
            (false, false) => format!("\"{alias}\" AS {last}"),
        };
        self.differing(&format!("{schema}{last}"), &expected);
        if has_alias {
            self.words("t");
        }
        for clause in ["CROSS JOIN", "WHERE id IN", "UNION ALL"] {
            if depth > 0 && self.random.random_bool(0.3) {
                self.words(clause);
                self.subquery(depth);
            }
        }
        self.ctes.truncate(outer_ctes);
    }
}

#[test]
fn the_rewrite_changes_table_names_and_nothing_else() {
    let index = crate::index(TABLES);
    for seed in 0..cases() {
        let Writer { sql, expected, .. } = Writer::query_for(seed);
        let rewritten = rewrite(&sql, &index).unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert_eq!(rewritten.sql(), expected, "seed {seed}");
    }
}

#[test]
fn damaged_text_gives_a_rewrite_that_parses_or_an_error_inside_it() {
    const PIECES: &[&str] = &[
        "",
        "(",
        ")",
        "[",
        "]",
        "{",
        ".",
        ".*",
        ",",
        ";",
        "'",
        "\"",
        "`",
        "/*",
        "--",
        "$",
        "?",
        "->",
        "::",
        "é",
        "\0",
        " AS ",
        " FROM ",
        " TABLE ",
        " VERSION AS OF 1 ",
        " TIMESTAMP AS OF ",
        " AT (",
        " FILTER (",
        " IS DISTINCT FROM ",
        " orders ",
        " 日本.items",
        "COPY ",
        " TO ",
        "DESCRIBE ",
        "CREATE VIEW ",
        " LATERAL ",
        " SELECT ",
        " JOIN ",
    ];
    let index = crate::index(TABLES);
    for seed in 0..4 * cases() {
        let Writer {
            mut sql,
            mut random,
            ..
        } = Writer::query_for(seed);
        for _ in 0..random.random_range(1..3) {
            let start = sql.floor_char_boundary(random.random_range(0..=sql.len()));
            let end = sql.floor_char_boundary(start + random.random_range(0..8));
            sql.replace_range(start..end, PIECES.choose(&mut random).unwrap());
        }
        let covered: usize = classify_tokens(&sql)
            .iter()
            .map(|(_, bytes)| sql[bytes.clone()].len())
            .sum();
        assert_eq!(covered, sql.len(), "{sql}");
        let mut errors: Vec<_> = parse_statement(&sql).err().into_iter().collect();
        assert!(
            split_statements(&sql)
                .into_iter()
                .all(|bytes| sql.get(bytes).is_some()),
            "{sql}"
        );
        match rewrite(&sql, &index) {
            Ok(rewritten) => assert_eq!(
                parse_query(rewritten.sql()).err(),
                None,
                "{sql}\n{}",
                rewritten.sql()
            ),
            Err(error) => errors.push(error),
        }
        assert!(
            errors
                .into_iter()
                .filter_map(|error| error.span)
                .all(|bytes| sql.get(bytes).is_some()),
            "{sql}"
        );
    }
}
