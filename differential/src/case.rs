//! A query, the documents that it reads, and its form in the corpus.

use std::collections::BTreeMap;

use aggrow::Value;

use crate::answer::Answer;
use crate::tree::{Tree, tree};

pub const DATABASE: &str = "differential";
/// What a pipeline that starts with `$documents` runs on.
pub const NO_COLLECTION: &str = "$cmd.aggregate";
/// The collection that `$out` and `$merge` write to. Before each of them, it is a copy of `other`.
pub const TARGET: &str = "target";

#[derive(Clone, Debug)]
pub struct Request {
    pub collection: String,
    pub pipeline: Tree,
    pub collation: Tree,
    pub variables: Tree,
    /// Whether MongoDB defines the order of the results.
    pub is_ordered: bool,
    /// The fields of the results whose elements may come in any order.
    pub unordered_arrays: Vec<String>,
}

pub type Collections = BTreeMap<String, Vec<Tree>>;

impl Request {
    pub fn new(collection: &str, stages: Vec<Tree>) -> Self {
        Self {
            collection: collection.into(),
            pipeline: Tree::Array(stages),
            collation: Tree::MISSING,
            variables: Tree::MISSING,
            is_ordered: true,
            unordered_arrays: Vec::new(),
        }
    }

    /// The last stage, if it saves the documents.
    pub fn saving(&self) -> Option<&Tree> {
        self.pipeline.children().pop().filter(|last| matches!(last.operator(), Some("$out" | "$merge")))
    }

    /// Reads what a pipeline has saved, but for the ObjectIds that each engine has made up.
    pub fn saved() -> Self {
        let id = "{$cond: [{$eq: [{$type: '$_id'}, 'objectId']}, 'new', '$_id']}";
        Self { is_ordered: false, ..Self::new(TARGET, vec![tree!("{{$set: {{_id: {id}}}}}")]) }
    }

    /// A line of the corpus. It holds the `inline` collections itself; any others are fixtures.
    pub fn corpus_line(&self, name: &str, inline: &Collections, answer: &Answer) -> String {
        let unless_empty = |tree: Tree| if tree.children().is_empty() { Tree::MISSING } else { tree };
        let documents = inline.iter().map(|(name, documents)| (name.as_str(), Tree::Array(documents.clone())));
        let options = Tree::document([("let", self.variables.clone()), ("collation", self.collation.clone())]);
        let unordered = Tree::Array(self.unordered_arrays.iter().map(|path| Tree::text(path)).collect());
        let line = Tree::document([
            ("name", Tree::text(name)),
            ("collection", Tree::text(&self.collection)),
            ("documents", unless_empty(Tree::document(documents))),
            ("pipeline", self.pipeline.clone()),
            ("options", unless_empty(options)),
            ("ordered", Value::Bool(self.is_ordered).into()),
            ("unordered_arrays", unless_empty(unordered)),
            ("expect", answer.clone().map_or(Tree::MISSING, Tree::Array)),
        ])
        .canonical();
        match answer {
            Ok(_) => line,
            Err(error) => format!("{},\"error\":{}}}", &line[..line.len() - 1], error.code()),
        }
    }
}
