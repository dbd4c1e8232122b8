//! Table names and part-aware patterns.
