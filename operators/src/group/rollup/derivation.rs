//! Gets the states of one grouping from the stored states of another, which is as fine or finer.

use std::cell::Cell;
use std::fmt;

use aggrow_document::column::{Lists, ranks};
use aggrow_document::{Column, Kind, Name, Need, Path, Result};

use super::bins::Bins;
use super::layout::{self, AT, Part, Slot};

use super::{KeySet, Rolled, key_path};
use crate::expression::{Expr, Scope};
use crate::group::Grouping;
use crate::group::accumulation::{Accumulation, Criterion, Function};
use crate::group::accumulators::{lists_of, read_words, words_column};
use crate::query::Predicate;

#[derive(Debug)]
pub struct Derivation {
    /// The states to use. The terms that can fail come last.
    pub filter: Predicate,
    /// The keys that stand in for the values that they were computed from, which is right only where those are regular.
    pub trusted: KeySet,
    keys: Vec<Expr>,
    /// Whether they are another rollup's, which tells missing from null.
    is_exact: bool,
    columns: Vec<(Origin, Part)>,
}

/// Where a column of a state comes from.
#[derive(Debug)]
enum Origin {
    Stored(Name),
    /// The argument is the same in all the rows of a stored group, so the earliest of them stands for all.
    Keys(Expr),
}

/// Why a rollup cannot answer.
#[derive(Debug)]
pub enum Misfit<'a> {
    Term(&'a Predicate),
    Key(&'a Expr),
    Accumulator(&'a Accumulation),
    Other(&'static str),
}

/// Rewrites what reads a document into what reads a document of states.
struct Translator<'a> {
    source: &'a Rolled,
    trusted: Cell<KeySet>,
}

impl Rolled {
    /// How to compute a grouping of the documents that pass the terms.
    pub fn answer<'a>(&self, terms: &'a [Predicate], grouping: &'a Grouping) -> Result<Derivation, Misfit<'a>> {
        if grouping.order.is_some() {
            return Err(Misfit::Other("the pipeline sorts before it groups"));
        }
        self.derive(terms, &grouping.keys, grouping, false)
    }

    /// How to compute the states of another rollup, or its own, whatever the documents were like.
    pub fn supply(&self, terms: &[Predicate], target: &Self) -> Option<Derivation> {
        // Whether dates are regular shows in the dates alone, or in what was noted when they were first binned.
        let is_noted = |theirs: &Bins| {
            let mut all = self.keys.iter().flat_map(|key| &key.bins);
            all.any(|ours| ours.is_date(theirs.date()) && (ours.is_within_day() || !theirs.is_within_day()))
        };
        let keys = &target.grouping.keys[..target.keys.len()];
        let derivation = self.derive(terms, keys, &target.grouping, true).ok()?;
        let are_noted = target.keys.iter().flat_map(|key| &key.bins).all(is_noted);
        (are_noted && derivation.trusted == KeySet::default()).then_some(derivation)
    }

    fn derive<'a>(
        &self,
        terms: &'a [Predicate],
        keys: &'a [Expr],
        grouping: &'a Grouping,
        is_exact: bool,
    ) -> Result<Derivation, Misfit<'a>> {
        let translator = Translator { source: self, trusted: Cell::default() };
        let keys = keys.iter().map(|key| translator.expr(key).ok_or(Misfit::Key(key))).collect::<Result<_, _>>()?;
        let terms = terms.iter().map(|term| translator.term(term).ok_or(Misfit::Term(term)));
        let filter = Predicate::all(terms.collect::<Result<Vec<_>, _>>()?);
        let calls: Vec<_> = grouping.aggregates.iter().map(|aggregate| &aggregate.call).collect();
        let names: Vec<_> = calls.iter().map(|call| layout::state_name(call)).collect();
        let column = |Slot { aggregate, position, part }| {
            let origin = match self.state_names.iter().position(|name| *name == names[aggregate]) {
                Some(stored) => {
                    Origin::Stored(layout::field_name(layout::holder(&self.grouping, stored, position), position))
                }
                None => {
                    Origin::Keys(translator.argument(calls[aggregate]).ok_or(Misfit::Accumulator(calls[aggregate]))?)
                }
            };
            Ok((origin, part))
        };
        let columns = layout::slots(grouping).into_iter().map(column).collect::<Result<_, _>>()?;
        Ok(Derivation { filter, trusted: translator.trusted.get(), keys, is_exact, columns })
    }
}

