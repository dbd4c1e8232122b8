//! The read side of Iceberg's REST catalog protocol.

mod auth;
mod transport;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{Method, StatusCode};
use lakeql_name::display_parts;
use lakeql_source::{Location, StorageOptions, Stores, concurrently};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;

use self::transport::Transport;
use super::loading::{self, Loader, Reach};
use super::properties::{Properties, check_options, storage_options};
use super::{Client, Listing, Settings, TableId};
use crate::iceberg::{Loaded, Revision};
use crate::{LakehouseError, TableOpener};

const OPTIONS: [&str; 11] = [
    "warehouse",
    "prefix",
    "token",
    "credential",
    "oauth2-server-uri",
    "scope",
    "audience",
    "resource",
    "namespace-separator",
    "header.",
    "rest.",
];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
/// Ends the walk of a server that answers every namespace with another.
const MAX_DEPTH: usize = 16;
/// Vended credentials are renewed this long before they expire, or this often if they do not say.
const RENEWAL: Duration = Duration::from_secs(300);
const HEAD_TABLE: &str = "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}";

pub(super) struct RestCatalog {
    transport: Transport,
    /// The URL of the namespaces.
    namespaces: String,
    separator: String,
    answers_head: bool,
    stores: Stores,
    /// A catalog's own address for its store is often one that only it can reach.
    own_endpoint: StorageOptions,
    /// The clients for the last table's settings, which the next table often shares.
    last_stores: Mutex<([StorageOptions; 2], Stores)>,
    reach: Reach,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
    endpoints: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Identifier>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LoadResult<'a> {
    metadata_location: String,
    #[serde(borrow)]
    metadata: &'a RawValue,
    config: Option<Properties>,
    storage_credentials: Option<Vec<Credential>>,
}

#[derive(Deserialize)]
struct Credential {
    prefix: String,
    config: Properties,
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

impl RestCatalog {
    pub fn connect(settings: Settings<'_>) -> Result<Self, LakehouseError> {
        check_options(&settings, &OPTIONS)?;
        let reach = Reach::new(&settings);
        let base = settings.source.trim_end_matches("/v1");
        let transport = Transport::new(&settings, base).map_err(|it| reach.failure(it))?;
        let warehouse = settings.options.get("warehouse");
        let query = warehouse.map(|it| format!("?warehouse={}", escape(it)));
        let url = format!("{base}/v1/config{}", query.unwrap_or_default());
        let config = transport
            .send(Method::GET, &url, None)
            .and_then(|it| it.json::<Config>());
        let config =
            config.map_err(|it| reach.failure(format!("cannot get its settings: {it}")))?;

        let mut properties = config.defaults.unwrap_or_default();
        properties.extend(settings.options.clone());
        properties.extend(config.overrides.unwrap_or_default());
        let base = properties
            .get("uri")
            .map_or(base, |it| it.trim_end_matches('/'));
        let prefix = properties
            .get("prefix")
            .map_or("", |it| it.trim_matches('/'));
        // A prefix comes escaped already, or not at all.
        let parts = prefix
            .split_terminator('/')
            .map(|part| match part.contains('%') {
                true => format!("{part}/"),
                false => format!("{}/", escape(part)),
            });
        let separator = properties
            .get("namespace-separator")
            .map_or("%1F", String::as_str);
        let stores = (settings.context.reader.stores).with_options(storage_options(&properties));
        let endpoint = settings.options.get("s3.endpoint");
        Ok(Self {
            namespaces: format!("{base}/v1/{}namespaces", String::from_iter(parts)),
            separator: percent_decode_str(separator).decode_utf8_lossy().into(),
            answers_head: config
                .endpoints
                .is_none_or(|all| all.iter().any(|it| it == HEAD_TABLE)),
            own_endpoint: endpoint
                .map(|it| ("aws_endpoint", it))
                .into_iter()
                .collect(),
            last_stores: Mutex::new((Default::default(), stores.clone())),
            stores,
            transport,
            reach,
        })
    }

