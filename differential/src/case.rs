//! A query, the documents that it reads, and its form in the corpus.

use std::collections::BTreeMap;

use aggrow::Value;

use crate::answer::Answer;
use crate::tree::Tree;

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
