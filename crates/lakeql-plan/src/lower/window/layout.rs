//! The rows of a window in order, cut into partitions and peer groups, and each row's frame.

use std::ops::Range;

use polars::prelude::{
    self as pl, ChunkCompareEq, Column, DataFrame, IdxCa, IdxSize, IntoColumn, PolarsResult, Series,
};
use polars_core::chunked_array::ops::row_encode::_get_rows_encoded_arr;
use rayon::slice::ParallelSliceMut;

use crate::lower::deciding;
use crate::lower::numbered::key_numbers::{self, KeyNumbers};
use crate::scalar::{Evaluator, failure};
use crate::tree::{Expr, Frame, FrameBound, FrameUnits, SortKey};

/// Positions in a layout's order.
pub(super) type Span = Range<usize>;

pub(super) struct Layout {
    /// The row at each position, unless the rows are already in order.
    rows: Option<IdxCa>,
    /// The position at which each peer group starts, and then the number of rows.
    pub peer_starts: Vec<usize>,
    /// The peer group with which each partition starts, and then the number of peer groups.
    pub partition_starts: Vec<usize>,
}

/// Where one row stands.
pub(super) struct Place {
    pub position: usize,
    pub partition: Span,
    pub peer_group: usize,
    /// The peer groups of the partition.
    pub peer_groups: Span,
}

impl Layout {
    pub fn new(rows: &DataFrame, partition: &[Expr], order: &[SortKey]) -> PolarsResult<Self> {
        let partition: Vec<_> = partition.iter().cloned().map(SortKey::ascending).collect();
        let (mut partition_keys, mut keys) = (
            deciding(&partition).len(),
            deciding(&[&partition, order].concat()),
        );
        let mut columns = Vec::new();
        for key in &keys {
            let values = Evaluator::new(&key.value).evaluate(rows)?;
            columns.push(
                if values.dtype().is_nested() {
                    crate::scalar::comparable_series(&values)?
                } else {
                    values
                }
                .into_column(),
            );
        }
        // Partitions need only be kept apart, and numbers sort faster than their keys.
        if key_numbers::supports(columns[..partition_keys].iter().map(Column::dtype)) {
            let numbers = KeyNumbers::default().assign(&columns[..partition_keys])?;
            columns.splice(
                ..partition_keys,
                [pl::UInt32Chunked::from_vec("".into(), numbers).into_column()],
            );
            keys.drain(1..partition_keys);
            partition_keys = 1;
        }
        let order = (!columns.is_empty())
            .then(|| sorted_rows(&columns, &keys))
            .transpose()?;
        let mut layout = Self {
            rows: order,
            peer_starts: Vec::new(),
            partition_starts: Vec::new(),
        };

        // For each position but the first: whether a partition starts there, and whether peers do.
        let gaps = rows.height().saturating_sub(1);
        let mut starts = [(); 2].map(|()| polars_arrow::bitmap::Bitmap::new_zeroed(gaps));
        for (at, values) in columns.iter().enumerate().filter(|_| gaps > 0) {
            let sorted = layout.arrange(values.as_materialized_series())?;
            let differs = sorted
                .slice(1, gaps)
                .not_equal_missing(&sorted.slice(0, gaps))?;
            for starts in &mut starts[usize::from(at >= partition_keys)..] {
                *starts = &*starts | differs.rechunk().downcast_as_array().values();
            }
        }
        for position in (rows.height() > 0)
            .then_some(0)
            .into_iter()
            .chain(starts[1].true_idx_iter().map(|gap| gap + 1))
        {
            if position == 0 || starts[0].get_bit(position - 1) {
                layout.partition_starts.push(layout.peer_starts.len());
            }
            layout.peer_starts.push(position);
        }
        layout.partition_starts.push(layout.peer_starts.len());
        layout.peer_starts.push(rows.height());
        Ok(layout)
    }

    pub fn row(&self, position: usize) -> IdxSize {
        self.rows.as_ref().map_or(position as IdxSize, |rows| {
            rows.downcast_as_array().value(position)
        })
    }

    /// A column in this order.
    fn arrange(&self, values: &Series) -> PolarsResult<Series> {
        Ok(self
            .rows
            .as_ref()
            .map_or(Ok(values.clone()), |rows| values.take(rows))?
            .rechunk())
    }

    /// The values of `expr` in this order.
    pub fn evaluate(&self, rows: &DataFrame, expr: &Expr) -> PolarsResult<Series> {
        let values = Evaluator::new(expr).evaluate(rows)?;
        if expr.is_constant() {
            Ok(values)
        } else {
            self.arrange(&values)
        }
    }

    /// A column in this order, back in the order of the rows.
    pub fn restore(&self, values: &Series) -> PolarsResult<Series> {
        let Some(rows) = &self.rows else {
            return Ok(values.clone());
        };
        let mut positions = vec![0; rows.len()];
        rows.downcast_as_array()
            .values()
            .iter()
            .zip(0..)
            .for_each(|(row, position)| positions[*row as usize] = position);
        values.take_slice(&positions)
    }

