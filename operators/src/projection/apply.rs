//! Reshapes a batch of documents. A nested projection reaches into every array on its way.

use aggrow_document::column::{Field, Lists};
use aggrow_document::{Column, Kind, Name, Need, Result};

use super::{Mode, Node, Projection, Tree};
use crate::expression::Scope;

impl Projection {
    pub fn apply(&self, documents: &Column) -> Result<Column> {
        self.apply_in(&Scope::new(documents))
    }

    pub fn apply_in(&self, scope: &Scope) -> Result<Column> {
        self.reshape(&scope.documents(|| Need::Whole), scope)
    }

    /// Like [`Projection::apply`], but the expressions read other documents.
    pub(crate) fn apply_reading(&self, documents: &Column, source: &Column) -> Result<Column> {
        self.reshape(documents, &Scope::new(source))
    }

    fn reshape(&self, documents: &Column, scope: &Scope) -> Result<Column> {
        let kept = match self.mode {
            Mode::Include => self.tree.include(documents, self.holds_places),
            Mode::Exclude => return Ok(self.tree.exclude(documents, self.holds_places)),
            Mode::Add => documents.clone(),
        };
        self.tree.compute(kept, scope, &self.set_later)
    }
}

/// Puts the changed documents and arrays back among the `others`.
fn reassemble(original: &Column, documents: &Column, lists: Option<Lists>, others: &Column) -> Column {
    let others = match lists {
        Some(lists) => &Column::choose(&original.has_kind(|kind| kind == Kind::Array), &lists.into(), others),
        None => others,
    };
    Column::choose(&original.has_kind(|kind| kind == Kind::Document), documents, others)
}

impl Tree {
    fn include(&self, documents: &Column, holds_place: bool) -> Column {
        let field = |(name, node): &(Name, Node)| match node {
            Node::Listed => Some(Field::stored(name.clone(), documents.field(name))),
            Node::Nested(tree) => {
                let values = documents.field(name);
                let places = values.has_kind(|kind| holds_place && kind != Kind::Missing);
                Some(Field::holding(name.clone(), tree.include_within(&values, holds_place), &places))
            }
            Node::Computed(_) => None,
        };
        documents.with_only_fields(self.0.iter().filter_map(field).collect())
    }

    /// Scalars vanish, unless they are about to be replaced by documents of computed fields.
    fn include_within(&self, values: &Column, holds_place: bool) -> Column {
        let lists = values.arrays().map(|lists| {
            let lists = lists.with_elements(self.include_within(lists.elements(), holds_place));
            lists.retain(&lists.elements().has_kind(|kind| kind != Kind::Missing))
        });
        let scalars = if self.computes() { values } else { &Column::missing(values.len()) };
        reassemble(values, &self.include(values, holds_place), lists, scalars)
    }

    fn exclude(&self, documents: &Column, holds_place: bool) -> Column {
        self.0.iter().fold(documents.clone(), |documents, (name, node)| {
            let column = match node {
                Node::Nested(tree) => tree.exclude_within(&documents.field(name), holds_place),
                _ => Column::missing(documents.len()),
            };
            if holds_place {
                let places = documents.places_of(name);
                documents.with_held_field(name.clone(), column, &places)
            } else {
                documents.with_replaced_field(name.clone(), column)
            }
        })
    }

    fn exclude_within(&self, values: &Column, holds_place: bool) -> Column {
        let lists =
            values.arrays().map(|lists| lists.with_elements(self.exclude_within(lists.elements(), holds_place)));
        reassemble(values, &self.exclude(values, holds_place), lists, values)
    }

    /// `scope` has the stage's input document for each row of `documents`.
    fn compute(&self, mut documents: Column, scope: &Scope, set_later: &[Name]) -> Result<Column> {
        for (name, node) in &self.0 {
            let column = match node {
                Node::Computed(expr) => expr.evaluate(scope),
                Node::Nested(tree) if tree.computes() => tree.compute_within(&documents.field(name), scope),
                Node::Nested(_) if set_later.contains(name) => Ok(documents.field(name)),
                _ => continue,
            };
            documents =
                documents.with_field(Field::computed(name.clone(), column.map_err(|error| error.in_field(name))?));
        }
        Ok(documents)
    }

    /// Whatever is not an array becomes a document.
    fn compute_within(&self, values: &Column, scope: &Scope) -> Result<Column> {
        let Some(lists) = values.arrays() else { return self.compute(values.clone(), scope, &[]) };
        let is_array = values.has_kind(|kind| kind == Kind::Array);
        let lists =
            Column::from(lists.with_elements(self.compute_within(lists.elements(), &scope.take(lists.parents()))?));
        let others = !&is_array;
        Ok(Column::merge(
            &is_array,
            &lists.filter(&is_array),
            &self.compute(values.filter(&others), &scope.filter(&others), &[])?,
        ))
    }
}
