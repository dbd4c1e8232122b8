//! `strftime` and `strptime`.

use chrono::format::{Item, Parsed, StrftimeItems};
use polars::prelude::DataType;

use super::Param::{Moment, Text};
use super::{Call, Entry};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::calendar::{self, MICROS_PER_SECOND, civil};
use crate::scalar::failure;
use crate::scalar::types::{TIMESTAMP, TIMESTAMP_UTC, is_moment};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("strftime", 2..=2, format),
    ("strptime try_strptime", 2..=2, parse),
];

/// DuckDB's format in chrono's terms.
fn items(format: &str, parsing: bool) -> Result<Vec<Item<'static>>> {
    let (mut out, mut characters) = (String::new(), format.chars());
    while let Some(character) = characters.next() {
        if character != '%' {
            out.push(character);
            continue;
        }
        match characters.next().unwrap_or(' ') {
            'f' | 'g' | 'n' if parsing && out.ends_with('.') => {
                out.replace_range(out.len() - 1.., "%.f")
            }
            'f' => out.push_str("%6f"),
            'g' => out.push_str("%3f"),
            'n' => out.push_str("%9f"),
            'c' => out.push_str("%Y-%m-%d %H:%M:%S"),
            'x' => out.push_str("%Y-%m-%d"),
            'z' => out.push_str(if parsing { "%#z" } else { "+00" }),
            'Z' if !parsing => out.push_str("UTC"),
            // When parsing, chrono's long names also take the short ones.
            'b' | 'h' if parsing => out.push_str("%B"),
            '-' => out.extend(['%', '-', characters.next().unwrap_or(' ')]),
            same if "aAbBdGhHIjmMpSTuUVwWXyY%".contains(same) => out.extend(['%', same]),
            other => {
                return Err(PlanError::unsupported(format!(
                    "`%{other}` in the time format '{format}'"
                )));
            }
        }
    }
    StrftimeItems::new(&out)
        .parse_to_owned()
        .map_err(|_| PlanError::invalid(format!("invalid time format '{format}'")))
}

fn format(call: &Call) -> Result<Expr> {
    let (moment, format) = if is_moment(call.data_type(1)) {
        (1, 0)
    } else {
        (0, 1)
    };
    let items = items(call.constant_text(format)?, false)?;
    Ok(call.function(DataType::String).rows(
        vec![call.arg(moment, Moment)?, call.args[format].clone()],
        move |row| {
            let mut text = String::new();
            civil(row.integer(0))?
                .format_with_items(items.iter())
                .write_to(&mut text)
                .map_err(|_| calendar::out_of_range())?;
            Ok(text.into())
        },
    ))
}

fn parse(call: &Call) -> Result<Expr> {
    let formats: Vec<String> = match call.args[1].as_literal().map(|literal| literal.value()) {
        Some(polars::prelude::AnyValue::List(formats)) => {
            formats.str()?.iter().flatten().map(str::to_owned).collect()
        }
        _ => vec![call.constant_text(1)?.to_owned()],
    };
    let parsers = formats
        .iter()
        .map(|format| items(format, true))
        .collect::<Result<Vec<_>>>()?;
    let returns = if formats.iter().any(|format| format.contains("%z")) {
        TIMESTAMP_UTC
    } else {
        TIMESTAMP
    };
    let strict = call.name == "strptime";
    Ok(call
        .function_with(&formats, returns)
        .fallible_if(strict)
        .rows(vec![call.arg(0, Text)?], move |row| {
            match parsers
                .iter()
                .find_map(|items| read(row.text(0).trim(), items))
            {
                None if strict => Err(failure(format!(
                    "cannot read '{}' in the format '{}'",
                    row.text(0),
                    formats.join("' or '")
                ))),
                micros => Ok(micros.into()),
            }
        }))
}

/// Fields that the format lacks are those of 1900-01-01 00:00:00.
fn read(text: &str, items: &[Item<'_>]) -> Option<i64> {
    let mut fields = Parsed::new();
    chrono::format::parse(&mut fields, text, items.iter()).ok()?;
    let year = fields
        .year()
        .or(fields
            .year_mod_100()
            .map(|year| year + if year < 69 { 2000 } else { 1900 }))
        .unwrap_or(1900);
    let date = match (
        fields.ordinal(),
        fields
            .isoweek()
            .or(fields.week_from_mon())
            .or(fields.week_from_sun()),
    ) {
        (Some(day), _) => chrono::NaiveDate::from_yo_opt(year, day)?,
        (None, Some(_)) if fields.month().is_none() => fields.to_naive_date().ok()?,
        _ => chrono::NaiveDate::from_ymd_opt(
            year,
            fields.month().unwrap_or(1),
            fields.day().unwrap_or(1),
        )?,
    };
    let hour = fields.hour_div_12().unwrap_or(0) * 12 + fields.hour_mod_12().unwrap_or(0);
    let moment = date.and_hms_nano_opt(
        hour,
        fields.minute().unwrap_or(0),
        fields.second().unwrap_or(0),
        fields.nanosecond().unwrap_or(0),
    )?;
    Some(calendar::micros(moment) - i64::from(fields.offset().unwrap_or(0)) * MICROS_PER_SECOND)
}