    /// Every row's place, in order.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.partition_starts.windows(2).flat_map(move |groups| {
            let partition = self.peer_starts[groups[0]]..self.peer_starts[groups[1]];
            (groups[0]..groups[1]).flat_map(move |peer_group| {
                let partition = partition.clone();
                (self.peer_starts[peer_group]..self.peer_starts[peer_group + 1]).map(
                    move |position| Place {
                        position,
                        partition: partition.clone(),
                        peer_group,
                        peer_groups: groups[0]..groups[1],
                    },
                )
            })
        })
    }

    /// Every row's frame, in order.
    pub fn frames(
        &self,
        rows: &DataFrame,
        frame: &Frame,
        order: &[SortKey],
    ) -> PolarsResult<Vec<Span>> {
        let (starts, ends) = (
            self.edges(rows, frame, order, 0)?,
            self.edges(rows, frame, order, 1)?,
        );
        Ok(starts
            .into_iter()
            .zip(ends)
            .map(|(start, end)| start..end.max(start))
            .collect())
    }

    /// Where each frame starts if `side` is 0, or where it has ended if `side` is 1.
    fn edges(
        &self,
        rows: &DataFrame,
        frame: &Frame,
        order: &[SortKey],
        side: usize,
    ) -> PolarsResult<Vec<usize>> {
        let stepped = |place: &Place, steps: i64| match frame.units {
            FrameUnits::Rows => (place.position + side)
                .saturating_add_signed(steps as isize)
                .clamp(place.partition.start, place.partition.end),
            _ => {
                self.peer_starts[(place.peer_group + side)
                    .saturating_add_signed(steps as isize)
                    .clamp(place.peer_groups.start, place.peer_groups.end)]
            }
        };
        match [&frame.start, &frame.end][side] {
            FrameBound::Unbounded => Ok(self
                .places()
                .map(|place| [place.partition.start, place.partition.end][side])
                .collect()),
            FrameBound::Current => Ok(self.places().map(|place| stepped(&place, 0)).collect()),
            FrameBound::Steps(steps) => {
                let steps = self.evaluate(rows, steps)?;
                self.places()
                    .zip(steps.i64()?.iter())
                    .map(|(place, steps)| {
                        Ok(stepped(
                            &place,
                            steps.ok_or_else(|| failure("the offset of a frame is NULL"))?,
                        ))
                    })
                    .collect()
            }
            FrameBound::Key(bound) => {
                let encode = |value| {
                    self.evaluate(rows, value)?
                        .row_encode_ordered(order[0].descending, !order[0].nulls_first)
                };
                let (keys, bounds): (pl::BinaryOffsetChunked, _) =
                    (encode(&order[0].value)?, encode(bound)?);
                let keys: Vec<_> = keys.iter().collect();
                let edge = |(place, bound): (Place, _)| {
                    place.partition.start
                        + keys[place.partition].partition_point(|key| {
                            if side == 0 {
                                *key < bound
                            } else {
                                *key <= bound
                            }
                        })
                };
                Ok(self.places().zip(bounds.iter()).map(edge).collect())
            }
        }
    }
}

/// The rows in the order of `keys`, whose values are `columns`; ties stay in their order.
fn sorted_rows(columns: &[Column], keys: &[SortKey]) -> PolarsResult<IdxCa> {
    const PREFIX: usize = 20;
    let (descending, nulls_last): (Vec<_>, Vec<_>) = keys
        .iter()
        .map(|key| (key.descending, !key.nulls_first))
        .unzip();
    let encoded = _get_rows_encoded_arr(columns, &descending, &nulls_last, false)?;
    // Most keys fit the prefix whole, so comparing them follows no pointer.
    let entry = |(key, row): (&[u8], IdxSize)| {
        let mut prefix = [0; PREFIX];
        prefix
            .iter_mut()
            .zip(key)
            .for_each(|(slot, byte)| *slot = *byte);
        let word = |at: usize| u64::from_be_bytes(prefix.as_chunks().0[at]);
        (
            word(0),
            word(1),
            u32::from_be_bytes(prefix.as_chunks().0[4]),
            row,
        )
    };
    let mut entries: Vec<_> = encoded.values_iter().zip(0..).map(entry).collect();
    entries.par_sort_unstable();
    if encoded.values_iter().any(|key| key.len() > PREFIX) {
        let ties = entries.par_chunk_by_mut(|a, b| (a.0, a.1, a.2) == (b.0, b.1, b.2));
        rayon::iter::ParallelIterator::for_each(ties, |ties| {
            ties.par_sort_by_key(|entry| encoded.value(entry.3 as usize))
        });
    }
    Ok(IdxCa::from_vec(
        "".into(),
        entries.into_iter().map(|entry| entry.3).collect(),
    ))
}
