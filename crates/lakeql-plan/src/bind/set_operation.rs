//! `UNION`, `INTERSECT` and `EXCEPT`.

use polars::prelude::DataType;
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::ordering::Tail;
use super::{Binder, Bound, distinct_names, refuse, same_name};
use crate::PlanError;
use crate::error::Result;
use crate::scalar::{cast, logic};
use crate::tree::{Expr, JoinKind, Node, Operator, WindowCall, WindowFunction};

pub(super) fn check_widths(left: &Bound, right: &Bound) -> Result<()> {
    match (left.columns.len(), right.columns.len()) {
        (left, right) if left == right => Ok(()),
        (left, right) => Err(PlanError::invalid(format!(
            "the sides of a set operation have {left} and {right} columns"
        ))),
    }
}

impl Binder<'_> {
    pub(super) fn set_operation(
        &mut self,
        left: &SetExpr,
        op: SetOperator,
        quantifier: SetQuantifier,
        right: &SetExpr,
    ) -> Result<Bound> {
        let all = matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName);
        let by_name = matches!(
            quantifier,
            SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
        );
        refuse(&[(
            by_name && op != SetOperator::Union,
            "BY NAME on INTERSECT or EXCEPT",
        )])?;
        let (mut sides, mut operands) = (Vec::new(), vec![right, left]);
        while let Some(operand) = operands.pop() {
            match operand {
                SetExpr::SetOperation {
                    left,
                    op: SetOperator::Union,
                    set_quantifier,
                    right,
                } if op == SetOperator::Union && *set_quantifier == quantifier => {
                    operands.extend([&**right, &**left])
                }
                _ => sides.push(self.body(operand, &Tail::NONE)?),
            }
        }
        let (names, mut sources) = if by_name {
            self.align_by_name(&sides)?
        } else {
            self.align_by_position(&sides)?
        };
        for at in 0..names.len() {
            let data_type = sources.iter().try_fold(DataType::Null, |met, values| {
                logic::union_type(&met, values[at].data_type())
            })?;
            for values in &mut sources {
                values[at] = cast(values[at].clone(), &data_type)?;
            }
        }
        let mut inputs: Vec<_> = sides.into_iter().map(|side| side.node).collect();
        let (node, values) = if op == SetOperator::Union {
            let columns: Vec<_> = names
                .iter()
                .zip(&sources[0])
                .map(|(name, value)| self.new_column(name, value.data_type().clone()))
                .collect();
            let values = columns.iter().map(|id| self.read(*id)).collect();
            (
                Node {
                    operator: Operator::Union { columns, sources },
                    inputs,
                },
                values,
            )
        } else {
            let values = sources[0].clone();
            // With ALL, the nth copy of a row on the left matches the nth on the right.
            for (input, values) in inputs.iter_mut().zip(&mut sources).filter(|_| all) {
                let copy = self.new_column("", DataType::Int64);
                *input = input.take().then(Operator::Window(vec![(
                    copy,
                    WindowCall::ranking(WindowFunction::RowNumber, values.clone(), Vec::new()),
                )]));
                values.push(self.read(copy));
            }
            let on = sources[0]
                .iter()
                .zip(&sources[1])
                .map(|(a, b)| logic::same_alike(a.clone(), b.clone()))
                .collect();
            let kind = if op == SetOperator::Intersect {
                JoinKind::Semi
            } else {
                JoinKind::Anti
            };
            (inputs[0].take().join(inputs[1].take(), kind, on), values)
        };
        if all {
            return Ok(self.project(node, names.into_iter().zip(values)));
        }
        let keys: Vec<_> = values
            .into_iter()
            .map(|value: Expr| (self.tree.columns.add_for(&value), value))
            .collect();
        let columns = names
            .into_iter()
            .zip(keys.iter().map(|(id, _)| *id))
            .collect();
        Ok(Bound {
            node: node.then(Operator::Aggregate {
                keys,
                calls: Vec::new(),
            }),
            columns,
        })
    }

    fn align_by_position(&self, sides: &[Bound]) -> Result<(Vec<String>, Vec<Vec<Expr>>)> {
        sides
            .iter()
            .try_for_each(|side| check_widths(&sides[0], side))?;
        let values = sides
            .iter()
            .map(|side| side.columns.iter().map(|(_, id)| self.read(*id)).collect());
        Ok((
            sides[0]
                .columns
                .iter()
                .map(|(name, _)| name.clone())
                .collect(),
            values.collect(),
        ))
    }

    fn align_by_name(&self, sides: &[Bound]) -> Result<(Vec<String>, Vec<Vec<Expr>>)> {
        let mut names: Vec<String> = Vec::new();
        for side in sides {
            let own: Vec<_> = side
                .columns
                .iter()
                .map(|(name, _)| name.to_lowercase())
                .collect();
            if distinct_names(own.clone()) != own {
                return Err(PlanError::invalid(
                    "UNION BY NAME needs a different name for each column of a side",
                ));
            }
            for (name, _) in &side.columns {
                if !names.iter().any(|known| same_name(known, name)) {
                    names.push(name.clone());
                }
            }
        }
        let value = |side: &Bound, name: &str| {
            side.columns
                .iter()
                .find(|(own, _)| same_name(own, name))
                .map_or(Expr::null(DataType::Null), |(_, id)| self.read(*id))
        };
        let values = sides
            .iter()
            .map(|side| names.iter().map(|name| value(side, name)).collect())
            .collect();
        Ok((names, values))
    }
}
