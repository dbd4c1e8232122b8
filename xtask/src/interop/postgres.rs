//! A PostgreSQL server on loopback that asks for a password.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::Result;

pub const PASSWORD: &str = "interop-password";

/// A running server, which stops when it is dropped.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
}

impl Postgres {
    /// `programs` is the folder of `initdb` and `pg_ctl`, or empty if they are on the path.
    pub fn start(programs: &Path) -> Result<Self> {
        let server = Self {
            programs: programs.to_owned(),
            folder: tempfile::tempdir()?,
            port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
        };
        fs::write(server.folder.path().join("password"), PASSWORD)?;
        let access = [
            "--username=lake",
            "--pwfile=password",
            "--auth=scram-sha-256",
        ];
        server.run(
            "initdb",
            &[&access[..], &["--encoding=UTF8", "--no-sync"]].concat(),
        )?;
        server.control("start")?;
        Ok(server)
    }

    /// The URI of the database, with this password.
    pub fn uri(&self, password: &str) -> String {
        format!(
            "postgresql://lake:{password}@127.0.0.1:{}/postgres",
            self.port
        )
    }

    /// Runs `start`, `restart` or `stop`.
    pub fn control(&self, action: &str) -> Result {
        let options = format!("--options=-h 127.0.0.1 -p {} -k ''", self.port);
        self.run("pg_ctl", &[action, "--wait", "--log=log", &options])
    }

    fn run(&self, program: &str, arguments: &[&str]) -> Result {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(arguments)
            .env("PGDATA", "data")
            .current_dir(self.folder.path());
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, chown};
            use std::os::unix::process::CommandExt;
            // PostgreSQL does not run as root.
            const NOBODY: u32 = 65534;
            if fs::metadata(self.folder.path().join("password"))?.uid() == 0 {
                chown(self.folder.path(), Some(NOBODY), Some(NOBODY))?;
                command.uid(NOBODY).gid(NOBODY);
            }
        }
        let output = command.output();
        let output = output.map_err(|it| format!("cannot run {program}: {it}; see --postgres"))?;
        match output.status.success() {
            true => Ok(()),
            false => Err(format!(
                "{program} failed: {}",
                String::from_utf8_lossy(&output.stderr)
            )
            .into()),
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.control("stop");
    }
}
