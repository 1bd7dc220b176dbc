//! The other ways in which mongod can run a pipeline. Where they answer differently, MongoDB defines no answer.

use aggrow::Result;

use super::Mongod;
use crate::answer::Answer;
use crate::case::Request;
use crate::tree::{Tree, tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// The classic engine, with its optimizer.
    Usual,
    /// No stage is moved or merged with another.
    StageByStage,
    /// No constant is folded either, and no query is simplified.
    Unoptimized,
    /// The other query engine, wherever it can run.
    SlotBased,
}

impl Way {
    pub const OTHERS: [Self; 3] = [Self::StageByStage, Self::Unoptimized, Self::SlotBased];
}

impl Mongod {
    pub fn aggregate_in(&mut self, way: Way, request: &Request) -> Answer {
        match way {
            Way::Usual => self.aggregate(request),
            Way::StageByStage => {
                self.aggregate(&Request { pipeline: with_barriers(&request.pipeline), ..request.clone() })
            }
            Way::Unoptimized => {
                self.disable_optimizer("alwaysOn")?;
                let answer = self.aggregate(request);
                self.disable_optimizer("off").and(answer)
            }
            Way::SlotBased => {
                self.choose_engine("trySbeEngine")?;
                let answer = self.aggregate(request);
                self.choose_engine("forceClassicEngine").and(answer)
            }
        }
    }

    pub fn choose_engine(&mut self, name: &str) -> Result<()> {
        self.send(&tree!("{{setParameter: 1, internalQueryFrameworkControl: '{name}', $db: 'admin'}}")).map(drop)
    }

    fn disable_optimizer(&mut self, mode: &str) -> Result<()> {
        ["disablePipelineOptimization", "disableMatchExpressionOptimization"].iter().try_for_each(|name| {
            self.send(&tree!("{{configureFailPoint: '{name}', mode: '{mode}', $db: 'admin'}}")).map(drop)
        })
    }
}

/// The pipeline with a stage that MongoDB's optimizer cannot see through before each of its own, at every level.
fn with_barriers(pipeline: &Tree) -> Tree {
    let barrier = tree!("{{$_internalInhibitOptimization: {{}}}}");
    let guarded = |stage: &Tree| {
        let inner = stage.inner_pipelines().into_iter();
        let stage = inner.fold(stage.clone(), |stage, place| stage.with(&place, with_barriers(stage.at(&place))));
        (stage.operator() != Some("$documents")).then(|| barrier.clone()).into_iter().chain([stage])
    };
    Tree::Array(pipeline.children().into_iter().flat_map(guarded).collect())
}
