//! The dialect, the index, the rewrite and the bindings through their public interface.

mod bindings;
mod dialect;
mod generated;
mod limits;
mod rewrite;
mod statements;
mod suffix_index;

use lakeql_sql::{NameOrigin, SuffixIndex};

fn index(names: &[&str]) -> SuffixIndex<()> {
    let mut index = SuffixIndex::new();
    for name in names {
        index.insert(name.parse().unwrap(), NameOrigin::Discovered, ());
    }
    index
}
