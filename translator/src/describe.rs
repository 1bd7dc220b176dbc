//! Prints stages for `explain`, as nearly as possible in the language that they came from.

use std::fmt::{self, Display, Formatter};

use aggrow_document::Name;
use aggrow_document::text::join;

use crate::{
    Action, CollectionStats, GraphLookup, Lookup, Merge, Pipeline, Slice, Source, Target, WhenMatched, WhenNotMatched,
};

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Match(predicate) => write!(f, "{{$match: {predicate}}}"),
            Self::Project(projection) => projection.fmt(f),
            Self::ReplaceRoot(root) => root.fmt(f),
            Self::Redact(redact) => redact.fmt(f),
            Self::Unwind(unwind) => unwind.fmt(f),
            Self::Group(grouping) => grouping.fmt(f),
            Self::TopK(order, size) if order.is_random() => write!(f, "{{$sample: {{size: {size}}}}}"),
            Self::BucketAuto(buckets) => buckets.fmt(f),
            Self::Window(windowing) => windowing.fmt(f),
            Self::Densify(densify) => densify.fmt(f),
            Self::Sort(order) => write!(f, "{{$sort: {order}}}"),
            Self::TopK(order, limit) => write!(f, "{{$sort: {order}}}, {{$limit: {limit}}}"),
            Self::Slice(Slice { skip, limit: None }) => write!(f, "{{$skip: {skip}}}"),
            Self::Slice(Slice { skip: 0, limit: Some(limit) }) => write!(f, "{{$limit: {limit}}}"),
            Self::Slice(Slice { skip, limit: Some(limit) }) => write!(f, "{{$skip: {skip}}}, {{$limit: {limit}}}"),
            Self::Lookup(lookup) => lookup.fmt(f),
            Self::GraphLookup(lookup) => lookup.fmt(f),
            Self::Union(pipeline) => write!(f, "{{$unionWith: {{{}pipeline: {pipeline}}}}}", source("coll", pipeline)),
            Self::Facet(facets) => write!(f, "{{$facet: {}}}", named(facets)),
            Self::Documents(array) => write!(f, "{{$documents: {array}}}"),

            Self::CollectionStats(stats) => stats.fmt(f),
            Self::Merge(merge) => merge.fmt(f),
            Self::Out(target) => write!(f, "{{$out: {target}}}"),
        }
    }
}

fn named(items: &[(Name, impl Display)]) -> String {
    format!("{{{}}}", join(items.iter().map(|(name, item)| format!("{name}: {item}"))))
}

/// The option that names a pipeline's collection, if it has one.
fn source(option: &str, pipeline: &Pipeline) -> String {
    match &pipeline.source {
        Source::Collection(name) => format!("{option}: {name:?}, "),
        _ => String::new(),
    }
}

impl Display for Pipeline {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", join(self.stages.iter().map(|stage| &stage.action)))
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{{db: {database:?}, coll: {:?}}}", self.collection),
            None => write!(f, "{:?}", self.collection),
        }
    }
}

impl Display for Lookup {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = [
            (!self.variables.is_empty()).then(|| format!("let: {}", named(&self.variables))),
            (!self.foreign.stages.is_empty()).then(|| format!("once: {}", self.foreign)),
            (!self.conditions.is_empty()).then(|| format!("on: [{}]", join(&self.conditions))),
            self.band.as_ref().map(|band| format!("rangeOn: {band}")),
            (!self.each.stages.is_empty()).then(|| format!("onMatches: {}", self.each)),
            self.rest.as_ref().map(|rest| format!("perBinding: {}", rest.outline)),
            Some(format!("as: \"{}\"", self.into)),
        ];
        write!(f, "{{$lookup: {{{}{}}}}}", source("from", &self.foreign), join(parts.iter().flatten()))?;
        self.unwind.as_ref().map_or(Ok(()), |unwind| write!(f, ", {unwind}"))
    }
}

impl Display for GraphLookup {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { foreign, start, from, to, into, .. } = self;
        let parts = [
            Some(format!("startWith: {start}, connectFromField: \"{from}\", connectToField: \"{to}\"")),
            (!foreign.stages.is_empty()).then(|| format!("once: {foreign}")),
            self.max_depth.map(|depth| format!("maxDepth: {depth}")),
            self.depth.as_ref().map(|path| format!("depthField: \"{path}\"")),
            Some(format!("as: \"{into}\"")),
        ];
        write!(f, "{{$graphLookup: {{{}{}}}}}", source("from", foreign), join(parts.iter().flatten()))
    }
}

impl Display for CollectionStats {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let storage = self.storage_scale.map(|scale| format!("storageStats: {{scale: {scale}}}"));
        write!(
            f,
            "{{$collStats: {{{}}}}}",
            join(storage.iter().map(String::as_str).chain(self.count.then_some("count: {}")))
        )
    }
}

impl Display for Merge {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let when_matched = match &self.when_matched {
            WhenMatched::Replace => "\"replace\"",
            WhenMatched::KeepExisting => "\"keepExisting\"",
            WhenMatched::Merge => "\"merge\"",
            WhenMatched::Fail => "\"fail\"",
            WhenMatched::Pipeline(pipeline) => &format!("{pipeline}, let: {}", named(&self.variables)),
        };
        let when_not_matched = match self.when_not_matched {
            WhenNotMatched::Insert => "insert",
            WhenNotMatched::Discard => "discard",
            WhenNotMatched::Fail => "fail",
        };
        let on = join(self.on.iter().map(|path| format!("\"{path}\"")));
        write!(f, "{{$merge: {{into: {}, on: [{on}], ", self.target)?;
        write!(f, "whenMatched: {when_matched}, whenNotMatched: \"{when_not_matched}\"}}}}")
    }
}
