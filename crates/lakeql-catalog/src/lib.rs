//! Finds the tables of folders, Delta logs and Iceberg catalogs.
