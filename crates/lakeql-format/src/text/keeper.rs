//! Keeps the columns of a scan in the column cache, once the scan has passed over all its rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use lakeql_scan::{CacheReservation, ColumnCache, DataFile};
use parking_lot::Mutex;
use polars::prelude::{Column, DataFrame, PlSmallStr};

/// Where the columns of some files of one table are kept.
#[derive(Clone)]
pub(super) struct Shelf {
    pub cache: ColumnCache,
    pub first_file: Arc<DataFile>,
    /// Stands for the table, as it was inferred, and for the files.
    pub reading: u64,
}

impl Shelf {
    pub fn rows(&self, columns: &[PlSmallStr]) -> Option<DataFrame> {
        let held = self.cache.parsed(&self.first_file, self.reading, columns)?;
        DataFrame::new(
            held.first()?.len(),
            held.into_iter().map(Column::from).collect(),
        )
        .ok()
    }

    /// A keeper, if an earlier statement read these columns and there is room for `bytes`.
    pub fn keeper(self, columns: &[PlSmallStr], bytes: u64) -> Option<Keeper> {
        self.cache
            .is_reused(&self.first_file, self.reading, columns)
            .then_some(())?;
        let gathered = Gathered {
            _room: self.cache.reserve(bytes)?,
            tasks: Default::default(),
        };
        Some(Keeper {
            shelf: self,
            gathered: Mutex::new(Some(gathered)),
        })
    }
}

pub(super) struct Keeper {
    shelf: Shelf,
    /// Nothing once the columns are in the cache.
    gathered: Mutex<Option<Gathered>>,
}

struct Gathered {
    _room: CacheReservation,
    tasks: BTreeMap<usize, Vec<DataFrame>>,
}

impl Keeper {
    /// Notes the rows of one of `total` tasks.
    pub fn note(&self, task: usize, total: usize, frames: &[DataFrame]) {
        let is_complete = |gathered: &mut Gathered| {
            gathered.tasks.insert(task, frames.to_vec());
            gathered.tasks.len() == total
        };
        let Some(gathered) = self.gathered.lock().take_if(is_complete) else {
            return;
        };
        let mut frames = gathered.tasks.into_values().flatten();
        let Some(first) = frames.next() else {
            return;
        };
        if let Ok(all) = frames.try_fold(first, |mut all, more| {
            all.vstack_mut_owned(more).map(drop).map(|()| all)
        }) {
            let Shelf {
                cache,
                first_file,
                reading,
            } = &self.shelf;
            let columns = all
                .columns()
                .iter()
                .map(|it| it.as_materialized_series().clone());
            cache.keep_parsed(first_file, *reading, columns.collect());
        }
    }
}
