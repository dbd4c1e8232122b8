//! Strings. Positions and lengths count characters, from 1.

use std::borrow::Cow;
use std::ops::Range;

use polars::prelude::DataType::{self, Binary, Boolean, Float64, Int32, Int64};
use polars::prelude::{self as pl, PolarsResult};
use sha2::Digest;

use super::Param::{Bytes, Integer, Text};
use super::{Call, Entry, MANY};
use crate::error::Result;
use crate::limits::MAX_TEXT_LENGTH;
use crate::scalar::rows::{Cell, Row};
use crate::scalar::types::list_of;
use crate::scalar::{cast, failure};
use crate::tree::Expr;

const VARCHAR: DataType = DataType::String;

pub(super) const FUNCTIONS: &[Entry] = &[
    (
        "length len char_length character_length",
        1..=1,
        |call| match call.data_type(0) {
            DataType::List(_) => super::call("array_length", call.args.clone()),
            _ => Ok(call.function(Int64).unary(call.arg(0, Text)?, |text| {
                text.str().len_chars().cast(Int64)
            })),
        },
    ),
    ("strlen octet_length", 1..=1, |call| {
        of_bytes(call, Int64, |bytes| bytes.len().into())
    }),
    ("bit_length", 1..=1, |call| {
        of_bytes(call, Int64, |bytes| (bytes.len() * 8).into())
    }),
    ("lower lcase", 1..=1, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            change_case(row.text(0), str::to_ascii_lowercase, |c| {
                c.to_lowercase().next().unwrap_or(c)
            })
        })
    }),
    ("upper ucase", 1..=1, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            change_case(row.text(0), str::to_ascii_uppercase, upper)
        })
    }),
    ("||", 2..=2, concatenate),
    ("concat", 1..=MANY, |call| match call.data_type(0) {
        DataType::List(_) => super::call("list_concat", call.args.clone()),
        _ => Ok(call
            .function(VARCHAR)
            .sees_nulls()
            .polars(as_texts(&call.args)?, |parts| {
                pl::concat_str(parts, "", true)
            })),
    }),
    ("concat_ws", 2..=MANY, |call| {
        Ok(call
            .function(VARCHAR)
            .sees_nulls()
            .rows(as_texts(&call.args)?, |row| {
                let parts: Vec<_> = (1..row.count())
                    .filter(|at| !row.is_null(*at))
                    .map(|at| row.text(at))
                    .collect();
                Ok((!row.is_null(0)).then(|| parts.join(row.text(0))).into())
            }))
    }),
    ("substring substr", 2..=3, |call| {
        call.rows(&[Text, Integer], VARCHAR, substring)
    }),
    ("left", 2..=2, |call| {
        call.rows(&[Text, Integer], VARCHAR, |row| {
            characters(row.text(0), |length| {
                0..if row.integer(1) < 0 {
                    length + row.integer(1)
                } else {
                    row.integer(1)
                }
            })
            .into()
        })
    }),
    ("right", 2..=2, |call| {
        call.rows(&[Text, Integer], VARCHAR, |row| {
            characters(row.text(0), |length| {
                (if row.integer(1) < 0 { 0 } else { length }).saturating_sub(row.integer(1))..length
            })
            .into()
        })
    }),
    ("trim btrim", 1..=2, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            row.text(0).trim_matches(|c| is_trimmed(row, c)).into()
        })
    }),
    ("ltrim", 1..=2, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            row.text(0)
                .trim_start_matches(|c| is_trimmed(row, c))
                .into()
        })
    }),
    ("rtrim", 1..=2, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            row.text(0).trim_end_matches(|c| is_trimmed(row, c)).into()
        })
    }),
    ("lpad", 3..=3, |call| {
        call.try_rows(&[Text, Integer, Text], VARCHAR, |row| {
            Ok(padded(row).map(|(text, padding)| padding + text)?.into())
        })
    }),
    ("rpad", 3..=3, |call| {
        call.try_rows(&[Text, Integer, Text], VARCHAR, |row| {
            Ok(padded(row)
                .map(|(text, padding)| text.to_owned() + &padding)?
                .into())
        })
    }),
    ("repeat", 2..=2, |call| {
        call.try_rows(&[Text, Integer], VARCHAR, |row| {
            let times = row.integer(1).max(0) as usize;
            check_length(row.text(0).len().saturating_mul(times))?;
            Ok(row.text(0).repeat(times).into())
        })
    }),
    ("replace", 3..=3, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            if row.text(1).is_empty() {
                row.text(0).into()
            } else {
                row.text(0).replace(row.text(1), row.text(2)).into()
            }
        })
    }),
    ("translate", 3..=3, |call| {
        call.rows(&[Text], VARCHAR, |row| {
            let translate = |c| {
                row.text(1)
                    .chars()
                    .position(|from| from == c)
                    .map_or(Some(c), |at| row.text(2).chars().nth(at))
            };
            row.text(0)
                .chars()
                .filter_map(translate)
                .collect::<String>()
                .into()
        })
    }),
    ("strpos instr position", 2..=2, |call| {
        call.rows(&[Text], Int64, |row| {
            row.text(0)
                .find(row.text(1))
                .map_or(0, |at| row.text(0)[..at].chars().count() + 1)
                .into()
        })
    }),
    ("contains", 2..=2, |call| match call.data_type(0) {
        list if super::structure::map_types(list).is_some() => {
            super::call("map_contains", call.args.clone())
        }
        DataType::List(_) => super::call("list_contains", call.args.clone()),
        _ => call.rows(&[Text], Boolean, |row| {
            row.text(0).contains(row.text(1)).into()
        }),
    }),
    (
        "string_split str_split split string_to_array",
        2..=2,
        |call| {
            call.rows(&[Text], list_of(VARCHAR), |row| {
                Cell::Texts(split(row.text(0), row.text(1)).map(item).collect())
            })
        },
    ),
    ("split_part", 3..=3, |call| {
        call.rows(&[Text, Text, Integer], VARCHAR, |row| {
            let parts = || split(row.text(0), row.text(1));
            let at = if row.integer(2) < 0 {
                parts().count() as i64 + row.integer(2)
            } else {
                row.integer(2) - 1
            };
            usize::try_from(at)
                .ok()
                .and_then(|at| parts().nth(at))
                .unwrap_or_default()
                .into()
        })
    }),
    ("ascii", 1..=1, |call| {
        call.rows(&[Text], Int32, |row| {
            row.text(0).chars().next().map_or(0, u32::from).into()
        })
    }),
    ("unicode ord", 1..=1, |call| {
        call.rows(&[Text], Int32, |row| {
            row.text(0).chars().next().map_or(-1, |c| c as i32).into()
        })
    }),
    ("chr", 1..=1, |call| {
        call.try_rows(&[Integer], VARCHAR, |row| {
            let character = u32::try_from(row.integer(0)).ok().and_then(char::from_u32);
            Ok(character
                .ok_or_else(|| failure(format!("{} is no Unicode character", row.integer(0))))?
                .to_string()
                .into())
        })
    }),
    ("nfc_normalize", 1..=1, |call| {
        Ok(call.function(VARCHAR).unary(call.arg(0, Text)?, |text| {
            text.str().normalize(pl::UnicodeForm::NFC)
        }))
    }),
    ("strip_accents", 1..=1, |call| {
        Ok(call.function(VARCHAR).unary(call.arg(0, Text)?, |text| {
            let bare = text
                .str()
                .normalize(pl::UnicodeForm::NFD)
                .str()
                .replace_all(pl::lit(r"\p{M}"), pl::lit(""), false);
            bare.str().normalize(pl::UnicodeForm::NFC)
        }))
    }),
    ("levenshtein editdist3", 2..=2, |call| {
        call.rows(&[Text], Int64, |row| {
            strsim::generic_levenshtein(
                &row.text(0).as_bytes().to_vec(),
                &row.text(1).as_bytes().to_vec(),
            )
            .into()
        })
    }),
    ("damerau_levenshtein", 2..=2, |call| {
        call.rows(&[Text], Int64, |row| {
            strsim::generic_damerau_levenshtein(row.text(0).as_bytes(), row.text(1).as_bytes())
                .into()
        })
    }),
    ("jaro_similarity", 2..=2, |call| {
        call.rows(&[Text], Float64, |row| {
            strsim::jaro(row.text(0), row.text(1)).into()
        })
    }),
    ("jaro_winkler_similarity", 2..=2, |call| {
        call.rows(&[Text], Float64, |row| {
            strsim::jaro_winkler(row.text(0), row.text(1)).into()
        })
    }),
    ("md5", 1..=1, |call| {
        of_bytes(call, VARCHAR, |bytes| {
            format!("{:x}", md5::Md5::digest(bytes)).into()
        })
    }),
    ("sha256", 1..=1, |call| {
        of_bytes(call, VARCHAR, |bytes| {
            format!("{:x}", sha2::Sha256::digest(bytes)).into()
        })
    }),
    ("hex to_hex", 1..=1, |call| {
        match call.data_type(0).is_integer() {
            true => call.rows(&[Integer], VARCHAR, |row| {
                format!("{:X}", row.integer(0)).into()
            }),
            false => Ok(call.function(VARCHAR).unary(call.arg(0, Bytes)?, |bytes| {
                bytes
                    .cast(Binary)
                    .binary()
                    .hex_encode()
                    .str()
                    .to_uppercase()
            })),
        }
    }),
    ("unhex from_hex", 1..=1, |call| {
        Ok(call
            .function(Binary)
            .fallible()
            .unary(call.arg(0, Text)?, |text| text.str().hex_decode(true)))
    }),
    ("base64 to_base64", 1..=1, |call| {
        Ok(call.function(VARCHAR).unary(call.arg(0, Bytes)?, |bytes| {
            bytes.cast(Binary).binary().base64_encode()
        }))
    }),
    ("from_base64", 1..=1, |call| {
        Ok(call
            .function(Binary)
            .fallible()
            .unary(call.arg(0, Text)?, |text| text.str().base64_decode(true)))
    }),
    ("encode", 1..=1, |call| {
        Ok(call
            .function(Binary)
            .unary(call.arg(0, Text)?, |text| text.cast(Binary)))
    }),
    ("decode", 1..=1, |call| {
        Ok(call
            .function(VARCHAR)
            .fallible()
            .unary(call.arg(0, Bytes)?, |bytes| bytes.strict_cast(VARCHAR)))
    }),
];

