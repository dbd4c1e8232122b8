//! One count, sum, minimum or maximum for each group, kept up to date.

use polars::prelude::{self as pl, DataType, IntoSeries, PolarsNumericType, PolarsResult, Series};
use polars_arrow::array::Array;
use polars_arrow::bitmap::Bitmap;

use crate::scalar::{failure, logical};
use crate::tree::{Aggregate, AggregateCall};

pub(super) fn supports(call: &AggregateCall) -> bool {
    let exact = || call.args[0].data_type().to_physical();
    call.combiner().is_some()
        && (call.function.is_count()
            || (exact().is_integer() && exact() != DataType::UInt128)
            || (call.function == Aggregate::Sum && exact() == DataType::Float64))
}

#[derive(Clone)]
pub(super) struct Totals {
    function: Aggregate,
    returns: DataType,
    /// How many NULLs each group had. Groups past the end had none.
    nulls: Vec<i64>,
    exact: Vec<i128>,
    floats: Vec<f64>,
    overflowed: bool,
}

/// Runs `step` on the group and value of each row that is not NULL.
#[inline(always)]
fn for_each<T: PolarsNumericType>(
    values: &pl::ChunkedArray<T>,
    mut groups: &[u32],
    mut step: impl FnMut(usize, T::Native),
) {
    for chunk in values.downcast_iter() {
        let own;
        (own, groups) = groups.split_at(chunk.len());
        match chunk.validity().filter(|_| chunk.null_count() > 0) {
            None => own
                .iter()
                .zip(chunk.values().iter())
                .for_each(|(group, value)| step(*group as usize, *value)),
            Some(present) => present
                .true_idx_iter()
                .for_each(|row| step(own[row] as usize, chunk.value(row))),
        }
    }
}

impl Totals {
    pub fn new(function: Aggregate, returns: DataType) -> Self {
        Self {
            function,
            returns,
            nulls: Vec::new(),
            exact: Vec::new(),
            floats: Vec::new(),
            overflowed: false,
        }
    }

    /// Takes in a batch, given each row's group and the number of groups so far.
    pub fn update(&mut self, values: &Series, groups: &[u32], count: usize) -> PolarsResult<()> {
        if values.has_nulls() {
            self.nulls.resize(count, 0);
            values
                .is_null()
                .rechunk()
                .downcast_as_array()
                .values()
                .true_idx_iter()
                .for_each(|row| self.nulls[groups[row] as usize] += 1);
        }
        if self.function == Aggregate::Count {
            return Ok(());
        }
        let values = values.to_physical_repr();
        match values.dtype() {
            DataType::Float64 => self.add_floats(values.f64()?, groups, count),
            DataType::Int32 => self.add_exact(values.i32()?, groups, count),
            DataType::Int64 => self.add_exact(values.i64()?, groups, count),
            _ => self.add_exact(values.cast(&DataType::Int128)?.i128()?, groups, count),
        }
        Ok(())
    }

    fn add_floats(&mut self, values: &pl::Float64Chunked, groups: &[u32], count: usize) {
        self.floats.resize(count, 0.0);
        let sums = &mut self.floats[..];
        for_each(values, groups, |group, value| sums[group] += value);
    }

    fn add_exact<T: PolarsNumericType<Native: Into<i128>>>(
        &mut self,
        values: &pl::ChunkedArray<T>,
        groups: &[u32],
        count: usize,
    ) {
        let neutral = match self.function {
            Aggregate::Min => i128::MAX,
            Aggregate::Max => i128::MIN,
            _ => 0,
        };
        self.exact.resize(count, neutral);
        let (totals, mut overflowed) = (&mut self.exact[..], false);
        match self.function {
            Aggregate::Min => for_each(values, groups, |group, value| {
                totals[group] = totals[group].min(value.into())
            }),
            Aggregate::Max => for_each(values, groups, |group, value| {
                totals[group] = totals[group].max(value.into())
            }),
            _ => for_each(values, groups, |group, value| {
                let (sum, wrapped) = totals[group].overflowing_add(value.into());
                totals[group] = sum;
                overflowed |= wrapped;
            }),
        }
        self.overflowed |= overflowed;
    }

    /// Takes in `other`, whose groups have the numbers `groups` here.
    pub fn merge(&mut self, other: Self, groups: &[u32], count: usize) {
        self.overflowed |= other.overflowed;
        if !other.nulls.is_empty() {
            self.nulls.resize(count, 0);
            groups
                .iter()
                .zip(other.nulls)
                .for_each(|(group, nulls)| self.nulls[*group as usize] += nulls);
        }
        if !other.floats.is_empty() {
            self.add_floats(
                &pl::Float64Chunked::from_vec("".into(), other.floats),
                groups,
                count,
            );
        }
        if !other.exact.is_empty() {
            self.add_exact(
                &pl::Int128Chunked::from_vec("".into(), other.exact),
                groups,
                count,
            );
        }
    }

    /// The result for each group, given how many rows each had.
    pub fn finish(self, rows: &[i64]) -> PolarsResult<Series> {
        let counts = rows
            .iter()
            .zip(self.nulls.iter().chain(std::iter::repeat(&0)))
            .map(|(rows, nulls)| rows - nulls);
        if matches!(self.function, Aggregate::Count | Aggregate::CountRows) {
            return Ok(pl::Int64Chunked::from_vec("".into(), counts.collect()).into_series());
        }
        let present =
            (!self.nulls.is_empty()).then(|| counts.map(|count| count > 0).collect::<Bitmap>());
        if self.returns.is_float() {
            return Ok(
                pl::Float64Chunked::from_vec_validity("".into(), self.floats, present)
                    .into_series(),
            );
        }
        let too_long = self.function == Aggregate::Sum
            && self.returns.is_decimal()
            && self
                .exact
                .iter()
                .any(|sum| sum.unsigned_abs() >= 10_u128.pow(38));
        if self.overflowed || too_long {
            return Err(failure(format!(
                "overflow of {} in a sum",
                crate::type_name(&self.returns)
            )));
        }
        logical(
            pl::Int128Chunked::from_vec_validity("".into(), self.exact, present).into_series(),
            &self.returns,
        )
    }
}
