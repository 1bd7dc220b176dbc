//! What is added to a file's documents or changed in them: the fields of its partition folders, and given types.

use aggrow_document::column::Field;
use aggrow_document::text::{Purpose, parse};
use aggrow_document::{Bounds, Column, Document, Kind, Name, Need, OwnedValue, Path, Result, Statistics, Value};
use aggrow_operators::expression::{Context, Expr, Scope};

#[derive(Clone, Default)]
pub struct Amendments {
    /// They follow a document's own fields, unless it has one of that name.
    pub fields: Vec<(Name, OwnedValue)>,
    pub types: Vec<(Path, Kind)>,
}

impl Amendments {
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.types.is_empty()
    }

    /// Whether the file's own statistics may be wrong about the path.
    pub fn touches(&self, path: &[Name]) -> bool {
        self.is_retyped(path) || self.fields.iter().any(|(name, _)| path.first() == Some(name))
    }

    fn is_retyped(&self, path: &[Name]) -> bool {
        self.types.iter().any(|(typed, _)| typed.first() == path.first())
    }

    pub fn apply(&self, mut documents: Column, need: &Need) -> Result<Column> {
        for (name, value) in self.fields.iter().filter(|(name, _)| need.field(name).is_some()) {
            let (own, added) = (documents.field(name), Column::constant(value.clone(), documents.len()));
            let column = Column::choose(&own.has_kind(|kind| kind == Kind::Missing), &added, &own);
            documents = documents.with_field(Field::stored(name.clone(), column));
        }
        for (path, kind) in self.types.iter().filter(|(path, _)| need.field(&path[0]).is_some()) {
            documents = retype(&documents, path, *kind).map_err(|error| error.in_field(path))?;
        }
        Ok(documents)
    }
}

impl Statistics for Amendments {
    fn bounds(&self, path: &[Name]) -> Option<Bounds> {
        let (_, value) = self.fields.iter().find(|(name, _)| path == [name.clone()] && !self.is_retyped(path))?;
        let known = Bounds { range: Some((value.clone(), value.clone())), has_gaps: false, ..Bounds::empty(false) };
        Some(if value.kind() == Kind::Null { Bounds::empty(false) } else { known })
    }
}

/// Converts the values at the path, through any arrays on the way or at its end.
fn retype(values: &Column, path: &[Name], kind: Kind) -> Result<Column> {
    let is = |wanted| values.has_kind(move |kind| kind == wanted);
    let others = match values.arrays() {
        Some(lists) => &Column::choose(
            &is(Kind::Array),
            &lists.with_elements(retype(lists.elements(), path, kind)?).into(),
            values,
        ),
        None => values,
    };
    let Some((name, rest)) = path.split_first() else {
        let scalars = values.has_kind(|kind| kind != Kind::Array && !kind.is_nullish());
        return Ok(Column::merge(&scalars, &convert(&values.filter(&scalars), kind)?, &others.filter(&!&scalars)));
    };
    let documents = values.clone().with_replaced_field(name.clone(), retype(&values.field(name), rest, kind)?);
    Ok(Column::choose(&is(Kind::Document), &documents, others))
}

/// As `$convert` does, except that bytes of the right size are taken to be the value itself.
fn convert(values: &Column, kind: Kind) -> Result<Column> {
    let restore = |value| match (value, kind) {
        (Value::Binary(_, bytes), Kind::ObjectId) if bytes.len() == 12 => Value::decode(kind, bytes),
        (Value::Binary(_, bytes), Kind::Decimal) if bytes.len() == 16 => Value::decode(kind, bytes),
        _ => value,
    };
    let values = values.values();
    let documents =
        Column::documents(values.iter().len(), vec![Field::stored("v".into(), values.iter().map(restore).collect())]);
    let call = parse(&format!("{{$convert: {{input: '$v', to: '{kind}'}}}}"), Purpose::Query)?;
    Expr::parse(call.get(), &Context::new(Document::EMPTY, Document::EMPTY)?)?.evaluate(&Scope::new(&documents))
}
