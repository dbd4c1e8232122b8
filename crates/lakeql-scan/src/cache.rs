//! A bounded store of decoded columns and their files' footers, shared by all of an engine's scans.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use lakeql_source::Location;
use parking_lot::Mutex;
use polars::prelude::{PlHashMap, PlSmallStr, Series};

use crate::{Bounds, DataFile, Footer};

/// The size that [`ColumnCache::default_size`] never exceeds.
const DEFAULT_LIMIT: u64 = 8 << 30;
/// What an entry costs beside its values.
const ENTRY_BYTES: u64 = 256;
/// How many uses of columns are remembered before all are forgotten.
const REMEMBERED_USES: usize = 1 << 16;

/// Decoded columns kept between queries. Clones share one store, and the default one is off.
///
/// A column is found by its file's location, size and [`version`](DataFile::version), so a changed
/// file is never served from here. It is admitted when a second statement reads it, and the least
/// recently used ones make room.
#[derive(Clone, Default)]
pub struct ColumnCache {
    capacity: u64,
    state: Arc<Mutex<State>>,
}

/// While this lives, scans belong to one statement, and reading a column twice is no reuse.
#[must_use]
pub struct CacheStatement(ColumnCache);

/// Room for columns that are being decoded, which is given back when this is dropped.
#[must_use]
pub struct CacheReservation(ColumnCache, u64);

#[derive(Default)]
struct State {
    files: PlHashMap<FileKey, CachedFile>,
    bytes: u64,
    reserved: u64,
    clock: u64,
    /// The statement that first read each column, by a hash. A clash only admits early.
    first_uses: HashMap<u64, u64>,
    statement: u64,
    open_statements: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct FileKey {
    location: Location,
    size: u64,
    /// A hash of the file's version and of how it is read.
    version: u64,
}

struct CachedFile {
    footer: Option<Arc<Footer>>,
    used_at: u64,
    columns: PlHashMap<PlSmallStr, (Arc<CachedColumn>, u64)>,
}

/// All of one stored column of a file, before any conversion or delete.
pub(crate) struct CachedColumn {
    pub values: Series,
    /// The bounds of each block of rows, once a filter has asked for them.
    pub blocks: OnceLock<Vec<Bounds>>,
    bytes: u64,
}

/// A file's footer, and the stored column behind each output of a scan, where it is at hand.
#[derive(Clone)]
pub(crate) struct FileColumns {
    pub footer: Arc<Footer>,
    pub columns: Vec<Option<Arc<CachedColumn>>>,
}

impl FileKey {
    pub fn of(file: &DataFile, reading: impl Hash) -> Option<Self> {
        Some(Self {
            version: fingerprint((file.version?, reading)),
            location: file.location.clone(),
            size: file.size,
        })
    }
}

impl CachedColumn {
    pub fn new(values: Series) -> Arc<Self> {
        // Polars counts the text of strings, but not the views that point at it.
        let has_views = values.dtype().is_string() || values.dtype().is_binary();
        let views = if has_views { values.len() * 16 } else { 0 };
        Arc::new(Self {
            bytes: (values.estimated_size() + views) as u64 + ENTRY_BYTES,
            blocks: OnceLock::new(),
            values,
        })
    }
}

impl ColumnCache {
    /// A cache of at most this many bytes. With `0` it is off.
    pub fn new(bytes: u64) -> Self {
        Self {
            capacity: bytes,
            state: Arc::default(),
        }
    }

    /// A quarter of the machine's memory, up to 8 GiB.
    pub fn default_size() -> u64 {
        (polars_utils::sys::total_memory() / 4).min(DEFAULT_LIMIT)
    }

    /// The most bytes that it holds.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The bytes that it holds now.
    pub fn used_bytes(&self) -> u64 {
        self.state.lock().bytes
    }

    /// Forgets everything.
    pub fn clear(&self) {
        let mut state = self.state.lock();
        state.files.clear();
        state.first_uses.clear();
        state.bytes = 0;
    }

    /// Marks the start of a statement. Outside of one, each scan counts as a statement.
    pub fn statement(&self) -> CacheStatement {
        let mut state = self.state.lock();
        state.statement += 1;
        state.open_statements += 1;
        CacheStatement(self.clone())
    }

    /// Notes a scan that starts at `file`, and says whether earlier statements read all its columns.
    pub(crate) fn note_use<'a>(
        &self,
        file: &FileKey,
        columns: impl Iterator<Item = &'a PlSmallStr>,
    ) -> bool {
        let mut state = self.state.lock();
        if state.open_statements == 0 {
            state.statement += 1;
        }
        if state.first_uses.len() > REMEMBERED_USES {
            state.first_uses.clear();
        }
        let now = state.statement;
        let mut is_reused = true;
        for column in columns {
            let first_use = state.first_uses.entry(fingerprint((file, column)));
            is_reused &= *first_use.or_insert(now) < now;
        }
        is_reused
    }

    pub(crate) fn footer(&self, file: &FileKey) -> Option<Arc<Footer>> {
        self.state.lock().files.get(file)?.footer.clone()
    }

