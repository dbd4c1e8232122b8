//! Turns a set of data files into a native Polars scan.
