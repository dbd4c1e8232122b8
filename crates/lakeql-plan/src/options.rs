//! What a caller can give the planner beside the query.

use std::collections::HashMap;

use polars::prelude::Scalar;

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

/// Settings for planning one query.
#[derive(Clone, Debug)]
pub struct PlanOptions {
    /// The values of the query's parameters.
    pub parameters: Parameters,
    /// Whether to take shortcuts: moving filters, skipping files, ordering joins and answering
    /// from metadata. Answers are the same either way; turn it off to check that.
    pub optimize: bool,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            parameters: Parameters::new(),
            optimize: true,
        }
    }
}
