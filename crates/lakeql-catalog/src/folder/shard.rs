//! What the names of files and folders say of them.

/// Whether a file's stem is one that writers give to a part of the table in `folder`.
pub(super) fn is_shard(stem: &str, folder: &str) -> bool {
    let (stem, folder) = (stem.to_lowercase(), folder.to_lowercase());
    let has_digit = stem.contains(|it: char| it.is_ascii_digit());
    let follows = |word: &str| stem.strip_prefix(word).is_some_and(is_serial);
    has_digit && (stem.starts_with("part-") || follows("part") || is_serial(&stem))
        || follows("data")
        || follows(&folder)
}

/// Whether text holds nothing but numbers, dates and UUIDs.
fn is_serial(text: &str) -> bool {
    let words: Vec<_> = text
        .split(|it: char| it.is_ascii() && !it.is_ascii_alphanumeric())
        .collect();
    let has_lengths = |words: &[&str], lengths: &[usize]| {
        words
            .iter()
            .map(|it| it.len())
            .take(lengths.len())
            .eq(lengths.iter().copied())
    };
    let is_hex = |words: &[&str]| {
        words
            .iter()
            .all(|it| it.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    let mut rest = &words[..];
    while let Some(word) = rest.first() {
        let taken = if has_lengths(rest, &[8, 4, 4, 4, 12]) && is_hex(&rest[..5]) {
            5
        } else if has_lengths(rest, &[8, 6, 5, 5]) && rest[..3].iter().all(|it| is_number(it)) {
            // Trino's query id.
            4
        } else if word.is_empty()
            || word.trim_end_matches('z').splitn(2, 't').all(is_number)
            || word.len() == 32 && is_hex(&rest[..1])
            // Hive's `000000_0_copy_1` and Redshift's `0000_part_00`.
            || matches!(rest, ["copy" | "part", number, ..] if is_number(number))
        {
            1
        } else {
            return false;
        };
        rest = &rest[taken..];
    }
    true
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit())
}

/// Whether a folder divides a table: `key=value`, or a date. Months, days and hours count only
/// `within` another such folder.
pub(super) fn is_partition(name: &str, within: bool) -> bool {
    let has_year = name
        .get(..4)
        .is_some_and(|it| matches!(it.parse(), Ok(1900..=2199)));
    let is_date = has_year
        && match name.split(['-', '_', 'T', '.']).collect::<Vec<_>>()[..] {
            [whole] => is_number(whole) && matches!(whole.len(), 4 | 6 | 8 | 10),
            [year, ref rest @ ..] => {
                year.len() == 4 && rest.iter().all(|it| is_number(it) && it.len() <= 2)
            }
            [] => false,
        };
    name.find('=').is_some_and(|at| at > 0)
        || is_date
        || within && name.len() <= 2 && is_number(name)
}

pub(super) fn is_iceberg_metadata(name: &str) -> bool {
    name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz")
}

/// A table format that lakeql does not read.
#[derive(Clone, Copy)]
pub(super) struct Foreign {
    pub key: &'static str,
    pub description: &'static str,
}

/// The format that these subfolders mark, whose files would give wrong rows if read as plain ones.
pub(super) fn foreign_format<'a>(
    folders: impl Iterator<Item = &'a str> + Clone,
) -> Option<Foreign> {
    let has = |name: &str| folders.clone().any(|it| it == name);
    let is_acid = |name: &str| {
        let numbers = |prefix: &str| {
            name.strip_prefix(prefix)
                .map(|it| it.split('_').take_while(|it| is_number(it)).count())
        };
        numbers("base_") == Some(1)
            || numbers("delta_") >= Some(2)
            || numbers("delete_delta_") >= Some(2)
    };
    let (key, description) = if has(".hoodie") {
        ("hudi", "a Hudi table")
    } else if has("_spark_metadata") {
        (
            "spark_stream",
            "the output of Spark Structured Streaming (`_spark_metadata`)",
        )
    } else if folders.clone().any(is_acid) {
        ("hive_acid", "a Hive ACID table")
    } else if has("snapshot") && has("manifest") && has("schema") {
        ("paimon", "a Paimon table")
    } else {
        return None;
    };
    Some(Foreign { key, description })
}

/// The extension of a shard that holds rows in a way that no built-in handler reads.
pub(super) fn unreadable_extension<'a>(name: &'a str, folder: &str) -> Option<&'a str> {
    const EXTENSIONS: [&str; 9] = [
        "orc", "avro", "bz2", "xz", "lz4", "snappy", "deflate", "lzo", "zip",
    ];
    let (stem, extension) = (name.split_once('.')?.0, name.rsplit_once('.')?.1);
    let is_data = EXTENSIONS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(extension));
    (is_data && is_shard(stem, folder)).then_some(extension)
}
