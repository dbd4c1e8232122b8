//! JSON, as one array or as lines.

use std::fmt::Write;

use polars::prelude::{AnyValue, DataFrame, PolarsResult};

use super::cells::{RowLayout, steers_terminal, write_plain};
use super::{Encoder, OutputFormat, WriteOptions};

pub(super) struct Json {
    array: bool,
    started: bool,
}

impl Json {
    pub(super) fn new(options: &WriteOptions) -> Self {
        Self {
            array: options.format == OutputFormat::Json,
            started: false,
        }
    }
}

impl Encoder for Json {
    fn encode(&mut self, rows: &DataFrame, out: &mut Vec<u8>) -> PolarsResult<()> {
        let (open, end) = if self.array {
            (",\n{", "}")
        } else {
            ("{", "}\n")
        };
        let keys = rows.columns().iter().enumerate().map(|(index, column)| {
            let mut key = String::from(if index == 0 { open } else { "," });
            write_string(&mut key, column.name());
            key + ":"
        });
        let layout = RowLayout {
            before: keys.collect(),
            end: end.into(),
        };
        let start = out.len();
        layout.write(rows, write_json, out);
        if self.array && !std::mem::replace(&mut self.started, true) {
            out[start] = b'[';
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> PolarsResult<()> {
        if self.array {
            out.extend(if self.started { "\n]\n" } else { "[]\n" }.bytes());
        }
        Ok(())
    }
}

fn write_json(out: &mut String, value: &AnyValue<'_>) {
    match value {
        AnyValue::Null => out.push_str("null"),
        AnyValue::String(text) => write_string(out, text),
        AnyValue::List(items) | AnyValue::Array(items, _) => {
            out.push('[');
            for (index, item) in items.rechunk().iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_json(out, &item);
            }
            out.push(']');
        }
        AnyValue::Struct(..) => write_json(out, &value.clone().into_static()),
        AnyValue::StructOwned(parts) => {
            out.push('{');
            for (index, (value, field)) in parts.0.iter().zip(&parts.1).enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_string(out, &field.name);
                out.push(':');
                write_json(out, value);
            }
            out.push('}');
        }
        _ => {
            let start = out.len();
            write_plain(out, value);
            let dtype = value.dtype();
            let bare = dtype.is_numeric() || dtype.is_bool();
            // JSON has no number for these, so they become the text that JavaScript gives them.
            let text = match &out[start..] {
                "nan" if bare => "NaN".to_owned(),
                "inf" if bare => "Infinity".to_owned(),
                "-inf" if bare => "-Infinity".to_owned(),
                _ if bare => return,
                text => text.to_owned(),
            };
            out.truncate(start);
            write_string(out, &text);
        }
    }
}

fn write_string(out: &mut String, text: &str) {
    out.push('"');
    let mut rest = text;
    while let Some(at) = rest.find(|it| it == '"' || it == '\\' || steers_terminal(it)) {
        out.push_str(&rest[..at]);
        let mut tail = rest[at..].chars();
        match tail.next().unwrap_or_default() {
            short @ ('"' | '\\' | '\n' | '\r' | '\t') => out.extend(short.escape_default()),
            other => _ = write!(out, "\\u{:04x}", u32::from(other)),
        }
        rest = tail.as_str();
    }
    out.push_str(rest);
    out.push('"');
}
