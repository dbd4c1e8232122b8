//! A join in which each row has at most one partner, among rows that are in memory.

use std::sync::Arc;

use polars::prelude::{
    self as pl, BooleanChunked, Column, DataFrame, IdxCa, IntoColumn, LazyFrame, PolarsResult,
    Schema, SchemaExt,
};

use super::key_numbers::{self, KeyNumbers, MISSING};
use crate::lower::{Lowering, column, computed};
use crate::scalar::{Evaluator, bitmap_of};
use crate::tree::{ColumnSet, Expr, JoinKind, Node};

/// The side that is looked up.
pub(in crate::lower) struct Lookup {
    numbers: KeyNumbers,
    /// The columns that the join adds. A key's number is its row.
    payload: Vec<Column>,
}

impl Lowering<'_> {
    pub(in crate::lower) fn can_look_up(&self, keys: &[Expr]) -> bool {
        self.options.optimize && key_numbers::supports(keys.iter().map(Expr::data_type))
    }

    /// Indexes the `loaded` rows, unless a key repeats where the join would have to repeat rows.
    pub(in crate::lower) fn index(
        &mut self,
        loaded: &Node,
        keys: &[Expr],
        nulls_equal: bool,
        kind: &JoinKind,
        needed: &ColumnSet,
    ) -> PolarsResult<Option<Lookup>> {
        let rows = self.loaded(loaded)?;
        let mut columns = keys
            .iter()
            .map(|key| Ok(Evaluator::new(key).evaluate(&rows)?.into_column()))
            .collect::<PolarsResult<Vec<_>>>()?;
        if kind.keeps_right_columns() {
            for id in &loaded.outputs() & needed {
                columns.push(rows.column(&id.physical())?.clone());
            }
        }
        if let Some(present) = columns[..keys.len()]
            .iter()
            .filter(|key| !nulls_equal && key.has_nulls())
            .map(Column::is_not_null)
            .reduce(|a, b| a & b)
        {
            columns = columns
                .iter()
                .map(|column| column.filter(&present))
                .collect::<PolarsResult<_>>()?;
        }
        let mut numbers = KeyNumbers::default();
        let rows = numbers.assign(&columns[..keys.len()])?.len();
        let usable = rows == numbers.count() || !kind.keeps_right_columns();
        Ok(usable.then(|| Lookup {
            numbers,
            payload: columns[keys.len()..].iter().map(Column::rechunk).collect(),
        }))
    }

    /// Joins `frame`, of which `kept` stay, to the indexed rows.
    pub(in crate::lower) fn look_up(
        &mut self,
        frame: LazyFrame,
        kept: &ColumnSet,
        keys: &[Expr],
        lookup: Lookup,
        kind: &JoinKind,
    ) -> LazyFrame {
        let keys: Vec<_> = keys
            .iter()
            .map(|key| (self.tree.columns.add_for(key), key.clone()))
            .collect();
        let frame = frame.with_columns(computed(&keys)).select(
            keys.iter()
                .map(|(id, _)| id)
                .chain(kept)
                .copied()
                .map(column)
                .collect::<Vec<_>>(),
        );
        // The keys are dropped, except one where nothing else would keep the number of rows.
        let (width, first_kept) = (keys.len(), keys.len() - usize::from(kept.is_empty()));
        let mut added: Vec<_> = lookup
            .payload
            .iter()
            .map(|column| column.field().into_owned())
            .collect();
        if let JoinKind::Mark { mark, .. } = kind {
            added.push(pl::Field::new(mark.physical(), pl::DataType::Boolean));
        }
        let schema = move |input: &Schema| {
            Ok(Arc::new(
                input
                    .iter_fields()
                    .skip(first_kept)
                    .chain(added.clone())
                    .collect::<Schema>(),
            ))
        };
        let kind = kind.clone();
        let join = move |batch: DataFrame| {
            let mut partners = lookup.numbers.find(&batch.columns()[..width])?;
            let matched = bitmap_of(&partners, |partner| partner != MISSING);
            let mut columns = batch.columns()[first_kept..].to_vec();
            let partners = match &kind {
                JoinKind::Left => IdxCa::from_vec_validity(
                    "".into(),
                    partners
                        .into_iter()
                        .map(|row| if row == MISSING { 0 } else { row })
                        .collect(),
                    Some(matched),
                ),
                JoinKind::Mark { mark, .. } => {
                    columns
                        .push(BooleanChunked::from_bitmap(mark.physical(), matched).into_column());
                    IdxCa::default()
                }
                _ => {
                    let keep = if matches!(kind, JoinKind::Anti) {
                        !&matched
                    } else {
                        matched
                    };
                    if keep.unset_bits() > 0 {
                        partners = keep.true_idx_iter().map(|row| partners[row]).collect();
                        let keep = BooleanChunked::from_bitmap("".into(), keep);
                        columns = columns
                            .iter()
                            .map(|column| column.filter(&keep))
                            .collect::<PolarsResult<_>>()?;
                    }
                    IdxCa::from_vec("".into(), partners)
                }
            };
            for column in &lookup.payload {
                columns.push(if column.is_empty() {
                    Column::full_null(column.name().clone(), partners.len(), column.dtype())
                } else {
                    column.take(&partners)?
                });
            }
            DataFrame::new(columns[0].len(), columns)
        };
        frame.map(
            join,
            pl::OptFlags::STREAMING,
            Some(Arc::new(schema)),
            Some("lookup"),
        )
    }
}
