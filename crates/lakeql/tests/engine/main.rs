//! Tests of the whole engine, through the facade.

mod binding;
mod catalogs;
mod confinement;
mod files;
mod lake;
mod lakehouse;
mod layering;
mod mutated_sql;
mod planning;
mod registration;
mod results;
mod sql_files;
mod statements;
mod stress;
