//! The other ways in which mongod can run a pipeline. Where they answer differently, MongoDB defines no answer.

use aggrow::Result;

use super::Mongod;
use crate::answer::Answer;
use crate::case::Request;
use crate::tree::{Tree, tree};

const GRAPH_MEMORY: &str = "internalDocumentSourceGraphLookupMaxMemoryBytes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// The classic engine, with its optimizer.
    Usual,
    /// No stage is moved or merged with another.
    StageByStage,
    /// No constant is folded either, and no query is simplified.
    Unoptimized,
    /// Both of those, as the stages that start a pipeline have their constants folded even without the optimizer.
    AsWritten,
    /// The optimizer works on the stages, but cannot make the scan leave out the fields that they overwrite.
    WholeDocuments,
    /// `$graphLookup` has no room to remember what it found for earlier documents.
    Uncached,
    /// The other query engine, wherever it can run.
    SlotBased,
}

impl Way {
    pub const OTHERS: [Self; 6] =
        [Self::StageByStage, Self::Unoptimized, Self::AsWritten, Self::WholeDocuments, Self::Uncached, Self::SlotBased];
}

impl Mongod {
    pub fn aggregate_in(&mut self, way: Way, request: &Request) -> Answer {
        let barred = |count| Request { pipeline: with_barriers(&request.pipeline, count), ..request.clone() };
        match way {
            Way::Usual => self.aggregate(request),
            Way::StageByStage => self.aggregate(&barred(usize::MAX)),
            Way::AsWritten => self.aggregate_in(Way::Unoptimized, &barred(usize::MAX)),
            Way::WholeDocuments => self.aggregate(&barred(1)),
            Way::Unoptimized => {
                self.disable_optimizer("alwaysOn")?;
                let answer = self.aggregate(request);
                self.disable_optimizer("off").and(answer)
            }
            Way::Uncached => {
                let usual = self.set_parameter(GRAPH_MEMORY, &tree!("1"))?;
                let answer = self.aggregate(request);
                self.set_parameter(GRAPH_MEMORY, &usual).and(answer)
            }
            Way::SlotBased => {
                self.choose_engine("trySbeEngine")?;
                let answer = self.aggregate(request);
                self.choose_engine("forceClassicEngine").and(answer)
            }
        }
    }

    pub fn choose_engine(&mut self, name: &str) -> Result<()> {
        self.set_parameter("internalQueryFrameworkControl", &Tree::text(name)).map(drop)
    }

    /// Gives the value that it had.
    fn set_parameter(&mut self, name: &str, value: &Tree) -> Result<Tree> {
        Ok(self.send(&tree!("{{setParameter: 1, {name}: {value}, $db: 'admin'}}"))?.get("was").clone())
    }

    fn disable_optimizer(&mut self, mode: &str) -> Result<()> {
        ["disablePipelineOptimization", "disableMatchExpressionOptimization"].iter().try_for_each(|name| {
            self.send(&tree!("{{configureFailPoint: '{name}', mode: '{mode}', $db: 'admin'}}")).map(drop)
        })
    }
}

/// Puts a stage that MongoDB's optimizer cannot see through before each of the first `count` stages, at every level.
fn with_barriers(pipeline: &Tree, count: usize) -> Tree {
    let barrier = tree!("{{$_internalInhibitOptimization: {{}}}}");
    let guarded = |(index, stage): (usize, &Tree)| {
        let guard = |stage: Tree, place: Vec<usize>| stage.with(&place, with_barriers(stage.at(&place), count));
        let stage = stage.inner_pipelines().into_iter().fold(stage.clone(), guard);
        (index < count && stage.operator() != Some("$documents")).then(|| barrier.clone()).into_iter().chain([stage])
    };
    Tree::Array(pipeline.children().into_iter().enumerate().flat_map(guarded).collect())
}
