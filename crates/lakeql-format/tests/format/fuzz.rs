//! Seeded random input for each decoder. `LAKEQL_FUZZ_CASES` makes a run longer.

use lakeql_format::{OutputFormat, WriteOptions};
use polars::prelude::{Column, DataFrame, df};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::scratch::{Scratch, encode, rows, show};

fn rounds(test: impl Fn(&Scratch, &mut StdRng)) {
    let count = std::env::var("LAKEQL_FUZZ_CASES").map_or(400, |it| it.parse().unwrap());
    let scratch = Scratch::new();
    (0..count).for_each(|seed| test(&scratch, &mut StdRng::seed_from_u64(seed)));
}

fn soup(random: &mut StdRng, pieces: &[&str], most: usize) -> String {
    (0..random.random_range(0..=most))
        .map(|_| *pieces.choose(random).unwrap())
        .collect()
}

const CSV_PIECES: [&str; 24] = [
    ",",
    ",",
    ";",
    "\t",
    "\"",
    "\"\"",
    "\n",
    "\n",
    "\r\n",
    "\r",
    " ",
    "\\",
    "#",
    "a",
    "é",
    "0",
    "1",
    "12",
    ".",
    "-",
    "NA",
    "2024-01-02",
    "3/4/2024",
    "long enough to cross a lane",
];

#[test]
fn any_text_survives_a_round_trip() {
    rounds(|scratch, random| {
        let height = random.random_range(1..12);
        let mut column = |name: &str| {
            let cells = (0..height).map(|_| {
                random
                    .random_bool(0.9)
                    .then(|| soup(random, &CSV_PIECES, 6))
            });
            Column::new(name.into(), cells.collect::<Vec<_>>())
        };
        let ids = Column::new(
            "id".into(),
            (0..height).map(|it| it.to_string()).collect::<Vec<_>>(),
        );
        let table = DataFrame::new(height, vec![column("a"), ids, column("b")]).unwrap();
        let mut options = WriteOptions::new(OutputFormat::Csv);
        options.delimiter = *b",;\t|".choose(random).unwrap();
        scratch.put("t.csv", encode(&table, options));
        assert_eq!(scratch.read("t.csv", &[("all_text", "true")]), show(&table));
        scratch.put(
            "t.json",
            encode(
                &table,
                *[OutputFormat::Json, OutputFormat::Jsonl]
                    .choose(random)
                    .unwrap(),
            ),
        );
        assert_eq!(
            scratch.read("t.json", &[("types", "a TEXT, b TEXT")]),
            show(&table)
        );
    });
}

#[test]
fn any_double_survives_a_round_trip() {
    rounds(|scratch, random| {
        let mut number = |_| match random.random_range(0..3) {
            0 => f64::from_bits(random.random::<u64>() & !(1 << 62)),
            1 => random.random::<f64>() * 10f64.powi(random.random_range(-8..20)),
            _ => f64::from(random.random::<i32>()) / 100.0,
        };
        let table = df!("x" => (0..30).map(&mut number).collect::<Vec<_>>()).unwrap();
        for (name, format) in [
            ("t.csv", OutputFormat::Csv),
            ("t.json", OutputFormat::Jsonl),
        ] {
            scratch.put(name, encode(&table, format));
            assert_eq!(scratch.read(name, &[]), show(&table));
        }
    });
}

/// A file that opens has been inferred whole, so its scan must succeed and agree on the count.
fn assert_consistent(scratch: &Scratch, name: &str, text: &str, options: &[(&str, &str)]) {
    scratch.put(name, text);
    if let Ok(table) = scratch.open(name, options) {
        let read =
            rows(&*table).unwrap_or_else(|error| panic!("{text:?} with {options:?}: {error}"));
        assert_eq!(
            Some(read.height() as u64),
            table.exact_rows().unwrap(),
            "{text:?}"
        );
        assert_eq!(*read.schema(), table.schema(), "{text:?}");
    }
}

