//! The values that `$sort` orders documents by.

use std::cmp::Ordering;
use std::fmt;

use aggrow_document::column::{Builder, Values};
use aggrow_document::order::compare;
use aggrow_document::text::join;
use aggrow_document::{Column, Document, Kind, Name, Need, Path, Result, Value, code, ensure, fail, sort_key};

use crate::collation::Collation;
use crate::group::ordering::RowOrder;

#[derive(Clone, Debug)]
pub struct SortOrder {
    pub keys: Vec<SortKey>,
    collation: Collation,
    is_random: bool,
    /// Whether a lone `_id` is taken as it is, even if a stage has made it an array.
    trusts_id: bool,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub path: Path,
    pub descending: bool,
}

/// How far one key's path has been followed.
#[derive(Clone, Copy)]
enum Cursor<'a> {
    Found(Value<'a>),
    At(Value<'a>, &'a [Name]),
}

impl SortOrder {
    const MAX_KEYS: usize = 32;

    pub fn parse(specification: Document) -> Result<Self> {
        ensure!(!specification.is_empty(), 15976, "a sort needs at least one key");
        let mut keys: Vec<SortKey> = Vec::new();
        for (name, direction) in specification.entries() {
            if let Value::Document(options) = direction {
                ensure!(!options.get("$meta").is_missing(), 17312, "a sort cannot go by an expression");
                ensure!(options.len() == 1, code::FAILED_TO_PARSE, "a sort by $meta takes no other option");
                match options.get("$meta").as_str() {
                    Some("randVal") => fail!(code::NOT_SUPPORTED, "sorting by randVal is not supported; use $sample"),
                    Some(name @ ("textScore" | "searchScore" | "vectorSearchScore" | "score" | "geoNearDistance")) => {
                        fail!(40218, "no stage gives the documents a {name}")
                    }
                    _ => fail!(31138, "a sort cannot go by {direction}"),
                }
            }
            ensure!(direction.is_number(), 15974, "the direction of '{name}' must be 1 or -1, not {direction}");
            let sign = direction.truncated().filter(|sign| matches!(sign, 1 | -1));
            ensure!(sign.is_some(), 15975, "the direction of '{name}' must be 1 or -1, not {direction}");
            let path = Path::parse(name)?;
            ensure!(keys.iter().all(|key| key.path != path), 7472500, "'{name}' is a key twice");
            keys.push(SortKey { path, descending: sign == Some(-1) });
        }
        ensure!(keys.len() <= Self::MAX_KEYS, 13103, "a sort has at most {} keys", Self::MAX_KEYS);
        Ok(Self::new(keys))
    }

    pub fn new(keys: Vec<SortKey>) -> Self {
        Self { keys, collation: Collation::default(), is_random: false, trusts_id: true }
    }

    /// A fresh shuffle each time. Its one key has a path that no document can have.
    pub fn random() -> Self {
        let key = SortKey { path: Path::from_iter(["\0".into()]), descending: false };
        Self { is_random: true, ..Self::new(vec![key]) }
    }

    pub fn is_random(&self) -> bool {
        self.is_random
    }

    #[must_use]
    pub fn collated(self, collation: &Collation) -> Self {
        Self { collation: collation.clone(), ..self }
    }

    /// For an accumulator or a partition, to which `_id` is a field like any other.
    #[must_use]
    pub(crate) fn with_plain_id(self) -> Self {
        Self { trusts_id: false, ..self }
    }

    pub fn collation(&self) -> &Collation {
        &self.collation
    }

    pub fn need(&self) -> Need {
        let mut need = Need::OUTLINE;
        self.keys.iter().filter(|_| !self.is_random).for_each(|key| need.add_positional(&key.path, &Need::Whole));
        need
    }

    pub fn directions(&self) -> Vec<bool> {
        self.keys.iter().map(|key| key.descending).collect()
    }

    /// Collation keys for each path. Missing sorts as null, and an array as whichever of its elements sorts first.
    pub fn evaluate(&self, documents: &Column) -> Result<Vec<Column>> {
        if self.is_random {
            return Ok(vec![Column::doubles((0..documents.len()).map(|_| fastrand::f64()).collect::<Vec<_>>())]);
        }
        if let [SortKey { path, .. }] = &self.keys[..]
            && self.trusts_id
            && matches!(&path[..], [name] if &**name == "_id")
        {
            return Ok(vec![self.collation.keys(&documents.field("_id").or_null())]);
        }
        let without_arrays = |key: &SortKey| {
            let step = |column: Column, name: &Name| {
                Some(column.field(name)).filter(|field| !field.has_kind(|kind| kind == Kind::Array).has_true())
            };
            key.path.iter().try_fold(documents.clone(), step)
        };
        if let Some(columns) = self.keys.iter().map(without_arrays).collect::<Option<Vec<_>>>() {
            return Ok(columns.iter().map(|column| self.collation.keys(&column.or_null())).collect());
        }
        let (documents, directions) = (self.collation.keys(&documents.prune(&self.need())).values(), self.directions());
        let mut columns: Vec<Builder> = self.keys.iter().map(|_| Builder::default()).collect();
        for document in documents.iter() {
            let cursors = self.keys.iter().map(|key| Cursor::At(document, &key.path)).collect();
            columns.iter_mut().zip(first_key(cursors, &directions)?).for_each(|(column, value)| column.push(value));
        }
        Ok(columns.into_iter().map(Builder::finish).collect())
    }

