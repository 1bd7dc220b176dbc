//! Operators that order an array's elements.

use std::cmp::Ordering;

use aggrow_document::{Column, Kind, Name, Need, Path, Result, Value, ensure, error, fail};

use super::arrays::{count, parse_input_first, with_count};
use super::heap::keep_sorted_front;
use super::keys::Keys;
use super::lists::{Arrays, pick_arrays, pick_elements};
use crate::collation::Collation;
use crate::expression::operator::{Absent, Kernel, Named, Operator, Signature};
use crate::expression::{Context, Expr, Needs};

const ASCENDING: (&str, Absent) = ("sortBy", Absent::Means(Value::Int(1)));

/// Builds the row of an operator whose arguments are an input, perhaps a count, and a `sortBy`.
macro_rules! sorting {
    ($name:literal, $code:literal, [$($parameter:expr),+], $kernel:expr) => {{
        const NAMED: Named = Named { parameters: &[$($parameter),+], not_a_document: $code, unknown: $code + 1 };
        Operator::new($name, Signature::Written(&NAMED, parse), Kernel::Collated($kernel)).needing(needs).unfolded()
    }};
}

#[rustfmt::skip]
pub const OPERATORS: &[Operator] = &[
    sorting!("$sortArray", 2942500, [("input", Absent::Fails(2942502)), ("sortBy", Absent::Fails(2942503))], sort),
    sorting!("$top", 7212113, [("input", Absent::Fails(7212115)), ASCENDING],
        |arguments, collation| extreme("$top", 721213, Ordering::Less, arguments, collation)),
    sorting!("$bottom", 7212122, [("input", Absent::Fails(7212124)), ASCENDING],
        |arguments, collation| extreme("$bottom", 721217, Ordering::Greater, arguments, collation)),
    sorting!("$topN", 721218, [("n", Absent::Fails(7212110)), ("input", Absent::Fails(7212111)), ASCENDING],
        |arguments, collation| sorted_end("$topN", 721210, false, arguments, collation)),
    sorting!("$bottomN", 7212117, [("n", Absent::Fails(7212119)), ("input", Absent::Fails(7212120)), ASCENDING],
        |arguments, collation| sorted_end("$bottomN", 721214, true, arguments, collation)),
    Operator::new("$minN", Signature::Written(&with_count(5787900), parse_input_first),
        Kernel::Collated(|pair, collation| extremes("$minN", keep_least, pair, collation))).unoptimized(),
    Operator::new("$maxN", Signature::Written(&with_count(5787900), parse_input_first),
        Kernel::Collated(|pair, collation| extremes("$maxN", keep_greatest, pair, collation))).unoptimized(),
];

fn parse(given: &[Value], context: &Context) -> Result<Vec<Expr>> {
    let (&sort_by, others) = given.split_last().expect("sortBy is a parameter");
    sort_keys(sort_by)?;
    let mut arguments = parse_input_first(others, context)?;
    arguments.push(Expr::constant(sort_by));
    Ok(arguments)
}

/// Each key's path in an element, and whether it is descending.
fn sort_keys(sort_by: Value) -> Result<Vec<(Path, bool)>> {
    let is_descending = |direction: Value, code| match direction.as_f64() {
        Some(sign @ (1.0 | -1.0)) => Ok(sign < 0.0),
        _ => fail!(code, "a direction in sortBy must be 1 or -1, not {direction}"),
    };
    let key = |(name, direction): (&str, Value)| {
        ensure!(!name.split('.').any(str::is_empty), 2942505, "the path '{name}' in sortBy has an empty part");
        Ok((Path::parse_lenient(name)?, is_descending(direction, 2942505)?))
    };
    match sort_by {
        Value::Document(keys) if keys.is_empty() => fail!(2942505, "sortBy needs at least one key"),
        Value::Document(keys) => keys.entries().map(key).collect(),
        _ if sort_by.is_number() => Ok(vec![(Path::default(), is_descending(sort_by, 2942506)?)]),
        _ => fail!(2942507, "sortBy must be 1, -1 or a document, not {}", sort_by.kind()),
    }
}

fn needs(arguments: &[Expr], result: &Need, needs: &mut Needs) {
    let mut elements = result.clone();
    let sort_by = arguments.last().and_then(Expr::as_constant).and_then(|sort_by| sort_keys(sort_by).ok());
    sort_by.iter().flatten().for_each(|(path, _)| elements.add_positional(path, &Need::Whole));

    needs.add_elements(&arguments[0], &elements);
    needs.add_all(&arguments[1..], &Need::Whole);
}

/// The input's arrays, and the order that `sortBy` puts their elements in.
struct Order {
    arrays: Arrays,
    keys: Vec<(Keys, bool)>,
}

