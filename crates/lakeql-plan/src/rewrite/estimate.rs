//! Guesses at row counts. They order joins and never change an answer.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use lakeql_table::{Comparison, Table};
use polars::prelude::{DataType, PlSmallStr, Scalar};

use super::pushdown::sides;
use crate::limits::with_stack;
use crate::tree::{ColumnId, Expr, Join, JoinKind, Node, Op, Operator, SharedId, Tree};

/// Guesses where statistics say nothing.
const UNKNOWN_ROWS: f64 = 100_000.0;
const EQUAL_SHARE: f64 = 0.1;
const OTHER_SHARE: f64 = 0.3;

pub(crate) struct Estimator {
    /// The stored column from which each column's values come.
    origins: HashMap<ColumnId, Rc<Origin>>,
    /// Distinct counts learnt while the query runs.
    learnt: HashMap<ColumnId, f64>,
    shared: HashMap<SharedId, Node>,
    shared_rows: std::cell::RefCell<HashMap<SharedId, f64>>,
    use_statistics: bool,
}

struct Origin {
    table: Arc<dyn Table>,
    name: PlSmallStr,
    summary: OnceCell<Summary>,
}

#[derive(Clone, Copy)]
struct Summary {
    rows: f64,
    distinct: Option<f64>,
    range: Option<(f64, f64)>,
}

fn number(value: &Scalar) -> Option<f64> {
    match value.value() {
        polars::prelude::AnyValue::Decimal(unscaled, ..) => Some(*unscaled as f64),
        other if value.dtype().is_primitive_numeric() || value.dtype().is_temporal() => {
            other.extract().filter(|number: &f64| number.is_finite())
        }
        _ => None,
    }
}

impl Origin {
    fn summary(&self) -> Summary {
        *self.summary.get_or_init(|| {
            let (statistics, rows) = (
                self.table.column_statistics(&self.name),
                self.table
                    .estimated_rows()
                    .map_or(UNKNOWN_ROWS, |rows| rows as f64),
            );
            let range = statistics
                .min
                .as_ref()
                .and_then(number)
                .zip(statistics.max.as_ref().and_then(number));
            let countable = statistics
                .min
                .is_some_and(|min| min.dtype().is_integer() || *min.dtype() == DataType::Date);
            let distinct = statistics.distinct.map(|distinct| distinct as f64).or(range
                .filter(|_| countable)
                .map(|(min, max)| max - min + 1.0));
            Summary {
                rows,
                range,
                distinct: distinct.map(|distinct| distinct.min(rows).max(1.0)),
            }
        })
    }
}

/// The column that `value` is, perhaps after a cast.
fn column_of(value: &Expr) -> Option<ColumnId> {
    match value.as_call() {
        Some((Op::Cast { .. }, [inner])) => inner.as_column(),
        _ => value.as_column(),
    }
}

impl Estimator {
    pub fn new(tree: &Tree, root: &Node, use_statistics: bool) -> Self {
        let order = tree.shared_below(root);
        let shared = order
            .iter()
            .map(|id| (*id, tree.shared[*id].clone()))
            .collect();
        let mut estimator = Self {
            origins: HashMap::new(),
            learnt: HashMap::new(),
            shared,
            shared_rows: Default::default(),
            use_statistics,
        };
        for node in order
            .iter()
            .rev()
            .map(|id| &tree.shared[*id])
            .chain([root])
            .filter(|_| use_statistics)
        {
            node.descendants()
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .for_each(|node| estimator.trace(&node.operator));
        }
        estimator
    }

    fn trace(&mut self, operator: &Operator) {
        let copies: Vec<_> = match operator {
            Operator::Scan(scan) => {
                let origin = |name: &PlSmallStr| {
                    Rc::new(Origin {
                        table: scan.table.clone(),
                        name: name.clone(),
                        summary: OnceCell::new(),
                    })
                };
                return self
                    .origins
                    .extend(scan.columns.iter().map(|(id, name)| (*id, origin(name))));
            }
            Operator::Shared(_, columns) => columns
                .iter()
                .map(|(id, source)| (*id, Some(*source)))
                .collect(),
            Operator::Extend(items) | Operator::Aggregate { keys: items, .. } => items
                .iter()
                .map(|(id, value)| (*id, value.as_column()))
                .collect(),
            Operator::Union { columns, sources } => columns
                .iter()
                .zip(&sources[0])
                .map(|(id, value)| (*id, value.as_column()))
                .collect(),
            _ => return,
        };
        for (id, source) in copies {
            if let Some(origin) = source.and_then(|source| self.origins.get(&source)) {
                self.origins.insert(id, origin.clone());
            }
        }
    }

