//! `$project`, `$set` and `$unset`: their checked form, and what a planner may ask about them.

mod apply;

mod parse;

use std::fmt;

use aggrow_document::text::join;
use aggrow_document::{Name, Need, Path};

use crate::expression::Expr;

#[derive(Clone, Debug)]
pub struct Projection {
    mode: Mode,
    tree: Tree,
    /// Whether a field that it drops, and that a later stage sets again, returns to where it was.
    holds_places: bool,
    /// The partly included fields that must keep a place for a later stage.
    set_later: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    /// Keeps the listed fields and adds the computed ones.
    Include,
    /// Drops the listed fields.
    Exclude,
    /// Keeps every field and adds the computed ones.
    Add,
}

#[derive(Clone, Debug, Default)]
struct Tree(Vec<(Name, Node)>);

#[derive(Clone, Debug)]
enum Node {
    Listed,
    Computed(Expr),
    Nested(Tree),
}

impl Projection {
    fn new(mode: Mode, tree: Tree) -> Self {
        Self { mode, holds_places: tree.computes(), tree, set_later: Vec::new() }
    }

    /// Marks the input as documents that a stage has built. MongoDB leaves a hole where it drops a field from those.
    pub fn follow_reshaping(&mut self) {
        self.holds_places = true;
    }

    /// Notes the fields that a later stage may set. MongoDB gives a partly included one a place among the computed ones.
    pub fn precede_setting(&mut self, may_set: impl Fn(&str) -> bool) {
        if self.mode == Mode::Include && self.computes() {
            let names = self.tree.0.iter().map(|(name, _)| name);
            self.set_later = names.filter(|name| may_set(name) || self.set_later.contains(name)).cloned().collect();
        }
    }

    /// Lets a field through that no stage can name.
    pub fn pass(&mut self, name: &str) {
        if self.mode == Mode::Include {
            self.tree.0.push((name.into(), Node::Listed));
        }
    }

    /// Whether it sets this field, or a part of it, beside those that it keeps.
    pub fn adds(&self, name: &str) -> bool {
        self.mode == Mode::Add && self.tree.get(name).is_some()
    }

    /// Whether it sets any field.
    pub fn computes(&self) -> bool {
        self.tree.computes()
    }

    /// What must be read to give the `output` parts of the result.
    pub fn need(&self, output: &Need) -> Need {
        let mut input = Need::OUTLINE;
        let mut kept =
            if self.mode == Mode::Include { self.tree.included(output) } else { self.tree.surviving(output) };
        self.tree.add_computed_need(Some(output), &mut input);
        kept.add(&[], &input);
        kept
    }

    /// Drops the computed fields that nobody reads, unless computing them could raise an error.
    pub fn prune(&mut self, output: &Need) {
        let is_idle = |name: &Name, node: &Node| {
            matches!(node, Node::Computed(expr) if !expr.can_fail()) && output.field(name).is_none()
        };
        self.tree.0.retain(|(name, node)| !is_idle(name, node));
    }

    /// What computes from the input the value that an expression finds at `path` in the output.
    pub fn expression_of(&self, path: &Path) -> Option<Expr> {
        match self.tree.get(path.first()?) {
            Some(Node::Computed(expr)) if path.len() == 1 => Some(expr.clone()),
            _ => self.source_of(path).map(Expr::Path),
        }
    }

    /// The expressions of all the fields that it computes.
    pub fn expressions(&self) -> Vec<&Expr> {
        self.tree.expressions()
    }

    /// The path in the input that has just the values that `path` has in the output, if there is one.
    pub fn source_of(&self, path: &Path) -> Option<Path> {
        let (first, rest) = path.split_first()?;
        match (self.mode, self.tree.get(first)) {
            (Mode::Include, Some(Node::Listed)) | (Mode::Exclude | Mode::Add, None) => Some(path.clone()),
            // A longer source could lead through an array, which a query and an expression treat differently.
            (_, Some(Node::Computed(Expr::Path(source)))) if source.len() == 1 => Some(source.join(rest)),
            _ => None,
        }
    }
}

impl Tree {
    fn get(&self, name: &str) -> Option<&Node> {
        self.0.iter().find(|(known, _)| **known == *name).map(|(_, node)| node)
    }

    fn computes(&self) -> bool {
        self.0
            .iter()
            .any(|(_, node)| matches!(node, Node::Computed(_)) || matches!(node, Node::Nested(tree) if tree.computes()))
    }

    fn expressions(&self) -> Vec<&Expr> {
        let within = self.0.iter().flat_map(|(_, node)| match node {
            Node::Listed => Vec::new(),
            Node::Computed(expr) => vec![expr],
            Node::Nested(tree) => tree.expressions(),
        });
        within.collect()
    }

    fn included(&self, output: &Need) -> Need {
        let field = |(name, node): &(Name, Node)| match node {
            Node::Listed => Some((name.clone(), output.field(name)?.clone())),
            Node::Nested(tree) if tree.computes() => {
                Some((name.clone(), tree.included(output.field(name).unwrap_or(&Need::OUTLINE))))
            }
            Node::Nested(tree) => Some((name.clone(), tree.included(output.field(name)?))),
            Node::Computed(_) => None,
        };
        Need::Fields(self.0.iter().filter_map(field).collect())
    }

    /// Of a field that is dropped or overwritten, only its position can still matter.
    fn surviving(&self, output: &Need) -> Need {
        let Need::Fields(mut fields) = output.clone() else { return output.clone() };
        for (name, node) in &self.0 {
            match (node, fields.get_mut(name)) {
                (Node::Nested(tree), Some(need)) => *need = tree.surviving(need),
                (Node::Nested(tree), None) if tree.computes() => {
                    drop(fields.insert(name.clone(), tree.surviving(&Need::OUTLINE)))
                }
                (_, Some(need)) => *need = Need::OUTLINE,
                (_, None) => {}
            }
        }
        Need::Fields(fields)
    }

    fn add_computed_need(&self, output: Option<&Need>, input: &mut Need) {
        for (name, node) in &self.0 {
            match (node, output.and_then(|output| output.field(name))) {
                (Node::Computed(expr), Some(need)) => expr.add_need(need, input),
                (Node::Computed(expr), None) if expr.can_fail() => expr.add_need(&Need::OUTLINE, input),
                (Node::Nested(tree), need) => tree.add_computed_need(need, input),
                _ => {}
            }
        }
    }

    fn describe(&self, listed: u8) -> String {
        let field = |(name, node): &(Name, Node)| match node {
            Node::Listed => format!("{name}: {listed}"),
            Node::Computed(Expr::Constant(value)) if !value.get().is_missing() => {
                format!("{name}: {{$literal: {value}}}")
            }
            Node::Computed(expr) => format!("{name}: {expr}"),
            Node::Nested(tree) => format!("{name}: {}", tree.describe(listed)),
        };
        format!("{{{}}}", join(self.0.iter().map(field)))
    }
}

impl fmt::Display for Projection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mode {
            Mode::Include if self.tree.get("_id").is_none() => {
                let fields = self.tree.describe(1);
                write!(f, "{{$project: {{_id: 0{}{}}}", if self.tree.0.is_empty() { "" } else { ", " }, &fields[1..])
            }
            Mode::Include => write!(f, "{{$project: {}}}", self.tree.describe(1)),
            Mode::Exclude => write!(f, "{{$project: {}}}", self.tree.describe(0)),
            Mode::Add => write!(f, "{{$set: {}}}", self.tree.describe(1)),
        }
    }
}