impl Translator<'_> {
    fn trust(&self, position: usize) {
        let mut trusted = self.trusted.get();
        trusted.insert(position);
        self.trusted.set(trusted);
    }

    /// The key that has the path, or the top-level field that it starts with.
    fn path(&self, path: &Path) -> Option<(usize, Path)> {
        self.source.keys.iter().enumerate().find_map(|(position, key)| match &key.expr {
            Expr::Path(own) if own == path || (own.len() == 1 && path.starts_with(own)) => {
                Some((position, key_path(position).join(&path[own.len()..])))
            }
            _ => None,
        })
    }

    fn expr(&self, expr: &Expr) -> Option<Expr> {
        expr.substitute(&|part| {
            if let Expr::Path(path) = part {
                return self.path(path).map(|(_, path)| Expr::Path(path));
            }
            let (text, keys) = (part.to_string(), &self.source.keys);
            if let Some(position) = keys.iter().position(|key| key.text == text) {
                return Some(Expr::Path(key_path(position)));
            }
            let mut all_bins =
                keys.iter().enumerate().filter_map(|(position, key)| Some((position, key.bins.as_ref()?)));
            let (position, bins) = all_bins.find(|(_, bins)| bins.settle(part))?;
            if bins.is_within_day() {
                self.trust(position);
            }
            part.substitute(&|date| bins.is_date(date).then(|| Expr::Path(key_path(position))))
        })
    }

    fn term(&self, term: &Predicate) -> Option<Predicate> {
        let all = |terms: &[Predicate]| terms.iter().map(|term| self.term(term)).collect::<Option<_>>();
        match term {
            Predicate::And(terms) => all(terms).map(Predicate::And),
            Predicate::Or(terms) => all(terms).map(Predicate::Or),
            Predicate::Not(inner) => self.term(inner).map(|inner| Predicate::Not(inner.into())),
            Predicate::Expr(expr) => self.expr(expr).map(Predicate::Expr),
            Predicate::Field(_) => term.rename(&|path| self.tested_path(path).or_else(|| self.binned_path(term))),
        }
    }

    fn tested_path(&self, path: &Path) -> Option<Path> {
        let (position, renamed) = self.path(path).filter(|_| !path.is_empty())?;
        // A query and an expression differ in how a longer path leads through arrays.
        if path.len() > renamed.len() {
            self.trust(position);
        }
        Some(renamed)
    }

    fn binned_path(&self, term: &Predicate) -> Option<Path> {
        let (path, comparison, operand) = term.as_comparison()?;
        let mut all_bins = self.source.keys.iter().map(|key| key.bins.as_ref());
        let position = all_bins.position(|bins| bins.is_some_and(|bins| bins.keep_order(path, comparison, operand)))?;
        self.trust(position);
        Some(key_path(position))
    }

    /// The argument from the keys, if repeats of a value make no difference to the accumulator.
    fn argument(&self, call: &Accumulation) -> Option<Expr> {
        use Criterion::{First, Max, Min};
        let ignores_repeats = matches!(call.function, Function::AddToSet | Function::One(First | Min | Max));
        self.expr(&call.argument).filter(|_| ignores_repeats && !call.is_lazy())
    }
}

impl Derivation {
    /// What must be read of a document of states that has passed the filter.
    pub fn need(&self) -> Need {
        let mut need = Need::OUTLINE;
        need.add(&[AT.into()], &Need::Whole);
        self.keys.iter().for_each(|key| key.add_need(&Need::Whole, &mut need));
        for (origin, _) in &self.columns {
            match origin {
                Origin::Stored(name) => need.add(std::slice::from_ref(name), &Need::Whole),
                Origin::Keys(argument) => argument.add_need(&Need::Whole, &mut need),
            }
        }
        need
    }

    /// The columns that a table merges. `base` is added to every ordinal.
    pub fn apply(&self, documents: &Column, base: u64) -> Result<Vec<Column>> {
        let scope = Scope::new(documents);
        let key = |key: &Expr| key.evaluate(&scope).map_err(|error| error.in_field("_id"));
        let mut states = self.keys.iter().map(key).collect::<Result<Vec<_>>>()?;
        if let ([only], false) = (&mut states[..], self.is_exact) {
            *only = only.or_null();
        }
        let at = shifted(&documents.field(AT), base);
        states.push(at.clone());
        for (origin, part) in &self.columns {
            states.push(match (origin, part) {
                (Origin::Stored(name), Part::Total | Part::Value) => documents.field(name),
                (Origin::Stored(name), Part::Ordinal) => shifted(&documents.field(name), base),
                (Origin::Stored(name), Part::Values) => lists_of(&documents.field(name)).into(),
                (Origin::Stored(name), Part::Ordinals) => {
                    let lists = lists_of(&documents.field(name));
                    lists.with_elements(shifted(lists.elements(), base)).into()
                }
                (Origin::Keys(_), Part::Ordinal) => at.clone(),
                (Origin::Keys(argument), Part::Value) => argument.evaluate(&scope)?.or_null(),
                (Origin::Keys(argument), _) => {
                    let values = argument.evaluate(&scope)?;
                    let present = values.has_kind(|kind| kind != Kind::Missing);
                    let offsets = ranks(&present, &(0..=values.len() as u32).collect::<Vec<_>>());
                    Lists::new(offsets, if *part == Part::Values { &values } else { &at }.filter(&present)).into()
                }
            });
        }
        Ok(states)
    }
}

/// The highest ordinal stands for no row, and stays.
fn shifted(ordinals: &Column, base: u64) -> Column {
    words_column(read_words(ordinals).iter().map(|ordinal| ordinal.saturating_add(base)).collect())
}

impl fmt::Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Term(term) => write!(f, "its keys do not decide {term}"),
            Self::Key(key) => write!(f, "its keys do not give {key}"),
            Self::Accumulator(call) => write!(f, "it has no {{{call}}}"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}
