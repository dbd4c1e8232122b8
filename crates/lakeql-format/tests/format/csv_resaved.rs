//! One table, saved in the ways that people and spreadsheets save it, alone and combined.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::scratch::{gzip, read_file};

const CLEAN: &str = "name:str|zip:str|amount:f64|units:i64|day:date \
    / Zoë \"Z\"|02134|1234.5|12000|2024-03-04 / Li, Wei|10001|-7.25|3|2023-12-25 / NULL|00501|1000000.0|NULL|2024-01-09";

const ROWS: [[&str; 5]; 3] = [
    ["Zoë \"Z\"", "02134", "1_234^5", "12_000", "2024 03 04 Mar"],
    ["Li, Wei", "10001", "-7^25", "3", "2023 12 25 Dec"],
    ["", "00501", "1_000_000^00", "", "2024 01 09 Jan"],
];

fn resave(random: &mut StdRng) -> (String, Vec<u8>) {
    let mut pick = |choices: &[&'static str]| *choices.choose(random).unwrap();
    let delimiter = pick(&[",", ";", "\t", "|"]);
    let line_end = pick(&["\n", "\r\n", "\r"]);
    let (group, mark) = pick(&["~.", "~,", ",~.", ".~,", "'~."])
        .split_once('~')
        .unwrap();
    let date = pick(&[
        "Y-M-D", "D/M/Y", "M/D/Y", "D.M.Y", "Y/M/D", "D-N-Y", "N D, Y",
    ]);
    let title = pick(&[
        "",
        "",
        "Sales report\n",
        "Sales report\n\n",
        "Sales report;;;;\n;;;;\n",
        "\n\n",
        "Sales, 2024\nMade by Al\n",
    ]);
    let filler = pick(&["", "", "\n", ";;;;\n", "  \n"]);
    let (quote_all, trailing) = (random.random_bool(0.2), random.random_bool(0.15));

    let line = |cells: [String; 5]| {
        let quoted =
            cells.map(
                |cell| match quote_all || cell.contains(delimiter) || cell.contains('"') {
                    true => format!("\"{}\"", cell.replace('"', "\"\"")),
                    false => cell,
                },
            );
        quoted.join(delimiter) + if trailing { delimiter } else { "" } + "\n"
    };
    let padding = |text: &str| text.replace(";;;;", &delimiter.repeat(4 + usize::from(trailing)));
    let mut text =
        padding(title) + &line(["name", "zip", "amount", "units", "day"].map(String::from));
    for [name, zip, amount, units, day] in ROWS {
        let number = |text: &str| text.replace('_', group).replace('^', mark);
        let parts: Vec<_> = day.split(' ').collect();
        let part = |letter: char| {
            "YMDN"
                .find(letter)
                .map_or(letter.to_string(), |at| parts[at].to_owned())
        };
        text += &line([
            name.into(),
            zip.into(),
            number(amount),
            number(units),
            date.chars().map(part).collect(),
        ]);
        text += &padding(filler);
    }
    if random.random_bool(0.3) {
        text.pop();
    }
    let text = text.replace('\n', line_end);
    let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let bytes = match random.random_range(0..5) {
        0 => units().flat_map(u16::to_le_bytes).collect(),
        1 => units().flat_map(u16::to_be_bytes).collect(),
        2 => format!("\u{feff}{text}").into_bytes(),
        _ => text.clone().into_bytes(),
    };
    let bytes = match random.random_range(0..5) {
        0 => gzip(&bytes),
        1 => zstd::encode_all(&bytes[..], 0).unwrap(),
        _ => bytes,
    };
    (text, bytes)
}

#[test]
fn every_resaving_gives_the_clean_result_or_a_warning() {
    let mut random = StdRng::seed_from_u64(4);
    for _ in 0..600 {
        let (text, bytes) = resave(&mut random);
        let (table, warnings) = crate::scratch::with_warnings(|| read_file("t.csv", bytes, &[]));
        // Between commas, `12.000` is beyond what another column can settle.
        let is_doubted = text.contains(",12.000,") || text.contains(",\"12.000\",");
        match is_doubted {
            true => assert!(
                warnings.contains("`units`") && table.contains("|12.000|"),
                "{text:?}: {table}"
            ),
            false => assert_eq!(table, CLEAN, "{text:?}"),
        }
    }
}
