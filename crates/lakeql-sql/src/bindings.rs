//! Remembers what each table was bound to, so that racing threads bind it once.

use std::hash::Hash;
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;

/// A concurrent map whose values are made on first use.
///
/// While one key is being bound, threads that want it wait, and those that want others do not.
///
/// ```
/// let bindings = lakeql_sql::Bindings::new();
/// assert_eq!(bindings.get_or_bind(&"t", || Err("offline")), Err("offline"));
/// assert_eq!(bindings.get_or_bind(&"t", || Ok::<_, &str>(1)), Ok(1));
/// assert_eq!(bindings.get_or_bind(&"t", || Ok::<_, &str>(2)), Ok(1));
/// ```
pub struct Bindings<K, V> {
    slots: DashMap<K, Arc<Mutex<Option<V>>>>,
}

impl<K: Eq + Hash, V> Default for Bindings<K, V> {
    fn default() -> Self {
        // The default asks the system for its cores, which costs more than a small query.
        Self {
            slots: DashMap::with_shard_amount(32),
        }
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Bindings<K, V> {
    /// No bindings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value of `key`, made by `bind` if there is none. A failure is not remembered.
    pub fn get_or_bind<E>(&self, key: &K, bind: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let slot = self.slot(key);
        let mut value = slot.lock();
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(bind()?).clone()),
        }
    }

    /// The value of `key`, unless it is unbound or being bound. This never waits.
    pub fn get(&self, key: &K) -> Option<V> {
        self.slots.get(key)?.try_lock()?.clone()
    }

    /// Gives `key` a new value.
    pub fn rebind(&self, key: &K, value: V) {
        *self.slot(key).lock() = Some(value);
    }

    /// Forgets the keys that `keep` rejects. A bind under way finishes for those who wait on it.
    pub fn retain(&self, mut keep: impl FnMut(&K) -> bool) {
        self.slots.retain(|key, _| keep(key));
    }

    /// The slot is cloned out so that the map's lock is not held while binding.
    fn slot(&self, key: &K) -> Arc<Mutex<Option<V>>> {
        self.slots.entry(key.clone()).or_default().clone()
    }
}