impl Order {
    fn new(arguments: &[Column], collation: &Collation) -> Result<Self> {
        let arrays = Arrays::new(&arguments[0]);
        let key = |(path, is_descending): (Path, bool)| {
            let values = match path.split_first() {
                Some((first, rest)) => rest.iter().fold(arrays.elements().field(first), step).or_null(),
                None => arrays.elements().clone(),
            };
            (Keys::new(&values, collation), is_descending)
        };
        let keys = sort_keys(arguments[arguments.len() - 1].values().get(0))?.into_iter().map(key).collect();
        Ok(Self { arrays, keys })
    }

    #[inline]
    fn compare(&self, a: u32, b: u32) -> Ordering {
        let order =
            |(keys, is_descending): &(Keys, bool)| if *is_descending { keys.compare(b, a) } else { keys.compare(a, b) };
        self.keys.iter().map(order).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// Unlike that of `$sort`, this path enters an array only by a position.
fn step(values: Column, name: &Name) -> Column {
    match Path::position(name).and_then(|position| Some(values.arrays()?.pick(|_, _| Some(position)))) {
        Some(elements) => Column::choose(&values.has_kind(|kind| kind == Kind::Array), &elements, &values.field(name)),
        None => values.field(name),
    }
}

fn sort(arguments: &[Column], collation: &Collation) -> Result<Column> {
    let order = Order::new(arguments, collation)?;
    pick_arrays(order.arrays.elements(), order.arrays.rows(), |row, picked| {
        let Some(elements) = order.arrays.nullable(row, "$sortArray", 2942504)? else { return Ok(false) };
        let start = picked.len();
        picked.extend(elements);
        picked[start..].sort_by(|&a, &b| order.compare(a, b));
        Ok(true)
    })
}

fn extreme(operator: &str, code: i32, better: Ordering, arguments: &[Column], collation: &Collation) -> Result<Column> {
    let order = Order::new(arguments, collation)?;
    pick_elements(order.arrays.elements(), &Column::constant(Value::Null, order.arrays.rows()), |row| {
        let elements = order.arrays.nullable(row, operator, code)?.unwrap_or_default();
        Ok(elements.reduce(|best, next| if order.compare(next, best) == better { next } else { best }))
    })
}

/// The codes for a count of the wrong type, an input of the wrong type and a negative count are consecutive.
fn sorted_end(operator: &str, code: i32, is_last: bool, arguments: &[Column], collation: &Collation) -> Result<Column> {
    let (order, counts) = (Order::new(arguments, collation)?, arguments[1].outline().values());
    let mut kept = Vec::new();
    pick_arrays(order.arrays.elements(), order.arrays.rows(), |row, picked| {
        let n = counts.get(row);
        if n.is_nullish() || order.arrays.is_nullish(row) {
            return Ok(false);
        }
        let count = n.as_whole().ok_or_else(|| error!(code, "the n of {operator} must be a whole number: {n}"))?;
        let elements = order.arrays.required(row, operator, code + 1)?;
        ensure!(count >= 0, code + 2, "the n of {operator} cannot be negative: {n}");
        if is_last {
            kept.extend(elements.rev());
            keep_sorted_front(&mut kept, count as usize, |a, b| order.compare(a, b).is_gt());
            kept.reverse();
        } else {
            kept.extend(elements);
            keep_sorted_front(&mut kept, count as usize, |a, b| order.compare(a, b).is_lt());
        }
        picked.append(&mut kept);
        Ok(true)
    })
}

/// `keep` reduces the elements that are not null to the result.
fn extremes(
    operator: &str,
    keep: fn(&mut Vec<u32>, usize, &Keys),
    pair: &[Column],
    collation: &Collation,
) -> Result<Column> {
    let (arrays, counts) = (Arrays::new(&pair[0]), pair[1].outline().values());
    let (keys, is_null) = (Keys::new(arrays.elements(), collation), arrays.elements().has_kind(Kind::is_nullish));
    let mut kept = Vec::new();
    pick_arrays(arrays.elements(), arrays.rows(), |row, picked| {
        let count = count(operator, counts.get(row))?;
        kept.extend(arrays.required(row, operator, 5788200)?.filter(|&element| !is_null.value(element as usize)));
        keep(&mut kept, count as usize, &keys);
        picked.append(&mut kept);
        Ok(true)
    })
}

fn keep_least(elements: &mut Vec<u32>, count: usize, keys: &Keys) {
    elements.sort_by(|&a, &b| keys.compare(a, b));
    elements.truncate(count);
}

/// MongoDB turns away a tie with its least element once it holds `count`, and drops the earliest tie to make room.
fn keep_greatest(elements: &mut Vec<u32>, count: usize, keys: &Keys) {
    elements.sort_by(|&a, &b| keys.compare(b, a).then(b.cmp(&a)));
    if let Some(&least) = elements.get(count - 1) {
        let mut contenders: Vec<u32> =
            elements.iter().copied().take_while(|&element| keys.compare(element, least).is_ge()).collect();
        let (_, &mut last_admitted, _) = contenders.select_nth_unstable(count - 1);
        elements.retain(|&element| element <= last_admitted || keys.compare(element, least).is_gt());
    }
    elements.truncate(count);
}
