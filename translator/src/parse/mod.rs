//! Checks the stages of a pipeline.

mod basic;
mod collections;
mod options;

use aggrow_document::{Result, Value, code, ensure, fail};
use aggrow_operators::expression::{Context, Expr};
use aggrow_operators::{Family, ReplaceRoot};

use crate::{Action, Origin, Pipeline, Source, Stage};

const MAX_STAGES: usize = 1000;
const MAX_DEPTH: usize = 20;

/// Turns a stage's operand into the actions that it stands for.
type Parser = fn(Value, &Place) -> Result<Vec<Action>>;

const STAGES: &[(&str, Parser)] = &[
    ("$addFields", basic::set),
    ("$count", basic::count),
    ("$documents", collections::documents),
    ("$group", basic::group),
    ("$limit", basic::limit),
    ("$match", basic::filter),
    ("$out", collections::out),
    ("$project", basic::project),
    ("$replaceRoot", basic::replace_root),
    ("$replaceWith", basic::replace_with),
    ("$set", basic::set),
    ("$skip", basic::skip),
    ("$sort", basic::sort),
    ("$sortByCount", basic::sort_by_count),
    ("$unionWith", collections::union_with),
    ("$unset", basic::unset),
    ("$unwind", basic::unwind),
];

/// Where a pipeline stands among those that hold it.
#[derive(Clone, Debug)]
struct Place {
    context: Context,
    host: Option<Host>,
    depth: usize,
}

/// A stage that holds pipelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Host {
    Union,
}

impl Host {
    fn admit(self, stage: &str) -> Result<()> {
        match (self, stage) {
            (Self::Union, "$out" | "$merge") => fail!(31441, "{stage} cannot be used within $unionWith"),
            _ => Ok(()),
        }
    }
}

impl Pipeline {
    pub fn parse(stages: Value, context: &Context) -> Result<Self> {
        Place { context: context.clone(), host: None, depth: 0 }.pipeline(Source::Main, stages)
    }

    fn add(&mut self, action: Action, origin: Origin) {
        let reshapes = |stage: &Stage| match &stage.action {
            Action::Project(projection) => projection.computes(),
            Action::ReplaceRoot(ReplaceRoot(root)) => matches!(root, Expr::Object(_)),
            action => matches!(action, Action::Group(_)),
        };
        let action = match action {
            Action::Project(projection) if self.stages.iter().any(reshapes) => {
                Action::Project(projection.after_reshaping())
            }
            action => action,
        };
        self.stages.push(Stage::new(action, origin));
    }
}

impl Place {
    fn within(&self, host: Host) -> Result<Self> {
        ensure!(self.depth < MAX_DEPTH, 232, "pipelines nest at most {MAX_DEPTH} deep");
        Ok(Self { context: self.context.clone(), host: Some(host), depth: self.depth + 1 })
    }

    fn pipeline(&self, source: Source, stages: Value) -> Result<Pipeline> {
        let Value::Array(stages) = stages else {
            fail!(code::TYPE_MISMATCH, "a pipeline is an array of stages, not {}", stages.kind());
        };
        ensure!(stages.len() <= MAX_STAGES, 7749501, "a pipeline has at most {MAX_STAGES} stages");
        let mut pipeline = Pipeline::new(source);
        for (stage, number) in stages.values().zip(1..) {
            let (name, parse, operand) =
                look_up(stage).map_err(|error| error.within(format_args!("stage {number}")))?;
            let origin = Origin { number, name };
            let actions =
                parse(operand, self).and_then(|actions| self.admit(origin, &pipeline.source).map(|()| actions));
            actions.map_err(|error| origin.blame(error))?.into_iter().for_each(|action| pipeline.add(action, origin));
        }
        pipeline.is_silent = matches!(pipeline.stages.last(), Some(Stage { action: Action::Out(_), .. }));
        Ok(pipeline)
    }

    /// Checks that a stage may stand where it does.
    fn admit(&self, Origin { number, name }: Origin, source: &Source) -> Result<()> {
        self.host.map_or(Ok(()), |host| host.admit(name))?;
        if name == "$documents" {
            ensure!(number == 1, 40602, "it can only be the first stage");
            ensure!(*source == Source::Nothing, code::INVALID_NAMESPACE, "it cannot run on a collection");
        }
        Ok(())
    }
}

fn look_up(stage: Value<'_>) -> Result<(&'static str, Parser, Value<'_>)> {
    let Value::Document(stage) = stage else {
        fail!(code::TYPE_MISMATCH, "a stage is a document, not {}", stage.kind())
    };
    let mut entries = stage.entries();
    let (Some((name, operand)), None) = (entries.next(), entries.next()) else {
        fail!(40323, "a stage has exactly one field, not {}", stage.len());
    };
    let known = STAGES.iter().find(|(known, _)| *known == name);
    let &(name, parse) =
        known.ok_or_else(|| Family::Stage.unknown(name, 40324, STAGES.iter().map(|(name, _)| *name)))?;
    Ok((name, parse, operand))
}
