//! Making, indexing, searching and reordering lists. Positions count from 1, or back from -1.

use std::collections::HashSet;
use std::ops::Range;

use polars::prelude::{self as pl, DataType, IntoSeries, PolarsResult, Series};

use super::Param::{Integer, List, Text};
use super::text::characters;
use super::{Call, Entry, MANY};
use crate::error::Result;
use crate::scalar::lists::{from_lengths, with_keys};
use crate::scalar::rows::{broadcast, height};
use crate::scalar::types::{self, list_of};
use crate::scalar::{Function, Lists, cast, logic, ordering_keys};
use crate::tree::Expr;

pub(super) const FUNCTIONS: &[Entry] = &[
    ("list_value list_pack array_value", 0..=MANY, |call| {
        make(call.args.clone())
    }),
    ("array_length", 1..=2, |call| {
        if call
            .args
            .get(1)
            .is_some_and(|dimension| dimension.as_integer() != Some(1))
        {
            return Err(crate::PlanError::unsupported(
                "array_length of any dimension but 1",
            ));
        }
        Ok(call
            .function(DataType::Int64)
            .unary(call.arg(0, List)?, |list| {
                list.list().len().cast(DataType::Int64)
            }))
    }),
    ("list_extract list_element array_extract", 2..=2, extract),
    ("list_first", 1..=1, |call| {
        super::call("list_extract", vec![call.args[0].clone(), Expr::literal(1)])
    }),
    ("list_last", 1..=1, |call| {
        super::call(
            "list_extract",
            vec![call.args[0].clone(), Expr::literal(-1)],
        )
    }),
    ("list_slice array_slice", 3..=3, slice),
    (
        "list_position list_indexof array_position array_indexof",
        2..=2,
        position,
    ),
    (
        "list_contains list_has array_contains array_has",
        2..=2,
        |call| {
            let present = logic::and(call.args.iter().cloned().map(logic::is_not_null).collect());
            Ok(logic::only_if(present, logic::is_not_null(position(call)?)))
        },
    ),
    (
        "list_concat list_cat array_concat array_cat",
        1..=MANY,
        |call| concat(call.typed(&[List])?),
    ),
    ("list_append array_append", 2..=2, |call| {
        concat(vec![call.arg(0, List)?, make(vec![call.args[1].clone()])?])
    }),
    ("list_prepend array_prepend", 2..=2, |call| {
        concat(vec![make(vec![call.args[0].clone()])?, call.arg(1, List)?])
    }),
    ("list_reverse array_reverse", 1..=1, |call| {
        rearrange(call, "", |picked, _| picked.reverse())
    }),
    ("list_distinct array_distinct", 1..=1, |call| {
        rearrange(call, "", |picked, keys| {
            let mut seen = HashSet::new();
            picked.retain(|at| keys[*at].is_some() && seen.insert(keys[*at]));
        })
    }),
    ("list_unique array_unique", 1..=1, |call| {
        super::call(
            "array_length",
            vec![super::call("list_distinct", call.args.clone())?],
        )
    }),
    ("list_sort array_sort", 1..=3, |call| {
        sort(
            call,
            call.optional_text(1, "asc")?,
            call.optional_text(2, "nulls last")?,
        )
    }),
    ("list_reverse_sort array_reverse_sort", 1..=2, |call| {
        sort(call, "desc", call.optional_text(1, "nulls last")?)
    }),
    ("list_intersect array_intersect", 2..=2, |call| {
        intersect(types::unify(call.typed(&[List])?, call.name)?)
    }),
    ("list_has_any array_has_any", 2..=2, |call| {
        let shared = super::call(
            "array_length",
            vec![super::call("list_intersect", call.args.clone())?],
        )?;
        logic::compare(lakeql_table::Comparison::Greater, shared, Expr::literal(0))
    }),
    ("list_has_all array_has_all", 2..=2, |call| {
        let shared = super::call(
            "array_length",
            vec![super::call("list_intersect", call.args.clone())?],
        )?;
        logic::compare(
            lakeql_table::Comparison::Equal,
            shared,
            super::call("list_unique", vec![call.args[1].clone()])?,
        )
    }),
    ("flatten", 1..=1, |call| {
        let inner = item_type(call.arg(0, List)?.data_type());
        if !inner.is_list() {
            return Err(call.mismatch(0, "a list of lists"));
        }
        Ok(call.function(inner).kernel(call.args.clone(), |args| {
            let outer = Lists::new(&args[0])?;
            let inner = Lists::new(&outer.items)?;
            Lists::gather(&inner.items, args[0].len(), |row, picked| {
                Ok(outer
                    .range(row)
                    .map(|lists| {
                        picked.extend(lists.filter_map(|list| inner.range(list)).flatten())
                    })
                    .is_some())
            })
        }))
    }),
];

