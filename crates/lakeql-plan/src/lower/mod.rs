//! The third stage: the tree becomes a Polars lazy frame.
//!
//! What must be whole before anything else can go on is collected here, a part at a time: the
//! smaller sides of joins, groups, shared subtrees, the input of windows, and the steps of a recursion.
//! What is learnt from each part narrows the scans of the next. The rest stays lazy and streams.

mod aggregate;
mod join;
mod key_filter;
mod numbered;
mod recursion;
mod scan;
mod staging;
mod window;

use std::collections::HashMap;

use lakeql_table::exact_column;
use polars::prelude::{self as pl, DataFrame, DataType, IntoLazy, LazyFrame, PolarsResult};

pub(crate) use scan::{Reports, read};

use crate::PlanOptions;
use crate::limits::with_stack;
use crate::rewrite::{Estimator, JoinGroup};
use crate::scalar::{self, compile};
use crate::tree::{
    ColumnId, ColumnSet, Expr, Node, Operator, SharedId, SortKey, Tree, WindowFunction,
};

/// Polars compares the conditions of a filter in pairs, so it is shown no more than this many.
const MOST_CONDITIONS: usize = 64;

/// Whether lowering `root` collects anything, and so must wait until the query is run.
pub(crate) fn has_stages(root: &Node) -> bool {
    root.descendants().any(|node| match &node.operator {
        Operator::Window(calls) => calls
            .iter()
            .any(|(_, call)| call.function != WindowFunction::Random),
        Operator::Aggregate { keys, calls } => {
            !keys.is_empty() || calls.iter().any(|(_, call)| call.distinct)
        }
        operator => matches!(
            operator,
            Operator::Join(_) | Operator::Shared(..) | Operator::Recursive { .. }
        ),
    })
}

/// The frame of `root`'s `columns`, under their names.
pub(crate) fn lower(
    tree: &Tree,
    root: &Node,
    columns: &[(String, ColumnId)],
    options: &PlanOptions,
    reports: &Reports,
) -> PolarsResult<LazyFrame> {
    let estimator = Estimator::new(tree, root, options.optimize);
    let mut lowering = Lowering {
        tree: tree.clone(),
        options,
        reports,
        estimator,
        shared: HashMap::new(),
        last_steps: HashMap::new(),
    };
    let frame = lowering.frame(
        with_stack(|| root.clone()),
        &columns.iter().map(|(_, id)| *id).collect(),
    )?;
    Ok(frame.select(
        columns
            .iter()
            .map(|(name, id)| column(*id).alias(name.as_str()))
            .collect::<Vec<_>>(),
    ))
}

/// The rewrites have already shared what is worth sharing, and Polars would only search again.
pub(crate) fn without_repeated_work(frame: LazyFrame) -> LazyFrame {
    frame
        .with_comm_subplan_elim(false)
        .with_comm_subexpr_elim(false)
}

struct Lowering<'a> {
    tree: Tree,
    options: &'a PlanOptions,
    reports: &'a Reports,
    estimator: Estimator,
    /// The rows of the shared subtrees that have been computed.
    shared: HashMap<SharedId, Node>,
    last_steps: HashMap<usize, DataFrame>,
}

fn column(id: ColumnId) -> pl::Expr {
    exact_column(id.physical())
}

fn computed(items: &[(ColumnId, Expr)]) -> Vec<pl::Expr> {
    items
        .iter()
        .map(|(id, value)| compile(value).alias(id.physical()))
        .collect()
}

/// Polars may move a condition, so one that can fail becomes a column where it stands.
fn filter(
    mut frame: LazyFrame,
    conditions: &[Expr],
    columns: &mut crate::tree::Columns,
) -> LazyFrame {
    if conditions
        .iter()
        .any(|condition| condition.as_literal().is_some() && condition.as_boolean() != Some(true))
    {
        return frame.clear();
    }
    let (mut fallible, mut safe): (Vec<_>, Vec<_>) =
        conditions.iter().cloned().partition(Expr::is_fallible);
    if safe.len() > MOST_CONDITIONS {
        fallible.insert(0, scalar::logic::and(safe.split_off(MOST_CONDITIONS)));
    }
    if !safe.is_empty() {
        frame = frame.filter(compile(&scalar::logic::and(safe)));
    }
    if fallible.is_empty() {
        return frame;
    }
    let passes = columns.add("", DataType::Boolean);
    frame
        .with_columns(computed(&[(passes, scalar::logic::and(fallible))]))
        .filter(column(passes))
}

