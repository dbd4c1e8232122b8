//! `GROUP BY`, with its grouping sets.

use std::collections::BTreeSet;

use polars::prelude::DataType;
use sqlparser::ast::{self, GroupByExpr};

use super::ordering::by_position;
use super::pending::{Phase, Work};
use super::scope::Level;
use super::select_list::Item;
use super::{Binder, refuse, same_name};
use crate::PlanError;
use crate::error::Result;
use crate::limits::{self, MAX_GROUPING_SETS};
use crate::scalar;
use crate::tree::{AggregateCall, Calls, ColumnSet, Expr, Keys, Node, Operator};

/// The positions of some keys.
type Set = BTreeSet<usize>;

pub(super) struct Grouping {
    pub keys: Vec<Expr>,
    sets: Vec<Set>,
}

impl Grouping {
    /// All rows as one group.
    pub fn whole() -> Self {
        Self {
            keys: Vec::new(),
            sets: vec![Set::new()],
        }
    }

    fn position(&mut self, key: Expr) -> usize {
        self.keys
            .iter()
            .position(|known| *known == key)
            .unwrap_or_else(|| {
                self.keys.push(key);
                self.keys.len() - 1
            })
    }
}

/// Turns expressions over rows into expressions over their groups.
pub(super) struct Regroup {
    keys: Vec<(Expr, Expr)>,
    /// The columns that grouping hides.
    pub inputs: ColumnSet,
}

impl Regroup {
    fn key(&self, value: &Expr) -> Option<Expr> {
        self.keys
            .iter()
            .find(|(key, _)| key == value)
            .map(|(_, column)| column.clone())
    }

    /// A constant is a key only where it is a whole select item.
    pub fn whole(&self, value: &Expr) -> Expr {
        self.key(value).unwrap_or_else(|| value.clone())
    }

    pub fn apply(&self, value: &Expr) -> Expr {
        scalar::replace(value, &mut |part| {
            if part.is_constant() {
                Some(part.clone())
            } else {
                self.key(part)
            }
        })
    }
}