fn of_bytes(call: &Call, returns: DataType, compute: fn(&[u8]) -> Cell<'static>) -> Result<Expr> {
    let is_blob = call.data_type(0).is_binary();
    call.rows(&[Bytes], returns, move |row| {
        compute(if is_blob {
            row.bytes(0)
        } else {
            row.text(0).as_bytes()
        })
    })
}

fn as_texts(values: &[Expr]) -> Result<Vec<Expr>> {
    values
        .iter()
        .map(|value| cast(value.clone(), &VARCHAR))
        .collect()
}

fn concatenate(call: &Call) -> Result<Expr> {
    if call.args.iter().any(|arg| arg.data_type().is_list()) {
        let present = crate::scalar::logic::and(
            call.args
                .iter()
                .cloned()
                .map(crate::scalar::logic::is_not_null)
                .collect(),
        );
        return Ok(crate::scalar::logic::only_if(
            present,
            super::call("list_concat", call.args.clone())?,
        ));
    }
    if call.args.iter().all(|arg| arg.data_type().is_binary()) {
        return call.rows(&[Bytes], Binary, |row| {
            [row.bytes(0), row.bytes(1)].concat().into()
        });
    }
    Ok(call
        .function(VARCHAR)
        .polars(as_texts(&call.args)?, |parts| {
            pl::concat_str(parts, "", false)
        }))
}

