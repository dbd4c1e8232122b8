//! What the rewrite changes, and the way back.

use lakeql_sql::{parse_query, restore_names, rewrite};
use sqlparser::ast::visit_relations;

use crate::index;

const TABLES: &[&str] = &[
    "prod.sales.orders",
    "eu.items",
    "us.items",
    "top",
    "prod.crm.customers",
];

/// The rewritten text, with `<name>` for each private alias.
fn rewritten(sql: &str) -> String {
    let rewrite = rewrite(sql, &index(TABLES)).unwrap_or_else(|error| panic!("{sql}: {error}"));
    parse_query(rewrite.sql()).unwrap_or_else(|error| panic!("{}: {error}", rewrite.sql()));
    rewrite
        .tables()
        .iter()
        .fold(rewrite.sql().to_owned(), |text, table| {
            text.replace(
                &format!("\"{}\"", table.alias),
                &format!("<{}>", table.name),
            )
        })
}

#[test]
fn a_table_keeps_its_written_name_as_an_alias() {
    assert_eq!(
        rewritten("SELECT orders.id FROM sales.Orders SEMI JOIN customers c USING (id)"),
        "SELECT orders.id FROM <prod.sales.orders> AS Orders SEMI JOIN <prod.crm.customers> c USING (id)"
    );
    assert_eq!(
        rewritten("TABLE orders"),
        "TABLE <prod.sales.orders> AS orders"
    );
}

#[test]
fn comments_strings_and_layout_stay() {
    assert_eq!(
        rewritten("SELECT 'é orders' /*! orders */\r\nFROM sales /* x */ . `orders` -- orders"),
        "SELECT 'é orders' /*! orders */\r\nFROM  /* x */  <prod.sales.orders> AS `orders` -- orders"
    );
    assert_eq!(
        rewritten("SELECT\"sales\".orders.id FROM orders\"o\", orders"),
        "SELECT orders.id FROM <prod.sales.orders> \"o\", <prod.sales.orders> AS orders"
    );
}

#[test]
fn the_alias_follows_a_time_travel_clause() {
    assert_eq!(
        rewritten(
            "FROM orders VERSION AS OF 'b', customers TIMESTAMP AS OF now() - INTERVAL 1 DAY WHERE true"
        ),
        "FROM <prod.sales.orders> VERSION AS OF 'b' AS orders, <prod.crm.customers> TIMESTAMP AS OF now() - INTERVAL 1 DAY AS customers WHERE true"
    );
}

#[test]
fn the_longest_prefix_that_names_a_table_is_shortened() {
    assert_eq!(
        rewritten(
            "SELECT prod.sales.orders.a.b, sales.orders.l[1], sales.orders.*, s.a.b FROM orders ORDER BY sales.orders.id"
        ),
        "SELECT orders.a.b, orders.l[1], orders.*, s.a.b FROM <prod.sales.orders> AS orders ORDER BY orders.id"
    );
    assert_eq!(
        rewritten("SELECT sales.orders.id FROM orders o"),
        "SELECT sales.orders.id FROM <prod.sales.orders> o"
    );
}

#[test]
fn namesakes_get_distinct_aliases() {
    assert_eq!(
        rewritten("SELECT eu.items.id FROM eu.items JOIN us.items ON eu.items.id = us.items.id"),
        r#"SELECT "eu.items".id FROM <eu.items> AS "eu.items" JOIN <us.items> AS "us.items" ON "eu.items".id = "us.items".id"#
    );
    let error = rewrite("SELECT items.id FROM eu.items, us.items", &index(TABLES)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "`items` is ambiguous: it could be `eu.items` or `us.items`"
    );
}

#[test]
fn an_inner_namesake_does_not_capture_a_qualified_column() {
    assert_eq!(
        rewritten(
            "SELECT items.a FROM eu.items WHERE EXISTS (FROM us.items WHERE items.id = eu.items.id)"
        ),
        r#"SELECT "eu.items".a FROM <eu.items> AS "eu.items" WHERE EXISTS (FROM <us.items> AS items WHERE items.id = "eu.items".id)"#
    );
}

#[test]
fn ctes_shadow_one_part_names_where_they_are_in_scope() {
    for (sql, expected) in [
        (
            "WITH TOP AS (FROM top t) FROM top",
            "WITH TOP AS (FROM <top> t) FROM top",
        ),
        (
            "WITH RECURSIVE top AS (SELECT 1 UNION FROM top) FROM top",
            "WITH RECURSIVE top AS (SELECT 1 UNION FROM top) FROM top",
        ),
        (
            "WITH a AS (FROM top t), top AS (FROM a) FROM top",
            "WITH a AS (FROM <top> t), top AS (FROM a) FROM top",
        ),
        (
            "FROM (WITH top AS (SELECT 1) FROM top) x, top t",
            "FROM (WITH top AS (SELECT 1) FROM top) x, <top> t",
        ),
        (
            "WITH orders AS (SELECT 1) FROM sales.orders o",
            "WITH orders AS (SELECT 1) FROM <prod.sales.orders> o",
        ),
    ] {
        assert_eq!(rewritten(sql), expected);
    }
}

#[test]
fn paths_and_functions_are_left_alone() {
    let sql = "FROM 'orders', orders(1), unnest([1]) u";
    assert_eq!(rewritten(sql), sql);
}

#[test]
fn an_unknown_name_is_underlined() {
    let sql = "SELECT 'é'\r\nFROM orders JOIN crm . custmers ON true";
    let error = rewrite(sql, &index(TABLES)).unwrap_err();
    assert_eq!(&sql[error.span.unwrap()], "crm . custmers");
}

#[test]
fn spans_and_names_map_back() {
    let sql = "SELECT 'é' FROM sales.orders,\n crm.customers c, later";
    let rewrite = rewrite(sql, &index(&["sales.orders", "crm.customers", "later"])).unwrap();
    let query = parse_query(rewrite.sql()).unwrap();
    let mut written = Vec::new();
    let _ = visit_relations(&query, |name| {
        written.push(
            &sql[rewrite
                .original_span(name.0[0].as_ident().unwrap().span)
                .unwrap()],
        );
        std::ops::ControlFlow::<()>::Continue(())
    });
    assert_eq!(written, ["sales.orders", "crm.customers", "later"]);

    let name_of = |alias: &str| {
        rewrite
            .tables()
            .iter()
            .find(|t| t.alias == alias)
            .map(|t| &t.name)
    };
    assert_eq!(
        restore_names(&query.to_string(), name_of),
        "SELECT 'é' FROM sales.orders, crm.customers c, later"
    );
}
