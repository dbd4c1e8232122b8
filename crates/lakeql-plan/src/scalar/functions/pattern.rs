//! `LIKE`, `GLOB` and regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem::Finder;
use polars::prelude::{self as pl, DataType, IntoSeries, PolarsResult};
use regex::{Captures, Regex};

use super::Param::{Integer, Text};
use super::text::item;
use super::{Call, Entry};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::rows::{Cell, Row, map_rows};
use crate::scalar::types::list_of;
use crate::scalar::{Function, failure, logic};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("like like_escape", 2..=3, |call| {
        like(call, call.typed(&[Text])?)
    }),
    ("ilike ilike_escape", 2..=3, |call| {
        let lowered = call
            .typed(&[Text])?
            .into_iter()
            .map(|text| super::call("lower", vec![text]));
        like(call, lowered.collect::<Result<_>>()?)
    }),
    ("glob", 2..=2, |call| {
        with_regex(
            call,
            call.typed(&[Text])?,
            "",
            DataType::Boolean,
            |pattern| Ok(glob_regex(pattern)),
            is_match,
        )
    }),
    ("regexp_matches regexp_like", 2..=3, |call| {
        regex(call, &[Text, Text], DataType::Boolean, is_match)
    }),
    ("regexp_full_match", 2..=3, |call| {
        let flags = call.optional_text(2, "")?.to_owned();
        let args = vec![call.arg(0, Text)?, call.arg(1, Text)?];
        with_regex(
            call,
            args,
            &flags.clone(),
            DataType::Boolean,
            move |pattern| Ok(format!(r"\A(?:{})\z", translate(pattern, &flags)?)),
            is_match,
        )
    }),
    ("regexp_extract", 2..=4, |call| {
        regex(
            call,
            &[Text, Text, Integer],
            DataType::String,
            |row, regex| {
                let found = match group(row, regex)? {
                    0 => regex.find(row.text(0)),
                    group => regex
                        .captures(row.text(0))
                        .and_then(|groups| groups.get(group)),
                };
                Ok(found.map_or("", |found| found.as_str()).into())
            },
        )
    }),
    ("regexp_extract_all", 2..=4, |call| {
        regex(
            call,
            &[Text, Text, Integer],
            list_of(DataType::String),
            |row, regex| {
                let group = group(row, regex)?;
                Ok(Cell::Texts(
                    regex
                        .captures_iter(row.text(0))
                        .map(|groups| item(groups.get(group)?.as_str()))
                        .collect(),
                ))
            },
        )
    }),
    ("regexp_replace", 3..=4, |call| {
        let limit = usize::from(!call.optional_text(3, "")?.contains('g'));
        regex(
            call,
            &[Text, Text, Text],
            DataType::String,
            move |row, regex| {
                let (text, with) = (row.text(0), row.text(2));
                Ok(if with.contains('\\') {
                    regex.replacen(text, limit, |groups: &Captures<'_>| expand(with, groups))
                } else {
                    regex.replacen(text, limit, regex::NoExpand(with))
                }
                .into())
            },
        )
    }),
    (
        "regexp_split_to_array string_split_regex str_split_regex",
        2..=3,
        |call| {
            regex(
                call,
                &[Text, Text],
                list_of(DataType::String),
                |row, regex| {
                    let (text, mut start, mut parts) = (row.text(0), 0, Vec::new());
                    for found in regex.find_iter(text).filter(|found| {
                        !found.is_empty() || (1..text.len()).contains(&found.start())
                    }) {
                        parts.push(item(&text[start..found.start()]));
                        start = found.end();
                    }
                    parts.push(item(&text[start..]));
                    Ok(Cell::Texts(parts))
                },
            )
        },
    ),
    ("regexp_escape", 1..=1, |call| {
        call.rows(&[Text], DataType::String, |row| {
            regex::escape(row.text(0)).into()
        })
    }),
];

fn is_match<'a>(row: Row<'a>, regex: &Regex) -> PolarsResult<Cell<'a>> {
    Ok(regex.is_match(row.text(0)).into())
}

fn group(row: Row<'_>, regex: &Regex) -> PolarsResult<usize> {
    let group = if row.count() > 2 { row.integer(2) } else { 0 };
    usize::try_from(group)
        .ok()
        .filter(|group| *group < regex.captures_len())
        .ok_or_else(|| failure(format!("the pattern has no group {group}")))
}

/// A replacement in which `\0` to `\9` stand for groups.
fn expand(replacement: &str, groups: &Captures<'_>) -> String {
    let (mut out, mut characters) = (String::new(), replacement.chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' {
            characters.next()
        } else {
            None
        };
        match escaped.and_then(|escaped| escaped.to_digit(10)) {
            Some(group) => out.push_str(
                groups
                    .get(group as usize)
                    .map_or("", |found| found.as_str()),
            ),
            None => out.push(escaped.unwrap_or(character)),
        }
    }
    out
}

