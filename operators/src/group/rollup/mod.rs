//! The states of groups as documents, which can be stored and merged later.

use aggrow_document::Column;

/// The columns of a table's states, from documents that have a field for each.
pub(super) fn unpack(documents: &Column) -> Vec<Column> {
    documents.named_fields().expect("states stay in columns").iter().map(|field| field.column.clone()).collect()
}
