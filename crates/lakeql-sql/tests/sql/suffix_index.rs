//! Which table a written name means.

use lakeql_name::WrittenPart;
use lakeql_sql::{NameOrigin, SuffixIndex};

use crate::index;

fn resolve(index: &SuffixIndex<()>, name: &str) -> String {
    match index.resolve(&WrittenPart::split(name).unwrap()) {
        Ok((name, ())) => name.to_string(),
        Err(error) => format!("{error}; {}", error.help.as_ref().unwrap()),
    }
}

#[test]
fn any_unique_suffix_names_a_table() {
    let index = index(&["a.b.c.t", "a.x.c.u"]);
    for name in ["t", "C.T", "b.c.t", "a.b.c.t"] {
        assert_eq!(resolve(&index, name), "a.b.c.t");
    }
    for name in ["a.t", "z.a.b.c.t", "c"] {
        assert!(resolve(&index, name).starts_with("unknown table"), "{name}");
    }
}

#[test]
fn an_ambiguous_suffix_lists_its_matches() {
    assert_eq!(
        resolve(&index(&["us.orders", "eu.orders"]), "orders"),
        "`orders` is ambiguous: it could be `eu.orders` or `us.orders`; write more of the name"
    );
}

#[test]
fn a_whole_name_of_several_parts_means_its_own_table() {
    let index = index(&["sales.items", "eu.sales.items"]);
    assert_eq!(resolve(&index, "sales.items"), "sales.items");
    assert!(resolve(&index, "items").contains("ambiguous"));
}

#[test]
fn a_one_part_name_wins_only_if_the_user_chose_it() {
    let mut index = index(&["orders", "sales.orders"]);
    assert!(resolve(&index, "orders").contains("ambiguous"));
    index.insert("orders".parse().unwrap(), NameOrigin::Chosen, ());
    assert_eq!(resolve(&index, "ORDERS"), "orders");
    index.remove(&"orders".parse().unwrap());
    assert_eq!(resolve(&index, "orders"), "sales.orders");
}

#[test]
fn quotes_make_case_matter() {
    let index = index(&["s.Été", "s.été", "\"v1.2\".t"]);
    assert!(resolve(&index, "ÉTÉ").contains("ambiguous"));
    assert_eq!(resolve(&index, "\"Été\""), "s.Été");
    assert_eq!(resolve(&index, "S.`été`"), "s.été");
    assert_eq!(resolve(&index, "\"v1.2\".t"), "\"v1.2\".t");
}

#[test]
fn an_unknown_name_suggests_near_ones() {
    let index = index(&["sales.orders", "crm.customers"]);
    assert_eq!(
        resolve(&index, "ordres"),
        "unknown table `ordres`; did you mean `sales.orders`?"
    );
    assert!(resolve(&index, "crm.orders").ends_with("did you mean `sales.orders`?"));
}

#[test]
fn names_resolve_among_a_hundred_thousand_namesakes() {
    let mut index = SuffixIndex::new();
    for n in 0..100_000 {
        index.insert(
            format!("s{n}.orders").parse().unwrap(),
            NameOrigin::Discovered,
            (),
        );
    }
    // A scan of the tables for each name would take 10^10 steps.
    for n in 0..100_000 {
        assert_eq!(
            resolve(&index, &format!("S{n}.orders")),
            format!("s{n}.orders")
        );
    }
    assert!(resolve(&index, "orders").contains("or 99990 more"));
}
