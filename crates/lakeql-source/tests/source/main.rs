//! Discovery and stores, through the crate's public interface.

mod conformance;
mod credentials;
mod web;
