//! Pipelines that make one document of each: those of updates, and the projection of a result.

use aggrow_document::{Column, Document, OwnedValue, Result, Value, code, ensure};
use aggrow_operators::expression::Context;
use aggrow_translator::{Action, Pipeline};

use super::{Returning, Selection, Update, Write};
use crate::Encode;
use crate::reads::Find;

const ALLOWED: [&str; 6] = ["$addFields", "$set", "$project", "$unset", "$replaceRoot", "$replaceWith"];

pub struct Reshaping(Pipeline);

impl Reshaping {
    pub fn parse(stages: Value, context: &Context) -> Result<Self> {
        let pipeline = Pipeline::parse(stages, context)?;
        let Value::Array(stages) = stages else { unreachable!("a pipeline is an array") };
        let documents =
            stages.values().filter_map(|stage| if let Value::Document(stage) = stage { Some(stage) } else { None });
        for (name, _) in documents.flat_map(Document::entries) {
            ensure!(ALLOWED.contains(&name), 72, "{name} cannot be used within an update");
        }
        Ok(Self(pipeline))
    }

    /// `None` if the document is returned whole.
    pub fn of_result(write: Write, Returning { is_new, projection }: Returning) -> Result<Option<Self>> {
        if projection.is_empty() {
            return Ok(None);
        }
        let selection = match write {
            Write::Update(Update { selection, .. }) | Write::Delete(selection) => selection,
            Write::Insert(_) => Selection::one(Document::EMPTY),
        };
        let is_positional = projection.entries().any(|(path, _)| path.ends_with(".$"));
        ensure!(
            !(is_new && is_positional),
            code::BAD_VALUE,
            "a positional projection cannot apply to the new document"
        );
        let stages = Find { filter: selection.filter, projection, ..Find::default() }.stages()?;
        let after_match = &stages[usize::from(!selection.filter.is_empty())..];
        Self::parse(after_match.to_value().get(), &selection.context()?).map(Some)
    }

    pub fn apply(&self, document: Document) -> Result<OwnedValue> {
        let results =
            self.0.stages.iter().try_fold(Column::from_iter([Value::Document(document)]), |documents, stage| {
                let results = match &stage.action {
                    Action::Project(projection) => projection.apply(&documents),
                    Action::ReplaceRoot(root) => root.apply(&documents),
                    _ => unreachable!("the stages only reshape"),
                };
                results.map_err(|error| stage.origin.blame(error))
            })?;
        Ok(results.values().get(0).into())
    }
}