    fn tables_url(&self, namespace: &[String]) -> String {
        let namespace = escape(&namespace.join(&self.separator));
        format!("{}/{namespace}/tables", self.namespaces)
    }

    fn table_url(&self, table: &TableId) -> String {
        format!(
            "{}/{}",
            self.tables_url(&table.namespace),
            escape(&table.name)
        )
    }

    /// Every page of a listing. One of the `absent` statuses on the first means an empty one.
    fn pages(&self, url: &str, absent: &[u16]) -> Result<Vec<Page>, String> {
        let (mut pages, mut tokens) = (Vec::new(), HashSet::new());
        let mut next = url.to_owned();
        loop {
            let answer = self.transport.send(Method::GET, &next, None)?;
            if pages.is_empty() && absent.contains(&answer.status.as_u16()) {
                return Ok(pages);
            }
            let mut page: Page = answer.json()?;
            let token = page.next_page_token.take().filter(|it| !it.is_empty());
            pages.push(page);
            let Some(token) = token else {
                return Ok(pages);
            };
            let joint = if url.contains('?') { '&' } else { '?' };
            next = format!("{url}{joint}pageToken={}", escape(&token));
            if !tokens.insert(token) {
                return Err("it sends the same page again".into());
            }
        }
    }

    fn children(&self, parent: &[String]) -> Result<Vec<Vec<String>>, String> {
        let pages = match parent {
            [] => self.pages(&self.namespaces, &[])?,
            _ if parent.len() >= MAX_DEPTH => return Err("it is nested too deeply".into()),
            _ => {
                let parent = escape(&parent.join(&self.separator));
                // Catalogs with one level of namespaces refuse the question.
                self.pages(
                    &format!("{}?parent={parent}", self.namespaces),
                    &[400, 404, 406],
                )?
            }
        };
        let all = pages.into_iter().flat_map(|it| it.namespaces).flatten();
        Ok(all
            .filter(|it| it.len() > parent.len() && it.starts_with(parent))
            .collect())
    }

    fn tables(&self, namespace: &[String]) -> Result<Vec<TableId>, String> {
        let pages = self.pages(&self.tables_url(namespace), &[404])?;
        let id = |it: Identifier| TableId {
            namespace: namespace.to_vec(),
            name: it.name,
        };
        Ok(pages
            .into_iter()
            .flat_map(|it| it.identifiers)
            .flatten()
            .map(id)
            .collect())
    }

