//! Registers what the arguments name, and reports what was left out.

use lakeql::format::visible;
use lakeql::{Engine, OnError, Registration};

use crate::failure::{Failure, say};
use crate::settings::{Lakes, Source};
use crate::spinner::Spinner;

/// Without `-v`, the files that no rule claimed are listed up to this many.
const MOST_UNCLAIMED: usize = 20;

pub fn register(engine: &Engine, lakes: &Lakes) -> Result<Vec<Registration>, Failure> {
    let mut found = Vec::new();
    for (at, source) in (1..).zip(&lakes.sources) {
        let count = lakes.sources.len();
        let spinner = Spinner::start(move || format!("finding tables, source {at} of {count}"));
        let registration = register_one(engine, source, lakes).map_err(|it| Failure::from(&it))?;
        drop(spinner);
        if lakes.verbose || matches!(lakes.options.on_error, OnError::Skip) {
            report(
                &registration,
                if lakes.verbose {
                    usize::MAX
                } else {
                    MOST_UNCLAIMED
                },
            );
        }
        found.push(registration);
    }
    Ok(found)
}

fn register_one(engine: &Engine, source: &Source, lakes: &Lakes) -> lakeql::Result<Registration> {
    let mut options = lakes.options.clone();
    match source {
        Source::Lake { prefix, root } => {
            options.prefix.clone_from(prefix);
            engine.register_lake(root, options)
        }
        Source::Table { name, target } => engine.register_files(name, target, options),
        Source::Catalog {
            name,
            uri,
            settings,
        } => {
            let settings = settings
                .iter()
                .map(|(key, value)| (key.as_str(), value.as_str()));
            engine.register_catalog(name, uri, &settings.collect::<Vec<_>>(), options)
        }
    }
}

fn report(registration: &Registration, most_unclaimed: usize) {
    for skipped in &registration.skipped {
        say(visible(&match skipped.reason.contains(&skipped.path) {
            true => format!("skipped: {}", skipped.reason),
            false => format!("skipped: {}: {}", skipped.path, skipped.reason),
        }));
    }
    for file in registration.unclaimed.iter().take(most_unclaimed) {
        say(visible(&format!("in no table: {file}")));
    }
    let more = registration.unclaimed.len().saturating_sub(most_unclaimed);
    if more > 0 {
        say(format!("in no table: {more} more files, which -v lists"));
    }
}
