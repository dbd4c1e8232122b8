//! List columns as ranges of one flat column, so that list functions need only pick indices.

use std::ops::Range;

use polars::prelude::*;
use polars_arrow::array::{Array, ListArray, PrimitiveArray};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::offset::Offsets;

/// A list column, taken apart.
pub(crate) struct Lists {
    /// The items of all rows.
    pub items: Series,
    array: ListArray<i64>,
}

impl Lists {
    pub fn new(series: &Series) -> PolarsResult<Self> {
        let series = series.rechunk();
        let lists = series.list()?;
        Ok(Self {
            items: lists.get_inner(),
            array: lists.downcast_as_array().clone(),
        })
    }

    /// Where the items of `row` are, or `None` for a NULL. A lone list stands for every row.
    pub fn range(&self, row: usize) -> Option<Range<usize>> {
        let row = if self.array.len() == 1 { 0 } else { row };
        let (start, end) = self.array.offsets().start_end(row);
        self.array.is_valid(row).then_some(start..end)
    }

    /// One list for each row, made of the items whose indices `pick` adds. It returns false for NULL.
    pub fn gather(
        items: &Series,
        height: usize,
        mut pick: impl FnMut(usize, &mut Vec<usize>) -> PolarsResult<bool>,
    ) -> PolarsResult<Series> {
        let (mut indices, mut picked) = (Vec::new(), Vec::new());
        let mut lengths = Vec::with_capacity(height);
        for row in 0..height {
            picked.clear();
            let valid = pick(row, &mut picked)?;
            lengths.push(valid.then_some(picked.len()));
            indices.extend(
                picked
                    .iter()
                    .filter(|_| valid)
                    .map(|index| *index as IdxSize),
            );
        }
        from_lengths(&items.take_slice(&indices)?, &lengths)
    }

    /// One item for each row, or NULL where `pick` finds none.
    pub fn pick(
        items: &Series,
        height: usize,
        pick: impl FnMut(usize) -> Option<usize>,
    ) -> PolarsResult<Series> {
        let indices: IdxCa = (0..height)
            .map(pick)
            .map(|index| index.map(|index| index as IdxSize))
            .collect();
        if indices.null_count() == height {
            return Ok(Series::full_null(PlSmallStr::EMPTY, height, items.dtype()));
        }
        items.take(&indices)
    }
}

/// Cuts `items` into consecutive lists of these lengths, with a NULL for each `None`.
pub(super) fn from_lengths(items: &Series, lengths: &[Option<usize>]) -> PolarsResult<Series> {
    let offsets =
        Offsets::<i64>::try_from_lengths(lengths.iter().map(|length| length.unwrap_or(0)))?;
    let validity: Bitmap = lengths.iter().map(Option::is_some).collect();
    // Polars swaps a list's items, logical type and all, without `unsafe`; these hold their place.
    let filler = PrimitiveArray::from_vec(vec![0_u8; items.len()]);
    let data_type = ListArray::<i64>::default_datatype(filler.dtype().clone());
    let array = ListArray::try_new(data_type, offsets.into(), filler.boxed(), Some(validity))?;
    let lists = Series::from_arrow(PlSmallStr::EMPTY, array.boxed())?;
    Ok(lists
        .list()?
        .apply_to_inner(&|_| Ok(items.rechunk()))?
        .into_series())
}

/// Bytes for each value that sort and compare as SQL sorts the values, NULL last.
pub(crate) fn ordering_keys(series: &Series) -> PolarsResult<BinaryOffsetChunked> {
    let keys = with_inner_nulls_last(series)?.row_encode_ordered(false, true)?;
    Ok(keys.rechunk().into_owned())
}

/// Runs `use_keys` on the ordering key of each item, with `None` for a NULL.
pub(super) fn with_keys<T>(
    items: &Series,
    use_keys: impl FnOnce(&[Option<&[u8]>]) -> PolarsResult<T>,
) -> PolarsResult<T> {
    let (keys, present) = (ordering_keys(items)?, items.is_not_null());
    use_keys(
        &keys
            .iter()
            .zip(present.iter())
            .map(|(key, present)| key.filter(|_| present == Some(true)))
            .collect::<Vec<_>>(),
    )
}

/// Polars sorts a NULL inside a list or struct first. A flag before each member reverses that.
fn with_inner_nulls_last(values: &Series) -> PolarsResult<Series> {
    let flagged = |member: &Series| {
        let parts = [
            member.is_null().into_series().with_name("null".into()),
            with_inner_nulls_last(member)?.with_name("value".into()),
        ];
        Ok(
            StructChunked::from_series(member.name().clone(), member.len(), parts.iter())?
                .into_series(),
        )
    };
    Ok(match values.dtype() {
        DataType::List(_) => values
            .list()?
            .apply_to_inner(&|items| flagged(&items))?
            .into_series(),
        DataType::Struct(_) => values.struct_()?.try_apply_fields(flagged)?.into_series(),
        _ => values.clone(),
    })
}
