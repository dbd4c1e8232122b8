//! Picks aliases for tables that cannot go by the last part of their name.

use std::collections::{HashMap, HashSet};

use lakeql_name::{fold_case, quote_part};

use super::sources::Source;

/// For each source that needs one, an alias as SQL: the table's whole name as one quoted part,
/// which reads well wherever it shows.
pub(super) fn distinct_aliases(sources: &[Source]) -> Vec<Option<String>> {
    let keeping = sources.iter().filter(|source| !source.needs_distinct_alias);
    let mut taken: HashSet<_> = keeping.map(|source| source.exposed.clone()).collect();
    let mut given = HashMap::new();
    let mut alias_of = |source: &Source| {
        let table = source
            .table
            .as_ref()
            .filter(|_| source.needs_distinct_alias)?;
        let alias = given.entry(table.name.clone()).or_insert_with(|| {
            let mut alias = table.name.parts().join(".");
            while !taken.insert(fold_case(&alias)) {
                alias.push('_');
            }
            quote_part(&alias)
        });
        Some(alias.clone())
    };
    sources.iter().map(&mut alias_of).collect()
}
