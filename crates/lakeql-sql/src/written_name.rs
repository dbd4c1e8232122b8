//! A table's name as it stands in some SQL.

use std::fmt;
use std::ops::Range;

use lakeql_name::WrittenPart;
use sqlparser::ast::Ident;

/// A dotted name with its place in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WrittenName {
    /// The parts, outermost first.
    pub parts: Vec<WrittenPart>,
    /// The bytes from the first part to the last.
    pub span: Range<usize>,
}

impl fmt::Display for WrittenName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&dotted(&self.parts))
    }
}

/// A parsed identifier as a part of a name.
pub fn written_part(ident: &Ident) -> WrittenPart {
    WrittenPart {
        text: ident.value.clone(),
        quoted: ident.quote_style.is_some(),
    }
}

pub(crate) fn dotted(parts: &[WrittenPart]) -> String {
    let parts: Vec<_> = parts.iter().map(ToString::to_string).collect();
    parts.join(".")
}

/// Whether `written` names the last parts of `canonical`.
pub(crate) fn is_suffix(written: &[WrittenPart], canonical: &[String]) -> bool {
    written.len() <= canonical.len()
        && written
            .iter()
            .rev()
            .zip(canonical.iter().rev())
            .all(|(written, part)| written.matches(part))
}
