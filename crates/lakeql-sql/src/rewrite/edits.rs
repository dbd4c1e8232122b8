//! Changes to a text, token by token, and the map from the result back to the original.

use std::ops::Range;

use crate::syntax::Lexeme;

/// Bytes of the original text, and those that took their place.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    original: Range<usize>,
    rewritten: Range<usize>,
}

pub(super) struct Editor<'a> {
    sql: &'a str,
    lexemes: &'a [Lexeme],
    changes: Vec<(Range<usize>, String)>,
}

impl<'a> Editor<'a> {
    pub fn new(sql: &'a str, lexemes: &'a [Lexeme]) -> Self {
        Self {
            sql,
            lexemes,
            changes: Vec::new(),
        }
    }

    /// Cuts a dotted name down to its last part, which `last` may replace. Each token goes by
    /// itself, so that comments between the parts stay.
    pub fn replace(&mut self, name: Range<usize>, last: Option<String>) {
        let (final_part, leading) = (
            &self.lexemes[name.end - 1],
            &self.lexemes[name.start..name.end - 1],
        );
        self.changes.extend(
            leading
                .iter()
                .map(|lexeme| (lexeme.bytes.clone(), String::new())),
        );
        self.changes
            .extend(last.map(|text| (final_part.bytes.clone(), text)));
    }

    pub fn insert(&mut self, at: usize, text: String) {
        self.changes.push((at..at, text));
    }

    pub fn apply(mut self) -> (String, Vec<Edit>) {
        self.changes
            .sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let mut text = String::with_capacity(self.sql.len());
        let mut edits = Vec::with_capacity(self.changes.len());
        let mut copied = 0;
        for (original, replacement) in self.changes {
            text.push_str(&self.sql[copied..original.start]);
            copied = original.end;
            let start = text.len();
            keep_apart(&mut text, &replacement);
            text.push_str(&replacement);
            keep_apart(&mut text, &self.sql[copied..]);
            edits.push(Edit {
                original,
                rewritten: start..text.len(),
            });
        }
        text.push_str(&self.sql[copied..]);
        (text, edits)
    }
}

/// Adds a space where `next` would run into the end of `text` as one token.
fn keep_apart(text: &mut String, next: &str) {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
    if let (Some(left), Some(right)) = (text.chars().next_back(), next.chars().next())
        && (is_word(left) && is_word(right) || left == right && matches!(left, '"' | '`'))
    {
        text.push(' ');
    }
}

/// The original bytes behind `rewritten`. An end inside an edit moves out to that edit's border.
pub(super) fn original_range(edits: &[Edit], rewritten: Range<usize>) -> Range<usize> {
    let start = match edits
        .iter()
        .rfind(|edit| edit.rewritten.start <= rewritten.start)
    {
        Some(edit) if rewritten.start < edit.rewritten.end => edit.original.start,
        Some(edit) => edit.original.end + (rewritten.start - edit.rewritten.end),
        None => rewritten.start,
    };
    let end = match edits
        .iter()
        .rfind(|edit| edit.rewritten.start < rewritten.end)
    {
        Some(edit) => edit.original.end + rewritten.end.saturating_sub(edit.rewritten.end),
        None => rewritten.end,
    };
    start..end.max(start)
}
