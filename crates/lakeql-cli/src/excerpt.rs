//! The piece of a script that an error shows: short enough for a terminal, and safe to print there.

use std::ops::Range;

use lakeql::format::visible;

use crate::script::Script;

/// The most bytes kept on each side of the fault, and of the fault itself.
const REACH: usize = 60;

pub struct Excerpt {
    pub name: Option<String>,
    /// The line at fault and the one before it, after as many empty lines as keep their numbers.
    pub text: String,
    pub span: Range<usize>,
}

impl Excerpt {
    pub fn new(script: &Script, span: Range<usize>) -> Option<Self> {
        let (before, rest) = script.text.split_at_checked(span.start)?;
        let rest = rest.lines().next().unwrap_or_default();
        let (fault, after) = rest.split_at(rest.floor_char_boundary(span.len().min(REACH)));
        let mut lines = before.rsplit('\n');
        let (start_of_line, previous) = (lines.next()?, lines.next());

        let mut text = "\n".repeat(lines.count());
        text.extend(previous.map(|line| head(line.trim_end(), 2 * REACH) + "\n"));
        let cut = start_of_line.ceil_char_boundary(start_of_line.len().saturating_sub(REACH));
        text.extend([
            if cut > 0 { "…" } else { "" },
            &shown(&start_of_line[cut..]),
        ]);
        let start = text.len();
        // A fault at the very end still needs a place to underline.
        text += &shown(if fault.is_empty() { " " } else { fault });
        let span = start..text.len();
        text += &head(after, REACH);
        let name = script.name.clone();
        Some(Self { name, text, span })
    }
}

fn head(text: &str, most: usize) -> String {
    let cut = text.floor_char_boundary(most);
    shown(&text[..cut]) + if cut < text.len() { "…" } else { "" }
}

fn shown(text: &str) -> String {
    visible(&text.replace('\t', "    ")).into_owned()
}
