//! Builds columns from the text of JSON values.

use std::borrow::Cow;
use std::cell::Cell;

use indexmap::IndexMap;
use polars::prelude::{
    DataType, Field, IntoSeries, ListChunked, PlSmallStr, Series, StructChunked,
};
use polars_arrow::array::ListArray;
use polars_arrow::bitmap::Bitmap;
use polars_arrow::offset::Offsets;

use super::records::{Member, elements, members, string};
use super::shape::find;
use crate::values::{ColumnBuilder, Spelling, ValueType};

pub(super) type Types = IndexMap<PlSmallStr, JsonType>;

/// A column's type. Text takes any value: a string's content, or else the value's JSON.
pub(super) enum JsonType {
    /// Numbers or booleans.
    Bare(ValueType),
    /// Strings, which may be dates or times.
    Quoted(ValueType),
    /// Either, as the caller gave the type.
    Declared(ValueType),
    Array(Box<JsonType>),
    Object(Types),
}

impl JsonType {
    pub fn text() -> Self {
        Self::Quoted(ValueType::text())
    }

    pub fn boolean() -> Self {
        Self::Bare(ValueType::inferred(DataType::Boolean))
    }

    pub fn dtype(&self) -> DataType {
        match self {
            Self::Bare(it) | Self::Quoted(it) | Self::Declared(it) => it.dtype.clone(),
            Self::Array(element) => element.dtype().implode(),
            Self::Object(types) => DataType::Struct(
                types
                    .iter()
                    .map(|(name, it)| Field::new(name.clone(), it.dtype()))
                    .collect(),
            ),
        }
    }

    /// The column of these values, or the first of them that does not fit.
    pub fn build<'a>(
        &self,
        name: &PlSmallStr,
        values: &[Option<&'a str>],
    ) -> Result<Series, &'a str> {
        let validity = || {
            Some(values.iter().map(Option::is_some).collect::<Bitmap>())
                .filter(|it| it.unset_bits() > 0)
        };
        let built = match self {
            Self::Bare(value_type) | Self::Quoted(value_type) | Self::Declared(value_type) => {
                let mut builder = ColumnBuilder::new(value_type, Spelling::strict(), values.len());
                let takes_strings = value_type.dtype.is_string() || !matches!(self, Self::Bare(_));
                let unreadable = Cell::new(None);
                let filled = builder.extend(values, |value| match *value {
                    Some(quoted) if quoted.starts_with('"') => {
                        let text = string(quoted).filter(|_| takes_strings);
                        unreadable.set(unreadable.get().or(text.is_none().then_some(quoted)));
                        text
                    }
                    bare => bare.map(Cow::from),
                });
                if let Some(value) = unreadable.get().or(filled.err().copied().flatten()) {
                    return Err(value);
                }
                builder.finish(name.clone())
            }
            Self::Array(element) => {
                let (mut inner, mut offsets) =
                    (Vec::new(), Offsets::<i64>::with_capacity(values.len()));
                for value in values {
                    let before = inner.len();
                    if let Some(array) = *value {
                        inner.extend(elements(array).map_err(|_| array)?.map(present));
                    }
                    offsets.try_push(inner.len() - before).map_err(|_| "")?;
                }
                let inner = element
                    .build(name, &inner)?
                    .to_physical_repr()
                    .rechunk()
                    .chunks()[0]
                    .clone();
                let dtype = ListArray::<i64>::default_datatype(inner.dtype().clone());
                let lists = ListArray::new(dtype, offsets.into(), inner, validity());
                ListChunked::with_chunk(name.clone(), lists)
                    .into_series()
                    .cast(&self.dtype())
            }
            Self::Object(types) => {
                let names: Vec<_> = types.keys().cloned().collect();
                let mut fields = Members::new(types, &names);
                for value in values {
                    let object = value.unwrap_or("{}");
                    fields
                        .push(&members(object).map_err(|_| object)?)
                        .map_err(|_| object)?;
                }
                let fields = types.iter().zip(fields.finish());
                let fields = fields.map(|((name, it), values)| it.build(name, &values));
                let fields = fields.collect::<Result<Vec<_>, _>>()?;
                StructChunked::from_series(name.clone(), values.len(), fields.iter())
                    .map(|it| it.with_outer_validity(validity()).into_series())
            }
        };
        built.map_err(|_| values.iter().flatten().next().copied().unwrap_or(""))
    }
}

fn present(value: &str) -> Option<&str> {
    (value != "null").then_some(value)
}

/// The values of some keys in a run of objects.
pub(super) struct Members<'t, 'a> {
    types: &'t Types,
    /// For each of `types`, its place in `values` if it is wanted.
    places: Vec<Option<usize>>,
    values: Vec<Vec<Option<&'a str>>>,
    rows: usize,
}

impl<'t, 'a> Members<'t, 'a> {
    pub fn new(types: &'t Types, wanted: &[PlSmallStr]) -> Self {
        let mut places = vec![None; types.len()];
        for (place, name) in wanted.iter().enumerate() {
            types
                .get_index_of(name)
                .into_iter()
                .for_each(|at| places[at] = Some(place));
        }
        Self {
            types,
            places,
            values: vec![Vec::new(); wanted.len()],
            rows: 0,
        }
    }

    /// Adds an object, or returns its first unknown key. Of a repeated key, the last value counts.
    pub fn push<'m>(&mut self, members: &'m [Member<'a>]) -> Result<(), &'m str> {
        self.values.iter_mut().for_each(|values| values.push(None));
        for (likely, (key, value)) in members.iter().enumerate() {
            let at = find(self.types, key, likely).ok_or(&**key)?;
            if let Some(place) = self.places[at] {
                self.values[place][self.rows] = present(value);
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn finish(self) -> Vec<Vec<Option<&'a str>>> {
        self.values
    }
}
