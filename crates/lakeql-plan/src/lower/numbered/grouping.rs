//! `GROUP BY` with counts, sums and extremes. Each thread keeps its own groups, merged at the end.

use std::sync::Arc;

use parking_lot::Mutex;
use polars::prelude::{
    self as pl, Column, DataFrame, IntoColumn, IntoLazy, LazyFrame, PolarsResult,
};
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::key_numbers::{self, KeyNumbers};
use super::totals::{self, Totals};
use crate::lower::{Lowering, column};
use crate::tree::{AggregateCall, ColumnId, ColumnSet, Expr};

struct Groups {
    numbers: KeyNumbers,
    /// Each group's key.
    keys: Vec<Column>,
    rows: Vec<i64>,
    totals: Vec<Totals>,
}

impl Groups {
    /// The group of each row, making groups for new keys.
    fn assign(&mut self, keys: &[Column]) -> PolarsResult<Vec<u32>> {
        let groups = self.numbers.assign(keys)?;
        if self.numbers.count() > self.rows.len() {
            // New groups are numbered in order of appearance.
            let (known, mut firsts) = (self.rows.len(), Vec::new());
            for (row, group) in groups.iter().enumerate() {
                if *group as usize == known + firsts.len() {
                    firsts.push(row as pl::IdxSize);
                }
            }
            for (all, key) in self.keys.iter_mut().zip(keys) {
                // Text is copied, or each group would keep its whole batch in memory.
                let new = key.take_slice(&firsts)?;
                all.append(&new.str().map_or(new.clone(), |texts| {
                    texts.iter().collect::<pl::StringChunked>().into_column()
                }))?;
            }
            self.rows.resize(self.numbers.count(), 0);
        }
        Ok(groups)
    }

    /// `batch` starts with the keys; `inputs` names the column that each total reads.
    fn update(&mut self, batch: &DataFrame, inputs: &[Option<ColumnId>]) -> PolarsResult<()> {
        let groups = self.assign(&batch.columns()[..self.keys.len()])?;
        let rows = &mut self.rows[..];
        groups.iter().for_each(|group| rows[*group as usize] += 1);
        for (totals, input) in self.totals.iter_mut().zip(inputs) {
            if let Some(input) = input {
                totals.update(
                    batch.column(&input.physical())?.as_materialized_series(),
                    &groups,
                    rows.len(),
                )?;
            }
        }
        Ok(())
    }

    fn merge(mut self, other: Self) -> PolarsResult<Self> {
        let groups = self.assign(&other.keys)?;
        groups
            .iter()
            .zip(other.rows)
            .for_each(|(group, rows)| self.rows[*group as usize] += rows);
        self.totals
            .iter_mut()
            .zip(other.totals)
            .for_each(|(totals, other)| totals.merge(other, &groups, self.rows.len()));
        Ok(self)
    }
}

impl Lowering<'_> {
    pub(in crate::lower) fn can_group_by_numbers(
        &self,
        keys: &[(ColumnId, Expr)],
        calls: &[(ColumnId, AggregateCall)],
    ) -> bool {
        self.options.optimize
            && key_numbers::supports(keys.iter().map(|(_, key)| key.data_type()))
            && calls.iter().all(|(_, call)| totals::supports(call))
    }

    /// Groups `frame`, in which the keys and the calls' arguments are columns.
    pub(in crate::lower) fn group_by_numbers(
        &self,
        frame: LazyFrame,
        keys: &[ColumnId],
        calls: &[(ColumnId, AggregateCall)],
    ) -> PolarsResult<LazyFrame> {
        let types = &self.tree.columns;
        let no_keys: Vec<_> = keys
            .iter()
            .map(|id| Column::new_empty(id.physical(), types.data_type(*id)))
            .collect();
        let no_totals: Vec<_> = calls
            .iter()
            .map(|(id, call)| Totals::new(call.function, types.data_type(*id).clone()))
            .collect();
        let empty = move || Groups {
            numbers: KeyNumbers::default(),
            keys: no_keys.clone(),
            rows: Vec::new(),
            totals: no_totals.clone(),
        };
        let inputs: Vec<_> = calls
            .iter()
            .map(|(_, call)| call.args.first().and_then(Expr::as_column))
            .collect();
        let read: Vec<_> = keys
            .iter()
            .copied()
            .chain(inputs.iter().flatten().copied().collect::<ColumnSet>())
            .map(column)
            .collect();

        let idle = Arc::new(Mutex::new(Vec::new()));
        let (pool, start) = (idle.clone(), empty.clone());
        let take_in = move |batch: DataFrame| {
            let mut groups = { pool.lock().pop() }.unwrap_or_else(&start);
            groups.update(&batch, &inputs)?;
            pool.lock().push(groups);
            Ok(batch.clear())
        };
        self.collect(frame.select(read).map(
            take_in,
            pl::OptFlags::STREAMING,
            None,
            Some("group"),
        ))?;

        let all: Vec<_> = std::mem::take(&mut *idle.lock());
        let groups = all
            .into_par_iter()
            .map(Ok)
            .try_reduce_with(Groups::merge)
            .unwrap_or_else(|| Ok(empty()))?;
        let mut columns: Vec<_> = groups.keys.iter().map(Column::rechunk).collect();
        for ((id, _), totals) in calls.iter().zip(groups.totals) {
            columns.push(
                totals
                    .finish(&groups.rows)?
                    .with_name(id.physical())
                    .into_column(),
            );
        }
        Ok(DataFrame::new(groups.rows.len(), columns)?.lazy())
    }
}
