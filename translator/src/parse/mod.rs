//! Checks the stages of a pipeline.

mod basic;
mod collections;
mod decorrelate;
mod facet;
mod lookup;
mod places;
mod save;
mod series;

use aggrow_document::{Document, Name, Result, Value, code, ensure, fail};
use aggrow_operators::Family;
use aggrow_operators::expression::{Context, Expr};

pub use self::decorrelate::{Failure, Template};
use crate::{Action, Origin, Pipeline, Source, Stage};

const MAX_STAGES: usize = 1000;
const MAX_DEPTH: usize = 20;

/// Turns a stage's operand into the actions that it stands for.
type Parser = fn(Value, &Place) -> Result<Vec<Action>>;

const STAGES: &[(&str, Parser)] = &[
    ("$addFields", basic::set),
    ("$bucket", series::bucket),
    ("$bucketAuto", series::bucket_auto),
    ("$collStats", collections::collection_stats),
    ("$count", basic::count),
    ("$densify", series::densify),
    ("$documents", collections::documents),
    ("$facet", facet::facet),
    ("$fill", series::fill),
    ("$graphLookup", lookup::graph_lookup),
    ("$group", basic::group),
    ("$limit", basic::limit),
    ("$lookup", lookup::lookup),
    ("$match", basic::filter),
    ("$merge", save::merge),
    ("$out", save::out),
    ("$project", basic::project),
    ("$redact", basic::redact),
    ("$replaceRoot", basic::replace_root),
    ("$replaceWith", basic::replace_with),
    ("$sample", basic::sample),
    ("$set", basic::set),
    ("$setWindowFields", series::set_window_fields),
    ("$skip", basic::skip),
    ("$sort", basic::sort),
    ("$sortByCount", basic::sort_by_count),
    ("$unionWith", collections::union_with),
    ("$unset", basic::unset),
    ("$unwind", basic::unwind),
];

/// The stages that are supported.
pub fn stages() -> impl Iterator<Item = &'static str> {
    STAGES.iter().map(|(name, _)| *name)
}

/// Checks that a stage has one name, which is known.
pub fn check_stage(stage: Value) -> Result<()> {
    look_up(stage).map(drop)
}

/// Where a pipeline stands among those that hold it.
#[derive(Clone, Debug)]
struct Place {
    context: Context,
    source: Source,
    host: Option<Host>,
    depth: usize,
    /// Whether any of the stages around it is a `$facet`.
    is_in_facet: bool,
    /// The variables that differ from one document of the host to the next.
    variables: Vec<Name>,
}

/// A stage that holds pipelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Host {
    Facet,
    Lookup,
    Merge,
    Union,
}

impl Pipeline {
    pub fn parse(stages: Value, context: &Context) -> Result<Self> {
        Self::parse_over(stages, context, true)
    }

    /// Only where the query has no collection may the pipeline start with `$documents`.
    pub fn parse_over(stages: Value, context: &Context, has_collection: bool) -> Result<Self> {
        let makes_documents = !has_collection && collections::starts_with_documents(stages);
        let place = Place {
            context: context.clone(),
            source: if makes_documents { Source::Nothing } else { Source::Main },
            host: None,
            depth: 0,
            is_in_facet: false,
            variables: Vec::new(),
        };
        // MongoDB checks the form of the whole pipeline before it evaluates any constant.
        place.pipeline(stages).map_err(|error| place.unoptimized().pipeline(stages).err().unwrap_or(error))
    }

    fn add(&mut self, mut action: Action, origin: Origin) {
        // Each side of such a union must drop its own fields.
        if matches!(&action, Action::Project(projection) if !projection.computes())
            && places::differ_in_unions(&self.stages)
            && let Some(Stage { action: Action::Union(other), .. }) = self.stages.last_mut()
        {
            other.add(action.clone(), origin);
            let union = self.stages.pop();
            self.add(action, origin);
            return self.stages.extend(union);
        }
        places::arrange(&mut self.stages, &mut action);
        self.stages.push(Stage::new(action, origin));
    }
}

impl Place {
    fn within(&self, host: Host, source: Source) -> Result<Self> {
        ensure!(self.depth < MAX_DEPTH, 232, "pipelines nest at most {MAX_DEPTH} deep");
        Ok(Self { source, host: Some(host), depth: self.depth + 1, ..self.clone() })
    }

    fn unoptimized(&self) -> Self {
        Self { context: self.context.unoptimized(), ..self.clone() }
    }

    /// Declares the variables of a `let`, none of which can see the others.
    fn define(&mut self, definitions: Document) -> Result<Vec<(Name, Expr)>> {
        let outer = self.context.unoptimized();
        let define = |(name, definition): (&str, Value)| {
            self.context = self.context.declare(name)?;
            Ok((name.into(), Expr::parse(definition, &outer).map_err(|error| error.in_field(name))?))
        };
        definitions.entries().map(define).collect()
    }

    fn pipeline(&self, stages: Value) -> Result<Pipeline> {
        self.pipeline_from(stages, 0)
    }

    fn pipeline_from(&self, stages: Value, skipped: usize) -> Result<Pipeline> {
        let Value::Array(stages) = stages else {
            fail!(code::TYPE_MISMATCH, "a pipeline is an array of stages, not {}", stages.kind());
        };
        ensure!(stages.len() <= MAX_STAGES, 7749501, "a pipeline has at most {MAX_STAGES} stages");
        let mut pipeline = Pipeline::new(self.source.clone());
        let count = stages.len();
        for (stage, number) in stages.values().zip(1..).skip(skipped) {
            let (name, parse, operand) =
                look_up(stage).map_err(|error| error.within(format_args!("stage {number}")))?;
            let origin = Origin { number, name };
            let actions =
                parse(operand, self).and_then(|actions| self.admit(origin, number == count).map(|()| actions));
            actions.map_err(|error| origin.blame(error))?.into_iter().for_each(|action| pipeline.add(action, origin));
        }
        pipeline.is_silent = matches!(pipeline.stages.last(), Some(Stage { action: Action::Out(_), .. }));
        Ok(pipeline)
    }

    /// Checks that a stage may stand where it does.
    fn admit(&self, Origin { number, name }: Origin, is_last: bool) -> Result<()> {
        match (name, self.host) {
            ("$collStats" | "$documents" | "$merge" | "$out", _) if self.is_in_facet => {
                fail!(40600, "it cannot be used within $facet")
            }
            ("$merge" | "$out", Some(Host::Lookup)) => fail!(51047, "it cannot be used within $lookup"),
            ("$merge" | "$out", Some(Host::Union)) => fail!(31441, "it cannot be used within $unionWith"),
            ("$merge", None) if !is_last => fail!(40601, "it can only be the last stage"),
            ("$addFields" | "$set" | "$project" | "$unset" | "$replaceRoot" | "$replaceWith", _) => Ok(()),
            (_, Some(Host::Merge)) => fail!(72, "it cannot be used within an update"),
            ("$collStats" | "$documents", _) if number > 1 => fail!(40602, "it can only be the first stage"),
            ("$documents", _) if self.source != Source::Nothing => {
                fail!(code::INVALID_NAMESPACE, "it cannot run on a collection")
            }
            _ => Ok(()),
        }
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
    let &(name, parse) = known.ok_or_else(|| Family::Stage.unknown(name, 40324, stages()))?;
    Ok((name, parse, operand))
}
