//! Operators that match a regular expression, and report its matches as columns.

use aggrow_document::column::{Field, Lists};
use aggrow_document::{Column, Result, Value, ensure, fail};

use super::{count_code_points, string_or_null};
use crate::expression::Expr;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Prepared, Signature};
use crate::functions::scalars::rows::{self, Nulls, Row, Texts};
use crate::pattern::{Pattern, Searcher, Searchers, in_expression};

pub const OPERATORS: &[Operator] = &[
    Operator::new("$regexMatch", SEARCH, Kernel::Prepared(|arguments, _| prepare(arguments, is_match))).unfolded(),
    Operator::new("$regexFind", SEARCH, Kernel::Prepared(|arguments, _| prepare(arguments, find_first))).unfolded(),
    Operator::new("$regexFindAll", SEARCH, Kernel::Prepared(|arguments, _| prepare(arguments, find_all))).unfolded(),
];

const SEARCH: Signature = Signature::Named(&Named {
    parameters: &[
        ("input", Absent::Fails(31022)),
        ("regex", Absent::Fails(31023)),
        ("options", Absent::Means(Value::Null)),
    ],
    not_a_document: 51103,
    unknown: 31024,
});

const MAX_RESULT_BYTES: usize = 125 << 20;
/// About what a match takes as BSON, apart from its strings.
const MATCH_OVERHEAD: usize = 48;

fn prepare(arguments: &[Expr], kernel: fn(&[Column], &mut Searchers) -> Result<Column>) -> Result<Prepared> {
    let spelling = match (arguments[1].as_constant(), arguments[2].as_constant()) {
        (Some(regex), Some(options)) => spell(regex, options)?,
        _ => None,
    };
    let pattern = spelling.map(|[source, options]| Pattern::new(source, options)).transpose().map_err(in_expression)?;
    Ok(Prepared::columns(move |columns, _| kernel(columns, &mut Searchers::new(pattern.as_ref()))))
}

/// The pattern and its options, unless the pattern is null.
fn spell<'a>(regex: Value<'a>, options: Value<'a>) -> Result<Option<[&'a [u8]; 2]>> {
    let (source, own_options) = match regex {
        Value::Regex(regex) => (Some(regex.pattern()), Some(regex.options()).filter(|options| !options.is_empty())),
        Value::String(source) => (Some(source), None),
        _ if regex.is_nullish() => (None, None),
        _ => fail!(51105, "a regex must be a string or a regular expression, not {}", regex.kind()),
    };
    let options = string_or_null(options, 51106, "the options of a regex")?;
    ensure!(own_options.is_none() || options.is_none(), 51107, "options are given both in the regex and beside it");
    let options = own_options.or(options).unwrap_or_default();
    ensure!(!source.unwrap_or_default().contains(&0), 51109, "a regex cannot hold a zero byte");
    ensure!(!options.contains(&0), 51110, "the options of a regex cannot hold a zero byte");
    Ok(source.map(|source| [source, options]))
}

/// The row's pattern and text, unless either is null.
#[inline(always)]
fn task<'s, 'a>(row: Row<'a>, searchers: &'s mut Searchers) -> Result<Option<(&'s mut Searcher, &'a [u8])>> {
    let spelling = if searchers.is_constant() { Some([&[][..]; 2]) } else { spell(row.get(1), row.get(2))? };
    let searcher = spelling.map(|[source, options]| searchers.get(source, options)).transpose()?;
    Ok(searcher.zip(string_or_null(row.get(0), 51104, "the input of a regex")?))
}

fn is_match(columns: &[Column], searchers: &mut Searchers) -> Result<Column> {
    let mut flags = Vec::with_capacity(columns[0].len());
    rows::each(columns, |row| {
        flags.push(task(row, searchers)?.map_or(Ok(false), |(searcher, text)| searcher.is_match(text))?);
        Ok(())
    })?;
    Ok(Column::bools(Column::pack(&flags, |flag| flag)))
}

fn find_first(columns: &[Column], searchers: &mut Searchers) -> Result<Column> {
    let (offsets, matches) = find(columns, searchers, 1)?;
    let found = offsets.windows(2).map(|ends| ends[0] < ends[1]).collect();
    Ok(Column::merge(&found, &matches, &Column::constant(Value::Null, columns[0].len() - matches.len())))
}

fn find_all(columns: &[Column], searchers: &mut Searchers) -> Result<Column> {
    let (offsets, matches) = find(columns, searchers, usize::MAX)?;
    Ok(Lists::new(offsets, matches).into())
}

/// Up to `limit` matches of each row as documents, and where each row's matches lie among them.
fn find(columns: &[Column], searchers: &mut Searchers, limit: usize) -> Result<(Vec<u32>, Column)> {
    let (mut offsets, mut matches) = (vec![0], Matches::default());
    rows::each(columns, |row| {
        if let Some((searcher, text)) = task(row, searchers)? {
            matches.add(searcher, text, limit)?;
        }
        offsets.push(matches.texts.count());
        Ok(())
    })?;
    Ok((offsets, matches.into()))
}

#[derive(Default)]
struct Matches {
    texts: Texts,
    indexes: Vec<i32>,
    captures: Texts,
    unset_captures: Nulls,
    capture_ends: Vec<u32>,
}

impl Matches {
    fn add(&mut self, searcher: &mut Searcher, text: &[u8], limit: usize) -> Result<()> {
        let (mut search, size_before) = (searcher.search(text), self.size());
        let (mut counted, mut index) = (0, 0);
        for _ in 0..limit {
            let Some(found) = search.next_match()? else { break };
            index += count_code_points(&text[std::mem::replace(&mut counted, found.start)..found.start]);
            self.indexes.push(index as i32);
            self.texts.push(&text[found]);
            for capture in search.captures() {
                if capture.is_none() {
                    self.unset_captures.add(self.captures.count() as usize);
                }
                self.captures.push(capture.unwrap_or_default());
            }
            self.capture_ends.push(self.captures.count());
            check_result_size(self.size() - size_before)?;
            if search.is_at_end() {
                break;
            }
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.texts.size()
            + self.captures.size()
            + 8 * self.captures.count() as usize
            + MATCH_OVERHEAD * self.indexes.len()
    }
}

impl From<Matches> for Column {
    fn from(mut matches: Matches) -> Self {
        let len = matches.indexes.len();
        matches.capture_ends.insert(0, 0);
        let captures = Lists::new(matches.capture_ends, matches.unset_captures.apply(matches.captures.into()));
        let fields =
            [("match", matches.texts.into()), ("idx", Self::ints(matches.indexes)), ("captures", captures.into())];
        Self::documents(len, fields.into_iter().map(|(name, column)| Field::computed(name.into(), column)).collect())
    }
}

/// Captures can overlap, so the matches of one string may be far larger than it is.
pub fn check_result_size(size: usize) -> Result<()> {
    ensure!(size <= MAX_RESULT_BYTES, 51151, "the matches of a regex take more than {MAX_RESULT_BYTES} bytes");
    Ok(())
}