#[test]
fn random_csv_is_read_or_refused() {
    let options = [
        ("comment", "#"),
        ("escape", "\\"),
        ("trim", "true"),
        ("malformed_rows", "skip"),
        ("malformed_rows", "pad"),
        ("skip", "1"),
        ("header", "false"),
    ];
    rounds(|scratch, random| {
        let count = random.random_range(0..3);
        let options: Vec<_> = options.choose_multiple(random, count).copied().collect();
        assert_consistent(scratch, "t.csv", &soup(random, &CSV_PIECES, 40), &options);
    });
}

/// A comment mark that never occurs turns off the tokenizer's counting of quotes.
#[test]
fn counting_quotes_agrees_with_following_them() {
    rounds(|scratch, random| {
        let pieces = [
            "\"a,b\",",
            "\"\"\"\n\",",
            "x,",
            "x\"y,",
            "x\"\"y,",
            "\"\",",
            "\"z\"\n",
            "z\r\n",
            "\"z\" ,",
            "words,",
        ];
        let text = soup(random, &pieces, 60) + &soup(random, &CSV_PIECES, 2);
        scratch.put("t.csv", format!("{}\n{text}", ["h"; 70].join(",")));
        let options = [
            ("delimiter", ","),
            ("skip", "0"),
            ("malformed_rows", "pad"),
            ("comment", "~"),
        ];
        assert_eq!(
            scratch.read("t.csv", &options[..3]),
            scratch.read("t.csv", &options),
            "{text:?}"
        );
    });
}

#[test]
fn random_values_fit_their_inferred_type() {
    let pieces = [
        "1",
        "12",
        "123",
        "000",
        "0",
        "9007199254740993",
        ".",
        ",",
        " ",
        "'",
        "-",
        "+",
        "e",
        "/",
        ":",
        "13",
        "2024",
        "2024-01-02",
        "T03:04",
        ":05",
        ".123456789",
        "Z",
        "Jan",
        " PM",
        "inf",
        "\u{a0}",
    ];
    rounds(|scratch, random| {
        let width = 20;
        let mut line = |_| {
            (0..width)
                .map(|_| soup(random, &pieces, 4))
                .collect::<Vec<_>>()
                .join(";")
                + "\n"
        };
        let text: String = (0..2).map(&mut line).collect();
        assert_consistent(
            scratch,
            "t.csv",
            &text,
            &[("header", "false"), ("delimiter", ";")],
        );
    });
}

#[test]
fn random_json_is_read_or_refused() {
    fn value(random: &mut StdRng, depth: usize) -> String {
        let leaves = [
            "null",
            "true",
            "1",
            "-0",
            "2.5",
            "1e999",
            "123456789012345678901",
            "0.12345678901234567890123",
            "\"x\"",
            "\"\"",
            "\"2024-01-02\"",
            "\"\\n\"",
        ];
        let count = random.random_range(0..3);
        match random.random_range(if depth == 0 {
            0..1
        } else if depth < 4 {
            0..4
        } else {
            2..4
        }) {
            0 => {
                let members = (0..count).map(|_| {
                    format!(
                        "\"{}\":{}",
                        ["a", "b", "A", ""].choose(random).unwrap(),
                        value(random, depth + 1)
                    )
                });
                format!("{{{}}}", members.collect::<Vec<_>>().join(","))
            }
            1 => format!(
                "[{}]",
                (0..count)
                    .map(|_| value(random, depth + 1))
                    .collect::<Vec<_>>()
                    .join(",")
            ),
            _ => leaves.choose(random).unwrap().to_string(),
        }
    }
    rounds(|scratch, random| {
        let records: Vec<_> = (0..3).map(|_| value(random, 0)).collect();
        let mut text = if random.random() {
            records.join("\n")
        } else {
            format!("[{}]", records.join(","))
        };
        assert_consistent(scratch, "t.json", &text, &[]);
        let at = random.random_range(0..text.len());
        text.replace_range(
            at..=at,
            &soup(random, &["{", "]", "\"", ",", "\\", "\n", "é"], 2),
        );
        assert_consistent(scratch, "t.json", &text, &[]);
    });
}
