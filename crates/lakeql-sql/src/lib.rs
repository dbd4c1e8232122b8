//! Resolves qualified table names in SQL text.
