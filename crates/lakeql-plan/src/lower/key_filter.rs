//! The keys of one side of a join, as a condition that the other side can check as it is read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lakeql_table::Comparison;
use polars::prelude::{self as pl, ChunkAgg, DataType, IntoSeries, PolarsResult, Scalar, Series};

use crate::rewrite::Estimator;
use crate::scalar::{Function, logic, test_each};
use crate::tree::Expr;

/// Up to this many keys are listed one by one, which lets a table skip the most files.
const MOST_LISTED: usize = 16;
/// Keys that are not integers are listed up to this many, and beyond it not used.
const MOST_LISTED_OTHERS: usize = 1_024;
/// A bitmap has one bit for each integer in the keys' range if that takes no more than this.
const MOST_SPARE_BITS: u64 = 1 << 26;

pub(super) struct KeyFilter {
    /// How many different keys there are; if the filter is not exact, a little fewer.
    pub count: usize,
    test: Test,
}

enum Test {
    Listed(Vec<Expr>),
    Bits {
        bits: Arc<Bits>,
        least: Expr,
        greatest: Expr,
    },
}

/// A set of integers. If `hashed`, others may seem to be in it too.
struct Bits {
    words: Vec<u64>,
    least: i64,
    hashed: bool,
}

impl Bits {
    fn position(&self, key: i64) -> u64 {
        let offset = key.wrapping_sub(self.least) as u64;
        if self.hashed {
            offset.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - 6 - self.words.len().ilog2())
        } else {
            offset
        }
    }

    fn contains_each<T: pl::PolarsNumericType<Native: Into<i64>>>(
        &self,
        keys: &pl::ChunkedArray<T>,
    ) -> Series {
        // Unless hashed, the last word is empty, and stands for everything past the end.
        let (words, least, last) = (&self.words[..], self.least, self.words.len() as u64 - 1);
        let has = |position: u64, word: u64| words[word as usize] >> (position % 64) & 1 == 1;
        if self.hashed {
            return test_each(keys, |key| {
                has(self.position(key.into()), self.position(key.into()) / 64)
            });
        }
        test_each(keys, |key| {
            let position = key.into().wrapping_sub(least) as u64;
            has(position, (position / 64).min(last))
        })
    }
}

fn literal(keys: &Series, at: usize) -> PolarsResult<Expr> {
    Ok(Expr::literal(Scalar::new(
        keys.dtype().clone(),
        keys.get(at)?.into_static(),
    )))
}

impl KeyFilter {
    /// The filter for these keys, if their type and number allow one.
    pub fn new(keys: &Series) -> PolarsResult<Option<Self>> {
        let keys = keys.drop_nulls();
        let physical = keys.to_physical_repr();
        if !physical.dtype().is_integer()
            || !(*physical.dtype() == DataType::Int64
                || crate::scalar::widens(physical.dtype(), &DataType::Int64))
        {
            let listable = !keys.dtype().is_nested()
                && !keys.dtype().is_float()
                && !keys.dtype().is_null()
                && keys.len() <= 16 * MOST_LISTED_OTHERS;
            return Ok(if listable {
                Some(Self::listed(&keys)?).filter(|filter| filter.count <= MOST_LISTED_OTHERS)
            } else {
                None
            });
        }
        let integers = physical.cast(&DataType::Int64)?;
        let integers = integers.i64()?;
        let Some((least, greatest)) = integers.min_max() else {
            return Self::listed(&keys).map(Some);
        };
        let hashed = greatest.abs_diff(least) >= MOST_SPARE_BITS.max(64 * keys.len() as u64);
        let words = if hashed {
            (keys.len() / 4).next_power_of_two().max(16)
        } else {
            (greatest.abs_diff(least) / 64) as usize + 2
        };
        let mut bits = Bits {
            words: vec![0; words],
            least,
            hashed,
        };
        for key in integers
            .downcast_iter()
            .flat_map(|chunk| chunk.values().iter())
        {
            let position = bits.position(*key);
            bits.words[(position / 64) as usize] |= 1 << (position % 64);
        }
        let count = bits
            .words
            .iter()
            .map(|word| word.count_ones() as usize)
            .sum();
        if count <= MOST_LISTED {
            return Self::listed(&keys).map(Some);
        }
        let ends = crate::scalar::logical(
            pl::Int64Chunked::from_vec("".into(), vec![least, greatest]).into_series(),
            keys.dtype(),
        )?;
        Ok(Some(Self {
            count,
            test: Test::Bits {
                bits: bits.into(),
                least: literal(&ends, 0)?,
                greatest: literal(&ends, 1)?,
            },
        }))
    }

    fn listed(keys: &Series) -> PolarsResult<Self> {
        let distinct = keys.unique()?.rechunk();
        let literals = (0..distinct.len().min(MOST_LISTED_OTHERS)).map(|at| literal(&distinct, at));
        Ok(Self {
            count: distinct.len(),
            test: Test::Listed(literals.collect::<PolarsResult<_>>()?),
        })
    }

    /// Whether nothing but the keys passes.
    pub fn is_exact(&self) -> bool {
        !matches!(&self.test, Test::Bits { bits, .. } if bits.hashed)
    }

    /// Conditions that `value` passes if it is a key, as `share` of all rows are expected to.
    pub fn conditions(&self, value: &Expr, share: f64) -> Vec<Expr> {
        /// Routines with one name count as the same, so each filter needs its own.
        static FILTERS: AtomicUsize = AtomicUsize::new(0);
        let (bits, least, greatest) = match &self.test {
            Test::Listed(keys) => return vec![logic::in_literals(value.clone(), keys.clone())],
            Test::Bits {
                bits,
                least,
                greatest,
            } => (bits.clone(), least.clone(), greatest.clone()),
        };
        let name = format!(
            "{}[{}]",
            Estimator::KEY_TEST,
            FILTERS.fetch_add(1, Ordering::Relaxed)
        );
        let among = Function::new(name, DataType::Boolean).kernel(
            vec![value.clone(), Expr::literal(share)],
            move |args| {
                let values = args[0].to_physical_repr();
                Ok(match values.dtype() {
                    DataType::Int32 => bits.contains_each(values.i32()?),
                    _ => bits.contains_each(values.cast(&DataType::Int64)?.i64()?),
                })
            },
        );
        let ends = [
            (Comparison::GreaterOrEqual, least),
            (Comparison::LessOrEqual, greatest),
        ];
        ends.into_iter()
            .map(|(comparison, end)| logic::compare_alike(comparison, value.clone(), end))
            .chain([among])
            .collect()
    }
}
