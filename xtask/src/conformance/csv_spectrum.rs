//! csv-spectrum: `csvs/NAME.csv`, read as text, gives the objects of `json/NAME.json`.

use std::fs;
use std::path::Path;

use lakeql_format::{FileReader, OutputFormat, ReadOptions, ResultWriter};
use serde_json::Value;

use super::tables::read;
use crate::Result;

pub fn check(corpus: &Path) -> Result {
    let mut count = 0;
    for entry in fs::read_dir(corpus.join("csvs"))? {
        let file = entry?.path();
        let table =
            FileReader::default().read_csv(&file, ReadOptions::new().with("all_text", "true"))?;
        let (rows, mut json) = (read(&*table)?, Vec::new());
        let mut writer = ResultWriter::new(&mut json, rows.schema(), &OutputFormat::Json.into())?;
        writer.write(&rows)?;
        writer.finish()?;

        let answer = corpus
            .join("json")
            .join(file.file_name().unwrap_or_default());
        let mut expected = fs::read_to_string(answer.with_extension("json"))?;
        // A checkout that converts line ends changes the CSV file, but not the JSON's escapes.
        if !fs::read(&file)?.contains(&b'\r') {
            expected = expected.replace(r"\r\n", r"\n");
        }
        let expected: Value = serde_json::from_str(&expected)?;
        let found: Value = serde_json::from_slice(&json)?;
        if found != expected {
            return Err(format!("{} gives {found}, not {expected}", file.display()).into());
        }
        count += 1;
    }
    println!("{count} of {count} files are right");
    Ok(())
}
