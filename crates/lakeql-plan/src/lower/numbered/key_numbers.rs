//! Gives each distinct key a number, counting from 0 in order of appearance.

use polars::prelude::{Column, DataType, PlHashMap, PolarsResult};
use polars_arrow::array::{Array, BinaryViewArray};

/// In place of a number: the key has not been seen.
pub(super) const MISSING: u32 = u32::MAX;

const MOST_COLUMNS: usize = 3;
const PAGE: usize = 256;
/// How many consecutive integers the array can cover.
const WINDOW: u64 = 1 << 26;

/// Whether keys of these types can be numbered.
pub(in crate::lower) fn supports<'a>(
    mut types: impl ExactSizeIterator<Item = &'a DataType>,
) -> bool {
    let fits = |own: DataType| {
        own.is_string()
            || own.is_bool()
            || own == DataType::Int64
            || (own.is_integer() && crate::scalar::widens(&own, &DataType::Int64))
    };
    (1..=MOST_COLUMNS).contains(&types.len())
        && types.all(|data_type| fits(data_type.to_physical()))
}

/// The numbers of one column's values.
#[derive(Default)]
struct Numbers {
    count: u32,
    null: Option<u32>,
    /// The integer at which the array starts.
    base: i64,
    /// Where in `slots` each page of the array is. Pages are made as keys fall in them.
    pages: Vec<u32>,
    slots: Vec<u32>,
    /// Integers that found no place in the array.
    scattered: PlHashMap<i64, u32>,
    texts: PlHashMap<Box<[u8]>, u32>,
}

#[derive(Clone, Copy)]
enum Key<'a> {
    Null,
    Integer(i64),
    Text(&'a [u8]),
}

impl Numbers {
    #[inline(always)]
    fn find(&self, key: Key<'_>) -> u32 {
        match key {
            Key::Integer(key) => {
                let offset = key.wrapping_sub(self.base) as usize;
                let slot = self
                    .pages
                    .get(offset / PAGE)
                    .and_then(|page| self.slots.get(*page as usize + offset % PAGE));
                match slot {
                    Some(&number) if number != MISSING => number,
                    _ if self.scattered.is_empty() => MISSING,
                    _ => self.scattered.get(&key).copied().unwrap_or(MISSING),
                }
            }
            Key::Text(key) => self.texts.get(key).copied().unwrap_or(MISSING),
            Key::Null => self.null.unwrap_or(MISSING),
        }
    }

    #[inline(always)]
    fn assign(&mut self, key: Key<'_>) -> u32 {
        match self.find(key) {
            MISSING => self.add(key),
            number => number,
        }
    }

    #[inline(never)]
    fn add(&mut self, key: Key<'_>) -> u32 {
        let number = self.count;
        self.count = self.count.saturating_add(1);
        match key {
            Key::Null => self.null = Some(number),
            Key::Text(key) => _ = self.texts.insert(key.into(), number),
            Key::Integer(key) => match self.slot(key) {
                Some(slot) => *slot = number,
                None => _ = self.scattered.insert(key, number),
            },
        }
        number
    }

    /// The key's place in the array, unless the keys are too sparse to afford its page.
    fn slot(&mut self, key: i64) -> Option<&mut u32> {
        if self.pages.is_empty() && key as u64 >= WINDOW / 2 {
            self.base = key.wrapping_sub(WINDOW as i64 / 2);
        }
        let offset =
            Some(key.wrapping_sub(self.base) as u64).filter(|offset| *offset < WINDOW)? as usize;
        if self.pages.len() <= offset / PAGE {
            self.pages.resize(offset / PAGE + 1, MISSING);
        }
        let page = &mut self.pages[offset / PAGE];
        if *page == MISSING {
            if self.slots.len() > (1 << 20) + 32 * self.count as usize {
                return None;
            }
            *page = self.slots.len() as u32;
            self.slots.resize(self.slots.len() + PAGE, MISSING);
        }
        self.slots.get_mut(*page as usize + offset % PAGE)
    }
}

/// The key for a pair of numbers, which is small where the second is.
#[inline(always)]
fn pair(first: u32, second: u32) -> Key<'static> {
    const SMALL: u32 = 32;
    let (wide, narrow) = (
        i64::from(first) << 32 | i64::from(second),
        i64::from(first) * i64::from(SMALL) + i64::from(second),
    );
    Key::Integer(if second < SMALL { narrow } else { !wide })
}

