//! Runs SQL statements over registered tables.
