//! Matches a file's fields to the table's, and converts values from the one to the other.

use std::collections::{HashMap, HashSet};

use polars::prelude::*;

use crate::{FieldMapping, Shape};

/// A field as a file stores it.
#[derive(Clone, Debug)]
pub(crate) struct StoredField {
    pub name: PlSmallStr,
    pub id: Option<i32>,
    /// The type in which Polars decodes it.
    pub dtype: DataType,
    /// A struct's fields, or a list's one element.
    pub children: Vec<StoredField>,
    pub is_int96: bool,
}

/// Finds mapped fields among the fields of one stored struct, or of the file itself.
pub(crate) struct Matcher<'a> {
    stored: &'a [StoredField],
    by_id: HashMap<i32, usize>,
    by_name: HashMap<&'a str, usize>,
    /// Stored fields that no mapping names exactly, by their names in lower case.
    unclaimed: HashMap<String, usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(stored: &'a [StoredField], siblings: &[FieldMapping]) -> Self {
        let names = siblings
            .iter()
            .flat_map(|it| it.stored_names.iter().flatten());
        let claimed: HashSet<_> = names.collect();
        let fields = || stored.iter().zip(0..);
        Self {
            stored,
            by_id: fields().filter_map(|(it, at)| Some((it.id?, at))).collect(),
            by_name: fields().map(|(it, at)| (it.name.as_str(), at)).collect(),
            unclaimed: fields()
                .filter(|(it, _)| !claimed.contains(&it.name))
                .map(|(it, at)| (it.name.to_lowercase(), at))
                .collect(),
        }
    }

    /// The position of the stored field and its conversion, or why it cannot be read.
    pub fn find(&self, field: &FieldMapping) -> Result<Option<(usize, Conversion)>, String> {
        let position = match (field.id, &field.stored_names) {
            (Some(id), _) if !self.by_id.is_empty() => self.by_id.get(&id),
            (_, Some(names)) => {
                let exact = names.iter().find_map(|it| self.by_name.get(it.as_str()));
                exact.or_else(|| {
                    names
                        .iter()
                        .find_map(|it| self.unclaimed.get(&it.to_lowercase()))
                })
            }
            (_, None) => {
                return Err("the file has no field ids, and the table has no name mapping".into());
            }
        };
        let convert = |&at: &usize| Ok((at, Conversion::new(&self.stored[at], &field.shape)?));
        position.map(convert).transpose()
    }
}

