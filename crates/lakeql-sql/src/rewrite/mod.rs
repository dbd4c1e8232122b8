//! Rewrites a query over qualified names as a query over flat aliases, touching only those names.

mod aliases;
mod edits;
mod sources;

use std::ops::Range;

use lakeql_name::{TableName, WrittenPart};
use sqlparser::tokenizer::Span;

use self::edits::{Edit, Editor};
use self::sources::Sources;
use crate::error::Result;
use crate::syntax::{lex, parse_lexemes, version_clause_end};
use crate::{SuffixIndex, byte_range, with_deep_stack};

const ALIAS_PREFIX: &str = "__lakeql_";

/// The flat name that stands for a table in rewritten SQL. It depends on the table's name alone.
pub fn private_alias(name: &TableName) -> String {
    // FNV-1a, because the standard library's hashers may change between releases.
    let bytes = name
        .parts()
        .iter()
        .flat_map(|part| part.bytes().chain([0xff]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{ALIAS_PREFIX}{hash:016x}")
}

/// One place where a query names a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableReference {
    /// The table's canonical name.
    pub name: TableName,
    /// What stands for it in the rewritten text.
    pub alias: String,
    /// The name's bytes in the original text.
    pub span: Range<usize>,
    /// Whether a time travel clause follows the name.
    pub time_travel: bool,
}

/// A rewritten query, with the way back to the original.
#[derive(Clone, Debug)]
pub struct Rewrite {
    sql: String,
    tables: Vec<TableReference>,
    edits: Vec<Edit>,
}

/// Replaces each table that `sql` names by its [`private_alias`].
///
/// Where the query gives a table no alias, the name as written becomes one, and columns that are
/// qualified by more than that are shortened. All else stays byte for byte. Names of CTEs, table
/// functions and quoted paths are left alone.
pub fn rewrite<T>(sql: &str, index: &SuffixIndex<T>) -> Result<Rewrite> {
    rewrite_with(sql, |written| Ok(index.resolve(written)?.0.clone()))
}

/// Like [`rewrite`], with the caller's own way from a written name to a canonical one.
pub fn rewrite_with(
    sql: &str,
    resolve: impl Fn(&[WrittenPart]) -> Result<TableName>,
) -> Result<Rewrite> {
    let _span = tracing::debug_span!("resolve").entered();
    let lexemes = lex(sql)?;
    with_deep_stack(|| {
        let query = parse_lexemes(&lexemes)?;
        let found = Sources::find(&query, &lexemes, &resolve)?;
        let renamed = aliases::distinct_aliases(&found.sources);

        let mut editor = Editor::new(sql, &lexemes);
        let mut tables = Vec::new();
        for (source, renamed) in found.sources.iter().zip(&renamed) {
            let Some(table) = &source.table else { continue };
            let alias = private_alias(&table.name);
            let (first, last) = (
                &lexemes[table.lexemes.start],
                &lexemes[table.lexemes.end - 1],
            );
            editor.replace(table.lexemes.clone(), Some(format!("\"{alias}\"")));
            if !table.has_alias {
                let end = match table.time_travel {
                    true => version_clause_end(&lexemes[table.lexemes.end..])?,
                    false => last.bytes.end,
                };
                let exposed = renamed.as_deref().unwrap_or(&sql[last.bytes.clone()]);
                editor.insert(end, format!(" AS {exposed}"));
            }
            tables.push(TableReference {
                name: table.name.clone(),
                alias,
                span: first.bytes.start..last.bytes.end,
                time_travel: table.time_travel,
            });
        }
        for prefix in found.prefixes {
            editor.replace(prefix.lexemes, renamed[prefix.source].clone());
        }
        tables.sort_by_key(|table| table.span.start);
        let (sql, edits) = editor.apply();
        Ok(Rewrite { sql, tables, edits })
    })
}

impl Rewrite {
    /// The rewritten text.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// Each place where the query names a table, in the order of the text.
    pub fn tables(&self) -> &[TableReference] {
        &self.tables
    }

    /// The bytes of the original text that a span of the rewritten text came from.
    pub fn original_span(&self, span: Span) -> Option<Range<usize>> {
        let bytes = edits::original_range(&self.edits, byte_range(&self.sql, span)?);
        // An alias stands for all the parts of its table's name.
        let named = self
            .tables
            .iter()
            .find(|table| table.span.contains(&bytes.start));
        Some(named.map_or(bytes.start, |table| table.span.start)..bytes.end)
    }
}

/// Puts tables' names in the place of private aliases in `text`, such as a message that quotes
/// rewritten SQL. `name_of` knows the aliases.
pub fn restore_names<'a>(text: &str, name_of: impl Fn(&str) -> Option<&'a TableName>) -> String {
    let mut restored = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(start) = rest.find(ALIAS_PREFIX) {
        let end = start + ALIAS_PREFIX.len() + 16;
        let Some(name) = rest.get(start..end).and_then(&name_of) else {
            let (kept, after) = rest.split_at(start + ALIAS_PREFIX.len());
            restored.push_str(kept);
            rest = after;
            continue;
        };
        let (before, after) = (&rest[..start], &rest[end..]);
        let (before, after) = before
            .strip_suffix('"')
            .zip(after.strip_prefix('"'))
            .unwrap_or((before, after));
        restored.push_str(before);
        restored.push_str(&name.to_string());
        // The alias that the rewrite appended says nothing new.
        let appended = format!(" AS {}", name.table());
        let is_whole_word =
            |after: &&str| !after.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        rest = after
            .strip_prefix(&appended)
            .filter(is_whole_word)
            .unwrap_or(after);
    }
    restored + rest
}
