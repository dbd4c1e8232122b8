//! One part of a name: how it is read from text, compared and printed.

use std::borrow::Cow;
use std::fmt;

use crate::NameError;

/// A part as somebody wrote it. Unquoted, it ignores case; quoted, it matches exactly.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WrittenPart {
    /// The text without its quotes.
    pub text: String,
    /// Whether it stood in double quotes or backticks.
    pub quoted: bool,
}

impl WrittenPart {
    /// Splits `text` at the dots outside quotes. A doubled quote stands for itself.
    pub fn split(text: &str) -> Result<Vec<Self>, NameError> {
        let mut parts = Vec::new();
        let mut rest = text;
        loop {
            let (part, after) = Self::take(rest).map_err(|why| NameError::syntax(text, why))?;
            parts.push(part);
            if after.is_empty() {
                return Ok(parts);
            }
            rest = after
                .strip_prefix('.')
                .ok_or_else(|| NameError::syntax(text, "a dot must follow a quoted part"))?;
        }
    }

    /// Whether this names the canonical part `part`.
    pub fn matches(&self, part: &str) -> bool {
        self.text == part || !self.quoted && fold_case(&self.text) == fold_case(part)
    }

    fn take(text: &str) -> Result<(Self, &str), &'static str> {
        let quote = text.chars().next().filter(|c| matches!(c, '"' | '`'));
        let (text, rest) = match quote {
            Some(quote) => unquote(&text[1..], quote).ok_or("a quote is never closed")?,
            None => {
                let (part, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
                (part.to_owned(), rest)
            }
        };
        if text.is_empty() {
            return Err("a part is empty");
        }
        let quoted = quote.is_some();
        Ok((Self { text, quoted }, rest))
    }
}

impl fmt::Display for WrittenPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.quoted {
            f.write_str(&quote_part(&self.text))
        } else {
            f.write_str(&self.text)
        }
    }
}

/// The text up to the closing quote, and what follows that.
fn unquote(mut text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (piece, rest) = text.split_once(quote)?;
        value.push_str(piece);
        let Some(more) = rest.strip_prefix(quote) else {
            return Some((value, rest));
        };
        value.push(quote);
        text = more;
    }
}

/// The form in which parts that differ only in case are equal.
pub fn fold_case(part: &str) -> String {
    // Letter by letter, because `str::to_lowercase` treats a final sigma by its neighbours.
    part.chars().flat_map(char::to_lowercase).collect()
}

/// The part in double quotes, which is safe in any SQL.
pub fn quote_part(part: &str) -> String {
    format!("\"{}\"", part.replace('"', "\"\""))
}

/// The part as people read it: in double quotes unless it is a plain word.
pub fn display_part(part: &str) -> Cow<'_, str> {
    if is_plain(part) {
        part.into()
    } else {
        quote_part(part).into()
    }
}

/// Any number of parts joined by dots, each as [`display_part`] gives it.
pub fn display_parts(parts: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = parts.iter().map(|p| display_part(p.as_ref())).collect();
    shown.join(".")
}

pub(crate) fn is_plain(part: &str) -> bool {
    part.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && part.chars().all(|c| c.is_alphanumeric() || c == '_')
}
