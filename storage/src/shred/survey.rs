//! Counts the types, the fields and the orders of fields in some documents.

use aggrow_document::prefix::Prefix;
use aggrow_document::{Decimal, Document, Kind, Name, Result, Value, code, ensure};
use hashbrown::HashMap;

use super::walk::{At, Member, key};

/// Deeper values stay BSON.
const TYPED_DEPTH: usize = 16;
/// MongoDB's limit on the nesting of a stored document.
const STORED_DEPTH: usize = 180;
const MAX_FIELDS: usize = 1024;
/// Keys may be data, so a survey stops learning new ones at some point. Those stay BSON.
const MAX_NODES: usize = 8192;

/// A type that a column can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Plain(Kind),
    Binary { subtype: u8 },
    Decimal { scale: i8 },
}

impl Class {
    #[inline(always)]
    fn of(value: At) -> Self {
        match value.kind() {
            Kind::Binary => Self::Binary { subtype: value.fixed::<5>()[4] },
            Kind::Decimal => Self::of_decimal(Decimal::from_bytes(value.fixed())),
            kind => Self::Plain(kind),
        }
    }

    fn of_decimal(number: Decimal) -> Self {
        match number.parts() {
            (_, exponent @ -34..=0) if number.is_finite() => Self::Decimal { scale: -exponent as i8 },
            _ => Self::Plain(Kind::Decimal),
        }
    }
}

#[derive(Default)]
pub struct Survey {
    pub(super) root: Tally,
    nodes: usize,
}

#[derive(Default)]
pub(super) struct Tally {
    /// The latest class comes first.
    pub classes: Vec<(Class, u64)>,
    pub fields: Vec<(Name, Tally)>,
    positions: HashMap<Box<[u8]>, u32>,
    /// For the start and then for each field, the field that came next the last few times, and how many times.
    streaks: Vec<(u32, u64)>,
    /// The streaks that have ended, by the same numbers.
    successions: HashMap<(u32, u32), u64>,
    pub elements: Option<Box<Tally>>,
    /// Its name, if it is a field.
    key: Prefix,
}

impl Survey {
    pub fn observe(&mut self, document: Document) -> Result<()> {
        self.root.observe(At::root(document.as_bytes()), 1, &mut self.nodes)
    }

    pub fn merge(&mut self, other: &Self) {
        self.root.merge(&other.root, &mut self.nodes);
    }
}

fn check_depth(value: Value, depth: usize) -> Result<()> {
    let (Value::Document(members) | Value::Array(members)) = value else { return Ok(()) };
    ensure!(
        depth <= STORED_DEPTH + 1,
        code::OVERFLOW,
        "a stored document has at most {STORED_DEPTH} levels of nesting"
    );
    members.values().try_for_each(|member| check_depth(member, depth + 1))
}

impl Tally {
    pub fn count(&self) -> u64 {
        self.classes.iter().map(|(_, count)| count).sum()
    }

    /// How often each field came right after another, by their positions.
    pub fn successions(&self) -> impl Iterator<Item = (usize, usize, u64)> {
        let current = self.streaks.iter().zip(0..).map(|(&(next, count), after)| ((after, next), count));
        let all = current.chain(self.successions.iter().map(|(&pair, &count)| (pair, count)));
        all.filter(|&((after, _), count)| after > 0 && count > 0)
            .map(|((after, next), count)| (after as usize - 1, next as usize, count))
    }

    #[inline(always)]
    fn add(&mut self, class: Class, count: u64) {
        match self.classes.first_mut() {
            Some((latest, total)) if *latest == class => *total += count,
            _ => self.add_other(class, count),
        }
    }

    fn add_other(&mut self, class: Class, count: u64) {
        let known = self.classes.iter().position(|(known, _)| *known == class);
        let before = known.map_or(0, |position| self.classes.remove(position).1);
        self.classes.insert(0, (class, before + count));
    }

    #[inline(always)]
    fn observe(&mut self, value: At, depth: usize, nodes: &mut usize) -> Result<()> {
        match value.kind() {
            Kind::Document | Kind::Array if depth > TYPED_DEPTH => return check_depth(value.value(), depth),
            Kind::Document => self.observe_fields(value, depth, nodes)?,
            Kind::Array => self.observe_elements(value, depth, nodes)?,
            _ => {}
        }
        self.add(Class::of(value), 1);
        Ok(())
    }

    fn observe_elements(&mut self, array: At, depth: usize, nodes: &mut usize) -> Result<()> {
        let (elements, mut next) = (self.elements.get_or_insert_default(), array.first());
        while let Some((_, element)) = next.map(Member::read) {
            elements.observe(element, depth + 1, nodes)?;
            next = array.member_at(element.end());
        }
        Ok(())
    }

    fn observe_fields(&mut self, document: At, depth: usize, nodes: &mut usize) -> Result<()> {
        let (mut after, mut next) = (0, document.first());
        while let Some(member) = next {
            let (position, value) = if let Some(&(position, _)) = self.streaks.get(after)
                && let Some(end) = member.name_end(&self.fields[position as usize].1.key)
            {
                (position as usize, member.at(end))
            } else {
                let (name, value) = member.read();
                (self.break_streak(after, name, nodes).unwrap_or(usize::MAX), value)
            };
            match self.fields.get_mut(position) {
                Some((_, field)) => {
                    self.streaks[after].1 += 1;
                    field.observe(value, depth + 1, nodes)?;
                    after = position + 1;
                }
                None => check_depth(value.value(), depth + 1)?,
            }
            next = document.member_at(value.end());
        }
        Ok(())
    }

    fn break_streak(&mut self, after: usize, name: &[u8], nodes: &mut usize) -> Option<usize> {
        // An optional field breaks a streak again and again, so the few fields after this one are tried first.
        let near = (after..self.fields.len().min(after + 2)).find(|&near| self.fields[near].0.as_bytes() == name);
        let position = near.or_else(|| self.position(name, nodes))?;
        let (next, count) = std::mem::replace(&mut self.streaks[after], (position as u32, 0));
        *self.successions.entry((after as u32, next)).or_default() += count;
        Some(position)
    }

    /// `None` for a field that cannot be a column.
    fn position(&mut self, name: &[u8], nodes: &mut usize) -> Option<usize> {
        if let Some(&position) = self.positions.get(name) {
            return Some(position as usize);
        }
        let text = str::from_utf8(name).ok().filter(|text| !text.is_empty() && !text.starts_with('$'));
        let text = text.filter(|_| self.fields.len() < MAX_FIELDS && *nodes < MAX_NODES)?;
        *nodes += 1;
        self.positions.insert(name.into(), self.fields.len() as u32);
        self.fields.push((text.into(), Self { key: key(name), ..Self::default() }));
        self.streaks.resize(self.fields.len() + 1, (0, 0));
        Some(self.fields.len() - 1)
    }

    fn merge(&mut self, other: &Self, nodes: &mut usize) {
        other.classes.iter().for_each(|&(class, count)| self.add(class, count));
        if let Some(elements) = &other.elements {
            self.elements.get_or_insert_default().merge(elements, nodes);
        }
        let merge_field = |(name, field): &(Name, Self)| {
            let position = self.position(name.as_bytes(), nodes)?;
            self.fields[position].1.merge(field, nodes);
            Some(position as u32)
        };
        let positions: Vec<Option<u32>> = other.fields.iter().map(merge_field).collect();
        for (after, next, count) in other.successions() {
            if let (Some(after), Some(next)) = (positions[after], positions[next]) {
                *self.successions.entry((after + 1, next)).or_default() += count;
            }
        }
    }
}
