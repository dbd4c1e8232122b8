//! The tree as indented text, in the user's own table and column names.

use std::collections::HashMap;
use std::fmt::Write;

use lakeql_table::{Comparison, ScanReport, write_value};

use super::{
    AggregateCall, ColumnId, Expr, Join, JoinKind, Kind, Node, Op, Operator, SortKey, Tree,
    WindowFunction,
};
use crate::limits::with_stack;
use crate::type_name;

/// Lists longer than this are cut short.
const MOST_ITEMS: usize = 12;

/// Describes `root` and its shared subtrees. `reports` is keyed by a scan's number.
pub(crate) fn explain(tree: &Tree, root: &Node, reports: &HashMap<usize, ScanReport>) -> String {
    let mut printer = Printer {
        tree,
        reports,
        out: String::new(),
    };
    printer.node(root, 0);
    for id in tree.shared_below(root) {
        _ = writeln!(printer.out, "Shared subplan {id}");
        printer.node(&tree.shared[id], 1);
    }
    printer.out
}

struct Printer<'a> {
    tree: &'a Tree,
    reports: &'a HashMap<usize, ScanReport>,
    out: String,
}

fn list<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    let mut shown: Vec<_> = items.iter().take(MOST_ITEMS).map(show).collect();
    if items.len() > MOST_ITEMS {
        shown.push(format!("... {} more", items.len() - MOST_ITEMS));
    }
    shown.join(separator)
}

