//! Names, prefixes, patterns and filters through their public interface.

use lakeql_name::{NameError, NameFilter, NamePattern, NamePrefix, TableName};

fn matches(pattern: &str, name: &str) -> bool {
    let name: TableName = name.parse().unwrap();
    pattern
        .parse::<NamePattern>()
        .unwrap()
        .matches(name.parts())
}

#[test]
fn a_name_has_one_to_four_parts_and_none_is_empty() {
    assert_eq!(TableName::new([""; 0]), Err(NameError::Empty));
    assert_eq!(TableName::new(["a", ""]), Err(NameError::Empty));
    assert_eq!(TableName::new(["a"; 4]).unwrap().schema().len(), 3);
    assert_eq!(
        "a.b.c.d.e".parse::<TableName>().unwrap_err().to_string(),
        "`a.b.c.d.e` has 5 parts, and a table name has at most 4"
    );
}

#[test]
fn a_printed_name_parses_back() {
    for part in ["plain", "v1.2", "a\"b", "`x`", "2024", "é ü", "日本", "*"] {
        let name = TableName::new([part, "t", part]).unwrap();
        assert_eq!(name.to_string().parse(), Ok(name));
    }
}

#[test]
fn malformed_text_is_refused() {
    for text in ["", "a.", ".a", "a..b", "\"a", "\"a\"b", "\"\""] {
        assert!(text.parse::<TableName>().is_err(), "{text}");
    }
    for text in ["tmp**", "[a", "tmp/*"] {
        assert!(text.parse::<NamePattern>().is_err(), "{text}");
    }
}

#[test]
fn a_prefix_is_a_dotted_identifier() {
    let prefix: NamePrefix = "eu.`v1.2`".parse().unwrap();
    assert_eq!(prefix.join(["t"]).unwrap().parts(), ["eu", "v1.2", "t"]);
    assert!("".parse::<NamePrefix>().unwrap().is_empty());
    assert!("lake/dt".parse::<NamePrefix>().is_err());
}

#[test]
fn a_star_stays_inside_a_part_and_two_span_parts() {
    assert!(matches("sales.*", "prod.sales.orders"));
    assert!(!matches("sales.*", "sales.eu.orders"));
    assert!(matches("sales.**", "sales.eu.orders"));
    assert!(matches("sales.**.orders", "sales.orders"));
    assert!(matches("**.tmp_*", "tmp_1"));
    assert!(matches("v*", "\"v1.2\""));
    assert!(matches("caf?", "café"));
    assert!(!matches("sales", "sales.orders"));
}

#[test]
fn only_quoted_pattern_parts_match_exactly() {
    assert!(matches("ÉTÉ.ORD*", "été.orders"));
    assert!(!matches("\"Orders\"", "orders"));
    assert!(!matches("\"ord*\"", "orders"));
}

#[test]
fn exclude_wins() {
    let filter = NameFilter::new(["sales.*"], ["tmp_*"]).unwrap();
    assert!(filter.matches(&["sales", "orders"]));
    assert!(!filter.matches(&["sales", "tmp_1"]));
    assert!(!filter.matches(&["crm", "orders"]));
    assert!(NameFilter::default().matches(&["any"]));
}

#[test]
fn a_folder_is_ruled_out_only_when_nothing_below_it_matches() {
    let words = |alphabet: &[&'static str]| {
        let mut all: Vec<Vec<&str>> = alphabet.iter().map(|a| vec![*a]).collect();
        for at in 0..alphabet.len() * (1 + alphabet.len()) {
            for part in alphabet {
                all.push([all[at].as_slice(), &[*part]].concat());
            }
        }
        all
    };
    let names = words(&["a", "b", "c"]);
    for pattern in words(&["a", "b", "*", "**"]) {
        let filter = NameFilter::default().exclude(pattern.join(".").parse().unwrap());
        for prefix in &names {
            let wanted = |rest: &Vec<&str>| filter.matches(&[prefix.as_slice(), rest].concat());
            if !filter.may_match_below(prefix) {
                assert!(!names.iter().any(wanted), "{pattern:?} under {prefix:?}");
            } else if pattern.last() == Some(&"**") && !pattern.contains(&"*") {
                assert!(names.iter().any(wanted), "{pattern:?} under {prefix:?}");
            }
        }
    }
}
