//! Colours SQL as it is typed.

use lakeql::sql::{TokenKind, classify_tokens};
use nu_ansi_term::{Color, Style};
use reedline::{Highlighter, StyledText};

const KEYWORDS: &str = "\
    ALL ANALYZE AND ANTI ANY AS ASC BETWEEN BY CASE CAST COPY CREATE CROSS CUBE CURRENT DESC \
    DESCRIBE DISTINCT DROP ELSE END EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FILTER FLUSH FOLLOWING \
    FROM FULL GROUP GROUPING HAVING HISTORY IF ILIKE IN INNER INTERSECT INTERVAL IS JOIN LATERAL \
    LEFT LIKE LIMIT NATURAL NOT NULL NULLS OF OFFSET ON OR ORDER OUTER OVER PARTITION PRECEDING \
    QUALIFY RANGE RECURSIVE REPLACE RIGHT ROLLUP ROW ROWS SCHEMAS SELECT SEMI SETS SHOW SUMMARIZE \
    TABLE TABLES THEN TIMESTAMP TO TRUE TRY_CAST UNBOUNDED UNION UNNEST USING VALUES VERSION VIEW \
    WHEN WHERE WINDOW WITH";

pub fn keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.split(' ')
}

pub fn is_keyword(word: &str) -> bool {
    keywords().any(|keyword| keyword.eq_ignore_ascii_case(word))
}

pub struct Highlighting;

impl Highlighter for Highlighting {
    fn highlight(&self, line: &str, _: usize) -> StyledText {
        let mut styled = StyledText::new();
        for (kind, bytes) in classify_tokens(line) {
            let text = &line[bytes];
            let style = match kind {
                TokenKind::Word if is_keyword(text) => Color::Green.bold(),
                TokenKind::Text | TokenKind::Unclosed => Color::Yellow.normal(),
                TokenKind::Number => Color::Cyan.normal(),
                TokenKind::Comment => Style::new().dimmed(),
                _ => Style::new(),
            };
            styled.push((style, text.to_owned()));
        }
        styled
    }
}