/// A text of up to seven bytes is an integer.
#[inline(always)]
fn text_key(texts: &BinaryViewArray, row: usize) -> Key<'_> {
    let view = texts.views()[row];
    match view.length {
        length @ ..8 => Key::Integer(
            (((view.as_u128() >> 32) as u64 & ((1 << (8 * length)) - 1)) << 3 | u64::from(length))
                as i64,
        ),
        _ => Key::Text(texts.value(row)),
    }
}

/// `number` of each of the column's values.
fn each(column: &Column, mut number: impl FnMut(Key<'_>) -> u32) -> PolarsResult<Vec<u32>> {
    let mut numbers = vec![0; column.len()];
    let mut rest = &mut numbers[..];
    // Plain loops, since the compiler does not inline `number` through an adapter's reference.
    macro_rules! extend {
        ($chunk:expr, $keys:expr) => {{
            let own;
            (own, rest) = rest.split_at_mut($chunk.len());
            match $chunk.validity().filter(|_| $chunk.null_count() > 0) {
                None => {
                    for (slot, key) in own.iter_mut().zip($keys) {
                        *slot = number(key);
                    }
                }
                Some(present) => {
                    for ((slot, key), present) in own.iter_mut().zip($keys).zip(present) {
                        *slot = number(if present { key } else { Key::Null });
                    }
                }
            }
        }};
    }
    let values = column.as_materialized_series().to_physical_repr();
    match values.dtype() {
        DataType::String => {
            for chunk in values.str()?.as_binary().downcast_iter() {
                extend!(chunk, (0..chunk.len()).map(|row| text_key(chunk, row)));
            }
        }
        DataType::Int32 => {
            for chunk in values.i32()?.downcast_iter() {
                extend!(
                    chunk,
                    chunk.values().iter().map(|key| Key::Integer((*key).into()))
                );
            }
        }
        _ => {
            for chunk in values.cast(&DataType::Int64)?.i64()?.downcast_iter() {
                extend!(chunk, chunk.values().iter().map(|key| Key::Integer(*key)));
            }
        }
    }
    Ok(numbers)
}

/// The numbers of keys that have one or more columns. A NULL is a value like any other.
#[derive(Default)]
pub(in crate::lower) struct KeyNumbers {
    columns: [Numbers; MOST_COLUMNS],
    /// For each further column: the number so far, paired with that column's.
    pairs: [Numbers; MOST_COLUMNS - 1],
    count: usize,
}

impl KeyNumbers {
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of each row's key, with new numbers for new keys.
    pub fn assign(&mut self, keys: &[Column]) -> PolarsResult<Vec<u32>> {
        let mut numbers = each(
            &keys[0],
            #[inline(always)]
            |key| self.columns[0].assign(key),
        )?;
        for ((key, column), pairs) in keys[1..]
            .iter()
            .zip(&mut self.columns[1..])
            .zip(&mut self.pairs)
        {
            let next = each(
                key,
                #[inline(always)]
                |key| column.assign(key),
            )?;
            numbers
                .iter_mut()
                .zip(next)
                .for_each(|(number, next)| *number = pairs.assign(pair(*number, next)));
        }
        self.count = keys
            .len()
            .checked_sub(2)
            .map_or(&self.columns[0], |last| &self.pairs[last])
            .count as usize;
        if self.count > i32::MAX as usize {
            return Err(crate::scalar::failure(format!(
                "there are more than {} different keys",
                i32::MAX
            )));
        }
        Ok(numbers)
    }

    /// The number of each row's key, or [`MISSING`].
    pub fn find(&self, keys: &[Column]) -> PolarsResult<Vec<u32>> {
        let mut numbers = each(
            &keys[0],
            #[inline(always)]
            |key| self.columns[0].find(key),
        )?;
        for ((key, column), pairs) in keys[1..].iter().zip(&self.columns[1..]).zip(&self.pairs) {
            for (number, next) in numbers.iter_mut().zip(each(
                key,
                #[inline(always)]
                |key| column.find(key),
            )?) {
                *number = if *number == MISSING || next == MISSING {
                    MISSING
                } else {
                    pairs.find(pair(*number, next))
                };
            }
        }
        Ok(numbers)
    }
}