    /// Appends bytes that sort as the row does. Documents that tie stay in the order of their ordinals.
    pub fn append_key(&self, out: &mut Vec<u8>, keys: &[Values], row: usize, ordinal: u64) {
        self.keys.iter().zip(keys).for_each(|(key, values)| sort_key::append(out, values.get(row), key.descending));
        out.extend_from_slice(&ordinal.to_be_bytes());
    }
}

/// The rows in the order of their keys, of which there is at least one, and among equals in their own.
pub fn sorted_rows(keys: &[Column], descending: &[bool]) -> Vec<u32> {
    RowOrder::new(keys, descending).sorted(keys[0].len())
}

/// A number for each row that is never higher for a row that sorts earlier.
pub(crate) fn abbreviate(column: &Column, descending: bool) -> Vec<u64> {
    let flip = if descending { u64::MAX } else { 0 };
    column.outline().map_to_words(
        #[inline(always)]
        move |value| sort_key::abbreviate(value) ^ flip,
    )
}

pub(crate) fn compare_keys<'a, 'b>(
    a: impl Iterator<Item = Value<'a>>,
    b: impl Iterator<Item = Value<'b>>,
    descending: &[bool],
) -> Ordering {
    let order = |((a, b), &descending)| if descending { compare(b, a) } else { compare(a, b) };
    a.zip(b).zip(descending).map(order).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Keys that lead into one array take their values from the same element, as they would in an index.
fn first_key<'a>(mut cursors: Vec<Cursor<'a>>, descending: &[bool]) -> Result<Vec<Value<'a>>> {
    let mut shared: Option<Document> = None;
    for cursor in &mut cursors {
        *cursor = cursor.advance()?;
        if let Cursor::At(Value::Array(array), _) = *cursor {
            let is_same = std::ptr::eq(shared.get_or_insert(array).as_bytes(), array.as_bytes());
            ensure!(is_same, code::BAD_VALUE, "cannot sort with keys that are parallel arrays");
        }
    }
    let Some(array) = shared else {
        return Ok(cursors.iter().map(|(Cursor::Found(value) | Cursor::At(value, _))| value.or_null()).collect());
    };
    let mut first: Option<Vec<Value>> = None;
    for element in array.values().chain(array.is_empty().then_some(Value::Undefined)) {
        let key = first_key(cursors.iter().map(|cursor| cursor.enter(element)).collect(), descending)?;
        if first
            .as_ref()
            .is_none_or(|first| compare_keys(key.iter().copied(), first.iter().copied(), descending).is_lt())
        {
            first = Some(key);
        }
    }
    Ok(first.unwrap_or_default())
}

impl<'a> Cursor<'a> {
    /// Follows the path to its end, or to an array whose elements must each be tried.
    fn advance(self) -> Result<Self> {
        match self {
            Self::At(Value::Document(document), [name, rest @ ..]) => Self::At(document.get(name), rest).advance(),
            Self::At(Value::Array(array), [name, rest @ ..]) if !array.get(name).is_missing() => {
                if array
                    .values()
                    .any(|element| matches!(element, Value::Document(inner) if !inner.get(name).is_missing()))
                {
                    fail!(16746, "'{name}' in a sort key is both a position in an array and a field of its elements");
                }
                match (array.get(name), rest) {
                    (Value::Array(inner), []) if inner.is_empty() => Ok(Self::Found(Value::Undefined)),
                    (element, []) => Ok(Self::Found(element)),
                    (element, _) => Self::At(element, rest).advance(),
                }
            }
            Self::At(Value::Array(_), _) | Self::Found(_) => Ok(self),
            Self::At(value, []) => Ok(Self::Found(value)),
            Self::At(..) => Ok(Self::Found(Value::Null)),
        }
    }

    fn enter(self, element: Value<'a>) -> Self {
        match (self, element) {
            (Self::Found(_), _) => self,
            (Self::At(_, []), _) => Self::Found(element),
            (Self::At(_, rest), Value::Document(_)) => Self::At(element, rest),
            (Self::At(..), _) => Self::Found(Value::Null),
        }
    }
}

impl fmt::Display for SortOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_random {
            return f.write_str("\"random\"");
        }
        let key = |key: &SortKey| format!("\"{}\": {}", key.path, if key.descending { -1 } else { 1 });
        write!(f, "{{{}}}", join(self.keys.iter().map(key)))
    }
}
