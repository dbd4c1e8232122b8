//! Settings and credentials for stores.

use std::collections::BTreeMap;
use std::fmt;

/// Settings such as `endpoint`, `region` or `access_key_id`, under `object_store`'s names.
///
/// Keys ignore case. A setting here wins over the environment. `Debug` shows no values.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StorageOptions {
    values: BTreeMap<String, String>,
}

impl StorageOptions {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a setting, replacing any earlier one under the same key.
    #[must_use]
    pub fn with(mut self, key: impl AsRef<str>, value: impl Into<String>) -> Self {
        self.set(key, value);
        self
    }

    /// Like [`StorageOptions::with`], in place.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl Into<String>) {
        self.values
            .insert(key.as_ref().to_ascii_lowercase(), value.into());
    }

    /// The value under a lower-case key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// The settings, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(k, v)| (k.as_str(), v.as_str()))
    }

    /// Whether there are no settings.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }
}

impl<K: AsRef<str>, V: Into<String>> FromIterator<(K, V)> for StorageOptions {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        pairs
            .into_iter()
            .fold(Self::new(), |options, (key, value)| {
                options.with(key, value)
            })
    }
}

impl fmt::Debug for StorageOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("StorageOptions ")?;
        f.debug_set().entries(self.values.keys()).finish()
    }
}
