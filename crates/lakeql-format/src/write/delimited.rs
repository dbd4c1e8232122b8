//! CSV and Markdown: a heading, and then one line for each row.

use polars::prelude::{AnyValue, DataFrame, PolarsResult, Schema};

use super::cells::{RowLayout, visible, write_plain};
use super::{Encoder, WriteOptions};

type Spelling = Box<dyn Fn(&mut String, &AnyValue<'_>) + Send + Sync>;

pub(super) struct Lines {
    /// Emptied when it is written.
    heading: String,
    layout: RowLayout,
    spell: Spelling,
}

impl Lines {
    pub(super) fn csv(schema: &Schema, options: &WriteOptions) -> Self {
        let (delimiter, terminal) = (options.delimiter, options.terminal);
        let null = options.null.clone();
        let spell = move |out: &mut String, value: &AnyValue<'_>| {
            if value.is_null() {
                return out.push_str(&null);
            }
            let start = out.len();
            write_plain(out, value);
            if terminal {
                let cell = out.split_off(start);
                out.push_str(&visible(&cell));
            }
            let cell = &out[start..];
            let special = |byte| byte == delimiter || matches!(byte, b'"' | b'\r' | b'\n');
            // Readers take bare empty text for NULL, and may trim bare spaces.
            let padded = cell.starts_with(' ') || cell.ends_with(' ');
            if cell.is_empty() || cell == null || padded || cell.bytes().any(special) {
                let cell = out.split_off(start);
                out.extend(["\"", &cell.replace('"', "\"\""), "\""]);
            }
        };
        let separator = char::from(delimiter).to_string();
        let mut lines = Self::new(schema, options, ["", &separator, "\n"], Box::new(spell));
        if !options.header {
            lines.heading.clear();
        }
        lines
    }

    pub(super) fn markdown(schema: &Schema, options: &WriteOptions) -> Self {
        let mut lines = Self::new(schema, options, ["| ", " | ", " |\n"], Box::new(markdown));
        for dtype in schema.iter_values() {
            let rule = if dtype.is_numeric() {
                "| ---: "
            } else {
                "| --- "
            };
            lines.heading.push_str(rule);
        }
        lines.heading.push_str("|\n");
        lines
    }

    fn new(schema: &Schema, options: &WriteOptions, marks: [&str; 3], spell: Spelling) -> Self {
        let [start, between, end] = marks;
        let before = (0..schema.len()).map(|index| if index == 0 { start } else { between });
        let layout = RowLayout {
            before: before.map(str::to_owned).collect(),
            end: end.to_owned(),
        };
        let mut heading = String::new();
        for (before, name) in layout.before.iter().zip(options.headings_for(schema)) {
            heading.push_str(before);
            spell(&mut heading, &AnyValue::String(&name));
        }
        heading.push_str(end);
        Self {
            heading,
            layout,
            spell,
        }
    }
}

/// Escapes whatever Markdown or HTML would read as markup.
fn markdown(out: &mut String, value: &AnyValue<'_>) {
    let mut text = String::new();
    write_plain(&mut text, value);
    if text == "NULL" && !value.is_null() {
        return out.push_str("\"NULL\"");
    }
    let text = text.replace("\r\n", "\n");
    for (index, line) in text.split('\n').enumerate() {
        out.push_str(if index == 0 { "" } else { "<br>" });
        let line: Vec<char> = visible(line).chars().collect();
        for (at, &character) in line.iter().enumerate() {
            let in_word = |at: usize| line.get(at).is_some_and(|it| it.is_alphanumeric());
            let markup = match character {
                '_' => !(in_word(at.wrapping_sub(1)) && in_word(at + 1)),
                _ => "\\`*[]<>|&~$".contains(character),
            };
            out.extend(markup.then_some('\\'));
            out.push(character);
        }
    }
}

impl Encoder for Lines {
    fn encode(&mut self, rows: &DataFrame, out: &mut Vec<u8>) -> PolarsResult<()> {
        self.finish(out)?;
        self.layout.write(rows, &self.spell, out);
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> PolarsResult<()> {
        out.extend(std::mem::take(&mut self.heading).into_bytes());
        Ok(())
    }
}