/// The steps from a stored field's values to the table's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Conversion {
    Keep,
    Cast(DataType),
    Int96(DataType),
    Uuid,
    List(Box<Conversion>),
    Struct(Vec<(PlSmallStr, StructPart)>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StructPart {
    Stored(usize, Conversion),
    Constant(Scalar),
}

impl Conversion {
    fn new(stored: &StoredField, shape: &Shape) -> Result<Self, String> {
        let is_list = stored.dtype.is_list() || stored.dtype.is_array();
        let target = shape.dtype();
        let conversion = match (shape, stored.children.as_slice()) {
            _ if stored.dtype.is_null() => Self::Cast(target.clone()),
            (Shape::Plain(_), _) if stored.is_int96 => {
                return Ok(Self::Int96(target));
            }
            (Shape::Plain(_), _) if stored.dtype == target => Self::Keep,
            (Shape::Plain(_), _) if can_cast(&stored.dtype, &target) => Self::Cast(target.clone()),
            (Shape::Uuid, _) if stored.dtype.is_binary() => Self::Uuid,
            (Shape::Uuid, _) if stored.dtype.is_string() => Self::Keep,
            (Shape::List(shape), [element]) if is_list => {
                Self::List(Self::new(element, shape)?.into())
            }
            (Shape::Map(key, value), [entry]) if is_list && entry.children.len() == 2 => {
                let part = |name: &str, at: usize, shape: &Shape| {
                    let conversion = Self::new(&entry.children[at], shape)?;
                    Ok::<_, String>((name.into(), StructPart::Stored(at, conversion)))
                };
                let parts = vec![part("key", 0, key)?, part("value", 1, value)?];
                Self::List(Self::Struct(parts).into())
            }
            (Shape::Struct(fields), children) if stored.dtype.is_struct() => {
                let matcher = Matcher::new(children, fields);
                let part = |field: &FieldMapping| {
                    let part = match matcher.find(field)? {
                        Some((at, conversion)) => StructPart::Stored(at, conversion),
                        None => StructPart::Constant(field.default_or_null()),
                    };
                    Ok::<_, String>((field.name.clone(), part))
                };
                Self::Struct(fields.iter().map(part).collect::<Result<_, _>>()?)
            }
            _ => {
                let (name, dtype) = (&stored.name, &stored.dtype);
                return Err(format!(
                    "`{name}` is stored as {dtype:?}, not as {target:?}"
                ));
            }
        };
        Ok(match stored.dtype == target && conversion.moves_nothing() {
            true => Self::Keep,
            false => conversion,
        })
    }

    /// Equal types are not enough to skip a conversion: two fields may have swapped names.
    fn moves_nothing(&self) -> bool {
        match self {
            Self::Keep | Self::Cast(_) => true,
            Self::Int96(_) | Self::Uuid => false,
            Self::List(element) => element.moves_nothing(),
            Self::Struct(parts) => parts.iter().enumerate().all(|(at, (_, part))| {
                matches!(part, StructPart::Stored(from, it) if *from == at && it.moves_nothing())
            }),
        }
    }

    pub fn apply(&self, values: Series) -> PolarsResult<Series> {
        let name = values.name().clone();
        Ok(match self {
            Self::Keep => values,
            Self::Cast(dtype) => cast(&values, dtype)?,
            Self::Int96(dtype) => cast(&checked_int96(values)?, dtype)?,
            Self::Uuid => {
                let text = |bytes: &[u8]| match uuid::Uuid::from_slice(bytes) {
                    Ok(uuid) => Ok(uuid.to_string()),
                    Err(error) => Err(polars_err!(ComputeError: "`{name}` is no UUID: {error}")),
                };
                let texts = values.binary()?.iter().map(|it| it.map(text).transpose());
                Series::new(name.clone(), texts.collect::<PolarsResult<Vec<_>>>()?)
            }
            Self::List(element) => {
                let lists = match values.dtype() {
                    DataType::Array(inner, _) => values.cast(&DataType::List(inner.clone()))?,
                    _ => values,
                };
                let converted = lists.list()?.apply_to_inner(&|it| element.apply(it))?;
                converted.into_series()
            }
            Self::Struct(parts) => {
                let (values, len) = (values.rechunk(), values.len());
                let stored = values.struct_()?.fields_as_series();
                let field = |(name, part): &(PlSmallStr, StructPart)| match part {
                    StructPart::Stored(at, conversion) => Ok(conversion
                        .apply(stored[*at].clone())?
                        .with_name(name.clone())),
                    StructPart::Constant(value) => Ok(value
                        .clone()
                        .into_series(name.clone())
                        .new_from_index(0, len)),
                };
                let fields = parts.iter().map(field).collect::<PolarsResult<Vec<_>>>()?;
                StructChunked::from_series(name, len, fields.iter())?
                    .with_outer_validity(values.rechunk_validity())
                    .into_series()
            }
        })
    }
}

/// Undoes or refuses what Polars makes of INT96 timestamps at the ends of their range.
fn checked_int96(values: Series) -> PolarsResult<Series> {
    /// Julian day 0, and 2^32 days: Polars reads the day as unsigned, where writers sign it.
    const FIRST_MICROS: i64 = -210_866_803_200_000_000;
    const WRAP_MICROS: i64 = (1i64 << 32).wrapping_mul(86_400_000_000);
    let physical = values.to_physical_repr();
    let ticks = physical.i64()?;
    match values.dtype() {
        DataType::Datetime(TimeUnit::Nanoseconds, _) if ticks.max() == Some(i64::MAX) => {
            let name = values.name();
            polars_bail!(ComputeError: "an INT96 timestamp in `{name}` is out of range for nanoseconds")
        }
        DataType::Datetime(unit @ TimeUnit::Microseconds, zone)
            if ticks.min().is_some_and(|it| it < FIRST_MICROS) =>
        {
            let signed = |it: i64| {
                if it < FIRST_MICROS {
                    it.wrapping_sub(WRAP_MICROS)
                } else {
                    it
                }
            };
            Ok(ticks
                .apply_values(signed)
                .into_datetime(*unit, zone.clone())
                .into_series())
        }
        _ => Ok(values.clone()),
    }
}

/// Whether the types mean the same kind of value. Each value is checked as it is cast.
fn can_cast(stored: &DataType, target: &DataType) -> bool {
    use DataType::{Binary, Date, Datetime, Decimal, Duration, String};
    match (stored, target) {
        (Decimal(_, from), Decimal(_, to)) => from <= to,
        (Date | Datetime(..), Datetime(..)) | (Duration(_), Duration(_)) => true,
        (Binary, String) | (String, Binary) => true,
        (_, String) => stored.is_categorical() || stored.is_enum(),
        _ if stored.is_integer() => target.is_primitive_numeric() || target.is_decimal(),
        _ => stored.is_float() && target.is_float(),
    }
}

fn cast(values: &Series, dtype: &DataType) -> PolarsResult<Series> {
    if let (DataType::Datetime(from, _), DataType::Datetime(to, zone)) = (values.dtype(), dtype) {
        // The table's schema says whether these are instants; writers label files either way.
        let ticks = values.to_physical_repr().into_owned();
        let moments = ticks.into_datetime(*from, zone.clone());
        return if from == to {
            Ok(moments)
        } else {
            moments.strict_cast(dtype)
        };
    }
    let converted = values.strict_cast(dtype)?;
    polars_ensure!(
        !dtype.is_float() || converted.cast(values.dtype())?.equals_missing(values),
        ComputeError: "a value of `{}` would change if it were read as {dtype}", values.name()
    );
    Ok(converted)
}