pub(crate) fn item_type(list: &DataType) -> DataType {
    list.inner_dtype().cloned().unwrap_or(DataType::Null)
}

/// `[a, b, ...]`
pub(crate) fn make(items: Vec<Expr>) -> Result<Expr> {
    let items = types::unify(items, "a list")?;
    let Some(first) = items.first() else {
        return Ok(Expr::literal(pl::Scalar::new_list(Series::new_empty(
            "".into(),
            &DataType::Null,
        ))));
    };
    Ok(
        Function::new("list_value", list_of(first.data_type().clone()))
            .sees_nulls()
            .kernel(items, |args| {
                let rows = height(args);
                let items = end_to_end(args.iter().map(|arg| broadcast(arg, rows)))?;
                Lists::gather(&items, rows, |row, picked| {
                    picked.extend((0..args.len()).map(|arg| arg * rows + row));
                    Ok(true)
                })
            }),
    )
}

fn end_to_end(mut parts: impl Iterator<Item = Series>) -> PolarsResult<Series> {
    let mut all = parts.next().unwrap_or_default();
    for part in parts {
        all.append(&part)?;
    }
    Ok(all.rechunk())
}

/// The integer of each row, from a column that may hold one for all rows.
fn integers(series: &Series, rows: usize) -> PolarsResult<Vec<Option<i64>>> {
    Ok(broadcast(series, rows).i64()?.iter().collect())
}

/// The offsets that the inclusive positions `first` to `last` cover among `length` items.
fn span(length: i64, first: i64, last: i64) -> Range<i64> {
    let start = if first < 0 { length + first } else { first - 1 }.clamp(0, length);
    start..if last < 0 { length + last + 1 } else { last }.clamp(start, length)
}

fn extract(call: &Call) -> Result<Expr> {
    if call.data_type(0).is_string() {
        return call.rows(&[Text, Integer], DataType::String, |row| {
            characters(row.text(0), |length| {
                span(length, row.integer(1), row.integer(1))
            })
            .into()
        });
    }
    let args = call.typed(&[List, Integer])?;
    Ok(
        Function::new("list_extract", item_type(args[0].data_type())).kernel(args, |args| {
            let (lists, positions) = (Lists::new(&args[0])?, integers(&args[1], height(args))?);
            Lists::pick(&lists.items, positions.len(), |row| match positions[row]? {
                position @ ..0 => lists
                    .range(row)?
                    .nth_back(position.unsigned_abs() as usize - 1),
                position => lists.range(row)?.nth((position as usize).checked_sub(1)?),
            })
        }),
    )
}

fn slice(call: &Call) -> Result<Expr> {
    if call.data_type(0).is_string() {
        return call.rows(&[Text, Integer], DataType::String, |row| {
            characters(row.text(0), |length| {
                span(length, row.integer(1), row.integer(2))
            })
            .into()
        });
    }
    let args = call.typed(&[List, Integer])?;
    Ok(call
        .function(args[0].data_type().clone())
        .kernel(args, |args| {
            let (lists, rows) = (Lists::new(&args[0])?, height(args));
            let (firsts, lasts) = (integers(&args[1], rows)?, integers(&args[2], rows)?);
            Lists::gather(&lists.items, rows, |row, picked| {
                let (Some(items), Some(first), Some(last)) =
                    (lists.range(row), firsts[row], lasts[row])
                else {
                    return Ok(false);
                };
                picked.extend(
                    span(items.len() as i64, first, last)
                        .map(|offset| items.start + offset as usize),
                );
                Ok(true)
            })
        }))
}

fn position(call: &Call) -> Result<Expr> {
    let list = call.arg(0, List)?;
    let item = types::meeting_type(
        &[
            Expr::null(item_type(list.data_type())),
            call.args[1].clone(),
        ],
        call.name,
    )?;
    let args = vec![
        cast(list, &list_of(item.clone()))?,
        cast(call.args[1].clone(), &item)?,
    ];
    Ok(Function::new("list_position", DataType::Int32)
        .sees_nulls()
        .kernel(args, |args| {
            let lists = Lists::new(&args[0])?;
            let (items, wanted) = (
                ordering_keys(&lists.items)?,
                ordering_keys(&broadcast(&args[1], height(args)))?,
            );
            let items = items.downcast_as_array();
            let found = wanted.iter().enumerate().map(|(row, wanted)| {
                Some(lists.range(row)?.position(|at| items.get(at) == wanted)? as i32 + 1)
            });
            Ok(found.collect::<pl::Int32Chunked>().into_series())
        }))
}

