//! `SUMMARIZE`: one row of statistics for each column, from one pass over the rows.

use lakeql_plan::type_name;
use lakeql_sql::QueryText;
use lakeql_table::{exact_column, write_value};
use polars::df;
use polars::prelude::{AnyValue, DataFrame, DataType, Expr, Schema, SortOptions, len, lit};

use crate::{Result, Sql};

const QUARTILES: [(&str, i32); 3] = [("q25", 1), ("q50", 2), ("q75", 3)];

impl Sql {
    pub(super) fn summarize(&self, query: &QueryText) -> Result<DataFrame> {
        self.with_plan(
            query,
            || true,
            |planned| {
                let schema = planned.plan.schema;
                let mut wanted = vec![len().alias("count")];
                for (at, (name, data_type)) in schema.iter().enumerate() {
                    let statistics = statistics(exact_column(name.clone()), data_type).into_iter();
                    wanted.extend(statistics.map(|(key, it)| it.alias(format!("{key} {at}"))));
                }
                report(
                    &schema,
                    &self.collect_frame(planned.plan.frame.select(wanted))?,
                )
            },
        )
    }
}

/// The statistics that mean something for the type.
fn statistics(column: Expr, data_type: &DataType) -> Vec<(&'static str, Expr)> {
    let mut statistics = vec![("nulls", column.clone().null_count())];
    let column = match data_type {
        DataType::Categorical(..) | DataType::Enum(..) => column.cast(DataType::String),
        _ if data_type.is_nested() || data_type.is_null() => return statistics,
        _ => column,
    };
    // In SQL, NaN is greater than every other number.
    let max = if data_type.is_float() {
        Expr::nan_max
    } else {
        Expr::max
    };
    statistics.extend([
        ("min", column.clone().min()),
        ("max", max(column.clone())),
        (
            "approx_unique",
            column.clone().drop_nulls().approx_n_unique(),
        ),
    ]);
    if data_type.is_numeric() {
        let number = column.clone().cast(DataType::Float64);
        statistics.extend([("avg", number.clone().mean()), ("std", number.std(1))]);
    }
    if data_type.is_numeric() || data_type.is_temporal() {
        // Picked from the sorted values, since Polars' quantiles pass through floats.
        let sorted = column.clone().drop_nulls().sort(SortOptions::default());
        let count = column.count().cast(DataType::Int64);
        for (key, quarters) in QUARTILES {
            let rank = (count.clone() * lit(quarters) + lit(3)).floor_div(lit(4));
            statistics.push((key, sorted.clone().get(rank - lit(1), true)));
        }
    }
    statistics
}

fn report(schema: &Schema, found: &DataFrame) -> Result<DataFrame> {
    let value = |name: &str| {
        found
            .column(name)
            .ok()?
            .get(0)
            .ok()
            .filter(|it| !it.is_null())
    };
    let each = |key: &'static str| (0..schema.len()).map(move |at| value(&format!("{key} {at}")));
    let texts = |key| each(key).map(|it| it.map(text)).collect::<Vec<_>>();
    let numbers = |key| each(key).map(|it| it?.extract::<f64>()).collect::<Vec<_>>();
    let count = value("count")
        .and_then(|it| it.extract::<i64>())
        .unwrap_or(0);
    let unique = each("approx_unique").map(|it| Some(it?.extract::<i64>()?.min(count)));
    let percent = |nulls: Option<f64>| {
        nulls
            .filter(|_| count > 0)
            .map(|nulls| (nulls * 1e4 / count as f64).round() / 100.0)
    };
    Ok(df!(
        "column_name" => schema.iter_names().map(|it| it.as_str()).collect::<Vec<_>>(),
        "column_type" => schema.iter_values().map(type_name).collect::<Vec<_>>(),
        "min" => texts("min"),
        "max" => texts("max"),
        "approx_unique" => unique.collect::<Vec<_>>(),
        "avg" => numbers("avg"),
        "std" => numbers("std"),
        "q25" => texts("q25"),
        "q50" => texts("q50"),
        "q75" => texts("q75"),
        "count" => vec![count; schema.len()],
        "null_percentage" => numbers("nulls").into_iter().map(percent).collect::<Vec<_>>(),
    )?)
}

fn text(value: AnyValue<'_>) -> String {
    let mut text = String::new();
    write_value(&mut text, &value);
    text
}