    fn summary(&self, value: &Expr) -> Option<Summary> {
        Some(self.origins.get(&column_of(value)?)?.summary())
    }

    fn learnt(&self, value: &Expr) -> Option<f64> {
        self.learnt.get(&column_of(value)?).copied()
    }

    /// Records that `value` has at most `count` different values.
    pub fn learn(&mut self, value: &Expr, count: f64) {
        if let Some(id) = column_of(value) {
            self.learnt
                .entry(id)
                .and_modify(|known| *known = known.min(count))
                .or_insert(count);
        }
    }

    /// How many different values two joined columns draw from. One is taken to be the other's key.
    pub fn domain(&self, a: &Expr, b: &Expr) -> Option<f64> {
        let size = |value| {
            self.summary(value)
                .map(|summary| summary.distinct.unwrap_or(summary.rows))
        };
        size(a).into_iter().chain(size(b)).reduce(f64::min)
    }

    /// The share of all pairs of rows whose `keys` are equal, given each side's row count.
    pub fn key_share(&self, keys: &[(Expr, Expr)], rows: (f64, f64)) -> f64 {
        let counts = keys.iter().map(|(a, b)| {
            let domain = self.domain(a, b).unwrap_or(rows.0.min(rows.1));
            self.learnt(a)
                .unwrap_or(domain)
                .max(self.learnt(b).unwrap_or(domain))
                .max(1.0)
        });
        let (product, most) = counts.fold((1.0, 1.0_f64), |(product, most), count| {
            (product * count, most.max(count))
        });
        // The parts of a compound key are far from independent: together they name one row.
        let stored = |value, rows: f64| {
            if self.learnt(value).is_some() {
                rows
            } else {
                self.summary(value).map_or(rows, |summary| summary.rows)
            }
        };
        let combinations = keys
            .first()
            .map_or(1.0, |(a, b)| stored(a, rows.0).min(stored(b, rows.1)));
        1.0 / product.min(combinations.max(most))
    }

    pub fn rows(&self, node: &Node) -> f64 {
        let input = |at: usize| with_stack(|| self.rows(&node.inputs[at]));
        let rows = match &node.operator {
            Operator::Scan(scan) => self
                .use_statistics
                .then(|| scan.table.estimated_rows())
                .flatten()
                .map_or(UNKNOWN_ROWS, |rows| rows as f64),
            Operator::Rows(frame, _) => frame.height() as f64,
            Operator::Shared(id, _) => {
                let known = self.shared_rows.borrow().get(id).copied();
                let rows = known
                    .or_else(|| {
                        self.shared
                            .get(id)
                            .map(|node| with_stack(|| self.rows(node)))
                    })
                    .unwrap_or(UNKNOWN_ROWS);
                *self.shared_rows.borrow_mut().entry(*id).or_insert(rows)
            }
            Operator::Filter(conditions) => input(0) * self.share(conditions),
            Operator::Join(join) => self.join_rows(join, node, (input(0), input(1))),
            Operator::Aggregate { keys, .. } => {
                let distinct = |key: &Expr| {
                    if key.is_constant() {
                        Some(1.0)
                    } else {
                        self.learnt(key).or_else(|| self.summary(key)?.distinct)
                    }
                };
                if keys.is_empty() {
                    1.0
                } else {
                    keys.iter()
                        .map(|(_, key)| distinct(key).unwrap_or(1_000.0))
                        .product::<f64>()
                        .min(input(0))
                }
            }
            Operator::Limit { count, .. } => {
                input(0).min(count.map_or(f64::MAX, |count| count as f64))
            }
            Operator::Union { .. } => (0..node.inputs.len()).map(input).sum(),
            Operator::Unnest(_) | Operator::Recursive { .. } => input(0) * 10.0,
            Operator::LastStep { .. } => 100.0,
            Operator::Extend(_) | Operator::Keep(_) | Operator::Window(_) | Operator::Sort(_) => {
                input(0)
            }
        };
        rows.clamp(1.0, 1e30)
    }

