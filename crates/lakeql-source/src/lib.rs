//! Turns files, folders, globs and buckets into parse units.
