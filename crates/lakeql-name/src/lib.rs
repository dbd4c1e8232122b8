//! Table names of one to four parts, and patterns that know where the parts end.
//!
//! ```
//! use lakeql_name::{NameFilter, NamePrefix};
//!
//! let prefix: NamePrefix = "prod".parse()?;
//! let name = prefix.join(["v1.2", "orders"])?;
//! assert_eq!(name.to_string(), r#"prod."v1.2".orders"#);
//!
//! let filter = NameFilter::new(["orders"], ["scratch.**"])?;
//! assert!(filter.matches(name.parts()));
//! assert!(!filter.may_match_below(&["prod", "scratch"]));
//! # Ok::<(), lakeql_name::NameError>(())
//! ```

mod error;
mod filter;
mod part;
mod pattern;
mod prefix;
mod table_name;

pub use error::NameError;
pub use filter::NameFilter;
pub use part::{WrittenPart, display_part, display_parts, fold_case, quote_part};
pub use pattern::NamePattern;
pub use prefix::NamePrefix;
pub use table_name::{MAX_PARTS, TableName};