/// Maps each character to exactly one, as DuckDB does.
fn change_case(text: &str, ascii: fn(&str) -> String, other: fn(char) -> char) -> Cell<'static> {
    if text.is_ascii() {
        ascii(text)
    } else {
        text.chars().map(other).collect()
    }
    .into()
}

fn upper(character: char) -> char {
    let mut capitals = character.to_uppercase();
    match (character, capitals.next(), capitals.next()) {
        ('ß', ..) => 'ẞ',
        (_, Some(capital), None) => capital,
        _ => character,
    }
}

/// The characters in the range that `choose` picks, given their number. It is cut to what exists.
pub(super) fn characters(text: &str, choose: impl FnOnce(i64) -> Range<i64>) -> &str {
    let ascii = text.is_ascii();
    let length = if ascii {
        text.len()
    } else {
        text.chars().count()
    } as i64;
    let range = choose(length);
    let start = range.start.clamp(0, length);
    let byte = |at: i64| {
        if ascii {
            at as usize
        } else {
            text.char_indices()
                .nth(at as usize)
                .map_or(text.len(), |(byte, _)| byte)
        }
    };
    &text[byte(start)..byte(range.end.clamp(start, length))]
}

fn substring(row: Row<'_>) -> Cell<'_> {
    let (from, count) = (
        row.integer(1),
        if row.count() == 3 {
            row.integer(2)
        } else {
            i64::MAX
        },
    );
    let part = characters(row.text(0), |length| {
        let start = if from < 0 { length + from } else { from - 1 };
        let end = start.saturating_add(count);
        start.min(end)..start.max(end)
    });
    part.into()
}

fn is_trimmed(row: Row<'_>, character: char) -> bool {
    match row.count() {
        1 => {
            character.is_whitespace()
                && !character.is_control()
                && !matches!(character, '\u{2028}' | '\u{2029}')
        }
        _ => row.text(1).contains(character),
    }
}

fn check_length(length: usize) -> PolarsResult<()> {
    if length > MAX_TEXT_LENGTH {
        Err(failure(format!(
            "a string would be longer than {MAX_TEXT_LENGTH} bytes"
        )))
    } else {
        Ok(())
    }
}

/// The text cut to the width, and the padding that fills the rest.
fn padded(row: Row<'_>) -> PolarsResult<(&str, String)> {
    let (width, fill) = (row.integer(1).max(0), row.text(2));
    check_length(width as usize)?;
    let text = characters(row.text(0), |_| 0..width);
    let missing = width as usize - text.chars().count();
    if missing > 0 && fill.is_empty() {
        return Err(failure("cannot pad with an empty string"));
    }
    Ok((text, fill.chars().cycle().take(missing).collect()))
}

/// The parts between separators; with an empty separator, the characters.
fn split<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = &'a str> {
    let characters = separator.is_empty() && !text.is_empty();
    let most = if text.is_empty() { 1 } else { usize::MAX };
    text.split(separator)
        .filter(move |part| !characters || !part.is_empty())
        .take(most)
}

/// Text that may be missing, as an item of [`Cell::Texts`].
pub(super) fn item(text: &str) -> Option<Cow<'_, str>> {
    Some(text.into())
}

/// `CAST(text AS UUID)`: the canonical text, as which tables hold a UUID.
pub(crate) fn canonical_uuid(text: Expr, lenient: bool) -> Expr {
    crate::scalar::Function::new(format!("uuid[{lenient}]"), VARCHAR)
        .fallible_if(!lenient)
        .rows(vec![text], move |row| {
            match uuid::Uuid::try_parse(row.text(0)) {
                Err(_) if !lenient => {
                    Err(failure(format!("cannot convert '{}' to UUID", row.text(0))))
                }
                parsed => Ok(parsed.ok().map(|uuid| uuid.to_string()).into()),
            }
        })
}
