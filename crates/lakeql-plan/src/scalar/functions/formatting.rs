//! `format` and `printf`, for the usual widths, precisions and digit grouping.

use std::sync::LazyLock;

use lakeql_table::write_value;
use polars::prelude::{AnyValue, DataType, PolarsResult};
use regex::{Captures, Regex};

use super::{Call, Entry, MANY};
use crate::error::Result;
use crate::scalar::{cast, failure};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("format", 1..=MANY, |call| fill(call, &BRACES)),
    ("printf", 1..=MANY, |call| fill(call, &PERCENTS)),
];

/// Each finds a doubled sign, a field, or else a stray sign.
static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    let field = r"\{(?<index>[0-9]*)(?::(?:(?<fill>[^{}])?(?<align>[<>^]))?(?<flags>\+?0?)(?<width>[0-9]{0,4})(?<comma>,?)(?:\.(?<places>[0-9]{1,2}))?(?<kind>[sdfxXob]?))?\}";
    Regex::new(&format!(
        r"(?<doubled>\{{\{{|\}}\}})|{field}|(?<stray>[{{}}].*)"
    ))
    .expect("the pattern is valid")
});
static PERCENTS: LazyLock<Regex> = LazyLock::new(|| {
    let field = r"%(?<flags>[-+0]*)(?<comma>,?)(?<width>[0-9]{0,4})(?:\.(?<places>[0-9]{1,2}))?l*(?<kind>[sdifxXo])";
    Regex::new(&format!("(?<doubled>%%)|{field}|(?<stray>%.*)")).expect("the pattern is valid")
});

fn fill(call: &Call, fields: &'static Regex) -> Result<Expr> {
    let mut args = vec![call.arg(0, super::Param::Text)?];
    for arg in &call.args[1..] {
        args.push(if arg.data_type().is_decimal() {
            cast(arg.clone(), &DataType::Float64)?
        } else {
            arg.clone()
        });
    }
    let text_goes_left = call.name == "format";
    Ok(call
        .function(DataType::String)
        .fallible()
        .rows(args, move |row| {
            let (template, mut out, mut copied, mut next) = (row.text(0), String::new(), 0, 0);
            for field in fields.captures_iter(template) {
                let whole = field.get_match();
                out.push_str(&template[std::mem::replace(&mut copied, whole.end())..whole.start()]);
                if field.name("stray").is_some() {
                    return Err(failure(format!(
                        "the format field at '{}' is not supported",
                        whole.as_str()
                    )));
                }
                if field.name("doubled").is_some() {
                    out.push_str(&whole.as_str()[..1]);
                    continue;
                }
                next = part(&field, "index")
                    .parse::<usize>()
                    .unwrap_or(next)
                    .saturating_add(1);
                if next >= row.count() {
                    return Err(failure(format!(
                        "the format '{template}' needs more arguments"
                    )));
                }
                out.push_str(&show(&row.value(next)?, &field, text_goes_left)?);
            }
            Ok((out + &template[copied..]).into())
        }))
}

fn part<'a>(field: &Captures<'a>, name: &str) -> &'a str {
    field.name(name).map_or("", |found| found.as_str())
}

fn show(value: &AnyValue<'_>, field: &Captures<'_>, text_goes_left: bool) -> PolarsResult<String> {
    let (flags, places) = (
        part(field, "flags"),
        part(field, "places").parse::<usize>().ok(),
    );
    let integer = value.extract::<i128>().filter(|_| value.is_integer());
    let mut text = String::new();
    match (part(field, "kind"), integer) {
        ("f", None) if value.is_float() => {
            text = format!(
                "{:.*}",
                places.unwrap_or(6),
                value.extract::<f64>().unwrap_or_default()
            )
        }
        ("x", Some(integer @ 0..)) => text = format!("{integer:x}"),
        ("X", Some(integer @ 0..)) => text = format!("{integer:X}"),
        ("o", Some(integer @ 0..)) => text = format!("{integer:o}"),
        ("b", Some(integer @ 0..)) => text = format!("{integer:b}"),
        ("" | "s", None) if value.get_str().is_some() => {
            text = value
                .str_value()
                .chars()
                .take(places.unwrap_or(usize::MAX))
                .collect()
        }
        ("d" | "i", Some(_)) | ("" | "s", _) if places.is_none() => write_value(&mut text, value),
        _ => {
            return Err(failure(format!(
                "the format field '{}' does not fit a {}",
                &field[0],
                crate::type_name(&value.dtype())
            )));
        }
    }
    let numeric = value.is_primitive_numeric();
    let mut sign = if numeric && flags.contains('+') {
        "+"
    } else {
        ""
    };
    if numeric && text.starts_with('-') {
        sign = "-";
        text.remove(0);
    }
    if numeric && part(field, "comma") == "," {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        (1..digits)
            .rev()
            .filter(|at| (digits - at) % 3 == 0)
            .for_each(|at| text.insert(at, ','));
    }
    let missing = part(field, "width")
        .parse::<usize>()
        .unwrap_or(0)
        .saturating_sub(sign.len() + text.chars().count());
    let before = match part(field, "align") {
        "^" => missing / 2,
        "<" => 0,
        "" if flags.contains('-') || (text_goes_left && !numeric) => 0,
        "" if flags.contains('0') && numeric => {
            return Ok([sign, &"0".repeat(missing), &text].concat());
        }
        _ => missing,
    };
    let fill = field.name("fill").map_or(" ", |fill| fill.as_str());
    Ok([
        &fill.repeat(before),
        sign,
        &text,
        &fill.repeat(missing - before),
    ]
    .concat())
}