/// A function of `params`, of which the second is a pattern, and then of optional flags.
fn regex(
    call: &Call,
    params: &[super::Param],
    returns: DataType,
    compute: impl for<'a> Fn(Row<'a>, &Regex) -> PolarsResult<Cell<'a>> + Send + Sync + 'static,
) -> Result<Expr> {
    let flags = call.optional_text(params.len(), "")?.to_owned();
    let args = params
        .iter()
        .take(call.args.len())
        .enumerate()
        .map(|(at, param)| call.arg(at, *param));
    with_regex(
        call,
        args.collect::<Result<_>>()?,
        &flags.clone(),
        returns,
        move |pattern| translate(pattern, &flags),
        compute,
    )
}

/// Compiles a constant pattern once, and others once for each batch of rows.
fn with_regex(
    call: &Call,
    args: Vec<Expr>,
    setting: &str,
    returns: DataType,
    to_regex: impl Fn(&str) -> PolarsResult<String> + Send + Sync + 'static,
    compute: impl for<'a> Fn(Row<'a>, &Regex) -> PolarsResult<Cell<'a>> + Send + Sync + 'static,
) -> Result<Expr> {
    let compile = move |pattern: &str| {
        let explain = |error: regex::Error| {
            failure(format!(
                "invalid pattern '{pattern}': {}",
                error
                    .to_string()
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
            ))
        };
        Regex::new(&to_regex(pattern)?).map_err(explain)
    };
    let constant = args[1].as_text().map(&compile).transpose()?;
    Ok(call
        .function_with(setting, returns.clone())
        .fallible_if(constant.is_none())
        .kernel(args, move |args| {
            // A clone has scratch space of its own, for which other threads do not compete.
            if let Some(regex) = constant.clone() {
                return map_rows(args, &returns, true, &|row| compute(row, &regex));
            }
            let compiled = RefCell::new(HashMap::<String, Arc<Regex>>::new());
            map_rows(args, &returns, true, &|row| {
                let mut compiled = compiled.borrow_mut();
                if !compiled.contains_key(row.text(1)) {
                    if compiled.len() == MOST_CACHED_PATTERNS {
                        compiled.clear();
                    }
                    compiled.insert(row.text(1).to_owned(), compile(row.text(1))?.into());
                }
                compute(row, &compiled[row.text(1)])
            })
        }))
}

const MOST_CACHED_PATTERNS: usize = 1_000;

/// A pattern in DuckDB's syntax, whose shorthand classes are ASCII, in that of the `regex` crate.
fn translate(pattern: &str, flags: &str) -> PolarsResult<String> {
    let mut out = String::new();
    for flag in flags.chars() {
        out.push_str(match flag {
            'i' => "(?i)",
            'c' => "(?-i)",
            's' => "(?s)",
            'm' | 'n' | 'p' => "(?-s)",
            'g' | 'l' => "",
            other => {
                return Err(failure(format!(
                    "unknown regular expression flag '{other}'"
                )));
            }
        });
    }
    if flags.contains('l') {
        return Ok(out + &regex::escape(pattern));
    }
    // Where the open character class has its first member.
    let (mut characters, mut class) = (pattern.chars(), None);
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match (character == '\\').then(|| characters.next()).flatten() {
            Some('d') => out.push_str("[0-9]"),
            Some('D') => out.push_str("[^0-9]"),
            Some('w') => out.push_str("[0-9A-Za-z_]"),
            Some('W') => out.push_str("[^0-9A-Za-z_]"),
            Some('s') => out.push_str(r"[\t\n\f\r ]"),
            Some('S') => out.push_str(r"[^\t\n\f\r ]"),
            Some('b') => out.push_str(r"(?-u:\b)"),
            Some(plain @ ('<' | '>')) => out.push(plain),
            Some(braced @ ('p' | 'P' | 'x'))
                if rest[1..].starts_with('{')
                    && let Some((name, after)) = rest.split_once('}') =>
            {
                out.extend(["\\", &braced.to_string(), &name[1..], "}"]);
                characters = after.chars();
            }
            Some(escaped) => out.extend(['\\', escaped]),
            None => match (character, class) {
                ('[', None) => {
                    out.push('[');
                    class = Some(out.len() + usize::from(rest.starts_with('^')));
                }
                ('[', Some(_))
                    if rest.starts_with(':')
                        && let Some((name, after)) = rest.split_once(":]") =>
                {
                    out.extend(["[", name, ":]"]);
                    characters = after.chars();
                }
                (']', Some(first)) if out.len() > first => {
                    out.push(']');
                    class = None;
                }
                // These are plain text to DuckDB, and operators to the `regex` crate.
                ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', character]),
                ('-', Some(_)) if out.ends_with('-') => out.push_str(r"\-"),
                ('{', None) if !starts_count(rest) => out.push_str(r"\{"),
                _ => out.push(character),
            },
        }
    }
    Ok(out)
}

