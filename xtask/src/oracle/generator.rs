//! Random queries over small tables full of NULLs and duplicates. Each has one right answer:
//! whatever depends on an order is given a total one.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Integer,
    Decimal,
    Text,
    Date,
    Boolean,
}

use Type::*;

const TYPES: [Type; 8] = [
    Integer, Integer, Integer, Integer, Decimal, Text, Date, Boolean,
];
const COLUMNS: [(&str, Type, &str); 6] = [
    ("a", Integer, "INTEGER"),
    ("b", Integer, "BIGINT"),
    ("d", Decimal, "DECIMAL(6,2)"),
    ("s", Text, "VARCHAR"),
    ("t", Date, "DATE"),
    ("f", Boolean, "BOOLEAN"),
];
const COMPARISONS: [&str; 8] = ["=", "=", "=", "<>", "<", "<=", ">", ">="];

/// Expressions that can be read, with their types.
type Scope = Vec<(String, Type)>;

pub struct Generator {
    random: StdRng,
    aliases: usize,
    ctes: Vec<(String, Vec<Type>)>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            aliases: 0,
            ctes: Vec::new(),
        }
    }

    fn below(&mut self, end: usize) -> usize {
        self.random.random_range(0..end)
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn some(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> String) -> String {
        (0..=self.below(most))
            .map(|_| make(self))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn maybe(&mut self, percent: usize, make: impl FnOnce(&mut Self) -> String) -> String {
        if self.chance(percent) {
            make(self)
        } else {
            String::new()
        }
    }

    fn types(&mut self) -> Vec<Type> {
        (0..=self.below(3)).map(|_| self.pick(&TYPES)).collect()
    }

    /// The statements that make `t0` to `t3`. The last has enough keys for a bitmap of them.
    pub fn tables(&mut self) -> Vec<String> {
        let table = |(number, rows): (usize, usize)| {
            let mut row = |at: usize| {
                let values = COLUMNS.map(|(name, kind, _)| match name {
                    _ if self.chance(20) => "NULL".to_owned(),
                    "a" if rows > 20 => (at as i64 - 3).to_string(),
                    _ => self.literal(kind),
                });
                format!("({})", values.join(", "))
            };
            let (values, columns) = (
                (0..rows).map(&mut row).collect::<Vec<_>>(),
                COLUMNS.map(|(name, _, sql)| format!("{name}::{sql} AS {name}")),
            );
            format!(
                "CREATE TABLE t{number} AS SELECT {} FROM (VALUES {}) v(a, b, d, s, t, f)",
                columns.join(", "),
                values.join(", ")
            )
        };
        [3, 6, 9, 26].into_iter().enumerate().map(table).collect()
    }

    pub fn query(&mut self) -> String {
        self.ctes.clear();
        self.aliases = 0;
        let with = self.maybe(20, |this| {
            let types = this.types();
            let body = this.body(&types, &Scope::new(), 1);
            this.ctes.push(("w".to_owned(), types));
            format!("WITH w AS ({body}) ")
        });
        let types = self.types();
        let depth = self.pick(&[0, 1, 1, 1, 2]);
        with + &self.body(&types, &Scope::new(), depth)
    }

    /// A query whose columns `c0`, `c1`, ... have `types`.
    fn body(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let mut sql = self.select(types, outer, depth);
        if depth > 0 && self.chance(12) {
            let operator = self.pick(&[
                "UNION",
                "UNION ALL",
                "UNION ALL",
                "INTERSECT",
                "INTERSECT ALL",
                "EXCEPT",
                "EXCEPT ALL",
            ]);
            sql = format!(
                "{sql} {operator} ({})",
                self.select(types, outer, depth - 1)
            );
        }
        sql + &self.maybe(15, |this| {
            let keys: Vec<_> = (1..=types.len())
                .map(|at| format!("{at}{}", this.direction()))
                .collect();
            format!(
                " ORDER BY {} LIMIT {}{}",
                keys.join(", "),
                this.below(5),
                this.maybe(30, |this| format!(" OFFSET {}", this.below(3)))
            )
        })
    }

    fn direction(&mut self) -> &'static str {
        self.pick(&["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"])
    }

    fn select(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (from, own) = self.from(outer, depth);
        let visible = [&own[..], &own, outer].concat();
        let mut clauses = self.maybe(if outer.is_empty() { 50 } else { 30 }, |this| {
            format!(" WHERE {}", this.expr(Boolean, &visible, 2, depth))
        });
        if clauses.is_empty() && !outer.is_empty() && self.chance(70) {
            clauses = format!(" WHERE {}", self.link(&own, outer));
        }
        let mut scope = visible.clone();
        match self.below(10) {
            0..3 => {
                let keys: Scope = (0..self.below(3)).map(|_| self.pick(&own)).collect();
                let list = keys
                    .iter()
                    .map(|key| key.0.as_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                scope = types
                    .iter()
                    .chain(&[Integer])
                    .map(|kind| (self.aggregate(*kind, &own), *kind))
                    .chain(keys.clone())
                    .collect();
                if let Some((first, _)) = keys.first() {
                    let sets = [
                        list.clone(),
                        list.clone(),
                        list.clone(),
                        format!("ROLLUP ({list})"),
                        format!("CUBE ({list})"),
                        format!("GROUPING SETS (({list}), ({first}), ())"),
                    ];
                    clauses += &format!(" GROUP BY {}", self.pick(&sets));
                    scope.push((format!("grouping({first})"), Integer));
                }
                clauses += &self.maybe(30, |this| {
                    format!(" HAVING {}", this.expr(Boolean, &scope, 1, 0))
                });
            }
            3..5 => {
                scope = types
                    .iter()
                    .map(|kind| (self.window(*kind, &own), *kind))
                    .collect();
                clauses += &self.maybe(25, |this| {
                    format!(
                        " QUALIFY {} {} {}",
                        this.window(Integer, &own),
                        this.pick(&COMPARISONS),
                        this.literal(Integer)
                    )
                });
                // Ties may be numbered either way, which shows only beside other windows' values.
                scope.extend(own.choose(&mut self.random).cloned());
            }
            _ => {}
        }
        let subqueries = if scope.len() == visible.len() {
            depth
        } else {
            0
        };
        let items: Vec<_> = types
            .iter()
            .enumerate()
            .map(|(at, kind)| format!("{} AS c{at}", self.expr(*kind, &scope, 1, subqueries)))
            .collect();
        format!(
            "SELECT {}{} FROM {from}{clauses}",
            self.maybe(12, |_| "DISTINCT ".to_owned()),
            items.join(", ")
        )
    }

    fn from(&mut self, outer: &Scope, depth: usize) -> (String, Scope) {
        let (mut sql, mut scope) = self.source(outer, depth);
        for _ in 0..self
            .pick(&[0, 0, 1, 1, 2])
            .min(depth + usize::from(outer.is_empty()))
        {
            let kind = self.pick(&[
                "JOIN",
                "JOIN",
                "JOIN",
                "LEFT JOIN",
                "LEFT JOIN",
                "RIGHT JOIN",
                "FULL JOIN",
                "SEMI JOIN",
                "ANTI JOIN",
                "CROSS JOIN",
                "CROSS JOIN LATERAL",
            ]);
            let (right, columns) = match kind {
                "CROSS JOIN LATERAL" => self.derived(&scope, depth.max(1)),
                _ => self.source(&Scope::new(), depth),
            };
            let both = [&scope[..], &columns].concat();
            let on = match self.below(10) {
                _ if kind.starts_with("CROSS") => String::new(),
                0..5 => format!(" ON {}", self.link(&scope, &columns)),
                5..9 => format!(
                    " ON {} AND {}",
                    self.link(&scope, &columns),
                    self.expr(Boolean, &both, 1, 0)
                ),
                _ => format!(
                    " ON {}",
                    self.expr(Boolean, &both, 2, usize::from(kind == "JOIN").min(depth))
                ),
            };
            sql += &format!(" {kind} {right}{on}");
            if !matches!(kind, "SEMI JOIN" | "ANTI JOIN") {
                scope = both;
            }
        }
        (sql, scope)
    }

    fn source(&mut self, outer: &Scope, depth: usize) -> (String, Scope) {
        if depth > 0 && self.chance(20) {
            return self.derived(outer, depth);
        }
        match self.ctes.first().cloned().filter(|_| self.chance(50)) {
            Some((name, types)) => self.aliased(&name, numbered(&types)),
            None => {
                let table = format!("t{}", self.pick(&[0, 1, 1, 2, 2, 3]));
                self.aliased(
                    &table,
                    COLUMNS
                        .map(|(name, kind, _)| (name.to_owned(), kind))
                        .into(),
                )
            }
        }
    }

    fn derived(&mut self, outer: &Scope, depth: usize) -> (String, Scope) {
        let types = [vec![Integer], self.types()].concat();
        let body = format!("({})", self.body(&types, outer, depth - 1));
        self.aliased(&body, numbered(&types))
    }

    fn aliased(&mut self, source: &str, columns: Scope) -> (String, Scope) {
        self.aliases += 1;
        let alias = format!("r{}", self.aliases);
        (
            format!("{source} {alias}"),
            columns
                .into_iter()
                .map(|(name, kind)| (format!("{alias}.{name}"), kind))
                .collect(),
        )
    }

    /// A comparison between two scopes.
    fn link(&mut self, left: &Scope, right: &Scope) -> String {
        let (kind, other) = (self.pick(&TYPES), self.pick(&COMPARISONS));
        format!(
            "{} {} {}",
            self.leaf(kind, left),
            self.pick(&["=", "=", "IS NOT DISTINCT FROM", other]),
            self.leaf(kind, right)
        )
    }

    fn literal(&mut self, kind: Type) -> String {
        match kind {
            Integer => self.pick(&["0", "1", "1", "2", "2", "3", "4", "(-1)"]),
            Decimal => self.pick(&["0.00", "1.00", "1.50", "2.25", "(-0.75)"]),
            Text => self.pick(&["'a'", "'ab'", "'b'", "'B'", "''", "'é'"]),
            Date => self.pick(&[
                "DATE '2024-01-31'",
                "DATE '2024-02-01'",
                "DATE '2024-02-29'",
                "DATE '1969-12-31'",
            ]),
            Boolean => self.pick(&["true", "false"]),
        }
        .to_owned()
    }

    fn leaf(&mut self, kind: Type, scope: &Scope) -> String {
        let fitting: Vec<_> = scope.iter().filter(|(_, own)| *own == kind).collect();
        fitting
            .choose(&mut self.random)
            .map(|(name, _)| name.clone())
            .unwrap_or_else(|| self.literal(kind))
    }

    /// An expression of up to `size` levels, whose subqueries nest up to `depth` deep.
    fn expr(&mut self, kind: Type, scope: &Scope, size: usize, depth: usize) -> String {
        if size == 0 || (kind != Boolean && self.chance(40)) {
            return if self.chance(15) {
                self.literal(kind)
            } else {
                self.leaf(kind, scope)
            };
        }
        if depth > 0 && self.chance(if kind == Boolean { 35 } else { 25 }) {
            return self.subquery(kind, scope, depth - 1);
        }
        let any = self.pick(&TYPES);
        // A capital letter in braces stands for an expression: of that type, of this one (T), or of any one type (X).
        let forms: &[&str] = match kind {
            _ if self.chance(20) => &[
                "CASE WHEN {B} THEN {T} ELSE {T} END",
                "CASE WHEN {B} THEN {T} END",
                "coalesce({T}, {T})",
                "nullif({T}, {T})",
                "greatest({T}, {T})",
            ],
            Integer => &[
                "({I} + {I})",
                "({I} - {I})",
                "({I} * {I})",
                "({I} % 3)",
                "({I} // 2)",
                "abs({I})",
                "length({S})",
                "month({D})",
                "({D} - {D})",
                "({N})::INTEGER",
            ],
            Decimal => &[
                "({N} + {N})::DECIMAL(12,2)",
                "({N} * {I})::DECIMAL(12,2)",
                "round({N}, 1)::DECIMAL(12,2)",
                "({I})::DECIMAL(12,2)",
            ],
            Text => &[
                "({S} || {S})",
                "upper({S})",
                "substr({S}, 1, 1)",
                "({I})::VARCHAR",
                "concat({S}, {I})",
            ],
            Date => &[
                "({D} + 1)",
                "({D} + INTERVAL 1 MONTH)::DATE",
                "date_trunc('month', {D})::DATE",
            ],
            Boolean => &[
                "({X} = {X})",
                "({X} < {X})",
                "({X} >= {X})",
                "({X} <> {X})",
                "({I} <= {N})",
                "({B} AND {B})",
                "({B} OR {B})",
                "({B} OR {B})",
                "(NOT {B})",
                "({X} IS NULL)",
                "({X} IS NOT NULL)",
                "({X} IS DISTINCT FROM {X})",
                "({X} BETWEEN {X} AND {X})",
                "({I} IN (1, 2, 4, {I}))",
                "({I} NOT IN (0, {I}))",
                "({I} IN (1, NULL))",
                "({S} LIKE 'a%')",
                "({S} NOT LIKE '_')",
                "({B} IS NOT TRUE)",
            ],
        };
        let mut pieces = self.pick(forms).split('{');
        let mut sql = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let kinds = [
                ('I', Integer),
                ('N', Decimal),
                ('S', Text),
                ('D', Date),
                ('B', Boolean),
                ('X', any),
            ];
            let wanted = kinds
                .iter()
                .find(|(letter, _)| piece.starts_with(*letter))
                .map_or(kind, |(_, kind)| *kind);
            sql += &(self.expr(wanted, scope, size - 1, depth) + &piece[2..]);
        }
        sql
    }

    fn subquery(&mut self, kind: Type, scope: &Scope, depth: usize) -> String {
        let outer = if self.chance(70) {
            scope.clone()
        } else {
            Scope::new()
        };
        if kind != Boolean {
            if self.chance(30) {
                return format!(
                    "({} ORDER BY 1{} LIMIT 1)",
                    self.select(&[kind], &outer, depth),
                    self.direction()
                );
            }
            let (from, own) = self.from(&outer, depth);
            return format!(
                "(SELECT {} FROM {from} WHERE {})",
                self.aggregate(kind, &own),
                self.link(&own, &outer)
            );
        }
        let (compared, not) = (self.pick(&TYPES), self.pick(&["", "NOT "]));
        let (value, body) = (
            self.leaf(compared, scope),
            self.body(&[compared], &outer, depth),
        );
        match self.below(10) {
            0..4 => format!("({not}EXISTS ({body}))"),
            4..7 => format!("({value} {not}IN ({body}))"),
            _ => format!(
                "({value} {} {} ({body}))",
                self.pick(&COMPARISONS),
                self.pick(&["ANY", "ALL"])
            ),
        }
    }

    fn aggregate(&mut self, kind: Type, scope: &Scope) -> String {
        let any = self.pick(scope).0;
        // An aggregate of constants alone would not say which query it belongs to.
        let value = if scope.iter().any(|(_, own)| *own == kind) {
            self.leaf(kind, scope)
        } else {
            format!("CASE WHEN {any} IS NULL THEN {} END", self.literal(kind))
        };
        let distinct = self.pick(&["", "", "", "DISTINCT "]);
        let mut calls = vec![format!("min({value})"), format!("max({value})")];
        calls.extend(match kind {
            Integer => vec![
                "count(*)".to_owned(),
                format!("count({distinct}{any})"),
                format!("sum({distinct}{value})"),
            ],
            Decimal => vec![format!("sum({distinct}{value})"); 2],
            Text => vec![format!(
                "string_agg({distinct}{value}, '|' ORDER BY {value})"
            )],
            Boolean => vec![format!("bool_or({value})")],
            Date => vec![format!(
                "first({value} ORDER BY {value}{})",
                self.direction()
            )],
        });
        self.pick(&calls)
            + &self.maybe(15, |this| {
                format!(
                    " FILTER (WHERE {any} IS NOT NULL AND {})",
                    this.expr(Boolean, scope, 1, 0)
                )
            })
    }

    fn window(&mut self, kind: Type, scope: &Scope) -> String {
        let partition = self.maybe(60, |this| {
            format!("PARTITION BY {} ", this.some(2, |this| this.pick(scope).0))
        });
        let key = |this: &mut Self, key: &str| format!("{key}{}", this.direction());
        let mut total: Vec<_> = scope.iter().map(|(name, _)| key(self, name)).collect();
        total.rotate_left(self.below(scope.len()));
        let (total, partial) = (
            total.join(", "),
            self.some(2, |this| {
                let name = this.pick(scope).0;
                key(this, &name)
            }),
        );
        let frame = self.pick(&[
            "2 PRECEDING",
            "BETWEEN 1 PRECEDING AND 1 FOLLOWING",
            "BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
            "BETWEEN 3 PRECEDING AND 1 PRECEDING",
            "BETWEEN 1 FOLLOWING AND 20 FOLLOWING",
            "UNBOUNDED PRECEDING",
        ]);
        let (value, number) = (self.leaf(kind, scope), self.leaf(Integer, scope));
        match self.below(10) {
            0..2 if kind == Integer => format!(
                "{} OVER ({partition}ORDER BY {partial})",
                self.pick(&["rank()", "dense_rank()"])
            ),
            2 if kind == Integer => format!(
                "{} OVER ({partition}ORDER BY {total})",
                self.pick(&["row_number()", "ntile(3)"])
            ),
            3 => format!(
                "{}({value}{}) OVER ({partition}ORDER BY {total})",
                self.pick(&["lag", "lead"]),
                self.pick(&["", ", 2", " IGNORE NULLS"])
            ),
            4 => format!(
                "{} OVER ({partition}ORDER BY {total} ROWS {frame})",
                self.pick(&[
                    format!("first_value({value})"),
                    format!("last_value({value} IGNORE NULLS)"),
                    format!("nth_value({value}, 2)")
                ])
            ),
            _ => {
                let orders = [
                    String::new(),
                    format!("ORDER BY {partial}"),
                    format!("ORDER BY {total} ROWS {frame}"),
                    format!("ORDER BY {} RANGE {frame}", key(self, &number)),
                    format!("ORDER BY {partial} GROUPS {frame}"),
                ];
                format!(
                    "{} OVER ({partition}{})",
                    self.aggregate(kind, scope),
                    self.pick(&orders)
                )
            }
        }
    }
}

fn numbered(types: &[Type]) -> Scope {
    types
        .iter()
        .enumerate()
        .map(|(at, kind)| (format!("c{at}"), *kind))
        .collect()
}
