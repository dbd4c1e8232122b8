//! Times one query through the library, for `cargo xtask bench`: `timed ROOT RUNS SQL`.
//!
//! The first run includes making the engine and finding the tables. It lives in this crate so
//! that it shares one release build with the binary.

use std::time::Instant;

use lakeql::format::ResultWriter;
use lakeql::{Engine, EngineOptions, Freshness, OutputFormat, RegisterOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [root, runs, sql] = &arguments[..] else {
        return Err("usage: timed ROOT RUNS SQL".into());
    };
    let mut started = Instant::now();
    let engine = Engine::with_options(EngineOptions::new().freshness(Freshness::Pinned));
    engine.register_lake(root, RegisterOptions::new())?;
    for _ in 0..runs.parse()? {
        let rows = engine.query(sql)?;
        eprintln!("time: {:.6} s", started.elapsed().as_secs_f64());
        let mut csv =
            ResultWriter::new(std::io::stdout(), rows.schema(), &OutputFormat::Csv.into())?;
        csv.write(&rows)?;
        csv.finish()?;
        started = Instant::now();
    }
    Ok(())
}
