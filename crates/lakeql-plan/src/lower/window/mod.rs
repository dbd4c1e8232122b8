//! Window functions. Polars has no SQL frames, so these run on the collected rows.

mod fold;
mod functions;
mod layout;

use polars::prelude::{
    self as pl, DataFrame, DataType, IntoColumn, IntoLazy, IntoSeries, LazyFrame, PolarsResult,
    Series,
};

use self::layout::{Layout, Span};
use super::{Lowering, column};
use crate::tree::{
    AggregateCall, ColumnId, ColumnSet, Expr, Frame, JoinKind, Node, Operator, WindowCall,
    WindowFunction,
};

/// How many rows the frames of one batch may hold together, where each is aggregated on its own.
const BATCH_ROWS: usize = 1 << 20;

impl Lowering<'_> {
    pub(super) fn window(
        &mut self,
        input: Node,
        calls: &[(ColumnId, WindowCall)],
        needed: &ColumnSet,
    ) -> PolarsResult<LazyFrame> {
        let (random, mut calls): (Vec<_>, Vec<_>) = calls
            .iter()
            .partition(|(_, call)| call.function == WindowFunction::Random);
        let whole: Vec<_> = calls
            .extract_if(.., |(_, call)| {
                self.options.optimize && is_group_total(call)
            })
            .collect();
        if !whole.is_empty() {
            let others: Vec<_> = calls.into_iter().chain(random).cloned().collect();
            return self.join_group_totals(input.then(Operator::Window(others)), whole, needed);
        }
        let frame = if calls.is_empty() {
            self.frame(input, needed)?
        } else {
            let input = self.load(input, needed)?;
            let mut rows = self.loaded(&input)?;
            rows.rechunk_mut_par();
            while let Some((_, first)) = calls.first() {
                let (partition, order) = (first.partition.clone(), first.order.clone());
                let layout = Layout::new(&rows, &partition, &order)?;
                for (id, call) in calls.extract_if(.., |(_, call)| {
                    call.partition == partition && call.order == order
                }) {
                    let values = self.window_values(&rows, &layout, *id, call)?;
                    rows.with_column(
                        layout
                            .restore(&values)?
                            .with_name(id.physical())
                            .into_column(),
                    )?;
                }
            }
            rows.lazy()
        };
        Ok(random
            .into_iter()
            .fold(frame, |frame, (id, _)| with_random(frame, *id)))
    }

    /// Aggregates over whole partitions need no order: each row looks up its group's result.
    fn join_group_totals(
        &mut self,
        input: Node,
        mut calls: Vec<&(ColumnId, WindowCall)>,
        needed: &ColumnSet,
    ) -> PolarsResult<LazyFrame> {
        let rows = self.load(input, needed)?;
        let mut node = rows.clone();
        while let Some((_, first)) = calls.first() {
            let partition = first.partition.clone();
            let totals = calls
                .extract_if(.., |(_, call)| call.partition == partition)
                .filter_map(|(id, call)| match &call.function {
                    WindowFunction::Aggregate(total) => Some((*id, total.clone())),
                    _ => None,
                });
            let keys: Vec<_> = partition
                .iter()
                .filter(|key| !key.is_null())
                .map(|key| (self.tree.columns.add_for(key), key.clone()))
                .collect();
            let on: Vec<_> = keys
                .iter()
                .map(|(id, key)| {
                    crate::scalar::logic::same_alike(key.clone(), self.tree.columns.read(*id))
                })
                .collect();
            let groups = self.load(
                rows.clone().then(Operator::Aggregate {
                    keys,
                    calls: totals.collect(),
                }),
                &(needed | &on.iter().flat_map(Expr::columns).collect()),
            )?;
            node = node.join(groups, JoinKind::Left, on);
        }
        self.frame(node, needed)
    }

    /// The value of `call` for each row, in the layout's order.
    fn window_values(
        &mut self,
        rows: &DataFrame,
        layout: &Layout,
        id: ColumnId,
        call: &WindowCall,
    ) -> PolarsResult<Series> {
        let returns = self.tree.columns.data_type(id).clone();
        if rows.height() == 0 {
            return Ok(Series::new_empty(id.physical(), &returns));
        }
        let WindowFunction::Aggregate(aggregate) = &call.function else {
            return functions::positional(rows, layout, call);
        };
        let frames = layout.frames(rows, &call.frame, &call.order)?;
        match fold::fold(rows, layout, aggregate, &frames, &returns)? {
            Some(values) => Ok(values),
            None => self.aggregate_each(rows, layout, id, aggregate, &frames),
        }
    }

    /// Aggregates every distinct frame as a group of its own.
    fn aggregate_each(
        &mut self,
        rows: &DataFrame,
        layout: &Layout,
        id: ColumnId,
        call: &AggregateCall,
        frames: &[Span],
    ) -> PolarsResult<Series> {
        let mut distinct: Vec<Span> = Vec::new();
        let mut group_of_row = Vec::with_capacity(frames.len());
        for frame in frames {
            if !frame.is_empty() && distinct.last() != Some(frame) {
                distinct.push(frame.clone());
            }
            group_of_row.push((!frame.is_empty()).then(|| distinct.len() as pl::IdxSize - 1));
        }
        let inputs = rows.select(
            call.expressions()
                .flat_map(Expr::columns)
                .collect::<ColumnSet>()
                .into_iter()
                .map(ColumnId::physical),
        )?;
        let [number, key] = [(); 2].map(|()| self.tree.columns.add("", DataType::IDX_DTYPE));
        let mut results = Series::new_empty(id.physical(), self.tree.columns.data_type(id));
        let mut rest = distinct.into_iter().zip(0..).peekable();
        while rest.peek().is_some() {
            let (mut members, mut groups) = (Vec::new(), Vec::<pl::IdxSize>::new());
            while let Some((frame, group)) = rest.next_if(|_| members.len() < BATCH_ROWS) {
                members.extend(frame.map(|at| layout.row(at)));
                groups.resize(members.len(), group);
            }
            let members = pl::IdxCa::from_vec("".into(), members);
            let columns = inputs
                .columns()
                .iter()
                .map(|column| column.take(&members))
                .chain([Ok(
                    pl::IdxCa::from_vec(number.physical(), groups).into_column()
                )]);
            let batch = DataFrame::new(members.len(), columns.collect::<PolarsResult<_>>()?)?;
            let grouped = self.aggregate(
                batch.lazy(),
                &[(key, self.tree.columns.read(number))],
                &[(id, call.clone())],
            )?;
            let sorted = self.collect(grouped.sort_by_exprs([column(key)], Default::default()))?;
            results.append(sorted.column(&id.physical())?.as_materialized_series())?;
        }
        let values = crate::scalar::Lists::pick(&results, frames.len(), |row| {
            group_of_row[row].map(|group| group as usize)
        })?;
        if call.function.is_count() {
            values.fill_null(pl::FillNullStrategy::Zero)
        } else {
            Ok(values)
        }
    }
}

fn is_group_total(call: &WindowCall) -> bool {
    call.frame == Frame::WHOLE
        && matches!(&call.function, WindowFunction::Aggregate(total) if !total.function.is_positional())
}

fn with_random(frame: LazyFrame, id: ColumnId) -> LazyFrame {
    let add = move |mut rows: DataFrame| {
        let values = rand::random_iter::<f64>().take(rows.height()).collect();
        rows.with_column(
            pl::Float64Chunked::from_vec(id.physical(), values)
                .into_series()
                .into_column(),
        )?;
        Ok(rows)
    };
    let schema = move |input: &pl::Schema| {
        let mut schema = input.clone();
        schema.insert(id.physical(), DataType::Float64);
        Ok(schema.into())
    };
    frame.map(
        add,
        pl::OptFlags::STREAMING,
        Some(std::sync::Arc::new(schema)),
        Some("random"),
    )
}