/// The keys that can tell rows apart: no constants, and no value twice.
fn deciding(keys: &[SortKey]) -> Vec<SortKey> {
    let decides = |(at, key): &(usize, &SortKey)| {
        !key.value.is_constant()
            && !key.value.is_null()
            && keys[..*at].iter().all(|earlier| earlier.value != key.value)
    };
    keys.iter()
        .enumerate()
        .filter(decides)
        .map(|(_, key)| key.clone())
        .collect()
}

/// What Polars sorts by for `keys`, and how.
fn sorting(keys: &[SortKey]) -> (Vec<pl::Expr>, pl::SortMultipleOptions) {
    let options = pl::SortMultipleOptions::new()
        .with_order_descending_multi(keys.iter().map(|key| key.descending));
    let values = keys
        .iter()
        .map(|key| scalar::comparable(compile(&key.value), key.value.data_type()));
    (
        values.collect(),
        options.with_nulls_last_multi(keys.iter().map(|key| !key.nulls_first)),
    )
}

impl Lowering<'_> {
    /// The frame of `node`. It has at least those of the node's columns that are in `needed`.
    fn frame(&mut self, node: Node, needed: &ColumnSet) -> PolarsResult<LazyFrame> {
        with_stack(|| {
            if self.options.optimize && JoinGroup::starts_at(&node) {
                self.staged_inner_joins(node, needed)
            } else {
                self.operator(node, needed)
            }
        })
    }

    fn operator(&mut self, mut node: Node, needed: &ColumnSet) -> PolarsResult<LazyFrame> {
        let below = needed | &node.operator.reads();
        let mut inputs = std::mem::take(&mut node.inputs).into_iter();
        let mut input = || inputs.next().unwrap_or_else(Node::one_row);
        Ok(match node.operator {
            Operator::Scan(scan) => self.scan(&scan)?,
            Operator::Rows(rows, columns) => self.rows(&rows, &columns)?.lazy(),
            Operator::LastStep { id, columns } => {
                self.rows(&self.last_steps[&id].clone(), &columns)?.lazy()
            }
            Operator::Shared(id, columns) => {
                let rows = self.shared_rows(id, &columns)?;
                self.frame(rows, needed)?
            }
            Operator::Filter(conditions) => filter(
                self.frame(input(), &below)?,
                &conditions,
                &mut self.tree.columns,
            ),
            Operator::Extend(items) => self.frame(input(), &below)?.with_columns(computed(&items)),
            Operator::Keep(_) => self.frame(input(), &below)?,
            Operator::Join(join) => self.staged_join(input(), input(), join, needed)?,
            Operator::Aggregate { keys, calls } => {
                let frame = self.frame(input(), &below)?;
                self.aggregate(frame, &keys, &calls)?
            }
            Operator::Window(calls) => self.window(input(), &calls, &below)?,
            Operator::Unnest(lists) => unnest(self.frame(input(), &below)?, lists),
            Operator::Sort(mut keys) => {
                keys = deciding(&keys);
                let input = input();
                let is_stored = matches!(input.operator, Operator::Scan(_));
                let (frame, (by, options)) = (self.frame(input, &below)?, sorting(&keys));
                let frame = if is_stored {
                    frame
                } else {
                    with_plain_empty_batches(frame)
                };
                if keys.is_empty() {
                    frame
                } else {
                    frame.sort_by_exprs(by, options)
                }
            }
            Operator::Limit { offset, count } => {
                let frame = self.frame(input(), &below)?;
                match count.and_then(|count| count.try_into().ok()) {
                    Some(count) => frame.slice(offset as i64, count),
                    // A slice has a length, and would cut a longer result short; a row number fails instead.
                    None => {
                        let number = self.tree.columns.add("", DataType::IDX_DTYPE);
                        let within = column(number).gt_eq(pl::lit(offset as pl::IdxSize));
                        frame.with_row_index(number.physical(), None).filter(within)
                    }
                }
            }
            Operator::Union { columns, sources } => {
                let branches = sources
                    .into_iter()
                    .map(|values| self.branch(input(), &columns, values))
                    .collect::<PolarsResult<Vec<_>>>()?;
                let filler = self.tree.columns.add("", DataType::Boolean);
                let branches: Vec<_> = branches
                    .into_iter()
                    .map(|branch| narrow(branch, columns.iter().copied(), filler))
                    .collect();
                pl::concat(
                    branches,
                    pl::UnionArgs {
                        rechunk: false,
                        ..Default::default()
                    },
                )?
            }
            Operator::Recursive {
                name,
                id,
                distinct,
                columns,
                sources,
            } => {
                let recursion = recursion::Recursion {
                    name,
                    id,
                    distinct,
                    columns,
                    sources,
                    anchor: input(),
                    step: input(),
                };
                self.recursion(&recursion)?
            }
        })
    }

    /// One input of a union, with `values` as `columns`.
    fn branch(
        &mut self,
        node: Node,
        columns: &[ColumnId],
        values: Vec<Expr>,
    ) -> PolarsResult<LazyFrame> {
        self.frame(
            node.extend(columns.iter().copied().zip(values).collect()),
            &columns.iter().copied().collect(),
        )
    }

    /// The columns of `rows` at these positions, under their physical names.
    fn rows(&mut self, rows: &DataFrame, columns: &[(ColumnId, usize)]) -> PolarsResult<DataFrame> {
        let mut named: Vec<_> = columns
            .iter()
            .map(|(id, at)| rows.columns()[*at].clone().with_name(id.physical()))
            .collect();
        if named.is_empty() {
            named.push(pl::Column::new_scalar(
                self.tree.columns.add("", DataType::Boolean).physical(),
                true.into(),
                rows.height(),
            ));
        }
        DataFrame::new(rows.height(), named)
    }

    fn collect(&self, frame: LazyFrame) -> PolarsResult<DataFrame> {
        (self.options.collect)(without_repeated_work(frame))
    }

    /// Computes `node`, and gives the operator that reads its `needed` columns from memory.
    fn load(&mut self, node: Node, needed: &ColumnSet) -> PolarsResult<Node> {
        if let Operator::Rows(..) = node.operator {
            return Ok(node);
        }
        let columns = &node.outputs() & needed;
        let frame = self.frame(node, needed)?;
        self.load_frame(frame, &columns)
    }

    fn load_frame(&mut self, frame: LazyFrame, columns: &ColumnSet) -> PolarsResult<Node> {
        let filler = self.tree.columns.add("", DataType::Boolean);
        let rows = self.collect(narrow(frame, columns.iter().copied(), filler))?;
        Ok(Node::leaf(Operator::Rows(
            rows,
            columns.iter().copied().zip(0..).collect(),
        )))
    }

    /// The rows of a node that [`Lowering::load`] gave.
    fn loaded(&mut self, node: &Node) -> PolarsResult<DataFrame> {
        match &node.operator {
            Operator::Rows(rows, columns) => self.rows(rows, columns),
            _ => Err(scalar::failure("rows were read before they were computed")),
        }
    }

    fn shared_rows(
        &mut self,
        id: SharedId,
        columns: &[(ColumnId, ColumnId)],
    ) -> PolarsResult<Node> {
        if !self.shared.contains_key(&id) {
            let node = self.tree.shared[id].take();
            let needed = node.outputs();
            let rows = self.load(node, &needed)?;
            self.shared.insert(id, rows);
        }
        let rows = self.loaded(&self.shared[&id].clone())?;
        let columns = columns
            .iter()
            .map(|(id, source)| Ok((*id, rows.try_get_column_index(&source.physical())?)))
            .collect::<PolarsResult<_>>()?;
        Ok(Node::leaf(Operator::Rows(rows, columns)))
    }
}

