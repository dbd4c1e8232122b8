//! Finding tables in folders and buckets.

mod folder_rules;
mod on_s3;
