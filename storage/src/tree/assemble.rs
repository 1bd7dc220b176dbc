//! Assembles documents from a file's leaves, reading only those that are needed.

use std::collections::HashMap;

use aggrow_document::column::{Blender, Field, Gap, Gaps, Lists, Mask, uniform};
use aggrow_document::{Column, Need, Result, code, ensure};

use super::{Form, Node, Struct, groups, map};

/// One batch of a file's columns.
pub trait Leaves {
    /// A leaf's values, with its gap where it has none.
    fn values(&mut self, leaf: &Node) -> Result<Column>;
    /// The rows in which a leaf has values, and those values. `None` if it is known to have none.
    fn few_values(&mut self, leaf: &Node) -> Result<Option<(Mask, Column)>>;
    /// `need` says which of the container's leaves will be read anyway.
    fn outline(&mut self, container: &Node, need: &Need) -> Result<Outline>;
}

pub struct Outline {
    pub filled: Mask,
    /// For a list or a map, where each row's elements start, and then their number.
    pub offsets: Vec<u32>,
}

#[derive(Default)]
pub struct Assembler {
    /// One for each leaf of exceptions.
    blenders: HashMap<usize, Blender>,
}

fn check_len(found: usize, expected: usize) -> Result<()> {
    ensure!(found == expected, code::DATA_CORRUPTION, "the columns of one list disagree about its length");
    Ok(())
}

impl Assembler {
    pub fn documents(&mut self, leaves: &mut dyn Leaves, root: &Node, need: &Need, len: usize) -> Result<Column> {
        let Form::Struct(members) = &root.form else { unreachable!("a schema's root is a struct") };
        self.members(leaves, members, need, &uniform(true, len))
    }

    fn members(&mut self, leaves: &mut dyn Leaves, members: &Struct, need: &Need, filled: &Mask) -> Result<Column> {
        let mut fields = Vec::new();
        for (name, field) in &members.fields {
            let Some(need) = need.field(name) else { continue };
            let mut column = self.column(leaves, field, need, filled.len())?;
            if field.gap == Gap::Null {
                column = Column::choose(filled, &column, &Column::missing(filled.len()));
            }
            fields.push(Field::stored(name.clone(), column));
        }
        match members.needed_rest(need).map(|rest| leaves.few_values(rest)).transpose()?.flatten() {
            Some((marked, rest)) if !rest.is_empty() => {
                check_len(marked.len(), filled.len())?;
                Ok(Column::documents_over(Column::sparse(&marked, &rest), fields))
            }
            _ => Ok(Column::documents(filled.len(), fields)),
        }
    }

    fn column(&mut self, leaves: &mut dyn Leaves, node: &Node, need: &Need, len: usize) -> Result<Column> {
        let usual = match node.form {
            Form::Leaf(_) => leaves.values(node)?,
            _ => self.container(leaves, node, need)?,
        };
        check_len(usual.len(), len)?;
        let Some(leaf) = &node.exceptions else { return Ok(usual) };
        let Some((marked, exceptions)) = leaves.few_values(leaf)? else { return Ok(usual) };
        check_len(marked.len(), len)?;
        Ok(self.blenders.entry(leaf.leaves.start).or_default().blend(usual, &marked, &exceptions))
    }

    fn container(&mut self, leaves: &mut dyn Leaves, node: &Node, need: &Need) -> Result<Column> {
        let need = if matches!(node.form, Form::Map(_) | Form::Group(..)) { &Need::Whole } else { need };
        let Outline { filled, offsets } = leaves.outline(node, need)?;
        let column = match &node.form {
            Form::Leaf(_) => unreachable!("a leaf is not a container"),
            Form::Struct(members) | Form::Group(_, members) => self.members(leaves, members, need, &filled)?,
            Form::List(element) | Form::Map(element) => {
                let elements = self.column(leaves, element, need, offsets[offsets.len() - 1] as usize)?;
                let lists = Lists::new(offsets, elements);
                if matches!(node.form, Form::Map(_)) {
                    return map::entries_to_documents(&lists, &filled, node.gap);
                }
                lists.into()
            }
        };
        let column = column.with_gaps(Some(Gaps::new(filled, node.gap)));
        match &node.form {
            Form::Group(convention, members) => groups::resolve(*convention, members, &column),
            _ => Ok(column),
        }
    }
}