    fn join_rows(&self, join: &Join, node: &Node, (left, right): (f64, f64)) -> f64 {
        let (left_columns, mut keys, mut others) = (node.inputs[0].outputs(), Vec::new(), 0);
        for condition in &join.on {
            match sides(condition, &left_columns).filter(|key| key.op.is_equality()) {
                Some(key) => keys.push((key.own, key.other)),
                None => others += 1,
            }
        }
        let pairs =
            || left * right * self.key_share(&keys, (left, right)) * OTHER_SHARE.powi(others);
        match join.kind {
            JoinKind::Inner => pairs(),
            JoinKind::Left => pairs().max(left),
            JoinKind::Full => pairs().max(left + right),
            JoinKind::Semi => pairs().min(left),
            JoinKind::Anti => left / 2.0,
            JoinKind::Mark { .. } => left,
        }
    }

    /// The share of rows that pass all of `conditions`.
    fn share(&self, conditions: &[Expr]) -> f64 {
        // Conditions on one column overlap, so only the range's ends and the strictest other count.
        let (mut by_column, mut share) = (HashMap::<_, (f64, f64, f64)>::new(), 1.0);
        for condition in conditions {
            let own = with_stack(|| self.share_of(condition));
            match condition.as_call() {
                Some((op, [value, literal, ..]))
                    if literal.is_constant()
                        && let Some(id) = value.as_column() =>
                {
                    let (above, below, other) = by_column.entry(id).or_insert((1.0, 1.0, 1.0));
                    let slot = match op {
                        _ if self
                            .summary(value)
                            .is_none_or(|summary| summary.range.is_none()) =>
                        {
                            other
                        }
                        Op::Compare(Comparison::Greater | Comparison::GreaterOrEqual) => above,
                        Op::Compare(Comparison::Less | Comparison::LessOrEqual) => below,
                        _ => other,
                    };
                    *slot = slot.min(own);
                }
                _ => share *= own,
            }
        }
        by_column
            .into_values()
            .map(|(above, below, other)| (above + below - 1.0).max(1e-6).min(other))
            .product::<f64>()
            * share
    }

    fn share_of(&self, condition: &Expr) -> f64 {
        let equal = |value| {
            self.summary(value)
                .and_then(|summary| summary.distinct)
                .map_or(EQUAL_SHARE, f64::recip)
        };
        let share = match condition.as_call() {
            Some((Op::And, parts)) => self.share(parts),
            Some((Op::Or, parts)) => {
                1.0 - parts
                    .iter()
                    .map(|part| 1.0 - with_stack(|| self.share_of(part)))
                    .product::<f64>()
            }
            Some((Op::Not, [inner])) => 1.0 - with_stack(|| self.share_of(inner)),
            Some((Op::IsNull, _)) => EQUAL_SHARE,
            Some((Op::In, [value, items @ ..])) => equal(value) * items.len() as f64,
            Some((Op::Compare(Comparison::Equal) | Op::Same, [value, _])) => equal(value),
            Some((Op::Compare(Comparison::NotEqual), [value, _])) => 1.0 - equal(value),
            Some((Op::Compare(comparison), [value, literal])) => match (
                self.summary(value).and_then(|summary| summary.range),
                literal.as_literal().and_then(number),
            ) {
                (Some((min, max)), Some(bound)) if min < max && value.as_column().is_some() => {
                    let below = ((bound - min) / (max - min)).clamp(0.0, 1.0);
                    let inclusive = if matches!(
                        comparison,
                        Comparison::LessOrEqual | Comparison::GreaterOrEqual
                    ) {
                        equal(value).min(1.0 / (max - min))
                    } else {
                        0.0
                    };
                    inclusive
                        + if matches!(comparison, Comparison::Less | Comparison::LessOrEqual) {
                            below
                        } else {
                            1.0 - below
                        }
                }
                _ => OTHER_SHARE,
            },
            Some((Op::Routine(routine), [_, share]))
                if routine.name.starts_with(Self::KEY_TEST) =>
            {
                share.as_literal().and_then(number).unwrap_or(OTHER_SHARE)
            }
            Some((Op::Routine(_), _)) => EQUAL_SHARE,
            _ => OTHER_SHARE,
        };
        share.clamp(0.0, 1.0)
    }

    /// Starts the name of a routine whose second argument is the share of rows expected to pass it.
    pub const KEY_TEST: &str = "among_keys";
}
