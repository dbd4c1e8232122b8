//! Structs, and maps, which are lists of `key` and `value` structs.

use polars::prelude::{self as pl, DataType, Field, IntoSeries, PlSmallStr, StructChunked};

use super::Param::List;
use super::list::item_type;
use super::{Call, Entry, MANY};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::rows::{broadcast, height};
use crate::scalar::types::list_of;
use crate::scalar::{Function, Lists, failure, interval, lists};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("row", 1..=MANY, |call| {
        pack(
            call.args
                .iter()
                .enumerate()
                .map(|(at, value)| (row_field_name(at), value.clone()))
                .collect(),
        )
    }),
    ("struct_extract", 2..=2, |call| {
        match call.args[1].as_integer() {
            Some(position) => field(
                &call.args[0],
                &row_field_name((position as usize).wrapping_sub(1)),
            ),
            None => field(&call.args[0], call.constant_text(1)?),
        }
    }),
    ("map", 2..=2, make_map),
    ("map_entries map_from_entries", 1..=1, |call| {
        map_types(call.data_type(0))
            .map(|_| call.args[0].clone())
            .ok_or_else(|| call.mismatch(0, "a map"))
    }),
    ("map_keys", 1..=1, |call| map_part(call, 0)),
    ("map_values", 1..=1, |call| map_part(call, 1)),
    ("cardinality", 1..=1, |call| {
        super::call("array_length", call.args.clone())
    }),
    ("map_contains", 2..=2, |call| {
        super::call(
            "list_contains",
            vec![map_part(call, 0)?, call.args[1].clone()],
        )
    }),
    ("map_extract_value", 2..=2, |call| {
        super::call(
            "list_extract",
            vec![map_part(call, 1)?, key_position(call)?],
        )
    }),
    ("map_extract element_at", 2..=2, |call| {
        let position = crate::scalar::logic::coalesce(vec![key_position(call)?, Expr::literal(0)])?;
        super::call(
            "list_slice",
            vec![map_part(call, 1)?, position.clone(), position],
        )
    }),
];

/// The name of a field of `row(...)`, which SQL leaves unnamed.
pub(crate) fn row_field_name(at: usize) -> PlSmallStr {
    format!("v{}", at.wrapping_add(1)).into()
}

/// The fields of a struct that SQL can see.
pub(crate) fn fields(data_type: &DataType) -> Option<&[Field]> {
    match data_type {
        DataType::Struct(fields) if !interval::has_months(data_type) => Some(fields),
        _ => None,
    }
}

/// The types of a map's keys and values.
pub(crate) fn map_types(data_type: &DataType) -> Option<[&DataType; 2]> {
    match fields(data_type.inner_dtype()?)? {
        [key, value] if key.name == "key" && value.name == "value" => {
            Some([&key.dtype, &value.dtype])
        }
        _ => None,
    }
}

/// `{'name': value, ...}`
pub(crate) fn pack(members: Vec<(PlSmallStr, Expr)>) -> Result<Expr> {
    let (names, values): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    let mut seen = std::collections::HashSet::new();
    if let Some(repeated) = names.iter().find(|name| !seen.insert(name.to_lowercase())) {
        return Err(PlanError::invalid(format!(
            "the struct has two fields named `{repeated}`"
        )));
    }
    if names.is_empty() {
        return Err(PlanError::unsupported("a struct without fields"));
    }
    let fields = names
        .iter()
        .zip(&values)
        .map(|(name, value)| Field::new(name.clone(), value.data_type().clone()));
    Ok(
        Function::new("struct_pack", DataType::Struct(fields.collect()))
            .sees_nulls()
            .kernel(values, move |args| {
                let rows = height(args);
                let fields: Vec<_> = args
                    .iter()
                    .zip(&names)
                    .map(|(arg, name)| broadcast(arg, rows).with_name(name.clone()))
                    .collect();
                Ok(
                    StructChunked::from_series(PlSmallStr::EMPTY, rows, fields.iter())?
                        .into_series(),
                )
            }),
    )
}

