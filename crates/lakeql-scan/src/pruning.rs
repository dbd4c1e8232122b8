//! Rules out files, or groups of files, whose bounds show that no row can pass a filter.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use lakeql_table::{ColumnStatistics, Filter};
use parking_lot::RwLock;
use polars::prelude::{DataType, PlSmallStr};

use crate::{Bounds, Value};

/// Decodes a format's statistics, one column at a time and only when a filter asks.
pub trait Statistics: Send + Sync {
    /// The column's bounds in each file, in order; `None` if nothing is known of it.
    fn bounds(&self, column: &str) -> Option<Vec<Bounds>>;
}

impl<F: Fn(&str) -> Option<Vec<Bounds>> + Send + Sync> Statistics for F {
    fn bounds(&self, column: &str) -> Option<Vec<Bounds>> {
        self(column)
    }
}

/// The bounds of a fixed list of items, kept once decoded.
pub struct PruningIndex {
    len: usize,
    statistics: Box<dyn Statistics>,
    columns: RwLock<HashMap<PlSmallStr, Option<Arc<[Bounds]>>>>,
}

impl PruningIndex {
    /// An index of `len` items.
    pub fn new(len: usize, statistics: impl Statistics + 'static) -> Self {
        Self {
            len,
            statistics: Box::new(statistics),
            columns: RwLock::default(),
        }
    }

    /// The positions of the items that may hold a row that passes, in order.
    pub fn keep(&self, filter: Option<&Filter>) -> Vec<usize> {
        let all = (0..self.len).collect();
        match filter {
            Some(filter) => self.narrow(filter, all),
            None => all,
        }
    }

    pub(crate) fn bounds(&self, column: &str) -> Option<Arc<[Bounds]>> {
        if let Some(known) = self.columns.read().get(column) {
            return known.clone();
        }
        // No lock is held here: decoding may run on a thread pool that runs other queries too.
        let bounds = self.statistics.bounds(column);
        let bounds = bounds.filter(|it| it.len() == self.len).map(Arc::from);
        self.columns.write().insert(column.into(), bounds.clone());
        bounds
    }

    fn narrow(&self, filter: &Filter, items: Vec<usize>) -> Vec<usize> {
        if items.is_empty() {
            return items;
        }
        match filter {
            Filter::And(parts) => parts.iter().fold(items, |it, part| self.narrow(part, it)),
            Filter::Or(parts) => {
                let (mut passed, mut rest) = (Vec::new(), items);
                for part in parts {
                    let passing = self.narrow(part, rest.clone());
                    if !passing.is_empty() {
                        rest.retain(|item| passing.binary_search(item).is_err());
                        passed.extend(passing);
                    }
                }
                passed.sort_unstable();
                passed
            }
            Filter::Compare {
                column,
                comparison,
                value,
            } => match Value::of(value) {
                Some(value) => self.retain(column, items, |it| it.may_compare(*comparison, &value)),
                None => items,
            },
            Filter::In { column, values } => {
                let Some(mut values) = values.iter().map(Value::of).collect::<Option<Vec<_>>>()
                else {
                    return items;
                };
                values.sort_by(by_order);
                self.retain(column, items, |it| it.may_contain(&values))
            }
            Filter::IsNull(column) => self.retain(column, items, |it| it.nulls),
            Filter::IsNotNull(column) => self.retain(column, items, |it| it.values || it.nans),
        }
    }

    fn retain(
        &self,
        column: &str,
        mut items: Vec<usize>,
        may_pass: impl Fn(&Bounds) -> bool,
    ) -> Vec<usize> {
        if let Some(bounds) = self.bounds(column) {
            items.retain(|&item| may_pass(&bounds[item]));
        }
        items
    }
}

fn by_order(left: &Value, right: &Value) -> Ordering {
    left.order(right).unwrap_or(Ordering::Equal)
}

/// The smallest and the greatest of the known limits, and the number of different values if each
/// item holds only one.
pub(crate) fn range_of<'a>(
    bounds: impl Iterator<Item = &'a Bounds> + Clone,
    dtype: &DataType,
) -> ColumnStatistics {
    let limits = || bounds.clone().filter(|it| it.values).map(Bounds::limits);
    let min = limits().filter_map(|it| it.0).min_by(|a, b| by_order(a, b));
    let max = limits().filter_map(|it| it.1).max_by(|a, b| by_order(a, b));
    let constant = |(min, max): (Option<&'a Value>, Option<&Value>)| min.filter(|_| min == max);
    let distinct = (limits().map(constant).collect::<Option<Vec<_>>>()).map(|mut values| {
        values.sort_by(|a, b| by_order(a, b));
        values.dedup();
        values.len() as u64
    });
    let scalar = |value: &Value| match value {
        // A maximum that covers every longer text is itself no text.
        Value::Bytes(bytes) if dtype.is_string() => {
            let text = bytes.utf8_chunks().next().map_or("", |it| it.valid());
            Value::Bytes(text.into()).into_scalar(dtype)
        }
        _ => value.clone().into_scalar(dtype),
    };
    ColumnStatistics {
        min: min.and_then(scalar),
        max: max.and_then(scalar),
        distinct: distinct.filter(|count| *count > 0),
    }
}
