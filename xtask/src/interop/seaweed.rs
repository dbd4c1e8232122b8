//! SeaweedFS, an S3 server and Iceberg REST catalog, with every port on loopback.

use std::fs::{self, File};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use lakeql_fixtures::S3Server;
use lakeql_source::StorageOptions;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;

const PORTS: [&str; 9] = [
    "s3.port",
    "s3.port.iceberg",
    "master.port",
    "master.port.grpc",
    "s3.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

/// A running server, which stops when it is dropped.
pub struct Seaweed {
    program: PathBuf,
    process: Child,
    /// In the order of [`PORTS`].
    ports: Vec<u16>,
    folder: TempDir,
}

impl Seaweed {
    /// Starts a server that allows everything to [`S3Server::KEY`], and knows these other
    /// identities too.
    pub fn start(program: &Path, mut identities: Vec<Value>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        identities.push(json!({
            "name": "admin",
            "credentials": [{"accessKey": S3Server::KEY, "secretKey": S3Server::SECRET}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }));
        fs::write(
            folder.path().join("s3.json"),
            json!({"identities": identities}).to_string(),
        )?;
        let sockets = PORTS.map(|_| TcpListener::bind("127.0.0.1:0"));
        let ports = sockets.map(|socket| Ok(socket?.local_addr()?.port()));
        let ports = ports.into_iter().collect::<Result<Vec<_>>>()?;

        let process = Command::new(program)
            .args([
                "server",
                "-s3",
                "-dir=.",
                "-s3.config=s3.json",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
            ])
            .args([
                "-master.telemetry=false",
                "-master.volumeSizeLimitMB=64",
                "-volume.max=100",
            ])
            .args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"])
            .args(
                PORTS
                    .iter()
                    .zip(&ports)
                    .map(|(name, port)| format!("-{name}={port}")),
            )
            .current_dir(folder.path())
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("log"))?)
            .spawn()
            .map_err(|it| {
                format!(
                    "cannot start {}: {it}; conda-forge has `seaweedfs`",
                    program.display()
                )
            })?;
        let mut server = Self {
            program: program.to_owned(),
            process,
            ports,
            folder,
        };
        let deadline = Instant::now() + Duration::from_secs(90);
        while TcpStream::connect(("127.0.0.1", server.ports[0])).is_err() {
            if Instant::now() > deadline || server.process.try_wait()?.is_some() {
                let log = fs::read_to_string(server.folder.path().join("log"))?;
                return Err(format!("SeaweedFS did not start:\n{log}").into());
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(server)
    }

    /// The URL of the S3 API.
    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[0])
    }

    /// The URL of the REST catalog.
    pub fn catalog_uri(&self) -> String {
        format!("http://127.0.0.1:{}", self.ports[1])
    }

    /// The endpoint and a region, with the credentials that may do everything.
    pub fn storage_options(&self) -> StorageOptions {
        StorageOptions::new()
            .with("endpoint", self.endpoint())
            .with("region", "us-east-1")
            .with("access_key_id", S3Server::KEY)
            .with("secret_access_key", S3Server::SECRET)
    }

    /// Runs a command of `weed shell`.
    pub fn shell(&self, command: &str) -> Result {
        let mut shell = Command::new(&self.program)
            .args([
                "shell",
                &format!("-master=127.0.0.1:{}.{}", self.ports[2], self.ports[3]),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        writeln!(
            shell.stdin.take().ok_or("the shell has no input")?,
            "{command}"
        )?;
        let output = shell.wait_with_output()?;
        match output.status.success() {
            true => Ok(()),
            false => Err(format!(
                "`{command}` failed: {}",
                String::from_utf8_lossy(&output.stderr)
            )
            .into()),
        }
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