/// Joins lists end to end. A NULL counts as an empty list.
fn concat(lists: Vec<Expr>) -> Result<Expr> {
    let lists = types::unify(lists, "list_concat")?;
    Ok(Function::new("list_concat", lists[0].data_type().clone())
        .sees_nulls()
        .kernel(lists, |args| {
            let lists = args
                .iter()
                .map(Lists::new)
                .collect::<PolarsResult<Vec<_>>>()?;
            Lists::gather(
                &end_to_end(lists.iter().map(|lists| lists.items.clone()))?,
                height(args),
                |row, picked| {
                    let mut before = 0;
                    for lists in &lists {
                        picked.extend(lists.range(row).into_iter().flatten().map(|at| before + at));
                        before += lists.items.len();
                    }
                    Ok(true)
                },
            )
        }))
}

/// Lets `change` reorder or drop the indices of each list's items.
fn rearrange(
    call: &Call,
    setting: &str,
    change: impl Fn(&mut Vec<usize>, &[Option<&[u8]>]) + Send + Sync + 'static,
) -> Result<Expr> {
    let list = call.arg(0, List)?;
    Ok(call
        .function_with(setting, list.data_type().clone())
        .kernel(vec![list], move |args| {
            let lists = Lists::new(&args[0])?;
            with_keys(&lists.items, |keys| {
                Lists::gather(&lists.items, args[0].len(), |row, picked| {
                    picked.extend(lists.range(row).into_iter().flatten());
                    change(picked, keys);
                    Ok(lists.range(row).is_some())
                })
            })
        }))
}

fn sort(call: &Call, direction: &str, nulls: &str) -> Result<Expr> {
    let setting = format!("{direction} {nulls}").to_ascii_lowercase();
    let (descending, nulls_first) = match setting.as_str() {
        "asc nulls last" => (false, false),
        "asc nulls first" => (false, true),
        "desc nulls last" => (true, false),
        "desc nulls first" => (true, true),
        _ => return Err(crate::PlanError::unknown("sort order", setting)),
    };
    rearrange(call, &setting, move |picked, keys| {
        picked.sort_by(|a, b| {
            let (a, b) = (keys[*a], keys[*b]);
            (a.is_some() == nulls_first)
                .cmp(&(b.is_some() == nulls_first))
                .then(if descending { b.cmp(&a) } else { a.cmp(&b) })
        });
    })
}

fn intersect(lists: Vec<Expr>) -> Result<Expr> {
    Ok(
        Function::new("list_intersect", lists[0].data_type().clone()).kernel(lists, |args| {
            let (left, right) = (Lists::new(&args[0])?, Lists::new(&args[1])?);
            with_keys(
                &end_to_end([left.items.clone(), right.items.clone()].into_iter())?,
                |keys| {
                    let (left_keys, right_keys) = keys.split_at(left.items.len());
                    Lists::gather(&left.items, height(args), |row, picked| {
                        let (Some(candidates), Some(others)) = (left.range(row), right.range(row))
                        else {
                            return Ok(false);
                        };
                        let mut wanted: HashSet<_> = right_keys[others].iter().flatten().collect();
                        picked
                            .extend(candidates.filter(|at| {
                                left_keys[*at].is_some_and(|key| wanted.remove(&key))
                            }));
                        Ok(true)
                    })
                },
            )
        }),
    )
}

/// The list at `at`, filled up with NULLs to the length of the longest of `lists`.
pub(crate) fn padded(lists: Vec<Expr>, at: usize) -> Expr {
    Function::new(format!("padded[{at}]"), lists[at].data_type().clone())
        .sees_nulls()
        .kernel(lists, move |args| {
            let lists = args
                .iter()
                .map(Lists::new)
                .collect::<PolarsResult<Vec<_>>>()?;
            let (mut lengths, mut picked) = (Vec::new(), Vec::new());
            for row in 0..height(args) {
                let length = lists
                    .iter()
                    .filter_map(|list| list.range(row))
                    .map(|items| items.len())
                    .max()
                    .unwrap_or(0);
                picked.extend(
                    lists[at]
                        .range(row)
                        .into_iter()
                        .flatten()
                        .map(Some)
                        .chain(std::iter::repeat(None))
                        .take(length),
                );
                lengths.push(Some(length));
            }
            from_lengths(
                &Lists::pick(&lists[at].items, picked.len(), |item| picked[item])?,
                &lengths,
            )
        })
}
