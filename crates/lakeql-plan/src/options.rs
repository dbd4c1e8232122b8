//! What a caller can give the planner beside the query.

use std::collections::HashMap;
use std::sync::Arc;

use polars::prelude::{DataFrame, Engine, LazyFrame, PolarsResult, Scalar};

/// Values for `$1`, `?` and `$name`. They are bound as values and never become SQL text.
#[derive(Clone, Debug, Default)]
pub struct Parameters {
    pub(crate) positional: Vec<Scalar>,
    pub(crate) named: HashMap<String, Scalar>,
}

impl Parameters {
    /// No parameters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the value of the next numbered parameter, starting at `$1`.
    #[must_use]
    pub fn push(mut self, value: impl Into<Scalar>) -> Self {
        self.positional.push(value.into());
        self
    }

    /// Sets the value of `$name`. The name ignores case.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl Into<Scalar>) -> Self {
        self.named.insert(name.to_lowercase(), value.into());
        self
    }
}

/// Runs a lazy frame to its end.
pub type Collect = Arc<dyn Fn(LazyFrame) -> PolarsResult<DataFrame> + Send + Sync>;

/// Settings for planning one query.
#[derive(Clone)]
pub struct PlanOptions {
    /// The values of the query's parameters.
    pub parameters: Parameters,
    /// Whether to take shortcuts: skipping files, filtering by join keys, ordering joins by
    /// statistics and answering from metadata. Answers are the same either way; turn it off to
    /// check that.
    pub optimize: bool,
    /// Runs each stage before the last. Replace it to watch or to cancel them.
    pub collect: Collect,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            parameters: Parameters::new(),
            optimize: true,
            collect: Arc::new(|frame| {
                Ok(frame
                    .collect_with_engine(Engine::Streaming)?
                    .unwrap_single())
            }),
        }
    }
}
