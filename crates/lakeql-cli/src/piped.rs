//! Data on standard input as the table `stdin`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use lakeql::catalog::{TableDescriptor, TableOpener};
use lakeql::format::FileReader;
use lakeql::name::NamePattern;
use lakeql::table::{TableError, TimeTravel};
use lakeql::{Engine, ErrorKind, ReadOptions, RegisterOptions, Table};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::script::Script;

const NAME: &str = "stdin";

/// A private copy of the input, made on first use and deleted on drop. Inferring types and
/// reading a Parquet footer both need more than one pass.
#[derive(Default)]
pub struct Spool(Mutex<Option<Result<TempDir, String>>>);

struct Opener {
    spool: Weak<Spool>,
    options: ReadOptions,
}

/// Registers `stdin` if the SQL mentions it and no table has that name.
pub fn register(engine: &Engine, scripts: &[Script], options: &RegisterOptions) -> Arc<Spool> {
    let spool = Arc::default();
    let is_mentioned = scripts
        .iter()
        .any(|it| it.text.to_lowercase().contains(NAME));
    if is_mentioned
        && engine
            .resolve(NAME)
            .is_err_and(|it| it.kind() == ErrorKind::UnknownTable)
    {
        let applies = |pattern: &str| {
            pattern
                .parse()
                .is_ok_and(|it: NamePattern| it.matches(&[NAME]))
        };
        let given = options.read_options.iter().filter(|it| applies(&it.0));
        let opener = Opener {
            spool: Arc::downgrade(&spool),
            options: given.fold(ReadOptions::new(), |all, it| all.with(&it.1, &it.2)),
        };
        let descriptor = TableDescriptor {
            name: NAME.parse().expect("a word is a name"),
            format: "pipe".to_owned(),
            source: "standard input".to_owned(),
            opener: Arc::new(opener),
        };
        engine
            .register_descriptor(descriptor)
            .expect("the name is free");
    }
    spool
}

impl Spool {
    /// A pipe is read once, so a failure stands: a second try would get only the rest of it.
    fn path(&self) -> Result<PathBuf, String> {
        let mut folder = self.0.lock();
        let folder = folder.get_or_insert_with(|| copy_input().map_err(|it| it.to_string()));
        folder
            .as_ref()
            .map(|it| it.path().join(NAME))
            .map_err(Clone::clone)
    }
}

fn copy_input() -> io::Result<TempDir> {
    if io::stdin().is_terminal() {
        return Err(io::Error::other("nothing is piped in"));
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("lakeql-").tempdir()?;
    let mut file = std::fs::File::create(folder.path().join(NAME))?;
    match io::copy(&mut io::stdin().lock(), &mut file)? {
        0 => Err(io::Error::other("the input is empty")),
        _ => Ok(folder),
    }
}

impl TableOpener for Opener {
    fn open(&self, at: Option<&TimeTravel>) -> Result<Arc<dyn Table>, TableError> {
        if at.is_some() {
            return Err("a pipe keeps no earlier versions".into());
        }
        let path = self.spool.upgrade().ok_or("the input is closed")?.path()?;
        Ok(FileReader::default().read(path, self.options.clone())?)
    }
}
