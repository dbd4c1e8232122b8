//! The arguments as they are typed. [`Settings`](crate::settings::Settings) validates them.

use std::io::Write;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, ValueHint};
use lakeql::{OnError, OutputFormat};

use crate::failure::Failure;

const EXAMPLES: &str = "\
Examples:
  Open a shell on every table below a folder:
    lakeql ./lake
  Join tables of any format by any unique end of their names:
    lakeql ./lake -c \"FROM sales.orders JOIN customers USING (customer_id)\"
  Query a bucket under a prefix, beside an Iceberg catalog:
    lakeql prod=s3://bucket/lake --catalog ice=sqlite:///data/catalog.db
  Convert a file:
    lakeql -c \"FROM 'export.csv'\" -o export.parquet
  Query a pipe:
    cat events.jsonl | lakeql -c \"SELECT count(*) FROM stdin\"

Exit status: 0, 1 for a failed statement or registration, 2 for bad usage.";

/// SQL over a data lake: finds the CSV, Parquet, JSON, Delta and Iceberg tables in folders,
/// buckets and catalogs, and queries them by name. Without -c, -f or SQL on standard input, opens a shell.
#[derive(Parser)]
#[command(name = "lakeql", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Args {
    /// Folders, files or URLs to find tables in; PREFIX goes before their names
    #[arg(value_name = "[PREFIX=]PATH_OR_URL", value_hint = ValueHint::AnyPath)]
    pub roots: Vec<String>,

    /// Run these statements, separated by `;`
    #[arg(
        short = 'c',
        long = "command",
        value_name = "SQL",
        allow_hyphen_values = true
    )]
    pub commands: Vec<String>,

    /// Run the statements in a file
    #[arg(short = 'f', long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Log each step with its time; RUST_LOG selects more finely
    #[arg(short, long)]
    pub verbose: bool,

    /// Print a completion script for a shell
    #[arg(long, value_name = "SHELL")]
    pub completions: Option<clap_complete::Shell>,

    #[command(flatten, next_help_heading = "Tables")]
    pub tables: TableArgs,

    #[command(flatten, next_help_heading = "Output")]
    pub output: OutputArgs,
}

#[derive(clap::Args)]
pub struct TableArgs {
    /// An Iceberg catalog: sqlite:///abs/catalog.db, postgres://... or a REST http(s)://...
    #[arg(long, value_name = "NAME=URI")]
    pub catalog: Vec<String>,

    /// A catalog's setting, such as warehouse=... or token=...; NAME:K=V is for one catalog
    #[arg(long, value_name = "K=V")]
    pub catalog_option: Vec<String>,

    /// A store's setting, such as endpoint=... or region=...; the clouds' variables work too
    #[arg(long, value_name = "K=V")]
    pub storage_option: Vec<String>,

    /// One table from exactly these files
    #[arg(long, value_name = "NAME=PATH_OR_GLOB")]
    pub table: Vec<String>,

    /// A format option for the tables that match, such as 'sales.*:delimiter=;'
    #[arg(long, value_name = "PATTERN:K=V")]
    pub read_option: Vec<String>,

    /// Register only the tables that match, such as 'sales.**'
    #[arg(long, value_name = "PATTERN")]
    pub include: Vec<String>,

    /// Leave out the tables that match, such as 'tmp_*'
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<String>,

    /// Stop at what cannot be registered, or report it and go on
    #[arg(long, value_name = "ACTION", default_value = "raise", value_parser = on_error())]
    pub on_error: OnError,

    /// Open every table at the start
    #[arg(long)]
    pub preload: bool,

    /// Keep each table's first snapshot rather than check for changes
    #[arg(long)]
    pub pin: bool,

    /// Let tables' metadata point at files below this root, in another store
    #[arg(long, value_name = "PATH_OR_URL")]
    pub allow_root: Vec<String>,

    /// Memory for decoded columns kept between queries, such as 2GB; 0 turns it off
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    pub cache_size: Option<u64>,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// [default: table on a terminal, csv in a pipe]
    #[arg(long, value_parser = format(), ignore_case = true)]
    pub format: Option<OutputFormat>,

    /// Write the last result to a file, in the format of its extension
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// The most rows in a table; 0 shows all [default: 40 on a terminal, else all]
    #[arg(long, value_name = "N")]
    pub max_rows: Option<usize>,

    /// After each statement, print its time on standard error
    #[arg(long)]
    pub timer: bool,
}

fn on_error() -> impl TypedValueParser<Value = OnError> {
    PossibleValuesParser::new(["raise", "skip"]).map(|action| match action.as_str() {
        "skip" => OnError::Skip,
        _ => OnError::Raise,
    })
}

fn format() -> impl TypedValueParser<Value = OutputFormat> {
    PossibleValuesParser::new(OutputFormat::ALL.map(OutputFormat::name)).try_map(|it| it.parse())
}

pub fn print_completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "lakeql", &mut script);
    std::io::stdout()
        .write_all(&script)
        .map_err(Failure::from_stdout)
}