impl Printer<'_> {
    fn node(&mut self, node: &Node, depth: usize) {
        let line = self.line(node);
        if let Some(line) = &line {
            _ = writeln!(self.out, "{}{}", "  ".repeat(depth), line.trim_end());
        }
        for input in &node.inputs {
            with_stack(|| self.node(input, depth + usize::from(line.is_some())));
        }
    }

    fn line(&self, node: &Node) -> Option<String> {
        let item = |(id, value): &(ColumnId, Expr)| {
            format!("{} := {}", self.column(*id), self.expr(value))
        };
        Some(match &node.operator {
            Operator::Keep(_) => return None,
            Operator::Scan(scan) => {
                let columns = list(&scan.columns, ", ", |(_, name)| name.to_string());
                let files = match self.reports.get(&scan.number) {
                    Some(report) if *report != ScanReport::default() => format!(
                        "files: {} read, {} skipped; bytes: {} read, {} skipped",
                        report.files_read,
                        report.files_skipped,
                        report.bytes_read,
                        report.bytes_skipped
                    ),
                    _ => String::new(),
                };
                format!("Scan {} [{columns}] {files}", scan.name)
            }
            Operator::Rows(frame, _) => format!("Rows {}", frame.height()),
            Operator::Shared(id, _) => format!("Read shared subplan {id}"),
            Operator::Filter(conditions) => format!("Filter {}", self.exprs(conditions, " AND ")),
            Operator::Extend(items) => format!("Compute {}", list(items, ", ", item)),
            Operator::Unnest(items) => format!("Unnest {}", list(items, ", ", item)),
            Operator::Join(join) => self.join(join),
            Operator::Aggregate { keys, calls } => format!(
                "Aggregate [{}] by [{}]",
                list(calls, ", ", |(id, call)| format!(
                    "{} := {}",
                    self.column(*id),
                    self.aggregate(call)
                )),
                list(keys, ", ", |(_, key)| self.expr(key)),
            ),
            Operator::Window(calls) => {
                let calls = list(calls, ", ", |(id, call)| {
                    let function = match &call.function {
                        WindowFunction::Aggregate(call) => self.aggregate(call),
                        other => {
                            format!("{}({})", variant_name(other), self.exprs(&call.args, ", "))
                        }
                    };
                    let (partition, order) =
                        (self.exprs(&call.partition, ", "), self.order(&call.order));
                    format!(
                        "{} := {function} over [{partition}] ordered by [{order}]",
                        self.column(*id)
                    )
                });
                format!("Window {calls}")
            }
            Operator::Sort(keys) => format!("Sort {}", self.order(keys)),
            Operator::Limit { offset, count } => {
                let count = count.map_or("all".to_owned(), |count| count.to_string());
                format!("Limit {count} offset {offset}")
            }
            Operator::Union { .. } => "Union all".to_owned(),
            Operator::Recursive { name, .. } => format!("Recursive {name}"),
            Operator::LastStep { .. } => "Read the last step".to_owned(),
        })
    }

    fn join(&self, join: &Join) -> String {
        let kind = match &join.kind {
            JoinKind::Inner if join.on.is_empty() => "Cross join".to_owned(),
            JoinKind::Inner => "Inner join".to_owned(),
            JoinKind::Left => "Left join".to_owned(),
            JoinKind::Full => "Full join".to_owned(),
            JoinKind::Semi => "Semi join".to_owned(),
            JoinKind::Anti => "Anti join".to_owned(),
            JoinKind::Mark { mark, test } => {
                let test = test
                    .as_ref()
                    .map_or("match".to_owned(), |test| self.expr(test));
                format!("Mark join {} := any {test}", self.column(*mark))
            }
        };
        if join.on.is_empty() {
            kind
        } else {
            format!("{kind} on {}", self.exprs(&join.on, " AND "))
        }
    }

    fn aggregate(&self, call: &AggregateCall) -> String {
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        format!(
            "{}({distinct}{})",
            variant_name(&call.function),
            self.exprs(&call.args, ", ")
        )
    }

    fn order(&self, keys: &[SortKey]) -> String {
        list(keys, ", ", |key| {
            let direction = if key.descending { " DESC" } else { "" };
            let nulls = if key.nulls_first { " NULLS FIRST" } else { "" };
            format!("{}{direction}{nulls}", self.expr(&key.value))
        })
    }

    fn column(&self, id: ColumnId) -> String {
        match self.tree.columns.name(id) {
            "" => id.physical().to_string(),
            name => name.to_owned(),
        }
    }

    fn exprs(&self, exprs: &[Expr], separator: &str) -> String {
        list(exprs, separator, |expr| with_stack(|| self.expr(expr)))
    }

    fn expr(&self, expr: &Expr) -> String {
        let (op, args) = match expr.kind() {
            Kind::Column(id) => return self.column(*id),
            Kind::Literal(value) => {
                let mut text = String::new();
                write_value(&mut text, value.value());
                let quoted =
                    !value.is_null() && (value.dtype().is_string() || value.dtype().is_temporal());
                return if quoted {
                    format!("'{}'", text.replace('\'', "''"))
                } else {
                    text
                };
            }
            Kind::Call(op, args) => (op, args),
        };
        let infix = |symbol: &str| format!("({})", self.exprs(args, &format!(" {symbol} ")));
        let call = |name: &str| format!("{name}({})", self.exprs(args, ", "));
        match op {
            Op::And => infix("AND"),
            Op::Or => infix("OR"),
            Op::Same => infix("IS NOT DISTINCT FROM"),
            Op::Compare(comparison) => infix(match comparison {
                Comparison::Equal => "=",
                Comparison::NotEqual => "<>",
                Comparison::Less => "<",
                Comparison::LessOrEqual => "<=",
                Comparison::Greater => ">",
                Comparison::GreaterOrEqual => ">=",
            }),
            Op::Not => format!("NOT {}", self.exprs(args, "")),
            Op::IsNull => format!("({} IS NULL)", self.exprs(args, "")),
            Op::In => format!(
                "({} IN ({}))",
                self.exprs(&args[..1], ""),
                self.exprs(&args[1..], ", ")
            ),
            Op::Case => call("case"),
            Op::Coalesce => call("coalesce"),
            Op::Cast { .. } => format!("{}::{}", self.exprs(args, ""), type_name(expr.data_type())),
            Op::Routine(routine)
                if args.len() == 2 && !routine.name.starts_with(char::is_alphabetic) =>
            {
                infix(&routine.name)
            }
            // A routine may carry settings after a `[`, which only tell it from its namesakes.
            Op::Routine(routine) => call(routine.name.split('[').next().unwrap_or_default()),
        }
    }
}

fn variant_name(function: &impl std::fmt::Debug) -> String {
    format!("{function:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect()
}