/// Whether the text after a `{` makes it a repetition, such as `{2,5}`.
fn starts_count(rest: &str) -> bool {
    let is_count = |count: &str| {
        count.starts_with(|c: char| c.is_ascii_digit())
            && count.chars().all(|c| c.is_ascii_digit() || c == ',')
    };
    rest.split_once('}')
        .is_some_and(|(count, _)| is_count(count))
}

fn glob_regex(pattern: &str) -> String {
    let (mut out, mut characters) = (String::from(r"(?s)\A"), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '*' => out.push_str(".*"),
            '?' => out.push('.'),
            '[' if let Some((class, rest)) = characters.as_str().split_once(']') => {
                let (opening, class) = class
                    .strip_prefix('!')
                    .map_or(("[", class), |class| ("[^", class));
                let ends: Vec<_> = class.split('-').map(regex::escape).collect();
                out.extend([opening, &ends.join("-"), "]"]);
                characters = rest.chars();
            }
            '\\' => out.push_str(&regex::escape(
                &characters.next().unwrap_or('\\').to_string(),
            )),
            other => out.push_str(&regex::escape(&other.to_string())),
        }
    }
    out + r"\z"
}

/// The runs between a `LIKE` pattern's `%` signs. `None` stands for a `_`.
fn like_runs(pattern: &str, escape: Option<char>) -> PolarsResult<Vec<Vec<Option<char>>>> {
    let (mut runs, mut run, mut characters) = (Vec::new(), Vec::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                run.push(Some(characters.next().ok_or_else(|| {
                    failure("a LIKE pattern must not end with its escape character")
                })?))
            }
            '%' => runs.push(std::mem::take(&mut run)),
            '_' => run.push(None),
            _ => run.push(Some(character)),
        }
    }
    runs.push(run);
    Ok(runs)
}

fn like(call: &Call, mut args: Vec<Expr>) -> Result<Expr> {
    let setting = args
        .get(2)
        .map_or(Some(""), Expr::as_text)
        .ok_or_else(|| call.not_constant(2))?
        .to_owned();
    if setting.chars().count() > 1 {
        return Err(PlanError::invalid(
            "the escape of LIKE must be one character",
        ));
    }
    let escape = setting.chars().next();
    args.truncate(2);
    let runs = args[1]
        .as_text()
        .map(|pattern| like_runs(pattern, escape))
        .transpose()?;
    let plain: Option<Vec<String>> = runs.and_then(|runs| {
        runs.into_iter()
            .map(|run| run.into_iter().collect())
            .collect()
    });
    match plain.as_deref() {
        Some([whole]) => Ok(logic::compare_alike(
            lakeql_table::Comparison::Equal,
            args.remove(0),
            Expr::text(whole),
        )),
        Some([prefix, rest]) if rest.is_empty() => {
            super::call("starts_with", vec![args.remove(0), Expr::text(prefix)])
        }
        Some([prefix, middle @ .., suffix]) => {
            let finders: Vec<_> = middle
                .iter()
                .map(|run| Finder::new(run).into_owned())
                .collect();
            let (prefix, suffix) = (prefix.clone(), suffix.clone());
            let matches = move |text: &str| {
                // Comparing with an empty string is not free: its dangling address stalls `memcmp`.
                let rest = if prefix.is_empty() {
                    Some(text.as_bytes())
                } else {
                    text.as_bytes().strip_prefix(prefix.as_bytes())
                };
                let rest = if suffix.is_empty() {
                    rest
                } else {
                    rest.and_then(|rest| rest.strip_suffix(suffix.as_bytes()))
                };
                rest.and_then(|rest| {
                    finders.iter().try_fold(rest, |rest, run| {
                        Some(&rest[run.find(rest)? + run.needle().len()..])
                    })
                })
                .is_some()
            };
            Ok(
                Function::new(format!("like[{setting}]"), DataType::Boolean).kernel(
                    args,
                    move |args| {
                        let found: pl::BooleanChunked =
                            pl::arity::unary_elementwise_values(args[0].str()?, &matches);
                        Ok(found.into_series())
                    },
                ),
            )
        }
        _ => {
            let to_regex = move |pattern: &str| {
                let piece = |piece: Option<char>| {
                    piece.map_or(".".to_owned(), |character| {
                        regex::escape(&character.to_string())
                    })
                };
                let runs: Vec<String> = like_runs(pattern, escape)?
                    .into_iter()
                    .map(|run| run.into_iter().map(piece).collect())
                    .collect();
                Ok(format!(r"(?s)\A{}\z", runs.join(".*")))
            };
            with_regex(call, args, &setting, DataType::Boolean, to_regex, is_match)
        }
    }
}
