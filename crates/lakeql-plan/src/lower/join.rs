//! One join, of any kind and on any condition, out of Polars' hash joins.

use polars::prelude::{
    self as pl, DataType, JoinArgs, JoinBuildSide, JoinCoalesce, JoinType, LazyFrame, PolarsResult,
};

use super::{Lowering, column, computed, filter};
use crate::rewrite::sides;
use crate::scalar::logic;
use crate::tree::{ColumnId, ColumnSet, Expr, Join, JoinKind, Node, Op, Operator};

/// A join's conditions, by how they are checked.
#[derive(Default)]
struct Conditions {
    /// A value of each side that must be equal.
    keys: Vec<(Expr, Expr)>,
    nulls_equal: bool,
    /// What is checked on each pair of rows with equal keys.
    residual: Vec<Expr>,
}

impl Conditions {
    fn new(on: &[Expr], left: &ColumnSet) -> Self {
        let (mut split, mut own) = (Self::default(), [Vec::new(), Vec::new()]);
        let mut not_null = Vec::new();
        for condition in on {
            match sides(condition, left).filter(|key| key.op.is_equality()) {
                Some(key) => {
                    split.nulls_equal |= key.op == Op::Same;
                    not_null
                        .extend((key.op != Op::Same).then(|| logic::is_not_null(key.own.clone())));
                    split.keys.push((key.own, key.other));
                }
                None if logic::needs_guards(condition) => split.residual.push(condition.clone()),
                None if condition.reads_only(left) => own[0].push(condition.clone()),
                None if !condition.reads_any(left) => own[1].push(condition.clone()),
                None => split.residual.push(condition.clone()),
            }
        }
        // Polars lets NULLs match in every key or in none.
        if split.nulls_equal {
            own[0].extend(not_null);
        }
        // A condition on one side is a key too, which the other side always has as true.
        let [left, right] =
            own.map(|own| (!own.is_empty()).then(|| logic::is_true(logic::and(own))));
        split
            .keys
            .extend(left.map(|passes| (passes, Expr::literal(true))));
        split
            .keys
            .extend(right.map(|passes| (Expr::literal(true), passes)));
        split
    }
}

/// Whether the rows of `node` come from memory, or from groups that end up there anyway.
fn is_in_memory(node: &Node) -> bool {
    match node.operator {
        Operator::Scan(_) => false,
        Operator::Aggregate { .. } => true,
        _ => crate::limits::with_stack(|| node.inputs.iter().all(is_in_memory)),
    }
}

fn hash_join(
    left: LazyFrame,
    right: LazyFrame,
    keys: &[(ColumnId, ColumnId)],
    args: JoinArgs,
) -> LazyFrame {
    let (left_on, right_on): (Vec<_>, Vec<_>) = keys
        .iter()
        .map(|(left, right)| (column(*left), column(*right)))
        .unzip();
    left.join(
        right,
        left_on,
        right_on,
        args.with_coalesce(JoinCoalesce::KeepColumns),
    )
}

