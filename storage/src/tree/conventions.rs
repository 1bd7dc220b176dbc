//! What the structs of a file mean, given who wrote it.

use aggrow_document::column::Gap;
use aggrow_document::{Kind, Name, Result, code, ensure};

use super::{Convention, Form, Node, Rest, Struct, groups};
use crate::meaning::Meaning;
use crate::shred::{self, Side};
use crate::{ReadOptions, corrupt};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Our own lossless layout.
    Shredded,
    /// It has the schema of Arrow or Spark, so it is not from Atlas.
    Described,
    Bare,
}

impl Dialect {
    /// `layout` is what the file's properties have under our key.
    pub fn new(layout: Option<&str>, is_described: bool) -> Result<Self> {
        let Some(version) = layout else { return Ok(if is_described { Self::Described } else { Self::Bare }) };
        ensure!(version == shred::VERSION, code::NOT_SUPPORTED, "layout version {version} needs a newer aggrow");
        Ok(Self::Shredded)
    }
}

impl Node {
    /// Applies the conventions to the root of a tree that so far shows only what is stored.
    pub fn interpreted(mut self, dialect: Dialect, options: &ReadOptions) -> Result<Self> {
        self.check_names()?;
        let Form::Struct(root) = &mut self.form else { return Err(corrupt("the root of the schema is not a struct")) };
        if dialect == Dialect::Shredded {
            attach_sides(root)?;
        } else {
            root.fields.retain(|(name, _)| !is_pandas_index(name));
            Foreign { dialect, options }.fields(root);
        }
        Ok(self)
    }

    fn check_names(&self) -> Result<()> {
        match &self.form {
            Form::Leaf(_) => Ok(()),
            Form::List(element) | Form::Map(element) => element.check_names(),
            Form::Struct(members) | Form::Group(_, members) => members.fields.iter().try_for_each(|(name, field)| {
                if name.contains('\0') {
                    Err(corrupt("a column's name holds a zero byte, which a field's cannot"))
                } else {
                    field.check_names()
                }
            }),
        }
    }

    /// The node below any lists, and how many there are.
    fn innermost(mut self) -> (Self, usize) {
        let mut depth = 0;
        while let Form::List(element) = self.form {
            (self, depth) = (*element, depth + 1);
        }
        (self, depth)
    }

    fn element_mut(&mut self) -> Option<&mut Self> {
        if let Form::List(element) = &mut self.form { Some(element) } else { None }
    }
}

fn is_pandas_index(name: &str) -> bool {
    let level = name.strip_prefix("__index_level_").and_then(|rest| rest.strip_suffix("__"));
    level.is_some_and(|level| level.parse::<u32>().is_ok())
}

struct Foreign<'a> {
    dialect: Dialect,
    options: &'a ReadOptions,
}

impl Foreign<'_> {
    fn fields(&self, members: &mut Struct) {
        for (_, field) in &mut members.fields {
            if self.options.keeps_nulls {
                field.gap = Gap::Null;
            }
            self.node(field);
        }
    }

    fn node(&self, node: &mut Node) {
        match &mut node.form {
            Form::Leaf(_) | Form::Group(..) => {}
            Form::List(element) => self.node(element),
            Form::Map(entry) => {
                let Form::Struct(entry) = &mut entry.form else { return };
                for (_, member) in &mut entry.fields {
                    member.gap = Gap::Null;
                    self.node(member);
                }
            }
            Form::Struct(members) => {
                let Some(convention) = self.convention(members) else { return self.fields(members) };
                members.fields.iter_mut().for_each(|(_, member)| self.node(member));
                node.form = Form::Group(convention, Struct::new(std::mem::take(&mut members.fields)));
            }
        }
    }

    fn convention(&self, Struct { fields, .. }: &Struct) -> Option<Convention> {
        if fields.iter().any(|(name, _)| groups::wrapped_kind(name).is_some()) {
            return Some(Convention::Wrapper);
        }
        let names_its_type = |(name, member): &(Name, Node)| member.kind().map(Kind::name) == Some(name);
        let may_be_atlas = self.dialect == Dialect::Bare && !self.options.keeps_polymorphic_groups;
        (may_be_atlas && fields.len() > 1 && fields.iter().all(names_its_type)).then_some(Convention::Polymorphic)
    }
}

/// Moves each side column to the node that it completes.
fn attach_sides(members: &mut Struct) -> Result<()> {
    let misplaced = |name: &str| corrupt(format_args!("the column {name} does not fit aggrow's layout"));
    for (name, mut node) in std::mem::take(&mut members.fields) {
        let Some(side) = Side::parse(&name) else {
            let mut inner = Some(&mut node);
            while let Some(node) = inner {
                if let Form::Struct(members) = &mut node.form {
                    attach_sides(members)?;
                }
                inner = node.element_mut();
            }
            members.fields.push((name, node));
            continue;
        };
        let (mut leaf, depth) = node.innermost();
        let Form::Leaf(meaning @ Meaning::Binary { .. }) = &mut leaf.form else { return Err(misplaced(&name)) };
        match side {
            Side::Rest { reorders } => {
                *meaning = Meaning::Bson;
                members.rest = Some(Rest { leaf: leaf.into(), reorders });
            }
            Side::Exceptions { field, .. } => {
                *meaning = Meaning::Tagged;
                let owner = members.fields.iter_mut().rfind(|(known, _)| **known == *field).map(|(_, owner)| owner);
                let owner = (0..depth).fold(owner, |owner, _| owner?.element_mut()).ok_or_else(|| misplaced(&name))?;
                owner.exceptions = Some(leaf.into());
            }
        }
    }
    Ok(())
}
