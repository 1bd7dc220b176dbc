//! What a query can ask of one value.

use std::fmt;

use aggrow_document::text::join;
use aggrow_document::{Kind, Need, OwnedValue, Path};

use super::Predicate;
use super::bits::Bits;
use super::schema::Keyword;
use crate::choices::Choices;
use crate::collation::Collation;
use crate::comparison::Comparison;
use crate::pattern::Pattern;

#[derive(Clone, Debug)]
pub(super) enum Test {
    Compare(Comparison, OwnedValue),
    In(Choices),
    Regex(Pattern),
    Exists,
    Type(Vec<Kind>),
    Mod {
        divisor: i64,
        remainder: i64,
    },
    Size(usize),
    Bits(Bits),
    Schema(Box<Keyword>),
    /// `$elemMatch` with conditions on an element's fields.
    ElementMatches(Box<Predicate>),
    /// `$elemMatch` with conditions on the element itself.
    ElementPasses(Box<Predicate>),
    /// A comparison that the collation affects, of which statistics therefore prove nothing.
    Collated {
        collation: Collation,
        written: Box<Test>,
        on_keys: Box<Test>,
    },
}

impl Test {
    pub fn one_of(values: Vec<OwnedValue>) -> Self {
        Self::In(Choices::new(values))
    }

    pub fn collate(&mut self, collation: &Collation) {
        let is_affected = |operand: &OwnedValue| collation.affects(operand.kind());
        let key = |operand: &OwnedValue| collation.key(operand.get());
        let on_keys = match self {
            Self::Compare(comparison, operand) if is_affected(operand) => Self::Compare(*comparison, key(operand)),
            Self::In(operands) if operands.iter().any(is_affected) => Self::one_of(operands.iter().map(key).collect()),
            Self::ElementMatches(predicate) | Self::ElementPasses(predicate) => return predicate.collate(collation),
            _ => return,
        };
        *self = Self::Collated { collation: collation.clone(), written: self.clone().into(), on_keys: on_keys.into() };
    }

    pub fn need(&self) -> Need {
        match self {
            Self::Exists | Self::Size(_) => Need::Length,
            Self::Type(_) => Need::OUTLINE,
            Self::Schema(keyword) => keyword.need(),
            Self::Compare(_, operand) if operand.kind() == Kind::Null => Need::OUTLINE,
            Self::ElementPasses(predicate) => predicate.need(),
            Self::ElementMatches(predicate) => match predicate.need() {
                // An element that is an array has its positions for field names.
                Need::Fields(fields) if fields.keys().any(|name| Path::position(name).is_some()) => Need::Whole,
                need => need,
            },
            _ => Need::Whole,
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compare(comparison, operand) => write!(f, "{}: {operand}", comparison.name()),
            Self::In(values) => write!(f, "$in: [{}]", join(values.iter())),
            Self::Regex(pattern) => write!(f, "$regex: {pattern}"),
            Self::Exists => f.write_str("$exists: true"),
            Self::Type(kinds) => write!(f, "$type: [{}]", join(kinds.iter().map(|kind| format!("\"{kind}\"")))),
            Self::Mod { divisor, remainder } => write!(f, "$mod: [{divisor}, {remainder}]"),
            Self::Size(size) => write!(f, "$size: {size}"),
            Self::Bits(bits) => bits.fmt(f),
            Self::Schema(keyword) => keyword.fmt(f),
            Self::Collated { written, .. } => written.fmt(f),
            Self::ElementMatches(predicate) | Self::ElementPasses(predicate) => write!(f, "$elemMatch: {predicate}"),
        }
    }
}