/// Only `columns` of `frame`. With none, `filler` stands in to keep the number of rows.
fn narrow(
    frame: LazyFrame,
    columns: impl Iterator<Item = ColumnId>,
    filler: ColumnId,
) -> LazyFrame {
    let columns: Vec<_> = columns.map(column).collect();
    if columns.is_empty() {
        frame
            .with_column(pl::lit(true).alias(filler.physical()))
            .select([column(filler)])
    } else {
        frame.select(columns)
    }
}

/// Polars' top-k fails on a batch in which a constant column has no rows.
fn with_plain_empty_batches(frame: LazyFrame) -> LazyFrame {
    let plain = |batch: DataFrame| match batch.height() {
        0 => DataFrame::new(
            0,
            batch
                .columns()
                .iter()
                .map(|column| column.as_materialized_series().clone().into())
                .collect(),
        ),
        _ => Ok(batch),
    };
    frame.map(
        plain,
        pl::OptFlags::STREAMING | pl::OptFlags::PROJECTION_PUSHDOWN,
        None,
        Some("plain"),
    )
}

fn unnest(frame: LazyFrame, mut lists: Vec<(ColumnId, Expr)>) -> LazyFrame {
    if lists.len() > 1 {
        let all: Vec<_> = lists.iter().map(|(_, list)| list.clone()).collect();
        lists
            .iter_mut()
            .enumerate()
            .for_each(|(at, (_, list))| *list = scalar::functions::list::padded(all.clone(), at));
    }
    let names = pl::by_name(lists.iter().map(|(id, _)| id.physical()), true, false);
    frame.with_columns(computed(&lists)).explode(
        names,
        pl::ExplodeOptions {
            empty_as_null: false,
            keep_nulls: false,
        },
    )
}
