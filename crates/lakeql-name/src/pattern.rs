//! Globs over the parts of a name.

use std::fmt;
use std::str::FromStr;

use crate::{NameError, WrittenPart, fold_case};

/// A dotted glob that matches a name or any suffix of it.
///
/// `*`, `?` and `[a-z]` stay inside one part, and a part that is just `**` spans zero or more
/// parts. Unquoted parts ignore case. A quoted part has no wildcards and matches exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamePattern {
    text: String,
    /// Starts with [`Step::AnyParts`], which is what lets a suffix match.
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    AnyParts,
    AnyPart,
    Exact(String),
    Glob(glob::Pattern),
}

impl NamePattern {
    /// Whether the name with these parts matches. There may be any number of them.
    pub fn matches(&self, parts: &[impl AsRef<str>]) -> bool {
        self.reached(parts)[self.steps.len()]
    }

    /// Whether every name that continues `prefix` by one part or more matches.
    pub fn matches_all_below(&self, prefix: &[impl AsRef<str>]) -> bool {
        let reached = self.reached(prefix);
        (0..self.steps.len()).filter(|&at| reached[at]).any(|at| {
            let rest = &self.steps[at..];
            let mut single = rest.iter().filter(|step| **step != Step::AnyParts);
            rest.contains(&Step::AnyParts)
                && matches!(
                    (single.next(), single.next()),
                    (None | Some(Step::AnyPart), None)
                )
        })
    }

    /// For each step, and for the end, whether matching `parts` can arrive there.
    fn reached(&self, parts: &[impl AsRef<str>]) -> Vec<bool> {
        let mut reached = vec![false; self.steps.len() + 1];
        reached[0] = true;
        self.skip_empty_spans(&mut reached);
        for part in parts {
            let part = part.as_ref();
            let folded = fold_case(part);
            let mut next = vec![false; reached.len()];
            for (at, step) in self.steps.iter().enumerate().filter(|(at, _)| reached[*at]) {
                match step {
                    Step::AnyParts => next[at] = true,
                    Step::AnyPart => next[at + 1] = true,
                    Step::Exact(text) => next[at + 1] |= text == part,
                    Step::Glob(glob) => next[at + 1] |= glob.matches(&folded),
                }
            }
            self.skip_empty_spans(&mut next);
            reached = next;
        }
        reached
    }

    fn skip_empty_spans(&self, reached: &mut [bool]) {
        for (at, step) in self.steps.iter().enumerate() {
            reached[at + 1] |= reached[at] && *step == Step::AnyParts;
        }
    }
}

impl FromStr for NamePattern {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let mut steps = vec![Step::AnyParts];
        for part in WrittenPart::split(text)? {
            steps.push(match part.text.as_str() {
                _ if part.quoted => Step::Exact(part.text),
                "**" => Step::AnyParts,
                "*" => Step::AnyPart,
                glob if glob.contains("**") => {
                    let reason = "`**` must be a whole part, as in `tmp.**`";
                    return Err(NameError::syntax(text, reason));
                }
                glob if glob.contains('/') => {
                    let reason = "a pattern is over names, whose parts are separated by dots";
                    return Err(NameError::syntax(text, reason));
                }
                glob => Step::Glob(
                    glob::Pattern::new(&fold_case(glob))
                        .map_err(|error| NameError::syntax(text, error.msg))?,
                ),
            });
        }
        let text = text.to_owned();
        Ok(Self { text, steps })
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
