//! Format handlers and result writers.