    /// The stores for a table, and when its credentials are due for renewal.
    fn stores_for(&self, file: &Location, result: &LoadResult<'_>) -> (Stores, Option<SystemTime>) {
        let covers = |it: &&Credential| {
            let spellings = [result.metadata_location.clone(), file.to_string()];
            spellings.iter().any(|path| path.starts_with(&it.prefix))
        };
        let credentials = result.storage_credentials.iter().flatten();
        let vended = credentials.filter(covers).max_by_key(|it| it.prefix.len());
        let layers = [result.config.as_ref(), vended.map(|it| &it.config)];
        let properties = || layers.iter().flatten().copied().flatten();
        let expiries = properties().filter(|(key, _)| key.contains("expires-at"));
        let expiry = expiries.filter_map(|(_, millis)| millis.parse().ok()).min();
        let renew_at = match expiry {
            Some(millis) => {
                UNIX_EPOCH.checked_add(Duration::from_millis(millis).saturating_sub(RENEWAL))
            }
            None if properties().any(|(key, _)| key.contains("token") || key.contains("key")) => {
                Some(SystemTime::now() + RENEWAL)
            }
            None => None,
        };
        let layers = layers.map(|it| it.map(storage_options).unwrap_or_default());
        let mut last = self.last_stores.lock();
        if last.0 != layers {
            let all = layers.iter().chain([&self.own_endpoint]).cloned();
            *last = (
                layers.clone(),
                all.fold(self.stores.clone(), |it, layer| it.with_options(layer)),
            );
        }
        (last.1.clone(), renew_at)
    }
}

impl Client for RestCatalog {
    fn list(&self, wanted: &dyn Fn(&[String]) -> bool) -> Result<Listing, LakehouseError> {
        let top = self.children(&[]);
        let mut level = top.map_err(|it| self.reach.failure(format!("cannot list it: {it}")))?;
        let (mut listing, mut seen) = (Listing::default(), BTreeSet::new());
        while !level.is_empty() {
            level.retain(|it| wanted(it) && seen.insert(it.clone()));
            let questions: Vec<_> = level
                .iter()
                .flat_map(|it| [(it, true), (it, false)])
                .collect();
            let answers =
                concurrently(
                    true,
                    &questions,
                    |&(namespace, is_for_tables)| match is_for_tables {
                        true => self.tables(namespace).map(|it| (it, Vec::new())),
                        false => self.children(namespace).map(|it| (Vec::new(), it)),
                    },
                );
            let mut next = Vec::new();
            for ((namespace, _), answer) in questions.into_iter().zip(answers) {
                match answer {
                    Ok((tables, children)) => {
                        listing.tables.extend(tables);
                        next.extend(children);
                    }
                    Err(_) if listing.failures.last().is_some_and(|it| it.0 == *namespace) => {}
                    Err(reason) => {
                        let name = display_parts(namespace);
                        let error = self.reach.failure(format!("cannot list {name}: {reason}"));
                        listing.failures.push((namespace.clone(), error));
                    }
                }
            }
            level = next;
        }
        listing.namespaces.extend(seen);
        Ok(listing)
    }

    fn exists(&self, table: &TableId) -> Result<bool, LakehouseError> {
        let ask = || {
            if self.answers_head {
                let answer = self
                    .transport
                    .send(Method::HEAD, &self.table_url(table), None)?;
                match answer.status.as_u16() {
                    404 => return Ok(false),
                    405 | 406 | 501 => {}
                    _ => return answer.body().map(|_| true),
                }
            }
            Ok(self.tables(&table.namespace)?.contains(table))
        };
        ask().map_err(|it: String| self.reach.failure(format!("cannot look for {table}: {it}")))
    }

    fn opener(self: Arc<Self>, table: TableId) -> Arc<dyn TableOpener> {
        loading::opener(self, table)
    }
}

impl Loader for RestCatalog {
    fn reach(&self) -> &Reach {
        &self.reach
    }

    fn load(
        &self,
        table: &TableId,
        known: Option<&Revision>,
    ) -> Result<Option<Loaded>, LakehouseError> {
        let failure = |it: String| self.reach.failure(format!("cannot load {table}: {it}"));
        let known = known.filter(|it| it.renew_at.is_none_or(|due| SystemTime::now() < due));
        let etag = known.and_then(|it| it.etag.as_deref());
        let answer = self
            .transport
            .send(Method::GET, &self.table_url(table), etag);
        let answer = answer.map_err(failure)?;
        match answer.status {
            StatusCode::NOT_MODIFIED if known.is_some() => return Ok(None),
            StatusCode::NOT_FOUND => return Err(self.reach.no_such_table(table)),
            _ => {}
        }
        let result: LoadResult<'_> = answer.json().map_err(failure)?;
        if known.is_some_and(|it| it.identity == result.metadata_location) {
            return Ok(None);
        }
        let file = self.reach.locate(&result.metadata_location)?;
        let (stores, renew_at) = self.stores_for(&file, &result);
        Ok(Some(Loaded {
            content: result.metadata.get().to_owned().into(),
            revision: Revision {
                etag: answer.etag.clone(),
                identity: result.metadata_location,
                renew_at,
            },
            file,
            stores,
        }))
    }
}
