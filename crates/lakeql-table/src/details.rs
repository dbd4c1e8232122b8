//! The descriptive side of a table, which no query depends on.

/// Where a table lives and how it is laid out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableDetails {
    /// The format's key, such as `delta` or `csv`. Absent for a table in memory.
    pub format: Option<String>,
    /// The path or URL, without credentials.
    pub location: Option<String>,
    /// The table's comment.
    pub comment: Option<String>,
    /// One entry for each column of the schema, or none if the format records nothing more.
    pub columns: Vec<ColumnDetails>,
    /// Partition columns or transforms as SQL, such as `day(ts)`.
    pub partitioning: Vec<String>,
    /// The read options in force, given or inferred.
    pub options: Vec<(String, String)>,
}

/// What a format records of a column beside its name and type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ColumnDetails {
    /// Whether the column is declared `NOT NULL`.
    pub required: bool,
    /// The column's comment.
    pub comment: Option<String>,
    /// The id that follows the column through renames.
    pub field_id: Option<i32>,
}
