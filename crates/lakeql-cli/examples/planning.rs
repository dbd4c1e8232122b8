//! Times planning over tables that are already bound: `planning ROOT QUERY.sql...`.
//!
//! Each figure is the median of many runs from the SQL text to a lazy frame, so it includes parsing
//! and resolving names. It lives in this crate so that it shares one release build with the binary.

use std::time::{Duration, Instant};

use lakeql::{Engine, EngineOptions, Freshness, RegisterOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 51;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let root = arguments
        .next()
        .ok_or("usage: planning ROOT QUERY.sql...")?;
    let engine = Engine::with_options(EngineOptions::new().freshness(Freshness::Pinned));
    engine.register_lake(root, RegisterOptions::new())?;
    for file in arguments {
        let sql = std::fs::read_to_string(&file)?;
        let time = |_| {
            let started = Instant::now();
            engine.execute_sql(&sql).map(|_| started.elapsed())
        };
        let mut times = (0..RUNS).map(time).collect::<Result<Vec<Duration>, _>>()?;
        times.sort();
        println!("{:.3} ms {file}", times[RUNS / 2].as_secs_f64() * 1e3);
    }
    Ok(())
}