    /// Each of these stored columns, if it is held.
    pub(crate) fn columns<'a>(
        &self,
        file: &FileKey,
        names: impl Iterator<Item = Option<&'a PlSmallStr>>,
    ) -> Vec<Option<Arc<CachedColumn>>> {
        let state = &mut *self.state.lock();
        state.clock += 1;
        let Some(file) = state.files.get_mut(file) else {
            return names.map(|_| None).collect();
        };
        file.used_at = state.clock;
        let find = |name: Option<&PlSmallStr>| {
            let (column, used_at) = file.columns.get_mut(name?)?;
            *used_at = state.clock;
            Some(column.clone())
        };
        names.map(find).collect()
    }

    /// Keeps columns of each file, and the footer of a Parquet one.
    pub(crate) fn admit<'a>(
        &self,
        files: impl Iterator<
            Item = (
                &'a FileKey,
                Option<&'a Arc<Footer>>,
                &'a [Option<Arc<CachedColumn>>],
            ),
        >,
    ) {
        let state = &mut *self.state.lock();
        state.clock += 1;
        for (key, footer, columns) in files {
            let file = state.files.entry(key.clone()).or_insert_with(|| {
                let file = CachedFile {
                    footer: footer.cloned(),
                    used_at: 0,
                    columns: PlHashMap::default(),
                };
                state.bytes += file.own_bytes();
                file
            });
            file.used_at = state.clock;
            for column in columns.iter().flatten() {
                state.bytes += column.bytes;
                let entry = (column.clone(), state.clock);
                if let Some((old, _)) = file.columns.insert(column.values.name().clone(), entry) {
                    state.bytes -= old.bytes;
                }
            }
        }
        if state.bytes > self.capacity {
            // Making more room than is needed spares the next admission this sort.
            state.shrink_to(self.capacity - self.capacity / 16);
        }
    }

    /// Claims room for columns that are about to be decoded, unless all such claims together would
    /// pass the capacity. So threads that race to fill the cache cannot multiply its size.
    pub fn reserve(&self, bytes: u64) -> Option<CacheReservation> {
        let mut state = self.state.lock();
        state.reserved = (state.reserved.checked_add(bytes)).filter(|it| *it <= self.capacity)?;
        Some(CacheReservation(self.clone(), bytes))
    }

    /// For formats other than Parquet: notes a scan that starts at `file`, and says whether earlier
    /// statements read all these columns. `reading` stands for all else that decides their values.
    pub fn is_reused(&self, file: &DataFile, reading: u64, columns: &[PlSmallStr]) -> bool {
        let key = FileKey::of(file, reading);
        key.is_some_and(|key| self.capacity > 0 && self.note_use(&key, columns.iter()))
    }

    /// The columns that [`ColumnCache::keep_parsed`] was given, if it holds them all.
    pub fn parsed(
        &self,
        file: &DataFile,
        reading: u64,
        columns: &[PlSmallStr],
    ) -> Option<Vec<Series>> {
        let held = self.columns(&FileKey::of(file, reading)?, columns.iter().map(Some));
        held.into_iter()
            .map(|it| Some(it?.values.clone()))
            .collect()
    }

    /// Keeps columns under their names.
    pub fn keep_parsed(&self, file: &DataFile, reading: u64, columns: Vec<Series>) {
        let columns: Vec<_> = columns
            .into_iter()
            .map(|it| Some(CachedColumn::new(it)))
            .collect();
        let key = FileKey::of(file, reading);
        self.admit(key.iter().map(|key| (key, None, &*columns)));
    }
}

impl CachedFile {
    fn own_bytes(&self) -> u64 {
        self.footer
            .as_ref()
            .map_or(0, |it| it.retained_bytes() as u64)
            + ENTRY_BYTES
    }
}

impl State {
    fn shrink_to(&mut self, bytes: u64) {
        let mut entries = Vec::new();
        for (key, file) in &self.files {
            let columns = file.columns.iter();
            entries.extend(columns.map(|(name, it)| (it.1, key.clone(), Some(name.clone()))));
            entries.push((file.used_at, key.clone(), None));
        }
        // A file is used whenever a column is, so the stable sort leaves it after its columns.
        entries.sort_by_key(|(used_at, ..)| *used_at);
        for (_, key, column) in entries {
            if self.bytes <= bytes {
                break;
            }
            let freed = match column {
                Some(name) => (self.files.get_mut(&key))
                    .and_then(|file| file.columns.remove(&name))
                    .map(|(column, _)| column.bytes),
                None => self.files.remove(&key).map(|it| it.own_bytes()),
            };
            self.bytes -= freed.unwrap_or(0);
        }
    }
}

pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Drop for CacheStatement {
    fn drop(&mut self) {
        self.0.state.lock().open_statements -= 1;
    }
}

impl Drop for CacheReservation {
    fn drop(&mut self) {
        self.0.state.lock().reserved -= self.1;
    }
}

impl fmt::Debug for ColumnCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnCache")
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}
