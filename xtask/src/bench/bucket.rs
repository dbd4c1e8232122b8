//! Serves one lake on loopback as a read-only S3 bucket, with a delay on each request.
//!
//! The server shares its cores with what is being timed and is built without optimization, so it
//! does as little as it can: it lists from memory, checks no signature and hashes nothing.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::ops::{Bound, Range};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub const NAME: &str = "lakes";
const LATENCY: Duration = Duration::from_millis(20);
const PAGE: usize = 1000;

/// It serves until the process ends.
pub struct Bucket {
    address: SocketAddr,
    objects: Arc<Objects>,
}

struct Objects {
    by_key: BTreeMap<String, (PathBuf, u64)>,
    requests: AtomicU64,
}

pub fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => files.extend(files_below(&path)?),
            path => files.push(path),
        }
    }
    Ok(files)
}

impl Bucket {
    /// Serves the files of `lake` under a prefix of its name.
    pub fn serve(lake: &Path) -> crate::Result<Self> {
        let mut by_key = BTreeMap::new();
        for file in files_below(lake)? {
            let key = file
                .strip_prefix(lake.parent().unwrap_or(lake))?
                .display()
                .to_string();
            let size = file.metadata()?.len();
            by_key.insert(key, (file, size));
        }
        let objects = Arc::new(Objects {
            by_key,
            requests: AtomicU64::new(0),
        });
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let bucket = Self {
            address: listener.local_addr()?,
            objects: objects.clone(),
        };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let objects = objects.clone();
                std::thread::spawn(move || objects.converse(&client));
            }
        });
        Ok(bucket)
    }

    pub fn requests(&self) -> u64 {
        self.objects.requests.load(Ordering::Relaxed)
    }

    /// Points a process at this server, and away from any credentials of the user's.
    pub fn configure(&self, command: &mut Command) {
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("AWS_") {
                command.env_remove(name);
            }
        }
        command
            .env("AWS_ENDPOINT_URL", format!("http://{}", self.address))
            .envs([
                ("AWS_ACCESS_KEY_ID", "bench"),
                ("AWS_SECRET_ACCESS_KEY", "bench"),
                ("AWS_REGION", "us-east-1"),
                ("AWS_ALLOW_HTTP", "true"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
            ]);
    }
}

impl Objects {
    fn converse(&self, client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut lines = BufReader::new(client).lines().map_while(Result::ok);
        while let Some(request) = lines.next() {
            let headers: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let range = headers.iter().find_map(|line| {
                let (name, value) = line.split_once(": bytes=")?;
                name.eq_ignore_ascii_case("range").then_some(value)
            });
            self.requests.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(LATENCY);
            let (method, target) = request.split_once(' ').unwrap_or_default();
            let target = target.split(' ').next().unwrap_or_default();
            self.answer(client, method == "HEAD", target, range)?;
        }
        Ok(())
    }

    fn answer(
        &self,
        mut out: &TcpStream,
        head: bool,
        target: &str,
        range: Option<&str>,
    ) -> io::Result<()> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let key = path.splitn(3, '/').nth(2).unwrap_or_default();
        let Some((file, size)) = self.by_key.get(key) else {
            let (status, body) = match key {
                "" => ("200 OK", self.list(query)),
                _ => (
                    "404 Not Found",
                    "<Error><Code>NoSuchKey</Code></Error>".to_owned(),
                ),
            };
            let (length, body) = (body.len(), if head { "" } else { &body });
            let response = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n{body}");
            return out.write_all(response.as_bytes());
        };
        let part = range.and_then(|range| parse_range(range, *size));
        let status = part
            .as_ref()
            .map_or("200 OK".to_owned(), |Range { start, end }| {
                format!(
                    "206 Partial Content\r\nContent-Range: bytes {start}-{}/{size}",
                    end - 1
                )
            });
        let Range { start, end } = part.unwrap_or(0..*size);
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Length: {}\r\nETag: \"{size}\"\r\nAccept-Ranges: bytes\r\n\
             Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT\r\n\r\n",
            end - start
        );
        out.write_all(response.as_bytes())?;
        if !head {
            let mut file = File::open(file)?;
            file.seek(SeekFrom::Start(start))?;
            io::copy(
                &mut BufReader::with_capacity(1 << 18, file).take(end - start),
                &mut out,
            )?;
        }
        Ok(())
    }

    /// One page of `ListObjectsV2`. The lakes' keys need no escaping.
    fn list(&self, query: &str) -> String {
        let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let given = |name: &str| query.get(name).map_or("", AsRef::as_ref);
        let prefix = given("prefix");
        let mut from = match given("continuation-token").max(given("start-after")) {
            after if after >= prefix => Bound::Excluded(after.to_owned()),
            _ => Bound::Included(prefix.to_owned()),
        };
        let (mut entries, mut count) = (String::new(), 0);
        let mut more = "<IsTruncated>false</IsTruncated>".to_owned();
        while let Some((key, (_, size))) =
            self.by_key.range((from.clone(), Bound::Unbounded)).next()
            && let Some(rest) = key.strip_prefix(prefix)
        {
            if let (true, Bound::Excluded(last)) = (
                count == given("max-keys").parse().unwrap_or(PAGE).min(PAGE),
                &from,
            ) {
                more = format!(
                    "<IsTruncated>true</IsTruncated><NextContinuationToken>{last}</NextContinuationToken>"
                );
                break;
            }
            count += 1;
            from = Bound::Excluded(
                match rest.split_once('/').filter(|_| given("delimiter") == "/") {
                    Some((folder, _)) => {
                        _ = write!(
                            entries,
                            "<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>"
                        );
                        format!("{prefix}{folder}/~")
                    }
                    None => {
                        _ = write!(
                            entries,
                            "<Contents><Key>{key}</Key><LastModified>2024-01-01T00:00:00.000Z</LastModified>\
                         <ETag>&quot;{size}&quot;</ETag><Size>{size}</Size></Contents>"
                        );
                        key.clone()
                    }
                },
            );
        }
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?><ListBucketResult><Name>{NAME}</Name>\
             <Prefix>{prefix}</Prefix><KeyCount>{count}</KeyCount>{more}{entries}</ListBucketResult>"
        )
    }
}

/// `first-last`, `first-` or `-length`
fn parse_range(range: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) = range.trim().split_once('-')?;
    let range = match (first.parse().ok(), last.parse::<u64>().ok()) {
        (Some(first), last) => first..last.map_or(size, |last| size.min(last.saturating_add(1))),
        (None, length) => size.saturating_sub(length?)..size,
    };
    (!range.is_empty()).then_some(range)
}