/// `value.name`
pub(crate) fn field(value: &Expr, name: &str) -> Result<Expr> {
    if map_types(value.data_type()).is_some() {
        return super::call("map_extract_value", vec![value.clone(), Expr::text(name)]);
    }
    let Some(fields) = fields(value.data_type()) else {
        return Err(PlanError::invalid(format!(
            "{} has no field `{name}`",
            crate::type_name(value.data_type())
        )));
    };
    let exact = fields.iter().position(|field| field.name == name);
    let found = exact.or_else(|| {
        fields
            .iter()
            .position(|field| field.name.to_lowercase() == name.to_lowercase())
    });
    let at = found.ok_or_else(|| {
        PlanError::unknown("field", name)
            .suggesting(name, fields.iter().map(|field| field.name.as_str()))
    })?;
    let function = Function::new(
        format!("field {}", fields[at].name),
        fields[at].dtype.clone(),
    );
    Ok(function.unary(value.clone(), move |value| {
        value.struct_().field_by_index(at as i64)
    }))
}

/// `value[index]`
pub(crate) fn subscript(value: Expr, index: Expr) -> Result<Expr> {
    let function = match map_types(value.data_type()) {
        Some([key, _]) if key.is_integer() && index.data_type().is_integer() => {
            let help = "use map_extract_value(map, key) or list_extract(list, position)";
            return Err(
                PlanError::unsupported("a subscript on a map with integer keys").with_help(help),
            );
        }
        Some(_) if !index.data_type().is_integer() => "map_extract_value",
        _ if value.data_type().is_struct() => "struct_extract",
        _ => "list_extract",
    };
    super::call(function, vec![value, index])
}

fn map_part(call: &Call, at: usize) -> Result<Expr> {
    let types = map_types(call.data_type(0)).ok_or_else(|| call.mismatch(0, "a map"))?;
    let function = Function::new(["map_keys", "map_values"][at], list_of(types[at].clone()));
    Ok(function.kernel(vec![call.args[0].clone()], move |args| {
        Ok(args[0]
            .list()?
            .apply_to_inner(&|entries| Ok(entries.struct_()?.fields_as_series().swap_remove(at)))?
            .into_series())
    }))
}

fn key_position(call: &Call) -> Result<Expr> {
    super::call(
        "list_position",
        vec![map_part(call, 0)?, call.args[1].clone()],
    )
}

fn make_map(call: &Call) -> Result<Expr> {
    let args = call.typed(&[List])?;
    let fields = ["key", "value"]
        .into_iter()
        .zip(&args)
        .map(|(name, list)| Field::new(name.into(), item_type(list.data_type())));
    Ok(call
        .function(list_of(DataType::Struct(fields.collect())))
        .fallible()
        .kernel(args, |args| {
            let (keys, values) = (Lists::new(&args[0])?, Lists::new(&args[1])?);
            let (mut lengths, mut picked) = (Vec::new(), [Vec::new(), Vec::new()]);
            for row in 0..height(args) {
                let ranges = keys.range(row).zip(values.range(row));
                lengths.push(ranges.as_ref().map(|(keys, _)| keys.len()));
                let (keys, values) = ranges.unwrap_or_default();
                if keys.len() != values.len() {
                    return Err(failure("a map needs as many keys as values"));
                }
                picked[0].extend(keys.map(|at| at as pl::IdxSize));
                picked[1].extend(values.map(|at| at as pl::IdxSize));
            }
            let fields = [
                keys.items.take_slice(&picked[0])?.with_name("key".into()),
                values
                    .items
                    .take_slice(&picked[1])?
                    .with_name("value".into()),
            ];
            lists::from_lengths(
                &StructChunked::from_series(PlSmallStr::EMPTY, picked[0].len(), fields.iter())?
                    .into_series(),
                &lengths,
            )
        }))
}
