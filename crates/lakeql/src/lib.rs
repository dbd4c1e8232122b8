//! SQL over a data lake, with no cluster and no set-up.
