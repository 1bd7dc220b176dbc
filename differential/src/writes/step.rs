//! One step of a sequence, and its line in a recording.

use aggrow::Value;

use crate::answer::Answers;
use crate::case::Request;
use crate::tree::Tree;

#[derive(Clone, Debug)]
pub enum Step {
    /// A command to which both servers must give the same reply.
    Both(Tree),
    /// A command for aggrow alone, which must succeed and change no later reply.
    Ours(Tree),
    /// aggrow stops, and starts again on the same folder.
    Restart,
}

impl Step {
    /// Reads a line, which for a recorded command also has its `reply`.
    pub fn read(line: &Tree) -> Self {
        match (line.get("both"), line.get("ours")) {
            (command @ Tree::Document(_), _) => Self::Both(command.clone()),
            (_, command @ Tree::Document(_)) => Self::Ours(command.clone()),
            _ => Self::Restart,
        }
    }

    pub fn line(&self, reply: Tree) -> Tree {
        match self {
            Self::Both(command) => Tree::document([("both", command.clone()), ("reply", reply)]),
            Self::Ours(command) => Tree::document([("ours", command.clone())]),
            Self::Restart => Tree::document([("restart", Value::Bool(true).into())]),
        }
    }
}

/// A reply without what is each server's own: its wording, and the ids that it made.
pub fn essence(reply: &Tree) -> Tree {
    match reply {
        Tree::Document(fields) => {
            let kept = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "errmsg" | "codeName"));
            Tree::Document(kept.map(|(name, value)| (name.clone(), essence(value))).collect())
        }
        Tree::Array(items) => Tree::Array(items.iter().map(essence).collect()),
        _ if matches!(reply.value(), Value::ObjectId(_)) => Value::ObjectId([0; 12]).into(),
        _ => reply.clone(),
    }
}

pub fn agree(theirs: &Tree, ours: &Tree) -> bool {
    let [theirs, ours] = [theirs, ours].map(|reply| Ok(vec![essence(reply)]));
    Answers { theirs, ours }.difference(&Request::new("c", Vec::new())).is_none()
}
