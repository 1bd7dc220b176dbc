//! Groupings whose states are stored beside the data, and that queries use by themselves.