impl Binder<'_> {
    pub(super) fn grouping(
        &mut self,
        clause: &GroupByExpr,
        items: &[Item],
    ) -> Result<Option<Grouping>> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = clause;
        refuse(&[(!modifiers.is_empty(), "a modifier after GROUP BY")])?;
        let mut grouping = Grouping::whole();
        let GroupByExpr::Expressions(elements, _) = clause else {
            let level = self.level();
            let plain = items.iter().filter(|item| {
                !item.value.is_constant()
                    && !level.waits_for(&item.value.columns(), &|work| {
                        !matches!(work, Work::Subquery(..))
                    })
            });
            grouping.sets[0] = plain
                .map(|item| grouping.position(item.value.clone()))
                .collect();
            return Ok((!grouping.keys.is_empty()).then_some(grouping));
        };
        for element in elements {
            let choices = self.sets(element, items, &mut grouping)?;
            check_sets(grouping.sets.len() * choices.len())?;
            grouping.sets = grouping
                .sets
                .iter()
                .flat_map(|set| choices.iter().map(move |choice| set | choice))
                .collect();
        }
        Ok((!elements.is_empty()).then_some(grouping))
    }

    fn sets(
        &mut self,
        element: &ast::Expr,
        items: &[Item],
        grouping: &mut Grouping,
    ) -> Result<Vec<Set>> {
        let mut each = |lists: &[Vec<ast::Expr>]| {
            lists
                .iter()
                .map(|list| self.set(list, items, grouping))
                .collect::<Result<Vec<_>>>()
        };
        Ok(match element {
            ast::Expr::GroupingSets(lists) => {
                let mut sets = Vec::new();
                for list in lists {
                    sets.extend(match &list[..] {
                        [inner] => self.nested(|binder| binder.sets(inner, items, grouping))?,
                        _ => vec![self.set(list, items, grouping)?],
                    });
                    check_sets(sets.len())?;
                }
                sets
            }
            ast::Expr::Rollup(lists) => {
                let parts = each(lists)?;
                (0..=parts.len())
                    .rev()
                    .map(|length| parts[..length].iter().flatten().copied().collect())
                    .collect()
            }
            ast::Expr::Cube(lists) => {
                let parts = each(lists)?;
                check_sets(1 << parts.len().min(30))?;
                let chosen = |mask: usize| {
                    parts
                        .iter()
                        .enumerate()
                        .filter(|(at, _)| mask >> at & 1 == 1)
                        .flat_map(|(_, part)| part)
                        .copied()
                        .collect()
                };
                (0..1 << parts.len()).rev().map(chosen).collect()
            }
            // Inside GROUPING SETS the parser reads these two as calls.
            ast::Expr::Function(ast::Function {
                name,
                args: ast::FunctionArguments::List(list),
                ..
            }) if let Some(form) = [
                ("rollup", ast::Expr::Rollup as fn(_) -> _),
                ("cube", ast::Expr::Cube),
            ]
            .iter()
            .find(|(word, _)| same_name(word, &name.to_string())) =>
            {
                let lists = super::calls::plain_arguments(&list.args)?
                    .into_iter()
                    .map(|arg| vec![arg.clone()])
                    .collect();
                self.sets(&form.1(lists), items, grouping)?
            }
            _ => vec![self.set(std::slice::from_ref(element), items, grouping)?],
        })
    }

    fn set(&mut self, keys: &[ast::Expr], items: &[Item], grouping: &mut Grouping) -> Result<Set> {
        let mut set = Set::new();
        for key in keys {
            match key {
                ast::Expr::Tuple(inner) => {
                    set.extend(self.nested(|binder| binder.set(inner, items, grouping))?)
                }
                _ if let Some(item) = by_position(key, items, "GROUP BY")? => {
                    _ = set.insert(grouping.position(item.value.clone()))
                }
                _ => _ = set.insert(grouping.position(self.expr(key)?)),
            }
        }
        Ok(set)
    }

    /// Groups `node`, computing the aggregates that `level` holds.
    pub(super) fn aggregate(
        &mut self,
        mut node: Node,
        level: &mut Level,
        grouping: &Grouping,
    ) -> Result<(Node, Regroup)> {
        node = level.attach(
            node,
            &grouping.keys.iter().flat_map(Expr::columns).collect(),
            Phase::Rows,
            "GROUP BY",
        )?;
        let arguments = level
            .pending
            .iter()
            .filter(|pending| pending.work.is_aggregate())
            .flat_map(|pending| pending.work.reads())
            .collect();
        node = level.attach(
            node,
            &arguments,
            Phase::Rows,
            "the argument of an aggregate",
        )?;

        let (mut calls, mut markers) = (Vec::new(), Vec::new());
        for pending in std::mem::take(&mut level.pending) {
            match pending.work {
                Work::Aggregate(call) => calls.push((pending.makes[0], call)),
                Work::Grouping(keys) => {
                    let positions: Option<Vec<_>> = keys
                        .iter()
                        .map(|key| grouping.keys.iter().position(|known| known == key))
                        .collect();
                    markers.push((
                        pending.makes[0],
                        positions.ok_or_else(|| {
                            PlanError::invalid("GROUPING takes only keys of the GROUP BY")
                                .at(pending.span)
                        })?,
                    ));
                }
                _ => level.pending.push(pending),
            }
        }
        let marks = |set: &Set| -> Vec<_> {
            let bits = |positions: &[usize]| {
                positions
                    .iter()
                    .fold(0_i64, |bits, at| bits << 1 | i64::from(!set.contains(at)))
            };
            markers
                .iter()
                .map(|(id, positions)| (*id, Expr::literal(bits(positions))))
                .collect()
        };
        let keys: Vec<_> = grouping
            .keys
            .iter()
            .map(|key| (self.tree.columns.add_for(key), key.clone()))
            .collect();
        let regroup = Regroup {
            keys: keys
                .iter()
                .map(|(id, key)| (key.clone(), self.read(*id)))
                .collect(),
            inputs: node.outputs(),
        };
        if let [set] = &grouping.sets[..] {
            return Ok((
                node.then(Operator::Aggregate { keys, calls })
                    .extend(marks(set)),
                regroup,
            ));
        }

        let columns: Vec<_> = keys
            .iter()
            .map(|(id, _)| *id)
            .chain(calls.iter().map(|(id, _)| *id))
            .chain(markers.iter().map(|(id, _)| *id))
            .collect();
        let (mut inputs, mut sources) = (Vec::new(), Vec::new());
        let (source, keys, calls) = self.finest_groups(node, keys, calls);
        for set in &grouping.sets {
            let chosen = set.iter().map(|at| keys[*at].clone()).collect();
            let (branch, renamed) = self.tree.copy(&source.clone().then(Operator::Aggregate {
                keys: chosen,
                calls: calls.clone(),
            }));
            let key_values = keys.iter().map(|(id, key)| {
                renamed
                    .get(id)
                    .map_or_else(|| Expr::null(key.data_type().clone()), |id| self.read(*id))
            });
            let call_values = calls.iter().map(|(id, _)| self.read(renamed[id]));
            sources.push(
                key_values
                    .chain(call_values)
                    .chain(marks(set).into_iter().map(|(_, mark)| mark))
                    .collect(),
            );
            inputs.push(branch);
        }
        Ok((
            Node {
                operator: Operator::Union { columns, sources },
                inputs,
            },
            regroup,
        ))
    }

    /// The shared input of several grouping sets, with the keys and calls that apply to it. Where
    /// the aggregates can be combined, that input is the rows already grouped by all the keys.
    fn finest_groups(&mut self, node: Node, keys: Keys, calls: Calls) -> (Node, Keys, Calls) {
        let combiners: Option<Vec<_>> = calls.iter().map(|(_, call)| call.combiner()).collect();
        let Some(combiners) = combiners.filter(|_| !keys.is_empty()) else {
            return (self.tree.share(node), keys, calls);
        };
        let columns = &mut self.tree.columns;
        let fine_keys: Keys = keys
            .iter()
            .map(|(id, key)| (columns.add_like(*id), key.clone()))
            .collect();
        let fine_calls: Calls = calls
            .iter()
            .map(|(id, call)| (columns.add_like(*id), call.clone()))
            .collect();
        let keys = keys
            .iter()
            .zip(&fine_keys)
            .map(|((id, _), (fine, _))| (*id, columns.read(*fine)))
            .collect();
        let combined = calls.iter().zip(&fine_calls).zip(combiners);
        let calls = combined
            .map(|(((id, _), (fine, _)), function)| {
                (*id, AggregateCall::new(function, vec![columns.read(*fine)]))
            })
            .collect();
        (
            self.tree.share(node.then(Operator::Aggregate {
                keys: fine_keys,
                calls: fine_calls,
            })),
            keys,
            calls,
        )
    }

    /// `GROUPING(keys)`: one bit for each key, set where the row's grouping set lacks it.
    pub(super) fn grouping_marker(
        &mut self,
        keys: Vec<Expr>,
        span: sqlparser::tokenizer::Span,
    ) -> Result<Expr> {
        limits::check(keys.len(), 63, "GROUPING has", "arguments")?;
        Ok(self.defer_at(
            self.aggregating_level(keys.iter()),
            Work::Grouping(keys),
            DataType::Int64,
            span,
        ))
    }
}

fn check_sets(count: usize) -> Result<()> {
    limits::check(
        count,
        MAX_GROUPING_SETS,
        "GROUP BY expands to",
        "grouping sets",
    )
}
