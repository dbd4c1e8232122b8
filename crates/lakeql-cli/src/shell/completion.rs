//! What Tab offers: tables by any suffix of their names, their columns, and keywords.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::Duration;

use lakeql::format::visible;
use lakeql::name::{display_part, fold_case, quote_part};
use lakeql::sql::{TokenKind, classify_tokens};
use lakeql::{CancellationToken, Engine, TableName};
use reedline::{Completer, CompletionResult, Span, Suggestion};

use super::commands;
use super::highlighting::{is_keyword, keywords};

const MOST_SUGGESTIONS: usize = 200;
/// How long Tab waits for tables to open. Opening goes on, so a later Tab finds them.
const PATIENCE: Duration = Duration::from_secs(1);
const BEFORE_TABLES: &[&str] = &[
    "from",
    "join",
    "table",
    "view",
    "describe",
    "summarize",
    "history",
    "copy",
    "schema",
];

pub struct Completion(pub Engine);

impl Completer for Completion {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let (start, values) = self.candidates(line, cursor);
        let mut seen = HashSet::new();
        // The editor would send a name's control characters to the terminal as they are.
        let values = values
            .into_iter()
            .filter(|it| visible(it) == *it && seen.insert(it.clone()));
        let suggestions = values.take(MOST_SUGGESTIONS).map(|value| Suggestion {
            value,
            span: Span::new(start, cursor),
            ..Suggestion::default()
        });
        CompletionResult::fresh(suggestions.collect::<Vec<_>>())
    }
}

impl Completion {
    /// Where the text to replace starts, and what may stand there.
    fn candidates(&self, line: &str, cursor: usize) -> (usize, Vec<String>) {
        let before = &line[..cursor];
        if before.starts_with('.') && !before.contains(' ') {
            let names = commands::NAMES
                .iter()
                .filter(|name| name.starts_with(before));
            return (0, names.map(ToString::to_string).collect());
        }
        if classify_tokens(before).last().is_some_and(|(kind, bytes)| {
            matches!(kind, TokenKind::Comment | TokenKind::Unclosed)
                && !before[bytes.clone()].starts_with('"')
                && !before.ends_with('\n')
        }) {
            return (cursor, Vec::new());
        }
        let mut names = dotted_names(before);
        let start = names
            .pop_if(|name| name.end == cursor)
            .map_or(cursor, |name| name.start);
        let typed = &before[start..];
        let previous = names
            .last()
            .filter(|name| before[name.end..start].trim().is_empty());
        let previous = previous.map(|name| fold_case(before[name.clone()].trim_start_matches('.')));
        if previous.is_some_and(|word| BEFORE_TABLES.contains(&word.as_str())) {
            let tables = self.tables(typed);
            if !tables.is_empty() {
                return (start, tables);
            }
        }

        let column = typed.rsplit('.').next().unwrap_or(typed);
        let columns = self
            .columns(line)
            .into_iter()
            .filter(|it| continues(it, column));
        let columns = columns.map(|it| written(&it));
        if column != typed {
            return match columns.collect::<Vec<_>>() {
                none if none.is_empty() => (start, self.tables(typed)),
                columns => (cursor - column.len(), columns),
            };
        }
        let in_typed_case = |keyword: &str| match typed.contains(char::is_lowercase) {
            true => keyword.to_lowercase(),
            false => keyword.to_owned(),
        };
        let mut values: Vec<_> = columns.collect();
        values.extend(
            keywords()
                .filter(|it| continues(it, typed))
                .map(in_typed_case),
        );
        if values.is_empty() {
            values = self.tables(typed);
        }
        (start, values)
    }

    /// For each table with a suffix that continues `typed`, the shortest such name that is unique.
    fn tables(&self, typed: &str) -> Vec<String> {
        let shortest = |name: &TableName| {
            let parts = name.parts();
            let first = (0..parts.len()).rfind(|at| continues(&parts[*at..].join("."), typed))?;
            let suffix = |at: usize| parts[at..].iter().map(|it| written(it)).collect::<Vec<_>>();
            let mut suffixes = (0..=first).rev().map(|at| suffix(at).join("."));
            suffixes.find(|suffix| self.0.resolve(suffix).is_ok_and(|found| found == *name))
        };
        let tables = self.0.tables();
        let names = tables.iter().filter_map(|table| shortest(&table.name));
        names.take(MOST_SUGGESTIONS).collect()
    }

    /// The columns of every table that the line mentions, before or after the cursor.
    fn columns(&self, line: &str) -> Vec<String> {
        let names = dotted_names(line);
        let is_table = |pair: &&[Range<usize>]| {
            BEFORE_TABLES.contains(&fold_case(&line[pair[0].clone()]).as_str())
                || line[pair[0].end..pair[1].start].trim() == ","
        };
        let mentioned = names
            .windows(2)
            .filter(is_table)
            .map(|pair| &line[pair[1].clone()]);
        let patience = CancellationToken::new();
        let deadline = patience.clone();
        std::thread::spawn(move || {
            std::thread::sleep(PATIENCE);
            deadline.cancel();
        });
        let describe = |name: &str| {
            let statement = self.0.sql(format!("DESCRIBE TABLE {name}"));
            let described = statement.cancel_on(&patience).collect().ok()?;
            let names = described.column("column_name").ok()?.str().ok()?;
            Some(
                names
                    .iter()
                    .flatten()
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
            )
        };
        let mentioned: BTreeSet<_> = mentioned.collect();
        mentioned
            .into_iter()
            .filter_map(describe)
            .flatten()
            .collect()
    }
}

/// The runs of words, quoted names and dots.
fn dotted_names(text: &str) -> Vec<Range<usize>> {
    let mut names: Vec<Range<usize>> = Vec::new();
    for (kind, bytes) in classify_tokens(text) {
        let token = &text[bytes.clone()];
        if kind == TokenKind::Word || token == "." || token.starts_with('"') {
            let joined = names.pop_if(|name| name.end == bytes.start);
            names.push(joined.map_or(bytes.start, |name| name.start)..bytes.end);
        }
    }
    names
}

fn continues(name: &str, typed: &str) -> bool {
    fold_case(name).starts_with(&fold_case(&typed.replace('"', "")))
}

fn written(part: &str) -> String {
    match is_keyword(part) {
        true => quote_part(part),
        false => display_part(part).into_owned(),
    }
}
