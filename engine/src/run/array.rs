//! Gathers a pipeline's results into one array.

use aggrow_document::{Column, Kind, Need, OwnedValue, Result, ensure, write};

use super::{Flow, Task, fold, from_datafusion};

/// MongoDB's limit on an array that a stage makes of a pipeline's results.
pub const MAX_ARRAY_BYTES: usize = 100 << 20;

/// An array of the `need` parts of the documents. `code` is that of the error if it grows too large.
pub fn collect_array(task: &Task, flow: Flow, need: &Need, code: i32) -> Result<OwnedValue> {
    let reservation = task.reserve("an array of results", false);
    let batches = fold(
        task,
        flow,
        |_| Vec::new(),
        |batches, index, morsel| {
            morsel(&mut |documents| {
                let (documents, mut bytes) = (documents.prune(need), Vec::new());
                documents.serialize(&mut bytes);
                ensure!(
                    reservation.size() + bytes.len() <= MAX_ARRAY_BYTES,
                    code,
                    "a pipeline's results are over 100 MiB"
                );
                reservation.try_grow(bytes.len()).map_err(from_datafusion)?;
                batches.push((index, Column::deserialize(&mut bytes.into(), documents.len()).values()));
                Ok(())
            })
        },
    );
    let mut batches = batches?.concat();
    batches.sort_by_key(|(index, _)| *index);
    let mut array = Vec::with_capacity(reservation.size());
    write::array(&mut array, batches.iter().flat_map(|(_, documents)| documents.iter()));
    Ok(OwnedValue::from_payload(Kind::Array, &array))
}