impl Lowering<'_> {
    /// Joins as the tree says, without loading either side first.
    pub(super) fn join(
        &mut self,
        mut left: Node,
        mut right: Node,
        join: &Join,
        needed: &ColumnSet,
    ) -> PolarsResult<LazyFrame> {
        let left_columns = left.outputs();
        let conditions = Conditions::new(&join.on, &left_columns);
        let below = needed | &join.on.iter().flat_map(Expr::columns).collect();
        let build_side = match (is_in_memory(&left), is_in_memory(&right)) {
            (true, false) => Some(JoinBuildSide::ForceLeft),
            (false, true) => Some(JoinBuildSide::ForceRight),
            _ => None,
        };
        if !conditions.residual.is_empty() && !matches!(join.kind, JoinKind::Inner) {
            return self.join_by_row_numbers(left, right, join, &below);
        }
        let (mut left_keys, mut right_keys): (Vec<_>, Vec<_>) =
            conditions.keys.iter().cloned().unzip();
        let swapped =
            build_side == Some(JoinBuildSide::ForceLeft) && matches!(join.kind, JoinKind::Inner);
        let builds_right = match join.kind {
            JoinKind::Full => false,
            JoinKind::Inner | JoinKind::Left => is_in_memory(&right),
            _ => true,
        };
        if (swapped || builds_right) && self.can_look_up(&left_keys) {
            let (probe, build) = if swapped {
                (&mut right, &mut left)
            } else {
                (&mut left, &mut right)
            };
            if swapped {
                std::mem::swap(&mut left_keys, &mut right_keys);
            }
            if !matches!(build.operator, Operator::Rows(..)) {
                let (columns, frame) = (
                    &build.outputs() & &below,
                    self.side(build.take(), join, &below)?,
                );
                *build = self.load_frame(frame, &columns)?;
            }
            let above = needed | &conditions.residual.iter().flat_map(Expr::columns).collect();
            if let Some(lookup) = self.index(
                build,
                &right_keys,
                conditions.nulls_equal,
                &join.kind,
                &above,
            )? {
                let (kept, frame) = (
                    &probe.outputs() & &above,
                    self.side(probe.take(), join, &below)?,
                );
                let joined = self.look_up(frame, &kept, &left_keys, lookup, &join.kind);
                return Ok(filter(joined, &conditions.residual, &mut self.tree.columns));
            }
        }
        let (left, right) = (
            self.side(left, join, &below)?,
            self.side(right, join, &below)?,
        );
        if conditions.keys.is_empty() && matches!(join.kind, JoinKind::Inner) {
            return Ok(self.compare_all(left, right, conditions.residual, &left_columns));
        }
        let joined = self.equal_keys(left, right, &join.kind, &conditions, build_side);
        Ok(filter(joined, &conditions.residual, &mut self.tree.columns))
    }

    /// An inner join below an inner join is in its final order, and must not be staged again.
    fn side(&mut self, mut node: Node, of: &Join, needed: &ColumnSet) -> PolarsResult<LazyFrame> {
        match (node.operator.clone(), &of.kind) {
            (
                Operator::Join(
                    join @ Join {
                        kind: JoinKind::Inner,
                        ..
                    },
                ),
                JoinKind::Inner,
            ) => {
                let (left, right) = node.take_sides();
                crate::limits::with_stack(|| self.join(left, right, &join, needed))
            }
            _ => self.frame(node, needed),
        }
    }

    /// An inner join without keys. Polars sorts instead of pairing every two rows if it is given
    /// inequalities between plain columns.
    fn compare_all(
        &mut self,
        mut left: LazyFrame,
        mut right: LazyFrame,
        mut conditions: Vec<Expr>,
        left_columns: &ColumnSet,
    ) -> LazyFrame {
        let mut known: Vec<(Expr, Expr)> = Vec::new();
        for condition in conditions
            .iter_mut()
            .filter(|condition| !logic::needs_guards(condition))
        {
            if let Some(split) = sides(condition, left_columns) {
                let [own, other] =
                    [(split.own, &mut left), (split.other, &mut right)].map(|(value, frame)| {
                        // One column between two bounds gets Polars' fastest way.
                        if let Some((_, column)) = known.iter().find(|(other, _)| *other == value) {
                            return column.clone();
                        }
                        let id = self.tree.columns.add_for(&value);
                        known.push((value.clone(), self.tree.columns.read(id)));
                        *frame = std::mem::take(frame).with_columns(computed(&[(id, value)]));
                        self.tree.columns.read(id)
                    });
                *condition = crate::scalar::apply(split.op, vec![own, other], DataType::Boolean);
            }
        }
        filter(
            left.cross_join(right, None),
            &conditions,
            &mut self.tree.columns,
        )
    }

    fn equal_keys(
        &mut self,
        mut left: LazyFrame,
        mut right: LazyFrame,
        kind: &JoinKind,
        conditions: &Conditions,
        build_side: Option<JoinBuildSide>,
    ) -> LazyFrame {
        let always = [(Expr::literal(true), Expr::literal(true))];
        let keys = if conditions.keys.is_empty() {
            &always[..]
        } else {
            &conditions.keys
        };
        let (mut pairs, mut used) = (Vec::new(), ColumnSet::new());
        for (own, other) in keys {
            let [own, other] = [(own, &mut left), (other, &mut right)].map(|(key, frame)| {
                // Polars takes no column as a key twice.
                key.as_column()
                    .filter(|id| used.insert(*id))
                    .unwrap_or_else(|| {
                        let id = self.tree.columns.add_for(key);
                        *frame = std::mem::take(frame).with_columns(computed(&[(id, key.clone())]));
                        id
                    })
            });
            pairs.push((own, other));
        }
        let how = match kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left | JoinKind::Mark { .. } => JoinType::Left,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::Semi,
            JoinKind::Anti => JoinType::Anti,
        };
        let args = JoinArgs {
            nulls_equal: conditions.nulls_equal,
            build_side,
            ..JoinArgs::new(how)
        };
        let JoinKind::Mark { mark, .. } = kind else {
            return hash_join(left, right, &pairs, args);
        };
        let matches = right
            .group_by(
                pairs
                    .iter()
                    .map(|(_, key)| column(*key))
                    .collect::<Vec<_>>(),
            )
            .agg([pl::len().alias(mark.physical())]);
        let args = JoinArgs {
            build_side: Some(JoinBuildSide::ForceRight),
            ..args
        };
        hash_join(left, matches, &pairs, args).with_columns([column(*mark).is_not_null()])
    }

    /// An outer or existence join with a residual condition: an inner join finds the numbers of
    /// the rows that match, and a join on those numbers does the rest.
    fn join_by_row_numbers(
        &mut self,
        left: Node,
        right: Node,
        join: &Join,
        needed: &ColumnSet,
    ) -> PolarsResult<LazyFrame> {
        let (left, left_number) = self.numbered(left, needed)?;
        let (left_copy, mut renamed) = self.tree.copy(&left);
        let (right, right_number) = match join.kind {
            JoinKind::Full => self
                .numbered(right, needed)
                .map(|(right, number)| (right, Some(number)))?,
            _ => (right, None),
        };
        let mut matching = right;
        let mut whole_right = None;
        if let Some(number) = right_number {
            let (copy, more) = self.tree.copy(&matching);
            whole_right = Some((
                std::mem::replace(&mut matching, copy),
                number,
                more[&number],
            ));
            renamed.extend(more);
        }
        let reads = renamed
            .iter()
            .map(|(old, new)| (*old, self.tree.columns.read(*new)))
            .collect();
        let pairs = left_copy.join(
            matching,
            JoinKind::Inner,
            join.on
                .iter()
                .map(|condition| crate::scalar::substitute(condition, &reads))
                .collect(),
        );
        let same_row = |this: &Self, a, b| {
            vec![logic::compare_alike(
                lakeql_table::Comparison::Equal,
                this.tree.columns.read(a),
                this.tree.columns.read(b),
            )]
        };
        let on = same_row(self, left_number, renamed[&left_number]);
        let node = match whole_right {
            Some((right, number, matched)) => left.join(pairs, JoinKind::Left, on).join(
                right,
                JoinKind::Full,
                same_row(self, matched, number),
            ),
            None => left.join(pairs, join.kind.clone(), on),
        };
        self.frame(node, needed)
    }

    /// `node` in memory, with a column that numbers its rows.
    fn numbered(&mut self, node: Node, needed: &ColumnSet) -> PolarsResult<(Node, ColumnId)> {
        let number = self.tree.columns.add("", DataType::IDX_DTYPE);
        let mut columns = &node.outputs() & needed;
        columns.insert(number);
        let frame = self
            .frame(node, needed)?
            .with_row_index(number.physical(), None);
        Ok((self.load_frame(frame, &columns)?, number))
    }
}
